"""Models to talk to. An SDK is imported only when its provider is chosen."""

from typing import Any

from toolhost import ConfigError, Settings
from toolhost.plumbing import is_loopback_url
from toolhost_agent.models.address import read_address
from toolhost_agent.models.base import Model
from toolhost_agent.models.endpoint import PROVIDERS, Endpoint, usual_url
from toolhost_agent.settings import AgentSettings


def connect(model: str | None = None, base_url: str | None = None, **settings: Any) -> Model:
    """Make the model named PROVIDER:NAME. `settings` are keys of `[plugins.agent]`, such as `context_size`."""
    return configured_model(Settings(settings, name="agent"), model, base_url)


def configured_model(table: Settings, model: str | None, base_url: str | None) -> Model:
    """Make a model from what the user typed, with `[plugins.agent]` for the rest."""
    settings = table.parse(AgentSettings)
    spec = model or settings.model
    if not spec:
        raise ConfigError("no model is chosen; pass --model ollama:NAME, or set model under [plugins.agent]")
    provider, _, name = spec.partition(":")
    if provider not in PROVIDERS or not name:
        raise ConfigError(f"{spec} is not PROVIDER:NAME; the providers are {', '.join(PROVIDERS)}")
    # The file's address goes with the file's provider; another provider's key must not follow it.
    if not base_url and settings.base_url and (settings.model or spec).startswith(f"{provider}:"):
        base_url = read_address(provider, settings.base_url)
        if not is_loopback_url(base_url) and base_url != usual_url(provider):
            table.require_named(f"base_url would send your key and data to {base_url}")
    endpoint = Endpoint.resolve(provider, name, base_url)
    if provider == "anthropic":
        from toolhost_agent.models.anthropic_sdk import AnthropicModel

        return AnthropicModel(endpoint, settings)
    from toolhost_agent.models.openai_sdk import ChatModel, OllamaModel

    return (OllamaModel if provider == "ollama" else ChatModel)(endpoint, settings)
