"""The wanted cells of some tables' rows, grouped by order. No other column goes further than this module's `add`."""

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from datetime import date, datetime
from decimal import Decimal
from functools import lru_cache, partial
from typing import Any

from toolhost import ConfigError
from toolhost_shop_analytics.database import key
from toolhost_shop_analytics.importing.currencies import mark_in_header, mark_of
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import column_key
from toolhost_shop_analytics.importing.records import plausible
from toolhost_shop_analytics.importing.sheets.notation import Moment, Notation, read_amount, read_moment
from toolhost_shop_analytics.importing.sheets.tables import Table
from toolhost_shop_analytics.importing.spill import Spill, batches
from toolhost_shop_analytics.importing.zones import settle_zone
from toolhost_shop_analytics.values import milliseconds

_PIECES = ("", "pcs", "pc", "x", "шт", "шт.")
_NOTHING = {"-", "–", "—", "n/a", "null", "none"}
_DAY_OR_MONTH_FIRST = re.compile(r"\s*\d\d?[./-]\d\d?[./-]")
_MANGLED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")


@dataclass(frozen=True)
class Layout:
    """The column of each field, and which fields are what. Rows are grouped by the first. `required` has columns."""

    columns: Mapping[str, str]
    required: tuple[str, ...]
    dates: tuple[str, ...]
    money: tuple[str, ...]
    numbers: tuple[str, ...]
    marks: Mapping[str, set[str]] = field(default_factory=dict)  # by column, the values that may undo a sale


@dataclass
class File:
    """What is known of one file. `slots` gives each field that it has a place in a kept row."""

    index: int
    name: str
    hides_errors: bool
    slots: dict[str, int]
    decimal: Notation[Decimal]
    date_order: Notation[date]
    marks: set[str] = field(default_factory=set)
    date_styles: set[bool] = field(default_factory=set)
    headers_again: list[int] = field(default_factory=list)  # their lines


class Unreadable(Exception):
    """A cell that is needed can't be read. The message is the cause, without the cell."""


class Row:
    """One row. `marks` gathers the currency signs of the cells that were read."""

    __slots__ = ("_cells", "_rows", "file", "line", "marks")

    def __init__(self, rows: "Rows", cells: tuple[Any, ...]) -> None:
        self._rows, self._cells = rows, cells
        self.file: File = rows.files[cells[1]]
        self.line: int = cells[2]
        self.marks: set[str] = set()

    @property
    def place(self) -> str:
        """Where it stands, for a message."""
        return f"line {self.line} of {self.file.name}" if len(self._rows.files) > 1 else f"line {self.line}"

    @property
    def section(self) -> int:
        """How often the header has come again above it, as it does in files that were joined, or on printed pages."""
        return bisect(self.file.headers_again, self.line)

    def text(self, field: str) -> str:
        """Give a cell as tidy text; empty if the file has no such column."""
        slot = self.file.slots.get(field)
        return "" if slot is None else cell_text(self._cells[slot])

    def cells(self, columns: Iterable[str]) -> list[tuple[str, str]]:
        """Give some columns that have rules or marks, each with its text."""
        return [(column, self.text(f"column {column}")) for column in columns]

    def currencies(self) -> set[str]:
        """Give the currencies that the row's own column, its amounts or else the header name."""
        named = self.text("currency")
        return (self.marks | {mark_of(named) or named[:10]} if named else self.marks) or self.file.marks

    def number(self, field: str, *, percent_of: Decimal | None = None) -> Decimal | None:
        """Give a number or an amount; None for an empty cell."""
        slot = self.file.slots.get(field)
        if slot is None or self._cells[slot] == "":
            return None
        readings, label = read_amount(self._cells[slot])
        number = self.file.decimal.pick(readings)
        if number is None and not self.text(field):
            return None
        if number is not None and label == "%" and percent_of is not None:
            return percent_of * number / 100
        if number is not None and label and field in self._rows.layout.money and (mark := mark_of(label)):
            self.marks.add(mark)
        elif number is None or label.casefold() not in _PIECES:
            raise self.fault("an unreadable", field)
        return number

    def needed_number(self, field: str) -> Decimal:
        """Give a number that may not be missing."""
        if (number := self.number(field)) is None:
            raise self.fault("an empty", field)
        return number

    def spare_number(self, field: str) -> Decimal | None:
        """Give a number that an order can do without. An unreadable one is reported, and taken as empty."""
        try:
            return self.number(field)
        except Unreadable as fault:
            self._rows.draft.problems.count(f"row(s) with {fault}, taken as empty", self.place)
            return None

    def time(self, field: str) -> int:
        """Give a time in Unix milliseconds."""
        readings, clock, abbreviation = read_moment(self._cells[self.file.slots[field]])
        day, draft = self.file.date_order.pick(readings), self._rows.draft
        moment = datetime.combine(day, clock, clock.tzinfo or draft.data_zone) if day else None
        if moment and abbreviation:  # it must be the zone's own, and tells the two passes of a repeated hour apart
            moment = next((each for each in (moment, moment.replace(fold=1)) if each.tzname() == abbreviation), None)
        time = plausible(milliseconds(moment)) if moment else None
        if time is None:
            raise self.fault("an unreadable" if self.text(field) else "an empty", field)
        draft.has_zoneless_times |= clock.tzinfo is None and not abbreviation
        return time

    def fault(self, kind: str, field: str) -> Unreadable:
        """Give the error for a cell, and have the import quote it."""
        column = self._rows.layout.columns[field]
        self._rows.draft.quote(column, self.text(field))
        return Unreadable(f"{kind} {column}")


