"""One read-only transaction on a source, whose rows come as they are asked for."""

import os
import sqlite3
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toolhost import ConfigError, ToolError, install_command
from toolhost_shop_analytics.database import files
from toolhost_shop_analytics.importing.sources import Server

_CONNECT_SECONDS = 15
_ROWS_AT_ONCE = 5000
_Result = tuple[list[str], Iterator[Sequence[Any]]]


@dataclass
class Database:
    """`run` gives a query's column names and its rows, all of which must be read before the next query."""

    run: Callable[[str], _Result]
    tables_sql: str
    quote: str
    error: type[Exception]

    def all(self, sql: str) -> list[Sequence[Any]]:
        """Give all rows of a small query."""
        return list(self.run(sql)[1])

    def tables(self) -> list[str]:
        """Name the tables and views that are in reach."""
        return [name for name, *_ in self.all(self.tables_sql)]

    def columns(self, select: str) -> dict[str, str]:
        """Give a query's columns by their names in lower case, each quoted for SQL. No row is fetched."""
        names, rows = self.run(f"SELECT * FROM ({select}\n) AS source LIMIT 0")
        list(rows)
        return {name.lower(): self.quoted(name) for name in names}

    def quoted(self, name: str) -> str:
        """Spell a name for SQL."""
        return f"{self.quote}{name.replace(self.quote, self.quote * 2)}{self.quote}"


def connect(source: Path | Server) -> AbstractContextManager[Database]:
    """Open a source. Any fault of its own becomes an error that has no password in it."""
    if isinstance(source, Path):
        return _sqlite(source)
    return _postgresql(source) if source.kind == "postgresql" else _mysql(source)


@contextmanager
def _sqlite(path: Path) -> Iterator[Database]:
    def run(sql: str) -> _Result:
        cursor = connection.execute(sql)
        return [column[0] for column in cursor.description], cursor

    with files.read_only(path) as connection:
        connection.execute("BEGIN")
        yield Database(run, "SELECT name FROM sqlite_master", '"', sqlite3.OperationalError)


@contextmanager
def _postgresql(server: Server) -> Iterator[Database]:
    _require("psycopg", "psycopg[binary]")
    import psycopg

    def run(sql: str) -> _Result:
        cursor = connection.cursor(name="toolhost")  # a named cursor stays on the server
        cursor.itersize = _ROWS_AT_ONCE
        try:
            cursor.execute(sql.encode())
        except psycopg.Error:
            cursor.close()
            raise

        def rows() -> Iterator[Sequence[Any]]:
            with cursor:
                yield from cursor

        return [column.name for column in cursor.description or ()], rows()

    given: dict[str, Any] = {"user": server.user, "password": server.password, "host": server.host, "port": server.port}
    given = {name: value for name, value in given.items() if value} | server.options
    with _explained(server, psycopg.Error):
        connection = psycopg.connect(
            dbname=server.database, connect_timeout=_CONNECT_SECONDS, client_encoding="UTF8", **given
        )
        try:
            connection.read_only = True
            connection.isolation_level = psycopg.IsolationLevel.REPEATABLE_READ
            tables = "SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)"
            yield Database(run, tables, '"', psycopg.ProgrammingError)
        finally:
            connection.close()


@contextmanager
def _mysql(server: Server) -> Iterator[Database]:
    _require("pymysql", "PyMySQL[rsa]")
    import pymysql
    from pymysql.constants import FIELD_TYPE

    def run(sql: str) -> _Result:
        cursor = connection.cursor(pymysql.cursors.SSCursor)
        cursor.execute(sql)
        return [column[0] for column in cursor.description], iter(cursor.fetchone, None)

    def timestamp(text: str) -> datetime | str:
        """Unlike a DATETIME, a TIMESTAMP is a moment, and comes in the session's zone."""
        moment = pymysql.converters.convert_datetime(text)
        return moment.replace(tzinfo=UTC) if isinstance(moment, datetime) else text

    given: dict[str, Any] = dict(server.options)
    if "ssl_ca" in given:
        given |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    if given.setdefault("charset", "utf8mb4") not in ("utf8mb4", "utf8", "latin1", "cp1251"):
        raise ConfigError("leave charset out of the address; the server converts its text itself")
    with _explained(server, pymysql.Error, OSError):
        connection = pymysql.connect(
            user=server.user or None,
            password=(server.password or os.environ.get("MYSQL_PWD", "")).encode(),
            host=server.host or None,
            port=server.port or 3306,
            database=server.database,
            connect_timeout=_CONNECT_SECONDS,
            conv={**pymysql.converters.conversions, FIELD_TYPE.TIMESTAMP: timestamp},
            **given,
        )
        try:
            with connection.cursor() as cursor:
                cursor.execute("SET time_zone = '+00:00'")
                cursor.execute("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
                cursor.execute("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
            yield Database(run, "SHOW TABLES", "`", pymysql.DatabaseError)
        finally:
            # PyMySQL has no public way to abandon rows, and would print a traceback when it tried to read the rest.
            if result := getattr(connection, "_result", None):
                result.unbuffered_active = False
            if connection.open:
                connection.close()


def _require(module: str, package: str) -> None:
    if find_spec(module) is None:
        raise ConfigError(f"this source needs a driver; install it with: {install_command(package)}")


@contextmanager
def _explained(server: Server, *errors: type[Exception]) -> Iterator[None]:
    try:
        yield
    except errors as error:
        cause = " ".join(str(error).split())
        if server.password:
            cause = cause.replace(server.password, "***")
        elif "password" in cause:
            cause += ". A copy keeps no password; to refresh it, import from env:VARIABLE"
        raise ToolError(f"can't read {server}: {cause}") from None
