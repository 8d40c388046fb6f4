"""The quick way to JSON: pydantic-core writes a result by itself, if nothing in it needs our encoder."""

import math
import sys
from collections.abc import Collection, Iterator, Mapping
from dataclasses import fields, is_dataclass
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from enum import Enum
from functools import lru_cache
from itertools import chain
from operator import attrgetter
from typing import Any, Generic

from pydantic_core import to_json, to_jsonable_python

from toolhost._base.pydantic_nodes import has_own_serializer
from toolhost._results.fields import is_model

_MAX_BITS = 1000  # With no more, an integer also fits a float.
_MAX_DEPTH = 32
_MAX_VALUES = 500_000  # pydantic-core watches no deadline, and one list may be shared a million times.
_MIN_ROWS = 8
_ALWAYS_ORDINARY = frozenset({str, bool, type(None), date, datetime, time, timedelta})
_NUMBERS = frozenset({int, float, bool, type(None)})
_SEQUENCES = frozenset({list, tuple, set, frozenset})


def ordinary_json(value: object) -> str | None:
    """Write an ordinary value as our encoder would, but far sooner. Any other value gives None."""
    kinds = _kinds_in(value)
    if kinds is None:
        return None
    try:
        if Decimal in kinds and any(map(is_model, kinds)):
            value = to_jsonable_python(value, by_alias=True)  # `to_json` would round a Decimal in a float's field.
        return to_json(value, by_alias=True).decode()
    except ValueError:  # It has a lone surrogate.
        return None


def _kinds_in(value: object) -> set[type] | None:
    """Collect the types of note in a value. None if it has an uncommon type or NaN, or is very large or deep."""
    kinds: set[type] = set()
    level: list[Any] = [value]
    room = _MAX_VALUES
    for _ in range(_MAX_DEPTH):
        inner: list[Any] = []
        for item in level:
            kind = type(item)
            if kind in _ALWAYS_ORDINARY:
                continue
            if kind is int:
                if item.bit_length() > _MAX_BITS:
                    return None
            elif kind is float:
                if not math.isfinite(item):
                    return None
            else:
                parts = _parts(item)
                if parts is None or len(parts) > room:
                    return None
                room -= len(parts)
                if len(parts) >= _MIN_ROWS:
                    parts, cells = _stand_ins(parts, room)
                    room -= cells
                inner += parts
                kinds.add(kind)
        if not inner:
            return kinds
        level = inner
    return None


def _parts(item: Any) -> Collection[Any] | None:
    """Give the values that an item is written as. None if it is not ordinary, whatever they are."""
    kind: Any = type(item)
    if kind in _SEQUENCES:
        return item  # type: ignore[no-any-return]
    if kind is dict:
        key_kinds = set(map(type, item))
        return item.values() if key_kinds <= {str} or key_kinds == {int} else None  # Together, 1 and "1" would clash.
    if _is_written_as_text(kind):
        return ()
    if _is_plain_record(kind):
        names = _dataclass_fields(kind)
        return vars(item).values() if names is None else [getattr(item, name) for name in names]
    return () if isinstance(item, Enum) and type(item.value) in (str, int) else None


def _stand_ins(column: Collection[Any], room: int) -> tuple[Collection[Any], int]:
    """Give a few values that are ordinary only if a whole column is, and the count of cells copied to make them.

    A table's rows give way to its columns, each of which has one type as a rule. So the long loops all run in C.
    """
    kinds = set(map(type, column))
    if kinds <= _ALWAYS_ORDINARY:
        return (), 0
    if kinds <= _NUMBERS:
        try:
            return [sum(filter(None, column), 0.0)], 0
        except OverflowError:  # An integer is too large for a float.
            return column, 0
    if len(kinds) > 1:
        return column, 0
    first = next(iter(column))
    kind: Any = type(first)
    if _is_written_as_text(kind):
        return [first], 0
    if issubclass(kind, Enum):
        return dict(zip(map(id, column), column, strict=True)).values(), 0
    if kind in (list, tuple, dict):
        rows = column
    elif not _is_plain_record(kind):
        return column, 0
    elif (names := _dataclass_fields(kind)) is not None:
        return [first, *(list(map(attrgetter(name), column)) for name in names)], len(column) * len(names)
    else:
        rows = list(map(attrgetter("__dict__"), column))
    count = sum(map(len, rows))
    if count > room:
        return column, 0
    if kind is dict and set(map(type, set().union(*rows))) != {str}:  # Then each row's keys need a look.
        return column, 0
    cells = list(chain.from_iterable(rows if kind in (list, tuple) else map(dict.values, rows)))
    if kind is list:
        return [cells], count
    width = count // len(rows) or 1
    return [first, *(cells[start::width] for start in range(width))], count


def _is_written_as_text(kind: type) -> bool:
    return kind is Decimal or kind is getattr(sys.modules.get("uuid"), "UUID", None)


@lru_cache(maxsize=1024)
def _dataclass_fields(kind: Any) -> list[str] | None:
    return [field.name for field in fields(kind)] if is_dataclass(kind) else None


@lru_cache(maxsize=1024)
def _is_plain_record(kind: Any) -> bool:
    """Say whether a class is a model or a dataclass that is written as its fields, and as nothing else."""
    if is_model(kind):
        has_extras = getattr(kind, "model_config", {}).get("extra") == "allow"
        is_container = issubclass(kind, (Mapping, Iterator, *_SEQUENCES))
        return not (has_extras or is_container or has_own_serializer(dict(kind.__pydantic_core_schema__)))
    bases = [base for base in kind.__mro__[1:] if base not in (Generic, object)]
    return all(map(is_dataclass, [kind, *bases]))
