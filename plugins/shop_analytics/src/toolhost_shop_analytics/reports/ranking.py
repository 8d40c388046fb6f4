"""The products at the top or the bottom, by one measure."""

from collections import Counter, defaultdict
from collections.abc import Iterator, Mapping
from decimal import Decimal
from fractions import Fraction
from typing import NamedTuple

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import RankedProduct, Ranking
from toolhost_shop_analytics.arguments import Direction, Measure
from toolhost_shop_analytics.database import Product, ShopDB, key
from toolhost_shop_analytics.database.copy import Lack
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span, Window
from toolhost_shop_analytics.reports import analytics
from toolhost_shop_analytics.reports.coverage import note_coverage, range_of
from toolhost_shop_analytics.totals.figures import ProductTotals
from toolhost_shop_analytics.totals.live import by_product
from toolhost_shop_analytics.totals.selection import orders_since

_MAX_UNITS = 3
_Sold = Mapping[str, ProductTotals]


class _Entry(NamedTuple):
    product: Product
    score: tuple[Decimal | Fraction | int, ...]  # the greatest is the top
    value: int | float
    unit: str


def ranking(db: ShopDB, by: Measure, direction: Direction, limit: int, window: Window) -> Ranking:
    """Answer `rank_products`."""
    db.require("orders", "order_items", "products")
    notes = Notes(db)
    with orders_since(db, window.span.start):
        note_coverage(db, notes, window)
        sold = by_product(db, notes, window.span)
    if by in ("views", "viewed_not_bought"):
        entries = list(_by_views(db, notes, by, direction, sold, window.span))
    else:
        entries = list(_by_sales(db, notes, by, direction, sold))

    sign = -1 if direction == "top" else 1
    entries.sort(key=lambda entry: ([sign * part for part in entry.score], entry.product.name, entry.product.sku))
    by_unit: defaultdict[str, list[RankedProduct]] = defaultdict(list)
    for product, _, value, unit in entries:
        if len(by_unit[unit]) < limit:
            orders = db.order_count(sold[key(product.id)].orders)
            name, sku = product.name[:80], product.sku[:40]
            by_unit[unit].append(RankedProduct(product=name, sku=sku, value=value, unit=unit or None, orders=orders))
    units = sorted(by_unit, key=lambda unit: (unit != "pcs", unit != "g", unit))[:_MAX_UNITS]
    if len(units) > 1:
        notes.say(f"Each unit is ranked apart: {', '.join(unit or 'no unit' for unit in units)}.")
    return Ranking(
        **range_of(db, window),
        by=by,
        direction=direction,
        products=by_unit[units[0]] if units else [],
        in_other_units=[row for unit in units[1:] for row in by_unit[unit]],
        total_count=len(entries),
        note=notes.text(),
    )


def _by_sales(db: ShopDB, notes: Notes, by: Measure, direction: Direction, sold: _Sold) -> Iterator[_Entry]:
    """The top has only what sold. The bottom also has what is on sale and did not."""
    needed: Lack = "quantities" if by == "units" else "prices"
    if db.lacks(needed):
        notes.say(f"Products can't be ranked by {by}: the source's lines have no {needed}.")
        return
    if not any(totals.orders for totals in sold.values()):
        notes.say("No paid orders in this period.")
    elif by == "profit" and not any(totals.costed_items for totals in sold.values()):
        notes.say("Profit is unknown: no item has a cost.")
        return
    elif by != "units":
        notes.say(f"A product's {by} is before order discounts, delivery and fees.")
    if db.lacks("refunded items"):
        notes.say("Partial refunds name no items in this source, and are not taken off.")
    for id, product in db.products.items():
        totals = sold[id]
        if not totals.orders and (direction == "top" or not product.active):
            continue
        if by == "units":
            yield _Entry(product, (totals.units,), domain.plain_quantity(totals.units), product.unit[:20])
        elif by == "revenue":
            yield _Entry(product, (totals.amount,), domain.money(totals.amount), db.currency)
        elif totals.skipped_items and not totals.costed_items:
            notes.count("product(s) left out, since they have no cost", product.name)
        else:
            notes.count("item(s) with no cost, which add nothing to profit", product.name, totals.skipped_items)
            yield _Entry(product, (totals.margin,), domain.money(totals.margin), db.currency)


def _by_views(db: ShopDB, notes: Notes, by: Measure, direction: Direction, sold: _Sold, span: Span) -> Iterator[_Entry]:
    if not analytics.has_analytics(db):
        notes.say(analytics.UNKNOWN)
        return
    views: Counter[str] = Counter()
    for hour in analytics.hours(db, notes, span):
        views[key(hour.product_id)] += hour.views
    analytics.note_analytics_coverage(db, notes, span)
    viewed = {id for id in db.products if views[id] > 0}
    if not viewed:
        notes.say("No views in this period.")
        return
    if by == "viewed_not_bought":
        unbought = sum(not sold[id].orders for id in viewed)
        notes.say(
            f"{unbought} of the {len(viewed)} viewed product(s) had no paid order; the rest go by orders per view."
        )
    for id, product in db.products.items():
        if by == "views" and (id in viewed or (direction == "bottom" and product.active)):
            yield _Entry(product, (views[id],), views[id], "views")
        elif id in viewed:
            yield _Entry(product, (-Fraction(sold[id].orders, views[id]), views[id]), views[id], "views")
