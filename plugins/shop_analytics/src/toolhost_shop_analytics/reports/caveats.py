"""The money that was left out of a period, or counted on an assumption."""

from decimal import Decimal
from typing import NamedTuple

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.database.copy import FOREIGN
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.statuses import shown
from toolhost_shop_analytics.totals.live import with_statuses
from toolhost_shop_analytics.totals.selection import AMONG, PICKED
from toolhost_shop_analytics.values import exact_sum, exact_sum_sql

ALL_TIME = Span(0, 2**62)
_MAX_STATUSES = _MAX_CURRENCIES = 3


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
    found = [
        Caveat(is_left_out, kind, rows, None if amount is None else exact_sum(amount))
        for query in queries
        for is_left_out, kind, rows, amount in query
        if rows
    ]
    foreign = sorted((each for each in found if each.kind.startswith(FOREIGN)), key=lambda each: -each.rows)
    if rest := foreign[_MAX_CURRENCIES:]:  # they can't be added up, and a note must stay short
        found = [each for each in found if each not in rest]
        found.append(Caveat(True, f"{FOREIGN}other currencies", sum(each.rows for each in rest), None))
    return found


def note_caveats(db: ShopDB, notes: Notes, span: Span, *, with_unpaid: bool) -> None:
    """Say what an answer about a span leaves out or takes on trust."""
    for caveat in caveats(db, span, with_unpaid=with_unpaid):
        notes.say(str(caveat))
    for is_left_out in (True, False) if with_unpaid else ():
        statuses = db.doubtful_statuses(left_out=is_left_out)
        if statuses and (totals := with_statuses(db, span, statuses)).orders:
            sql = f"SELECT DISTINCT status FROM orders WHERE id IN (SELECT id FROM {PICKED}) LIMIT {_MAX_STATUSES}"
            names = ", ".join(shown(status) for (status,) in db.execute(sql))
            notes.say(
                f"{'Left out' if is_left_out else 'Counted'}: {totals.orders} paid order(s) with an unknown status "
                f"({names}), worth {domain.money(totals.revenue):.2f}."
            )


def note_missing_rows(db: ShopDB, notes: Notes, span: Span = ALL_TIME) -> None:
    """Say what the copy does not have, for an answer about orders and not about a period."""
    for caveat in caveats(db, span, with_unpaid=False):
        if caveat.is_left_out:
            notes.say(str(caveat))


def note_previous_caveats(db: ShopDB, notes: Notes, span: Span) -> None:
    """Say how much the period before leaves out, since the change is measured against it."""
    left_out = [each for each in caveats(db, span) if each.is_left_out]
    amounts = [each.amount for each in left_out if each.amount and not each.kind.startswith(FOREIGN)]
    if statuses := db.doubtful_statuses(left_out=True):
        amounts.append(with_statuses(db, span, statuses).revenue)
    # Fees are negative, and must not hide the income that was left out with them.
    sums = [sum((each for each in amounts if (each > 0) == is_income), Decimal(0)) for is_income in (True, False)]
    parts = [f"{domain.money(amount):.2f}" for amount in sums if amount]
    if any(each.kind.startswith(FOREIGN) for each in left_out):
        parts.append("rows in other currencies")
    if parts:
        notes.say(f"The previous period leaves out {' and '.join(parts)}.")
