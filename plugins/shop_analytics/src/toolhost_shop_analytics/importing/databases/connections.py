"""One read-only transaction on a source, whose rows come as they are asked for."""

import os
import sqlite3
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager
from dataclasses import dataclass
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from toolhost import ConfigError, ToolError
from toolhost.plumbing import install_command
from toolhost_shop_analytics.database import files
from toolhost_shop_analytics.importing.sources import Server

Query = tuple[list[str], Iterator[tuple[Any, ...]]]  # the names of its columns, and its rows
_CONNECT_SECONDS = 15


@dataclass
class Database:
    """A source, through its driver's cursors. All rows of one query must be read before the next."""

    cursor: Callable[[], Any]
    tables_sql: str
    quote: str
    error: type[Exception]

    def rows(self, sql: str) -> Iterator[tuple[Any, ...]]:
        """Give a query's rows, with values that SQLite could hold."""
        cursor = self.cursor()
        cursor.execute(sql)
        while batch := cursor.fetchmany(5000):
            yield from (tuple(map(_plain, row)) for row in batch)
        cursor.close()  # and not after a fault, since MySQL would first send the rest

    def tables(self) -> list[str]:
        """Name the tables and views that are in reach."""
        return [name for name, *_ in self.rows(self.tables_sql)]

    def columns(self, select: str) -> dict[str, str]:
        """Give a query's columns by their names in lower case, each quoted for SQL. No row is fetched."""
        with closing(self.cursor()) as cursor:
            cursor.execute(f"SELECT * FROM ({select}\n) AS source LIMIT 0")
            return {name.lower(): self.quoted(name) for name, *_ in cursor.description}

    def quoted(self, name: str) -> str:
        """Spell a name for SQL."""
        return f"{self.quote}{name.replace(self.quote, self.quote * 2)}{self.quote}"


@contextmanager
def connect(source: Path | Server) -> Iterator[Database]:
    """Open a source. Any fault of its own becomes an error that has no password in it."""
    if isinstance(source, Path):
        with files.read_only(source) as connection:
            connection.execute("BEGIN")
            yield Database(connection.cursor, "SELECT name FROM sqlite_master", '"', sqlite3.OperationalError)
        return
    module, package, open_server = _DRIVERS[source.kind]
    if find_spec(module) is None:
        raise ConfigError(f"this source needs a driver; install it with: {install_command(package)}")
    try:
        yield from open_server(source)
    except (import_module(module).Error, OSError) as error:
        cause = " ".join(str(error).split())
        if password := source.arguments.get("password"):
            cause = cause.replace(password, "***")
        elif "password" in cause:
            cause += ". A copy keeps no password; to refresh it, import from env:VARIABLE"
        raise ToolError(f"can't read {source.address}: {cause}") from None


def _postgresql(server: Server) -> Iterator[Database]:
    import psycopg

    given = {"dbname": server.database, "client_encoding": "UTF8", **server.arguments}
    with closing(psycopg.connect(connect_timeout=_CONNECT_SECONDS, **given)) as connection:
        connection.execute("SET TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        tables = "SELECT relname FROM pg_class WHERE pg_table_is_visible(oid)"
        # A named cursor stays on the server.
        yield Database(lambda: connection.cursor(name="toolhost"), tables, '"', psycopg.ProgrammingError)


def _mysql(server: Server) -> Iterator[Database]:
    import pymysql

    # Whatever charset the address names, the server converts its text to this one.
    given: dict[str, Any] = {**server.arguments, "database": server.database, "charset": "utf8mb4"}
    given["password"] = given.get("password", os.environ.get("MYSQL_PWD", "")).encode()
    if "ssl_ca" in given:
        given |= {"ssl_verify_cert": True, "ssl_verify_identity": True}
    # Unlike a DATETIME, a TIMESTAMP is a moment, and comes in the session's zone.
    given["conv"] = {**pymysql.converters.conversions, pymysql.FIELD_TYPE.TIMESTAMP: lambda text: f"{text}Z"}
    with pymysql.connect(connect_timeout=_CONNECT_SECONDS, init_command="SET time_zone = '+00:00'", **given) as link:
        link.query("SET SESSION TRANSACTION ISOLATION LEVEL REPEATABLE READ, READ ONLY")
        link.query("START TRANSACTION WITH CONSISTENT SNAPSHOT, READ ONLY")
        try:
            yield Database(lambda: link.cursor(pymysql.cursors.SSCursor), "SHOW TABLES", "`", pymysql.DatabaseError)
        finally:
            # PyMySQL has no public way to abandon rows, and would print a traceback when it tried to read the rest.
            if result := getattr(link, "_result", None):
                result.unbuffered_active = False


def _plain(cell: Any) -> Any:
    if cell is None or isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 2**63):
        return cell
    if isinstance(cell, bytes):  # a BIT(1), or a binary id
        return cell[0] if len(cell) == 1 else cell.hex()
    text = str(cell)
    return None if text.startswith("0000-00-00") else text  # that is MySQL's "no date"


_DRIVERS = {
    "postgresql": ("psycopg", "shop_analytics[postgres]", _postgresql),
    "mysql": ("pymysql", "shop_analytics[mysql]", _mysql),
}
