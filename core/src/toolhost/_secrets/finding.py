"""Finding the secrets in plain JSON data: which places hold one, and which values stand there."""

import json
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any
from urllib.parse import unquote

from toolhost._results.encoding import compact_json
from toolhost._secrets.copies import MIN_VALUE_CHARS
from toolhost._secrets.names import sounds_secret
from toolhost._secrets.spans import Span, has_hint, pair_values, secret_spans, takes_secret

MAX_SECRETS, _MIN_PART_CHARS = 200, 6
_MAX_PLAIN_WORD_CHARS = 19  # A longer run of letters and digits may be a key.
_KEYWORDS = frozenset({"null", "none", "true", "false", "default"})
_PLAIN_TYPES = frozenset({int, float, bool, type(None)})
_MIN_LONG_LIST = 8
_VALUE_KEYS = frozenset({"value", "Value"})
_PAIRED_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})
# These take a password after a short flag, which only the whole command gives away.
_PROGRAMS = frozenset(
    {"curl", "docker", "mariadb", "mysql", "mysqladmin", "mysqldump", "podman", "redis-cli", "sshpass"}
)


class Findings:
    """The secret values among some arguments: under a secret-sounding key, under one of `names`, or inside a string.

    Where a tool has such `names`, a key outside its `known` ones counts too, since it may be one misspelt. `mask` has
    the user's own words that make a key sound secret, in any case and with any separators. `text` is the arguments'
    JSON, if that is at hand.
    """

    __slots__ = ("_harmless", "_known", "_mask", "_misplaced", "_names", "_passwords", "_values", "_wordlike", "found")

    def __init__(
        self,
        arguments: Any = None,
        names: frozenset[str] = frozenset(),
        known: frozenset[str] = frozenset(),
        mask: frozenset[str] = frozenset(),
        text: str | None = None,
    ) -> None:
        self._names, self._known, self._mask = names, known, mask
        self._values: set[str] = set()
        # These were found inside a string, and may as well be words or numbers.
        self._wordlike: set[str] = set()
        # These fill the tool's own secret fields, and look like no word. The log masks them where a sentence has them.
        self._passwords: set[str] = set()
        # These are masked wherever they stand.
        self._misplaced: set[str] = set()
        self.found = False  # This says whether there is anything to mask.
        # A search would miss a letter that is written as an escape.
        if arguments and not (text and "\\" not in text and self._is_surely_clean(arguments, text)):
            self._harmless = _harmless_keys(names, known, mask)
            self._add(arguments)

    def hides(self, key: str, value: Any) -> bool:
        """Say whether what stands under `key` is a secret. A null is not, nor is a count such as `max_tokens`."""
        if self._names and (key in self._names or key not in self._known):
            return value is not None
        return sounds_secret(key, value, self._mask)

    def _hides_field(self, fields: dict[str, Any], key: str) -> bool:
        """Say whether the log masks a field. A number that the tool declares is an amount, whatever its label says."""
        value = fields[key]
        if self._is_labelled(fields, key) and not (key in self._known and type(value) in (int, float)):
            return True
        return self.hides(key, value)

    def _is_labelled(self, fields: dict[str, Any], key: str) -> bool:
        """Say whether a field is the value in `{"name": "API_KEY", "value": ...}`."""
        if key not in _VALUE_KEYS:
            return False
        labels = (fields.get(name) for name in ("name", "Name", "key", "Key"))
        return any(type(label) is str and sounds_secret(label, fields[key], self._mask) for label in labels)

    def _names_next_item(self, before: str, item: Any, length: int) -> bool:
        """Say whether the item before makes this one secret, as in `["--password", ...]` or `["Cookie", ...]`."""
        if before.startswith("-"):
            return takes_secret(before, self._mask) and not (type(item) is str and item.startswith("--"))
        if length != 2:
            return False
        header = before.lower()
        return header in _PAIRED_HEADERS or (header.startswith("x-") and sounds_secret(header, item, self._mask))

    def _spans(self, text: str) -> list[Span]:
        return secret_spans(text, self._mask, self._names)

    def _add(self, value: Any, secret: bool = False) -> None:
        """Remember the secrets in plain JSON data."""
        if secret:
            self.found = True
        if type(value) is dict:
            for key, item in value.items():
                hidden = key not in self._harmless and self._add_key(value, key)
                if secret or hidden or type(item) not in _PLAIN_TYPES:
                    self._add(item, secret or hidden)
        elif type(value) is list:
            if len(value) >= _MIN_LONG_LIST and not secret and self._is_surely_clean(value):
                return
            if is_command(value):
                self._add_command(value)
            before: Any = None
            for item in value:
                hidden = type(before) is str and self._names_next_item(before, item, len(value))
                if secret or hidden or type(item) not in _PLAIN_TYPES:
                    self._add(item, secret or hidden)
                before = item
        elif secret and value not in (None, "") and not isinstance(value, bool):
            text = str(value)
            self._values.update([text, *_parts(text)])
            self._add_inner(text)
        elif type(value) is str and not (len(value) <= _MAX_PLAIN_WORD_CHARS and value.isalnum()):
            self._add_inner(value)

    def _is_surely_clean(self, value: Any, text: str | None = None) -> bool:
        """Spare a walk by one search through the JSON. Only the built-in words are known to read the same there."""
        return not self._names and not self._mask and not has_hint(text or compact_json(value))

    def _add_key(self, fields: dict[str, Any], key: str) -> bool:
        """Remember the secrets inside a key, and say whether it makes its value secret."""
        if not key.isidentifier():
            self._add_inner(key)
        value, is_hidden = fields[key], self._hides_field(fields, key)
        if is_hidden and key in self._known and key not in _VALUE_KEYS and type(value) is str and looks_random(value):
            self._passwords.add(value)
        return is_hidden

    def _add_command(self, words: list[Any]) -> None:
        """Remember the secrets in a command that came as a list of words."""
        command = " ".join(map(str, words))
        for start, end, _ in self._spans(command)[: MAX_SECRETS + 1]:
            self.found = True
            self._values.add(command[start:end])

    def _add_inner(self, text: str) -> None:
        """Remember the secrets that stand inside a string."""
        for span in self._spans(text):
            self.found = True
            if len(self._values) + len(self._wordlike) > MAX_SECRETS:
                return
            written = text[span.start : span.end]
            for value in {written, *_decoded(written), *_parts(written)}:
                if len(value) >= MIN_VALUE_CHARS and value.lower() not in _KEYWORDS:
                    (self._wordlike if _is_wordlike(value) else self._values).add(value)


