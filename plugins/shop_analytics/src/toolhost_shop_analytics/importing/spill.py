"""Bringing an order's rows together, wherever they stand in a source, in bounded memory."""

import marshal
import sqlite3
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby, islice
from operator import itemgetter
from typing import Any, TypeVar

_Row = TypeVar("_Row")
_BATCH = 5000


def scratch_database() -> sqlite3.Connection:
    """Open a database on disk that has no name, so that nothing is left of it even if the process is killed."""
    connection = sqlite3.connect("", isolation_level=None)
    connection.executescript("PRAGMA temp_store = FILE; PRAGMA journal_mode = OFF; PRAGMA cache_size = -16000")
    return connection


def batches(rows: Iterable[_Row]) -> Iterator[list[_Row]]:
    """Give rows a few thousand at a time."""
    rest = iter(rows)
    while batch := list(islice(rest, _BATCH)):
        yield batch


class Kept:
    """Rows on disk, to go through more than once. That is far quicker than reading a workbook again."""

    def __init__(self, parts: Iterable[list[Any]], scratch: sqlite3.Connection) -> None:
        self._scratch = scratch
        scratch.execute("CREATE TABLE IF NOT EXISTS kept(batch)")
        self._ids = [scratch.execute("INSERT INTO kept VALUES (?)", [marshal.dumps(part)]).lastrowid for part in parts]

    def __iter__(self) -> Iterator[Any]:
        for id in self._ids:
            (batch,) = self._scratch.execute("SELECT batch FROM kept WHERE rowid = ?", [id]).fetchone()
            yield from marshal.loads(batch)


class Spill:
    """Rows of up to `width` cells on disk. The first cell is the text that they are grouped by."""

    def __init__(self, width: int) -> None:
        self._columns = [f"c{n}" for n in range(width)]
        self._connection = scratch_database()
        self._connection.execute(f"CREATE TABLE rows({', '.join(self._columns)})")
        self._connection.execute("BEGIN")

    def add(self, rows: Sequence[Sequence[Any]]) -> None:
        """Keep rows of one length."""
        if rows:
            columns = self._columns[: len(rows[0])]
            marks = ", ".join("?" * len(columns))
            self._connection.executemany(f"INSERT INTO rows({', '.join(columns)}) VALUES ({marks})", rows)

    def groups(self) -> Iterator[list[Any]]:
        """Give each group's rows, in the order that they came in. Numbers sort as numbers, which is mostly by time."""
        rows = self._connection.execute("SELECT * FROM rows ORDER BY length(c0), c0, rowid")
        return (list(group) for _, group in groupby(rows, itemgetter(0)))

    def close(self) -> None:
        """Throw the rows away."""
        self._connection.close()
