"""A CSV file or a workbook's sheet, as a header and the rows under it."""

import csv
from collections.abc import Collection, Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Any

from toolhost import ConfigError
from toolhost_shop_analytics.importing.recipe import Recipe, column_key
from toolhost_shop_analytics.importing.sheets.workbooks import XLS, ZIP, Book, open_workbook
from toolhost_shop_analytics.importing.sources import first_bytes

_HEADER_WITHIN = 50
_MAX_HEAD_LINE = 100_000
_DELIMITERS = ",;\t|"
_Numbered = tuple[int, list[Any]]


@dataclass
class Table:
    """`rows` gives each row under the header, with its line number. A cell is text or a number."""

    name: str
    header: list[str]
    rows: Iterable[_Numbered]
    hides_errors: bool = False

    def has(self, column: str) -> bool:
        """Say whether there is such a column."""
        return column_key(column) in map(column_key, self.header)

    def require(self, columns: Iterable[str]) -> None:
        """Insist on a header that has some columns."""
        if not any(self.header):
            raise ConfigError(f"{self.name} is empty")
        if missing := [column for column in columns if not self.has(column)]:
            raise ConfigError(f"{self.name} has no column {', '.join(missing)}; {self.listing()}")

    def position(self, column: str) -> int | None:
        """Find a column. Two of one name are refused."""
        found = [n for n, name in enumerate(self.header) if column_key(name) == column_key(column)]
        if len(found) > 1:
            raise ConfigError(f"{self.name} has {len(found)} columns named {column}; rename all but one")
        return found[0] if found else None

    def listing(self) -> str:
        """Name the columns, for a message."""
        return f"its columns are: {', '.join(name[:80] for name in self.header[:100] if name) or 'none'}"


@contextmanager
def open_table(path: Path, recipe: Recipe, columns: Collection[str]) -> Iterator[Table]:
    """Open a file. Its header is the early row that has the most of `columns`."""
    wanted = set(map(column_key, columns))
    if first_bytes(path).startswith((ZIP, XLS)):
        with open_workbook(path) as book:
            yield _workbook_table(path.name, book, recipe.sheet, wanted)
        return
    encoding = recipe.encoding or "utf-8-sig"
    try:
        "".encode(encoding)
    except LookupError:
        raise ConfigError(f"there is no encoding {encoding}; try cp1251, cp1252 or utf-16") from None
    try:
        with path.open(encoding=encoding) as file:
            head = [file.readline(_MAX_HEAD_LINE) for _ in range(_HEADER_WITHIN)]
            if "\0" in "".join(head):
                raise ConfigError(f"{path.name} has NUL characters; if it is text at all, try --encoding utf-16-le")
            delimiter = max(_DELIMITERS, key=lambda mark: _best_row(_loosely(head, mark), wanted)[0])
            above = _best_row(_loosely(head, delimiter), wanted)[1] - 1
            file.seek(0)
            rows = _csv_rows(path.name, islice(file, above, None), delimiter, above)
            yield _table(path.name, rows)
    except UnicodeError:
        raise ConfigError(
            f"{path.name} is not {recipe.encoding or 'UTF-8'} text; save it as UTF-8, or name its encoding, "
            "as in --encoding cp1251, cp1252 or utf-16"
        ) from None
    except OSError as error:
        raise ConfigError(f"can't read {path}: {error.strerror}") from None


def _table(name: str, rows: Iterator[_Numbered]) -> Table:
    _, header = next(rows, (0, []))
    return Table(name, [" ".join(str(cell).split()) for cell in header], rows)


def _best_row(rows: Iterable[_Numbered], wanted: set[str]) -> tuple[tuple[int, int], int]:
    """Give the score and the line of the likeliest header: the first with the most wanted names, then words."""
    best = (0, 0), 1
    for line, cells in rows:
        names = {column_key(cell) for cell in cells}
        found = len(names & wanted)  # one alone may be a title, or a row that starts with "Total"
        score = found if found > 1 else 0, sum(any(map(str.isalpha, name)) for name in names)
        if score > best[0]:
            best = score, line
    return best


def _loosely(lines: list[str], delimiter: str) -> Iterator[_Numbered]:
    """Split lines that may be titles, and so may have stray quotes. A header's cell may hold a line break."""
    for start in range(len(lines)):
        try:
            yield start + 1, next(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True))
        except csv.Error:
            continue


def _csv_rows(name: str, lines: Iterable[str], delimiter: str, above: int) -> Iterator[_Numbered]:
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True, strict=True)
    line = above + 1
    try:
        for cells in reader:
            yield line, cells
            line = above + reader.line_num + 1
    except csv.Error as error:
        raise ConfigError(f"{name} is not sound CSV from line {line} on ({error}); check the quotes there") from None


def _workbook_table(file: str, book: Book, sheet: str | None, wanted: set[str]) -> Table:
    names = [name for name, is_visible in book.sheets.items() if is_visible]
    if sheet is not None:
        names = [name for name in book.sheets if column_key(name) == column_key(sheet)]
    if not names:
        raise ConfigError(f"{file} has no such sheet; give one of these as --sheet: {', '.join(book.sheets)}")
    headers = {name: _best_row(islice(book.rows(name), _HEADER_WITHIN), wanted) for name in names}
    best = max(names, key=lambda name: headers[name][0])
    (most_found, _), header_line = headers[best]
    alike = [name for name, ((found, _), _) in headers.items() if found >= max(most_found - 1, 3)]
    if len(alike) > 1:
        raise ConfigError(f"{file} has orders on several sheets; give one as --sheet: {', '.join(alike)}")
    table = _table(file, (row for row in book.rows(best) if row[0] >= header_line))
    # A cell beside the table is somebody's note. In CSV, it would be the sign of a stray separator.
    table.rows = ((line, cells[: len(table.header)]) for line, cells in table.rows)
    table.hides_errors = book.hides_errors
    return table
