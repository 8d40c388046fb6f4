"""Views, cart adds and orders of one product."""

from collections import Counter
from datetime import datetime
from typing import Any

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import Interest
from toolhost_shop_analytics.database import Product, ShopDB, spellings
from toolhost_shop_analytics.matching import find_product, is_exact
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.reports.selection import IS_PICKED, picked_orders
from toolhost_shop_analytics.values import as_datetime, is_blank, milliseconds, read_number, read_time, time_sql

_FIGURES = ("buckets", "views", "cart_adds", "cart_rate_pct", "peak_hour", "data_available_from")


def interest(db: ShopDB, query: str, period: domain.Period, now: datetime) -> Interest:
    """Answer `get_product_interest`."""
    db.require("orders", "order_items", "products")
    start, end = domain.period_bounds(period, now)
    notes, product = Notes(db), find_product(query, db.products.values())
    if not is_exact(query, product):
        notes.say(f'"{query[:60]}" was taken to mean {product.name}, its only match.')
    with picked_orders(db, notes, start, end, sales=True):
        sql = f"SELECT count(DISTINCT order_id) FROM order_items WHERE product_id IN (?, ?) AND order_id {IS_PICKED}"
        (orders,) = db.execute(sql, *spellings(product.id)).fetchone()
    db.attach_analytics()
    if db.has("product_stats", required=db.settings.analytics_db is not None):
        figures = _figures(db, notes, product, start, end)
    else:
        figures = dict.fromkeys(_FIGURES)
        notes.say("Views and cart adds are unknown: no analytics_db is set.")
    return Interest(
        period=period,
        date_from=start,
        date_to=end,
        product=product.name,
        sku=product.sku,
        orders=orders,
        note=notes.text(),
        **figures,
    )


def _figures(db: ShopDB, notes: Notes, product: Product, start: datetime, end: datetime) -> dict[str, Any]:
    views: Counter[int] = Counter()
    cart_adds, wanted = 0, range(milliseconds(start), milliseconds(end))
    sql = "SELECT time, views, cart_adds FROM product_stats WHERE product_id IN (?, ?)"
    for row in db.execute(sql, *spellings(product.id)):
        time = read_time(row[0])
        seen, added = (0 if is_blank(cell) else read_number(cell) for cell in row[1:])
        if time is not None and time not in wanted:
            continue
        if time is None or seen is None or added is None:
            notes.count("analytics row(s) left out as unreadable", row)
        else:
            views[time] += int(seen)
            cart_adds += int(added)
    (first,) = db.execute(f"SELECT min({time_sql('time')}) FROM product_stats").fetchone()
    if not views:
        notes.empty_period("views of this product", "product_stats", "time", start)
    elif first > wanted.start + 3_600_000:
        notes.say("The analytics data starts after the period does.")
    return {
        "buckets": len(views),
        "views": views.total(),
        "cart_adds": cart_adds,
        "cart_rate_pct": domain.percentage(cart_adds, views.total()),
        "peak_hour": as_datetime(max(sorted(views), key=views.__getitem__)) if views.total() else None,
        "data_available_from": None if first is None else as_datetime(first),
    }
