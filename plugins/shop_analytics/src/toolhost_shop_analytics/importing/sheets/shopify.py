"""Shopify's orders export: a row for each line, and the order's own figures on the first of them."""

from decimal import Decimal
from typing import NamedTuple

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import DAY, Draft
from toolhost_shop_analytics.importing.records import ZERO, Item, Order
from toolhost_shop_analytics.importing.rows import Unreadable
from toolhost_shop_analytics.importing.rules import Verdict
from toolhost_shop_analytics.importing.sheets.sheet import Sheet, SheetRow
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import GIFT_CARD, KEPT, plain

_DATES = "Created at", "Paid at"
_MONEY = "Total", "Shipping", "Taxes", "Discount Amount", "Refunded Amount", "Lineitem price"
_OF_ORDER = "Financial Status", "Fulfillment Status", "Cancelled at", "Payment Method"
_OF_LINE = "Lineitem name", "Lineitem sku", "Lineitem requires shipping", "Lineitem taxable"
REQUIRED = "Name", "Created at", "Total", "Financial Status", "Lineitem name"
COLUMNS = {"order": "Name", "currency": "Currency", "quantity": "Lineitem quantity"}
COLUMNS |= {name: name for name in _DATES + _MONEY + _OF_ORDER + _OF_LINE}


class _Version(NamedTuple):
    """An order as one export has it, without its lines yet."""

    order: Order
    verdict: Verdict
    head: SheetRow
    rows: list[SheetRow]

    def progress(self) -> tuple[Decimal, bool, bool, bool]:
        """An order only moves on, so the version that has come furthest is the newest."""
        is_over = self.order.status in ("cancelled", KEPT, "voided", "refunded", "expired")
        return self.order.refunded, is_over, self.order.paid_at is not None, bool(self.order.is_shipped)


def read(sheet: Sheet, draft: Draft) -> None:
    """Turn the rows of each order number into one order, though they may describe it several times over."""
    sheet.require(REQUIRED)
    sheet.choose(COLUMNS, _DATES, (*_MONEY, "quantity"))
    sheet.settle_zone(_DATES, are_local=True)
    for rows in sheet.groups():
        if versions := [version for part in _split(rows) if (version := _version(draft, part))]:
            _add(draft, *_newest(draft, versions))
    for table in sheet.tables:
        draft.lack("prices", not table.has("Lineitem price"))
        draft.lack("quantities", not table.has("Lineitem quantity"))
        draft.lack("shipping", not table.has("Fulfillment Status"))
        draft.lack("discounts", not table.has("Discount Amount"))
        draft.lack("delivery charges", not table.has("Shipping"))


def _split(rows: list[SheetRow]) -> list[list[SheetRow]]:
    """Tell the versions of an order apart. One starts in each file, and at a second total that is not a mere copy."""
    parts = [rows[:1]]
    for row in rows[1:]:
        above, head = parts[-1][-1], next((each for each in parts[-1] if each.text("Total")), None)
        if row.file != above.file or (head and row.text("Total") and not _is_filled_down(row, above, head)):
            parts.append([])
        parts[-1].append(row)
    return parts


def _is_filled_down(row: SheetRow, above: SheetRow, head: SheetRow) -> bool:
    """Say whether a row is another line of an order, in a file that has the order's figures on every line."""
    has_same_figures = all(row.text(f) == above.text(f) for f in ("Total", "Financial Status", "Refunded Amount"))
    is_first_line_again = all(row.text(f) == head.text(f) for f in (*_OF_LINE, "quantity", "Lineitem price"))
    return row.line == above.line + 1 and has_same_figures and not is_first_line_again


def _version(draft: Draft, rows: list[SheetRow]) -> _Version | None:
    head, total = next((row for row in rows if row.text("Total")), rows[0]), None
    if not any(row.text("Created at") or row.text("Lineitem name") for row in rows):
        draft.remarks.count("row(s) passed over as no order, such as a total", head.place, len(rows))
        return None
    verdict = draft.rules.judge([("Financial Status", head.text("Financial Status") or "unpaid")], head.ruled())
    try:
        total = head.needed_number("Total")
        if not head.text("order"):
            raise head.fault("order")
        order = Order(head.text("order"), "", head.time("Created at"), None, total)
        order.refunded = abs(head.number("Refunded Amount") or ZERO)
        if verdict.meaning in ("sale", "returned"):
            order.paid_at = head.time("Paid at") if head.text("Paid at") else order.created_at
    except Unreadable as fault:
        draft.leave_out(fault, head.place, None, total, len(rows))
        return None
    order.discount, order.delivery = (abs(head.spare_number(name) or ZERO) for name in ("Discount Amount", "Shipping"))
    order.tax, order.is_shipped = head.spare_number("Taxes"), head.text("Fulfillment Status").casefold() == "fulfilled"
    order.status = _status(order, verdict, head)
    return _Version(order, verdict, head, rows)


