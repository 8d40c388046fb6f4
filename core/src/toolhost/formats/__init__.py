"""Tool formats: plain data in and out, with no SDK imported. Packages supply the formats, by entry points."""

from collections.abc import Iterable
from typing import Any

from toolhost._results.result import Result
from toolhost._tools.arguments import CustomInput
from toolhost._tools.tool import AnyTool
from toolhost.formats._format import Format
from toolhost.formats._lookup import format_named, format_names
from toolhost.formats._reply import Ending, Reply, ToolCall, UnreadableReply

__all__ = [
    "FORMATS",
    "CustomInput",
    "Ending",
    "Format",
    "Reply",
    "ToolCall",
    "UnreadableReply",
    "definitions",
    "mcp_result",
    "read_reply",
]

FORMATS: tuple[str, ...]
"""The names of the installed formats, in alphabetical order."""


def __getattr__(name: str) -> tuple[str, ...]:
    # Listing the formats reads every package's metadata, so it waits until somebody asks.
    if name == "FORMATS":
        return format_names()
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")


def definitions(tools: Iterable[AnyTool], format: str, strict: bool = False) -> list[dict[str, Any]]:
    """Write `tools` as the provider's `tools` list. `strict` means nothing to a provider without such a mode.

    A tool that strict mode can't express goes without `strict`, and a warning names the cause.
    """
    return format_named(format)._export(list(tools), strict)


def read_reply(reply: object, format: str, *, history: Iterable[object] = ()) -> Reply:
    """Read the calls in a whole response or a bare assistant message, a dict or an SDK object. Nothing runs.

    A call whose id is already in `history`, the messages so far, gets a new one. Raises `UnreadableReply`.
    """
    return reply if isinstance(reply, Reply) else format_named(format)._parse(reply, history)


def mcp_result(result: Result) -> dict[str, Any]:
    """Write a result as MCP's `CallToolResult`. A value that is not an object is structured as `{"result": value}`."""
    [message] = format_named("mcp").results([(ToolCall("", "", None), result)])
    return message
