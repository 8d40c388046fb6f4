"""An xlsx workbook of any size, or a small one in another format. `sheets` tells whether each sheet is visible."""

import posixpath
import re
import sqlite3
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from python_calamine import CalamineWorkbook, SheetVisibleEnum

from toolhost import ConfigError
from toolhost_shop_analytics.importing.sources import starts_with
from toolhost_shop_analytics.importing.words import currencies_in_format

Rows = Iterator[tuple[int, list[Any]]]  # each with its line. A cell is text or a number, and a date is ISO text
ZIP, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MAX_WHOLE_MB = 20
_DATE_FORMATS = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59)}  # the built-in ones
_LITERALS_IN_A_FORMAT = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_ESCAPED_CHARACTER = re.compile(r"_x(00[0-9A-F]{2})_")


class Xlsx:
    """Reads a row at a time, with shared text on disk. The libraries hold a whole sheet, or all its text, in memory."""

    def __init__(self, path: Path, members: list[str]) -> None:
        self._path, self._members = path, {name.lower(): name for name in members}  # 1C spells them in another case
        relations = [each.attrib for each in self._elements("_rels/workbook.xml.rels", "Relationship")]
        self._parts = {each["Id"]: each["Target"] for each in relations}
        by_kind = {posixpath.basename(each["Type"]): each["Target"] for each in relations}
        sheets = [{_local(k): v for k, v in each.items()} for each in self._elements("workbook.xml", "sheet")]
        self.sheets = {each["name"]: each.get("state", "visible") == "visible" for each in sheets}
        self._ids = {each["name"]: each.get("id", "") for each in sheets}
        is_1904 = any(each.get("date1904") in ("1", "true") for each in self._elements("workbook.xml", "workbookPr"))
        self._epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
        self._date_styles, self._currency_styles = self._read_styles(by_kind.get("styles", ""))
        self.currencies: defaultdict[int, set[str]] = defaultdict(set)  # by column, in the sheet that was last read
        self._strings = sqlite3.connect("")
        self._strings.executescript("PRAGMA temp_store = FILE; CREATE TABLE strings(text)")
        shared = self._elements(by_kind.get("sharedStrings", ""), "si")
        self._strings.executemany("INSERT INTO strings VALUES (?)", ([_text(each)] for each in shared))

    def rows(self, sheet: str) -> Rows:
        """Give each row that a sheet stores."""
        line = 0
        self.currencies.clear()
        for row in self._elements(self._parts.get(self._ids[sheet], ""), "row"):
            line, namespace = int(row.get("r", line + 1)), row.tag.removesuffix("row")
            cells: list[Any] = []
            for cell in row.findall(f"{namespace}c"):
                cells += [""] * (_column(cell.get("r", "").rstrip("0123456789")) - len(cells) - 1)
                cells.append(self._value(cell, namespace))
                if (named := self._currency_styles.get(cell.get("s", "0"))) and cells[-1] and cell.get("t", "n") == "n":
                    self.currencies[len(cells) - 1] |= named
            yield line, cells

    def close(self) -> None:
        """Throw the shared text away."""
        self._strings.close()

    def _value(self, cell: Element, namespace: str) -> Any:
        kind, value = cell.get("t", "n"), cell.findtext(f"{namespace}v", "")
        if kind == "inlineStr":
            return "".join(map(_text, cell.findall(f"{namespace}is"))) or value
        if not value or kind not in ("n", "s", "b"):
            return value
        if kind == "s":
            [(text,)] = self._strings.execute("SELECT text FROM strings WHERE rowid = ? + 1", [value])
            return text
        if kind == "b":
            return str(value == "1")
        if cell.get("s", "0") not in self._date_styles:
            return int(value) if value.isdecimal() and len(value) < 19 else float(value)
        days = float(value)
        return str(self._epoch + timedelta(milliseconds=round(days * 86_400_000))) if abs(days) < 5e5 else "#VALUE!"

    def _read_styles(self, part: str) -> tuple[set[str], dict[str, set[str]]]:
        """Give the styles of dates, and each style's currencies. Only its cell's format tells what a number is."""
        is_date, currencies = dict.fromkeys(map(str, _DATE_FORMATS), True), {}
        for each in (each for formats in self._elements(part, "numFmts") for each in formats):
            code = _LITERALS_IN_A_FORMAT.sub("", each.get("formatCode", "")).lower()
            is_date[each.get("numFmtId", "")] = bool(re.search("[dmyhs]", code)) and not re.search("#|^0", code)
            currencies[each.get("numFmtId", "")] = currencies_in_format(each.get("formatCode", ""))
        ids = [style.get("numFmtId", "") for styles in self._elements(part, "cellXfs") for style in styles]
        dates = {str(n) for n, id in enumerate(ids) if is_date.get(id)}
        return dates, {str(n): currencies[id] for n, id in enumerate(ids) if id in currencies}

    def _elements(self, part: str, name: str) -> Iterator[Element]:
        """Give a part's elements of one name, and forget each afterwards. Nothing after their parent is read."""
        member = self._members.get(posixpath.normpath(posixpath.join("/xl", part)).lstrip("/").lower())
        if member is None:
            return
        parents: list[Element] = []
        holder = None
        with ZipFile(self._path) as archive, archive.open(member) as file:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start":
                    parents.append(element)
                elif parents.pop() is holder:
                    return
                elif parents and _local(element.tag) == name:
                    holder = parents[-1]
                    yield element
                    holder.remove(element)


class SmallBook:
    """Reads xls, xlsb or ods, whole. A cell such as #REF! comes as an empty one."""

    def __init__(self, path: Path) -> None:
        with path.open("rb") as file:
            self._book = CalamineWorkbook.from_filelike(file)
        self.sheets = {each.name: each.visible == SheetVisibleEnum.Visible for each in self._book.sheets_metadata}
        self.close = self._book.close

    def rows(self, sheet: str) -> Rows:
        """Give a sheet's rows."""
        page = self._book.get_sheet_by_name(sheet)
        for line, cells in enumerate(page.iter_rows() if page.start else (), 1):
            yield line, [cell if type(cell) in (float, int) else str(cell) for cell in cells]


def open_workbook(path: Path) -> Xlsx | SmallBook:
    """Open a workbook by its contents."""
    size = path.stat().st_size
    if starts_with(path, ZIP):
        with ZipFile(path) as archive:
            if "xl/workbook.xml" in archive.namelist():
                return Xlsx(path, archive.namelist())
            size = sum(member.file_size for member in archive.infolist())
    if size > _MAX_WHOLE_MB * 2**20:
        fix = "save it as xlsx or CSV with no password, or unpack it if it is a ZIP archive"
        raise ConfigError(f"{path.name} holds over {_MAX_WHOLE_MB} MB, and is not xlsx; {fix}")
    return SmallBook(path)


@lru_cache(maxsize=256)
def _local(name: str) -> str:
    return name.rpartition("}")[2]


def _text(string: Element) -> str:
    """Join a string's runs, without the phonetic ones."""
    runs = (run.text or "" if _local(run.tag) == "t" else _text(run) for run in string if _local(run.tag) in ("t", "r"))
    return _ESCAPED_CHARACTER.sub(lambda match: chr(int(match[1], 16)), "".join(runs))


@lru_cache(maxsize=1024)
def _column(letters: str) -> int:
    """Give 1 for A and 27 for AA; 0 for a cell that does not say where it is. No column has over three letters."""
    return sum((int(letter, 36) - 9) * 26**place for place, letter in enumerate(reversed(letters[-3:])))
