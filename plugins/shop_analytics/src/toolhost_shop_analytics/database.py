"""Opening a shop's files read-only, with the user's views on top."""

import re
import sqlite3
import time
from collections import Counter
from collections.abc import Iterator
from contextlib import closing, contextmanager
from datetime import datetime
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from toolhost import Call, ConfigError, ToolError, read_text
from toolhost_shop_analytics import demo
from toolhost_shop_analytics.domain import in_utc
from toolhost_shop_analytics.settings import ShopSettings
from toolhost_shop_analytics.values import fold, is_active, read_number, read_time

COLUMNS = {
    "products": ("id", "sku", "name", "category", "unit", "is_active"),
    "orders": ("id", "status", "created_at", "paid_at", "discount", "delivery_cost"),
    "order_items": ("order_id", "product_id", "quantity", "unit_price", "unit_cost"),
    "payments": ("order_id", "status", "fee"),
    "product_stats": ("product_id", "time", "views", "cart_adds"),
}
_LOCK_SECONDS = 2.0


class Product(NamedTuple):
    """A row of `products`, with its unit in lower case."""

    id: Any
    sku: str
    name: str
    category: str
    unit: str
    active: bool


class ShopDB:
    """One read-only connection to a shop. Get one from `open_shop`."""

    def __init__(self, connection: sqlite3.Connection, settings: ShopSettings) -> None:
        self.connection = connection
        self.settings = settings
        self.is_demo = self._is_demo("main")
        self._unattached = settings.analytics_db

    def execute(self, sql: str, *parameters: Any) -> sqlite3.Cursor:
        """Run a query with placeholders."""
        return self.connection.execute(sql, parameters)

    def clock(self, now: datetime) -> datetime:
        """Give the moment that periods end at: `as_of`, else the demo's own, else `now`."""
        return in_utc(self.settings.as_of or (demo.CLOCK if self.is_demo else now))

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
            Product(id, str(sku or ""), str(name or id), str(kind or "(no category)"), fold(unit), is_active(on))
            for id, sku, name, kind, unit, on in rows
        ]

    @cached_property
    def products(self) -> dict[str, Product]:
        """The products, by `key(id)`."""
        return {key(product.id): product for product in self._product_rows}

    @cached_property
    def repeated_products(self) -> set[str]:
        """The keys that several rows of `products` share."""
        counts = Counter(key(product.id) for product in self._product_rows)
        return {id for id, count in counts.items() if count > 1}

    def attach_analytics(self) -> None:
        """Attach the analytics file, if one is set. Only what needs it does, so that its faults harm nothing else."""
        if path := self._unattached:
            with _explained(path):
                self.execute("ATTACH DATABASE ? AS analytics", _uri(path, "analytics_db"))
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
        settings = settings.model_copy(update={"shop_db": shop_db, "analytics_db": analytics_db, "currency": "RUB"})
    if settings.shop_db is None:
        raise ToolError("analytics_db or views is set without shop_db, and demo data is never mixed in; set shop_db")
    uri = _uri(settings.shop_db, "shop_db")
    with _explained(settings.shop_db), closing(_connect(uri)) as connection:
        if call:
            # The host cancels at the deadline; the clock is for a host that is gone.
            connection.set_progress_handler(lambda: call.cancelled or time.monotonic() > call.deadline + 1, 50_000)
        db = ShopDB(connection, settings)
        if settings.views:
            _create_views(connection, settings.views)
        yield db


def _connect(uri: str) -> sqlite3.Connection:
    connection = sqlite3.connect(uri, timeout=_LOCK_SECONDS, isolation_level=None, uri=True)
    connection.execute("PRAGMA temp.cache_size = -24000")  # in KiB; a period's orders mostly stay in memory
    connection.text_factory = lambda data: data.decode(errors="replace")
    connection.create_function("read_time", 1, read_time, deterministic=True)
    connection.create_function("read_number", 1, _number_or_null, deterministic=True)
    return connection


def _number_or_null(value: Any) -> float | None:
    return None if (number := read_number(value)) is None else float(number)


def _uri(path: Path, setting: str) -> str:
    if not path.is_file():
        raise ToolError(f"there is no file {path}; correct {setting} in toolhost.toml, or {setting.upper()}_PATH")
    return f"{path.absolute().as_uri()}?mode=ro"


@contextmanager
def _explained(path: Path) -> Iterator[None]:
    try:
        yield
    except sqlite3.Error as error:
        kind = getattr(error, "sqlite_errorname", "").removeprefix("SQLITE_")
        if kind == "READONLY":
            raise  # a program's attempt to write, not a fault in the file
        advice = {
            "BUSY": "is locked by another program; try again, or use a copy",
            "NOTADB": "is not an SQLite database, or is encrypted",
            "CORRUPT": "is damaged; restore it from a backup",
            "CANTOPEN": "can't be opened; check its permissions",
            "INTERRUPT": "took too long to read; see which indexes would help with: toolhost shop check",
        }.get(kind.partition("_")[0], f"can't be read ({error}); run: toolhost shop check")
        raise ToolError(f"{path.name} {advice}") from None


def _create_views(connection: sqlite3.Connection, path: Path) -> None:
    try:
        text = read_text(path)
    except ConfigError as error:
        raise ToolError(str(error)) from None
    connection.set_authorizer(_only_temp_views)
    try:
        for line, statement in _statements(text):
            try:
                connection.execute(statement)
            except sqlite3.Error as error:
                if error.sqlite_errorname not in ("SQLITE_AUTH", "SQLITE_ERROR"):
                    raise
                cause = "only CREATE TEMP VIEW is allowed" if "authoriz" in str(error) else error
                raise ToolError(f"{path.name}, in the statement at line {line}: {cause}") from None
    finally:
        connection.set_authorizer(None)


def _only_temp_views(action: int, table: str | None, *details: str | None) -> int:
    # Creating a temporary view writes its own row in the temporary schema, and nothing else.
    bookkeeping = action in (sqlite3.SQLITE_INSERT, sqlite3.SQLITE_UPDATE, sqlite3.SQLITE_READ)
    allowed = action == sqlite3.SQLITE_CREATE_TEMP_VIEW or (bookkeeping and table == "sqlite_temp_master")
    return sqlite3.SQLITE_OK if allowed else sqlite3.SQLITE_DENY


def _statements(text: str) -> Iterator[tuple[int, str]]:
    start = end = 0
    while end < len(text):
        end = text.find(";", end) + 1 or len(text)
        if sqlite3.complete_statement(statement := text[start:end]) or end == len(text):
            yield text.count("\n", 0, end - len(statement.lstrip())) + 1, statement
            start = end
