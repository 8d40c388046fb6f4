"""The encoder that turns any value of a tool's into JSON."""

import json
import math
from collections import deque
from collections.abc import Callable, Iterator, Mapping, MappingView
from dataclasses import is_dataclass
from typing import Any

from pydantic_core import to_json, to_jsonable_python

from toolhost._results import models
from toolhost._results.allowance import Allowance
from toolhost._results.arrays import is_missing, unpacked
from toolhost._results.attachment import Attachment
from toolhost._results.fields import held_by, is_model

_MAX_BITS = 14_000  # This is just under Python's limit of 4,300 digits.
_MAX_DEPTH = 255  # pydantic-core writes nothing deeper.


def compact_json(data: Any) -> str:
    """Write plain data as JSON without spaces: letters as they are, a lone surrogate spelt out."""
    try:
        return to_json(data).decode()
    except ValueError:
        return to_json(to_plain(data, [])).decode()


def to_plain(value: Any, attachments: list[Attachment], remaining: Callable[[], float] | None = None) -> Any:
    """Copy `value` as plain JSON data, adding its attachments to the list.

    Raises `TypeError` or `ValueError` if a part has no JSON form, `OutOfTime` once no seconds are `remaining`,
    and `ToolError` if its iterators give too much.
    """
    return _Encoder(attachments, Allowance(remaining)).plain(value)


class _Encoder:
    __slots__ = ("_allowance", "_attachments", "_open")

    def __init__(self, attachments: list[Attachment], allowance: Allowance) -> None:
        self._attachments = attachments
        self._allowance = allowance
        self._open: set[int] = set()

    def plain(self, value: Any) -> Any:
        kind = type(value)
        if kind is str:
            return value if value.isascii() else value.encode(errors="backslashreplace").decode()
        if value is None or kind is bool:
            return value
        if kind is int:
            if value.bit_length() > _MAX_BITS:
                raise ValueError("an integer has more digits than JSON readers take")
            return value
        if kind is float:
            # JSON has no NaN, and pydantic's null would hide it.
            return value if math.isfinite(value) else json.dumps(value)
        self._allowance.step()
        # At the end of Python's stack, the garbage collector could not run the finalizers of the program's objects.
        if id(value) in self._open or len(self._open) == _MAX_DEPTH:
            raise ValueError(f"a value holds itself, or is nested more than {_MAX_DEPTH} deep")
        self._open.add(id(value))
        try:
            if isinstance(value, (list, tuple, deque, set, frozenset)):
                return [self.plain(item) for item in value]
            if isinstance(value, (dict, Mapping)):  # The first is quicker to test.
                plain = {self._key(key): self.plain(item) for key, item in value.items()}
                if len(plain) < len(value):
                    raise ValueError("two keys of a mapping are the same in JSON")
                return plain
            return self._object(value)
        finally:
            self._open.remove(id(value))

    def _object(self, value: Any) -> Any:
        if isinstance(value, Iterator | range):
            return list(self._allowance.draw(value, self.plain))
        if isinstance(value, Attachment):
            self._attachments.append(value)
            return value.summary()
        if is_model(type(value)):
            return self.plain(models.dump(value, self._allowance, self._unknown))
        if is_dataclass(value):
            return {name: self.plain(item) for name, item in held_by(value).items()}
        if is_missing(value):
            return None
        return self.plain(to_jsonable_python(value, by_alias=True, bytes_mode="base64", fallback=self._unknown))

    def _unknown(self, value: Any) -> Any:
        """Encode what pydantic does not know."""
        if isinstance(value, Attachment | Mapping | range):
            return self.plain(value)
        if isinstance(value, MappingView):
            return self.plain(list(value))  # type: ignore[call-overload]
        converted = unpacked(value)
        if converted is not value:
            return self.plain(converted)
        if hasattr(value, "get_secret_value"):
            return str(value)
        raise TypeError(f"{type(value).__name__} has no JSON form")

    def _key(self, key: Any) -> Any:
        if type(key) is str:
            return key if key.isascii() else self.plain(key)
        if type(key) is tuple:
            return ",".join(map(self._key, key))
        [text] = to_jsonable_python(
            {None if is_missing(key) else key: None}, bytes_mode="base64", fallback=self._unknown
        )
        return text


def capped(text: str, limit: int) -> str:
    """Keep compact JSON within `limit` characters, as valid JSON that says what was cut."""
    if len(text) <= limit:
        return text
    wrapper = {"truncated": True, "full_size": len(text), "preview": ""}
    preview = text[:limit]
    excess = len(compact_json(wrapper)) + _escaped_size(preview) - limit
    while excess > 0 and preview:
        cut = -(excess + 1) // 2  # Escaping at most doubles JSON text.
        excess -= _escaped_size(preview[cut:])
        preview = preview[:cut]
    return compact_json(wrapper | {"preview": preview})


def _escaped_size(text: str) -> int:
    return len(text) + text.count('"') + text.count("\\")
