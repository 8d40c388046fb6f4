"""An import's sources and options. A copy keeps them, without any password, for `shop refresh`."""

import os
import re
import unicodedata
from functools import lru_cache
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, Field, ValidationError

from toolhost import ConfigError
from toolhost_shop_analytics.database import key

Options = list[tuple[str, str]]  # each a name without its dashes, and a value
Choices = dict[str, Options]  # by what each one means
SHIPPED_MAPPINGS = {path.stem: path for path in sorted(Path(__file__).with_name("mappings").glob("*.toml"))}
FOR_FLAT_SHEETS = ("map", "mapping", "refunds", "ignore", "per-order", "per-line")


class Recipe(BaseModel, extra="forbid", frozen=True):
    """The arguments of `shop import`. `columns` is `--map`."""

    sources: list[str] = Field(min_length=1, repr=False)
    preset: Literal["shopify", "woocommerce"] | None = None
    columns: dict[str, str] = {}
    mapping: str | None = None
    only: tuple[str, ...] = ()
    skip: tuple[str, ...] = ()
    sales: tuple[str, ...] = ()
    refunds: tuple[str, ...] = ()
    returned: tuple[str, ...] = ()
    ignore: tuple[str, ...] = ()
    per_order: tuple[str, ...] = ()
    per_line: tuple[str, ...] = ()
    timezone: str | None = None
    data_timezone: str | None = None
    currency: str | None = None
    date_order: Literal["dmy", "mdy", "ymd"] | None = None
    decimal: Literal["point", "comma"] | None = None
    encoding: str | None = None
    sheet: str | None = None
    queries: str | None = None
    table_prefix: str | None = None

    @classmethod
    def from_options(cls, columns: tuple[str, ...], currency: str | None, queries: str | None, **options: Any) -> Self:
        """Check what was typed."""
        if currency is not None and not re.fullmatch(r"[A-Za-z]{3}", currency):
            raise ConfigError("--currency takes a code of three letters, such as USD")
        if options["mapping"] and options["mapping"] not in SHIPPED_MAPPINGS:
            options["mapping"] = os.path.abspath(options["mapping"])
        recipe = cls(currency=currency and currency.upper(), queries=queries and os.path.abspath(queries), **options)
        return recipe.plus([("map", each) for each in columns])

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Read what a copy has kept."""
        try:
            return cls.model_validate(stored)
        except ValidationError:
            raise ConfigError("this copy's options can't be read; make it again: toolhost shop import") from None

    def plus(self, options: Options) -> Self:
        """Give the recipe with some more options. A later one overrules an earlier one, as on a command line."""
        fields = self.model_dump()
        for option, value in options:
            name = option.replace("-", "_")
            if name == "map":
                field, _, column = map(str.strip, value.partition("="))
                if not column:
                    raise ConfigError(f"--map takes FIELD=COLUMN, such as order=InvoiceNo; got {value}")
                fields["columns"][field.lower()] = column
            else:
                fields[name] = (*fields[name], value) if isinstance(fields[name], tuple) else value
        return self.model_validate(fields)

    def options(self) -> Options:
        """Give the options as they are typed."""
        options = []
        for name, value in self.model_dump(exclude={"sources", "columns"}, exclude_defaults=True).items():
            options += [(name.replace("_", "-"), each) for each in (value if isinstance(value, tuple) else [value])]
        return options + [("map", f"{field}={column}") for field, column in self.columns.items()]

    def refuse(self, source: str, *unused: str) -> None:
        """Refuse an option that would have no effect on a kind of source, since the user expects one."""
        for name, value in self.options():
            if name in unused or f"{name} {value}" in unused:
                raise ConfigError(f"--{name} {value} is not for {source}")


@lru_cache(maxsize=1024, typed=True)
def column_key(name: Any) -> str:
    """Spell a column's name, or an order's number, without its case, spaces, underscores and last full stop."""
    plain = unicodedata.normalize("NFKC", key(name)).casefold()
    return "".join(plain.replace("_", "").replace("\ufeff", "").split()).removesuffix(".")
