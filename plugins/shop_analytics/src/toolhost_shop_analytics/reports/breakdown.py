"""A period's sales by day, week, month, weekday, hour or category."""

from collections import defaultdict
from collections.abc import Callable
from datetime import datetime, time, timedelta
from decimal import Decimal
from typing import NamedTuple

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import Breakdown, BreakdownRow
from toolhost_shop_analytics.arguments import Grouping
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.period_names import monday_of
from toolhost_shop_analytics.periods import Span, Window
from toolhost_shop_analytics.reports.coverage import Extent, note_coverage, range_of
from toolhost_shop_analytics.totals import summarise
from toolhost_shop_analytics.totals.figures import Summary
from toolhost_shop_analytics.totals.selection import orders_since
from toolhost_shop_analytics.values import as_datetime

_MAX_ROWS = 62
_WEEKDAYS = ("Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday")
_KEYS: dict[str, Callable[[datetime], str]] = {
    "day": lambda moment: f"{moment:%Y-%m-%d}",
    "week": lambda moment: f"{monday_of(moment.date())}",
    "month": lambda moment: f"{moment:%Y-%m}",
    "weekday": lambda moment: _WEEKDAYS[moment.weekday()],
    "hour": lambda moment: f"{moment:%H}:00",
}


class _Row(NamedTuple):
    key: str
    revenue: Decimal
    orders: int | None


def breakdown(db: ShopDB, by: Grouping, window: Window) -> Breakdown:
    """Answer `get_sales_breakdown`."""
    db.require("orders", "order_items", "products")
    notes = Notes(db)
    with orders_since(db, window.span.start):
        extent = note_coverage(db, notes, window)
        if by == "category":
            summary = summarise(db, notes, window.span, categories="all")
        else:
            summary = summarise(db, notes, window.span, by_slot=True)
    revenue = sum((totals.revenue for totals in summary.totals.values()), Decimal(0))
    if not any(totals.orders for totals in summary.totals.values()):
        notes.say("No paid orders in this period.")
    lacks_hours = by == "hour" and _has_only_dates(db, summary)
    if lacks_hours:
        notes.say(
            "Every sale is dated at midnight, so the data seems to have no times of day, and the hours mean nothing."
        )
    if by == "category":
        parts = [_Row(name, totals.amount, totals.orders) for name, totals in summary.by_category.items()]
        parts.sort(key=lambda row: (-row.revenue, row.key))
        rows = [_shown(db, row) for row in _merge_smallest(notes, parts, revenue)]
    else:
        parts = _by_time(db, summary, by, _all_keys(db, by, window.span, extent))
        rows = [_shown(db, row) for row in _merge_earliest(notes, parts, by)]
    best = max((row for row in parts if row.orders and row.revenue), key=lambda row: row.revenue, default=None)
    if gap := round(sum(row.revenue for row in rows) - domain.money(revenue), 2):
        notes.say(f"Each row is rounded, so their sum differs from revenue by {gap:.2f}.")
    return Breakdown(
        **range_of(db, window),
        by=by,
        currency=db.currency,
        revenue=domain.money(revenue),
        best=_shown(db, best) if best and not lacks_hours else None,
        rows=rows,
        note=notes.text(),
    )


def _shown(db: ShopDB, row: _Row) -> BreakdownRow:
    orders = None if row.orders is None else db.order_count(row.orders)
    return BreakdownRow(key=row.key, revenue=domain.money(row.revenue), orders=orders)


def _has_only_dates(db: ShopDB, summary: Summary) -> bool:
    starts = [as_datetime(start) for start, totals in summary.totals.items() if totals.orders]
    zones = (db.zone, db.data_zone)
    return bool(starts) and any(all(start.astimezone(zone).time() == time() for start in starts) for zone in zones)


def _all_keys(db: ShopDB, by: Grouping, span: Span, extent: Extent | None) -> list[str]:
    """List the rows to show even if nothing sold. A day beyond the data's reach is unknown, not 0."""
    if by == "weekday":
        return list(_WEEKDAYS)
    if by == "hour":
        return [f"{hour:02}:00" for hour in range(24)]
    if extent is None or extent.first >= span.end or extent.last < span.start or span.start == span.end:
        return []
    first, last = db.local(max(span.start, extent.first)), db.local(min(span.end - 1, extent.last))
    days = (first + timedelta(days=n) for n in range((last.date() - first.date()).days + 1))
    return list(dict.fromkeys(map(_KEYS[by], days)))


def _by_time(db: ShopDB, summary: Summary, by: Grouping, keys: list[str]) -> list[_Row]:
    revenue = defaultdict(Decimal, dict.fromkeys(keys, Decimal(0)))
    orders: defaultdict[str, int] = defaultdict(int)
    for start, totals in sorted(summary.totals.items()):
        key = _KEYS[by](db.local(start))
        revenue[key] += totals.revenue
        orders[key] += totals.orders
    return [_Row(key, amount, orders[key]) for key, amount in revenue.items()]


def _merge_earliest(notes: Notes, rows: list[_Row], by: Grouping) -> list[_Row]:
    if len(rows) <= _MAX_ROWS:
        return rows
    earlier, rest = rows[: 1 - _MAX_ROWS], rows[1 - _MAX_ROWS :]
    notes.say(
        f"The first row holds the {len(earlier)} earliest {by}s; for all rows, take a shorter period or a longer unit."
    )
    return [_Row("(earlier)", _sum(earlier), sum(row.orders or 0 for row in earlier)), *rest]


def _merge_smallest(notes: Notes, categories: list[_Row], revenue: Decimal) -> list[_Row]:
    rows, rest = categories[: _MAX_ROWS - 2], categories[_MAX_ROWS - 2 :]
    if rest:
        rows.append(_Row(f"({len(rest)} more)", _sum(rest), None))
    if outside := revenue - _sum(rows):
        rows.append(_Row("(not goods)", outside, None))
        notes.say("The last row is what no category's items account for, such as delivery, tax, discounts and refunds.")
    if len(categories) > 1:
        notes.say("An order counts in each of its categories, so the orders don't add up.")
    return rows


def _sum(rows: list[_Row]) -> Decimal:
    return sum((row.revenue for row in rows), Decimal(0))
