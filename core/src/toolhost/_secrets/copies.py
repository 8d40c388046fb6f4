"""Finding a known secret again in a text, however Python, JSON or a URL quoted it, and in base64."""

import json
import re
from base64 import b64encode
from collections.abc import Iterable, Iterator
from urllib.parse import quote, quote_plus

from toolhost._secrets.spans import Span

MIN_VALUE_CHARS, _END_CHARS = 4, 8
_MIN_ENCODED_BYTES = 6  # The base64 of a shorter secret could turn up by chance.


def copies(text: str, values: Iterable[str]) -> Iterator[Span]:
    """Find each value in `text`, however it is quoted."""
    for value in values:
        if len(value) < MIN_VALUE_CHARS:  # Masking every "a" would leave nothing to read.
            yield from (Span(*match.span()) for match in re.finditer(rf"(?<!\w){re.escape(value)}(?!\w)", text))
        elif len(value) <= len(text):
            for form in _quoted_forms(value).union(*map(_quoted_forms, base64_forms(value))):
                yield from (Span(start, start + len(form)) for start in _places(text, form))


def base64_forms(secret: str) -> set[str]:
    """Spell a secret as it stands in base64 of either alphabet, alone or as a part, such as that of `user:secret`.

    Base64 takes three bytes at a time, so there are three spellings. Each lacks the letters that a neighbour affects.
    """
    raw = secret.encode(errors="replace")
    if len(raw) < _MIN_ENCODED_BYTES:
        return set()
    forms = set()
    for bytes_before, shared_letters in enumerate((0, 2, 3)):
        data = bytes(bytes_before) + raw
        form = b64encode(data).decode()[shared_letters : len(data) * 4 // 3]
        forms |= {form, form.replace("+", "-").replace("/", "_")}
    return forms


def quoted_ends(text: str, values: Iterable[str]) -> Iterator[Span]:
    """Find the start or the end of a long value, since libraries often quote no more than that."""
    for value in values:
        value = re.sub(r"^\w+://", "", value)  # Every other URL starts the same way.
        if len(value) <= 2 * _END_CHARS:
            continue
        for form in _quoted_forms(value):
            yield from (Span(start, end) for start, end in _beginnings(text, form))
            yield from (Span(len(text) - end, len(text) - start) for start, end in _beginnings(text[::-1], form[::-1]))


def _beginnings(text: str, value: str) -> Iterator[tuple[int, int]]:
    """Find where `text` has the first characters of `value`, and how far the two go on alike."""
    end = 0
    while (start := text.find(value[:_END_CHARS], end)) >= 0:
        end = start
        while end < len(text) and end - start < len(value) and text[end] == value[end - start]:
            end += 1
        yield start, end


def _places(text: str, part: str) -> Iterator[int]:
    start = text.find(part)
    while start >= 0:
        yield start
        start = text.find(part, start + len(part))


def _quoted_forms(value: str) -> set[str]:
    """Spell `value` as URLs do, and as Python and JSON do, once or twice over."""
    if value.isascii() and value.isalnum():
        return {value}
    raw = value.encode(errors="replace")
    forms = {value, repr(raw)[2:-1]}
    for _ in range(2):
        for form in list(forms):
            forms |= {repr(form)[1:-1], repr(form + '"')[1:-2], json.dumps(form)[1:-1]}
            forms.add(json.dumps(form, ensure_ascii=False)[1:-1])
    return {*forms, quote(raw), quote(raw, safe=""), quote_plus(raw)}
