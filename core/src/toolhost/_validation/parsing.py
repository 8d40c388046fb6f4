"""From JSON text or a mapping to plain, bounded JSON data."""

import json
import math
from collections.abc import Mapping
from decimal import Decimal
from enum import Enum
from functools import partial
from typing import Any, NoReturn

from pydantic_core import from_json, to_json

from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._base.text import clip
from toolhost._validation import patterns

_MAX_DIGITS = 300  # With no more, every integer also fits a float.
_TOO_BIG = 10**_MAX_DIGITS
_MAX_USUAL_DEPTH = 64
_FLAT_TYPES = frozenset({str, int, bool, type(None)})
# A number that is long or has an exponent may lose digits or overflow, and an escaped colon would spoil their count.
_NEEDS_CARE = r"(?:^|[:,\[])[ \t\r\n]*(?:[-0-9.]{16}|[-0-9.]+[eE])|\\u003[aA]"


def parse_json(text: str | bytes, limits: Limits, *, exact: bool = False, depth: int = 0) -> Any:
    """Read one JSON value, which will stand `depth` levels down. With `exact`, no number may lose a digit.

    Messages never quote the text, which may hold a secret.
    """
    if type(text) is str and (usual := _parse_usual(text, limits, depth)) is not None:
        return usual
    max_bytes = limits.max_argument_bytes
    if len(text) > max_bytes or (isinstance(text, str) and len(text.encode(errors="replace")) > max_bytes):
        raise _too_big(limits)
    try:
        text = text if isinstance(text, str) else text.decode()
        return plain_data(_DECODERS[exact].decode(text), limits, depth)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data":
            cause = "there is more than one value"
        elif error.pos >= len(error.doc.rstrip()) or error.msg.startswith("Unterminated"):
            cause = "the text ends early, as if cut off"
        else:
            cause = f"{error.msg.lower().removesuffix(' at')} at character {error.pos + 1}"
        raise _invalid(f"arguments are not valid JSON: {cause}; send one JSON object") from None
    except UnicodeDecodeError:
        raise _invalid("arguments must be UTF-8 text") from None
    except RecursionError:
        raise _too_deep(limits) from None


def _parse_usual(text: str, limits: Limits, depth: int) -> Any:
    """Read with the quick parser, which keeps the last of a repeated key. None if anything needs a closer look."""
    levels = min(limits.max_argument_depth - depth, _MAX_USUAL_DEPTH)
    if 4 * len(text) > limits.max_argument_bytes or levels < 1:
        return None
    try:
        data = from_json(text, allow_inf_nan=False)
    except (ValueError, TypeError):  # A lone surrogate is the latter.
        return None
    colons = text.count(":")
    # Each key has its colon, so with no more colons than keys, no key is repeated.
    if type(data) is dict and colons == len(data) and _FLAT_TYPES.issuperset(map(type, data.values())):
        has_huge = len(text) > _MAX_DIGITS and any(
            type(item) is int and abs(item) >= _TOO_BIG for item in data.values()
        )
        return None if has_huge else data
    if patterns.search(_NEEDS_CARE, text):
        return None
    # Written out again, the data has lost the colon of any repeated key, and shows its depth by its indents.
    written = to_json(data, indent=1)
    return data if written.count(b":") == colons and b"\n" + b" " * levels not in written else None


def plain_data(value: Any, limits: Limits, start_depth: int = 0) -> Any:
    """Copy `value` as plain JSON data. The running size also stops a cycle, or one list shared a million times."""
    size = _size_if_flat(value)
    if size is not None and size <= limits.max_argument_bytes - 2 and start_depth < limits.max_argument_depth:
        return value.copy()
    return _copy_within(value, limits, start_depth)


def _size_if_flat(value: Any) -> int | None:
    """Count the room of a dict's fields, if they need no closer look, as with most arguments and rows."""
    if type(value) is not dict:
        return None
    size = 0
    for key, item in value.items():
        kind = type(item)
        if type(key) is not str or not key.isascii():
            return None
        if kind is str and item.isascii():
            size += len(key) + len(item) + 4
        elif kind is int and item.bit_length() < 64:
            size += len(key) + item.bit_length() // 4 + 3
        elif kind is float and math.isfinite(item):
            size += len(key) + 5
        elif item is None or kind is bool:
            size += len(key) + 6
        else:
            return None
    return size


