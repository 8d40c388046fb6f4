"""The format of an imported copy: the usual tables with clean values, a few more columns, and its origin."""

import json
import sqlite3
from dataclasses import asdict, dataclass, field
from datetime import UTC, datetime, tzinfo
from typing import Any, Literal

from toolhost import ToolError
from toolhost_shop_analytics.periods import zone_named

APPLICATION_ID = 0x54485343
FORMAT = 2  # 1 had no caveats, no category of a line, and no stored totals of what was charged
Lack = Literal[
    "prices", "quantities", "refunded items", "shipping", "zone", "order numbers", "discounts", "delivery charges"
]

# Times are Unix milliseconds. A refund is a row of `orders` with a negative total, and its order's number and status.
# A line with no category has its product's. A caveat is money that was left out, or counted on an assumption.
SCHEMA = f"""
PRAGMA application_id = {APPLICATION_ID};
PRAGMA user_version = {FORMAT};
CREATE TABLE origin(json TEXT);
CREATE TABLE products(id PRIMARY KEY, sku TEXT, name TEXT, category TEXT, unit TEXT, is_active INTEGER);
CREATE TABLE orders(
    id INTEGER PRIMARY KEY, status TEXT, created_at INTEGER, paid_at INTEGER, discount NUMERIC, delivery_cost NUMERIC,
    number TEXT, bare_number TEXT, total NUMERIC, tax NUMERIC, is_refund INTEGER, is_shipped INTEGER);
CREATE TABLE order_items(
    order_id INTEGER, product_id, quantity NUMERIC, unit_price NUMERIC, unit_cost NUMERIC, amount NUMERIC,
    category TEXT);
CREATE TABLE caveats(time INTEGER, is_left_out INTEGER, kind TEXT, rows INTEGER, amount NUMERIC);
"""
FOREIGN = "row(s) in "  # how the kind of a caveat starts, if its amount is in the currency that follows
PAYMENTS = "CREATE TABLE payments(order_id INTEGER, status TEXT, fee NUMERIC)"
PRODUCT_STATS = "CREATE TABLE product_stats(product_id, time INTEGER, views INTEGER, cart_adds INTEGER)"
INDEXES = {
    "orders": ("paid_at", "created_at", "bare_number", "status"),
    "order_items": ("order_id",),
    "caveats": ("time",),
    "payments": ("order_id",),
    "product_stats": ("product_id",),
}


@dataclass
class Origin:
    """What an import knew. It holds no password, and nothing about customers."""

    recipe: dict[str, Any]  # the sources and options, for `shop refresh`
    made_at: int
    timezone: str | None = None
    currency: str | None = None
    statuses: dict[str, str] = field(default_factory=dict)  # each status, and its standing in the stored totals
    lacks: list[Lack] = field(default_factory=list)
    gaps: list[list[int]] = field(default_factory=list)  # the two ends of each stretch that no file covers
    left_out: int = 0  # only format 1 counts rows here
    problems: list[str] = field(default_factory=list)
    remarks: list[str] = field(default_factory=list)


def zone_of(name: str) -> tzinfo:
    """Find a zone by its IANA name, or by a fixed offset such as UTC+10:00, which may be all that a source tells."""
    if name.startswith(("UTC+", "UTC-")) and ":" in name:
        return datetime.strptime(name, "UTC%z").tzinfo or UTC
    return zone_named(name)


def format_of(connection: sqlite3.Connection) -> int:
    """Give the version of a copy's format."""
    return int(connection.execute("PRAGMA user_version").fetchone()[0])


def read_origin(connection: sqlite3.Connection) -> Origin | None:
    """Read a copy's origin. None for any other database."""
    if connection.execute("PRAGMA application_id").fetchone()[0] != APPLICATION_ID:
        return None
    if (version := format_of(connection)) > FORMAT:
        raise ToolError(f"this copy has format {version}, and this toolhost reads {FORMAT}; upgrade, or import again")
    try:
        return Origin(**json.loads(connection.execute("SELECT json FROM origin").fetchone()[0]))
    except (TypeError, ValueError):
        raise ToolError("this copy's record of its import is damaged; make it again: toolhost shop import") from None


def write_origin(connection: sqlite3.Connection, origin: Origin) -> None:
    """Store a copy's origin."""
    connection.execute("DELETE FROM origin")
    connection.execute("INSERT INTO origin VALUES (?)", [json.dumps(asdict(origin))])
