"""The one meaning of "the same call": the same tool, whose function gets equal values."""

import hashlib
import json
from collections.abc import Mapping
from contextlib import suppress
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from toolhost._tools.records import ABSENT, Member, Records
from toolhost._tools.values import NoForm, entries, is_sequence, items, scalar, unwrapped

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)


def fingerprint(tool: str, records: Records, value: Any, sent: dict[str, Any]) -> str:
    """Digest a function's keywords, or the model that stands for them."""
    writer = _Spelling(records)
    try:
        spelling = writer.record(records.parameters(value, sent), value, sent)
    except NoForm:
        spelling = writer.as_sent(sent)
    return hashlib.sha256(f"{tool}{spelling}".encode()).hexdigest()


class _Spelling:
    """Writes equal values as equal text, and no others.

    A field that has its default is left out, so a tool can gain an optional parameter and still know a repeat.
    """

    def __init__(self, records: Records) -> None:
        self._records = records

    def record(self, members: list[Member], value: Any, sent: Any) -> str:
        fields = [member for member in members if not self._has_default(member)]
        text = _object({member.field.keys[0]: self._write(member.value, member.sent) for member in fields})
        if self._records.has_rivals(value):
            text += type(value).__name__
        if getattr(value, "__pydantic_private__", None):  # A validator may have moved what was sent there.
            text += self.as_sent(sent)
        return text

    def as_sent(self, sent: Any) -> str:
        if sent is ABSENT:
            raise NoForm
        return f"sent({self._write(sent, ABSENT)})"

    def _has_default(self, member: Member) -> bool:
        field = member.field
        if member.value is field.default:
            return True
        if field.factory and not member.was_given:  # It may be a new id or the time, which no repeat would share.
            return True
        default = field.factory() if field.factory else field.default
        with suppress(NoForm):
            return default is not ABSENT and self._write(member.value, ABSENT) == self._write(default, ABSENT)
        return not member.was_given

    def _write(self, value: Any, sent: Any) -> str:
        try:
            return self._write_object(unwrapped(value), sent)
        except NoForm:
            return self.as_sent(sent)

    def _write_object(self, value: Any, sent: Any) -> str:
        if (members := self._records.members(value, sent)) is not None:
            return self.record(members, value, sent)
        if isinstance(value, Mapping):
            return _object({key: self._write(item, its_sent) for key, item, its_sent in entries(value, sent)})
        if isinstance(value, set | frozenset):
            return f"<{','.join(sorted(self._write(item, ABSENT) for item in value))}>"
        if is_sequence(value):
            return f"[{','.join(self._write(item, its_sent) for item, its_sent in items(value, sent))}]"
        if isinstance(value, int | float | Decimal) and not isinstance(value, bool):
            return _number(Decimal(value if isinstance(value, int) else str(value)))
        if isinstance(value, bytes | bytearray):
            return f"bytes({value.hex()})"
        if isinstance(value, datetime) and value.utcoffset() is not None:
            return f"moment({value - _EPOCH})"
        return json.dumps(scalar(value))


def _object(fields: dict[str, str]) -> str:
    return "{" + ",".join(f"{json.dumps(key)}:{text}" for key, text in sorted(fields.items())) + "}"


def _number(number: Decimal) -> str:
    """`Decimal.normalize` would round to 28 digits."""
    sign, digits, exponent = number.as_tuple()
    if not isinstance(exponent, int):
        return str(number)
    kept = "".join(map(str, digits)).rstrip("0")
    return f"{'-' if sign else ''}{kept}e{exponent + len(digits) - len(kept)}" if kept else "0"
