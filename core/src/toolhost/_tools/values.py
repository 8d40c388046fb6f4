"""The values that a function gets, as JSON data. Rules and approvers read this, so it follows every conversion.

A type's own serializers have no say, since they may hide or change a value. Where a validator has made an object that
has no JSON form, such as a database's row, what was sent for it stands in.
"""

import math
import os
from collections import deque
from collections.abc import Iterable, Mapping
from contextlib import suppress
from decimal import Decimal
from enum import Enum
from typing import Any

from pydantic_core import to_jsonable_python

from toolhost._results.encoding import compact_json
from toolhost._secrets.finding import looks_random
from toolhost._secrets.names import sounds_secret
from toolhost._tools.records import ABSENT, Member, Records

PLAIN_TYPES = frozenset({str, int, bool, type(None)})
_WRITTEN_BY_PYDANTIC = frozenset({"datetime", "uuid", "re", "ipaddress", "pydantic", "pydantic_core"})


class NoForm(Exception):
    """A value has no JSON form."""


class JsonValues:
    """Writes one tool's arguments. The defaults of its `secret_names` are the operator's keys, and are left out."""

    def __init__(self, records: Records, secret_names: frozenset[str]) -> None:
        self._records = records
        self._secret_names = secret_names

    def of_parameters(self, value: Any, sent: dict[str, Any]) -> dict[str, Any]:
        """Write a function's keywords, or the model that stands for them."""
        written: dict[str, Any] = {}
        for member in self._records.parameters(value, sent):
            with suppress(NoForm):  # A validator added it, so there is nothing sent to show in its place.
                written |= self._record([member])
        return written

    def _write(self, value: Any, sent: Any) -> Any:
        if type(value) in PLAIN_TYPES:
            return value
        try:
            return self._write_object(unwrapped(value), sent)
        except NoForm:
            if sent is ABSENT:
                raise
            return sent

    def _write_object(self, value: Any, sent: Any) -> Any:
        if (members := self._records.members(value, sent)) is not None:
            return self._record(members)
        if isinstance(value, Mapping):
            return {key: self._write(item, its_sent) for key, item, its_sent in entries(value, sent)}
        if isinstance(value, set | frozenset):
            return sorted((self._write(item, ABSENT) for item in value), key=compact_json)
        if is_sequence(value):
            return [self._write(item, its_sent) for item, its_sent in items(value, sent)]
        if isinstance(value, Decimal):  # JSON has two spellings for it, and the caller's is as true as the other.
            return sent if type(sent) in (int, float) and Decimal(str(sent)) == value else str(value)
        return scalar(value)

    def _record(self, members: list[Member]) -> dict[str, Any]:
        written = {}
        for member in members:
            if member.was_given:
                written[member.key] = self._write(member.value, member.sent)
            elif not self._is_secret(member):
                with suppress(NoForm):  # Such a default is a mark for "not given".
                    written[member.key] = self._write(member.value, ABSENT)
        return written

    def _is_secret(self, default: Member) -> bool:
        key, value = default.key, default.value
        if hasattr(value, "get_secret_value"):
            return True
        if not isinstance(value, str) or not value:
            return False
        return key in self._secret_names or (sounds_secret(key, value, frozenset()) and looks_random(value))


def unwrapped(value: Any) -> Any:
    """Give what a secret, an enum's member or a root model holds."""
    if hasattr(type(value), "get_secret_value"):
        return unwrapped(value.get_secret_value())
    if getattr(type(value), "__pydantic_root_model__", False):
        return unwrapped(value.root)
    return unwrapped(value.value) if isinstance(value, Enum) else value


def is_sequence(value: Any) -> bool:
    """Say whether a value is a JSON array. Of iterators, only pydantic's own for `Iterable[T]` may be read."""
    return isinstance(value, list | tuple | deque) or type(value).__name__ == "ValidatorIterator"


def items(sequence: Iterable[Any], sent: Any) -> Iterable[tuple[Any, Any]]:
    """Pair each item with what was sent for it, if that is known."""
    try:
        listed = list(sequence)
    except ValueError:  # The function will meet this fault as it iterates.
        raise NoForm from None
    if not isinstance(sent, list) or len(sent) != len(listed):
        sent = [ABSENT] * len(listed)
    return zip(listed, sent, strict=True)


def entries(mapping: Mapping[Any, Any], sent: Any) -> Iterable[tuple[str, Any, Any]]:
    """Give each key as JSON's text, with its value and what was sent for that, if it is known."""
    known = sent if isinstance(sent, dict) else {}
    for key, item in mapping.items():
        plain = key if type(key) is str else scalar(unwrapped(key))
        text = plain if isinstance(plain, str) else compact_json(plain)
        yield text, item, known.get(text, ABSENT)


def scalar(value: Any) -> Any:
    """Write a value that has no parts, or raise `NoForm`."""
    kind = type(value)
    if kind in PLAIN_TYPES or (kind is float and math.isfinite(value)):
        return value
    try:
        if isinstance(value, str):
            return str.__str__(value)
        if isinstance(value, int):
            return int(value)
        if isinstance(value, bytes | bytearray | os.PathLike):
            return os.fsdecode(value) if isinstance(value, os.PathLike) else value.decode()
        if kind.__module__.partition(".")[0] in _WRITTEN_BY_PYDANTIC:
            with suppress(ValueError):
                return to_jsonable_python(value)
        if _is_its_text(value):
            return str(value)
    except Exception as error:  # Bytes may be no text, and the rest is other people's code.
        raise NoForm from error
    raise NoForm


def _is_its_text(value: Any) -> bool:
    """Say whether its text gives an equal value back, as that of a fraction, a time zone or a version does."""
    kind: Any = type(value)
    return kind.__str__ is not object.__str__ and kind(str(value)) == value
