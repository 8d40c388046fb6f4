"""The store as a private file."""

import os
import sqlite3
import time
import weakref
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager
from pathlib import Path
from typing import Any

from toolhost_store.database import TIMEOUT_SECONDS
from toolhost_store.errors import MissingTable, StoreError, StoreUnavailable
from toolhost_store.sqlite_connections import Connections, when_free

_Files = tuple[int | None, int | None]
_POLL_SECONDS = 0.1
_PASSING = (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED, sqlite3.SQLITE_FULL, sqlite3.SQLITE_IOERR)


class SQLite:
    """In a process, one thread may write while a few read, so a reader never waits for a writer."""

    def __init__(self, path: Path) -> None:
        self._path, self._wal_path = str(path), f"{os.path.realpath(path)}-wal"
        self.name = self.address = str(path)
        self._connections = Connections(path)
        self._opened_files: _Files | None = None
        weakref.finalize(self, self._connections.close)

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
                    when_free(connection, "BEGIN IMMEDIATE" if locks else "BEGIN", (), deadline)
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
        if self._opened_files not in (None, self._files()):
            with self._connections.all_closed():
                self._opened_files = None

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
        return when_free(self._connection, statement, parameters, time.monotonic() + TIMEOUT_SECONDS)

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
    turn = Connections(Path(":memory:")).turn(time.monotonic() + TIMEOUT_SECONDS, writes=False)  # A fork waits for it.
    with turn, closing(sqlite3.connect(":memory:")) as connection:
        yield SQLiteTransaction(connection)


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
