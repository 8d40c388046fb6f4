"""Revenue, profit and categories."""

import json
from collections import defaultdict
from dataclasses import dataclass, field
from datetime import datetime
from decimal import Decimal
from typing import Any

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import Category, Sales
from toolhost_shop_analytics.database import ShopDB, key
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.reports.selection import IS_PICKED, PICKED, picked_orders
from toolhost_shop_analytics.values import (
    exact_sum,
    exact_sum_sql,
    is_blank,
    one_of_sql,
    optional_number_sql,
    read_number,
)


@dataclass
class _Goods:
    amount: Decimal = Decimal(0)
    margin: Decimal = Decimal(0)
    costed_items: int = 0
    skipped_items: int = 0
    by_category: defaultdict[str, Decimal] = field(default_factory=lambda: defaultdict(Decimal))
    product_ids: defaultdict[str, set[Any]] = field(default_factory=lambda: defaultdict(set))


def sales(db: ShopDB, period: domain.Period, now: datetime) -> Sales:
    """Answer `get_sales`."""
    db.require("orders", "order_items", "products")
    start, end = domain.period_bounds(period, now)
    notes = Notes(db)
    with picked_orders(db, notes, start, end, sales=True):
        orders, discount, delivery = _order_sums(db, notes)
        goods = _goods(db, notes)
        best, worst = _categories(db, goods) or (None, None)
        fees, paid, several = _payments(db, notes) if db.has("payments") else (None, None, None)
    revenue = domain.order_total(goods.amount, discount, delivery)
    profit = None if orders and not goods.costed_items else domain.order_profit(goods.margin, discount, fees)
    if not orders:
        notes.empty_period("paid orders", "orders", "paid_at", start)
    elif not goods.costed_items + goods.skipped_items:
        notes.say("No item of these orders could be read, so revenue has no goods in it; run: toolhost shop check")
    notes.say(
        "Profit is unknown: no item has a cost." if profit is None else "Profit is before real delivery expenses."
    )
    if profit is not None and goods.skipped_items:
        notes.say(f"{goods.skipped_items} item(s) have no cost and add nothing to profit.")
    if fees is None:
        notes.say("There is no payments table, so payment fees are not counted.")
    elif orders and not paid:
        notes.say("No payment of these orders has the status succeeded, so no fee is counted.")
    return Sales(
        period=period,
        date_from=start,
        date_to=end,
        currency=db.settings.currency,
        revenue=domain.money(revenue),
        profit=None if profit is None else domain.money(profit),
        orders=orders,
        avg_check=domain.money(revenue / orders) if orders else None,
        best=best,
        worst=worst,
        skipped_items=goods.skipped_items,
        orders_without_payment=None if paid is None else orders - paid,
        orders_with_several_payments=several,
        note=notes.text(),
    )


def _order_sums(db: ShopDB, notes: Notes) -> tuple[int, Decimal, Decimal]:
    orders, discount, delivery, readable = db.execute(
        f"""SELECT count(*), {exact_sum_sql("d")}, {exact_sum_sql("c")}, count(d + c) FROM (
            SELECT {optional_number_sql("discount")} AS d, {optional_number_sql("delivery_cost")} AS c FROM {PICKED})"""
    ).fetchone()
    for column in ("discount", "delivery_cost") if readable < orders else ():
        sql = f"SELECT id, {column} FROM {PICKED} WHERE {optional_number_sql(column)} IS NULL"
        notes.count_rows(f"order(s) with an unreadable {column}, taken as 0", "order", sql)
    return orders, exact_sum(discount), exact_sum(delivery)


def _goods(db: ShopDB, notes: Notes) -> _Goods:
    """Items that share a product, a price and a cost come as one row, so Python prices few rows."""
    goods = _Goods()
    # SQLite adds whole quantities exactly. Any other is a group of its own, for Python to read.
    rows = db.execute(
        f"""SELECT product_id, unit_price, unit_cost,
                CASE WHEN typeof(quantity) <> 'integer' THEN coalesce(quantity, '') END, total(quantity), count(*)
            FROM order_items WHERE order_id {IS_PICKED} GROUP BY 1, 2, 3, 4"""
    )
    for product_id, given_price, given_cost, each, whole, items in rows:
        price, cost = read_number(given_price), read_number(given_cost)
        quantity = read_number(whole) if each is None else (one := read_number(each)) and one * items
        if price is None or quantity is None:
            notes.count("item(s) left out for an unreadable quantity or price", f"product {product_id}", items)
            continue
        if cost is None and not is_blank(given_cost):
            notes.count("item(s) with an unreadable cost", f"product {product_id}: {given_cost!r}", items)
        unit = notes.unit_of(product_id, items)
        amount = domain.item_amount(unit, quantity, price)
        goods.amount += amount
        goods.margin += domain.item_margin(unit, quantity, price, cost)
        goods.skipped_items += items if cost is None else 0
        goods.costed_items += 0 if cost is None else items
        if product := db.products.get(key(product_id)):
            goods.by_category[product.category] += amount
            goods.product_ids[product.category].add(product_id)
    return goods


def _categories(db: ShopDB, goods: _Goods) -> list[Category]:
    if not (names := domain.best_and_worst(goods.by_category)):
        return []
    orders_with = "count(DISTINCT order_id) FILTER (WHERE product_id IN (SELECT value FROM json_each(?)))"
    ids = [json.dumps(list(goods.product_ids[name]), default=str) for name in names]
    counts = db.execute(
        f"""SELECT {orders_with}, {orders_with} FROM order_items
            WHERE product_id IN (SELECT value FROM json_each(?) UNION SELECT value FROM json_each(?))
            AND order_id {IS_PICKED}""",
        *ids * 2,
    ).fetchone()
    return [
        Category(category=name, revenue=domain.money(goods.by_category[name]), orders=count)
        for name, count in zip(names, counts, strict=True)
    ]


def _payments(db: ShopDB, notes: Notes) -> tuple[Decimal, int, int]:
    """Give the fees, how many orders have a succeeded payment, and how many have several."""
    succeeded, names = one_of_sql("status", (domain.SUCCEEDED,))
    payments = f"payments WHERE order_id {IS_PICKED} AND {succeeded}"
    fee = optional_number_sql("fee")
    sql = f"SELECT {exact_sum_sql(fee)}, count(DISTINCT order_id), count(*), count(*) - count({fee}) FROM {payments}"
    fees, paid, count, unreadable = db.execute(sql, *names).fetchone()
    sql = f"SELECT count(*) FROM (SELECT 1 FROM {payments} GROUP BY order_id HAVING count(*) > 1)"
    (several,) = db.execute(sql, *names).fetchone() if count > paid else (0,)
    if unreadable:
        sql = f"SELECT order_id, fee FROM {payments} AND {fee} IS NULL"
        notes.count_rows("payment(s) with an unreadable fee, taken as 0", "order", sql, *names)
    return exact_sum(fees), paid, several
