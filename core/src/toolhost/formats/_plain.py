"""A reply or a history as plain data, whichever SDK made it."""

import copy
from collections.abc import Mapping
from enum import Enum
from typing import Any

_ARGUMENT_KEYS = ("arguments", "input", "args")
_ID_KEYS = ("id", "call_id")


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
