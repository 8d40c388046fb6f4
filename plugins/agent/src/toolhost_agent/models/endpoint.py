"""Where a model is, which key goes there, and whether that is this machine."""

import ipaddress
import os
from dataclasses import dataclass, field
from typing import NamedTuple
from urllib.parse import urlsplit

from toolhost import ConfigError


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


def is_loopback(url: str) -> bool:
    """Say whether `url` names this machine. No name but localhost is believed, since DNS can change."""
    try:
        host = urlsplit(url).hostname or ""
        return "\\" not in url and (host == "localhost" or ipaddress.ip_address(host).is_loopback)
    except ValueError:
        return False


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
        url = (url or os.environ.get(known.url_variable) or known.url).rstrip("/")
        if provider == "ollama" and "://" not in url:  # OLLAMA_HOST is often a bare address to listen on
            url = f"http://{url.replace('0.0.0.0', '127.0.0.1')}{'' if ':' in url else ':11434'}"
        if provider in ("ollama", "anthropic"):  # their routes carry their own prefix
            url = url.removesuffix("/v1")
        try:
            parts = urlsplit(url)
            valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0 and url.isprintable()
        except ValueError:
            valid = False
        if not valid:
            raise ConfigError(f"{url} is not an address; write one like http://127.0.0.1:11434")
        key = os.environ.get(known.key_variable, "").strip()
        if not key and provider != "ollama" and not is_loopback(url):
            raise ConfigError(f"{provider} needs a key; set {known.key_variable}")
        if not (key.isascii() and key.isprintable()):
            raise ConfigError(f"{known.key_variable} holds characters that no key has; set it again")
        return cls(provider, name, url, key)

    @property
    def shown_url(self) -> str:
        """The address, without any password in it."""
        parts = urlsplit(self.url)
        return f"{parts.scheme}://{parts.netloc.rpartition('@')[2]}{parts.path}"
