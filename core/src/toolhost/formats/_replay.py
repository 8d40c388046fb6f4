"""Making a reply fit to send back. A server refuses a whole request for one odd value in its history."""

import copy
import json
import re
from collections.abc import Mapping
from enum import Enum
from typing import Any

from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._results.attachment import Attachment
from toolhost._results.result import Result
from toolhost._validation.parsing import parse_json, plain_data
from toolhost.formats._reply import Json

_ARGUMENT_KEYS = ("arguments", "input", "args")
_ID_KEYS = ("id", "call_id")
_IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}
# These are wider than a host's usual limits, since a host may have raised its own and run the call.
_LIMITS = Limits(max_argument_bytes=16_000_000, max_argument_depth=100)


def as_plain(value: Any) -> Any:
    """Copy a reply, or a part of one, as the plain data that its SDK would send."""
    if hasattr(value, "model_dump"):
        return value.model_dump(mode="json", by_alias=True, exclude_unset=True, exclude=_unsent(value), warnings=False)
    if isinstance(value, Mapping):
        # Arguments stay as they are: the gate bounds them, and they may be too deep to copy.
        return {key: copy.copy(item) if key in _ARGUMENT_KEYS else as_plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [as_plain(item) for item in value]
    if isinstance(value, Enum):
        return value.value
    if isinstance(value, str):
        return value.encode(errors="replace").decode()  # No request can carry half of a surrogate pair.
    return value


def _unsent(value: Any) -> dict[Any, Any]:
    """Map out, as pydantic's `exclude`, the fields that an SDK adds for its user and marks as not to be sent."""
    parts: Mapping[Any, Any] = {}
    if isinstance(value, list):
        parts = dict(enumerate(value))
    elif hasattr(value, "model_dump"):
        parts = vars(value)
    marked = getattr(value, "__api_exclude__", ())
    own = marked if isinstance(marked, Mapping) else dict.fromkeys(marked, True)
    nested = {key: _unsent(part) for key, part in parts.items() if key not in own}
    return {key: fields for key, fields in {**nested, **own}.items() if fields}


def ids_in(value: Any) -> set[str]:
    """Collect the ids in a history of plain data."""
    if isinstance(value, list):
        return {found for item in value for found in ids_in(item)}
    if not isinstance(value, dict):
        return set()
    own = {value[key] for key in _ID_KEYS if isinstance(value.get(key), str)}
    return own | ids_in([item for key, item in value.items() if key not in _ARGUMENT_KEYS])


def replayed_name(name: str) -> str:
    """Spell a name that a model made up as servers demand of a tool's name."""
    return re.sub(r"[^A-Za-z0-9_-]", "_", name[:64]) or "unnamed"


def replayed_object(arguments: Any) -> Json:
    """Give arguments as a JSON object, which is empty if they are anything else."""
    try:
        data = parse_json(arguments, _LIMITS) if isinstance(arguments, str) else plain_data(arguments, _LIMITS)
    except Refusal:
        return {}
    return data if isinstance(data, dict) else {}


def replayed_text(arguments: Any) -> str:
    """Give arguments as the text of a JSON object, in the model's own spelling where that is one."""
    data = replayed_object(arguments)
    return arguments if data and isinstance(arguments, str) else json.dumps(data, ensure_ascii=False)


def images(result: Result, max_bytes: int) -> list[Attachment]:
    """List the attachments that a server takes as images. The others stay as their summaries in the text."""
    return [file for file in result.attachments if file.media_type in _IMAGE_TYPES and 0 < len(file.data) <= max_bytes]
