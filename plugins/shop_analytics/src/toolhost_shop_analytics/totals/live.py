"""Adding up picked orders, their items and their payments. SQL filters and adds; `domain` multiplies."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from typing import Any, Literal, NamedTuple

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import ShopDB, key, spellings
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.totals.figures import SLOT, ProductTotals, Summary, Totals
from toolhost_shop_analytics.totals.selection import PICKED, REFUND, REFUNDED_ORDER, SALE, pick_sales
from toolhost_shop_analytics.values import (
    exact_sum,
    exact_sum_sql,
    is_blank,
    one_of_sql,
    read_number,
)

Categories = Literal["all", "best and worst"] | None  # those that must have their orders counted


class _Goods(NamedTuple):
    """Like items, taken together. `margin` is None if they have no cost."""

    slot: int
    kind: int
    product_id: Any
    category: str | None  # the line's own
    items: int
    units: Decimal
    amount: Decimal
    margin: Decimal | None


def add_to(summary: Summary, db: ShopDB, notes: Notes, span: Span, *, by_slot: bool, categories: Categories) -> None:
    """Add a span's sales and refunds to a summary."""
    pick_sales(db, notes, span)
    slot = f"o.time / {SLOT} * {SLOT}" if by_slot else "0"
    amounts: defaultdict[tuple[int, int], Decimal] = defaultdict(Decimal)
    category_of: dict[Any, str] = {}
    for goods in _goods(db, notes, slot):
        amounts[goods.slot, goods.kind] += goods.amount
        if goods.kind == REFUNDED_ORDER:
            continue
        totals = summary.totals[goods.slot]
        if goods.margin is None:
            totals.skipped_items += goods.items
        else:
            totals.costed_items += goods.items
            totals.margin += goods.margin
        if categories and (product := db.products.get(key(goods.product_id))):
            summary.categories[goods.slot, goods.category or product.category].amount += goods.amount
            category_of[goods.product_id] = product.category
    _add_orders(summary, db, notes, slot, amounts)
    if categories == "best and worst" and not db.origin:  # of a copy, this may be only a part of the period
        names = domain.best_and_worst({name: figures.amount for name, figures in summary.by_category.items()})
        category_of = {id: name for id, name in category_of.items() if name in names}
    for start, category, orders in _orders_with(db, slot, category_of, _line_category(db)):
        summary.categories[start, category].orders += orders
    if db.has("payments"):
        _add_payments(summary, db, notes, slot)


def by_product(db: ShopDB, notes: Notes, span: Span, only: Any = None) -> defaultdict[str, ProductTotals]:
    """Add up a span's items by `key(product_id)`: those of all products, or of the one whose id is `only`."""
    pick_sales(db, notes, span)
    products: defaultdict[str, ProductTotals] = defaultdict(ProductTotals)
    keys = {} if only is None else dict.fromkeys(spellings(only), key(only))
    for goods in _goods(db, notes, "0", *keys):
        if goods.kind != REFUNDED_ORDER:
            keys[goods.product_id] = key(goods.product_id)
            totals = products[key(goods.product_id)]
            totals.units += goods.units
            totals.amount += goods.amount
            totals.margin += goods.margin or 0
            totals.costed_items += 0 if goods.margin is None else goods.items
            totals.skipped_items += goods.items if goods.margin is None else 0
    for _, product, orders in _orders_with(db, "0", keys):
        products[product].orders = orders
    return products


def with_statuses(db: ShopDB, span: Span, statuses: list[Any]) -> Totals:
    """Add up the orders of some statuses that were paid in a span, whether or not they count as sales."""
    summary, notes = Summary(), Notes(db)
    pick_sales(db, notes, span, only=statuses)
    amounts: defaultdict[tuple[int, int], Decimal] = defaultdict(Decimal)
    for goods in _goods(db, notes, "0"):
        amounts[goods.slot, goods.kind] += goods.amount
    _add_orders(summary, db, notes, "0", amounts)
    return summary.whole


def _picked_with(db: ShopDB, table: str) -> str:
    """Join the picked orders, `o`, to their rows of a table, `i`. A copy has the index to look those up by."""
    return f"{PICKED} AS o {'CROSS JOIN' if db.origin else 'JOIN'} {table} AS i ON i.order_id = o.id"


def _line_category(db: ShopDB) -> str:
    return "NULL" if db.is_first_format else db.copy_column("i.category")


def _grouping(slot: str, *keys: str) -> str:
    """Give a GROUP BY, without the slot if that is a constant. Sorting is most of the work."""
    return f"GROUP BY {', '.join(keys if slot == '0' else (*keys, slot))}"


