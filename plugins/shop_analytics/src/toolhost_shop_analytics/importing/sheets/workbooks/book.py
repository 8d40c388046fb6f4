"""What a workbook gives, whatever its format."""

from abc import ABC, abstractmethod
from collections import defaultdict
from collections.abc import Iterator
from datetime import datetime, timedelta
from typing import Any

Rows = Iterator[tuple[int, list[Any]]]  # each with its line. A cell is text or a number, and a date is ISO text


class Book(ABC):
    """`sheets` tells whether each sheet is visible. `currencies` has each column's, in the sheet last read."""

    def __init__(self, sheets: dict[str, bool]) -> None:
        self.sheets = sheets
        self.currencies: defaultdict[int, set[str]] = defaultdict(set)

    @abstractmethod
    def rows(self, sheet: str) -> Rows:
        """Give each row that a sheet stores. An error is its text, such as #REF!."""

    def close(self) -> None:  # noqa: B027
        """Let go of what is held on disk."""


def excel_date(days: float, *, is_1904: bool) -> str:
    """Spell the moment that Excel keeps as a number."""
    epoch = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30)
    return str(epoch + timedelta(milliseconds=round(days * 86_400_000))) if abs(days) < 5e5 else "#VALUE!"
