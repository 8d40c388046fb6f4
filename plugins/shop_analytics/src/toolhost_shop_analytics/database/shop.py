"""One read-only connection to a shop, with the user's views on top."""

import json
import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from datetime import datetime, tzinfo
from functools import cached_property, partial
from typing import Any, NamedTuple

from toolhost import Call, ToolError
from toolhost_shop_analytics import demo
from toolhost_shop_analytics.database import copy, files
from toolhost_shop_analytics.database.views import create_views
from toolhost_shop_analytics.domain import in_utc
from toolhost_shop_analytics.periods import zone_named
from toolhost_shop_analytics.settings import ShopSettings, statuses_of
from toolhost_shop_analytics.statuses import Standing
from toolhost_shop_analytics.values import (
    as_datetime,
    fold,
    is_active,
    optional_number_sql,
    read_number,
    read_time,
    time_sql,
)

COLUMNS = {
    "products": ("id", "sku", "name", "category", "unit", "is_active"),
    "orders": ("id", "status", "created_at", "paid_at", "discount", "delivery_cost"),
    "order_items": ("order_id", "product_id", "quantity", "unit_price", "unit_cost"),
    "payments": ("order_id", "status", "fee"),
    "product_stats": ("product_id", "time", "views", "cart_adds"),
}
NO_CATEGORY = "(no category)"


class Product(NamedTuple):
    """A row of `products`, with its unit in lower case."""

    id: Any
    sku: str
    name: str
    category: str
    unit: str
    active: bool


