"""What the loop needs from a model."""

from abc import ABC, abstractmethod
from collections.abc import AsyncGenerator, Generator
from typing import Any

from toolhost import Host

Json = dict[str, Any]
Prompt = tuple[str, list[Json], list[Json]]  # The system prompt, the messages and the tools.


class Model(ABC):
    """`format` names its replies' toolhost format; `label` is for people.

    `is_local` and `complete` are enough. The other ways to ask fall back on `complete`.
    """

    format: str
    label: str

    @abstractmethod
    def is_local(self) -> bool:
        """Say whether what it is sent stays on this machine."""

    @abstractmethod
    def complete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Get one whole response, or raise `AgentError`."""

    async def acomplete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Do what `complete` does, without blocking the event loop."""
        import asyncio

        return await asyncio.to_thread(self.complete, system, messages, tools)

    def stream(self, system: str, messages: list[Json], tools: list[Json]) -> Generator[str | Json]:
        """Yield the text in pieces as it comes, and last the whole response."""
        yield self.complete(system, messages, tools)

    async def astream(self, system: str, messages: list[Json], tools: list[Json]) -> AsyncGenerator[str | Json]:
        """Do what `stream` does, without blocking the event loop."""
        yield await self.acomplete(system, messages, tools)

    def held_to(self, tools: list[Json], *, may_answer: bool) -> "Model":
        """Give a model whose reply must be a call that fits these tools, or perhaps an answer; or else this model."""
        return self

    def definitions(self, host: Host) -> list[Json]:
        """Write the host's tools for this model."""
        return host.tool_definitions(self.format)
