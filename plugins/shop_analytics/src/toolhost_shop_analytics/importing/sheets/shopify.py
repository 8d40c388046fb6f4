"""Shopify's orders export: a row for each line, and the order's own figures on the first of them."""

from decimal import Decimal
from typing import NamedTuple

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.records import Item, Order
from toolhost_shop_analytics.importing.rules import Verdict
from toolhost_shop_analytics.importing.sheets.rows import File, Layout, Row, Unreadable
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import GIFT_CARD, KEPT, plain

_DATES = "Created at", "Paid at"
_MONEY = "Total", "Shipping", "Taxes", "Discount Amount", "Refunded Amount", "Lineitem price"
_OF_ORDER = "Financial Status", "Fulfillment Status", "Cancelled at", "Payment Method"
_OF_LINE = "Lineitem name", "Lineitem sku", "Lineitem quantity", "Lineitem requires shipping", "Lineitem taxable"
LAYOUT = Layout(
    columns={"order": "Name", "currency": "Currency"} | {name: name for name in _DATES + _MONEY + _OF_ORDER + _OF_LINE},
    required=("Name", "Created at", "Total", "Financial Status", "Lineitem name"),
    dates=_DATES,
    money=_MONEY,
    numbers=("Lineitem quantity",),
)
_MINUTE, _DAY = 60_000, 86_400_000


class _Version(NamedTuple):
    """An order as one export has it, without its lines yet."""

    order: Order
    refunded: Decimal
    verdict: Verdict
    head: Row
    rows: list[Row]

    @property
    def progress(self) -> tuple[Decimal, bool, bool, bool]:
        """An order only moves on, so the version that has come furthest is the newest."""
        is_over = self.order.status in ("cancelled", KEPT, "voided", "refunded", "expired")
        return self.refunded, is_over, self.order.paid_at is not None, bool(self.order.is_shipped)


class Export:
    """Turns the rows of each order number into one order."""

    def __init__(self, draft: Draft, files: list[File]) -> None:
        self._draft, self._files = draft, files

    def add(self, rows: list[Row]) -> None:
        """Add the order that some rows describe, perhaps several times over."""
        versions = [version for part in _split(rows) if (version := self._version(part))]
        if not versions:
            return
        order, refunded, verdict, head, lines = max(reversed(versions), key=lambda version: version.progress)
        if not all(_may_be_one(version.order, order) for version in versions):
            places = " and ".join(version.head.place for version in versions[:3])
            raise ConfigError(f"different orders are named {order.number}, on {places}; import each shop apart")
        draft, time = self._draft, order.paid_at or order.created_at
        for version in versions:
            draft.cover(version.head.file.index, version.order.created_at)
        if len(versions) > 1:
            draft.remarks.count("order(s) that came more than once, and count once, as they last were", order.number)
        if verdict.meaning == "skip":
            return draft.filter_out(time, order.total, len(lines))
        if verdict.meaning in ("unknown", "new"):
            return draft.rules.doubt(verdict.column, verdict.value, order.total)
        if not draft.is_in_currency(head.currencies(), time, order.total):
            return
        items = [(row, item) for row in lines if (item := self._item(row))]
        order.items = [item for _, item in items]
        if len(items) < len(lines):
            draft.caveat("order(s) by their totals, though a line can't be read", time, order.total)
        if all(row.text("Lineitem requires shipping").casefold() == "false" for row in lines):
            order.is_shipped = True  # a download or a gift card is not waiting for the post
        if "Lineitem price" in head.file.slots:
            draft.reconcile(order)
        if order.paid_at is not None and "Paid at" in head.file.slots and not head.text("Paid at"):
            draft.remarks.count("paid order(s) with no Paid at, dated by their creation", order.number)
        if order.status == KEPT:
            draft.caveat("cancelled order(s) that were paid, less their refunds", time, order.total - refunded)
        if order.paid_at is not None and refunded < order.total and verdict.meaning == "sale":
            self._part_gift_cards(order, items, refunded)
            if says(head.text("Payment Method"), "a gift card"):
                draft.caveat("order(s) paid by gift card, whose own sale may count too", time, order.total)
        draft.add_refunded(order, refunded)

    def finish(self) -> None:
        """Record what the exports don't have."""
        for file in self._files:
            self._draft.lack("prices", "Lineitem price" not in file.slots)
            self._draft.lack("quantities", "Lineitem quantity" not in file.slots)
            self._draft.lack("shipping", "Fulfillment Status" not in file.slots)
            self._draft.lack("discounts", "Discount Amount" not in file.slots)
            self._draft.lack("delivery charges", "Shipping" not in file.slots)

    def _part_gift_cards(self, order: Order, items: list[tuple[Row, Item]], refunded: Decimal) -> None:
        """A gift card is revenue when it is spent, as in Shopify's reports. Only a line's name shows that it is one."""
        named = [(row, item) for row, item in items if says(row.text("Lineitem name"), "a gift card")]
        if not named:
            return
        flags = "Lineitem taxable", "Lineitem requires shipping"
        is_goods = any(row.text(flag).casefold() == "true" for row, _ in named for flag in flags)
        cards, is_all = [item for _, item in named], len(named) == len(items)
        worth = order.total if is_all else min(self._draft.goods(cards), order.total - refunded)
        if is_goods or not worth:
            kind = "order(s) that may hold a gift card, which counts again when spent"
            return self._draft.caveat(kind, order.paid_at, worth or order.total)
        self._draft.caveat("sale(s) of gift cards, which count when spent", order.paid_at, worth, is_left_out=True)
        if is_all:
            order.status = GIFT_CARD
        else:
            self._draft.add_order(Order(order.number, GIFT_CARD, order.created_at, order.paid_at, worth, cards))
            order.items, order.total = [item for item in order.items if item not in cards], order.total - worth

    def _version(self, rows: list[Row]) -> _Version | None:
        head = next((row for row in rows if row.text("Total")), rows[0])
        if not any(row.text("Created at") or row.text("Lineitem name") for row in rows):
            self._draft.remarks.count("row(s) passed over as no order, such as a total", head.place, len(rows))
            return None
        rules, payment, total = self._draft.rules, head.text("Financial Status"), None
        verdict = rules.judge([("Financial Status", payment or "unpaid")], head.cells(rules.columns))
        try:
            total = head.needed_number("Total")
            refunded = abs(head.number("Refunded Amount") or Decimal(0))
            order = _order(head, verdict, total, refunded)
            if "Refunded Amount" not in head.file.slots and plain(payment) == "partially refunded":
                self._draft.caveat("order(s) in full, since their refunds are not in the export", order.paid_at, total)
            return _Version(order, refunded, verdict, head, rows)
        except Unreadable as fault:
            self._draft.leave_out(str(fault), head.place, None, total, len(rows))
            return None

    def _item(self, row: Row) -> Item | None:
        try:
            quantity = row.needed_number("Lineitem quantity") if "Lineitem quantity" in row.file.slots else Decimal(1)
            price = row.needed_number("Lineitem price") if "Lineitem price" in row.file.slots else None
        except Unreadable as fault:
            self._draft.problems.count(f"line(s) left out for {fault}, though their order's total counts", row.place)
            return None
        product_id = self._draft.products.of_line(row.text("Lineitem sku"), row.text("Lineitem name"))
        return Item(product_id, quantity, price, amount=Decimal(0) if price is None else None)


