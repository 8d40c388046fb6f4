"""A server's result, as the value that Python callers, wrappers and models get."""

import json
from collections.abc import Hashable, Iterable
from typing import Any

from mcp import types

from toolhost import Attachment, ToolError
from toolhost_mcp_bridge.blobs import bytes_of
from toolhost_mcp_bridge.passing import PROTOCOL_KEYS, Reply

_MIN_FILE_CHARS = 64  # A shorter one is no longer than its summary, and could equal some word by chance.


def read_reply(result: types.CallToolResult) -> Reply:
    """Make the value: the structured result, then each block that adds to it. A lone part stands by itself."""
    meta = {key: item for key, item in (result.meta or {}).items() if not key.startswith(PROTOCOL_KEYS)}
    structured = result.structured_content
    # The handshake revisions take only an object.
    as_object = structured if structured is None or isinstance(structured, dict) else {"result": structured}
    original = types.CallToolResult(
        content=result.content, structured_content=as_object, is_error=result.is_error, _meta=meta or None
    )
    try:
        parts = [_part(block) for block in result.content]
    except ValueError:
        raise ToolError("the tool ran, but its server sent a file that is not valid base64") from None
    holds_more = bool(meta) or any(map(_holds_more, result.content))
    text_chars = sum(len(str(part)) for part in parts if not isinstance(part, Attachment))
    if result.is_error:
        texts = [part for part in parts if isinstance(part, str)]
        message = "\n".join(texts) or ("the tool failed" if structured is None else json.dumps(structured))
        holds_more = holds_more or len(texts) < len(parts) or structured is not None
        return Reply(original, None, message, holds_more, text_chars)
    if structured is not None:
        known = _spelt_out(structured) if any(isinstance(part, str) for part in parts) else set()
        files = _files(result.content, parts)
        parts = [part for part in parts if not (isinstance(part, str) and _repeats(part, known))]
        parts.insert(0, _without_files(structured, files) if files else structured)
    return Reply(original, parts[0] if len(parts) == 1 else parts or None, None, holds_more, text_chars)


def _part(block: types.ContentBlock) -> Any:
    match block:
        case types.TextContent(text=text) | types.EmbeddedResource(resource=types.TextResourceContents(text=text)):
            return text
        case types.ImageContent() | types.AudioContent():
            return Attachment(bytes_of(block.data), block.mime_type)
        case types.EmbeddedResource(resource=types.BlobResourceContents() as file):
            return Attachment(bytes_of(file.blob), file.mime_type or "application/octet-stream", file.uri)
    return block.model_dump(mode="json", by_alias=True, exclude_none=True)


def _holds_more(block: types.ContentBlock) -> bool:
    if block.type == "resource_link":  # All of it is in the value.
        return False
    if block.meta or (block.annotations and block.annotations.last_modified):
        return True
    if block.type == "resource":
        return bool(block.resource.meta) or isinstance(block.resource, types.TextResourceContents)
    return False


def _files(blocks: list[types.ContentBlock], parts: list[Any]) -> dict[str, str]:
    """Word a summary for each attachment, by its base64."""
    summaries = {}
    for block, part in zip(blocks, parts, strict=True):
        if isinstance(part, Attachment):
            encoded: Any = (
                getattr(block.resource, "blob", "") if block.type == "resource" else getattr(block, "data", "")
            )
            if len(encoded) >= _MIN_FILE_CHARS:
                summaries[encoded] = f"(the attached {part.media_type}, {len(part.data)} bytes)"
    return summaries


def _without_files(value: Any, summaries: dict[str, str]) -> Any:
    """Put a summary wherever the structured result repeats an attachment, bare or as a data URL."""
    if isinstance(value, dict):
        return {key: _without_files(item, summaries) for key, item in value.items()}
    if isinstance(value, list):
        return [_without_files(item, summaries) for item in value]
    if isinstance(value, str):
        return summaries.get(value.partition(",")[2] if value.startswith("data:") else value, value)
    return value


def _spelt_out(structured: Any) -> set[Hashable]:
    """List what a text may merely repeat: the structured result, its fields, and the items of either."""
    values = [structured, *(structured.values() if isinstance(structured, dict) else ())]
    items = [item for value in values if isinstance(value, list) for item in value]
    return set(map(_frozen, values + items))


def _repeats(text: str, known: set[Hashable]) -> bool:
    try:
        return text in known or _frozen(_FROZEN_OBJECTS.decode(text)) in known
    except (ValueError, RecursionError):
        return False


def _frozen(value: Any) -> Hashable:
    if isinstance(value, dict):
        return _frozen_fields(value.items())
    return tuple(map(_frozen, value)) if isinstance(value, list) else value


def _frozen_fields(fields: Iterable[tuple[str, Any]]) -> Hashable:
    return frozenset((key, _frozen(item)) for key, item in fields)


# A dict would keep one value of a key that stands twice, and the other would then pass unread.
_FROZEN_OBJECTS = json.JSONDecoder(object_pairs_hook=_frozen_fields)
