"""A CSV file or a workbook's sheet, as a header and the rows under it."""

import csv
import zlib
from collections.abc import Collection, Iterable, Iterator
from contextlib import closing, contextmanager, suppress
from itertools import islice
from pathlib import Path
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile

from toolhost import ConfigError
from toolhost_shop_analytics.importing.recipe import Recipe, column_key
from toolhost_shop_analytics.importing.sheets.workbooks import XLS, ZIP, open_workbook
from toolhost_shop_analytics.importing.sheets.workbooks.book import Book, Rows
from toolhost_shop_analytics.importing.sources import starts_with

_HEADER_WITHIN = 50
_MAX_HEAD_LINE = 100_000
# A ZIP archive that is encrypted, or packed in an unknown way, raises RuntimeError.
_FAULTS = (BadZipFile, zlib.error, EOFError, ParseError, RuntimeError, KeyError, ValueError, OSError)


class Table:
    """`rows` gives each row under the header, with its line number. A cell is text or a number."""

    def __init__(self, name: str, rows: Rows, book: Book | None = None) -> None:
        _, header = next(rows, (0, []))
        self.name, self.rows, self.book = name, rows, book
        self.header = [" ".join(str(cell).split()) for cell in header]
        self.keys = list(map(column_key, self.header))
        self.listing = f"its columns are: {', '.join(name[:80] for name in self.header[:100] if name)}"
        if not any(self.keys):
            raise ConfigError(f"{name} is empty")

    def has(self, column: str) -> bool:
        """Say whether there is such a column."""
        return column_key(column) in self.keys

    def currencies(self, columns: Iterable[str]) -> set[str]:
        """Give the currencies that the formats of some columns' cells show, once the rows have been read."""
        shown = self.book.currencies if self.book else {}
        keys = set(map(column_key, columns))
        return {each for place, key in enumerate(self.keys) if key in keys for each in shown.get(place, ())}

    def require(self, columns: Iterable[str]) -> None:
        """Insist on some columns."""
        if missing := [column for column in columns if not self.has(column)]:
            raise ConfigError(f"{self.name} has no column {', '.join(missing)}; {self.listing}")


@contextmanager
def open_table(path: Path, recipe: Recipe, columns: Collection[str]) -> Iterator[Table]:
    """Open a file. Its header is the early row that has the most of `columns`."""
    open_as = _workbook if starts_with(path, ZIP, XLS) else _csv
    yield from open_as(path, recipe, set(map(column_key, columns)))


def _csv(path: Path, recipe: Recipe, wanted: set[str]) -> Iterator[Table]:
    try:
        file = path.open(encoding=recipe.encoding or "utf-8-sig")
    except LookupError:
        raise ConfigError(f"there is no encoding {recipe.encoding}; try cp1251, cp1252 or utf-16") from None
    try:
        with file:
            head = [file.readline(_MAX_HEAD_LINE) for _ in range(_HEADER_WITHIN)]
            if "\0" in "".join(head):
                raise UnicodeError
            headers = {delimiter: _likeliest_header(_loosely(head, delimiter), wanted) for delimiter in ",;\t|"}
            delimiter = max(headers, key=lambda each: headers[each][0])
            file.seek(0)
            yield Table(path.name, _csv_rows(path.name, file, delimiter, headers[delimiter][1]))
    except UnicodeError:
        fix = "save it as UTF-8, or name its encoding, as in --encoding cp1251, cp1252, utf-16 or utf-16-le"
        raise ConfigError(f"{path.name} is not {recipe.encoding or 'UTF-8'} text; {fix}") from None
    except OSError as error:
        raise ConfigError(f"can't read {path}: {error.strerror}") from None


def _loosely(lines: list[str], delimiter: str) -> Rows:
    """Split lines that may be titles, and so may have stray quotes. A header's cell may hold a line break."""
    for start in range(len(lines)):
        with suppress(csv.Error):
            yield start + 1, next(csv.reader(lines[start:], delimiter=delimiter, skipinitialspace=True))


def _csv_rows(name: str, lines: Iterable[str], delimiter: str, first: int) -> Rows:
    # Without `strict`, a quote that is never closed would swallow the rows after it.
    reader = csv.reader(islice(lines, first - 1, None), delimiter=delimiter, skipinitialspace=True, strict=True)
    line = first
    try:
        for cells in reader:
            yield line, cells
            line = first + reader.line_num
    except csv.Error as error:
        raise ConfigError(f"{name} is not sound CSV from line {line} on ({error}); check the quotes there") from None


def _workbook(path: Path, recipe: Recipe, wanted: set[str]) -> Iterator[Table]:
    try:
        with closing(open_workbook(path)) as book:
            names = [name for name, is_visible in book.sheets.items() if is_visible]
            if recipe.sheet is not None:
                names = [name for name in book.sheets if column_key(name) == column_key(recipe.sheet)]
            if not names:
                raise ConfigError(f"{path.name} has no such sheet; give one as --sheet: {', '.join(book.sheets)}")
            headers = {name: _likeliest_header(book.rows(name), wanted) for name in names}
            best = max(names, key=lambda name: headers[name][0])
            (most_found, _), header_line = headers[best]
            alike = [name for name, ((found, _), _) in headers.items() if found >= max(most_found - 1, 3)]
            if len(alike) > 1:
                raise ConfigError(f"{path.name} has orders on several sheets; give one as --sheet: {', '.join(alike)}")
            yield Table(path.name, (row for row in book.rows(best) if row[0] >= header_line), book)
    except ConfigError:
        raise
    except _FAULTS as error:
        fix = "unpack it if it is a ZIP archive, or save it again with no password"
        raise ConfigError(f"{path.name} can't be read as a workbook ({error}); {fix}") from None


def _likeliest_header(rows: Rows, wanted: set[str]) -> tuple[tuple[int, int], int]:
    """Give the score and the line of the first row with the most wanted names, and then the most words."""
    best = (0, 0), 1
    for line, cells in islice(rows, _HEADER_WITHIN):
        names = set(map(column_key, cells))
        found = len(names & wanted)  # one alone may be a title, or a row that starts with "Total"
        score = found if found > 1 else 0, sum(any(map(str.isalpha, name)) for name in names)
        if score > best[0]:
            best = score, line
    return best
