"""The one meaning of "the same call": the same tool, whose function gets equal values."""

import hashlib
import json
from collections import OrderedDict
from collections.abc import Mapping
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from toolhost._tools.records import ABSENT, Field, Member, Records
from toolhost._tools.values import NoForm, Walk, is_sequence, scalar, sent_under, unwrapped

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def fingerprint(tool: str, records: Records, value: Any, sent: dict[str, Any]) -> str:
    """Digest a function's keywords, or the model that stands for them."""
    spelling, value = _Spelling(records), unwrapped(value)
    try:
        text = spelling.record(records.parameters(value, sent), value, sent)
    except NoForm:
        text = spelling.write_sent(sent)
    return hashlib.sha256(f"{tool}{text}".encode()).hexdigest()


class _Spelling(Walk):
    """Writes equal values as equal text, and no others.

    A field that has its default is left out, so a tool can gain an optional parameter and still know a repeat.
    """

    def write_sent(self, sent: Any) -> str:
        return f"sent({_Spelling(self.records).write(sent, ABSENT)})"

    def write_value(self, value: Any, sent: Any) -> str:
        value = unwrapped(value)
        if (members := self.records.members(value, sent)) is not None:
            return self.record(members, value, sent)
        if isinstance(value, Mapping):
            pairs = [
                f"{self.write(key, ABSENT)}:{self.write(item, sent_under(key, sent))}" for key, item in value.items()
            ]
            return "{" + ",".join(pairs if isinstance(value, OrderedDict) else sorted(pairs)) + "}"
        if isinstance(value, set | frozenset):
            return "<" + ",".join(sorted(self.items(value, ABSENT))) + ">"
        if is_sequence(value):
            return "[" + ",".join(self.items(value, sent)) + "]"
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return _number(Decimal(value if isinstance(value, int) else str(value)))
        if isinstance(value, bytes | bytearray):
            return f"bytes({value.hex()})"
        if isinstance(value, datetime) and value.utcoffset() is not None:
            return f"moment({value - _EPOCH})"
        return json.dumps(scalar(value))

    def record(self, members: list[Member], value: Any, sent: Any) -> str:
        has_rivals = self.records.has_rivals(value)
        pairs = []
        for member in members:
            if text := self._field(member, keeps_default=has_rivals and member.field.is_tag):
                pairs.append(f"{json.dumps(member.field.keys[0])}:{text}")
        text = "{" + ",".join(sorted(pairs)) + "}"
        if has_rivals:
            text += type(value).__qualname__.rpartition("<locals>.")[2]
        if getattr(value, "__pydantic_private__", None):  # A validator may have moved what was sent there.
            if sent is ABSENT:
                raise NoForm
            text += self.write_sent(sent)
        return text

    def _field(self, member: Member, *, keeps_default: bool) -> str | None:
        field = member.field
        if keeps_default:
            return str(self.write(member.value, member.sent))
        if member.value is field.default:
            return None
        if field.factory and member.surely_unsent:  # It may be a new id or the time, which no repeat would share.
            return None
        try:
            text: str = self.write(member.value, member.sent)
        except NoForm:
            if member.surely_unsent:
                return None
            raise
        return None if self._is_default(text, field) else text

    def _is_default(self, text: str, field: Field) -> bool:
        """A factory must give it twice, since a counter gives each number once."""
        try:
            if field.factory:
                return all(self.write(field.factory(), ABSENT) == text for _ in range(2))
            return field.default is not ABSENT and self.write(field.default, ABSENT) == text
        except NoForm:
            return False


def _number(number: Decimal) -> str:
    """`Decimal.normalize` would round to 28 digits."""
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int):
        return str(number)
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' if sign else ''}{kept}e{exponent + len(digits) - len(kept)}" if kept else "0"
