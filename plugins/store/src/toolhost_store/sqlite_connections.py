"""A process's connections to an SQLite file, across its threads and its forks."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from toolhost_store.database import TIMEOUT_SECONDS
from toolhost_store.errors import StoreError, StoreUnavailable

_Turns = SimpleQueue[None]
_READERS = 4
_RETRY_SECONDS = 0.002
_CHECKPOINTS = "wal_autocheckpoint = 4000"  # Most commits change the same few pages, which are then copied less often.
_CACHE = "cache_size = -16000"  # The inner pages of a million calls' indexes fit in these 16 MB.


class _Connection(sqlite3.Connection):
    """It remembers whether its commits are synced, since SQLite compiles a pragma anew each time."""

    _synced: bool | None = None

    def set_synced(self, synced: bool) -> None:
        if synced != self._synced:
            self._synced = None  # Ctrl-C may come between the next two lines.
            self.execute("PRAGMA synchronous = FULL" if synced else "PRAGMA synchronous = NORMAL")
            self._synced = synced


class _Pool:
    """One process's `idle` connections. To use one, a thread takes one of the turns for `writing` or `reading`."""

    def __init__(self) -> None:
        self.idle: list[_Connection] = []
        self.writing: _Turns = SimpleQueue()
        self.reading: _Turns = SimpleQueue()
        self.turns = [self.writing, *[self.reading] * _READERS]
        for turns in self.turns:
            turns.put(None)

    def close_idle(self) -> None:
        """The last connection to close writes the WAL into the file. One that a thread is still using is left to it."""
        with suppress(IndexError):
            while True:
                self.idle.pop().close()


class Connections:
    """A file's connections. The one that was used last is used next, since any other must read the changed pages anew.

    A forked child inherits SQLite's notes of its file locks without the locks, and any mutex that another thread holds
    without the thread. So SQLite is used only in a turn, and a fork takes every turn and closes every connection.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pools: dict[int, _Pool] = {}
        self._held: list[_Turns] = []
        with _CLOSING:  # A fork that has begun would overlook it.
            _EVERY_SET.add(self)

    @contextmanager
    def turn(self, deadline: float, *, writes: bool) -> Iterator[_Pool]:
        """Wait for the one turn to write, or for one of the few to read."""
        pool = self._pool()
        turns = pool.writing if writes else pool.reading
        if not _take_turn(turns, deadline):
            raise StoreUnavailable(f"can't use the store {self._path}: database is locked")
        try:
            yield pool
        finally:
            turns.put(None)

    @contextmanager
    def borrowed(self, deadline: float, *, writes: bool) -> Iterator[_Connection]:
        """Give a connection, for a turn."""
        with self.turn(deadline, writes=writes) as pool:
            try:
                connection = pool.idle.pop()
            except IndexError:
                connection = _connect(self._path, deadline)
            try:
                yield connection
            finally:
                pool.idle.append(connection)

    @contextmanager
    def all_closed(self) -> Iterator[None]:
        """Wait for those in use, close them all, and let no other be opened meanwhile."""
        with _CLOSING:
            try:
                self.close_and_hold()
                yield
            finally:
                self.release()

    def close(self) -> None:
        """Close the idle ones. It never waits, as a finalizer must not; a fork that has the turns closes them."""
        with suppress(StoreUnavailable), self.turn(0, writes=False) as pool:
            pool.close_idle()

    def close_and_hold(self) -> None:
        """Take every turn, and close the connections. The caller has `_CLOSING`."""
        pool, deadline = self._pool(), time.monotonic() + TIMEOUT_SECONDS
        self._held = [turns for turns in pool.turns if _take_turn(turns, deadline)]
        pool.close_idle()

    def release(self) -> None:
        """Give those turns back."""
        while self._held:
            self._held.pop().put(None)

    def _pool(self) -> _Pool:
        pid = os.getpid()
        if pid not in self._pools:
            for inherited in list(self._pools.values()):  # Some servers fork in C, without running Python's fork hooks.
                inherited.close_idle()
            self._pools.setdefault(pid, _Pool())
        return self._pools[pid]


_EVERY_SET: "weakref.WeakSet[Connections]" = weakref.WeakSet()
# Without it, two threads could each hold some connections, and wait for the rest. Its holder may make a store, in a
# finalizer or in another fork hook.
_CLOSING = threading.RLock()


def _before_fork() -> None:
    _CLOSING.acquire()
    for connections in list(_EVERY_SET):
        connections.close_and_hold()


def _after_fork() -> None:
    for connections in list(_EVERY_SET):
        connections.release()
    _CLOSING.release()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(before=_before_fork, after_in_parent=_after_fork, after_in_child=_CLOSING.release)


def _take_turn(turns: _Turns, deadline: float) -> bool:
    try:
        turns.get(timeout=max(0, deadline - time.monotonic()))
    except Empty:
        return False
    return True


def _connect(path: Path, deadline: float) -> _Connection:
    try:
        path.parent.mkdir(parents=True, exist_ok=True)
        # An existing file is never opened here, since closing it would drop this process's locks on it.
        with suppress(FileExistsError):
            os.close(os.open(path, os.O_CREAT | os.O_EXCL | os.O_WRONLY, 0o600))
    except OSError as error:
        raise StoreError(f"can't use the store {path}: {error.strerror}") from None
    connection = sqlite3.connect(path, timeout=0, isolation_level=None, check_same_thread=False, factory=_Connection)
    try:
        for setting in ("journal_mode = WAL", "foreign_keys = ON", _CHECKPOINTS, _CACHE):
            when_free(connection, f"PRAGMA {setting}", (), deadline)
    except BaseException:
        connection.close()
        raise
    return connection


def when_free(connection: sqlite3.Connection, statement: str, parameters: Sequence[Any], deadline: float) -> list[Any]:
    """Wait for a lock at an even pace. SQLite's own wait slows down, so that under load the first to come starves."""
    while True:
        try:
            return connection.execute(statement, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)
