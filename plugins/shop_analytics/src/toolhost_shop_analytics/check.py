"""`toolhost shop check`: what is missing or odd in a user's database."""

import json
import sqlite3
from collections import Counter
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from toolhost import ToolError
from toolhost_shop_analytics.database import COLUMNS, ShopDB
from toolhost_shop_analytics.domain import SUCCEEDED, UNITS
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.statuses import shown
from toolhost_shop_analytics.totals import stored
from toolhost_shop_analytics.totals.selection import AMONG
from toolhost_shop_analytics.values import milliseconds, number_sql, one_of_sql, optional_number_sql, time_sql

_MAX_STATUSES = 40
_SETTLE = "add it to void_statuses or refunded_statuses or, if they are sales, to closed_statuses"
_OPTIONAL = {"payments": "fees are not counted", "product_stats": "views and cart adds are unknown"}
_LOOKUPS = {"order_items": "order_id", "payments": "order_id", "product_stats": "product_id"}
_TIMES = [("orders", "created_at"), ("orders", "paid_at"), ("product_stats", "time")]
_NUMBERS = {
    "orders": ("discount", "delivery_cost"),
    "order_items": ("quantity", "unit_price", "unit_cost"),
    "payments": ("fee",),
    "product_stats": ("views", "cart_adds"),
}


@dataclass
class Report:
    """`problems` make answers wrong or partial; the rest doesn't."""

    facts: list[str] = field(default_factory=list)
    statuses: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    advice: list[str] = field(default_factory=list)


def check(db: ShopDB, now: datetime) -> Report:
    """Read every table once or twice, and report."""
    report, notes = Report(), Notes(db)
    try:
        db.attach_analytics()
    except ToolError as error:
        report.problems.append(str(error))
    tables = [table for table in COLUMNS if _is_whole(db, table, report)]
    for table, column in _TIMES:
        if table in tables:
            _check_times(db, table, column, now, report, notes)
    for table in tables:
        if not db.origin:  # an import has looked at every row, and says what it found
            _check_rows(db, table, tables, notes)
        if table in _LOOKUPS and _lacks_index(db, table):
            column = _LOOKUPS[table]
            report.advice.append(
                f"CREATE INDEX {table}_{column} ON {table}({column}); for a view, on the table behind it"
            )
    if "orders" in tables:
        report.statuses = status_lines(db)
    if "orders" in tables and not db.origin:
        _check_paid(db, notes)
    if db.origin:
        report.facts += [f"imported on {db.local(db.origin.made_at):%Y-%m-%d %H:%M}", *db.origin.remarks]
        report.problems += db.origin.problems
        if db.is_first_format:
            report.facts.append("an earlier release made this copy, so get_sales is slower until: shop refresh")
        if not stored.is_usable(db):
            report.facts.append("the statuses that are sales have changed, so answers are slow until: shop refresh")
    if "payments" in tables:
        statuses = {shown(status) for (status,) in db.execute("SELECT DISTINCT status FROM payments")}
        if statuses and SUCCEEDED not in statuses:
            seen = ", ".join(sorted(statuses)[:20])
            report.problems.append(
                f"no payment is {SUCCEEDED}, so no fee counts; in the views file, map one of: {seen}"
            )
    report.problems += notes.oddities()
    return report


def status_lines(db: ShopDB) -> list[str]:
    """List each status of an order, how many have it, and how it counts."""
    counts: Counter[tuple[str, str]] = Counter()
    is_order = f"NOT {db.copy_column('is_refund', '0')}"
    has_payment, shipped = "coalesce(trim(paid_at), '') <> ''", db.copy_column("is_shipped")
    sql = f"SELECT status, {has_payment}, {shipped}, count(*) FROM orders WHERE {is_order}"
    for status, is_paid, is_shipped, count in db.execute(f"{sql} GROUP BY status, {has_payment}, {shipped}"):
        counts[shown(status), _meaning(db, status, is_paid, is_shipped)] += count
    lines = [f"{status}: {count} order(s), {meaning}" for (status, meaning), count in counts.most_common()]
    if len(lines) > _MAX_STATUSES:
        lines[_MAX_STATUSES:] = [f"and {len(lines) - _MAX_STATUSES} more"]
    return lines


def _meaning(db: ShopDB, status: Any, is_paid: bool, is_shipped: bool | None) -> str:
    standing = db.statuses.standing(status)
    if standing in ("void", "refunded"):
        return "not sales" if standing == "void" else "refunds, not sales"
    sale = "sales" if is_paid else "unpaid, so not sales"
    if status in db.doubtful_statuses(left_out=True):
        return f"not sales, by the words of this status; {_SETTLE}"
    if is_paid and status in db.doubtful_statuses(left_out=False):
        sale = "sales, though this status is unknown"
    if standing == "closed" or (is_paid and db.lacks("shipping")):
        return f"{sale}; closed"
    return f"{sale}; open, and {'shipped' if is_shipped or standing == 'shipped' else 'to be shipped'}"


