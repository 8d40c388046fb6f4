"""Masking the fields that views and plugins add to a call's lines."""

from functools import lru_cache
from typing import Any

from pydantic_core import from_json

from toolhost._results.encoding import compact_json
from toolhost._secrets.secrets import Secrets

_MAX_CACHED_CHARS = 500


def masked_fields(added: dict[str, Any], secrets: Secrets, mask: frozenset[str]) -> dict[str, Any]:
    """Most calls have no secret, and the same few fields as earlier ones, so those are masked only once."""
    if not secrets.found and len(text := compact_json(added)) <= _MAX_CACHED_CHARS:
        return _masked_alone(text, mask)
    masked: dict[str, Any] = secrets.beside(added).masked(added)
    return masked


@lru_cache(maxsize=1024)
def _masked_alone(text: str, mask: frozenset[str]) -> dict[str, Any]:
    added = from_json(text)
    secrets = Secrets(added, mask=mask)
    masked: dict[str, Any] = secrets.masked(added) if secrets.found else added  # So short a text needs no cut.
    return masked
