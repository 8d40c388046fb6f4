"""Finding the secrets in a server's settings. A value that is hidden needlessly costs less than one that leaks."""

import os
import re
from collections.abc import Iterator

from toolhost.plumbing import is_secret_setting, mask_secrets

_MASK = "***"
_SWITCH = re.compile(r"(?i)true|false|yes|no|on|off|none|[01]?")
_PATH = re.compile(r"(?:~|\.{1,2}|\0+)?[/\\].*|[A-Za-z]:[/\\].*")
_PLACE_NAME = re.compile(r"(?i)(?:askpass|file|path|dir|directory|folder|home|sock)$")
_SCHEME = re.compile(r"(?i)(?:bearer|basic|token|api-?key) +")
_ASSIGNMENT = re.compile(r"(?:^|(?<=[?&]))([\w-]+)=([^&#]*)")
_LITERAL = re.compile(r"[^\0]+")
_WORD = re.compile(r"[\w+=%.~-]+")
_BASE64 = re.compile(r"(?=.*\d)(?=.*[a-z])(?=.*[A-Z])[A-Za-z0-9+/]{32,}=*")
_UUID = re.compile(r"(?i)[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}")
_MIN_RANDOM_CHARS = 16


def secret_positions(name: str, text: str) -> set[int]:
    """Say which characters of a value are secret. `name` is its variable, header or flag.

    In `text`, NUL characters stand where the value refers to a variable.
    """
    if _is_harmless(name, text):
        return set()
    scheme = _SCHEME.match(text)
    if is_secret_setting(name) or _BASE64.fullmatch(text):
        spans = [(scheme.end() if scheme else 0, len(text))]
    else:
        spans = [*_masked_in_the_log(text), *_random_words(text), *_assigned_secrets(text)]
    positions: set[int] = set()
    for start, end in spans:
        for part in _LITERAL.finditer(text, start, end):
            # What merely joins two variables, as in `${USER}:${PASSWORD}`, is no secret.
            if part.span() == (start, end) or re.search(r"\w", part[0]):
                positions.update(range(*part.span()))
    return positions


def _is_harmless(name: str, text: str) -> bool:
    if _SWITCH.fullmatch(text) or (text.isdecimal() and re.search(r"(?i)tokens|port|timeout|limit|ttl", name)):
        return True
    if not _PATH.fullmatch(text):
        return False
    return bool(_PLACE_NAME.search(name) or re.search(r"\.[a-z]{2,5}$", text)) or os.path.exists(text)


def _masked_in_the_log(text: str) -> Iterator[tuple[int, int]]:
    """Find the spans that the log would mask, by lining up what it leaves with the text."""
    masked = mask_secrets(text)
    if masked == text:
        return
    first, *kept = masked.split(_MASK)
    position = len(first)
    for number, part in enumerate(kept, 1):
        end = len(text) - len(part) if number == len(kept) else text.find(part, position + 1)
        yield position, end if end >= 0 else len(text)
        position = end + len(part)


def _random_words(text: str) -> Iterator[tuple[int, int]]:
    for word in _WORD.finditer(text):
        if text.endswith(("://", "@", "#", "sha256:"), 0, word.start()):  # This is a host, or a pinned version.
            continue
        name = re.match(r"[\w-]+=(?=[^=])", word[0])
        runs = re.findall(rf"[A-Za-z0-9]{{{_MIN_RANDOM_CHARS},}}", word[0])
        if _UUID.search(word[0]) or any(map(_looks_random, runs)):
            yield word.start() + (name.end() if name else 0), word.end()


def _looks_random(run: str) -> bool:
    """Words have few digits, and change case seldom."""
    digits, capitals = sum(map(str.isdigit, run)), len(re.findall("[a-z][A-Z]", run))
    return 2 <= digits < len(run) or capitals * 5 > len(run)


def _assigned_secrets(text: str) -> Iterator[tuple[int, int]]:
    for assignment in _ASSIGNMENT.finditer(text):
        name, value = assignment.groups()
        if value and is_secret_setting(name) and not _is_harmless(name, value):
            is_whole_word = assignment.start() == 0  # Otherwise it is in a query, where & ends it.
            yield assignment.start(2), len(text) if is_whole_word else assignment.end(2)
