"""JSON data as an expression sees it. A number is what its schema says, however the caller wrote it."""

import math
import re
from collections.abc import Iterable
from decimal import Decimal, InvalidOperation
from typing import Any

from toolhost_policy.expressions.references import EACH, References
from toolhost_policy.expressions.shapes import Shape

_MAX_EXACT_FLOAT, _MAX_INTEGER = 2**53, 2**63 - 1
_FRACTION = re.compile(r"-?(0|[1-9][0-9]*)\.[0-9]+")


class Unreadable(Exception):
    """A value that the CEL library would see differently from the tool."""


class Selection:
    """The `parts` of a value that expressions read. Only these are copied, so the rest costs nothing."""

    def __init__(self, *, is_whole: bool = False) -> None:
        self.parts: dict[str | None, Selection] = {}
        self.is_whole = is_whole
        self.is_number = self.is_compared = False

    @classmethod
    def of(cls, all_references: Iterable[References]) -> "Selection":
        """Select from the variables."""
        root = cls()
        for references in all_references:
            for path in references.reads | references.walks:
                selection = root
                for step in path:
                    selection = selection.parts.setdefault(step, cls())
                selection.is_whole |= path in references.reads
                # A result has a `Decimal` as text, and no schema that says so.
                if path[0] == "lookups":
                    selection.is_number |= path in references.numeric
                    selection.is_compared |= path in references.equated
        root._hand_down()
        return root

    def part(self, step: str | None) -> "Selection":
        """Select from a field, or from each item."""
        return self.parts.get(step) or (WHOLE if self.is_whole else _NOTHING)

    def of_fields(self, data: dict[str, Any]) -> Iterable[tuple[Any, "Selection"]]:
        """Select from an object: each key that is needed, whether or not it is there."""
        if self.is_whole or EACH in self.parts:
            return [(readable(key), self.part(key)) for key in data]
        return self.parts.items()

    def _hand_down(self) -> None:
        for part in self.parts.values():
            part.is_whole |= self.is_whole
            part._hand_down()


WHOLE, _NOTHING = Selection(is_whole=True), Selection()


def for_cel(value: Any, shape: Shape, selection: Selection = WHOLE) -> Any:
    """Copy plain JSON data for the evaluator, or raise `Unreadable`."""
    kind = type(value)
    if kind is str:
        if shape.is_decimal or selection.is_number or (selection.is_compared and _FRACTION.fullmatch(value)):
            return number_in(value)
        return readable(value)
    if kind is int:
        if shape.is_float and abs(value) <= _MAX_EXACT_FLOAT:
            return float(value)  # Otherwise `amount / 2` would round down whenever the amount had no point.
        return value if abs(value) <= _MAX_INTEGER else _float(Decimal(value))
    if kind is float:
        return int(value) if shape.is_integer and value.is_integer() and abs(value) <= _MAX_EXACT_FLOAT else value
    if kind is list:
        each = selection.part(EACH)
        return [for_cel(item, shape.item(place), each) for place, item in enumerate(value)]
    if kind is dict:
        fields, shapes, key = {}, shape.fields, ""
        try:
            for key, part in selection.of_fields(value):
                if key in value:
                    fields[key] = for_cel(value[key], shapes.get(key) or shape.other_fields, part)
        except Unreadable as problem:
            raise Unreadable(f".{key[:100]}{problem}" if key else str(problem)) from None
        return fields
    return value


def readable(text: str) -> str:
    """Refuse a NUL: the library ends a string there, so a rule would check only what comes before it."""
    if "\0" in text:
        raise Unreadable(" holds a NUL character")
    return text


def number_in(text: str) -> float | str:
    """Give the number that a text spells, or else the text."""
    if len(text) <= 15 and text.replace(".", "", 1).isdecimal():  # This is the usual case, and a float keeps it whole.
        return float(text)
    try:
        number = Decimal(text)
    except InvalidOperation:
        return readable(text)
    return text if number.is_nan() else _float(number)  # NaN would pass every limit, where text fails to compare.


def _float(number: Decimal) -> float:
    """Round to a float, but never onto a limit: 100.00000000000000000001 must stay over 100."""
    rounded = float(number)
    short = Decimal(f"{rounded:.15g}")
    if short == number or float(short) != rounded:
        return rounded
    return math.nextafter(rounded, math.inf if number > short else -math.inf)
