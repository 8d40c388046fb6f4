"""The orders that are not closed, and those of them that still have to be shipped."""

import bisect
from collections import Counter
from datetime import datetime
from typing import Any

from toolhost_shop_analytics.answers import OpenOrder, OpenOrders, ToShip
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.reports.caveats import note_missing_rows
from toolhost_shop_analytics.reports.orders import shown_id
from toolhost_shop_analytics.statuses import shown
from toolhost_shop_analytics.totals.selection import AMONG
from toolhost_shop_analytics.values import is_blank, milliseconds

_MAX_OLDEST, _MAX_STATUSES = 5, 20
_Dated = tuple[int, Any, str]


def open_orders(db: ShopDB, now: datetime) -> OpenOrders:
    """Answer `get_open_orders`."""
    db.require("orders")
    notes, clock = Notes(db), milliseconds(now)
    counts: Counter[str] = Counter()
    to_ship_by_paid: Counter[bool] = Counter()
    oldest: list[_Dated] = []
    oldest_to_ship: list[_Dated] = []
    with db.snapshot():
        undone = db.doubtful_statuses(left_out=True)
        for id, status, time, created_at, paid_at, is_shipped in _open_rows(db):
            name = shown(status)
            if status in undone:
                notes.count("order(s) left out, since their unknown status says that they were undone", name)
                continue
            counts[name] += 1
            if time is None:
                notes.count("open order(s) with an unreadable created_at, and so no age", f"order {id}: {created_at!r}")
            elif time > clock:
                notes.count("open order(s) dated after the clock, taken as 0 hours old", f"order {id}")
            _keep_if_old(oldest, (time, id, name))
            if not is_shipped:
                to_ship_by_paid[not is_blank(paid_at) or db.statuses.implies_payment(status)] += 1
                _keep_if_old(oldest_to_ship, (time, id, name))

    by_status = dict(counts.most_common(_MAX_STATUSES))
    if rest := counts.total() - sum(by_status.values()):
        by_status["(other)"] = rest
    to_ship = ToShip(
        count=to_ship_by_paid.total(),
        paid=to_ship_by_paid[True],
        unpaid=to_ship_by_paid[False],
        oldest=[shown_id(db, id) for _, id, _ in oldest_to_ship],
    )
    if db.lacks("shipping"):
        notes.say("The source doesn't tell what was shipped, so only unpaid orders count as open.")
    elif not counts:
        notes.say("No order is open.")
    note_missing_rows(db, notes)
    if db.origin:
        (last,) = db.execute("SELECT max(created_at) FROM orders").fetchone()
        notes.say(f"Statuses are as imported; the data ends on {db.local(last):%Y-%m-%d}.")
    return OpenOrders(
        as_of=db.local(clock),
        total_count=counts.total(),
        by_status=by_status,
        to_ship=None if db.lacks("shipping") else to_ship,
        oldest=[
            OpenOrder(id=shown_id(db, id), status=name, created_at=db.local(time), age_hours=_hours(clock - time))
            for time, id, name in oldest
        ],
        note=notes.text(),
    )


def _open_rows(db: ShopDB) -> Any:
    if db.origin:
        unpaid = "AND paid_at IS NULL" if db.lacks("shipping") else ""
        is_open, statuses = f"status {AMONG} AND NOT is_refund {unpaid}", db.spelt("open", "shipped")
    else:
        is_open, statuses = f"NOT coalesce(status {AMONG}, 0)", db.spelt("closed", "void", "refunded")
    sql = f"""SELECT {db.copy_column("number", "id")}, status, {db.time_sql("created_at")}, created_at, paid_at,
            coalesce({db.copy_column("is_shipped")}, status {AMONG})
        FROM orders WHERE {is_open}"""
    return db.execute(sql, db.spelt("shipped"), statuses)


def _keep_if_old(oldest: list[_Dated], order: _Dated) -> None:
    if order[0] is not None:
        bisect.insort(oldest, order, key=lambda kept: kept[0])
        del oldest[_MAX_OLDEST:]


def _hours(age: int) -> float:
    return round(max(0, age) / 3_600_000, 1)
