"""The store on a PostgreSQL server, for replicas."""

import os
import time
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from typing import Any

import psycopg
from psycopg import sql
from psycopg.conninfo import make_conninfo
from psycopg_pool import ConnectionPool, PoolTimeout

from toolhost_store.database import TIMEOUT_SECONDS
from toolhost_store.errors import MissingTable, StoreError, StoreUnavailable

_Connection = psycopg.Connection[Any]
_Pool = ConnectionPool[_Connection]
_MAX_CONNECTIONS = 8
_LOCK_SPACE = 0x746F6F6C  # This keeps our advisory locks apart from an application's.
_ADDRESS_KEYS = ("service", "host", "hostaddr", "port", "dbname", "user", "options")
_TIMEOUTS = {"connect_timeout": TIMEOUT_SECONDS, "tcp_user_timeout": TIMEOUT_SECONDS * 1000}
# The second limit frees the locks of a replica that has frozen. Both end with the transaction, as a pooler needs.
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '{TIMEOUT_SECONDS}s'; "
    f"SET LOCAL idle_in_transaction_session_timeout = '{TIMEOUT_SECONDS}s'"
)


class Postgres:
    """It connects when first needed. Each process has its own pool, so a forked child uses none of its parent's."""

    def __init__(self, options: dict[str, Any]) -> None:
        self.name = "on PostgreSQL"
        self.address = repr([options.get(key) for key in _ADDRESS_KEYS])
        self._password = options.get("password")
        self._conninfo = make_conninfo("", **(_TIMEOUTS | options))
        self._pools: dict[int, _Pool] = {}
        weakref.finalize(self, _close, self._pools)

    def exists(self) -> bool:
        """Say yes, since only its administrator makes a database."""
        return True

    @contextmanager
    def transaction(
        self, locks: Sequence[str], *, slow: bool = False, synced: bool = True
    ) -> Iterator["PostgresTransaction"]:
        """Begin a transaction. Only writers that share a lock wait for each other. The server syncs them all."""
        try:
            pool, connection = self._begin()
            try:
                transaction = PostgresTransaction(connection)
                keys = {zlib.crc32(lock.encode(errors="replace")) for lock in locks}
                for key in sorted(keys):  # All take them in one order, so no two wait for each other.
                    transaction.execute("SELECT pg_advisory_xact_lock(?)", [_LOCK_SPACE << 32 | key])
                if slow:
                    transaction.execute("SET LOCAL statement_timeout = 0")
                yield transaction
                connection.commit()
            finally:
                _give_back(pool, connection)
        except psycopg.Error as error:
            raise self._failure(error) from None

    def listen(self, channel: str) -> "Listening":
        """Make a listener."""
        return Listening(self._conninfo, channel)

    def _begin(self) -> tuple[_Pool, _Connection]:
        """If one kept connection is dead, the server has likely restarted, so the whole pool is replaced."""
        pool = self._pool()
        try:
            return pool, _begun(pool)
        except PoolTimeout:
            raise
        except psycopg.OperationalError:
            pool.close()
        pool = self._pool()
        return pool, _begun(pool)

    def _pool(self) -> _Pool:
        pid = os.getpid()
        pool = self._pools.get(pid)
        if pool is not None and not pool.closed:
            return pool
        # A pool connects in the background, and would only time out. This gives the cause, at once.
        psycopg.connect(self._conninfo).close()
        new = ConnectionPool(
            self._conninfo,
            kwargs={"autocommit": True, "prepare_threshold": None},
            num_workers=1,
            min_size=1,
            max_size=_MAX_CONNECTIONS,
            timeout=TIMEOUT_SECONDS,
            reconnect_timeout=TIMEOUT_SECONDS,
            open=False,
        )
        if self._pools.get(pid) is pool:  # Otherwise another thread was quicker.
            self._pools[pid] = new
        pool = self._pools[pid]
        pool.open()
        return pool

    def _failure(self, error: psycopg.Error) -> StoreError:
        cause = str(error).replace(self._password, "***") if self._password else str(error)
        message = f"can't use the store {self.name}: {' '.join(cause.split())}"
        if isinstance(error, psycopg.errors.UndefinedTable):
            return MissingTable(message)
        passing = isinstance(error, psycopg.OperationalError | psycopg.errors.IdleInTransactionSessionTimeout)
        return StoreUnavailable(message) if passing else StoreError(message)


class PostgresTransaction:
    """A `Transaction` on PostgreSQL."""

    def __init__(self, connection: _Connection) -> None:
        self._connection = connection

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run a statement, and give its rows."""
        cursor = self._connection.execute(statement.replace("%", "%%").replace("?", "%s").encode(), parameters)
        return cursor.fetchall() if cursor.description else []

    def notify(self, channel: str) -> None:
        """Wake a channel's listeners at the commit."""
        self.execute("SELECT pg_notify(?, '')", [channel])

    def has_table(self, name: str) -> bool:
        """Say whether a table exists."""
        return bool(self.execute("SELECT 1 FROM pg_class WHERE relname = ? AND pg_table_is_visible(oid)", [name]))


class Listening:
    """LISTEN, on a connection of its own. While the server is away it only pauses; the next query says why."""

    def __init__(self, conninfo: str, channel: str) -> None:
        self._conninfo, self._channel = conninfo, channel
        self._connection: _Connection | None = None

    def wait(self, seconds: float) -> None:
        """Wait for a notification. A new connection returns at once, since it may have missed one."""
        try:
            if self._connection is None:
                self._connection = psycopg.connect(self._conninfo, autocommit=True)
                self._connection.execute(sql.SQL("LISTEN {}").format(sql.Identifier(self._channel)))
            else:
                list(self._connection.notifies(timeout=seconds, stop_after=1))
        except psycopg.Error:
            self.close()
            time.sleep(seconds)

    def close(self) -> None:
        """Close the connection."""
        if self._connection is not None:
            self._connection.close()
            self._connection = None


def _begun(pool: _Pool) -> _Connection:
    connection = pool.getconn()
    try:
        connection.execute(_BEGIN)
    except BaseException:
        _give_back(pool, connection)
        raise
    return connection


def _give_back(pool: _Pool, connection: _Connection) -> None:
    try:
        connection.rollback()
    except psycopg.Error:
        pool.close()
    finally:
        pool.putconn(connection)


def _close(pools: dict[int, _Pool]) -> None:
    """A forked child leaves its parent's pool alone: closing a connection would end it for both."""
    if pool := pools.get(os.getpid()):
        pool.close()
