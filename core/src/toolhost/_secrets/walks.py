"""Copying plain JSON data through a mask, either whole or cut down for the log."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from toolhost._base.text import clip

Mask = Callable[[Any], Any]
"""Masks one level: a text, a number, or the members that a list or an object hides. A walk goes on to the rest."""
_MAX_STRING, _MAX_ITEMS, _MAX_DEPTH, _MAX_TOTAL = 500, 50, 8, 3000
_MIN_ARGUMENT_ROOM = 200
_PLAIN_TYPES = frozenset({int, float, bool, type(None)})
_CONTAINERS = (dict, list)


def copy_whole(data: Any, mask: Mask) -> Any:
    """Copy all of the data."""
    data = mask(data)
    if isinstance(data, dict):
        return _object((mask(key), copy_whole(item, mask)) for key, item in data.items())
    return [copy_whole(item, mask) for item in data] if isinstance(data, list) else data


def cut_down(data: Any, mask: Mask | None = None) -> Any:
    """Cut the data down to a few thousand characters, leaving the original as it is.

    It needs no `mask` where a search has found nothing to hide.
    """
    room = _MAX_TOTAL

    def copy(value: Any, depth: int) -> Any:
        nonlocal room
        if mask:  # This comes first, since half of a secret is no longer known for one.
            value = mask(value)
        if type(value) is str:
            value = clip(value, _MAX_STRING)
            room -= len(value) + 3
            return value
        if not isinstance(value, _CONTAINERS):
            room -= len(str(value)) + 1
            return value
        room -= 4
        if depth >= _MAX_DEPTH:
            return "…"
        if isinstance(value, list):
            items = [copy(item, depth + 1) for item in value[:_MAX_ITEMS] if room > 0]
            return items if len(items) == len(value) else [*items, f"… {len(value) - len(items)} more"]
        size = None if mask else _size_of_short_row(value)
        if size is not None and size <= room:  # It is kept whole, as most rows of a table are.
            room -= size
            return value
        pairs = []
        for key, item in islice(value.items(), _MAX_ITEMS):
            if depth == 0:  # A long argument must not push the next ones out of the log.
                room = max(room, _MIN_ARGUMENT_ROOM)
            if room > 0:
                pairs.append((copy(key, depth), copy(item, depth + 1)))
        fields = _object(pairs)
        return fields if len(fields) == len(value) else {**fields, "…": f"{len(value) - len(fields)} more"}

    return copy(data, 0)


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Make an object whose masked keys are numbered where they are alike, so that no field covers another."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        while key in fields:
            key = f"{key} ({len(fields) + 1})"
        fields[key] = value
    return fields


def _size_of_short_row(row: dict[str, Any]) -> int | None:
    """Count the room that `cut_down` gives the fields of an object. None unless it is flat and has nothing to cut."""
    if len(row) > _MAX_ITEMS:
        return None
    size = 0
    for key, item in row.items():
        if type(item) is str:
            size += len(key) + len(item) + 6
        elif type(item) in _PLAIN_TYPES:
            size += len(key) + len(str(item)) + 4
        else:
            return None
    return size if size <= _MAX_STRING else None
