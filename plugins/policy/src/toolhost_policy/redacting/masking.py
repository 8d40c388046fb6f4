"""Masking keys and patterns in a result."""

import json
import re
from collections.abc import Sequence
from fnmatch import fnmatchcase
from functools import cache
from typing import Any

from toolhost import Result
from toolhost_policy.redacting.fields import with_fields_masked
from toolhost_policy.redacting.files import with_files_masked
from toolhost_policy.redacting.patterns import Finder

MASK = "***"


class Masker:
    """Masks one call's results. It remembers each text that it has seen, since rows repeat their keys and values."""

    def __init__(self, keys: Sequence[str], finders: Sequence[Finder]) -> None:
        self._keys, self._finders = [_folded(key) for key in keys], finders
        self._hides, self.text = cache(self._is_hidden_key), cache(self._masked_text)

    def result(self, result: Result) -> Result:
        """Give the result with its value and its text files, or its error's message, masked."""
        if result.error:
            masked = Result.failure(result.error.code, self.text(result.error.message))
            masked.call_id, masked.meta = result.call_id, result.meta
            return masked
        result = with_files_masked(result, self.text)
        value = self._value(result.value)
        return result if value == result.value else result.with_value(value)

    def _value(self, value: Any) -> Any:
        if isinstance(value, str):
            return self.text(value)
        if isinstance(value, dict):
            return self._fields(value)
        if isinstance(value, list):
            return [self._value(item) for item in value]
        if type(value) is int and self._finders and MASK in self.text(str(value)):  # It may be a card's number.
            return MASK
        return value

    def _fields(self, fields: dict[str, Any]) -> dict[str, Any]:
        masked: dict[str, Any] = {}
        for place, (key, value) in enumerate(fields.items(), 1):
            name = self.text(key)
            while name != key and (name in masked or name in fields):  # Two addresses must not become one key.
                name = f"{name} {place}"
            masked[name] = MASK if value is not None and self._hides(key) else self._value(value)
        return masked

    def _is_hidden_key(self, key: str) -> bool:
        return any(fnmatchcase(_folded(key), pattern) for pattern in self._keys)

    def _masked_text(self, text: str) -> str:
        pieces, position = [], 0
        text = self._inside_json(text)
        for start, end in sorted(span for find in self._finders for span in find(text)):
            if start >= position:
                pieces += [text[position:start], MASK]
            position = max(position, end)
        return "".join([*pieces, text[position:]])

    def _inside_json(self, text: str) -> str:
        """Many tools give their JSON as a string: whole, by lines, or in a sentence."""
        masked = self._whole_json(text)
        if masked is None:
            masked = "\n".join(self._whole_json(line) or line for line in text.split("\n"))
        # This also finds a key that stands twice in one object, of which the parser has kept only the last.
        return with_fields_masked(masked, self._hides, MASK) if self._keys else masked

    def _whole_json(self, text: str) -> str | None:
        if not text.lstrip().startswith(("{", "[")):
            return None
        try:
            data = json.loads(text)
        except (ValueError, RecursionError):
            return None
        masked = self._value(data)
        return text if masked == data else json.dumps(masked, ensure_ascii=False)


def _folded(key: str) -> str:
    """Make `card_number`, `cardNumber` and `Card Number` one key."""
    return re.sub(r"[\s_-]", "", key).casefold()
