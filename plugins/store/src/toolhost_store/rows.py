"""Naming a row."""

import hashlib
import json

_SORTED_JSON = json.JSONEncoder(sort_keys=True)


def row_key(*parts: object) -> str:
    """Give a short, lasting key for some JSON data, whatever text that holds."""
    return hashlib.sha256(_SORTED_JSON.encode(parts).encode()).hexdigest()[:32]
