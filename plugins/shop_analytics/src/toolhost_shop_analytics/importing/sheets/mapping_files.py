"""A mapping kept in a TOML file: one's own, or one that is shipped and recognised by a sheet's header."""

import tomllib
from pathlib import Path
from typing import Annotated, Literal

from pydantic import BaseModel, BeforeValidator, ValidationError

from toolhost import ConfigError, read_text
from toolhost_shop_analytics.importing.recipe import SHIPPED_MAPPINGS, Options, Recipe
from toolhost_shop_analytics.importing.sheets.tables import Table

_Texts = Annotated[list[str], BeforeValidator(lambda value: value if isinstance(value, list) else [value])]


class MappingFile(BaseModel, extra="forbid", coerce_numbers_to_str=True):
    """Options of `shop import`. A field may list several names, and one in `optional` may be absent."""

    format: Literal[1]
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    columns: dict[str, _Texts]
    optional: _Texts = []
    ignore: _Texts = []
    per_order: _Texts = []
    per_line: _Texts = []
    only: dict[str, _Texts] = {}
    skip: dict[str, _Texts] = {}
    sales: dict[str, _Texts] = {}
    refunds: dict[str, _Texts] = {}
    returned: dict[str, _Texts] = {}

    def fits(self, table: Table) -> bool:
        """Say whether a sheet has all the needed columns."""
        needed = [names for field, names in self.columns.items() if field not in self.optional]
        return all(any(map(table.has, names)) for names in needed) and all(map(table.has, self.only))

    def apply(self, recipe: Recipe, table: Table) -> Recipe:
        """Add to a recipe. What was typed beats the file."""
        options: Options = []
        for field, names in self.columns.items():
            found = [*filter(table.has, names), *(() if field in self.optional else names)]
            options += [("map", f"{field}={name}") for name in found[:1] if field not in recipe.columns]
        for option in ("ignore", "per_order", "per_line"):
            options += [(option, name) for name in getattr(self, option) if table.has(name)]
        for option in ("only", "skip", "sales", "refunds", "returned"):
            options += [(option, f"{name}={v}") for name, values in getattr(self, option).items() for v in values]
        notations = {"date_order": recipe.date_order or self.date_order, "decimal": recipe.decimal or self.decimal}
        return recipe.plus(options).model_copy(update=notations)


def load(name: str) -> MappingFile:
    """Read a shipped mapping by its name, or a file by its path."""
    path = SHIPPED_MAPPINGS.get(name, Path(name))
    try:
        return MappingFile.model_validate(tomllib.loads(read_text(path)))
    except tomllib.TOMLDecodeError as error:
        raise ConfigError(f"{path.name} is not TOML: {error}; put text, and a name with spaces, in quotes") from None
    except ValidationError as error:
        fault = error.errors()[0]
        keys = f"write format = 1, and only the keys {', '.join(MappingFile.model_fields)}"
        raise ConfigError(f"{path.name}, at {'.'.join(map(str, fault['loc']))}: {fault['msg']}; {keys}") from None
