"""The store as a private file."""

import os
import sqlite3
import threading
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from queue import Empty, SimpleQueue
from typing import Any

from toolhost_store.database import TIMEOUT_SECONDS
from toolhost_store.errors import MissingTable, StoreError, StoreUnavailable

_Files = tuple[int | None, int | None]
_Turns = SimpleQueue[None]
_READERS = 4
_RETRY_SECONDS = 0.002
_POLL_SECONDS = 0.1
_CHECKPOINTS = "wal_autocheckpoint = 4000"  # Most commits change the same few pages, which are then copied less often.
_CACHE = "cache_size = -16000"  # The inner pages of a million calls' indexes fit in these 16 MB.
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class SQLite:
    """In a process, one thread may write while a few read, so a reader never waits for a writer."""

    def __init__(self, path: Path) -> None:
        self._path, self._wal_path = str(path), f"{os.path.realpath(path)}-wal"
        self.name = self.address = str(path)
        self._connections = _Connections(path)
        self._opened_files: _Files | None = None

    def exists(self) -> bool:
        """Say whether there is a file with anything in it."""
        found = _stat(self._path)
        return found is not None and found.st_size > 0

    @contextmanager
    def transaction(
        self, locks: Sequence[str], *, slow: bool = False, synced: bool = True
    ) -> Iterator["SQLiteTransaction"]:
        """Begin a transaction. All writers take turns, whatever their `locks`."""
        deadline = time.monotonic() + TIMEOUT_SECONDS
        self._let_go_of_stale_files()
        try:
            with self._connections.borrowed(deadline, writes=bool(locks)) as connection:
                try:
                    if locks:
                        connection.set_synced(synced)
                    _when_free(connection, "BEGIN IMMEDIATE" if locks else "BEGIN", (), deadline)
                    yield SQLiteTransaction(connection)
                    connection.commit()
                    self._opened_files = self._opened_files or self._files()
                finally:
                    connection.rollback()
        except sqlite3.Error as error:
            raise self._failure(error) from None

    def listen(self, channel: str) -> "Polling":
        """Make a listener."""
        return Polling()

    def _files(self) -> _Files:
        return _inode(self._path), _inode(self._wal_path)

    def _let_go_of_stale_files(self) -> None:
        """A connection goes on writing to a file that was deleted or replaced, where no other process would see it."""
        if self._opened_files in (None, self._files()):
            return
        with _CLOSING:
            self._connections.close_and_hold()
            self._opened_files = None
            self._connections.release()

    def _failure(self, error: sqlite3.Error) -> StoreError:
        message = f"can't use the store {self._path}: {error}"
        if str(error).startswith("no such table"):
            return MissingTable(message)
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        return StoreUnavailable(message) if code in _PASSING else StoreError(message)


class SQLiteTransaction:
    """A `Transaction` on SQLite."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run a statement, and give its rows."""
        return _when_free(self._connection, statement, parameters, time.monotonic() + TIMEOUT_SECONDS)

    def notify(self, channel: str) -> None:
        """Do nothing, since the listeners poll."""

    def has_table(self, name: str) -> bool:
        """Say whether a table exists."""
        return bool(self.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]))


class Polling:
    """A file can wake nobody, but a look at it is cheap."""

    def wait(self, seconds: float) -> None:
        """Pause briefly."""
        time.sleep(min(seconds, _POLL_SECONDS))

    def close(self) -> None:
        """Do nothing."""


@contextmanager
def scratch_database() -> Iterator[SQLiteTransaction]:
    """Give an empty database in memory."""
    with closing(sqlite3.connect(":memory:")) as connection:
        yield SQLiteTransaction(connection)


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


class _Connections:
    """A file's connections. The one that was used last is used next, since any other must read the changed pages anew.

    SQLite notes its file locks in memory, and a forked child would inherit the notes without the locks. So all
    connections are closed before a fork.
    """

    def __init__(self, path: Path) -> None:
        self._path = path
        self._pools: dict[int, _Pool] = {}
        self._held: list[_Turns] = []
        weakref.finalize(self, _close_idle, self._pools)
        _EVERY_SET.add(self)

    @contextmanager
    def borrowed(self, deadline: float, *, writes: bool) -> Iterator[_Connection]:
        pool, connection = self._pool(), None
        turns = pool.writing if writes else pool.reading
        if not _take_turn(turns, deadline):
            raise StoreUnavailable(f"can't use the store {self._path}: database is locked")
        try:
            try:
                connection = pool.idle.pop()
            except IndexError:
                connection = _connect(self._path, deadline)
            yield connection
        finally:
            if connection:
                pool.idle.append(connection)
            turns.put(None)

    def close_and_hold(self) -> None:
        pool, deadline = self._pool(), time.monotonic() + TIMEOUT_SECONDS
        self._held = [turns for turns in pool.turns if _take_turn(turns, deadline)]
        pool.close_idle()

    def release(self) -> None:
        while self._held:
            self._held.pop().put(None)

    def _pool(self) -> _Pool:
        pid = os.getpid()
        if pid not in self._pools:
            _close_idle(self._pools)  # Some servers fork in C, without running Python's fork hooks.
            self._pools.setdefault(pid, _Pool())
        return self._pools[pid]


_EVERY_SET: "weakref.WeakSet[_Connections]" = weakref.WeakSet()
_CLOSING = threading.Lock()  # Without it, two threads could each hold some connections, and wait for the rest.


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


def _close_idle(pools: dict[int, _Pool]) -> None:
    for pool in list(pools.values()):
        pool.close_idle()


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
            _when_free(connection, f"PRAGMA {setting}", (), deadline)
    except BaseException:
        connection.close()
        raise
    return connection


def _inode(path: str) -> int | None:
    found = _stat(path)
    return found.st_ino if found else None


def _stat(path: str) -> os.stat_result | None:
    try:
        return os.stat(path)
    except (FileNotFoundError, NotADirectoryError):
        return None
    except OSError as error:
        raise StoreError(f"can't use the store {path}: {error.strerror}") from None


def _when_free(connection: sqlite3.Connection, statement: str, parameters: Sequence[Any], deadline: float) -> list[Any]:
    """Wait for a lock at an even pace. SQLite's own wait slows down, so that under load the first to come starves."""
    while True:
        try:
            return connection.execute(statement, parameters).fetchall()
        except sqlite3.OperationalError as error:
            if error.sqlite_errorcode & 0xFF != sqlite3.SQLITE_BUSY or time.monotonic() > deadline:
                raise
        time.sleep(_RETRY_SECONDS)
