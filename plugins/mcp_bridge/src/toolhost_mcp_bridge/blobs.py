"""A text that a server sends as base64 passes the gate as text, so that it can't get round a redaction."""

import base64
from collections.abc import Iterator
from contextlib import suppress

from toolhost import ToolError
from toolhost_mcp_bridge.passing import Json

_WIDE = ("utf-32-le", "utf-32-be", "utf-16-le", "utf-16-be")
# The key says how to put a text back, since a redaction could mask a value that said so.
_KEYS = {"utf-8": "blobText"} | {encoding: f"blobText:{encoding}" for encoding in (*_WIDE, "latin-1")}


def with_blobs_decoded(result: Json) -> Json:
    """Replace each blob that is text, in a resource's contents or a prompt's messages."""
    for contents in _contents(result):
        if "blob" in contents:
            contents.update(_readable(_decoded(contents.pop("blob"))))
    return result


def with_blobs_encoded(result: Json) -> Json:
    """Put them back."""
    for contents in _contents(result):
        for encoding, key in _KEYS.items():
            if key in contents:
                # Masking rewrites JSON without its escapes, so a character that Latin-1 lacks gets one again.
                contents["blob"] = base64.b64encode(contents.pop(key).encode(encoding, "backslashreplace")).decode()
    return result


def _readable(data: bytes) -> Json:
    """Each reading is exact, so the client gets the same bytes unless something is masked."""
    for encoding in _likely_encodings(data):
        with suppress(UnicodeDecodeError):
            return {_KEYS[encoding]: data.decode(encoding)}
    return {"blob": base64.b64encode(data).decode()}  # Every client reads this spelling as we did.


def _likely_encodings(data: bytes) -> Iterator[str]:
    """A blob's media type seldom has a charset, so its bytes must tell."""
    for encoding in _WIDE:
        start = data[:16].decode(encoding, "replace")
        if start.startswith("\ufeff") or start.isascii():
            yield encoding
    yield "utf-8"
    if b"\0" not in data:  # Images and archives have such bytes, and a chance match would corrupt them.
        yield "latin-1"  # It reads any older encoding, of which the ASCII characters can then be searched.


def _decoded(blob: str) -> bytes:
    """Clients take line breaks, the URL alphabet and missing padding. They differ on all else, so that is refused."""
    try:
        bare = "".join(blob.split()).rstrip("=").replace("-", "+").replace("_", "/")
        return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)
    except ValueError:
        raise ToolError("the server sent a blob that is not valid base64, so its answer is withheld") from None


def _contents(result: Json) -> Iterator[Json]:
    """A wrapper may have changed the result's shape."""
    match result:
        case {"contents": [*listed]}:
            yield from (contents for contents in listed if isinstance(contents, dict))
        case {"messages": [*messages]}:
            for message in messages:
                match message:
                    case {"content": {"resource": dict(contents)}}:
                        yield contents
