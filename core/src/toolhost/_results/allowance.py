"""What stops the encoding of a result that has no end."""

from collections.abc import Callable, Generator, Iterable, Iterator, Mapping
from typing import Any

from toolhost._base.errors import ToolError
from toolhost._results.arrays import unpacked
from toolhost._results.attachment import Attachment
from toolhost._results.fields import held_by

_MAX_ITEMS = 1_000_000
_MAX_MEGABYTES = 64
_BYTES_A_VALUE = 16
_STEPS_BETWEEN_CHECKS = 256


class OutOfTime(TimeoutError):
    """The call's deadline passed while its result was encoded. A tool's own `TimeoutError` is another matter."""


class Allowance:
    """One result's time, and the size that its iterators may reach. What a tool already holds has no size limit."""

    __slots__ = ("_bytes", "_items", "_remaining", "_steps")

    def __init__(self, remaining: Callable[[], float] | None) -> None:
        self._remaining = remaining
        self._steps = self._items = self._bytes = 0

    def step(self) -> None:
        """Count some work, and now and then look at the clock."""
        self._steps += 1
        if self._steps % _STEPS_BETWEEN_CHECKS == 0:
            self._check_time()

    def draw(self, source: Iterable[Any], convert: Callable[[Any], Any]) -> Iterator[Any]:
        """Yield each item converted, until time or room runs out."""
        try:
            for item in source:
                self._check_time()
                converted = convert(item)
                self._items += 1
                self._bytes += _size_of(item)
                if self._items > _MAX_ITEMS or self._bytes > _MAX_MEGABYTES * 10**6:
                    raise ToolError(
                        f"the tool ran, but its result passed {_MAX_ITEMS:,} items or {_MAX_MEGABYTES} MB; ask for less"
                    )
                yield converted
        finally:
            if isinstance(source, Generator):  # It cleans up now, while its services are still open.
                source.close()

    def _check_time(self) -> None:
        if self._remaining and self._remaining() <= 0:
            raise OutOfTime


def _size_of(value: Any) -> int:
    """Estimate the room that a value takes. An iterator inside it is counted when it is drawn."""
    if value is None or isinstance(value, int | float):
        return _BYTES_A_VALUE
    if isinstance(value, str | bytes | bytearray):
        return _BYTES_A_VALUE + len(value)
    if isinstance(value, Attachment):
        return _size_of(value.data)
    return _BYTES_A_VALUE + sum(map(_size_of, _parts(value)))


def _parts(value: Any) -> Iterable[Any]:
    if isinstance(value, dict | Mapping):
        return value.values()
    if isinstance(value, list | tuple | set | frozenset):
        return value
    if held := held_by(value):
        return held.values()
    converted = unpacked(value)
    return [] if converted is value else [converted]
