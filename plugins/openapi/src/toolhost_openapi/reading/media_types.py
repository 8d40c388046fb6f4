"""Telling media types apart, and choosing one for a request."""

import re
from collections.abc import Iterable

FORM, MULTIPART = "application/x-www-form-urlencoded", "multipart/form-data"


def is_json_type(media_type: str) -> bool:
    """Say whether a media type is JSON or a kind of it."""
    return essence(media_type).endswith(("/json", "+json"))


def is_multipart_type(media_type: str) -> bool:
    """Say whether a media type is made of parts."""
    return essence(media_type).startswith("multipart/")


def is_form_type(media_type: str) -> bool:
    """Say whether a media type is written field by field."""
    return essence(media_type) == FORM or is_multipart_type(media_type)


def is_binary_type(media_type: str) -> bool:
    """Say whether a media type is given, and is no kind of text."""
    kind = essence(media_type)
    return bool(kind) and not kind.startswith("text/") and not kind.endswith(("json", "xml", "yaml"))


def essence(media_type: str) -> str:
    """Give a media type without its parameters."""
    return media_type.partition(";")[0].strip().lower()


def preferred_type(media_types: Iterable[str]) -> str:
    """Choose among the media types that a body may have."""
    return min(media_types, key=_preference, default="*/*")


def _preference(media_type: str) -> int:
    kind = essence(media_type)
    if is_json_type(kind):  # Only a merge patch can remove any field.
        return {"application/merge-patch+json": 0, "application/json": 1}.get(kind, 2)
    return {FORM: 3, MULTIPART: 4, "*/*": 5}.get(kind, 6)


def concrete_type(media_type: str) -> str:
    """Choose a media type that a request can name, where the document gives a range."""
    kind = essence(media_type)
    if kind == FORM or re.fullmatch("multipart/[a-z-]+", kind):
        return kind
    if kind.startswith("multipart/"):
        return MULTIPART
    if kind in ("*/*", "application/*", "application/*+json") or "/" not in kind:
        return "application/json"
    if "*" in kind or not (media_type.isascii() and media_type.isprintable()):
        return "text/plain" if kind.startswith("text/") else "application/octet-stream"
    # Text is always sent as UTF-8, so the request must not name another charset.
    return re.sub(r"""(?i)(charset=)(?!["']?utf-8)[^;]*""", r"\1utf-8", media_type.strip())
