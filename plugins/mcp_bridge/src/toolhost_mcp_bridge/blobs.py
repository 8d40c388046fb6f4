"""A text that a server sends as base64 passes the gate as text, so that it can't get round a redaction."""

import base64
from collections.abc import Iterator

from toolhost import ToolError
from toolhost.plumbing import FILE_ENCODINGS, text_of_file
from toolhost_mcp_bridge.passing import Json

# The key says how to put a text back, since a redaction could mask a value that said so.
_KEYS = {encoding: f"blobText:{encoding}" for encoding in FILE_ENCODINGS} | {"utf-8": "blobText"}


def with_blobs_decoded(result: Json) -> Json:
    """Replace each blob that is text, in a resource's contents or a prompt's messages."""
    for contents in _contents(result):
        if "blob" in contents:
            contents.update(_readable(contents.pop("blob")))
    return result


def with_blobs_encoded(result: Json) -> Json:
    """Put them back."""
    for contents in _contents(result):
        for encoding, key in _KEYS.items():
            if key in contents:
                # Masking rewrites JSON without its escapes, so a character that Latin-1 lacks gets one again.
                contents["blob"] = base64.b64encode(contents.pop(key).encode(encoding, "backslashreplace")).decode()
    return result


def bytes_of(blob: str) -> bytes:
    """Clients take line breaks, the URL alphabet and missing padding. They differ on all else: a `ValueError`."""
    bare = "".join(blob.split()).rstrip("=").replace("-", "+").replace("_", "/")
    return base64.b64decode(bare + "=" * (-len(bare) % 4), validate=True)


def _readable(blob: str) -> Json:
    """Each reading is exact, so the client gets the same bytes unless something is masked."""
    try:
        data = bytes_of(blob)
    except ValueError:
        raise ToolError("the server sent a blob that is not valid base64, so its answer is withheld") from None
    if found := text_of_file(data):
        text, encoding = found
        return {_KEYS[encoding]: text}
    return {"blob": base64.b64encode(data).decode()}  # Every client reads this spelling as we did.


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
