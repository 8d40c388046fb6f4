"""Reading a file's bytes as text, so that it can be searched."""

from collections.abc import Iterator
from contextlib import suppress

_WIDE_ENCODINGS = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
FILE_ENCODINGS = (*_WIDE_ENCODINGS, "utf-8", "latin-1")
"""The encodings that `text_of_file` may give."""


def text_of_file(data: bytes) -> tuple[str, str] | None:
    """Give a file's text and its encoding, or None if it is binary. Encoded again, it is the same bytes."""
    for encoding in _likely_encodings(data):
        with suppress(UnicodeDecodeError):
            return data.decode(encoding), encoding
    return None


def _likely_encodings(data: bytes) -> Iterator[str]:
    """A file's media type seldom has a charset, so its bytes must tell."""
    for encoding in _WIDE_ENCODINGS:
        start = data[:16].decode(encoding, "replace")
        if start.startswith("\ufeff") or max(start, default="") <= "\xff":
            yield encoding
    yield "utf-8"
    if b"\0" not in data:  # Images and archives have such bytes, and a chance match would corrupt them.
        yield "latin-1"  # It reads any older encoding, of which the ASCII characters can then be searched.
