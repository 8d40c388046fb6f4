"""Some files as one sheet. Rows are read once all are staged, since the last one may settle what the first means."""

import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass
from datetime import datetime
from decimal import Decimal
from functools import lru_cache
from typing import Any, TypeVar

from toolhost import ConfigError
from toolhost_shop_analytics.database import key
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import column_key
from toolhost_shop_analytics.importing.rows import Row, Stage, Unreadable
from toolhost_shop_analytics.importing.sheets.notation import Amount, Moment, read_amount, read_moment
from toolhost_shop_analytics.importing.sheets.tables import Table
from toolhost_shop_analytics.importing.words import currencies_in, currency_of, may_be
from toolhost_shop_analytics.importing.zones import settle_zone
from toolhost_shop_analytics.values import milliseconds

_Value = TypeVar("_Value")
_SECTION = "(section)"  # a staged column: how often the header has come again, as in files that were joined
_PIECES = ("", "pcs", "pc", "x", "шт", "шт.")
_NOTHING = {"-", "–", "—", "n/a", "null", "none"}
_MANGLED = re.compile(r"\d([.,]\d+)?[eE]\+\d+")
_MIXED_DATES = """SELECT part FROM stage WHERE {0} GLOB '[0-9]*'
    GROUP BY part HAVING count(DISTINCT {0} GLOB '[0-9][0-9][0-9][0-9]*') > 1"""


class Sheet:
    """`columns` names the column of each field that is read. A row's part is the index of its file in `tables`."""

    def __init__(self, draft: Draft) -> None:
        self.stage, self._draft = Stage(draft.connection), draft
        self.tables: list[Table] = []
        self.columns: dict[str, str] = {}
        self.currencies: set[str] = set()  # those that the header or the cells' formats name
        self._notations: dict[tuple[int, str], str] = {}

    def add(self, table: Table, columns: Iterable[str]) -> None:
        """Stage some columns of a file. No other goes further than this."""
        keys = [key for key in dict.fromkeys(map(column_key, columns)) if key and key in table.keys]
        self.stage.add(table.name, [_SECTION, *keys], self._records(table, list(map(table.keys.index, keys))))
        self.tables.append(table)

    def require(self, columns: Collection[str]) -> None:
        """Insist that every file has some columns, and those that rules name."""
        for table in self.tables:
            table.require([*columns, *self._draft.rules.columns])

    def choose(self, columns: Mapping[str, str], dates: Collection[str], numbers: Collection[str]) -> None:
        """Say which fields to read, and find how each file spells their dates and numbers."""
        ruled = {f"column {name}": name for name in self._draft.rules.columns}
        self.columns = {**columns, **ruled, "section": _SECTION}
        amounts = [columns[field] for field in numbers if field != "quantity"]
        shown = sorted({each for table in self.tables for each in table.currencies(amounts)})
        if shown and "currency" not in columns and not any(all(may_be(each, one) for each in shown) for one in shown):
            fix = "give each row's in a column, and name that with --map currency=COLUMN"
            raise ConfigError(f"the cells' formats show several currencies: {', '.join(shown[:10])}; {fix}")
        self.currencies = currencies_in(" ".join([*(columns[field] for field in numbers), *shown]))
        for file, table in enumerate(self.tables):
            for name in self.columns.values():
                if (count := table.keys.count(column_key(name))) > 1:
                    raise ConfigError(f"{table.name} has {count} columns named {name}; rename all but one")
            self._settle(file, "decimal", numbers, read_amount)
            self._settle(file, "date-order", dates, read_moment)
        for field in dates:
            if list(self.stage.select(_MIXED_DATES, column_key(columns[field]))):
                risk = "If a spreadsheet converted only some, it may have swapped their day and month."
                self._draft.origin.remarks.append(f"{columns[field]} has dates of two kinds. {risk}")

    def settle_zone(self, dates: Collection[str], *, are_local: bool) -> None:
        """Find the shop's zone, unless it was given or the times have none."""
        if self._draft.origin.timezone:
            return
        times = {}  # one for each day and offset
        for file in range(len(self.tables)):
            for cell, _ in self._cells(file, dates):
                days, clock, abbreviation = read_moment(cell)
                day = self.pick(file, "date-order", days)
                if day and 1970 < day.year < 2200 and (clock.tzinfo or abbreviation or self._draft.data_zone):
                    times[day, clock.tzinfo, abbreviation] = datetime.combine(day, clock), abbreviation
        if times:
            settle_zone(self._draft, times.values(), are_local=are_local)

    def pick(self, file: int, option: str, readings: Mapping[str, _Value]) -> _Value | None:
        """Give a cell's meaning in its file's notation; None if it has none."""
        notation = self._notations.get((file, option))
        return readings.get(notation) if notation else next(iter(readings.values()), None)

    def groups(self) -> Iterator[list["SheetRow"]]:
        """Give together the rows that agree in the first field."""
        for group in self.stage.groups(list(map(column_key, self.columns.values())), column_key):
            rows = [self._row(*cells) for cells in group]
            if _MANGLED.fullmatch(number := rows[0].text("order")):
                fix = "a spreadsheet has rounded it, so import the file as it was exported"
                raise ConfigError(f"{rows[0].place} has the order number {number}; {fix}")
            yield rows

    def _row(self, _: object, file: int, line: int, *cells: Any) -> "SheetRow":
        place = f"line {line} of {self.tables[file].name}" if len(self.tables) > 1 else f"line {line}"
        return SheetRow(self._draft, dict(zip(self.columns, cells, strict=True)), place, self, file, line, set())

    def _records(self, table: Table, positions: list[int]) -> Iterator[list[Any]]:
        section, width, names = 0, len(table.keys), set(table.keys) - {""}
        for line, cells in table.rows:
            cells += [""] * (width - len(cells))
            wanted = [cells[position] for position in positions]
            if not any(wanted):
                continue
            if column_key(wanted[0]) in names and len(names.intersection(map(column_key, cells))) * 2 > len(names):
                section += 1
            elif not table.book and "".join(cells[width:]).strip():  # in a workbook, that is somebody's note
                self._draft.leave_out("having more cells than the header", f"line {line} of {table.name}")
            else:
                yield [len(self.tables), line, section, *wanted]

    def _cells(self, file: int, fields: Iterable[str]) -> Iterator[tuple[Any, int]]:
        """Give each value that some fields have in a file, with its first line."""
        sql = f"SELECT {{0}}, min(line) FROM stage WHERE part = {file} AND {{0}} <> '' GROUP BY 1 ORDER BY 2"
        for field in fields:
            yield from self.stage.select(sql, column_key(self.columns[field]))

    def _settle(self, file: int, option: str, fields: Iterable[str], read: Callable[[Any], Amount | Moment]) -> None:
        """All cells are evidence of a notation, and an option overrules them. Ask if a cell still has two meanings."""
        if given := dict(self._draft.recipe.options()).get(option):
            self._notations[file, option] = given
            return
        possible, ambiguous = None, None
        for cell, line in self._cells(file, fields):
            if readings := read(cell).readings:
                possible = set(readings) if possible is None else possible.intersection(readings)
            if not ambiguous and len(set(readings.values())) > 1:
                ambiguous = f'"{str(cell)[:40]}" on line {line} of {self.tables[file].name}', readings
        if possible and len(possible) == 1:
            self._notations[file, option] = possible.pop()
        elif ambiguous:
            choices = {f"It is {value}": [(option, name)] for name, value in ambiguous[1].items()}
            self._draft.questions[f"{ambiguous[0]} is ambiguous, and the other rows don't settle it."] = choices


