"""A copy's totals for each slot of five minutes, added up once at its import. Money is kept in millionths."""

from collections.abc import Iterator
from dataclasses import fields
from decimal import Decimal
from typing import Any

from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.totals import live
from toolhost_shop_analytics.totals.figures import SLOT, CategoryTotals, Summary, Totals
from toolhost_shop_analytics.values import exact_sum

_ORDERS_AT_ONCE = 10_000  # bounds the memory of an import
_TOTALS = [field.name for field in fields(Totals)]
_IS_MONEY = [field.type is Decimal for field in fields(Totals)]


def is_usable(db: ShopDB) -> bool:
    """Say whether there are stored totals, and the settings still count the same statuses as sales."""
    if db.origin is None:
        return False
    changes = ({was, db.statuses.standing(status)} for status, was in db.origin.statuses.items())
    return not any(len(change) > 1 and change & {"void", "refunded"} for change in changes)


def write(db: ShopDB) -> None:
    """Add up all of a new copy, and store the totals in it, a batch at a time."""
    db.execute(f"CREATE TABLE slot_totals(start INTEGER PRIMARY KEY, {' NUMERIC, '.join(_TOTALS)} NUMERIC)")
    db.execute(
        """CREATE TABLE slot_categories(
            start INTEGER, category TEXT, amount NUMERIC, orders INTEGER, PRIMARY KEY (start, category)
        ) WITHOUT ROWID"""
    )
    for span in _batches(db):
        summary = Summary()
        live.add_to(summary, db, Notes(db), span, by_slot=True, categories="all")
        totals = ((start, *_cells(figures)) for start, figures in summary.totals.items())
        db.connection.executemany(f"INSERT INTO slot_totals VALUES (?{', ?' * len(_TOTALS)})", totals)
        categories = ((*place, *_cells(figures)) for place, figures in summary.categories.items())
        db.connection.executemany("INSERT INTO slot_categories VALUES (?, ?, ?, ?)", categories)


def read(db: ShopDB, span: Span, *, by_slot: bool, categories: bool) -> Summary:
    """Give the summary of a span of whole slots. A figure that an older copy did not store is 0."""
    summary = Summary()
    slot, within = "start" if by_slot else "0", "WHERE start >= ? AND start < ?"
    kept = {name for (name,) in db.execute("SELECT name FROM pragma_table_info('slot_totals')")}
    sums = ", ".join(f"total({name})" if name in kept else "0" for name in _TOTALS)
    grouping = "GROUP BY start" if by_slot else ""
    for start, *cells in db.execute(f"SELECT {slot}, {sums} FROM slot_totals {within} {grouping}", *span):
        values: list[Any] = [exact_sum(n) if money else int(n) for n, money in zip(cells, _IS_MONEY, strict=True)]
        summary.totals[start] = Totals(*values)
    if categories:
        grouping = "GROUP BY start, category" if by_slot else "GROUP BY category"
        sql = f"SELECT {slot}, category, total(amount), sum(orders) FROM slot_categories {within} {grouping}"
        for start, category, amount, orders in db.execute(sql, *span):
            summary.categories[start, category] = CategoryTotals(exact_sum(amount), orders)
    return summary


def _batches(db: ShopDB) -> Iterator[Span]:
    (first,) = db.execute("SELECT min(paid_at) FROM orders").fetchone()
    while first is not None:
        start = first // SLOT * SLOT
        sql = "SELECT max(paid_at) FROM (SELECT paid_at FROM orders WHERE paid_at >= ? ORDER BY paid_at LIMIT ?)"
        (last,) = db.execute(sql, start, _ORDERS_AT_ONCE).fetchone()
        end = (last // SLOT + 1) * SLOT
        yield Span(start, end)
        (first,) = db.execute("SELECT min(paid_at) FROM orders WHERE paid_at >= ?", end).fetchone()


def _cells(figures: Totals | CategoryTotals) -> list[float]:
    return [float(round(n * 10**6)) if isinstance(n, Decimal) else n for n in vars(figures).values()]
