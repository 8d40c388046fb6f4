"""Finding the secrets in one call's arguments, and masking them for each kind of reader.

An error's text loses every copy of a secret. In the log, an argument is never masked for being a copy, or a caller
could hide any argument by passing it as a password too. An approver sees still more, since a caller can make any text
look like a secret.
"""

import json
import re
from collections.abc import Iterable
from contextlib import suppress
from functools import lru_cache
from itertools import islice
from typing import Any
from urllib.parse import unquote

from toolhost._base.text import clip
from toolhost._results.encoding import compact_json
from toolhost._secrets.copies import MIN_VALUE_CHARS, copies, quoted_ends
from toolhost._secrets.names import sounds_secret
from toolhost._secrets.spans import Span, credential_spans, has_hint, pair_values, secret_spans, takes_secret

MASK = "***"
_MAX_SECRETS, _MIN_PART_CHARS = 200, 6
_MAX_STRING, _MAX_ITEMS, _MAX_DEPTH, _MAX_TOTAL = 500, 50, 8, 3000
_MIN_ARGUMENT_ROOM = 200
_PUNCTUATION = "\"'`()[].,;:!?"
_MAX_PLAIN_WORD_CHARS = 19  # A longer run of letters and digits may be a key.
_KEYWORDS = frozenset({"null", "none", "true", "false", "default"})
_PLAIN_TYPES = frozenset({int, float, bool, type(None)})
_CONTAINERS = (dict, list)
_MIN_LONG_LIST = 8
_VALUE_KEYS = frozenset({"value", "Value"})
_PAIRED_HEADERS = frozenset({"authorization", "proxy-authorization", "cookie", "set-cookie"})
# These take a password after a short flag, which only the whole command gives away.
_PROGRAMS = frozenset(
    {"curl", "docker", "mariadb", "mysql", "mysqladmin", "mysqldump", "podman", "redis-cli", "sshpass"}
)


