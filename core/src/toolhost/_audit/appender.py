"""Appending whole lines to a file that threads and processes share, without waiting long for any of them."""

import os
import stat
import sys
import threading
import time
import weakref
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path

from toolhost._audit.rotation import Rotation

_MAX_WAIT_SECONDS = 0.25
_MAX_THREAD_WAIT_SECONDS = 1.0  # This is longer, since the thread ahead may be waiting for the file's lock.
_POLL_SECONDS = 0.0005
_WRITE_SECONDS = 0.05  # Another writer's append has gone on within this time, if that writer lives.
_OPEN_FLAGS = os.O_RDWR | os.O_APPEND | os.O_CREAT | getattr(os, "O_BINARY", 0)

_appenders: "weakref.WeakSet[Appender]" = weakref.WeakSet()


class Appender:
    """One opening of the log. It closes when the last reference goes, so never under a line that is being written.

    An append is whole even without the file's lock. The lock makes it safe to rotate, and to look for a torn line,
    which must not be a line that is still being written. A writer that has the file to itself does neither, and
    spares the lock. The `stat` before each line is what notices a rotation, or another writer.
    """

    descriptor = -1

    def __init__(self, path: Path, rotation: Rotation | None) -> None:
        path.parent.mkdir(parents=True, exist_ok=True)
        self.descriptor = os.open(path, _OPEN_FLAGS, 0o600)
        _appenders.add(self)
        opened = os.fstat(self.descriptor)
        self.regular = stat.S_ISREG(opened.st_mode)
        self._device, self._inode = opened.st_dev, opened.st_ino
        self._path, self._name, self._rotation = path, os.fsencode(path), rotation
        self._thread_lock = threading.Lock()
        self._lock_is_stuck = False
        self._end = 0
        self._is_alone = False

    def close(self, close_descriptor: Callable[[int], None] = os.close) -> None:
        """Close the file. The default argument outlives this module's names when the interpreter exits."""
        descriptor, self.descriptor = self.descriptor, -1
        if descriptor >= 0:
            close_descriptor(descriptor)

    __del__ = close

    def append(self, data: bytes) -> bool:
        """Append a line. False means that nothing was written, and that the file must be opened again.

        That is so after a rotation. It is also the way past a thread that stands still in here, as one does under a
        signal handler: to a new opening, that thread is like any other process.
        """
        if not self._thread_lock.acquire(True, _MAX_THREAD_WAIT_SECONDS):
            return False
        try:
            if self._is_alone and self._size() == self._end:
                self._write(data, self._end)
                return True
            locked = _try_lock(self.descriptor) or self._wait_for_lock()
            self._lock_is_stuck = not locked
            try:
                return self._append(data, locked)
            finally:
                _unlock(self.descriptor)
        finally:
            self._thread_lock.release()

    def _wait_for_lock(self) -> bool:
        """Wait a short while. Once that has been in vain, later lines only try the lock."""
        deadline = time.monotonic() + _MAX_WAIT_SECONDS
        while not self._lock_is_stuck and time.monotonic() < deadline:
            time.sleep(_POLL_SECONDS)
            if _try_lock(self.descriptor):
                return True
        return False

    def _size(self) -> int | None:
        """Give the size of the file at the log's path, if that is still the one that is open."""
        try:
            found = os.stat(self._name)
        except FileNotFoundError:
            return None
        return found.st_size if found.st_ino == self._inode and found.st_dev == self._device else None

    def _append(self, data: bytes, locked: bool) -> bool:
        end, rotation = self._size(), self._rotation
        if end is None:
            return False
        if rotation and locked and end and end + len(data) > rotation.max_bytes and rotation.rotate(self._path):
            return False
        self._is_alone = end == self._end and rotation is None
        if end and end != self._end and self._ends_torn(end):
            data = b"\n" + data
        self._write(data, end)
        return True

    def _write(self, data: bytes, expected_start: int) -> None:
        """A writer without the lock may have come in between. If it died in mid-line, ours is written again."""
        write_all(self.descriptor, data)
        self._end = os.lseek(self.descriptor, 0, os.SEEK_CUR)
        start = self._end - len(data)
        if start > expected_start and not data.startswith(b"\n") and self._byte_before(start) != b"\n":
            self._write(data, self._end)

    def _byte_before(self, position: int) -> bytes:
        """A file that was truncated meanwhile has nothing there, which is as good as the end of a line."""
        os.lseek(self.descriptor, position - 1, os.SEEK_SET)
        return os.read(self.descriptor, 1) or b"\n"

    def _ends_torn(self, end: int) -> bool:
        """Say whether another writer died in the middle of a line."""
        if self._byte_before(end) == b"\n":
            return False
        # A writer without the lock may be in the middle of its append, and then the file is about to grow.
        time.sleep(_WRITE_SECONDS)
        return os.fstat(self.descriptor).st_size == end


def write_all(descriptor: int, data: bytes) -> None:
    """Write all of `data`, which takes one write unless the disk or the pipe is full."""
    while data:
        data = data[os.write(descriptor, data) :]


if sys.platform == "win32":  # pragma: no cover

    def _try_lock(descriptor: int) -> bool:
        return True  # Windows has no flock, so appends there rely on O_APPEND alone.

    def _unlock(descriptor: int) -> None:
        pass
else:
    import fcntl

    def _try_lock(descriptor: int) -> bool:
        try:
            fcntl.flock(descriptor, fcntl.LOCK_EX | fcntl.LOCK_NB)
        except BlockingIOError:
            return False
        except OSError:  # A file system without locks has nothing to wait for.
            pass
        return True

    def _unlock(descriptor: int) -> None:
        with suppress(OSError):
            fcntl.flock(descriptor, fcntl.LOCK_UN)

    def _close_inherited() -> None:
        """Close a child's copies of its parent's files, which would keep the lock of a parent that dies holding it."""
        for appender in list(_appenders):
            appender.close()

    os.register_at_fork(after_in_child=_close_inherited)
