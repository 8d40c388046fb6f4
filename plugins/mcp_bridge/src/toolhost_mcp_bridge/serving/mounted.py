"""Passing on what mounted servers sent: their definitions, instructions and replies."""

from typing import Any

from mcp import types
from pydantic import ValidationError

from toolhost import Host, Result, Tool, compact_json
from toolhost.formats import definitions, mcp_result
from toolhost_mcp_bridge.passing import META_KEY, Reply

Json = dict[str, Any]


def own_definition(tool: Tool[..., Any], definition: Json) -> Json:
    """Add to a tool's definition what its server said of it. Whether it is read-only stays our own verdict."""
    if META_KEY not in tool.meta:
        return definition
    own = tool.meta[META_KEY]["definition"]
    merged = {**definition, **own, "annotations": {**own.get("annotations", {}), **definition["annotations"]}}
    if "inputSchema" in own:  # The gate's schema was reworded, and a client gets the server's.
        merged["inputSchema"] = definitions([tool.replace(schema=own["inputSchema"])], "mcp")[0]["inputSchema"]
    if not tool.description:
        del merged["description"]
    return merged


def instructions(host: Host) -> str | None:
    """Join the instructions of the servers whose tools this caller may use."""
    mounted = [tool.meta[META_KEY] for tool in host.tools.values() if META_KEY in tool.meta]
    texts = {each["server"]: each["instructions"] for each in mounted if each["instructions"]}
    if len(texts) > 1:
        return "\n\n".join(f"# The server {name}\n\n{text}" for name, text in texts.items())
    return next(iter(texts.values()), None)


def is_unchanged(reply: Reply, result: Result) -> bool:
    """Say whether the gate let a reply through as it was: not redacted, capped, replaced or added to."""
    if reply.holds_more and result.meta.get("screened"):
        return False
    if reply.error is not None:
        return result.text == Result.failure("tool_error", reply.error).text
    expected = Result.success(reply.value)
    return result.text == expected.text and result.attachments == expected.attachments


def rebuilt(result: Result) -> Json:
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
