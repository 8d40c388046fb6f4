"""The range that an answer used, and how much of it the data covers."""

from datetime import date, timedelta
from typing import Any, NamedTuple

from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span, Window
from toolhost_shop_analytics.reports.caveats import note_caveats
from toolhost_shop_analytics.totals.selection import DATED

_HOUR = 3_600_000
_DAY = timedelta(days=1)
_MAX_GAPS = 3


class Extent(NamedTuple):
    """How far the data reaches, in Unix milliseconds. A `first` before all that was asked for may not be the first."""

    first: int
    last: int


def range_of(db: ShopDB, window: Window) -> dict[str, Any]:
    """Give the fields that every answer about a period starts with."""
    return {"period": window.period, "date_from": db.local(window.span.start), "date_to": db.local(window.span.end)}


def note_coverage(db: ShopDB, notes: Notes, window: Window, *, placed: bool = False) -> Extent | None:
    """Say if the orders cover only part of a period, or go on past the clock. None if there are no dated orders."""
    first, last, later = _survey(db, window, placed)
    start, end = window.span
    note_caveats(db, notes, window.span, with_unpaid=not placed)
    if db.lacks("order numbers"):
        notes.say("The source has no order numbers, so orders and the average check are unknown.")
    if db.origin and not (db.origin.timezone or db.settings.timezone or db.lacks("zone")):
        notes.say("Days start at midnight UTC, since the shop's zone is unknown.")
    if start > window.now:
        notes.say(f"This period has not begun: the shop's clock is at {db.local(window.now):%Y-%m-%d %H:%M}.")
    if db.lacks("zone") and db.settings.timezone not in (None, "UTC"):
        notes.say("The source's times had no zone and were taken as UTC; if they are local, import with --timezone.")
    if db.origin and start < end and end > db.origin.made_at + _HOUR:
        notes.say(f"The copy was made on {db.local(db.origin.made_at):%Y-%m-%d at %H:%M}, and has nothing later.")
    if first is None:
        return None
    extent = Extent(first, last)
    note_reach(db, notes, "The data", extent, window.span)
    note_gaps(db, notes, window.span, "the period")
    if later and end == window.now:
        pinned = db.settings.as_of or db.is_demo
        fix = "import with --timezone" if db.origin else "set data_timezone"
        cause = "" if pinned else f"; if times with no zone are local, {fix}"
        notes.say(f"{later} order(s) are dated after the clock, up to {db.local(last):%Y-%m-%d %H:%M}{cause}.")
    return extent


def note_reach(db: ShopDB, notes: Notes, data: str, extent: Extent, span: Span) -> None:
    """Say if some data starts on a later day than a span, or ends on an earlier one."""
    if span.start == span.end:
        return
    first, last = day_of(db, extent.first), day_of(db, extent.last)
    if extent.first >= span.end:
        notes.say(f"{data} starts on {first}, after the period ends.")
    elif first > day_of(db, span.start):
        notes.say(f"{data} starts on {first}, so it covers only part of the period.")
    if extent.last < span.start:
        notes.say(f"{data} ends on {last}, before the period starts; as_of pins the clock.")
    elif last < day_of(db, span.end - 1):
        notes.say(f"{data} ends on {last}, so it covers only part of the period.")


def note_gaps(db: ShopDB, notes: Notes, span: Span, name: str) -> None:
    """Say if some whole days of a span fall between a copy's files."""
    found = [gap for gap in gap_days(db) if gap[0] <= day_of(db, span.end - 1) and day_of(db, span.start) <= gap[1]]
    if found and span.start < span.end:
        days = ", ".join(f"{first} to {last}" for first, last in found[:_MAX_GAPS])
        more = " and other days" if len(found) > _MAX_GAPS else ""
        notes.say(f"No imported file has orders placed from {days}{more}, so {name} may be covered only in part.")


def gap_days(db: ShopDB) -> list[tuple[date, date]]:
    """Give the first and the last day of each stretch that none of a copy's files covers."""
    gaps = db.origin.gaps if db.origin else []
    days = [(day_of(db, start) + _DAY, day_of(db, end) - _DAY) for start, end in gaps]
    return [(first, last) for first, last in days if first <= last]


def day_of(db: ShopDB, time: int) -> date:
    """Give the shop's day at a moment."""
    return db.local(time).date()


def _survey(db: ShopDB, window: Window, placed: bool) -> Any:
    """Give the first and the last time, and how many orders are dated after the clock."""
    if db.origin:  # each of these is one step along an index
        column = "created_at" if placed else "paid_at"
        return db.execute(
            f"""SELECT (SELECT min(created_at) FROM orders),
                max((SELECT max(created_at) FROM orders), (SELECT coalesce(max(paid_at), 0) FROM orders)),
                (SELECT count(*) FROM orders WHERE {column} > ?)""",
            window.now,
        ).fetchone()
    created = db.time_sql("created_at")
    time = created if placed else f"coalesce({db.time_sql('paid_at')}, {created})"
    # The limit keeps SQLite from reading each date three times.
    all_orders = f"(SELECT {time} AS time FROM orders LIMIT -1)"
    survey = "SELECT min(time), max(time), count(*) FILTER (WHERE time > ?) FROM"
    if placed:
        return db.execute(f"{survey} {all_orders}", window.now).fetchone()
    first, last, later = db.execute(f"{survey} {DATED}", window.now).fetchone()
    if db.execute(f"SELECT (SELECT count(*) FROM {DATED}) = (SELECT count(*) FROM orders)").fetchone()[0]:
        return first, last, later
    if last is None or last < window.span.start:  # it may be among the orders that were not kept
        return db.execute(f"{survey} {all_orders}", window.now).fetchone()
    (earlier,) = db.execute(f"SELECT time FROM {all_orders} WHERE time < ? LIMIT 1", first).fetchone() or [first]
    return earlier, last, later
