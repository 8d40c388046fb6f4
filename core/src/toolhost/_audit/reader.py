"""Reading the log and its kept files as a stream, so that their size does not matter."""

import heapq
import io
import os
import sys
import time
from collections.abc import Generator, Iterable, Iterator
from contextlib import closing, nullcontext, suppress
from datetime import datetime
from itertools import chain
from pathlib import Path
from typing import Any, BinaryIO

from pydantic_core import from_json

from toolhost._audit.rotated import HEAD_BYTES, LiveFile, Rotated, TruncatedError, head_of, rotated_files, rotated_names
from toolhost._audit.rotation import kept_files
from toolhost._base.errors import ConfigError, ToolhostError
from toolhost._base.times import read_time

Event = dict[str, Any]
MAX_LINE_BYTES = 1 << 20
_POLL_SECONDS = 0.1
_BUFFER_BYTES = 1 << 16
_Progress = dict[bytes, tuple[int, int]]  # For each file, known by its head: how many lines and bytes have been read.


def read_log(
    path: str | os.PathLike[str] | None, event: str | None = "tool_call", *, follow: bool = False, rotated: bool = False
) -> Iterator[dict[str, Any]]:
    """Yield the lines of an audit log and its kept files as dicts, oldest first. Torn lines are skipped.

    Args:
        path: The log, such as `host.log_path`. One that does not exist yet is empty.
        event: The kind of line to give; None gives them all.
        follow: Wait for more lines at the end, across rotation.
        rotated: Begin with the files that logrotate has left beside it.
    """
    with closing(LogReader([log_file(path)], follow=follow, rotated=rotated)) as reader:
        lines = chain(reader.read(), reader.follow()) if follow else reader.read()
        yield from (line for line in lines if event in (None, line["event"]))


def log_file(path: str | os.PathLike[str] | None) -> Path:
    """Check the path that a reader was given."""
    if path is None:
        raise ConfigError("the log goes to standard error, so there is no file to read")
    return Path(os.path.expanduser(path))


class LogReader:
    """Reads some logs as one, in order of time. Each counts once, however often it is named.

    Lines that are not whole events are counted in `torn`, and `first_torn` says where.
    """

    def __init__(self, paths: Iterable[Path], *, follow: bool = False, rotated: bool = False) -> None:
        by_real_path = {os.path.realpath(path): path for path in paths}
        # A log's kept files are read with it.
        kept = {os.path.realpath(file) for path in by_real_path.values() for file in kept_files(path)}
        if rotated:
            kept |= {os.path.realpath(file) for path in by_real_path.values() for file in rotated_names(path)}
        self.torn, self.first_torn, self._rotated = 0, "", rotated
        self._logs = [self._read_log(path, follow) for real, path in by_real_path.items() if real not in kept]

    def read(self) -> Iterable[Event]:
        """Give the events that have not been read yet."""
        return heapq.merge(*(iter(log.__next__, None) for log in self._logs), key=moment)

    def follow(self) -> Iterator[Event]:
        """Yield events as they are written, without end."""
        while True:
            time.sleep(_POLL_SECONDS)
            yield from self.read()

    def close(self) -> None:
        """Close the files."""
        for log in self._logs:
            log.close()

    def _read_log(self, log: Path, follow: bool) -> Generator[Event | None, None, None]:
        """Read the older files and then the log, and again after each rotation. None says that no more is there."""
        current, seen = None, set[Path]()
        progress: _Progress = {}
        try:
            if follow and not self._rotated:
                progress = {file.head: (0, sys.maxsize) for file in rotated_files(log)}
            while True:
                previous, current = current, _open_live(log)
                with previous or nullcontext():  # While it is open, no other file can take its inode.
                    if follow or self._rotated:
                        yield from self._read_rotated(log, current, progress)
                    done, seen = seen, set()
                    for path, status in files_before(log, current):
                        seen.add(path)
                        if path not in done and not _is_open_as(status, previous) and (file := open_if_there(path)):
                            with file:
                                yield from self._read_file(file, {})
                try:
                    if current:
                        yield from self._read_file(current, progress, growing=follow)
                except TruncatedError:
                    continue
                if not follow:
                    return
                if not current:
                    yield None
        except OSError as error:
            raise ToolhostError(f"can't read {error.filename or log}: {error.strerror}") from None
        finally:
            if current:
                current.close()

    def _read_rotated(self, log: Path, current: BinaryIO | None, progress: _Progress) -> Iterator[Event | None]:
        """Read what is new in logrotate's files, such as the last lines before a truncation."""
        head = b""
        if current and current.seekable():
            with suppress(TruncatedError):
                head = head_of(current)
            current.seek(0)
        for rotated in rotated_files(log, but=head):
            _, position = progress.get(rotated.head, (0, 0))
            if not position or position < rotated.size:
                with suppress(FileNotFoundError), rotated.open() as file:
                    file.seek(position)
                    yield from self._read_file(file, progress, copy=rotated)

    def _read_file(
        self, file: BinaryIO, progress: _Progress, *, growing: bool = False, copy: Rotated | None = None
    ) -> Iterator[Event | None]:
        """A `growing` file is read until it has a successor, and a last line with no end yet is held back."""
        head, name = (copy.head, copy.path.name) if copy else (b"", Path(file.name).name)
        number, position = progress.get(head, (0, 0)) if copy else (0, 0)
        line = b""
        while True:
            growing = growing and not _has_successor(file)
            while line := line + file.readline(MAX_LINE_BYTES):
                if growing and not line.endswith(b"\n") and len(line) < MAX_LINE_BYTES:
                    break
                head = head or line[:HEAD_BYTES].rstrip()
                number, position = progress[head] = number + 1, position + len(line)
                if event := parse_event(line):
                    yield event
                elif line.strip():
                    self.torn += 1
                    self.first_torn = self.first_torn or f"line {number} of {name}"
                line = b""
            if not growing:
                return
            yield None


def _open_live(log: Path) -> BinaryIO | None:
    """An empty log counts as none, since it would show no sign of having been filled and emptied again."""
    with suppress(FileNotFoundError):
        file = LiveFile(log)
        if file.start or not file.seekable():
            return io.BufferedReader(file, _BUFFER_BYTES)
        file.close()
    return None


def open_if_there(path: Path) -> BinaryIO | None:
    """Open a file of the log, unless it does not exist."""
    with suppress(FileNotFoundError):
        return path.open("rb")
    return None


def files_before(log: Path, current: BinaryIO | None) -> Iterator[tuple[Path, os.stat_result]]:
    """Yield the kept files that are older than `current`. That is the log, which may be set aside meanwhile."""
    for path in kept_files(log):
        with suppress(FileNotFoundError):
            if _is_open_as(status := path.stat(), current):
                return
            yield path, status


def _is_open_as(status: os.stat_result, file: BinaryIO | None) -> bool:
    return file is not None and os.path.samestat(status, os.fstat(file.fileno()))


def _has_successor(file: BinaryIO) -> bool:
    with suppress(FileNotFoundError):
        return not _is_open_as(os.stat(file.name), file)
    return False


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