class Rows:
    """Keeps rows until every file has been seen, since the last row may settle what the first one means."""

    def __init__(self, layout: Layout, draft: Draft) -> None:
        self.layout, self.draft = layout, draft
        self.files: list[File] = []
        others = {f"column {column}": column for column in (*draft.rules.columns, *layout.marks)}
        self._columns = {**layout.columns, **others}
        self._zoned: dict[object, tuple[File, Moment]] = {}  # one time for each day and offset
        self._spill = Spill(3 + len(self._columns))

    def add(self, table: Table) -> None:
        """Keep a table's rows, each as its order's number, its file, its line and its cells."""
        table.require([*self.layout.required, *self.draft.rules.columns])
        found = {field: table.position(column) for field, column in self._columns.items()}
        positions = {field: position for field, position in found.items() if position is not None}
        slots = {field: slot for slot, field in enumerate(positions, 3)}
        decimal: Notation[Decimal] = Notation("decimal", self.draft.recipe.decimal)
        date_order: Notation[date] = Notation("date-order", self.draft.recipe.date_order)
        file = File(len(self.files), table.name, table.hides_errors, slots, decimal, date_order)
        names = (table.header[positions[field]] for field in self.layout.money if field in positions)
        file.marks = {mark for name in names if (mark := mark_in_header(name))}
        self.files.append(file)
        wanted = self._wanted(file, table, list(positions.values()))
        for batch in self.draft.counted(f"Rows of {table.name}", batches(wanted), len):
            self._observe(file, batch)
            self._spill.add(batch)
        self.draft.questions += file.decimal.settle() + file.date_order.settle()
        if len(file.date_styles) > 1:
            risk = "If a spreadsheet converted only some, it may have swapped their day and month."
            self.draft.origin.remarks.append(f"{table.name} has dates of two kinds. {risk}")

    def settle_zone(self, *, are_local: bool) -> None:
        """Find the shop's zone from the times of all files."""
        days = ((file.date_order.pick(moment.readings), moment) for file, moment in self._zoned.values())
        times = [(datetime.combine(day, moment.clock), moment.abbreviation) for day, moment in days if day]
        settle_zone(self.draft, [each for each in times if 1970 < each[0].year < 2200], are_local=are_local)

    def by_order(self) -> Iterator[list[Row]]:
        """Give the rows of each number. Those with no number come together too."""
        return ([Row(self, cells) for cells in group] for group in self._spill.groups())

    def close(self) -> None:
        """Throw the rows away."""
        self._spill.close()

    def _wanted(self, file: File, table: Table, positions: list[int]) -> Iterator[list[Any]]:
        width = max(n for n, name in enumerate(table.header, 1) if name)
        own_name = column_key(table.header[positions[0]])
        last_number, last_key = None, ""
        for line, cells in table.rows:
            if len(cells) < width:
                cells += [""] * (width - len(cells))
            wanted = [cells[position] for position in positions]
            if wanted[0] != last_number:
                last_number, last_key = wanted[0], column_key(key(wanted[0]))
                if "order" in file.slots and _MANGLED.fullmatch(last_key):
                    fix = "a spreadsheet has rounded it, so import the file as it was exported"
                    raise ConfigError(f"line {line} of {table.name} has the order number {wanted[0]}; {fix}")
            if not last_key and not any(str(cell).strip() for cell in wanted):
                continue
            if last_key == own_name:
                file.headers_again.append(line)
            elif any(str(cell).strip() for cell in cells[len(table.header) :]):
                self.draft.leave_out("having more cells than the header", f"line {line} of {table.name}")
            else:
                # Rows with no number stay apart, or they would all be held at once.
                yield [last_key or f" {line}", file.index, line, *wanted]

    def _observe(self, file: File, batch: list[list[Any]]) -> None:
        for name, slot in file.slots.items():
            is_date = name in self.layout.dates
            if is_date or name in self.layout.money or name in self.layout.numbers:
                for cell in dict.fromkeys(row[slot] for row in batch):
                    describe = partial(_describe, file, batch, slot, cell)
                    if not is_date:
                        file.decimal.observe(read_amount(cell).readings, describe)
                    elif (moment := read_moment(cell)).readings:
                        days, clock, abbreviation = moment
                        file.date_order.observe(days, describe)
                        if (clock.tzinfo or abbreviation) and not self.draft.origin.timezone:
                            self._zoned[clock.tzinfo, abbreviation, *days.values()] = file, moment
                        file.date_styles.add(bool(_DAY_OR_MONTH_FIRST.match(str(cell))))


@lru_cache(maxsize=4096, typed=True)
def cell_text(cell: Any) -> str:
    """Give a cell as tidy text, which is empty if it says only N/A or the like."""
    text = " ".join(key(cell).split())
    return "" if text.casefold() in _NOTHING else text


def _describe(file: File, batch: list[list[Any]], slot: int, cell: Any) -> str:
    line = next(row[2] for row in batch if row[slot] == cell)
    return f'"{str(cell)[:40]}" on line {line} of {file.name}'
