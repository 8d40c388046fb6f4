"""Where the period `all` begins."""

from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.reports.analytics import has_analytics
from toolhost_shop_analytics.values import time_sql


def data_start(db: ShopDB, *, with_views: bool) -> int | None:
    """Give the time of the first order or payment, or of the first view if those count. None if nothing is dated."""
    db.require("orders")
    times = [(db.time_sql("created_at"), "orders"), (db.time_sql("paid_at"), "orders")]
    if with_views and has_analytics(db):
        times.append((time_sql("time", db.data_zone), "product_stats"))
    # Programs write the year 1 or 1970 for "no date", and no shop began then.
    queries = [f"SELECT min({time}) FROM {table} WHERE {time} > 0" for time, table in times]
    firsts = [db.execute(query).fetchone()[0] for query in queries]
    return min((first for first in firsts if first is not None), default=None)