def _goods(db: ShopDB, notes: Notes, slot: str, *product_ids: Any) -> Iterator[_Goods]:
    """Items that share a product, a price and a cost come as one row, so Python prices few rows."""
    own = db.copy_column("i.amount")
    wanted = f"WHERE product_id IN ({', '.join('?' * len(product_ids))})" if product_ids else ""
    # SQLite adds whole quantities exactly. Any other is a group of its own, for Python to read.
    keys = ["product_id", "unit_price", "unit_cost", "odd_quantity", "o.kind"]
    if db.origin:
        keys += ["has_own", "line_category"]
    rows = db.execute(
        f"""SELECT {slot}, o.kind, product_id, {_line_category(db)} AS line_category, unit_price, unit_cost,
                CASE WHEN typeof(quantity) <> 'integer' THEN coalesce(quantity, '') END AS odd_quantity,
                {own} IS NOT NULL AS has_own, total(quantity), count(*), {exact_sum_sql(own) if db.origin else "NULL"}
            FROM {_picked_with(db, "order_items")} {wanted} {_grouping(slot, *keys)}""",
        *product_ids,
    )
    for start, kind, product_id, category, given_price, given_cost, each, has_own, whole, items, own_amount in rows:
        price = Decimal(0) if has_own else read_number(given_price)
        cost = read_number(given_cost)
        quantity = read_number(whole) if each is None else (one := read_number(each)) and one * items
        if price is None or quantity is None:
            notes.count("item(s) left out for an unreadable quantity or price", f"product {product_id}", items)
            continue
        if cost is None and not is_blank(given_cost):
            notes.count("item(s) with an unreadable cost", f"product {product_id}: {given_cost!r}", items)
        unit = notes.unit_of(product_id, 0 if kind == REFUNDED_ORDER else items)
        amount = exact_sum(own_amount) if has_own else domain.item_amount(unit, quantity, price)
        margin = None if cost is None else domain.item_margin(unit, quantity, price, cost, amount)
        yield _Goods(start, kind, product_id, category, items, quantity, amount, margin)


def _add_orders(
    summary: Summary, db: ShopDB, notes: Notes, slot: str, amounts: Mapping[tuple[int, int], Decimal]
) -> None:
    sums = ", ".join(map(exact_sum_sql, ("d", "c", "total", "tax")))
    sql = f"""SELECT {slot}, kind, count(*), count(d + c), count(tax), count(*) FILTER (WHERE total = 0), {sums}
        FROM (SELECT time, kind, total, tax, {db.number_sql("discount")} AS d,
            {db.number_sql("delivery_cost")} AS c FROM {PICKED}) AS o"""
    rows = db.execute(f"{sql} {_grouping(slot, 'kind')}")
    all_readable = True
    for start, kind, count, readable, taxed, free, *millionths in rows:
        discount, delivery, own_total, tax = map(exact_sum, millionths)
        goods = amounts.get((start, kind), Decimal(0))
        total = own_total if db.origin else domain.order_total(goods, discount, delivery)
        totals = summary.totals[start]
        all_readable &= readable == count
        if kind == SALE:
            totals.orders += count
            totals.free_orders += free
        else:
            totals.refunds += count
            totals.refunded += -total if kind == REFUND else total
        if kind == REFUND:
            totals.untaxed_refunds += count - taxed
        else:
            totals.charged_goods += goods
            totals.charged_discount += discount
            totals.charged_delivery += delivery
            totals.charged_tax += tax
        if kind != REFUNDED_ORDER:
            totals.revenue += total
            totals.discount += discount
            totals.tax += tax
            totals.taxed += taxed
    for column in () if all_readable else ("discount", "delivery_cost"):
        sql = f"SELECT id, {column} FROM {PICKED} WHERE {db.number_sql(column)} IS NULL"
        notes.count_rows(f"order(s) with an unreadable {column}, taken as 0", "order", sql)


def _orders_with(db: ShopDB, slot: str, groups: Mapping[Any, str], own: str = "NULL") -> list[tuple[int, str, int]]:
    """Count the sales that have an item of each group. That is `own`, in SQL, or else its product's in `groups`."""
    if not groups:
        return []
    db.execute("CREATE TEMP TABLE IF NOT EXISTS toolhost_groups(member PRIMARY KEY, name) WITHOUT ROWID")
    db.execute("DELETE FROM temp.toolhost_groups")
    known = [(id, name) for id, name in groups.items() if id is not None]
    db.connection.executemany("INSERT OR IGNORE INTO temp.toolhost_groups VALUES (?, ?)", known)
    return db.execute(
        f"""SELECT {slot}, coalesce({own}, g.name) AS group_name, count(DISTINCT o.id)
            FROM {_picked_with(db, "order_items")} CROSS JOIN temp.toolhost_groups AS g ON g.member = +i.product_id
            WHERE o.kind = {SALE} {_grouping(slot, "group_name")}"""
    ).fetchall()


def _add_payments(summary: Summary, db: ShopDB, notes: Notes, slot: str) -> None:
    succeeded, names = one_of_sql("i.status", (domain.SUCCEEDED,))
    payments = f"{_picked_with(db, 'payments')} WHERE o.kind = {SALE} AND {succeeded}"
    fee = db.number_sql("fee")
    grouping = "" if slot == "0" else f"GROUP BY {slot}"  # one group needs no sorting
    sql = f"SELECT {slot}, {exact_sum_sql(fee)}, count(DISTINCT o.id), count(*), count({fee}) FROM {payments}"
    has_repeats = has_unreadable = False
    for start, fees, paid, count, readable in db.execute(f"{sql} {grouping}", *names):
        summary.totals[start].fees += exact_sum(fees)
        summary.totals[start].orders_with_payment += paid
        has_repeats |= count > paid
        has_unreadable |= count > readable
    if has_repeats:
        for (start,) in db.execute(f"SELECT {slot} FROM {payments} GROUP BY o.id HAVING count(*) > 1", *names):
            summary.totals[start].orders_with_several_payments += 1
    if has_unreadable:
        sql = f"SELECT order_id, fee FROM {payments} AND {fee} IS NULL"
        notes.count_rows("payment(s) with an unreadable fee, taken as 0", "order", sql, *names)
