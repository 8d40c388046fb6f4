"""LibreOffice's format, a row at a time. The libraries read an error as an empty cell, or hold the whole file."""

from collections.abc import Iterator
from pathlib import Path
from typing import Any
from xml.etree.ElementTree import Element, iterparse
from zipfile import ZipFile

from toolhost_shop_analytics.importing.sheets.workbooks.book import Book, Rows
from toolhost_shop_analytics.importing.words import currencies_in_format

_OFFICE, _STYLE, _TABLE, _TEXT = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}" for name in ("office", "style", "table", "text")
)
_SPACES = {f"{_TEXT}s": " ", f"{_TEXT}tab": "\t", f"{_TEXT}line-break": "\n"}
_SHEET_DEPTH = 3  # A sheet stands inside the document, its body, and the spreadsheet.
_MAX_COLUMNS = 16_384
_MAX_REPEATED_CELLS = 20_000_000  # A few bytes can stand for billions.


class Ods(Book):
    """Reads a file of any size."""

    def __init__(self, path: Path) -> None:
        self._path = path
        super().__init__({name: is_visible for name, is_visible, _ in self._all_rows()})

    def rows(self, sheet: str) -> Rows:
        """Give a sheet's rows that hold something."""
        line = repeated = 0
        self.currencies.clear()
        for row in (row for name, _, row in self._all_rows() if name == sheet):
            cells, count = self._cells(row), int(row.get(f"{_TABLE}number-rows-repeated", 1))
            repeated += len(cells) * count - len(row) if cells else 0
            if repeated > _MAX_REPEATED_CELLS:
                raise ValueError(f"it repeats over {_MAX_REPEATED_CELLS:,} cells")
            if cells:
                yield from ((line + 1 + each, list(cells)) for each in range(count))
            line += count

    def _cells(self, row: Element) -> list[Any]:
        cells: list[Any] = []
        end = 0
        for cell in row:
            start, end = end, min(end + int(cell.get(f"{_TABLE}number-columns-repeated", 1)), _MAX_COLUMNS)
            shown = "\n".join(map(_text, cell.findall(f"{_TEXT}p")))
            if (value := _value(cell, shown)) == "":
                continue
            cells += [""] * (start - len(cells)) + [value] * (end - start)
            if value and isinstance(value, float):
                code = cell.get(f"{_OFFICE}currency")
                named = {code} if code else currencies_in_format(shown.strip("0123456789.,- "))
                for column in range(start, end):
                    self.currencies[column] |= named
        return cells

    def _all_rows(self) -> Iterator[tuple[str, bool, Element]]:
        """Give each row with its sheet's name and whether that is visible, and forget it afterwards."""
        parents: list[Element] = []
        hidden: set[str] = set()
        with ZipFile(self._path) as archive, archive.open("content.xml") as file:
            for event, element in iterparse(file, ("start", "end")):
                if event == "start":
                    parents.append(element)
                    continue
                parents.pop()
                if element.tag == f"{_TABLE}table-row":
                    if len(parents) > _SHEET_DEPTH and (sheet := parents[_SHEET_DEPTH]).tag == f"{_TABLE}table":
                        yield sheet.get(f"{_TABLE}name", ""), sheet.get(f"{_TABLE}style-name") not in hidden, element
                    parents[-1].remove(element)
                elif element.tag == f"{_STYLE}table-properties" and element.get(f"{_TABLE}display") == "false":
                    hidden.add(parents[-1].get(f"{_STYLE}name", ""))


def _value(cell: Element, shown: str) -> Any:
    """A formula that failed shows its error. Some programs give it the value 0."""
    if cell.get(f"{_OFFICE}value") == "0" and shown.startswith(("#", "Err:")):
        return shown
    match cell.get(f"{_OFFICE}value-type"):
        case "float" | "percentage" | "currency":
            return float(cell.attrib[f"{_OFFICE}value"])
        case "date":
            return cell.attrib[f"{_OFFICE}date-value"]
        case "boolean":
            return str(cell.get(f"{_OFFICE}boolean-value") == "true")
    return cell.get(f"{_OFFICE}string-value") or shown


def _text(element: Element) -> str:
    spaces = _SPACES.get(element.tag, "") * min(int(element.get(f"{_TEXT}c", 1)), 100)
    return spaces + (element.text or "") + "".join(_text(part) + (part.tail or "") for part in element)
