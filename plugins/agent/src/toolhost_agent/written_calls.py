"""Calls that a model writes as text. They are read only to tell a repeat from a new one, and are never run."""

import json
import re

from toolhost.formats import ToolCall

_OPENINGS = ("{", "[", "<", "``")
_TAG = re.compile(r"<tool_call>|<tools>|<function[=_]|\[TOOL_CALLS]")
_OBJECT = re.compile(
    r"""["']name["']\s*:[^{}]{0,200}["'](arguments|parameters)["']\s*:|\{\s*["']arguments["']\s*:\s*\{"""
)
_OBJECT_START = re.compile(r'\{\s*"(name|arguments)"\s*:')
_UNREAD = re.compile(r'"name"|<function[=_]')
_MAY_BE_A_CALL = re.compile(rf"""{_TAG.pattern}|{{\s*["']""")
_UNDECIDED = re.compile(r"(<[a-z_]{0,9}|\[[A-Z_]{0,10}|\{\s*)\Z")


class ProseFilter:
    """Passes a streamed text on, up to where a call may begin.

    The rest can be judged only when it is whole, and a written call has its secrets unmasked.
    """

    def __init__(self) -> None:
        self._held = ""
        self._has_passed = self._has_stopped = False

    def feed(self, piece: str) -> str:
        """Take the next piece, and give what may be shown now."""
        text = self._held = self._held + piece
        if self._has_stopped or (not self._has_passed and text.strip() in ("", "`")):
            return ""
        if not self._has_passed and is_data(text):
            self._has_stopped = True
            return ""
        call = _MAY_BE_A_CALL.search(text)
        self._has_passed, self._has_stopped = True, call is not None
        end = found.start() if (found := call or _UNDECIDED.search(text)) else len(text)
        self._held = text[end:]
        return text[:end]

    def rest(self, whole: str, *, is_answer: bool) -> str:
        """Give what is still to be shown of a reply's text. Only an answer is shown with a call in it."""
        if is_answer or not has_a_call(whole):
            return self._held if self._has_passed else whole
        return "" if self._has_passed else ProseFilter().feed(whole)


def is_data(text: str) -> bool:
    """Say whether a text begins as JSON or markup does, and not as prose."""
    return text.lstrip().startswith(_OPENINGS)


def has_a_call(text: str) -> bool:
    """Say whether a call is written anywhere in a text."""
    return bool(_TAG.search(text) or _OBJECT.search(text))


def is_calls(text: str) -> bool:
    """Say whether a text is meant as calls. Prose that only quotes one is an answer."""
    return (is_data(text) and has_a_call(text)) or text.rstrip().endswith("</tool_call>")


def read_calls(text: str) -> list[ToolCall]:
    """Read the calls in a text. It gives none unless it can read them all."""
    if '"' not in text:  # It is written as Python prints it.
        text = text.replace("'", '"')
    calls, position, around = [], 0, []
    while found := _OBJECT_START.search(text, position):
        around.append(text[position : found.start()])
        try:
            written, position = json.JSONDecoder().raw_decode(text, found.start())
        except (ValueError, RecursionError):
            return []
        calls.append(ToolCall("", str(written.get("name")), written.get("arguments", written.get("parameters"))))
    return [] if any(map(_UNREAD.search, [*around, text[position:]])) else calls