def _status(order: Order, verdict: Verdict, head: SheetRow) -> str:
    payment, is_cancelled = verdict.status.casefold().replace(" ", "_"), head.text("Cancelled at")
    if payment == "voided" or (verdict.meaning == "returned" and not (order.refunded and is_cancelled)):
        return payment
    if is_cancelled and (order.paid_at is None or (verdict.is_ruled and not head.text("Paid at"))):
        return "cancelled"
    if is_cancelled:
        return "refunded" if order.refunded >= order.total else KEPT
    return "fulfilled" if order.is_shipped and order.paid_at is not None else payment


def _newest(draft: Draft, versions: list[_Version]) -> _Version:
    newest = max(reversed(versions), key=_Version.progress)
    for order, _, head, _ in versions:
        draft.cover(head.file, order.created_at)
        # An edit changes a total, and a spreadsheet may drop an offset or seconds. Both at once is unlikely.
        if abs(order.created_at - newest.order.created_at) > (DAY if order.total == newest.order.total else 60_000):
            places = f"{head.place} and {newest.head.place}"
            raise ConfigError(f"different orders are named {order.number}, on {places}; import each shop apart")
    if len(versions) > 1:
        draft.remarks.count("order(s) that came more than once, and count once, as they last were", newest.order.number)
    return newest


def _add(draft: Draft, order: Order, verdict: Verdict, head: SheetRow, rows: list[SheetRow]) -> None:
    time, is_paid = order.paid_at or order.created_at, order.paid_at is not None
    if not draft.admits(verdict, head.currencies(), time, order.total, len(rows)):
        return
    lines = [(row, item) for row in rows if (item := _item(draft, row))]
    order.items = [item for _, item in lines]
    if all(row.text("Lineitem requires shipping").casefold() == "false" for row in rows):
        order.is_shipped = True  # a download or a gift card is not waiting for the post
    if head.has("Lineitem price"):
        draft.reconcile(order)
    if is_paid and head.has("Paid at") and not head.text("Paid at"):
        draft.remarks.count("paid order(s) with no Paid at, dated by their creation", order.number)
    if len(lines) < len(rows):
        draft.caveat("order(s) by their totals, though a line can't be read", time, order.total)
    if not head.has("Refunded Amount") and plain(head.text("Financial Status")) == "partially refunded":
        draft.caveat("order(s) in full, since their refunds are not in the export", time, order.total)
    if order.status == KEPT:
        draft.caveat("cancelled order(s) that were paid, less their refunds", time, order.total - order.refunded)
    if verdict.meaning == "sale" and order.refunded < order.total:
        if cards := [(row, item) for row, item in lines if says(row.text("Lineitem name"), "a gift card")]:
            _part_gift_cards(draft, order, cards)
        if says(head.text("Payment Method"), "a gift card"):
            draft.caveat("order(s) paid by gift card, whose own sale may count too", time, order.total)
    draft.add_order(order)


def _item(draft: Draft, row: SheetRow) -> Item | None:
    try:
        quantity = row.needed_number("quantity") if row.has("quantity") else Decimal(1)
        price = row.needed_number("Lineitem price") if row.has("Lineitem price") else None
    except Unreadable as fault:
        draft.problems.count(f"line(s) left out for {fault}, though their order's total counts", row.place)
        return None
    product_id = draft.products.of_line(row.text("Lineitem sku"), row.text("Lineitem name"))
    return Item(product_id, quantity, price, amount=ZERO if price is None else None)


def _part_gift_cards(draft: Draft, order: Order, lines: list[tuple[SheetRow, Item]]) -> None:
    """A gift card is revenue when it is spent, as in Shopify's reports. Only a line's name shows that it is one."""
    flags = [row.text(f).casefold() for row, _ in lines for f in ("Lineitem taxable", "Lineitem requires shipping")]
    cards, is_all = [item for _, item in lines], len(lines) == len(order.items)
    worth = order.total if is_all else min(sum((card.worth for card in cards), ZERO), order.total - order.refunded)
    if "true" in flags or not worth:
        kind = "order(s) that may hold a gift card, which counts again when spent"
        return draft.caveat(kind, order.paid_at, worth or order.total)
    draft.caveat("sale(s) of gift cards, which count when spent", order.paid_at, worth, is_left_out=True)
    if is_all:
        order.status = GIFT_CARD
    else:
        draft.add_order(Order(order.number, GIFT_CARD, order.created_at, order.paid_at, worth, cards))
        order.items, order.total = [item for item in order.items if item not in cards], order.total - worth
