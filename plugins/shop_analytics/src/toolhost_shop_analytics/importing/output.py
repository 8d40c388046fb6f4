"""What an import leaves: a copy that is put in its place whole or not at all, and a summary to print."""

import json
import os
import sqlite3
from contextlib import closing, suppress
from pathlib import Path

from toolhost import ConfigError, ToolError
from toolhost.plumbing import replacing
from toolhost_shop_analytics import domain
from toolhost_shop_analytics.check import status_lines
from toolhost_shop_analytics.database import ShopDB, copy, files
from toolhost_shop_analytics.importing.sources import locate
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.reports.caveats import ALL_TIME, caveats
from toolhost_shop_analytics.reports.coverage import gap_days
from toolhost_shop_analytics.settings import is_address
from toolhost_shop_analytics.totals import summarise


def check_target(out: Path, sources: list[str]) -> None:
    """Refuse, before any work, a place that can't be written to or that holds anything but an earlier copy."""
    if is_address(str(out)):
        raise ConfigError("--out takes a file's name, such as shop.db")
    folder = Path(os.path.realpath(out)).parent
    if not (os.path.isdir(folder) and os.access(folder, os.W_OK)):
        raise ConfigError(f"can't write into {folder}; make that folder, or choose another --out")
    if not os.path.exists(out):
        return
    if any(isinstance(source, Path) and out.samefile(source) for source in map(locate, sources)):
        raise ConfigError(f"{out} is the source itself; choose another --out")
    if not (out.is_file() and (out.stat().st_size == 0 or _is_copy(out))):
        raise ConfigError(f"{out} exists, and is not an imported copy; choose another --out, or remove it")


def save(connection: sqlite3.Connection, out: Path) -> None:
    """Write a database beside `out`, for its owner's eyes only, and rename it over `out`."""
    try:
        with replacing(out, private=True) as part, closing(sqlite3.connect(part)) as written:
            written.execute("PRAGMA journal_mode = OFF")
            connection.backup(written)
    except OSError as error:
        raise ToolError(f"can't write {out}: {error.strerror}") from None


def summary(db: ShopDB, out: Path, unread: list[str]) -> dict[str, list[str]]:
    """Describe a new copy, with the figures that the tools will give for all of it."""
    assert db.origin
    first, last, count = db.execute(
        """SELECT min(min(created_at, coalesce(paid_at, created_at))), max(max(created_at, coalesce(paid_at, 0))),
            count(*) FILTER (WHERE NOT is_refund) FROM orders"""
    ).fetchone()
    totals = summarise(db, Notes(db), Span(first, last + 1)).whole
    currency = "in an unknown currency; give --currency" if db.currency == "unknown" else db.currency
    path_in_toml = json.dumps(str(out.absolute()), ensure_ascii=False)
    remarks = db.origin.remarks + [f"No file has orders placed from {start} to {end}." for start, end in gap_days(db)]
    if db.origin.made_at < last:
        remarks.append("Some orders are dated in the future; check --timezone and --date-order.")
    return {
        f"Wrote {out}": [
            f"{'rows  ' if db.lacks('order numbers') else 'orders'}   {count}, of which {totals.orders} are sales",
            f"dates    {db.local(first):%Y-%m-%d} to {db.local(last):%Y-%m-%d}, {db.zone}",
            f"revenue  {domain.money(totals.revenue):.2f} {currency}",
            f"refunds  {domain.money(totals.refunded):.2f} in {totals.refunds}, which revenue leaves out",
        ],
        "Statuses": status_lines(db),
        "In the answers' notes": list(map(str, caveats(db, ALL_TIME))),
        "Could not read": unread,
        "Worth a look": remarks,
        "For toolhost.toml": ["[plugins.shop_analytics]", f"shop_db = {path_in_toml}"],
    }


def _is_copy(path: Path) -> bool:
    with suppress(ToolError), files.read_only(path) as connection:
        return bool(connection.execute("PRAGMA application_id").fetchone()[0] == copy.APPLICATION_ID)
    return False
