"""Workbooks, with what a figure's meaning may rest on: a cell's error, and the currency that its format shows."""

from pathlib import Path
from zipfile import ZipFile

from toolhost import ConfigError
from toolhost_shop_analytics.importing.sheets.workbooks.book import Book
from toolhost_shop_analytics.importing.sheets.workbooks.ods import Ods
from toolhost_shop_analytics.importing.sheets.workbooks.xlsx import Xlsx
from toolhost_shop_analytics.importing.sources import starts_with

ZIP, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"


def open_workbook(path: Path) -> Book:
    """Open a workbook by its contents."""
    if starts_with(path, XLS):
        from toolhost_shop_analytics.importing.sheets.workbooks.xls import Xls  # Only these files need xlrd.

        return Xls(path)
    with ZipFile(path) as archive:
        members = archive.namelist()
    if "xl/workbook.bin" in members:
        raise ConfigError(f"{path.name} is an xlsb workbook; save it as xlsx")
    return Xlsx(path, members) if "xl/workbook.xml" in members else Ods(path)
