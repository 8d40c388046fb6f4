"""Picking a period's orders in one pass, whatever form their dates have."""

from collections.abc import Iterator
from contextlib import contextmanager
from datetime import datetime

from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.domain import VOID_STATUSES
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.values import milliseconds, one_of_sql, time_sql

PICKED = "temp.toolhost_picked"
IS_PICKED = f"IN (SELECT id FROM {PICKED})"


@contextmanager
def picked_orders(db: ShopDB, notes: Notes, start: datetime, end: datetime, *, sales: bool) -> Iterator[None]:
    """Put in `PICKED` the sales paid in a period, or else all orders placed in it.

    The table is temporary, outside the shop's file. One transaction holds every query to the same data.
    """
    column = "paid_at" if sales else "created_at"
    void, statuses = one_of_sql("status", VOID_STATUSES)
    db.execute("BEGIN")
    try:
        # LIMIT stops SQLite from merging the queries, which would work out each date three times.
        db.execute(
            f"""CREATE TABLE {PICKED} AS SELECT * FROM (
                    SELECT id, status, discount, delivery_cost, {column} AS given, {time_sql(column)} AS time
                    FROM orders LIMIT -1
                ) WHERE coalesce(time >= ? AND time < ?, {"trim(given) <> ''" if sales else "1"})
                {f"AND NOT {void}" if sales else ""}""",
            milliseconds(start),
            milliseconds(end),
            *(statuses if sales else ()),
        )
        kind = f"order(s) left out for an unreadable {column}"
        notes.count_rows(kind, "order", f"DELETE FROM {PICKED} WHERE time IS NULL RETURNING id, given")
        db.execute("CREATE INDEX temp.toolhost_picked_id ON toolhost_picked(id)")
        yield
    finally:
        db.connection.rollback()
