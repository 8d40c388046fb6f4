"""Wording what changed since a server was trusted, without giving away its secrets."""

import json
import re
from collections.abc import Iterator
from itertools import takewhile
from typing import Any

from toolhost.plumbing import is_secret_setting

_MASK = "***"
# Such a variable says what is run or read, as GIT_ASKPASS does, and that must never be hidden.
_PLACE_NAME = re.compile(r"(?:askpass|file|path|dir|command|cmd|helper|program|provider|sock)$", re.IGNORECASE)
_URL = re.compile(r"([\w+]+://)(\S*@)?([^\s/?#]*)(\S*)")
_PLAIN_WORD = re.compile(r"[\w./\\@~+-]*(?:==[\d.]+)?|[A-Za-z]:\\.*")
_RANDOM_PART = re.compile(r"(?<![^\W_])(?=[^\W\d_]*\d)(?=\d*[^\W\d_])[^\W_]{12,}")
_ONE_LETTER_SECRET_FLAGS = ("-p", "-k", "-t", "-a")
_CONTEXT_CHARS, _MAX_SHOWN_CHARS = 60, 200


def differences(old: Any, new: Any, path: str = "") -> Iterator[str]:
    """Word how two JSON values differ."""
    if isinstance(old, dict) and isinstance(new, dict):
        for key in {**old, **new}:
            yield from differences(old.get(key, ...), new.get(key, ...), f"{path}.{key}".lstrip("."))
    elif (before := _shown(old)) != (after := _shown(new)):
        alike = takewhile(lambda pair: pair[0] == pair[1], zip(before, after, strict=False))
        same = max(0, len(list(alike)) - _CONTEXT_CHARS)  # This brings a late change into view.
        skipped = "…" if same else ""
        before, after = (skipped + text[same : same + _MAX_SHOWN_CHARS] for text in (before, after))
        yield f"{path or 'it'} was {before}, now {after}"


def masked(launch: Any) -> Any:
    """Reduce a server's launch to what a model may read: flags, plain words, and the hosts of URLs.

    It hides too much rather than too little. The user sees the whole command in `toolhost mcp trust`.
    """
    if not isinstance(launch, dict):
        return launch
    # A short secret could be guessed from its digest, so only enough to show a change is left.
    shown = {
        key: value[: len("sha256:") + 2] + "…" if key.startswith(("env ", "header ")) else value
        for key, value in launch.items()
    }
    if "url" in launch:
        shown["url"] = _masked_word(launch["url"])
    if "command" in launch:
        shown["command"] = _masked_words(launch["command"])
    return shown


def masked_setting(name: str, value: str) -> str:
    """Show the user a variable or a header without its secret.

    A reference such as `${TOKEN}` is always shown, since it says which of their secrets the server would get.
    """
    if "${" in value:
        return value
    if is_secret_setting(name) and not _PLACE_NAME.search(name):
        return _masked_word(value) if _URL.fullmatch(value) else _MASK
    return re.sub(r"(://[^\s/:]*:)[^\s/]+@", rf"\1{_MASK}@", value)


def _masked_words(words: list[str]) -> list[str]:
    shown = []
    for before, word in zip(["", *words], words, strict=False):
        names_a_secret = re.fullmatch(r"-[\w-]+|[\w-]+:", before) and is_secret_setting(before.rstrip(":"))
        if names_a_secret or before.lower().lstrip("-") in ("bearer", "basic") or before in _ONE_LETTER_SECRET_FLAGS:
            shown.append(_MASK)
        elif re.match(r"[\w-]+:", word) and is_secret_setting(word.partition(":")[0]):  # It is a header.
            shown.append(_masked_word(word))
        elif len(word.split()) > 1:  # It may be a script for a shell, where a quoted part is one word.
            shown.append(" ".join(_masked_words(re.sub(r"""(?s)(["']).*?\1""", _MASK, word).split())))
        else:
            shown.append(_masked_word(word))
    return shown


def _masked_word(word: str) -> str:
    if url := _URL.fullmatch(word):
        scheme, login, host, rest = url.groups()
        if login and re.search("[/?#]", login):  # There is no telling a password from a path or a query here.
            return scheme + _MASK
        login = f"{_MASK}@" if login else ""
        rest = f"/{_MASK}" if rest.strip("/") else rest  # Some services put the key in the path.
        return scheme + login + host + rest
    if _PLAIN_WORD.fullmatch(word):
        return word[:2] + _MASK if re.match(r"-p.", word) else _RANDOM_PART.sub(_MASK, word)
    name = re.match(r"[\w-]+(?:=(?![=\s]|$)|:)", word)
    return (name[0] if name else "") + _MASK


def _shown(value: Any) -> str:
    return "absent" if value is ... else json.dumps(value, ensure_ascii=False, sort_keys=True)
