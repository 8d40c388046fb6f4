"""Opening a workbook: an xlsx of any size, or a small one in another format."""

import zlib
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager
from datetime import date
from pathlib import Path
from typing import Any, NamedTuple
from xml.etree.ElementTree import ParseError
from zipfile import BadZipFile, ZipFile

from toolhost import ConfigError
from toolhost_shop_analytics.importing.sheets import xlsx
from toolhost_shop_analytics.importing.sources import first_bytes

ZIP, XLS = b"PK\x03\x04", b"\xd0\xcf\x11\xe0"
_MAX_WHOLE_MB = 20
# A ZIP archive that is encrypted, or packed in an unknown way, raises RuntimeError.
_FAULTS = (BadZipFile, zlib.error, EOFError, ParseError, RuntimeError, KeyError, ValueError, OverflowError, OSError)
_Rows = Iterator[tuple[int, list[Any]]]


class Book(NamedTuple):
    """`sheets` tells whether each sheet is visible, and `rows` gives one's rows with their numbers."""

    sheets: dict[str, bool]
    rows: Callable[[str], _Rows]
    hides_errors: bool = True  # calamine gives a cell such as #REF! as an empty one


@contextmanager
def open_workbook(path: Path) -> Iterator[Book]:
    """Open a workbook by its contents, whatever its name ends in."""

    def rows(sheet: str) -> _Rows:
        with _explained(path, *_FAULTS):
            yield from book.rows(sheet)

    with ExitStack() as stack:
        with _explained(path, *_FAULTS):
            archive = stack.enter_context(ZipFile(path)) if first_bytes(path).startswith(ZIP) else None
            if archive and xlsx.WORKBOOK in archive.namelist():
                book: Book | xlsx.Workbook = stack.enter_context(closing(xlsx.Workbook(archive)))
            else:
                size = sum(member.file_size for member in archive.infolist()) if archive else path.stat().st_size
                book = _read_whole(path, size)
        yield Book(book.sheets, rows, hides_errors=isinstance(book, Book))


def _read_whole(path: Path, size: int) -> Book:
    from python_calamine import CalamineError, CalamineWorkbook, SheetVisibleEnum

    def rows(name: str) -> _Rows:
        with _explained(path, CalamineError):
            sheet = book.get_sheet_by_name(name)
        for line, cells in enumerate(sheet.iter_rows() if sheet.start else (), 1):
            yield line, list(map(_plain, cells))

    if size > _MAX_WHOLE_MB * 2**20:
        raise ConfigError(
            f"{path.name} holds over {_MAX_WHOLE_MB} MB, and is not xlsx; save it as xlsx or CSV with no password, "
            "or unpack it if it is a ZIP archive"
        )
    with _explained(path, CalamineError), path.open("rb") as file:
        book = CalamineWorkbook.from_filelike(file)
    return Book({each.name: each.visible == SheetVisibleEnum.Visible for each in book.sheets_metadata}, rows)


def _plain(cell: Any) -> Any:
    if isinstance(cell, date):
        return cell.isoformat()
    return cell if type(cell) in (str, float, int) else str(cell)


@contextmanager
def _explained(path: Path, *faults: type[Exception]) -> Iterator[None]:
    try:
        yield
    except ConfigError:
        raise
    except faults as error:
        fix = "unpack it if it is a ZIP archive, or save it again with no password"
        raise ConfigError(f"{path.name} can't be read as a workbook ({error}); {fix}") from None