@dataclass(slots=True)
class SheetRow(Row):
    """A row whose cells are read as people write them. `signs` gathers the currencies of those that were read."""

    sheet: Sheet
    file: int
    line: int
    signs: set[str]

    def column(self, field: str) -> str:
        """Give the sheet's name for a field."""
        return self.sheet.columns[field]

    def has(self, field: str) -> bool:
        """Say whether its file has a field."""
        return self.cells.get(field) is not None

    def text(self, field: str) -> str:
        """Give a cell as tidy text."""
        return cell_text(self.cells.get(field))

    def ruled(self) -> list[tuple[str, str]]:
        """Give the columns that rules name, each with its text."""
        return [(name, self.text(f"column {name}")) for name in self.draft.rules.columns]

    def number(self, field: str) -> Decimal | None:
        """Give a quantity, an amount or a discount in percent; None for an empty cell."""
        if not self.text(field):
            return None
        readings, label = read_amount(self.cells[field])
        number = self.sheet.pick(self.file, "decimal", readings)
        if number is not None and label and field != "quantity" and (sign := currency_of(label)):
            self.signs.add(sign)
        elif number is None or not (label.casefold() in _PIECES or (field, label) == ("discount", "%")):
            raise self.fault(field)
        return number

    def currencies(self) -> set[str]:
        """Give the currencies that its own column, its amounts or else the header name."""
        return Row.currencies(self) | self.signs or self.sheet.currencies

    def _read_time(self, field: str) -> tuple[int | None, bool]:
        days, clock, abbreviation = read_moment(self.cells[field])
        day, zone = self.sheet.pick(self.file, "date-order", days), self.draft.data_zone or self.draft.zone
        moment = datetime.combine(day, clock, clock.tzinfo or zone) if day else None
        if moment and abbreviation:  # it must be the zone's own, and tells the two passes of a repeated hour apart
            moment = next((each for each in (moment, moment.replace(fold=1)) if each.tzname() == abbreviation), None)
            if moment is None:
                raise Unreadable(f"a time in {abbreviation}, which {zone} is not; name its zone as --data-timezone")
        return milliseconds(moment) if moment else None, bool(clock.tzinfo or abbreviation)


@lru_cache(maxsize=4096, typed=True)
def cell_text(cell: Any) -> str:
    """Give a cell as tidy text, which is empty if it says only N/A or the like."""
    text = " ".join(key(cell).split())
    return "" if text.casefold() in _NOTHING else text
