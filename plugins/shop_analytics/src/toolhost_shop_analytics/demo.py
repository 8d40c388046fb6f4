"""A made-up shop. The same seed always gives the same rows."""

import sqlite3
from contextlib import closing
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolhost import ToolError
from toolhost.plumbing import replacing

if TYPE_CHECKING:
    from random import Random

CLOCK = datetime(2026, 12, 1, 18, tzinfo=UTC)
APPLICATION_ID = 0x54484453  # marks a file as demo data, wherever it is copied
FILES = ("demo_shop.db", "demo_analytics.db")
DEFAULT_SEED = 1
_CACHE_FOLDER = "demo-1"  # a new number whenever the rows change

_SHOP = """
CREATE TABLE products(id INTEGER PRIMARY KEY, sku TEXT, name TEXT, category TEXT, unit TEXT, is_active INTEGER);
CREATE TABLE orders(
    id INTEGER PRIMARY KEY, status TEXT, created_at TEXT, paid_at TEXT, discount REAL, delivery_cost REAL);
CREATE TABLE order_items(order_id INTEGER, product_id INTEGER, quantity INTEGER, unit_price REAL, unit_cost REAL);
CREATE TABLE payments(order_id INTEGER, status TEXT, fee REAL);
CREATE INDEX order_items_order_id ON order_items(order_id);
CREATE INDEX payments_order_id ON payments(order_id);
"""
_ANALYTICS = """
CREATE TABLE product_stats(
    product_id INTEGER, time INTEGER, views INTEGER, cart_adds INTEGER, PRIMARY KEY (product_id, time));
"""
# SKU, name, category, unit, is_active, price, cost
_PRODUCTS = [
    ("TEA-SENCHA", "Чай зелёный", "Чай", "g", 1, 640, 310),
    ("TEA-ASSAM", "Чай чёрный", "Чай", "g", 1, 420, 190),
    ("COF-ETHIOPIA", "Кофе «Эфиопия»", "Кофе", "g", 1, 560, 300),
    ("COF-BRAZIL", "Кофе «Бразилия»", "Кофе", "g", 1, 390, 205),
    ("MUG-NORTH", "Кружка «Север»", "Посуда", "pcs", 1, 890, 380),
    ("MUG-SOUTH", "Кружка «Юг»", "Посуда", "pcs", 1, 850, 360),
    ("POT-GLASS", "Чайник", "Посуда", "pcs", 1, 2190, 1100),
    ("SWT-HONEY", "Мёд липовый", "Сладости", "pcs", 1, 480, 260),
    ("ACC-STRAINER", "Ситечко", "Аксессуары", "pcs", 1, 290, 95),
    ("ACC-TIN", "Банка для чая", "Аксессуары", "pcs", 0, 350, 140),
]
Rows = dict[str, list[tuple[Any, ...]]]


def cached() -> tuple[Path, Path]:
    """Give the default demo's files, making them on first use."""
    import platformdirs

    folder = platformdirs.user_cache_path("toolhost") / _CACHE_FOLDER
    if not all((folder / name).is_file() for name in FILES):
        write_demo(folder, DEFAULT_SEED)
    return folder / FILES[0], folder / FILES[1]


def write_demo(folder: Path, seed: int) -> None:
    """Write both files. Each appears whole, by a rename, so processes that race only replace it with its twin."""
    from random import Random

    random = Random(seed)
    for name, schema, rows in zip(FILES, (_SHOP, _ANALYTICS), (_shop(random), _analytics(random)), strict=True):
        try:
            folder.mkdir(parents=True, exist_ok=True)
            with replacing(folder / name) as draft:
                _write(draft, schema, rows)
        except (OSError, sqlite3.Error) as error:
            raise ToolError(f"can't write the demo into {folder}: {error}") from None


def _write(path: Path, schema: str, rows: Rows) -> None:
    with closing(sqlite3.connect(path)) as connection, connection:
        connection.executescript(f"PRAGMA application_id = {APPLICATION_ID}; BEGIN; {schema}")
        for table, values in rows.items():
            connection.executemany(f"INSERT INTO {table} VALUES ({', '.join('?' * len(values[0]))})", values)


def _shop(random: "Random") -> Rows:
    rows: Rows = {"orders": [], "order_items": [], "payments": []}
    rows["products"] = [(id, *product[:5]) for id, product in enumerate(_PRODUCTS, 1)]
    # Minutes since payment, and the status. These few are there for any seed; the first is on the week's boundary.
    orders = [(7 * 1440, "delivered"), (3000, "refunded"), (4000, "cancelled"), (90, "new"), (200, "paid")]
    for _ in range(random.randint(190, 240)):
        age = random.randrange(10, 30 * 1440 - 10)
        usual = ["new", "paid", "packing", "shipped"] if age < 3000 else ["delivered", "delivered", "completed"]
        orders.append(
            (age, random.choice(usual) if random.random() < 0.92 else random.choice(["cancelled", "refunded"]))
        )
    for id, (age, status) in enumerate(sorted(orders, reverse=True), 1001):
        paid_at = CLOCK - timedelta(minutes=age)
        paid = status not in ("new", "cancelled")
        times = [f"{moment:%Y-%m-%d %H:%M:%S}" for moment in (paid_at - timedelta(minutes=5), paid_at)]
        discount, delivery = random.choice([None, None, 0, 50, 100]), random.choice([None, 0, 250, 350])
        rows["orders"].append((id, status, times[0], times[1] if paid else None, discount, delivery))
        on_sale = [product_id for product_id, product in enumerate(_PRODUCTS, 1) if product[4] or age > 14 * 1440]
        for product_id in random.sample(on_sale, random.choice([1, 1, 2, 2, 3])):
            unit, _, price, cost = _PRODUCTS[product_id - 1][3:]
            quantity = random.choice([50, 100, 250, 500] if unit == "g" else [1, 1, 2, 3])
            rows["order_items"].append((id, product_id, quantity, price, cost))
        if random.random() < 0.1:
            rows["payments"].append((id, "failed", None))
        if paid:
            rows["payments"].append((id, "succeeded", random.randint(1500, 9000) / 100))
    return rows


def _analytics(random: "Random") -> Rows:
    stats = []
    for hours_ago in range(30 * 24, 0, -1):
        hour = CLOCK - timedelta(hours=hours_ago)
        for product_id in (id for id, product in enumerate(_PRODUCTS, 1) if product[4]):
            if views := random.randint(0, 7 if 6 <= hour.hour < 20 else 1):
                stats.append(
                    (product_id, int(hour.timestamp()), views, sum(random.random() < 0.1 for _ in range(views)))
                )
    return {"product_stats": stats}
