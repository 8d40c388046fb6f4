"""A page of the calls that match a filter."""

import re
from dataclasses import dataclass, field
from datetime import datetime
from fnmatch import fnmatchcase
from typing import ClassVar, Self

from toolhost import LogBlock
from toolhost.plumbing import read_time
from toolhost_console.log.scan import Collector, Line, literal

PAGE_SIZE = 50


@dataclass(frozen=True)
class CallFilter:
    """The filter's fields as the address has them, where empty means any. `start` and `end` are its times."""

    NAMES: ClassVar = ("tool", "status", "caller", "run", "since", "until")

    tool: str
    status: str
    caller: str
    run: str
    since: str
    until: str
    start: datetime | None = field(compare=False)
    end: datetime | None = field(compare=False)

    @classmethod
    def of(cls, given: dict[str, str]) -> Self:
        """Read the times, or raise `ValueError` with a sentence. `since` may be an age."""
        if given["status"] == "unfinished":  # An empty list would say that there are none.
            raise ValueError("Only calls that ended are listed here. Run: toolhost log --status unfinished")
        try:
            return cls(**given, start=_time(given["since"], ages=True), end=_time(given["until"]))
        except (ValueError, OverflowError):
            raise ValueError("Give each time as 2026-01-31T09:30Z. From may also be an age, such as 2h.") from None

    def matches(self, line: Line) -> bool:
        """Say whether a line is a call that is wanted."""
        return (
            line["event"] == "tool_call"
            and (self.tool in ("", line["tool"]) or fnmatchcase(line["tool"], self.tool))
            and (self.status in ("", line["status"]) or (self.status == "error" and line["status"] != "ok"))
            and self.caller in ("", str(line.get("caller", "")))
            and self.run in ("", str(line.get("run_id", "")))
            and (self.start is None or read_time(line["timestamp"]) >= self.start)
            and (self.end is None or read_time(line["timestamp"]) < self.end)
        )


class CallList(Collector):
    """Keeps a page of lines with their positions, and one more, which shows that there is a next page."""

    def __init__(self, wanted: CallFilter) -> None:
        self._wanted, self.since = wanted, wanted.start
        code = "" if wanted.status == "error" else wanted.status
        self._text = literal(wanted.run, wanted.caller, wanted.tool, code)
        self._found: list[tuple[str, Line]] = []
        self._below: list[tuple[str, Line]] = []

    def begin_newer(self) -> None:
        """Move what has been found down the page."""
        self._found, self._below, self.is_full = [], self._found, False

    def end_newer(self) -> None:
        """Join the new lines to those below them."""
        self._found, self._below = [*self._found, *self._below][: PAGE_SIZE + 1], []
        self.is_full = len(self._found) > PAGE_SIZE

    def add(self, block: LogBlock) -> None:
        """Keep the lines that match, until the page is full."""
        for position, line in block.lines(self._text):
            if self._wanted.matches(line):
                self._found.append((position, line))
                self.is_full = len(self._found) > PAGE_SIZE
                if self.is_full:
                    return

    def page(self, wanted: CallFilter) -> tuple[list[Line], str | None]:
        """Give the rows and the next page's position. An age moves on, so they are tried on the filter as it is now."""
        found = [(position, line) for position, line in [*self._found, *self._below] if wanted.matches(line)]
        return [line for _, line in found[:PAGE_SIZE]], found[PAGE_SIZE - 1][0] if len(found) > PAGE_SIZE else None


def _time(text: str, *, ages: bool = False) -> datetime | None:
    # An offset's plus sign arrives as a space if the address was typed by hand.
    return read_time(re.sub(r"(T[\d:.]+) (?=\d)", r"\1+", text), ages=ages) if text else None
