"""Counting the calls in a log, in memory that does not grow with their number."""

import math
from array import array
from collections import Counter
from collections.abc import Mapping
from typing import Any, ClassVar, Self

_MAX_LISTED = 4096


class CallStats:
    """The figures of some calls, as `toolhost log --stats` gives them. Durations are kept to three digits.

    `errors`, `refusals` and `waits` are among `calls`. One that the gate refused, or that waits for approval, has not
    failed.
    """

    REFUSALS: ClassVar = frozenset(
        {"invalid_arguments", "too_large", "cut_off", "unknown_tool", "not_allowed", "denied", "not_approved"}
    )
    """The statuses that are refusals."""
    UNKNOWN_TOOLS: ClassVar = "(unknown tools)"
    """The row of all calls of tools that did not exist, since models invent names without end."""

    __slots__ = ("_counted", "_listed", "calls", "errors", "refusals", "waits")

    def __init__(self) -> None:
        self.calls = self.errors = self.refusals = self.waits = 0
        # A listed duration takes far less room than a counted one, so they are counted only once there are many.
        self._listed = array("d")
        self._counted: Counter[float] | None = None

    @classmethod
    def row_of(cls, line: Mapping[str, Any]) -> str:
        """Name the row that a `tool_call` line counts in."""
        return cls.UNKNOWN_TOOLS if line["status"] == "unknown_tool" else str(line["tool"])

    def add(self, line: Mapping[str, Any]) -> None:
        """Count a `tool_call` line."""
        self.calls += 1
        if line["status"] == "approval_pending":
            self.waits += 1
        elif line["status"] in self.REFUSALS:
            self.refusals += 1
        elif line["status"] != "ok":
            self.errors += 1
        self._listed.append(float(f"{line['duration_ms']:.3g}"))
        if len(self._listed) > _MAX_LISTED:
            self._counts()

    def merge(self, other: Self) -> None:
        """Count another's calls too."""
        self.calls += other.calls
        self.errors += other.errors
        self.refusals += other.refusals
        self.waits += other.waits
        self._listed += other._listed
        if other._counted or len(self._listed) > _MAX_LISTED:
            self._counts().update(other._counted)

    @property
    def error_rate(self) -> float:
        """The share of the calls that failed, from 0 to 1."""
        return self.errors / self.calls if self.calls else 0.0

    def percentile(self, percent: int) -> float:
        """Give the nearest-rank percentile of the durations, in milliseconds."""
        remaining = math.ceil(self.calls * percent / 100)
        for duration, count in sorted(self._counts().items()):
            remaining -= count
            if remaining <= 0:
                return duration
        return 0.0

    def _counts(self) -> Counter[float]:
        self._counted = self._counted or Counter()
        self._counted.update(self._listed)
        self._listed = array("d")
        return self._counted
