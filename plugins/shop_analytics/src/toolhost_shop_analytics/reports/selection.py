"""Picking a period's orders in one pass, whatever form their dates have."""

import sqlite3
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
    time, (void, statuses) = time_sql(column), one_of_sql("status", VOID_STATUSES)
    # An order with an unreadable date is picked too, to be counted. No paid_at only means that it is not paid.
    within = f"{time} BETWEEN ? AND ?"
    wanted = f"coalesce({within}, trim(paid_at) <> '') AND NOT {void}" if sales else f"coalesce({within}, 1)"
    columns = f"discount, delivery_cost, {'NULL' if sales else 'status'} AS status, {time} AS time"
    parameters = (milliseconds(start), milliseconds(end) - 1, *(statuses if sales else ()))
    db.execute("BEGIN")
    try:
        _fill(db, notes, f"SELECT id, {columns} FROM orders WHERE {wanted}", parameters)
        undated = f"{PICKED} WHERE time IS NULL"
        if db.execute(f"SELECT 1 FROM {undated} LIMIT 1").fetchall():
            sql = f"SELECT id, {column} FROM orders WHERE id IN (SELECT id FROM {undated})"
            notes.count_rows(f"order(s) left out for an unreadable {column}", "order", sql)
            db.execute(f"DELETE FROM {undated}")
        yield
    finally:
        db.connection.rollback()


def _fill(db: ShopDB, notes: Notes, select: str, parameters: tuple[object, ...]) -> None:
    """Each item and payment is looked up here by id. That is twice as quick where the ids can be the table's key."""
    if db.execute("SELECT 1 FROM pragma_table_info('orders') WHERE pk AND name = 'id' AND type = 'INTEGER'").fetchall():
        db.execute(f"CREATE TABLE {PICKED}(id INTEGER PRIMARY KEY, discount, delivery_cost, status, time)")
        try:
            db.execute(f"INSERT INTO {PICKED} {select}", *parameters)
            return
        except sqlite3.IntegrityError:  # id is only part of the key
            db.execute(f"DROP TABLE {PICKED}")
    db.execute(f"CREATE TABLE {PICKED} AS {select}", *parameters)
    db.execute("CREATE INDEX temp.toolhost_picked_id ON toolhost_picked(id)")
    repeated = f"SELECT id FROM {PICKED} GROUP BY id HAVING count(*) > 1"
    notes.count_rows("order id(s) on several rows, which makes these figures wrong", "order", repeated)