def is_command(items: list[Any]) -> bool:
    """Say whether a list is the words of a command that may have a password after a short flag."""
    return bool(items) and type(items[0]) is str and items[0].rpartition("/")[2] in _PROGRAMS


@lru_cache(maxsize=4096)
def _harmless_keys(names: frozenset[str], known: frozenset[str], mask: frozenset[str]) -> frozenset[str]:
    """Find the fields of a tool whose names need no look at each call."""
    candidates = known - names - _VALUE_KEYS
    return frozenset(key for key in candidates if key.isidentifier() and not sounds_secret(key, "", mask))


def _parts(secret: str) -> list[str]:
    """List what may be quoted alone: a token without its scheme, one cookie, one line of a key, one item of a list."""
    parts = [*secret.splitlines(), *(secret[start:end] for start, end, _ in pair_values(secret, 0))]
    words = secret.split(maxsplit=2)
    if len(words) == 2 and (words[0].lower() in ("bearer", "basic", "token") or looks_random(words[1])):
        parts.append(words[1])
    if secret.startswith(("[", "{")):
        parts += re.findall(r"""["']([^"'\\\s,:]+)\\*["'](?!\s*:)""", secret)
    return [part for part in map(str.strip, parts) if len(part) >= _MIN_PART_CHARS]


def _decoded(written: str) -> list[str]:
    """List what a tool may read a value as, once it has parsed the URL, the SQL or the JSON around it."""
    readings = [unquote(written), written.replace("''", "'")]
    with suppress(ValueError):
        readings.append(json.loads(f'"{written}"'))
    return readings


def _is_wordlike(value: str) -> bool:
    """Say whether `value` could as well be part of a command: a name, a number, a path, or several words."""
    return re.fullmatch(r"(?s)[^\W\d]+(?:\.[^\W\d]+)*|\d+|[/.~-].*|\S*\s.*", value) is not None


def looks_random(value: str) -> bool:
    """Say whether `value` looks more like a key than like a word, a number or a path."""
    return len(value) >= _MIN_PART_CHARS and not _is_wordlike(value.rstrip(".!?:"))
