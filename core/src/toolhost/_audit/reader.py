"""Reading the log and its kept files as a stream, so that their size does not matter."""

import heapq
import os
import sys
import time
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any

from pydantic_core import from_json

from toolhost._audit.rotation import kept_files
from toolhost._base.errors import ConfigError, ToolhostError
from toolhost._base.times import read_time

Event = dict[str, Any]
MAX_LINE_BYTES = 1 << 20
_POLL_SECONDS = 0.1


def read_log(
    path: str | os.PathLike[str] | None, event: str | None = "tool_call", *, follow: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the lines of an audit log and its kept files as dicts, oldest first. Torn lines are skipped.

    Args:
        path: The log, such as `host.log_path`. One that does not exist yet is empty.
        event: The kind of line to give; None gives them all.
        follow: Wait for more lines at the end, across rotation.
    """
    with closing(MergedLogs([log_file(path)], follow=follow)) as reader:
        lines = chain(reader.read(), reader.follow()) if follow else reader.read()
        yield from (line for line in lines if event in (None, line["event"]))


def log_file(path: str | os.PathLike[str] | None) -> Path:
    """Check the path that a reader was given."""
    if path is None:
        raise ConfigError("the log goes to standard error, so there is no file to read")
    return Path(os.path.expanduser(path))


class _OpenFile:
    """One of a log's files, and how far it has been read."""

    def __init__(self, path: Path) -> None:
        self.path = path
        self.stream = path.open("rb")
        self.line_number = 0
        self._unended = b""

    def is_same(self, other: "_OpenFile | None") -> bool:
        return other is not None and os.path.sameopenfile(self.stream.fileno(), other.stream.fileno())

    def lines(self, *, growing: bool) -> Iterator[bytes]:
        """Yield the unread lines. In a growing file, a last line with no end yet is held back."""
        if self.stream.seekable() and os.fstat(self.stream.fileno()).st_size < self.stream.tell():
            self.stream.seek(0)  # It was rotated by truncation.
            self.line_number, self._unended = 0, b""
        while line := self._unended + self.stream.readline(MAX_LINE_BYTES):
            if growing and not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                self._unended = line
                return
            self._unended = b""
            self.line_number += 1
            yield line


class LogReader:
    """Reads a log's events. Lines that are not whole events are counted in `torn`; `first_torn` says where."""

    def __init__(self, path: Path, *, follow: bool = False) -> None:
        self.path, self._follow = path, follow
        self._current: _OpenFile | None = None
        self._read_files: set[Path] = set()
        self.torn = 0
        self.first_torn = ""

    def exists(self) -> bool:
        """Say whether there is anything to read."""
        return os.path.exists(self.path) or bool(kept_files(self.path))

    def read(self) -> Iterator[Event]:
        """Yield the events that have not been read yet."""
        try:
            yield from self._move_to_newest_file()
            if self._current:
                yield from self._events(self._current, growing=self._follow)
        except OSError as error:
            raise ToolhostError(f"can't read {error.filename or self.path}: {error.strerror}") from None

    def close(self) -> None:
        """Close the file."""
        if self._current:
            self._current.stream.close()

    def _move_to_newest_file(self) -> Iterator[Event]:
        """Open the log as it is now, and yield what is unread in the files before it."""
        previous, newest = self._current, _open(self.path)
        if newest and newest.is_same(previous):
            newest.stream.close()
            return
        if previous and not newest:  # It was renamed, and has no successor yet.
            return
        self._current = newest
        try:
            if previous:
                yield from self._events(previous, growing=False)
            kept = kept_files(self.path)
            self._read_files.intersection_update(kept)
            for path in kept:
                file = None if path in self._read_files else _open(path)
                if file is None:
                    continue
                with file.stream:
                    if file.is_same(newest):  # It was set aside just now, so the files after it wait their turn.
                        break
                    self._read_files.add(path)
                    if not file.is_same(previous):
                        yield from self._events(file, growing=False)
        finally:
            if previous:
                previous.stream.close()

    def _events(self, file: _OpenFile, *, growing: bool) -> Iterator[Event]:
        for line in file.lines(growing=growing):
            if event := parse_event(line):
                yield event
            elif line.strip():
                self.torn += 1
                self.first_torn = self.first_torn or f"line {file.line_number} of {file.path.name}"


class MergedLogs:
    """Reads several logs as one, in order of time. Each has one of the `readers`, however often it is named."""

    def __init__(self, paths: Iterable[Path], *, follow: bool = False) -> None:
        by_real_path = {os.path.realpath(path): path for path in paths}
        # A log's reader reads its kept files too.
        kept = {os.path.realpath(file) for path in by_real_path.values() for file in kept_files(path)}
        self.readers = [LogReader(path, follow=follow) for real, path in by_real_path.items() if real not in kept]

    def read(self) -> Iterable[Event]:
        """Give the events that have not been read yet."""
        return heapq.merge(*(reader.read() for reader in self.readers), key=moment)

    def follow(self) -> Iterator[Event]:
        """Yield events as they are written, without end."""
        while True:
            time.sleep(_POLL_SECONDS)
            yield from self.read()

    def close(self) -> None:
        """Close the files."""
        for reader in self.readers:
            reader.close()


def _open(path: Path) -> _OpenFile | None:
    try:
        return _OpenFile(path)
    except FileNotFoundError:
        return None


def parse_event(line: bytes) -> Event | None:
    """Give a line's fields, or None if it is torn."""
    try:
        event: Event = from_json(line.removeprefix(b"\xef\xbb\xbf"), allow_inf_nan=False, cache_strings="keys")
        moment(event)
        whole = isinstance(event["event"], str)
        if event["event"] in ("tool_call", "tool_started"):
            whole = isinstance(event["tool"], str)
        if event["event"] == "tool_call":
            whole = whole and isinstance(event["status"], str) and 0 <= event["duration_ms"] <= sys.float_info.max
    except (ValueError, TypeError, KeyError):
        return None
    return event if whole else None


def moment(event: Event) -> datetime:
    """Give an event's time."""
    return read_time(event["timestamp"])
