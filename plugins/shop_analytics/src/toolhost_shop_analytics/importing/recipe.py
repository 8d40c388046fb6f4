"""An import's sources and options. A copy keeps them, without any password, for `shop refresh`."""

import os
import re
import unicodedata
from datetime import tzinfo
from pathlib import Path
from typing import Any, Literal, Self

from pydantic import BaseModel, ConfigDict, Field, ValidationError

from toolhost import ConfigError
from toolhost_shop_analytics.importing.sources import lasting_name
from toolhost_shop_analytics.periods import zone_named

Options = list[tuple[str, str]]  # each a name without its dashes, and a value
SHIPPED_MAPPINGS = {path.stem: path for path in sorted(Path(__file__).with_name("mappings").glob("*.toml"))}
_FOR_SHEETS = (
    *("columns", "mapping", "refunds", "ignore", "per_order", "per_line"),
    *("date_order", "decimal", "encoding", "sheet"),
)
_FOR_DATABASES = ("queries", "table_prefix")


class Recipe(BaseModel):
    """The arguments of `shop import`. `columns` is `--map`."""

    model_config = ConfigDict(extra="forbid", frozen=True)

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
        return cls(
            columns=_pairs(columns),
            currency=currency and currency.upper(),
            queries=queries and os.path.abspath(queries),
            **options,
        )

    @classmethod
    def from_stored(cls, stored: dict[str, Any]) -> Self:
        """Read what `stored` gave."""
        try:
            return cls.model_validate(stored)
        except ValidationError:
            raise ConfigError("this copy's options can't be read; make it again: toolhost shop import") from None

    def stored(self) -> dict[str, Any]:
        """Give what a copy may keep."""
        return {**self.model_dump(exclude_defaults=True), "sources": list(map(lasting_name, self.sources))}

    def plus(self, options: Options) -> Self:
        """Give the recipe with some more options."""
        fields = self.model_dump()
        for option, value in options:
            name = option.replace("-", "_")
            if name == "map":
                fields["columns"] |= _pairs((value,))
            else:
                fields[name] = (*fields[name], value) if isinstance(fields[name], tuple) else value
        return self.model_validate(fields)

    def options(self) -> Options:
        """Give the options that were typed."""
        options = []
        for name, value in self.model_dump(exclude={"sources", "columns"}, exclude_defaults=True).items():
            options += [(name.replace("_", "-"), each) for each in (value if isinstance(value, tuple) else [value])]
        return options + [("map", f"{field}={column}") for field, column in self.columns.items()]

    def first_given(self, *names: str) -> str | None:
        """Spell the first of some options that was given."""
        given = ("map" if name == "columns" else name.replace("_", "-") for name in names if getattr(self, name))
        return next((f"--{name}" for name in given), None)

    def check_fits(self, *, is_sheet: bool) -> None:
        """Refuse an option that would have no effect, since the user expects one."""
        kind = "a CSV or Excel file" if is_sheet else "a database"
        if option := self.first_given(*(_FOR_DATABASES if is_sheet else _FOR_SHEETS)):
            raise ConfigError(f"{option} is not for {kind}")
        if self.preset == ("woocommerce" if is_sheet else "shopify"):
            raise ConfigError(f"--preset {self.preset} is not for {kind}; use --{'map' if is_sheet else 'queries'}")
        if self.preset and (option := self.first_given("columns", "mapping", "queries")):
            raise ConfigError(f"give --preset or {option}, but not both")

    def zones(self) -> tuple[tzinfo, tzinfo]:
        """Give the shop's zone, and the zone of times that have none."""
        try:
            return zone_named(self.timezone or "UTC"), zone_named(self.data_timezone or self.timezone or "UTC")
        except ValueError as error:
            raise ConfigError(str(error)) from None


def column_key(name: Any) -> str:
    """Spell a column's name without its case, spaces, underscores and last full stop."""
    plain = unicodedata.normalize("NFKC", str(name)).casefold()
    return "".join(plain.replace("_", "").replace("\ufeff", "").split()).removesuffix(".")


def pair(rule: str) -> tuple[str, str]:
    """Split COLUMN=VALUE."""
    column, sign, value = (part.strip() for part in rule.partition("="))
    if not (column and sign):
        raise ConfigError(f"name rows as COLUMN=VALUE, such as Type=Fee; got {rule}")
    return column, value


def _pairs(options: tuple[str, ...]) -> dict[str, str]:
    columns: dict[str, str] = {}
    for option in options:
        field, _, column = (part.strip() for part in option.partition("="))
        if not column:
            raise ConfigError(f"--map takes FIELD=COLUMN, such as order=InvoiceNo; got {option}")
        if columns.setdefault(field.lower(), column) != column:
            raise ConfigError(f"--map gives {field} twice; keep one")
    return columns