def _may_be_one(one: Order, other: Order) -> bool:
    """An edit changes an order's total, and a spreadsheet may drop its offset or seconds. Both at once is unlikely."""
    return abs(one.created_at - other.created_at) <= (_DAY if one.total == other.total else _MINUTE)


def _split(rows: list[Row]) -> list[list[Row]]:
    """Tell the versions of an order apart. One starts in each file, and at a second total that is not a mere copy."""
    parts: list[list[Row]] = []
    head = None
    for row in rows:
        last = parts[-1][-1] if parts else None
        has_total = bool(row.text("Total"))
        if last is None or row.file is not last.file or (head and has_total and not _is_filled_down(row, last, head)):
            parts.append([])
            head = None
        parts[-1].append(row)
        if head is None and has_total:
            head = row
    return parts


def _is_filled_down(row: Row, above: Row, head: Row) -> bool:
    """Say whether a row is another line of an order, in a file that has the order's figures on every line."""
    figures, line = ("Total", "Financial Status", "Refunded Amount"), (*_OF_LINE, "Lineitem price")
    has_same_figures = all(row.text(name) == above.text(name) for name in figures)
    is_first_line_again = all(row.text(name) == head.text(name) for name in line)
    return row.line == above.line + 1 and has_same_figures and not is_first_line_again


def _order(head: Row, verdict: Verdict, total: Decimal, refunded: Decimal) -> Order:
    if not head.text("order"):
        raise Unreadable("an empty Name")
    created, paid_at = head.time("Created at"), None
    payment = verdict.status.casefold().replace(" ", "_")
    if verdict.meaning in ("sale", "returned"):
        paid_at = head.time("Paid at") if head.text("Paid at") else created
    is_shipped = head.text("Fulfillment Status").casefold() == "fulfilled"
    if payment == "voided" or (verdict.meaning == "returned" and not (refunded and head.text("Cancelled at"))):
        status = payment
    elif head.text("Cancelled at") and (paid_at is None or (verdict.is_ruled and not head.text("Paid at"))):
        status = "cancelled"
    elif head.text("Cancelled at"):
        status = "refunded" if refunded >= total else KEPT
    else:
        status = "fulfilled" if is_shipped and paid_at is not None else payment
    discount, delivery = (abs(head.spare_number(field) or Decimal(0)) for field in ("Discount Amount", "Shipping"))
    order = Order(head.text("order"), status, created, paid_at, total, discount=discount, delivery=delivery)
    order.tax, order.is_shipped = head.spare_number("Taxes"), is_shipped
    return order
