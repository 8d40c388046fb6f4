"""Copying the usual tables. A cell that can't be read is treated as it is in an owner's own SQLite file."""

from collections.abc import Iterator, Mapping

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import Product, copy, key
from toolhost_shop_analytics.importing.databases.connections import Query
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.records import ZERO, Item, Order
from toolhost_shop_analytics.importing.rows import Row, Stage, Unreadable
from toolhost_shop_analytics.importing.zones import ask_for_zone
from toolhost_shop_analytics.values import fold, is_active

TEST_ORDER = "test order"
_BY_ORDER = ("orders", "order_items", "payments")
_MONEY = ("total", "discount", "delivery_cost", "tax", "refunded")


def read(queries: Mapping[str, Query], draft: Draft) -> None:
    """Run each query once, and put what it gives in a draft."""
    for row in _about_products(draft, *queries["products"]):
        _add_product(draft, row)
    if "product_stats" in queries:
        draft.connection.execute(copy.PRODUCT_STATS)
        for row in _about_products(draft, *queries["product_stats"]):
            _add_hour(draft, row)
    if "payments" in queries:
        draft.connection.execute(copy.PAYMENTS)
    # The first column of each of these tables is the order's id, so their columns are kept by position.
    stage, names = Stage(draft.connection), [str(n) for n in range(max(len(each) for each, _ in queries.values()))]
    for table in filter(queries.__contains__, _BY_ORDER):
        columns, found = queries[table]
        stage.add(table, names[: len(columns)], ([table, None, *cells] for cells in found))
    for group in stage.groups(names, key):
        place = f"order {group[0][3]}"
        rows: dict[str, list[Row]] = {table: [] for table in _BY_ORDER}
        for _, table, _, *cells in group:
            rows[table].append(Row(draft, dict(zip(queries[table][0], cells, strict=False)), place))
        if rows["orders"]:
            _add_order(draft, *rows.values())
        else:
            draft.remarks.count("item(s) passed over, since their order is not there", place, len(rows["order_items"]))
    if draft.needs_zone and not draft.origin.timezone:
        ask_for_zone(draft)


def _about_products(draft: Draft, columns: list[str], rows: Iterator[tuple[object, ...]]) -> Iterator[Row]:
    return (Row(draft, dict(zip(columns, cells, strict=True)), f"product {cells[0]}") for cells in rows)


def _add_product(draft: Draft, row: Row) -> None:
    id, unit, active = key(row.cells["id"]), fold(row.text("unit")), is_active(row.text("is_active"))
    if id in draft.products:
        draft.problems.count("product id(s) on several rows, taken as the last one", row.place)
    if unit not in domain.UNITS:
        draft.problems.count("product(s) in an unknown unit, taken as quantity times price", row.place)
    draft.products[id] = Product(id, row.text("sku"), row.text("name") or id, row.text("category"), unit, active)


def _add_hour(draft: Draft, row: Row) -> None:
    try:
        counts = [int(row.number(field) or 0) for field in ("views", "cart_adds")]
        draft.add_row("product_stats", key(row.cells["product_id"]), row.time("time"), *counts)
    except Unreadable:
        draft.problems.count("analytics row(s) left out as unreadable", row.place)


def _add_order(draft: Draft, heads: list[Row], lines: list[Row], payments: list[Row]) -> None:
    head, status = heads[0], fold(heads[0].text("status"))
    if len(heads) > 1:
        draft.leave_out("repeating an order's id", head.place, rows=len(heads) - 1)
    total, discount, delivery, tax, refunded = figures = list(map(head.spare_number, _MONEY))
    try:
        order = Order(head.text("number") or head.text("id"), status, *_times(head), ZERO)
    except Unreadable as fault:
        return draft.leave_out(fault, head.place, amount=total)
    order.items = [item for line in lines if (item := _item(draft, line))]
    order.payments = [(fold(row.text("status")), row.spare_number("fee") or ZERO) for row in payments]
    order.discount, order.delivery, order.tax = discount or ZERO, delivery or ZERO, tax
    order.total, order.refunded = order.total_of_lines if total is None else total, abs(refunded or ZERO)
    order.is_refund = total is not None and total < 0
    time, is_paid = order.paid_at or order.created_at, order.paid_at is not None
    if status == TEST_ORDER:
        return draft.caveat("test order(s) and their refunds", time, order.total, is_left_out=True)
    verdict = draft.rules.judge([("status", status)])
    if verdict.meaning in ("unknown", "new", "refund"):  # a time of payment tells a sale, unless the status is odd
        is_odd = is_paid and not order.is_refund and draft.statuses.is_open_to_doubt(status)
        verdict = verdict._replace(meaning="unknown" if is_odd else "sale")
    if not draft.admits(verdict, head.currencies(), time, order.total):
        return
    order.status, order.paid_at = verdict.status, time if verdict.is_ruled else order.paid_at
    if verdict.meaning == "void" and is_paid:
        draft.caveat("cancelled order(s) that were paid, and their refunds", time, order.total, is_left_out=True)
    if order.paid_at is None and draft.statuses.implies_payment(status):
        draft.problems.count("order(s) with no paid_at, so no sales, though their status implies payment", head.place)
    if any(figure is None and head.text(field) for field, figure in zip(_MONEY, figures, strict=True)):
        draft.caveat("order(s) with an unreadable figure, taken as empty", time, order.total)
    if not lines and not order.is_refund:
        draft.problems.count("order(s) without items", head.place)
    elif total is not None and not order.is_refund:
        draft.reconcile(order)
    draft.add_order(order)


def _times(head: Row) -> tuple[int, int | None]:
    paid_at = head.time("paid_at") if head.text("paid_at") else None
    try:
        return head.time("created_at"), paid_at
    except Unreadable:
        if paid_at is None:
            raise
        head.draft.problems.count("order(s) with an unreadable created_at, taken as their paid_at", head.place)
        return paid_at, paid_at


def _item(draft: Draft, line: Row) -> Item | None:
    amount, cost, id = line.spare_number("amount"), line.spare_number("unit_cost"), key(line.cells["product_id"])
    try:
        price = line.needed_number("unit_price") if amount is None else line.spare_number("unit_price")
        quantity = line.needed_number("quantity")
    except Unreadable:
        draft.leave_out("an item's unreadable quantity or price", line.place)
        return None
    if id not in draft.products:
        draft.problems.count("item(s) without their product, taken as quantity times price", line.place)
    return Item(id, quantity, price, cost, amount, unit=draft.products[id].unit if id in draft.products else "pcs")
