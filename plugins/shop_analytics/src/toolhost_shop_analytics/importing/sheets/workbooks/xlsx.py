"""An xlsx workbook of any size."""

import posixpath
import re
import sqlite3
from collections.abc import Iterator
from functools import lru_cache
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from toolhost_shop_analytics.importing.sheets.workbooks.book import Book, Rows, excel_date
from toolhost_shop_analytics.importing.words import currencies_in_format

_DATE_FORMATS = {*range(14, 23), *range(27, 37), *range(45, 48), *range(50, 59)}  # the built-in ones
_LITERALS_IN_A_FORMAT = re.compile(r'"[^"]*"|\[[^\]]*\]|[\\_*].')
_ESCAPED_CHARACTER = re.compile(r"_x(00[0-9A-F]{2})_")


class Xlsx(Book):
    """Reads a row at a time, with shared text on disk. The libraries hold a whole sheet, or all its text, in memory."""

    def __init__(self, path: Path, members: list[str]) -> None:
        self._path, self._members = path, {name.lower(): name for name in members}  # 1C spells them in another case
        relations = [each.attrib for each in self._elements("_rels/workbook.xml.rels", "Relationship")]
        self._parts = {each["Id"]: each["Target"] for each in relations}
        by_kind = {posixpath.basename(each["Type"]): each["Target"] for each in relations}
        sheets = [{_local(k): v for k, v in each.items()} for each in self._elements("workbook.xml", "sheet")]
        super().__init__({each["name"]: each.get("state", "visible") == "visible" for each in sheets})
        self._ids = {each["name"]: each.get("id", "") for each in sheets}
        properties = self._elements("workbook.xml", "workbookPr")
        self._is_1904 = any(each.get("date1904") in ("1", "true") for each in properties)
        self._date_styles, self._currency_styles = self._read_styles(by_kind.get("styles", ""))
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
        return excel_date(float(value), is_1904=self._is_1904)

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
