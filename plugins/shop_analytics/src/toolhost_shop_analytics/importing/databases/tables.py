"""Copying the usual tables. A cell that can't be read is treated as it is in an owner's own SQLite file."""

import re
from collections.abc import Iterator, Mapping
from contextlib import closing
from datetime import date
from decimal import Decimal
from typing import Any

from toolhost import ConfigError
from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import copy, key
from toolhost_shop_analytics.importing.currencies import mark_of
from toolhost_shop_analytics.importing.databases.connections import Database
from toolhost_shop_analytics.importing.databases.queries import Query
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.records import Item, Order, plausible
from toolhost_shop_analytics.importing.spill import Spill, batches
from toolhost_shop_analytics.importing.zones import ask_for_zone, depends_on_zone
from toolhost_shop_analytics.values import fold, is_active, is_blank, read_number, read_time

TEST_ORDER = "test order"
_BY_ORDER = ("orders", "order_items", "payments")
_MONEY = ("discount", "delivery_cost", "total", "tax", "refunded")
_ZONELESS = re.compile(r"\s*\d{4}-\d\d-\d\d([ T][\d:.]+)?\s*")
_Row = dict[str, Any]


def read_tables(database: Database, queries: Mapping[str, Query], draft: Draft) -> None:
    """Run each query once, and put what it gives in a draft."""

    def fetch(table: str) -> Iterator[list[Any]]:
        for batch in draft.counted(f"Rows of {table}", batches(database.run(queries[table].sql)[1]), len):
            yield from (list(map(_plain, row)) for row in batch)

    if any(column.casefold() != "status" for column in draft.rules.columns):
        raise ConfigError("of a database, rules can name only status, as in --skip status=draft; or use --queries")
    for product in fetch("products"):
        _add_product(draft, *product)
    if "product_stats" in queries:
        draft.add_table(copy.PRODUCT_STATS)
        for hour in fetch("product_stats"):
            _add_hour(draft, *hour)
    if "payments" in queries:
        draft.add_table(copy.PAYMENTS)
    with closing(Spill(2 + max(len(query.columns) for query in queries.values()))) as spill:
        for table in filter(queries.__contains__, _BY_ORDER):
            for batch in batches(fetch(table)):
                spill.add([[key(row[0]), table, *row] for row in batch])
        for group in draft.counted("Rows read", spill.groups(), len):
            rows: dict[str, list[_Row]] = {table: [] for table in _BY_ORDER}
            for _, table, *cells in group:
                rows[table].append(dict(zip(queries[table].columns, cells, strict=False)))
            _add_order(draft, group[0][0], *rows.values())
    if draft.needs_zone and not draft.origin.timezone:
        ask_for_zone(draft, [str(draft.data_zone)])


def _plain(cell: Any) -> Any:
    """Give a driver's value as SQLite could hold it."""
    if cell is None or isinstance(cell, float) or (isinstance(cell, int) and abs(cell) < 2**63):
        return cell
    if isinstance(cell, date):
        return cell.isoformat()
    if isinstance(cell, bytes):  # a BIT(1), or a binary id
        return cell[0] if len(cell) == 1 else cell.hex()
    text = str(cell)
    return None if text.startswith("0000-00-00") else text  # that is MySQL's "no date"


def _text(cell: Any) -> str:
    return "" if cell is None else key(cell).strip()


def _time(draft: Draft, cell: Any) -> int | None:
    is_zoneless = isinstance(cell, str) and bool(_ZONELESS.fullmatch(cell))
    time = plausible(read_time(cell, draft.data_zone))
    draft.has_zoneless_times |= is_zoneless
    if time and (draft.knows_data_zone or not is_zoneless) and not draft.needs_zone:
        draft.needs_zone = depends_on_zone(time)
    return time


def _number(draft: Draft, row: _Row, column: str, place: str) -> Decimal | None:
    """Read a number that an order can do without."""
    number = read_number(row.get(column))
    if number is None and not is_blank(row.get(column)):
        draft.problems.count(f"unreadable {column} value(s), taken as empty", place)
        draft.quote(column, row[column])
    return number


def _add_product(draft: Draft, id: Any, sku: Any, name: Any, category: Any, unit: Any, active: Any) -> None:
    if key(id) in draft.products:
        draft.problems.count("product id(s) on several rows, taken as the last one", f"product {id}")
    if fold(unit) not in domain.UNITS:
        draft.problems.count("product(s) in an unknown unit, taken as quantity times price", f"product {id}")
    draft.products.add(key(id), _text(sku), _text(name) or key(id), _text(category), fold(unit), is_active(active))