def _check_paid(db: ShopDB, notes: Notes) -> None:
    paid = json.dumps([status for status in db.seen_statuses() if db.statuses.implies_payment(status)])
    sql = f"SELECT id, status FROM orders WHERE status {AMONG} AND coalesce(trim(paid_at), '') = ''"
    notes.count_rows("order(s) with an empty paid_at, though their status implies payment", "id", sql, paid)


def _is_whole(db: ShopDB, table: str, report: Report) -> bool:
    try:
        missing = db.missing_columns(table)
    except sqlite3.OperationalError as error:
        if error.sqlite_errorname != "SQLITE_ERROR":
            raise
        report.problems.append(f"the view {table} is broken: {error}")
        return False
    if missing is None and table in _OPTIONAL and not (table == "product_stats" and db.settings.analytics_db):
        report.facts.append(f"{table}: absent, so {_OPTIONAL[table]}")
    elif missing is None:
        report.problems.append(f"there is no table {table}({', '.join(COLUMNS[table])}); map it in the views file")
    elif missing:
        report.problems.append(f"{table} has no column {', '.join(missing)}; map it in the views file")
    else:
        report.facts.append(f"{table}: {db.execute(f'SELECT count(*) FROM {table}').fetchone()[0]} rows")
    return missing == []


def _check_times(db: ShopDB, table: str, column: str, now: datetime, report: Report, notes: Notes) -> None:
    time, id = time_sql(column, db.data_zone), COLUMNS[table][0]
    first, last = db.execute(f"SELECT min(t), max(t) FROM (SELECT {time} AS t FROM {table})").fetchone()
    if first is not None:
        span = f"{db.local(first):%Y-%m-%d %H:%M} to {db.local(last):%Y-%m-%d %H:%M}"
        report.facts.append(f"{table}.{column}: from {span} {db.zone}")
    if first is not None and last > milliseconds(now) and not db.is_demo:
        fix = "import with --timezone" if db.origin else "set data_timezone"
        kind = f"time(s) in {table}.{column} that are yet to come; if times with no zone are local, {fix}"
        notes.count_rows(kind, id, f"SELECT {id}, {column} FROM {table} WHERE {time} > ?", milliseconds(now))
    given = f"AND trim({column}) <> ''" if column == "paid_at" else ""
    sql = f"SELECT {id}, {column} FROM {table} WHERE {time} IS NULL {given}"
    notes.count_rows(f"unreadable date(s) in {table}.{column}", id, sql)


def _check_rows(db: ShopDB, table: str, tables: list[str], notes: Notes) -> None:
    id = COLUMNS[table][0]

    def count(kind: str, column: str, condition: str, *parameters: str) -> None:
        notes.count_rows(kind, id, f"SELECT {id}, {column} FROM {table} WHERE {condition}", *parameters)

    for column in _NUMBERS.get(table, ()):
        number = number_sql(column) if column in ("quantity", "unit_price") else optional_number_sql(column)
        count(f"unreadable number(s) in {table}.{column}", column, f"{number} IS NULL")
    if id == "id":
        notes.count_rows(f"repeated id(s) in {table}", id, f"SELECT id FROM {table} GROUP BY id HAVING count(*) > 1")
    if table == "products":
        known, units = one_of_sql("unit", UNITS)
        count("product(s) with an unknown unit", "unit", f"NOT {known}", *units)
    if table == "orders":
        count("order(s) with a negative discount", "discount", f"{number_sql('discount')} < 0")
    for column, parent in (("product_id", "products"), ("order_id", "orders")):
        if table == "order_items" and parent in tables:
            found = f"coalesce({column} IN (SELECT id FROM {parent}), 0)"
            count(f"item(s) without their {parent[:-1]}", column, f"NOT {found}")
    if table == "orders" and "order_items" in tables:
        count("order(s) without items", "status", "NOT coalesce(id IN (SELECT order_id FROM order_items), 0)")


def _lacks_index(db: ShopDB, table: str) -> bool:
    """Ask the planner, which also sees through views."""
    plan = db.execute(f"EXPLAIN QUERY PLAN SELECT * FROM {table} WHERE {_LOOKUPS[table]} = ?", 1)
    return any(step[-1].startswith("SCAN") for step in plan)
