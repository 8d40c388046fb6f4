"""Where a model is, and which key goes there."""

import os
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from toolhost import ConfigError
from toolhost.plumbing import is_loopback_url
from toolhost_agent.models.address import read_address


class Provider(NamedTuple):
    """A provider's own address, and the usual variables for another address and for the key."""

    url: str
    url_variable: str
    key_variable: str


PROVIDERS = {
    "ollama": Provider("http://127.0.0.1:11434", "OLLAMA_HOST", "OLLAMA_API_KEY"),
    "openai": Provider("https://api.openai.com/v1", "OPENAI_BASE_URL", "OPENAI_API_KEY"),
    "deepseek": Provider("https://api.deepseek.com", "DEEPSEEK_BASE_URL", "DEEPSEEK_API_KEY"),
    "anthropic": Provider("https://api.anthropic.com", "ANTHROPIC_BASE_URL", "ANTHROPIC_API_KEY"),
}


def usual_url(provider: str) -> str:
    """Give the address that the environment names for a provider, or else the provider's own."""
    known = PROVIDERS[provider]
    return read_address(provider, os.environ.get(known.url_variable, "").strip() or known.url)


@dataclass(frozen=True)
class Endpoint:
    """One model at one address."""

    provider: str
    name: str
    url: str
    key: str = field(repr=False)

    @classmethod
    def resolve(cls, provider: str, name: str, url: str | None) -> "Endpoint":
        """Fill in the address and the key from the environment."""
        known = PROVIDERS[provider]
        url = read_address(provider, url) if url else usual_url(provider)
        key = os.environ.get(known.key_variable, "").strip()
        if not key and provider != "ollama" and not is_loopback_url(url):
            raise ConfigError(f"{provider} needs a key; set {known.key_variable}")
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(f"{known.key_variable} holds characters that no key has; set it again")
        return cls(provider, name, url, key)

    @property
    def shown_url(self) -> str:
        """The address, without any password in it."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
