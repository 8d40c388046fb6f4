"""Overview: how the calls have gone, and what is wrong with the set-up."""

import time
from datetime import datetime
from typing import Any

from starlette.responses import Response

from toolhost_console.charts import latency_chart, timeline_chart
from toolhost_console.log.summary import PERIODS, Slice, Summary
from toolhost_console.pages.visit import SOON, Visit

_TOOLS_ON_A_PAGE = 25


def show(visit: Visit) -> Response:
    """Sum up a period, once the scan that all periods share has gone back that far."""
    name = visit.query["period"] if visit.query.get("period") in PERIODS else "24h"
    now, scan = time.time(), visit.console.summary
    since = PERIODS[name].start(now)
    checked = visit.console.problems.is_ready()
    with scan.advanced(since) as summary:
        figures = _figures(visit, summary, since, now) if scan.is_done else {}
        refresh = None if scan.is_done and checked else SOON
        return visit.render(
            "overview", periods=PERIODS, period=name, scan=scan, checked=checked, refresh=refresh, **figures
        )


def _figures(visit: Visit, summary: Summary, since: datetime | None, now: float) -> dict[str, Any]:
    slices, whole = summary.slices(since), Slice()
    for each in slices.values():
        whole.merge(each)
    page = visit.page_of(sorted(whole.tools.items(), key=lambda row: (-row[1].calls, row[0])), _TOOLS_ON_A_PAGE)
    return {
        "since": since.isoformat() if since else None,
        "total": whole.total(),
        "refusals": whole.refusals.most_common(10),
        "timeline": timeline_chart(slices, since, now),
        "page": page,
        "latency": latency_chart(page["rows"]),
    }
