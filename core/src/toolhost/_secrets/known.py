"""Masking secrets that are known for certain, such as the token that a request was sent with, in what comes back."""

import html
import json
import re
from collections.abc import Collection
from functools import lru_cache
from typing import Any
from urllib.parse import quote_plus

from toolhost._base.file_text import text_of_file
from toolhost._secrets.copies import base64_forms
from toolhost._secrets.secrets import MASK

_MAX_SHORT_CHARS = 5  # A secret this short is masked only as a whole word, since it may be part of any other.


def mask_known(data: Any, secrets: Collection[str]) -> Any:
    """Copy a text or JSON data with these secrets masked: plain, in base64, or escaped for a URL, JSON or HTML."""
    if not secrets:
        return data
    if isinstance(data, dict):
        return {mask_known(key, secrets): mask_known(item, secrets) for key, item in data.items()}
    if isinstance(data, list):
        return [mask_known(item, secrets) for item in data]
    if not isinstance(data, str):
        return MASK if type(data) is int and str(data) in secrets else data
    suspects = suspects_in(data, secrets)
    return re.sub(_any_of(suspects), MASK, data) if suspects else data


def mask_known_in_file(data: bytes, secrets: Collection[str]) -> bytes:
    """Put stars in place of these secrets in a file, which keeps its length."""
    text, encoding = text_of_file(data) or ("", "")
    if suspects := suspects_in(text, secrets):
        width = len("*".encode(encoding))
        masked = re.sub(_any_of(suspects), lambda found: "*" * (len(found[0].encode(encoding)) // width), text)
        data = masked.encode(encoding)
    # Any file may also have them as UTF-8. The longest go first, since one may hold another.
    for form in sorted((form.encode() for secret in secrets for form, _ in _forms(secret)), key=len, reverse=True):
        data = data.replace(form, b"*" * len(form))
    return data


def suspects_in(text: str, secrets: Collection[str]) -> list[str]:
    """List the forms of secrets that a text may hold. This is far quicker than a pattern for each caller's token."""
    return [form for secret in tuple(secrets) for form, plain_part in _forms(secret) if plain_part in text]


@lru_cache(maxsize=4096)
def _forms(secret: str) -> list[tuple[str, str]]:
    """List a secret and its base64, each with its longest part that no escaping changes."""
    return [(form, max(re.split("[^A-Za-z0-9]", form), key=len)) for form in (secret, *base64_forms(secret))]


def _any_of(secrets: list[str]) -> str:
    return "|".join(map(_spellings, sorted(secrets, key=len, reverse=True)))


@lru_cache(maxsize=256)
def _spellings(secret: str) -> str:
    pattern = ""
    for char in secret:
        if char.isascii() and char.isalnum():
            pattern += char
            continue
        in_url = "".join(f"%(?:25)*{byte:02x}" for byte in char.encode())
        texts = {char, f"\\{char}", json.dumps(char)[1:-1], html.escape(char), quote_plus(char)}
        texts |= {f"\\u{ord(char):04x}", f"&#{ord(char)};", f"&#x{ord(char):x};"}
        pattern += f"(?i:{'|'.join([in_url, *map(re.escape, sorted(texts, key=len, reverse=True))])})"
    return pattern if len(secret) > _MAX_SHORT_CHARS else rf"(?<![^\W_]){pattern}(?![^\W_])"
