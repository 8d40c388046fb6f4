"""Models reached with the anthropic SDK."""

from functools import cached_property

import anthropic

from toolhost import Host
from toolhost_agent.models.base import Json
from toolhost_agent.models.served import ServedModel


class AnthropicModel(ServedModel):
    """The Messages API."""

    sdk = anthropic

    @cached_property
    def client(self) -> anthropic.Anthropic:
        """The SDK's client."""
        return anthropic.Anthropic(**self.client_options())

    def definitions(self, host: Host) -> list[Json]:
        """Write the tools; for Ollama, with their limits in words."""
        if not self.behind_ollama:
            return super().definitions(host)
        functions = [definition["function"] for definition in host.tool_definitions("ollama")]
        return [
            {"name": f["name"], "description": f["description"], "input_schema": f["parameters"]} for f in functions
        ]

    def request(self, system: str, messages: list[Json], tools: list[Json]) -> str:
        """Send one request."""
        body: Json = {"model": self.endpoint.name, "system": system, "messages": messages}
        body |= {"max_tokens": self.settings.max_tokens or 4096, **({"tools": tools} if tools else {})}
        return self.client.messages.with_raw_response.create(**body).http_response.text
