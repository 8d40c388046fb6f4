"""The money that an import left out of a period, or had to assume something about."""

from decimal import Decimal
from typing import NamedTuple

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.statuses import shown, sounds_like
from toolhost_shop_analytics.totals.selection import AMONG
from toolhost_shop_analytics.values import exact_sum, exact_sum_sql

ALL_TIME = Span(0, 2**62)
_MAX_STATUSES = 3


class Caveat(NamedTuple):
    """Some rows or orders of one kind. `amount` is None if none of them has one that can be read."""

    is_left_out: bool
    kind: str
    rows: int
    amount: Decimal | None

    def __str__(self) -> str:
        worth = "" if self.amount is None else f", worth {domain.money(self.amount):.2f}"
        return f"{'The import left out' if self.is_left_out else 'Counted:'} {self.rows} {self.kind}{worth}."


def caveats(db: ShopDB, span: Span, *, with_unpaid: bool = True) -> list[Caveat]:
    """List a span's caveats. Rows with no readable date may belong to any span."""
    if db.origin is None:
        return []
    queries = []
    if with_unpaid:
        sql = f"""SELECT 1, 'unpaid order(s)', count(*), {exact_sum_sql("total")} FROM orders
            WHERE paid_at IS NULL AND +created_at >= ? AND +created_at < ? AND NOT is_refund AND NOT +status {AMONG}"""
        queries.append(db.execute(sql, *span, db.spelt("void", "refunded")))
    if not db.is_first_format:
        sql = f"""SELECT is_left_out, kind, sum(rows), iif(count(amount), {exact_sum_sql("amount")}, NULL) FROM caveats
            WHERE time IS NULL OR (time >= ? AND time < ?) GROUP BY is_left_out, kind ORDER BY is_left_out DESC"""
        queries.append(db.execute(sql, *span))
    return [
        Caveat(is_left_out, kind, rows, None if amount is None else exact_sum(amount))
        for query in queries
        for is_left_out, kind, rows, amount in query
        if rows
    ]


def note_caveats(db: ShopDB, notes: Notes, span: Span, *, with_unpaid: bool) -> None:
    """Say what an answer about a span leaves out or takes on trust."""
    for caveat in caveats(db, span, with_unpaid=with_unpaid):
        notes.say(str(caveat))
    if db.origin and not db.is_first_format:
        return  # its import asked about every unknown status
    unknown = [status for status in db.seen_statuses() if db.statuses.meaning(status) == "unknown"]
    if doubtful := [shown(status) for status in unknown if sounds_like(status) != "sale"]:
        names = ", ".join(doubtful[:_MAX_STATUSES])
        notes.say(f"Paid orders with the status {names} count as sales; see void_statuses and refunded_statuses.")


def note_missing_rows(db: ShopDB, notes: Notes, span: Span = ALL_TIME) -> None:
    """Say what the copy does not have, for an answer about orders and not about a period."""
    for caveat in caveats(db, span, with_unpaid=False):
        if caveat.is_left_out:
            notes.say(str(caveat))


def note_previous_caveats(db: ShopDB, notes: Notes, span: Span) -> None:
    """Say how much the period before leaves out, since the change is measured against it."""
    if amount := sum((each.amount or Decimal(0) for each in caveats(db, span) if each.is_left_out), Decimal(0)):
        notes.say(f"The previous period leaves out {domain.money(amount):.2f}.")
