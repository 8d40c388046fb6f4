"""What a format must do, and what the core does for every format."""

from abc import ABC, abstractmethod
from collections.abc import Iterable
from typing import Any, ClassVar

from toolhost._base.errors import ToolDefinitionError
from toolhost._base.text import clip, warn
from toolhost._results.result import Result
from toolhost._tools.tool import AnyTool, as_offered, validator_of
from toolhost.formats._plain import as_plain, ids_in
from toolhost.formats._reply import Json, Reply, ToolCall, UnreadableReply


class Format(ABC):
    """One provider's shapes for definitions, calls and results.

    A package names its subclass in the entry-point group `toolhost.formats`. One instance serves every host and thread.

    Attributes:
        name: The entry point's name.
        has_strict_mode: Whether `define` is ever asked for a strict definition.
        max_tools: How many tools a request may have. More get a warning.
    """

    has_strict_mode: ClassVar[bool] = False
    max_tools: ClassVar[int | None] = None

    def __init__(self, name: str) -> None:
        self.name = name

    @abstractmethod
    def define(self, tool: AnyTool, strict: bool) -> dict[str, Any]:
        """Write one definition, or raise `ToolDefinitionError` with the reason why the provider can't take it."""

    def gather(self, written: list[tuple[AnyTool, dict[str, Any]]]) -> list[dict[str, Any]]:
        """Put the definitions together, as a request's `tools` list."""
        return [definition for _, definition in written]

    @abstractmethod
    def read(self, data: Any, reply: Reply) -> None:
        """Fill in `reply` from plain data, which this may change. A wrong shape may raise what indexing it does."""

    @abstractmethod
    def results(self, answered: list[tuple[ToolCall, Result]]) -> list[dict[str, Any]]:
        """Write the messages that carry results."""

    def error_text(self, data: Any) -> str:
        """Give the server's error, if that is what `read` could not read."""
        return ""

    def _export(self, tools: list[AnyTool], strict: bool) -> list[Json]:
        """Write the `tools` list of a request. A tool that can't be written never costs the others their place."""
        if self.max_tools and len(tools) > self.max_tools:
            warn(f"{self.name} takes at most {self.max_tools} tools, and there are {len(tools)}; narrow the allowlist")
        written = []
        for tool in map(as_offered, tools):
            validator_of(tool)  # A tool that is unusable in itself is an error in any format.
            try:
                written.append((tool, self._strictest_definition(tool, strict)))
            except ToolDefinitionError as error:
                warn(f"{tool.name} is left out for {self.name}: {error}; simplify its schema")
        return self.gather(written)

    def _strictest_definition(self, tool: AnyTool, strict: bool) -> Json:
        if not strict or not self.has_strict_mode:
            return self.define(tool, False)
        try:
            return self.define(tool, True)
        except ToolDefinitionError as error:
            definition = self.define(tool, False)
            warn(f"{tool.name} goes without strict for {self.name}: {error}")
            return definition

    def _parse(self, given: object, history: Iterable[object]) -> Reply:
        """Read a reply, leaving the caller's object as it was."""
        reply = Reply(self.results, [], taken_ids=ids_in(as_plain(list(history))))
        data = None
        try:
            data = as_plain(given)
            reply.stamp = _stamp(data)
            self.read(data, reply)
        except (LookupError, TypeError, AttributeError, ValueError, RecursionError):
            if said := self.error_text(data):
                raise UnreadableReply(f"this is not a reply but the server's error: {clip(said, 300)}") from None
            raise UnreadableReply(
                f"this is not a response or an assistant message in the {self.name} format; check the format's name"
            ) from None
        return reply


def _stamp(data: Any) -> list[object]:
    """Find a whole response's id and time. A JSON-RPC request's id is only a counter."""
    if not isinstance(data, dict) or "params" in data:
        return []
    id = data.get("id") or data.get("responseId") or data.get("response_id")
    created = data.get("created") or data.get("created_at")
    return [id, float(created) if isinstance(created, int) else created] if id and isinstance(id, str) else []
