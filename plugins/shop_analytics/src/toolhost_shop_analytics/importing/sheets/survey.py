"""A first look at a flat sheet: what each column is called, and what it holds."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from toolhost_shop_analytics.importing.recipe import Recipe, column_key
from toolhost_shop_analytics.importing.sheets.notation import read_amount, read_moment
from toolhost_shop_analytics.importing.sheets.rows import cell_text
from toolhost_shop_analytics.importing.sheets.tables import Table
from toolhost_shop_analytics.importing.spill import batches
from toolhost_shop_analytics.importing.words import role_of

_SAMPLE, _FEW_VALUES = 200, 60


class Survey:
    """`cells` and `numbers` hold each column's first rows, on `lines`. `values` has all of them, if they are few."""

    def __init__(self, tables: Sequence[Table], recipe: Recipe) -> None:
        ignored = {"", *map(column_key, recipe.ignore)}
        names = {column_key(name): name for table in reversed(tables) for name in table.header}
        seen: dict[str, set[Any]] = {name: set() for key, name in names.items() if key not in ignored}
        self.lines: list[int] = []
        self.cells: dict[str, list[str]] = {}
        for table in tables:
            header = [names[column_key(name)] for name in table.header]
            for batch in batches(row for row in table.rows if any(row[1])):
                columns = dict(zip(header, zip_longest(*(cells for _, cells in batch), fillvalue=""), strict=False))
                if not self.lines:
                    self.lines = [line for line, _ in batch[:_SAMPLE]]
                    blank = [""] * len(self.lines)
                    self.cells = {name: list(map(cell_text, columns.get(name, blank)[:_SAMPLE])) for name in seen}
                for name, found in seen.items():
                    found.update(columns.get(name, ()) if len(found) <= _FEW_VALUES else ())
        few = {name: found for name, found in seen.items() if len(found) <= _FEW_VALUES and self.lines}
        self.values = {name: set(map(cell_text, found)) - {name, ""} for name, found in few.items()}
        self.roles = {name: role_of(name) for name in self.cells}
        self.numbers: dict[str, list[Decimal]] = {}
        for name, cells in self.cells.items():
            readings = [read_amount(cell).readings for cell in cells]
            mark = recipe.decimal or ("comma" if any(list(each) == ["comma"] for each in readings) else "point")
            filled = [cell for cell in cells if cell] or [cell for cell in map(cell_text, seen[name]) if cell]
            if _mostly([bool(read_amount(cell).readings) and not re.match(r"\w*[^\W\d]\d", cell) for cell in filled]):
                self.numbers[name] = [each.get(mark, Decimal(0)) for each in readings]

    def named(self, *roles: str) -> list[str]:
        """List the columns that have one of these roles by their names, and are not empty, role by role."""
        filled = [name for name in self.roles if self.values.get(name, True)]
        return [name for role in roles for name in filled if self.roles[name] == role]

    def figures(self, *roles: str) -> list[str]:
        """List those of them that hold numbers, and not only 0."""
        numeric = [name for name in self.named(*roles) if name in self.numbers]
        return [name for name in numeric if any(re.search("[1-9]", value) for value in self.values.get(name, "1"))]

    def is_flag(self, name: str) -> bool:
        """Say whether a column holds only 0 and 1, in the whole file."""
        return name in self.values and self.values[name] <= {"0", "1", "0.0", "1.0"}

    def has_dates(self, name: str) -> bool:
        """Say whether a column holds dates."""
        return _mostly([bool(read_moment(cell).readings) for cell in self.cells[name] if cell])


def _mostly(facts: list[bool]) -> bool:
    return sum(facts) * 2 > len(facts)
