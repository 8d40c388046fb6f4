"""What an import prints at its end."""

import json
from pathlib import Path

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.check import status_lines
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.reports.caveats import ALL_TIME, caveats
from toolhost_shop_analytics.reports.coverage import gap_days
from toolhost_shop_analytics.totals import summarise


def summary(db: ShopDB, out: Path, unread: list[str]) -> dict[str, list[str]]:
    """Describe a new copy, with the figures that the tools will give for all of it."""
    assert db.origin
    first, last, last_paid, count = db.execute(
        """SELECT min(min(created_at, coalesce(paid_at, created_at))), max(created_at), max(paid_at),
            count(*) FILTER (WHERE NOT is_refund) FROM orders"""
    ).fetchone()
    last = max(last, last_paid or last)
    totals = summarise(db, Notes(db), Span(first, last + 1)).whole
    currency = "in an unknown currency; give --currency" if db.currency == "unknown" else db.currency
    path_in_toml = json.dumps(str(out.absolute()), ensure_ascii=False)
    remarks = list(db.origin.remarks)
    remarks += [f"No file has orders placed from {start} to {end}." for start, end in gap_days(db)]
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
