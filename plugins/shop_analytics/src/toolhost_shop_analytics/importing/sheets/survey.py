"""A first look at a flat sheet: what each column is called, and what it holds."""

import re

from toolhost_shop_analytics.importing.recipe import column_key
from toolhost_shop_analytics.importing.records import ZERO
from toolhost_shop_analytics.importing.sheets.notation import read_amount, read_moment
from toolhost_shop_analytics.importing.sheets.sheet import Sheet, cell_text
from toolhost_shop_analytics.importing.words import role_of, says

_SAMPLE, _FEW = 200, 60
_CODE = re.compile(r"\w*[^\W\d]\d|[^\W\d]{4,} \d")  # such as A17 or Week 2, which is no amount


class Column:
    """`cells` are its first rows, and so are `numbers` if it has numbers. `values` are all of them, if `has_few`."""

    def __init__(self, sheet: Sheet, name: str, decimal: str | None) -> None:
        self.name, self.role = name, role_of(name)
        cells = sheet.stage.select(f"SELECT {{0}} FROM stage LIMIT {_SAMPLE}", column_key(name))
        values = sheet.stage.select(f"SELECT DISTINCT {{0}} FROM stage LIMIT {_FEW + 1}", column_key(name))
        self.cells = [cell_text(cell) for (cell,) in cells]
        found = [cell_text(cell) for (cell,) in values]
        self.values, self.has_few = set(found) - {""}, len(found) <= _FEW
        self.is_flag = self.values <= {"0", "1", "0.0", "1.0"}
        filled = [cell for cell in self.cells if cell] or list(self.values)
        self.has_dates = _mostly([bool(read_moment(cell).readings) for cell in filled])
        is_numeric = _mostly([bool(read_amount(cell).readings) and not _CODE.match(cell) for cell in filled])
        readings = [read_amount(cell).readings for cell in (*self.cells, *self.values) if is_numeric]
        mark = decimal or ("comma" if any(list(each) == ["comma"] for each in readings) else "point")
        numbers = [each.get(mark, ZERO) for each in readings]
        self.numbers, self.largest = numbers[: len(self.cells)], max(map(abs, numbers), default=ZERO)

    def says(self, hint: str) -> bool:
        """Say whether its name has the words of a hint."""
        return says(self.name, hint)


class Survey:
    """`columns` are those that are not ignored, by their keys. `fields` is to hold those that are read."""

    def __init__(self, sheet: Sheet, ignored: tuple[str, ...], decimal: str | None) -> None:
        names = {column_key(name): name for table in reversed(sheet.tables) for name in table.header}
        left_out = {"", *map(column_key, ignored)}
        self.columns = {key: Column(sheet, name, decimal) for key, name in names.items() if key not in left_out}
        self.rows = list(sheet.stage.select(f"SELECT part, line FROM stage NOT INDEXED LIMIT {_SAMPLE}", ""))
        self.fields: dict[str, Column] = {}

    @property
    def base(self) -> Column | None:
        """The column that tells what a line comes to before its discount: a gross, or a price beside a quantity."""
        return self.fields.get("gross") or (self.fields.get("price") if "quantity" in self.fields else None)

    def named(self, *roles: str) -> list[Column]:
        """List the columns that have one of these roles by their names, and are not empty, role by role."""
        return [column for role in roles for column in self.columns.values() if column.role == role and column.values]

    def figures(self, *roles: str) -> list[Column]:
        """List those of them that hold numbers, and not only 0."""
        return [each for each in self.named(*roles) if each.largest]


def _mostly(facts: list[bool]) -> bool:
    return sum(facts) * 2 > len(facts)