def _add_hour(draft: Draft, product_id: Any, given_time: Any, *counts: Any) -> None:
    time = _time(draft, given_time)
    views, cart_adds = (0 if is_blank(cell) else read_number(cell) for cell in counts)
    if time is None or views is None or cart_adds is None:
        draft.problems.count("analytics row(s) left out as unreadable", f"product {product_id}")
    else:
        draft.add_row("product_stats", key(product_id), time, int(views), int(cart_adds))


def _add_order(draft: Draft, id: str, heads: list[_Row], lines: list[_Row], payments: list[_Row]) -> None:
    place = f"order {id}"
    if not heads:
        draft.remarks.count("item(s) passed over, since their order is not there", place, len(lines))
        return
    if len(heads) > 1:
        draft.leave_out("repeating an order's id", place, rows=len(heads) - 1)
    head = heads[0]
    order = _order(draft, head, place)
    if order is None:
        return
    order.items = [item for line in lines if (item := _item(draft, line, place))]
    order.payments = [(fold(row["status"]), _number(draft, row, "fee", place) or Decimal(0)) for row in payments]
    total = _number(draft, head, "total", place)
    if total is None:
        order.total = domain.order_total(draft.goods(order.items), order.discount, order.delivery)
    else:
        order.total, order.is_refund = total, total < 0
    currency, time = _text(head.get("currency")), order.paid_at or order.created_at
    verdict = draft.rules.judge([("status", order.status)])
    if order.status == TEST_ORDER:
        return draft.caveat("test order(s) and their refunds", time, order.total, is_left_out=True)
    if verdict.meaning == "skip":
        return draft.filter_out(time, order.total)
    if order.paid_at is not None and not order.is_refund and draft.statuses.is_open_to_doubt(order.status):
        draft.rules.doubt("status", order.status, order.total)
    if not draft.is_in_currency([mark_of(currency) or currency[:10]] if currency else [], time, order.total):
        return
    if verdict.meaning == "void" and order.paid_at is not None:
        draft.caveat("cancelled order(s) that were paid, and their refunds", time, order.total, is_left_out=True)
    order.status, order.paid_at = verdict.status, time if verdict.is_ruled else order.paid_at
    if any(read_number(head.get(name)) is None and not is_blank(head.get(name)) for name in _MONEY):
        draft.caveat("order(s) with an unreadable figure, taken as empty", time, order.total)
    if not lines and not order.is_refund:
        draft.problems.count("order(s) without items", place)
    elif total is not None and not order.is_refund:
        draft.reconcile(order)
    draft.add_refunded(order, abs(_number(draft, head, "refunded", place) or Decimal(0)))


def _order(draft: Draft, head: _Row, place: str) -> Order | None:
    created_at, paid_at = _time(draft, head["created_at"]), _time(draft, head["paid_at"])
    status = fold(head["status"])
    if paid_at is None and not is_blank(head["paid_at"]):
        draft.leave_out("an unreadable paid_at", place, amount=read_number(head.get("total")))
        draft.quote("paid_at", head["paid_at"])
        return None
    placed_at = created_at or paid_at
    if placed_at is None:
        draft.leave_out("an unreadable created_at", place)
        draft.quote("created_at", head["created_at"])
        return None
    if created_at is None:
        draft.problems.count("order(s) with an unreadable created_at, taken as their paid_at", place)
    if paid_at is None and draft.statuses.implies_payment(status):
        draft.problems.count(
            "order(s) that are no sales for an empty paid_at, though their status implies payment", place
        )
    order = Order(_text(head.get("number")) or _text(head["id"]), status, placed_at, paid_at, Decimal(0))
    order.discount = _number(draft, head, "discount", place) or Decimal(0)
    order.delivery = _number(draft, head, "delivery_cost", place) or Decimal(0)
    order.tax = _number(draft, head, "tax", place)
    return order


def _item(draft: Draft, line: _Row, place: str) -> Item | None:
    quantity, price = read_number(line["quantity"]), read_number(line["unit_price"])
    amount = _number(draft, line, "amount", place)
    if quantity is None or (price is None and amount is None):
        draft.leave_out("an item's unreadable quantity or price", place)
        draft.quote(*(("quantity", line["quantity"]) if quantity is None else ("unit_price", line["unit_price"])))
        return None
    product_id = key(line["product_id"])
    if product_id not in draft.products:
        draft.problems.count("item(s) without their product, taken as quantity times price", place)
    return Item(product_id, quantity, price, _number(draft, line, "unit_cost", place), amount)
