"""Open orders, and the latest ones."""

import heapq
import json
from collections import Counter, defaultdict
from collections.abc import Iterator
from datetime import datetime
from decimal import Decimal
from typing import Any

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import OpenOrder, OpenOrders, RecentOrder, RecentOrders
from toolhost_shop_analytics.database import ShopDB, key
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.reports.selection import PICKED, picked_orders
from toolhost_shop_analytics.values import as_datetime, fold, is_blank, read_number, read_time

_MOST_OLDEST, _MOST_ITEMS, _MOST_STATUSES = 5, 8, 20


def open_orders(db: ShopDB, now: datetime) -> OpenOrders:
    """Answer `get_open_orders`."""
    db.require("orders")
    notes = Notes(db)
    closed = set(map(fold, db.settings.closed_statuses))
    spellings = [status for (status,) in db.execute("SELECT DISTINCT status FROM orders") if fold(status) in closed]
    counts: Counter[str] = Counter()

    def dated() -> Iterator[tuple[int, Any, str]]:
        is_open = "coalesce(status NOT IN (SELECT value FROM json_each(?)), 1)"
        sql = f"SELECT id, status, created_at FROM orders WHERE {is_open}"
        for id, status, created_at in db.execute(sql, json.dumps(spellings)):
            counts[_status(status)] += 1
            if (time := read_time(created_at)) is None:
                notes.count("open order(s) with an unreadable created_at, and so no age", f"order {id}: {created_at!r}")
            else:
                yield time, id, _status(status)

    oldest = [
        OpenOrder(id=_id(id), status=status, created_at=as_datetime(time), age_hours=_hours_since(time, now))
        for time, id, status in heapq.nsmallest(_MOST_OLDEST, dated(), key=lambda order: order[0])
    ]
    by_status = dict(counts.most_common(_MOST_STATUSES))
    if rest := counts.total() - sum(by_status.values()):
        by_status["(other)"] = rest
    if not counts:
        notes.say("No order is open.")
    return OpenOrders(as_of=now, total_count=counts.total(), by_status=by_status, oldest=oldest, note=notes.text())


def recent_orders(db: ShopDB, period: domain.Period, limit: int, now: datetime) -> RecentOrders:
    """Answer `get_recent_orders`."""
    db.require("orders", "order_items", "products")
    start, end = domain.period_bounds(period, now)
    notes = Notes(db)
    items = defaultdict(list)
    with picked_orders(db, notes, start, end, sales=False):
        (count,) = db.execute(f"SELECT count(*) FROM {PICKED}").fetchone()
        latest = f"FROM {PICKED} ORDER BY time DESC, id DESC LIMIT ?"
        rows = db.execute(f"SELECT id, time, status, discount, delivery_cost {latest}", limit).fetchall()
        sql = (
            f"SELECT order_id, product_id, quantity, unit_price FROM order_items WHERE order_id IN (SELECT id {latest})"
        )
        for order_id, *item in db.execute(sql, limit):
            items[key(order_id)].append(item)
    if not count:
        notes.empty_period("orders", "orders", "created_at", start)
    return RecentOrders(
        period=period,
        date_from=start,
        date_to=end,
        currency=db.settings.currency,
        orders=[_assemble(db, notes, row, items[key(row[0])]) for row in rows],
        total_count=count,
        truncated=count > len(rows),
        note=notes.text(),
    )


def _assemble(db: ShopDB, notes: Notes, row: tuple[Any, ...], items: list[list[Any]]) -> RecentOrder:
    id, time, status, discount, delivery = row
    goods, names = Decimal(0), []
    if not items:
        notes.count("order(s) without items", f"order {id}")
    for product_id, given_quantity, given_price in items:
        quantity, price = read_number(given_quantity), read_number(given_price)
        if quantity is None or price is None:
            notes.count("item(s) left out for an unreadable quantity or price", f"order {id}")
            continue
        unit, product = notes.unit_of(product_id), db.products.get(key(product_id))
        goods += domain.item_amount(unit, quantity, price)
        name = product.name[:80] if product else f"product {product_id}"
        names.append(f"{name}, {quantity:.0f} g" if unit == "g" else f"{name} x{quantity.normalize():f}")
    for column, value in (("discount", discount), ("delivery_cost", delivery)):
        if read_number(value) is None and not is_blank(value):
            notes.count(f"order(s) with an unreadable {column}, taken as 0", f"order {id}: {value!r}")
    if len(names) > _MOST_ITEMS:
        names[_MOST_ITEMS:] = [f"and {len(names) - _MOST_ITEMS} more"]
    total = domain.money(domain.order_total(goods, read_number(discount), read_number(delivery)))
    return RecentOrder(id=_id(id), created_at=as_datetime(time), status=_status(status), items=names, total=total)


def _id(value: Any) -> int | str:
    return value if isinstance(value, int) else key(value)


def _status(value: Any) -> str:
    return fold(value)[:40] or "(no status)"


def _hours_since(time: int, now: datetime) -> float:
    return round(max(0, now.timestamp() - time / 1000) / 3600, 1)
