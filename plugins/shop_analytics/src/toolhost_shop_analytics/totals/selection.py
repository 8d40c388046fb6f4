"""Picking a span's orders in one pass, whatever form their dates have."""

import json
import sqlite3
from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span

DATED = "temp.toolhost_dated"
PICKED = "temp.toolhost_picked"
AMONG = "IN (SELECT value FROM json_each(?))"
# The kinds of picked row. A refund takes money off revenue, and an order that was refunded in full never was in it.
SALE, REFUND, REFUNDED_ORDER = range(3)


@contextmanager
def orders_since(db: ShopDB, since: int) -> Iterator[None]:
    """Hold the data still, for `pick_sales` to pick from `since` on.

    No index serves an owner's own dates, and reading them is slow, so it is done once, into `DATED`. An order's
    `time` there is that of its payment or else of its placing, and one with an unreadable time is kept too.
    """
    with db.snapshot():
        if not db.origin:
            # The limit keeps SQLite from reading a date again for each use of it.
            orders = f"""SELECT id, status, discount, delivery_cost, created_at, paid_at,
                {db.time_sql("paid_at")} AS paid FROM orders LIMIT -1"""
            time = f"coalesce(paid, {db.time_sql('created_at')})"
            is_unreadable = "(paid IS NULL AND coalesce(trim(paid_at), '') <> '')"
            db.execute(
                f"""CREATE TABLE {DATED} AS
                    SELECT id, status, discount, delivery_cost, paid, {time} AS time, {is_unreadable} AS is_unreadable
                    FROM ({orders}) WHERE coalesce({time} >= ?, 1) OR {is_unreadable}""",
                since,
            )
        yield


def pick_sales(db: ShopDB, notes: Notes, span: Span, only: list[Any] | None = None) -> None:
    """Put in `PICKED` the orders paid in a span, and its refunds. The table is temporary.

    They are those that are not void, or else those with a status in `only`.
    """
    table, time = ("orders", "paid_at") if db.origin else (DATED, "paid")
    is_refund = db.copy_column("is_refund", "0")
    columns = f"""id, {time} AS time, discount, delivery_cost, {db.copy_column("total")} AS total,
        {db.copy_column("tax")} AS tax,
        CASE WHEN status {AMONG} THEN {REFUNDED_ORDER} + {is_refund} ELSE {is_refund} END AS kind"""
    wanted = f"{time} BETWEEN ? AND ?"
    parameters: list[Any] = [span.start, span.end - 1]
    if not db.origin:
        # An order that should have a time of payment, and has none that can be read, is picked too, to be named.
        wanted = f"coalesce({wanted}, is_unreadable OR (status {AMONG} AND coalesce(o.time BETWEEN ? AND ?, 1)))"
        paid = [status for status in db.seen_statuses() if db.statuses.implies_payment(status)]
        parameters += [json.dumps(paid), *parameters]
    statuses = only or [*json.loads(db.spelt("void")), *db.doubtful_statuses(left_out=True)]
    wanted += f" AND {'' if only else 'NOT'} coalesce(+status {AMONG}, 0)"
    parameters = [db.spelt("refunded"), *parameters, json.dumps(statuses, default=str)]
    select = f"SELECT {columns} FROM {table} AS o WHERE {wanted}"
    _fill(db, select, parameters, "discount, delivery_cost, total, tax, kind")
    if db.origin:
        db.execute(f"DELETE FROM {PICKED} WHERE kind > {REFUNDED_ORDER}")  # such an order stands for its own refunds
    else:
        _drop_unpaid(db, notes)
        if _note_repeats(db, notes):  # an id's items count once, with its first row
            db.execute(
                f"UPDATE {PICKED} SET id = NULL WHERE rowid NOT IN (SELECT min(rowid) FROM {PICKED} GROUP BY id)"
            )
        db.execute(f"ANALYZE {PICKED}")  # so that few orders look their items up, and many are looked up by them


def pick_placed(db: ShopDB, notes: Notes, span: Span) -> None:
    """Put in `PICKED` all orders placed in a span."""
    time = db.time_sql("created_at")
    wanted = f"{time} BETWEEN ? AND ? AND NOT is_refund" if db.origin else f"coalesce({time} BETWEEN ? AND ?, 1)"
    columns = f"status, discount, delivery_cost, {db.copy_column('total')} AS total"
    number = f"{db.copy_column('number', 'id')} AS number"
    select = f"SELECT id, {time} AS time, {columns}, {number} FROM orders WHERE {wanted}"
    _fill(db, select, [span.start, span.end - 1], "status, discount, delivery_cost, total, number")
    undated = f"{PICKED} WHERE time IS NULL"
    if db.execute(f"SELECT 1 FROM {undated} LIMIT 1").fetchall():
        sql = f"SELECT id, created_at FROM orders WHERE id IN (SELECT id FROM {undated})"
        notes.count_rows("order(s) left out for an unreadable created_at", "order", sql)
        db.execute(f"DELETE FROM {undated}")
    _note_repeats(db, notes)


def _fill(db: ShopDB, select: str, parameters: list[Any], other_columns: str) -> None:
    """Each item and payment is looked up here by id. That is twice as quick where the ids can be the table's key."""
    if db.origin:  # the table is kept, since a change of schema has SQLite compile each query again
        db.execute(f"CREATE TABLE IF NOT EXISTS {PICKED}(id INTEGER PRIMARY KEY, time, {other_columns})")
        db.execute(f"DELETE FROM {PICKED}")
        db.execute(f"INSERT INTO {PICKED} {select}", *parameters)
        return
    db.execute(f"DROP TABLE IF EXISTS {PICKED}")
    if db.execute("SELECT 1 FROM pragma_table_info('orders') WHERE pk AND name = 'id' AND type = 'INTEGER'").fetchall():
        db.execute(f"CREATE TABLE {PICKED}(id INTEGER PRIMARY KEY, time, {other_columns})")
        try:
            db.execute(f"INSERT INTO {PICKED} {select}", *parameters)
            return
        except sqlite3.IntegrityError:  # id is only part of the key
            db.execute(f"DROP TABLE {PICKED}")
    db.execute(f"CREATE TABLE {PICKED} AS {select}", *parameters)
    db.execute("CREATE INDEX temp.toolhost_picked_id ON toolhost_picked(id)")


def _drop_unpaid(db: ShopDB, notes: Notes) -> None:
    undated = f"{PICKED} WHERE time IS NULL"
    if not db.execute(f"SELECT 1 FROM {undated} LIMIT 1").fetchall():
        return
    orders = f"orders WHERE id IN (SELECT id FROM {undated} AND kind = {SALE})"
    sql = f"SELECT id, paid_at FROM {orders} AND trim(paid_at) <> ''"
    notes.count_rows("order(s) left out for an unreadable paid_at", "order", sql)
    sql = f"SELECT id, status FROM {orders} AND coalesce(trim(paid_at), '') = ''"
    notes.count_rows("order(s) left out for an empty paid_at, though their status implies payment", "order", sql)
    db.execute(f"DELETE FROM {undated}")


def _note_repeats(db: ShopDB, notes: Notes) -> bool:
    if not db.execute("SELECT 1 FROM temp.sqlite_master WHERE name = 'toolhost_picked_id'").fetchall():
        return False  # the ids are the table's key
    repeated = db.execute(f"SELECT id FROM {PICKED} GROUP BY id HAVING count(*) > 1").fetchall()
    for (id,) in repeated:
        notes.count("order id(s) on several rows, which makes these figures wrong", f"order {id}")
    return bool(repeated)
