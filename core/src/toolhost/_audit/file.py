"""A host's log file: where it is, and getting each line into it."""

import errno
import os
import threading
from pathlib import Path

from toolhost._audit.appender import Appender, write_all
from toolhost._audit.rotation import Rotation
from toolhost._base.text import warn

DEFAULT_NAME = "tool_calls.log"
STDERR = "-"
_MAX_OPENINGS = 100
_DESCRIPTOR_PATHS = ("/dev/std", "/dev/fd/", "/proc/")


def write_problem(path: Path) -> OSError | None:
    """Say why `path` could not be written, creating nothing."""
    try:
        _try_writing(path)
    except OSError as error:
        return error
    return None


def _try_writing(path: Path) -> None:
    try:
        descriptor = os.open(path, os.O_WRONLY | os.O_APPEND | getattr(os, "O_NONBLOCK", 0))
    except FileNotFoundError:  # It is new, or another process is rotating it just now.
        probe = next(filter(os.path.exists, path.parents)) / f".toolhost-{os.urandom(6).hex()}"
        probe.touch(0o600, exist_ok=False)
        probe.unlink()
        return
    try:
        os.write(descriptor, b"")
    finally:
        os.close(descriptor)


class LogFile:
    """Appends each line with one unbuffered write, so that a killed process has lost nothing that it reported.

    `place` is a path, or "-" for standard error. The bare default name means the default log of `folder`.
    """

    def __init__(self, place: str | os.PathLike[str] = DEFAULT_NAME, folder: Path = Path()) -> None:
        self._path = None if place == STDERR else (folder / os.path.expanduser(place)).absolute()
        self._may_move = place == DEFAULT_NAME
        self._rotation: Rotation | None = None
        self._appender: Appender | None = None
        self._stream_lock = threading.RLock()
        self._pid = os.getpid()

    def limited(self, max_bytes: int | None, keep: int) -> "LogFile":
        """Put the log under the keys `log_max_bytes` and `log_keep`, before its first line."""
        # The path of a descriptor would follow its file through a rename.
        if max_bytes and not str(self._path).startswith(_DESCRIPTOR_PATHS):
            self._rotation = Rotation(max_bytes, keep)
        return self

    @property
    def path(self) -> Path | None:
        """Where lines go; None for standard error. A default log that can't be written moves to the state folder."""
        if self._may_move and self._path:
            problem = write_problem(self._path)
            if problem and problem.errno not in (errno.ENOSPC, errno.EDQUOT):
                import platformdirs

                self._path = platformdirs.user_state_path("toolhost") / DEFAULT_NAME
            self._may_move = False
        return self._path

    def msg(self, line: str) -> bool:
        """Write structlog's line, and say whether it is in the log. If not, it goes out with a warning."""
        if self._pid != os.getpid():  # Some servers fork in C, without running Python's fork hooks.
            self._appender, self._stream_lock, self._pid = None, threading.RLock(), os.getpid()
        data, appender = line.encode() + b"\n", self._appender
        try:
            if not (appender and appender.regular and appender.append(data)):
                self._open_and_write(data, appender)
        except OSError as error:
            warn(f"can't write to {self._path or 'standard error'} ({error.strerror}), so here is its line: {line}")
            return False
        return True

    def close(self) -> None:
        """Let go of the file, which closes once no line is on its way in. A later line opens it again.

        It takes no lock, so a signal handler may call it.
        """
        self._appender = None

    def _open_and_write(self, data: bytes, appender: Appender | None) -> None:
        """Write a line that `appender` did not take."""
        path = self.path
        if path is None:
            self._write_to_stream(2, data)
            return
        for _ in range(_MAX_OPENINGS):
            if appender and appender.regular:
                # Another thread may have opened the file again already.
                appender = None if self._appender is appender else self._appender
            if appender is None:
                appender = self._appender = Appender(path, self._rotation)
            if not appender.regular:
                self._write_to_stream(appender.descriptor, data)
                return
            if appender.append(data):
                return
        # Some file systems never report the same identity twice.
        appender = Appender(path, None)
        write_all(appender.descriptor, data)

    def _write_to_stream(self, descriptor: int, data: bytes) -> None:
        """Write to a pipe or a device, which may take a long line in parts."""
        with self._stream_lock:
            write_all(descriptor, data)