class Secrets:
    """The secret values among some arguments: under a secret-sounding key, under one of `names`, or inside a string.

    Where a tool has such `names`, a key outside its `known` ones counts too, since it may be one misspelt. `mask` has
    the user's own words that make a key sound secret, in any case and with any separators.
    """

    __slots__ = ("_harmless", "_known", "_mask", "_misplaced", "_names", "_passwords", "_values", "_wordlike", "found")

    def __init__(
        self,
        arguments: Any = None,
        names: frozenset[str] = frozenset(),
        known: frozenset[str] = frozenset(),
        mask: frozenset[str] = frozenset(),
    ) -> None:
        self._names, self._known, self._mask = names, known, mask
        self._harmless = _harmless_keys(names, known, mask)
        self._values: set[str] = set()
        # These were found inside a string, and may as well be words or numbers.
        self._wordlike: set[str] = set()
        # These fill the tool's own secret fields, and look like no word. The log masks them where a sentence has them.
        self._passwords: set[str] = set()
        # These are masked wherever they stand.
        self._misplaced: set[str] = set()
        self.found = False  # This says whether there is anything to mask.
        self._add(arguments)

    def including(self, arguments: Any) -> "Secrets":
        """Give these secrets together with those in other arguments of the same tool."""
        both = Secrets(arguments, self._names, self._known, self._mask)
        both._values |= self._values
        both._wordlike |= self._wordlike
        both._passwords |= self._passwords
        both._misplaced = self._misplaced
        both.found |= self.found
        return both

    def beside(self, data: Any) -> "Secrets":
        """Give these secrets together with those in data that is no arguments, and so knows no tool's fields.

        Such data is a program's own, so it loses the copies of these secrets too.
        """
        both = Secrets(data, mask=self._mask)
        both._values |= self._values
        both._wordlike |= self._wordlike
        both._misplaced = self._values
        return both

    def hides(self, key: str, value: Any) -> bool:
        """Say whether what stands under `key` is a secret. A null is not, nor is a count such as `max_tokens`."""
        if self._names and (key in self._names or key not in self._known):
            return value is not None
        return sounds_secret(key, value, self._mask)

    def scrub(self, text: str) -> str:
        """Mask the secrets in an error's text: ours, however Python, JSON or a URL quoted them, and any it shows."""
        values = self._values | self._wordlike
        if len(values) > _MAX_SECRETS:
            return MASK
        shown = [span for span in self._spans(text) if not span.doubtful or looks_random(text[span.start : span.end])]
        return _with_masks(text, [*shown, *copies(text, values), *quoted_ends(text, values)])

    def masked(self, value: Any) -> Any:
        """Copy plain JSON data for the log: with its secrets masked, and cut down to a few thousand characters."""
        return cut_down(value, self)

    def masked_refused(self, value: Any) -> Any:
        """Mask a value that the schema refused. A copy of a secret in it was put in the wrong field, so it goes too."""
        text = compact_json(value)
        if len(self._values) > _MAX_SECRETS:  # Looking for each one would take too long.
            self._misplaced |= self._values & {str(value)}
        else:
            self._misplaced |= {secret for secret in self._values if any(copies(text, [secret]))}
        return self.masked(value)

    def masked_uncut(self, value: Any) -> Any:
        """Copy plain JSON data with the log's masks, and nothing cut."""
        if isinstance(value, dict):
            return _object(
                (self._masked_text(key), MASK if self._hides_field(value, key) else self.masked_uncut(item))
                for key, item in value.items()
            )
        if isinstance(value, list):
            items = self._masked_command(value)
            return [MASK if self._hides_item(items, at) else self.masked_uncut(item) for at, item in enumerate(items)]
        return self._masked_text(value) if isinstance(value, str) else value

    def masked_whole(self, value: Any) -> Any:
        """Copy plain JSON data for an approver. Only secret fields and well-known credentials are masked."""
        if isinstance(value, dict):
            return _object(
                (self.masked_whole(key), MASK if self._is_secret_field(value, key) else self.masked_whole(item))
                for key, item in value.items()
            )
        if isinstance(value, list):
            return [self.masked_whole(item) for item in value]
        return _with_masks(value, credential_spans(value)) if isinstance(value, str) else value

    def _is_secret_field(self, fields: dict[str, Any], key: str) -> bool:
        """Say whether a field is secret by its schema or its name. No neighbour can hide one that the tool declares."""
        if key in self._names:
            return fields[key] is not None
        return sounds_secret(key, fields[key], self._mask) or (
            key not in self._known and self._is_labelled(fields, key)
        )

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

    def _hides_item(self, items: list[Any], index: int) -> bool:
        """Say whether the item before makes this one secret, as in `["--password", ...]` or `["Cookie", ...]`."""
        before = items[index - 1] if index else None
        return type(before) is str and self._names_next_item(before, items[index], len(items))

    def _names_next_item(self, before: str, item: Any, length: int) -> bool:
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
            if _is_command(value):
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

    def _is_surely_clean(self, value: Any) -> bool:
        """Spare a walk by one search through the JSON. Only the built-in words are known to read the same there."""
        return not self._names and not self._mask and not has_hint(compact_json(value))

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
        for start, end, _ in self._spans(command)[: _MAX_SECRETS + 1]:
            self.found = True
            self._values.add(command[start:end])

    def _add_inner(self, text: str) -> None:
        """Remember the secrets that stand inside a string."""
        for span in self._spans(text):
            self.found = True
            if len(self._values) + len(self._wordlike) > _MAX_SECRETS:
                return
            written = text[span.start : span.end]
            for value in {written, *_decoded(written), *_parts(written)}:
                if len(value) >= MIN_VALUE_CHARS and value.lower() not in _KEYWORDS:
                    (self._wordlike if _is_wordlike(value) else self._values).add(value)

    def _masked_command(self, words: list[Any]) -> list[Any]:
        """If a list is a command, mask the secrets that only the whole of it gives away."""
        if not _is_command(words):
            return words
        spans, masked, start = self._spans(" ".join(map(str, words)))[:_MAX_SECRETS], [], 0
        for word in words:
            end = start + len(str(word))
            inside = [
                Span(max(first - start, 0), last - start) for first, last, _ in spans if first < end and last > start
            ]
            masked.append(_with_masks(str(word), inside) if inside else word)
            start = end + 1
        return masked

    def _masked_text(self, text: str) -> str:
        """Mask the secrets that a text shows. Their copies in it go too, unless `token=orders` would hide a table."""
        spans = self._spans(text)
        if len(self._misplaced) > _MAX_SECRETS:  # Looking for each one in each string would take too long.
            return MASK if text in self._misplaced else _with_masks(text, spans)
        own = filter(looks_random, {text[start:end] for start, end, _ in spans[:_MAX_SECRETS]})
        return _with_masks(text, [*spans, *copies(text, [*own, *self._misplaced]), *self._password_words(text)])

    def _password_words(self, text: str) -> list[Span]:
        """Find the passwords among a sentence's words. A text of one word is an argument in its own right."""
        if not self._passwords or len(text.split(maxsplit=1)) < 2:
            return []
        words = re.finditer(r"\S+", text)
        return [Span(*word.span()) for word in words if self._passwords & {word[0], word[0].strip(_PUNCTUATION)}]