def _copy_within(value: Any, limits: Limits, start_depth: int) -> Any:
    room = limits.max_argument_bytes

    def copy(item: Any, depth: int, field: str) -> Any:
        nonlocal room
        kind = type(item)
        if kind is str:
            room -= (len(item) if item.isascii() else _encoded_size(item, field)) + 2
        elif kind is int:
            if abs(item) >= _TOO_BIG:
                raise _too_many_digits()
            room -= 1 + item.bit_length() // 4
        elif kind is float:
            if not math.isfinite(item):
                raise _invalid(f"{clip(field, 60)} must be a finite number")
            room -= 3
        elif item is None or kind is bool:
            room -= 4
        elif isinstance(item, (dict, list, tuple, Mapping)):
            if depth >= limits.max_argument_depth:
                raise _too_deep(limits)
            room -= 2
            if isinstance(item, (list, tuple)):
                item = [copy(entry, depth + 1, field) for entry in item]
            elif (size := _size_if_flat(item)) is not None:
                room -= size
                item = dict(item)
            else:
                item = {copy(_key(key), depth, field): copy(entry, depth + 1, key) for key, entry in item.items()}
        else:
            return copy(_builtin(item, field), depth, field)
        if room < 0:
            raise _too_big(limits)
        return item

    try:
        return copy(value, start_depth, "arguments")
    except RecursionError:
        raise _too_deep(limits) from None


def _builtin(item: Any, field: str) -> Any:
    if isinstance(item, Enum):
        return item.value
    if isinstance(item, str):
        return str.__str__(item)
    if isinstance(item, int | float):
        return int(item) if isinstance(item, int) else float(item)
    raise _invalid(f"{clip(field, 60)} must be JSON data; got a Python {type(item).__name__}")


def _key(key: Any) -> str:
    if not isinstance(key, str):
        raise _invalid(f"field names must be strings; got a Python {type(key).__name__}")
    return key


def _encoded_size(text: str, field: str) -> int:
    try:
        return len(text.encode())
    except UnicodeEncodeError:
        raise _invalid(f"{clip(field, 60)} holds a broken character (a lone surrogate); send whole ones") from None


def _object(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    data = dict(pairs)
    if len(data) < len(pairs):
        seen: set[str] = set()
        for key, _ in pairs:
            if key in seen:
                raise _invalid(f"{clip(key, 60)} is given twice; give it once")
            seen.add(key)
    return data


def _integer(digits: str) -> int:
    if len(digits) > _MAX_DIGITS + 1:
        raise _too_many_digits()
    return int(digits)


def _fraction(exact: bool, literal: str) -> float:
    """Round as any JSON reader does, unless the rounded number could pass for an exact one."""
    number = float(literal)
    if len(literal) > 15 and (exact or number.is_integer()) and loses_digits(literal, number):
        raise _invalid("a number has more digits than JSON keeps; send at most 15, or a whole number with no point")
    return number


def loses_digits(literal: str, number: float) -> bool:
    """Say whether `number` differs from the literal that it was read from."""
    return len(literal.lower().partition("e")[2]) > 4 or Decimal(literal) != Decimal(repr(number))


def _constant(name: str) -> NoReturn:
    raise _invalid(f"{name} is not a JSON number; send a finite number")


def _invalid(problem: str) -> Refusal:
    return Refusal("invalid_arguments", problem)


def _too_big(limits: Limits) -> Refusal:
    return Refusal("too_large", f"arguments are larger than {limits.max_argument_bytes} bytes; send less")


def _too_deep(limits: Limits) -> Refusal:
    return Refusal(
        "too_large", f"arguments are nested more than {limits.max_argument_depth} levels deep, or contain themselves"
    )


def _too_many_digits() -> Refusal:
    return Refusal("too_large", f"an integer has more than {_MAX_DIGITS} digits; send a smaller one")


_DECODERS = {
    exact: json.JSONDecoder(
        object_pairs_hook=_object, parse_constant=_constant, parse_int=_integer, parse_float=partial(_fraction, exact)
    )
    for exact in (False, True)
}