class ShopDB:
    """One read-only connection to a shop. Get one from `open_shop`.

    `origin` describes the import that made the file, and is None for an owner's own file.
    """

    def __init__(self, connection: sqlite3.Connection, settings: ShopSettings) -> None:
        self.connection = connection
        self.settings = settings
        self.is_demo = self._is_demo("main")
        self.origin = copy.read_origin(connection)
        self.is_first_format = self.origin is not None and copy.format_of(connection) == 1
        self.statuses = statuses_of(settings)
        self.data_zone = zone_named(settings.data_timezone)
        self.zone: tzinfo = copy.zone_of(settings.timezone or (self.origin and self.origin.timezone) or "UTC")
        self._unattached = settings.analytics_db
        self._attached = ExitStack()
        self._seen_statuses: list[Any] | None = None
        connection.execute("PRAGMA temp.cache_size = -24000")  # in KiB; a period's orders mostly stay in memory
        connection.create_function("read_time", 1, partial(read_time, zone=self.data_zone), deterministic=True)
        connection.create_function("read_number", 1, _number_or_null, deterministic=True)

    def execute(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        """Run a query with placeholders."""
        return self.connection.execute(sql, parameters)

    @contextmanager
    def snapshot(self) -> Iterator[None]:
        """Hold several queries to the same data. Temporary tables made meanwhile are gone afterwards."""
        self._seen_statuses = None
        self.execute("BEGIN")
        try:
            yield
        finally:
            self.connection.rollback()

    def clock(self, now: datetime) -> datetime:
        """Give the moment that periods end at: `as_of`, else the demo's own, else `now`."""
        return in_utc(self.settings.as_of or (demo.CLOCK if self.is_demo else now))

    def local(self, time: int) -> datetime:
        """Give Unix milliseconds as the shop's clocks show them."""
        moment = as_datetime(time)
        return moment.astimezone(self.zone) if 1 < moment.year < 9999 else moment

    @property
    def currency(self) -> str:
        """The label of every amount. What an import's source said beats the setting."""
        if self.origin and self.origin.currency:
            return self.origin.currency
        return self.settings.currency or ("RUB" if self.is_demo else "unknown")

    def lacks(self, what: copy.Lack) -> bool:
        """Say whether this is a copy of a source that does not have something."""
        return self.origin is not None and what in self.origin.lacks

    def order_count(self, count: int) -> int | None:
        """Give a count of orders as answers show it. Without order numbers it counts rows, and so is unknown."""
        return None if self.lacks("order numbers") else count

    def time_sql(self, column: str) -> str:
        """Give SQL for a time of `orders` in Unix milliseconds. A copy holds just that, so its indexes serve."""
        return column if self.origin else time_sql(column, self.data_zone)

    def number_sql(self, column: str) -> str:
        """Give SQL for a discount, a delivery or a fee. A copy holds a number there, which needs no reading."""
        return column if self.origin else optional_number_sql(column)

    def copy_column(self, column: str, otherwise: str = "NULL") -> str:
        """Give SQL for a column that only a copy has. An owner's column of that name may mean anything."""
        return column if self.origin else otherwise

    def seen_statuses(self) -> list[Any]:
        """List the statuses that orders have, as they are spelt."""
        if self.origin:
            return list(self.origin.statuses)
        if self._seen_statuses is None:
            self._seen_statuses = [status for (status,) in self.execute("SELECT DISTINCT status FROM orders")]
        return self._seen_statuses

    def spelt(self, *standings: Standing) -> str:
        """List, as JSON, the statuses with one of these standings. SQLite itself folds only ASCII letters."""
        found = [status for status in self.seen_statuses() if self.statuses.standing(status) in standings]
        return json.dumps(found, default=str)

    def doubtful_statuses(self, *, left_out: bool) -> list[Any]:
        """List the unknown statuses that no import has asked about: those that are no sales, or the rest."""
        if self.origin and not self.is_first_format:
            return []
        unknown = filter(self.statuses.is_open_to_doubt, self.seen_statuses())
        return [status for status in unknown if left_out == (not self.origin and self.statuses.rules_out_sale(status))]

    def missing_columns(self, table: str) -> list[str] | None:
        """List the columns that `table` lacks; None if there is no such table."""
        found = {fold(name) for (name,) in self.execute("SELECT name FROM pragma_table_xinfo(?)", table)}
        return [column for column in COLUMNS[table] if column not in found] if found else None

    def has(self, table: str, *, required: bool = False) -> bool:
        """Say whether `table` is there. Half a table, or a missing required one, is an error."""
        missing = self.missing_columns(table)
        if missing or (missing is None and required):
            lack = f"column {', '.join(missing)} in {table}" if missing else f"table {table}"
            raise ToolError(f"the shop database has no {lack}; map it in the views file, and run: toolhost shop check")
        return missing is not None

    def require(self, *tables: str) -> None:
        """Insist on whole tables."""
        for table in tables:
            self.has(table, required=True)

    @cached_property
    def _product_rows(self) -> list[Product]:
        rows = self.execute("SELECT id, sku, name, category, unit, is_active FROM products")
        return [
            Product(id, str(sku or ""), str(name or id), str(kind or NO_CATEGORY), fold(unit), is_active(on))
            for id, sku, name, kind, unit, on in rows
        ]

    @cached_property
    def products(self) -> dict[str, Product]:
        """The products, by `key(id)`."""
        return {key(product.id): product for product in self._product_rows}

    @cached_property
    def repeated_products(self) -> set[str]:
        """The keys that several rows of `products` share."""
        if len(self.products) == len(self._product_rows):
            return set()
        counts = Counter(key(product.id) for product in self._product_rows)
        return {id for id, count in counts.items() if count > 1}

    def attach_analytics(self) -> None:
        """Attach the analytics file, if one is set. Only what needs it does, so that its faults harm nothing else."""
        if path := self._unattached:
            uri = self._attached.enter_context(files.read_only_uri(files.existing(path, "analytics_db")))
            with files.explained(path):
                self.execute("ATTACH DATABASE ? AS analytics", uri)
                if self._is_demo("analytics") != self.is_demo:
                    raise ToolError("one of shop_db and analytics_db is demo data and the other is not; set a pair")
            self._unattached = None

    def _is_demo(self, schema: str) -> bool:
        return bool(self.execute(f"PRAGMA {schema}.application_id").fetchone()[0] == demo.APPLICATION_ID)


def key(id: Any) -> str:
    """Spell an id so that 7, 7.0 and "7" meet."""
    return str(int(id) if isinstance(id, float) and id.is_integer() else id)


def spellings(id: Any) -> tuple[Any, Any]:
    """Give an id as it is, and as a column with no declared type may hold it: 7 for "7", and "7" for 7."""
    is_number = isinstance(id, str) and re.fullmatch(r"0|[1-9][0-9]{0,17}", id)
    return id, int(id) if is_number else key(id)


@contextmanager
def open_shop(settings: ShopSettings, call: Call | None = None) -> Iterator[ShopDB]:
    """Open the shop, or the demo if no file is set. Queries stop when `call` is given up on."""
    if settings.uses_demo:
        shop_db, analytics_db = demo.cached()
        demo_settings = {"shop_db": shop_db, "analytics_db": analytics_db, "currency": "RUB", "data_timezone": "UTC"}
        settings = settings.model_copy(update=demo_settings)
    if settings.shop_db is None:
        raise ToolError("analytics_db or views is set without shop_db, and demo data is never mixed in; set shop_db")
    with files.read_only(files.existing(settings.shop_db, "shop_db")) as connection:
        if call:
            # The host cancels at the deadline; the clock is for a host that is gone.
            connection.set_progress_handler(lambda: call.cancelled or time.monotonic() > call.deadline + 1, 50_000)
        db = ShopDB(connection, settings)
        if settings.views and db.origin:
            raise ToolError(f"{settings.shop_db.name} is an imported copy, which needs no views; remove that setting")
        if settings.views:
            create_views(connection, files.existing(settings.views, "views"))
        with db._attached:
            yield db


def _number_or_null(value: Any) -> float | None:
    return None if (number := read_number(value)) is None else float(number)
