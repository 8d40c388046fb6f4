"""The store on a PostgreSQL server, for replicas."""

import os
import weakref
import zlib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import partial
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from toolhost import Settings
from toolhost.plumbing import is_loopback
from toolhost_approvals.store.database import TIMEOUT_SECONDS, Execute, StoreError, check_format, create_tables

_Connection = psycopg.Connection[Any]
_MAX_IDLE = 4
_LOCK_SPACE = 0x746F6F6C  # This keeps our advisory locks apart from an application's.
# The second limit frees the locks of a replica that has frozen. Both end with the transaction, as a pooler needs.
_BEGIN = (
    f"BEGIN ISOLATION LEVEL READ COMMITTED; SET LOCAL statement_timeout = '{TIMEOUT_SECONDS}s'; "
    f"SET LOCAL idle_in_transaction_session_timeout = '{TIMEOUT_SECONDS}s'"
)


class Postgres:
    """It connects when first needed, and keeps a few idle connections for the process that opened them."""

    def __init__(self, url: str, settings: Settings) -> None:
        self._options = _read_url(url, settings)
        if not _is_local(self._options):
            settings.require_named("store is not on this machine")
        self._idle: dict[int, list[_Connection]] = {}
        weakref.finalize(self, _close, self._idle)

    @contextmanager
    def transaction(self, lock: str | None) -> Iterator[Execute]:
        """Begin a transaction. Only writers with the same `lock` wait for each other."""
        idle = self._idle.setdefault(os.getpid(), [])
        try:
            connection = self._begin(idle)
            try:
                execute = partial(_execute, connection)
                if lock is not None:
                    _lock(execute, lock)
                yield execute
                connection.execute("COMMIT")
            except BaseException:
                connection.close()
                raise
        except psycopg.Error as error:
            raise StoreError(f"can't use the approvals store on PostgreSQL: {self._cause(error)}") from None
        if len(idle) < _MAX_IDLE:
            idle.append(connection)
        else:
            connection.close()

    def _begin(self, idle: list[_Connection]) -> _Connection:
        with suppress(IndexError):
            while True:
                connection = idle.pop()
                try:
                    connection.execute(_BEGIN)
                    return connection
                except psycopg.Error:  # The server has restarted, or let it go.
                    connection.close()
        connection = psycopg.connect(autocommit=True, prepare_threshold=None, **self._options)
        try:
            _set_up(connection)
            connection.execute(_BEGIN)
        except BaseException:
            connection.close()
            raise
        return connection

    def _cause(self, error: psycopg.Error) -> str:
        cause = str(error)
        if password := self._options.get("password"):
            cause = cause.replace(password, "***")
        return " ".join(cause.split())


def _read_url(url: str, settings: Settings) -> dict[str, Any]:
    """Neither the URL nor the driver's words on it are shown, since an unescaped password may be in any part."""
    problem = "store is not a valid PostgreSQL URL; in a password, write @ as %40, / as %2F and % as %25"
    try:
        options: dict[str, Any] = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        raise settings.error(problem) from None
    if "@" in options.get("host", "") + options.get("dbname", "") or options.get("port", "").strip("0123456789,"):
        raise settings.error(problem)
    return {"connect_timeout": TIMEOUT_SECONDS, "tcp_user_timeout": TIMEOUT_SECONDS * 1000, **options}


def _is_local(options: dict[str, Any]) -> bool:
    """Say whether each place that libpq might try is a socket or on loopback. It also reads the environment."""

    def option(name: str) -> str:
        return str(options.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    places = f"{option('host')},{option('hostaddr')}".split(",")
    return not option("service") and all(not place or place.startswith("/") or is_loopback(place) for place in places)


def _set_up(connection: _Connection) -> None:
    execute = partial(_execute, connection)
    connection.execute(_BEGIN)
    _lock(execute, "tables")
    found = "SELECT 1 FROM pg_class WHERE relname = 'toolhost_approvals_format' AND pg_table_is_visible(oid)"
    if not execute(found, ()):
        create_tables(execute)
    check_format(execute)
    connection.execute("COMMIT")


def _lock(execute: Execute, name: str) -> None:
    execute("SELECT pg_advisory_xact_lock(?)", [_LOCK_SPACE << 32 | zlib.crc32(name.encode())])


def _execute(connection: _Connection, statement: str, parameters: Sequence[Any]) -> list[Any]:
    cursor = connection.execute(statement.replace("?", "%s").encode(), parameters)
    return cursor.fetchall() if cursor.description else []


def _close(idle: dict[int, list[_Connection]]) -> None:
    """A forked child leaves its parent's connections alone: closing one would end it for both."""
    for connection in idle.get(os.getpid(), ()):
        connection.close()
