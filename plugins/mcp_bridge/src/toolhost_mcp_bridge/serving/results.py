"""A result as a client gets it. A mounted server's reply is passed on, unless the gate has changed it."""

from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from mcp import MCPError, types
from pydantic import ValidationError

from toolhost import Result, Tool, ToolInfo
from toolhost.formats import definitions, mcp_result
from toolhost.plumbing import compact_json, schema_check, warn
from toolhost_mcp_bridge.passing import META_KEY, QUESTION_KINDS, Json, Reply
from toolhost_mcp_bridge.serving.requester import Requester

# A reload replaces the tools, and their checks go with them.
_OUTPUT_CHECKS: WeakKeyDictionary[Tool[..., Any], Callable[[Any], bool]] = WeakKeyDictionary()


def call_result(result: Result, info: ToolInfo | None, reply: Reply | None = None) -> types.CallToolResult:
    """Answer `tools/call`. `reply` is a mounted server's. This touches no event loop, so it may run on a thread."""
    tool, is_selected = (info.tool, info.select is not None) if info else (None, False)
    if reply and not is_selected and _is_unchanged(reply, result):
        return reply.original
    is_mounted = reply is not None or (tool is not None and META_KEY in tool.meta)
    answer = _rebuilt(result) if is_mounted and not is_selected else mcp_result(result)
    if result.ok and tool and not _fits(tool, answer.get("structuredContent")):
        # The schema is binding, and a client would throw the whole result away.
        problem = f"{tool.name} ran, but its result does not fit its declared type"
        warn(f"{problem}, so call {result.call_id} went out as an error")
        answer = {"content": [{"type": "text", "text": f"{problem}: {result.text}"}], "isError": True}
    return types.CallToolResult.model_validate(answer)


def raise_if_a_capability_lacks(requester: Requester, result: Result) -> None:
    """Pass on a server's error that the client has not declared something, which only the newest revision has."""
    failure = requester.failure
    if result.error and requester.is_modern and failure and failure.code == types.MISSING_REQUIRED_CLIENT_CAPABILITY:
        named = failure.data.get("requiredCapabilities") if isinstance(failure.data, dict) else None
        kinds = [kind for kind in QUESTION_KINDS if isinstance(named, dict) and kind in named]
        if kinds and requester.capabilities.keys().isdisjoint(kinds):  # Otherwise the server's table withholds it.
            data: Json = {"requiredCapabilities": {kind: {} for kind in kinds}}
            raise MCPError(code=failure.code, message=result.error.message, data=data)


def _fits(tool: Tool[..., Any], structured: Any) -> bool:
    try:
        return _output_check(tool)(structured)
    except Exception:  # A mounted server's schema may be one that can't be applied. Its client must judge.
        return True


def _output_check(tool: Tool[..., Any]) -> Callable[[Any], bool]:
    if tool not in _OUTPUT_CHECKS:
        _OUTPUT_CHECKS[tool] = schema_check(definitions([tool], "mcp")[0].get("outputSchema", {}))
    return _OUTPUT_CHECKS[tool]


def _is_unchanged(reply: Reply, result: Result) -> bool:
    """Say whether the gate let a reply through as it was: not redacted, capped, replaced or added to."""
    if reply.holds_more and result.meta.get("screened"):
        return False
    if reply.error is not None:
        return result.text == Result.failure("tool_error", reply.error).text
    expected = Result.success(reply.value)
    return result.text == expected.text and result.attachments == expected.attachments


def _rebuilt(result: Result) -> Json:
    """Make a mounted tool's blocks from its result alone, with one for each part of the value."""
    plain = mcp_result(result)
    if result.error:
        return plain
    summaries = [attachment.summary() for attachment in result.attachments]
    files = plain["content"][len(plain["content"]) - len(summaries) :]
    value = result.value
    parts = [] if value is None else [value]
    if isinstance(value, list) and value[1:] and all(_is_block(part, summaries) for part in value[1:]):
        parts = value
    answer: Json = {"content": [], "isError": False}
    if parts and not _is_block(parts[0], summaries):
        answer["structuredContent"] = parts[0] if isinstance(parts[0], dict) else {"result": parts[0]}
    if result.text != Result.success(value).text:  # The text was capped, or tells of an approver's changes.
        parts = [result.text]
    for part in parts:
        if part in summaries:
            place = summaries.index(part)
            del summaries[place]
            answer["content"].append(files.pop(place))
        else:
            text = part if isinstance(part, str) else compact_json(part)
            answer["content"].append(part if _is_link(part) else {"type": "text", "text": text})
    answer["content"] += files
    return answer


def _is_block(part: Any, summaries: list[Json]) -> bool:
    return isinstance(part, str) or part in summaries or _is_link(part)


def _is_link(part: Any) -> bool:
    if not isinstance(part, dict) or part.get("type") != "resource_link":
        return False
    try:
        types.ResourceLink.model_validate(part)
    except ValidationError:  # A redaction has masked one of its fields.
        return False
    return True