def cut_down(data: Any, secrets: Secrets | None = None) -> Any:
    """Cut plain JSON data down to a few thousand characters, leaving the original as it is.

    Without `secrets`, none are looked for, which spares a second search where the first found nothing.
    """
    room = _MAX_TOTAL

    def copy(value: Any, depth: int) -> Any:
        nonlocal room
        if type(value) is str:
            if secrets:
                value = secrets._masked_text(value)
            if len(value) > _MAX_STRING:
                value = clip(value, _MAX_STRING)
            room -= len(value) + 3
            return value
        if not isinstance(value, _CONTAINERS):
            text = str(value)
            room -= len(text) + 1
            return MASK if secrets and text in secrets._misplaced else value
        room -= 4
        if depth >= _MAX_DEPTH:
            return "…"
        if isinstance(value, list):
            value = secrets._masked_command(value) if secrets else value
            items = [
                MASK if secrets and secrets._hides_item(value, index) else copy(item, depth + 1)
                for index, item in enumerate(value[:_MAX_ITEMS])
                if room > 0
            ]
            return items if len(items) == len(value) else [*items, f"… {len(value) - len(items)} more"]
        size = None if secrets else _size_of_short_row(value)
        if size is not None and size <= room:  # It is kept whole, as most rows of a table are.
            room -= size
            return value
        pairs = []
        for key, item in islice(value.items(), _MAX_ITEMS):
            if depth == 0:  # A long argument must not push the next ones out of the log.
                room = max(room, _MIN_ARGUMENT_ROOM)
            if room > 0:
                is_hidden = secrets and secrets._hides_field(value, key)
                pairs.append((copy(key, depth), MASK if is_hidden else copy(item, depth + 1)))
        fields = _object(pairs)
        return fields if len(fields) == len(value) else {**fields, "…": f"{len(value) - len(fields)} more"}

    return copy(data, 0)


def _object(pairs: Iterable[tuple[str, Any]]) -> dict[str, Any]:
    """Make an object whose masked keys are numbered where they are alike, so that no field covers another."""
    fields: dict[str, Any] = {}
    for key, value in pairs:
        while key in fields:
            key = f"{key} ({len(fields) + 1})"
        fields[key] = value
    return fields


def _is_command(items: list[Any]) -> bool:
    return bool(items) and type(items[0]) is str and items[0].rpartition("/")[2] in _PROGRAMS


def _size_of_short_row(row: dict[str, Any]) -> int | None:
    """Count the room that `cut_down` gives the fields of an object. None unless it is flat and has nothing to cut."""
    if len(row) > _MAX_ITEMS:
        return None
    size = 0
    for key, item in row.items():
        if type(item) is str:
            size += len(key) + len(item) + 6
        elif type(item) in _PLAIN_TYPES:
            size += len(key) + len(str(item)) + 4
        else:
            return None
    return size if size <= _MAX_STRING else None


@lru_cache(maxsize=4096)
def _harmless_keys(names: frozenset[str], known: frozenset[str], mask: frozenset[str]) -> frozenset[str]:
    """Find the fields of a tool whose names need no look at each call."""
    candidates = known - names - _VALUE_KEYS
    return frozenset(key for key in candidates if key.isidentifier() and not sounds_secret(key, "", mask))


def _with_masks(text: str, spans: list[Span]) -> str:
    """Put one mask in place of each run of overlapping spans."""
    pieces, position = [], 0
    for start, end, _ in sorted(spans):
        if start >= position:
            pieces += [text[position:start], MASK]
        position = max(position, end)
    return "".join([*pieces, text[position:]])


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
