"""Single orders: the latest ones, or one by its number."""

from collections import defaultdict
from collections.abc import Sequence
from decimal import Decimal
from typing import Any

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import RecentOrder, RecentOrders, ShopOrder
from toolhost_shop_analytics.database import ShopDB, key, spellings
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span, Window
from toolhost_shop_analytics.reports.caveats import note_missing_rows
from toolhost_shop_analytics.reports.coverage import note_coverage, range_of
from toolhost_shop_analytics.statuses import shown
from toolhost_shop_analytics.totals.selection import AMONG, PICKED, pick_placed
from toolhost_shop_analytics.values import bare_number, is_blank, read_number

_ITEMS_IN_A_LIST, _ITEMS_OF_ONE = 8, 30
_MAX_NUMBER_LENGTH = 100


def recent_orders(db: ShopDB, window: Window, limit: int) -> RecentOrders:
    """Answer `get_recent_orders`."""
    db.require("orders", "order_items", "products")
    notes = Notes(db)
    items = defaultdict(list)
    with db.snapshot():
        note_coverage(db, notes, window, placed=True)
        pick_placed(db, notes, window.span)
        (count,) = db.execute(f"SELECT count(*) FROM {PICKED}").fetchone()
        latest = f"FROM {PICKED} ORDER BY time DESC, id DESC LIMIT ?"
        rows = db.execute(f"SELECT id, number, time, status, discount, delivery_cost, total {latest}", limit).fetchall()
        for order_id, *item in db.execute(f"{_items_sql(db)} IN (SELECT id {latest})", limit):
            items[key(order_id)].append(item)
    if not count:
        notes.say("No orders in this period.")
    orders = []
    for id, number, time, status, *charges in rows:
        names, goods = _goods(db, notes, number, items[key(id)], _ITEMS_IN_A_LIST)
        total = domain.money(_total(notes, number, goods, *charges))
        orders.append(
            RecentOrder(
                id=shown_id(db, number), created_at=db.local(time), status=shown(status), items=names, total=total
            )
        )
    return RecentOrders(
        **range_of(db, window),
        currency=db.currency,
        orders=orders,
        total_count=count,
        truncated=count > len(rows),
        note=notes.text(),
    )


def shop_order(db: ShopDB, query: str) -> ShopOrder:
    """Answer `get_shop_order`."""
    db.require("orders", "order_items", "products")
    notes, query = Notes(db), query.strip()[:_MAX_NUMBER_LENGTH]
    with db.snapshot():
        rows = _find(db, query)
        if not rows:
            note_missing_rows(db, notes)
            return ShopOrder(order=query, found=False, note=notes.text())
        id, number, status, created, paid, discount, delivery, own_total, tax, is_refund = rows[0]
        items = [item for _, *item in db.execute(f"{_items_sql(db)} IN (?, ?)", *spellings(id))]
    names, goods = _goods(db, notes, number, items, _ITEMS_OF_ONE)
    total = _total(notes, number, goods, discount, delivery, own_total)
    refunds = [read_number(amount) or Decimal(0) for *_, amount, _, is_a_refund in rows if is_a_refund]
    if is_refund:
        notes.say("This is a credit note, not a sale.")
    if len(rows) - len(refunds) > 1:
        notes.say("Several rows have this number, such as for lines that were cancelled; this is the first.")
    if created is None:
        notes.say("Its created_at can't be read.")
    else:
        note_missing_rows(db, notes, Span(created, created + 1))
    refunded = total if db.statuses.standing(status) == "refunded" else -sum(refunds, Decimal(0))
    return ShopOrder(
        order=key(number),
        found=True,
        status=shown(status),
        created_at=None if created is None else db.local(created),
        paid_at=None if paid is None else db.local(paid),
        items=names,
        currency=db.currency,
        discount=domain.money(read_number(discount) or Decimal(0)),
        delivery=domain.money(read_number(delivery) or Decimal(0)),
        tax=domain.money_or_none(read_number(tax)),
        total=domain.money(total),
        refunded=domain.money(refunded),
        note=notes.text(),
    )


def shown_id(db: ShopDB, value: Any) -> int | str:
    """Give an order's number as answers show it. An owner's own keeps its type; a copy's is an integer if it can be."""
    if db.origin and isinstance(value, str):
        value = spellings(value)[1]
    return value if isinstance(value, int) else key(value)


def _find(db: ShopDB, query: str) -> list[Any]:
    """Give the rows that have a number: first the sale, then any void rows, then its refunds."""
    bare = bare_number(query)
    if db.origin:
        wanted, numbers = "bare_number = ?", [bare]
    else:
        wanted, numbers = "id COLLATE NOCASE IN (?, ?, ?, ?)", [query, f"#{bare}", *spellings(bare)]
    own = ", ".join(map(db.copy_column, ("total", "tax", "is_refund")))
    sql = f"""SELECT id, {db.copy_column("number", "id")}, status, {db.time_sql("created_at")},
            {db.time_sql("paid_at")}, discount, delivery_cost, {own}
        FROM orders WHERE {wanted} ORDER BY {db.copy_column("is_refund")}, status {AMONG}"""
    return db.execute(sql, *numbers, db.spelt("void", "refunded")).fetchall()


def _items_sql(db: ShopDB) -> str:
    return (
        f"SELECT order_id, product_id, quantity, unit_price, {db.copy_column('amount')} FROM order_items WHERE order_id"
    )


def _goods(db: ShopDB, notes: Notes, number: Any, items: Sequence[Any], limit: int) -> tuple[list[str], Decimal]:
    """Name an order's items, and add them up."""
    goods, names = Decimal(0), []
    if not items:
        notes.count("order(s) without items", f"order {number}")
    for product_id, given_quantity, given_price, own_amount in items:
        quantity, price = read_number(given_quantity), read_number(given_price)
        if quantity is None or (price is None and own_amount is None):
            notes.count("item(s) left out for an unreadable quantity or price", f"order {number}")
            continue
        unit, product = notes.unit_of(product_id), db.products.get(key(product_id))
        goods += domain.item_amount(unit, quantity, price or Decimal(0))
        name = product.name[:80] if product else f"product {product_id}"
        if db.lacks("quantities"):
            names.append(name)
        else:
            names.append(f"{name}, {quantity:.0f} g" if unit == "g" else f"{name} x{quantity.normalize():f}")
    if len(names) > limit:
        names[limit:] = [f"and {len(names) - limit} more"]
    return names, goods


def _total(notes: Notes, number: Any, goods: Decimal, discount: Any, delivery: Any, own_total: Any) -> Decimal:
    if (own := read_number(own_total)) is not None:
        return own
    for column, value in (("discount", discount), ("delivery_cost", delivery)):
        if read_number(value) is None and not is_blank(value):
            notes.count(f"order(s) with an unreadable {column}, taken as 0", f"order {number}: {value!r}")
    return domain.order_total(goods, read_number(discount), read_number(delivery))
