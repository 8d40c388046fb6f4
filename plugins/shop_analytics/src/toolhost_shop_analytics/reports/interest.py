"""Views, cart adds and sales of one product."""

from collections import Counter
from typing import Any

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import Interest
from toolhost_shop_analytics.database import Product, ShopDB, key
from toolhost_shop_analytics.matching import find_product, is_exact
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span, Window
from toolhost_shop_analytics.reports import analytics
from toolhost_shop_analytics.reports.coverage import note_coverage, range_of
from toolhost_shop_analytics.totals.live import by_product
from toolhost_shop_analytics.totals.selection import orders_since

_FIGURES = ("buckets", "views", "cart_adds", "cart_rate_pct", "peak_hour", "busiest_hour", "data_available_from")


def interest(db: ShopDB, query: str, window: Window) -> Interest:
    """Answer `get_product_interest`."""
    db.require("orders", "order_items", "products")
    notes, product = Notes(db), find_product(query, db.products.values())
    if not is_exact(query, product):
        notes.say(f'"{query[:60]}" was taken to mean {product.name}, its only match.')
    with orders_since(db, window.span.start):
        note_coverage(db, notes, window)
        sold = by_product(db, notes, window.span, product.id)[key(product.id)]
    if analytics.has_analytics(db):
        figures = _figures(db, notes, product, window.span)
    else:
        figures = dict.fromkeys(_FIGURES)
        notes.say(analytics.UNKNOWN)
    if db.lacks("quantities"):
        notes.say("Units sold are unknown: the source has no quantities.")
    elif db.lacks("refunded items"):
        notes.say("Partial refunds name no items in this source, and are not taken off.")
    return Interest(
        **range_of(db, window),
        product=product.name,
        sku=product.sku,
        orders=db.order_count(sold.orders),
        units_sold=None if db.lacks("quantities") else domain.plain_quantity(sold.units),
        unit=product.unit or None,
        revenue=None if db.lacks("prices") else domain.money(sold.amount),
        currency=db.currency,
        note=notes.text(),
        **figures,
    )


def _figures(db: ShopDB, notes: Notes, product: Product, span: Span) -> dict[str, Any]:
    views: Counter[int] = Counter()
    by_hour_of_day: Counter[int] = Counter()
    cart_adds = 0
    for hour in analytics.hours(db, notes, span, product.id):
        views[hour.time] += hour.views
        by_hour_of_day[db.local(hour.time).hour] += hour.views
        cart_adds += hour.cart_adds
    if not views:
        notes.say("No views of this product in this period.")
    extent = analytics.note_analytics_coverage(db, notes, span)
    return {
        "buckets": len(views),
        "views": views.total(),
        "cart_adds": cart_adds,
        "cart_rate_pct": domain.percentage(cart_adds, views.total()),
        "peak_hour": db.local(_busiest(views)) if views.total() else None,
        "busiest_hour": _busiest(by_hour_of_day) if views.total() else None,
        "data_available_from": extent and db.local(extent.first),
    }


def _busiest(views: Counter[int]) -> int:
    """A tie goes to the earliest."""
    return max(sorted(views), key=views.__getitem__)
