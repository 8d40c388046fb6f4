"""Every source's rows wait in one table on disk, and come back order by order. That bounds an import's memory."""

import re
import sqlite3
from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal
from itertools import groupby
from operator import itemgetter
from typing import Any, TypeVar

import click

from toolhost import safe_text
from toolhost_shop_analytics.database import key
from toolhost_shop_analytics.importing.draft import DAY, Draft
from toolhost_shop_analytics.importing.words import currency_of
from toolhost_shop_analytics.values import read_number, read_time

_Step = TypeVar("_Step")
_ZONELESS = re.compile(r"\d{4}-\d\d-\d\d([ T][\d:.]+)?")
_PLAUSIBLE = range(2 * DAY, 84_000 * DAY)  # programs write 1899, 1970 or 9999 for "no date"
_MAX_QUOTES = 3


class Stage:
    """The table. Each row has a part, such as its file, and a line. A column that its part lacks is NULL."""

    def __init__(self, connection: sqlite3.Connection) -> None:
        self._connection = connection
        self._columns: dict[str, str] = {}
        connection.execute("CREATE TEMP TABLE stage(part, line)")
        connection.execute("CREATE INDEX stage_part ON stage(part)")

    def add(self, title: str, names: Sequence[str], rows: Iterable[Sequence[Any]]) -> None:
        """Keep rows, each as its part, its line, and a cell for each name."""
        for name in names:
            if name not in self._columns:
                self._columns[name] = f"c{len(self._columns)}"
                self._connection.execute(f"ALTER TABLE stage ADD {self._columns[name]}")
        columns = ["part", "line", *(self._columns[name] for name in names)]
        sql = f"INSERT INTO stage({', '.join(columns)}) VALUES (?{', ?' * (len(columns) - 1)})"
        self._connection.executemany(sql, _counted(f"Rows of {title}", rows))

    def select(self, sql: str, name: str) -> Iterator[Any]:
        """Run a query in which {0} stands for a column."""
        return self._connection.execute(sql.format(self._columns.get(name, "NULL")))

    def groups(self, names: Sequence[str], spell: Callable[[Any], str]) -> Iterator[list[Any]]:
        """Give together the rows whose first name's cells are spelt alike. Each is its group, part, line and cells."""
        # Padded numbers sort as numbers, which is mostly by time. Rows with none stay apart, and are not held at once.
        self._connection.create_function("spell", 1, lambda cell: spell(cell).rjust(20) if cell != "" else None)
        columns = [self._columns.get(name, "NULL") for name in names]
        sql = f"SELECT coalesce(spell({columns[0]}), rowid), part, line, {', '.join(columns)} FROM stage"
        rows = _counted("Rows read", self._connection.execute(f"{sql} ORDER BY 1, rowid"))
        return (list(group) for _, group in groupby(rows, itemgetter(0)))


class Unreadable(Exception):
    """A cell that is needed can't be read. The message is the cause, without the cell."""


@dataclass(slots=True)
class Row:
    """One row's cells by their fields, read as a database has them. `place` says where it stands."""

    draft: Draft
    cells: Mapping[str, Any]
    place: str

    def column(self, field: str) -> str:
        """Give the source's name for a field."""
        return field

    def text(self, field: str) -> str:
        """Give a cell as text; empty if there is none."""
        cell = self.cells.get(field)
        return "" if cell is None else key(cell).strip()

    def number(self, field: str) -> Decimal | None:
        """Give a number; None for an empty cell."""
        number = read_number(self.cells.get(field))
        if number is None and self.text(field):
            raise self.fault(field)
        return number

    def needed_number(self, field: str) -> Decimal:
        """Give a number that may not be missing."""
        if (number := self.number(field)) is None:
            raise self.fault(field)
        return number

    def spare_number(self, field: str) -> Decimal | None:
        """Give a number that an order can do without. An unreadable one is reported, and taken as empty."""
        try:
            return self.number(field)
        except Unreadable as fault:
            self.draft.problems.count(f"row(s) with {fault}, taken as empty", self.place)
            return None

    def time(self, field: str) -> int:
        """Give a time in Unix milliseconds."""
        time, has_zone = self._read_time(field)
        if time is None or time not in _PLAUSIBLE:
            raise self.fault(field)
        self.draft.has_zoneless_times |= not has_zone
        # Only from 10:00 to 11:00 in UTC is it the same day in Honolulu and in Auckland's summer.
        self.draft.needs_zone |= bool(has_zone or self.draft.data_zone) and time % DAY // 3_600_000 != 10
        return time

    def currencies(self) -> set[str]:
        """Give the currencies that it names."""
        named = self.text("currency")
        return {currency_of(named) or named[:10]} if named else set()

    def fault(self, field: str) -> Unreadable:
        """Give the error for a cell, and have the import quote it."""
        column, text = self.column(field), self.text(field)
        if text and len(self.draft.quotes[column]) < _MAX_QUOTES:
            self.draft.quotes[column][f'"{text[:60]}"'] = None
        return Unreadable(f"an {'unreadable' if text else 'empty'} {column}")

    def _read_time(self, field: str) -> tuple[int | None, bool]:
        time = read_time(self.cells[field], self.draft.data_zone or self.draft.zone)
        return time, not _ZONELESS.fullmatch(self.text(field))


def _counted(title: str, steps: Iterable[_Step]) -> Iterator[_Step]:
    """Show on standard error that a long import is alive."""
    for count, step in enumerate(steps, 1):
        yield step
        if count == 10_000 or count % 100_000 == 0:
            click.echo(f"{safe_text(title)}: {count:,}", err=True)
