"""Excel's old format, which can only be read whole."""

from graphlib import CycleError, TopologicalSorter
from io import StringIO
from pathlib import Path
from typing import Any

import xlrd
from xlrd.compdoc import CompDoc

from toolhost import ConfigError
from toolhost_shop_analytics.importing.sheets.workbooks.book import Book, Rows, excel_date
from toolhost_shop_analytics.importing.words import currencies_in_format

_MAX_MB = 20


class Xls(Book):
    """Reads a small file."""

    def __init__(self, path: Path) -> None:
        if path.stat().st_size > _MAX_MB * 2**20:
            raise ConfigError(f"{path.name} is an xls workbook of over {_MAX_MB} MB; save it as xlsx, with no password")
        # What xlrd calls corruption is a harmless overlap of sectors, which 1C and PHPExcel write.
        options: dict[str, Any] = {"formatting_info": True, "ragged_rows": True, "ignore_workbook_corruption": True}
        data = path.read_bytes()
        try:
            _refuse_a_circle(data)
            self._book = xlrd.open_workbook(file_contents=data, logfile=StringIO(), **options)
        except Exception as error:  # A damaged file can raise any kind.
            raise ValueError(error) from None
        super().__init__({sheet.name: not sheet.visibility for sheet in self._book.sheets()})
        codes = {each.format_key: each.format_str for each in self._book.format_list}
        self._shown = {n: currencies_in_format(codes.get(xf.format_key, "")) for n, xf in enumerate(self._book.xf_list)}

    def rows(self, sheet: str) -> Rows:
        """Give a sheet's rows."""
        self.currencies.clear()
        for line, cells in enumerate(self._book.sheet_by_name(sheet).get_rows(), 1):
            for column, cell in enumerate(cells):
                if cell.ctype == xlrd.XL_CELL_NUMBER and cell.value:
                    self.currencies[column] |= self._shown.get(cell.xf_index or 0, set())
            yield line, list(map(self._value, cells))

    def _value(self, cell: Any) -> Any:
        if cell.ctype == xlrd.XL_CELL_DATE:
            return excel_date(cell.value, is_1904=bool(self._book.datemode))
        if cell.ctype == xlrd.XL_CELL_ERROR:
            return xlrd.error_text_from_code.get(cell.value, "#VALUE!")
        return str(bool(cell.value)) if cell.ctype == xlrd.XL_CELL_BOOLEAN else cell.value


def _refuse_a_circle(data: bytes) -> None:
    """xlrd would follow a damaged chain of short sectors for ever."""
    following = CompDoc(data, logfile=StringIO(), ignore_workbook_corruption=True).SSAT
    try:
        TopologicalSorter({sector: [after] for sector, after in enumerate(following)}).prepare()
    except CycleError:
        raise ValueError("it is damaged") from None
