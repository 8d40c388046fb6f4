"""Copying plain JSON data through a mask, either whole or cut down for the log."""

from collections.abc import Callable, Iterable
from itertools import islice
from typing import Any

from toolhost._base.text import clip
from toolhost._results.encoding import compact_json

Mask = Callable[[Any], Any]
"""Masks one level: a text, a number, or the members that a list or an object hides. A walk goes on to the rest."""
_MAX_STRING, _MAX_ITEMS, _MAX_DEPTH, _MAX_TOTAL = 500, 50, 8, 3000
_MIN_ARGUMENT_ROOM = 200
_ITEMS_AT_ONCE = 5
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
        room -= 2 if value else 3
        if depth >= _MAX_DEPTH:
            return "…"
        if isinstance(value, list):
            items = copy_items(value[:_MAX_ITEMS], depth + 1)
            return items if len(items) == len(value) else [*items, f"… {len(value) - len(items)} more"]
        pairs = []
        for key, item in islice(value.items(), _MAX_ITEMS):
            if depth == 0:  # A long argument must not push the next ones out of the log.
                room = max(room, _MIN_ARGUMENT_ROOM)
            if room > 0:
                pairs.append((copy(key, depth), copy(item, depth + 1)))
        fields = _object(pairs)
        return fields if len(fields) == len(value) else {**fields, "…": f"{len(value) - len(fields)} more"}

    def copy_items(items: list[Any], depth: int) -> list[Any]:
        copies: list[Any] = []
        at_once = _ITEMS_AT_ONCE
        while room > 0 and (some := items[len(copies) : len(copies) + at_once]):
            if fit_whole(some):
                copies += some
            elif at_once > 1:
                at_once = 1
            else:
                copies.append(copy(some[0], depth))
        return copies

    def fit_whole(items: list[Any]) -> bool:
        """Take the room for some items, if they are too short to need a walk, as most rows of a table are."""
        nonlocal room
        if mask or (size := len(compact_json(items)) - 1) > min(room, _MAX_STRING):
            return False
        room -= size
        return True

    return copy(data, 0)


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Make an object whose masked keys are numbered where they are alike, so that no field covers another."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        while key in fields:
            key = f"{key} ({len(fields) + 1})"
        fields[key] = value
    return fields
