"""Calls: the log, and one call's story."""

from contextlib import suppress
from functools import partial

from starlette.responses import Response

from toolhost import ToolhostError
from toolhost_console.log.call_list import CallFilter
from toolhost_console.pages.visit import LIVE, SOON, Visit

_STATUSES = [
    *("ok", "error", "approval_pending", "not_approved", "denied", "not_allowed", "unknown_tool", "invalid_arguments"),
    *("too_large", "cut_off", "tool_error", "internal_error", "timeout", "cancelled", "busy", "log_unavailable"),
]


def index(visit: Visit) -> Response:
    """List a page of the calls that match, newest first. Only the first page is live."""
    before = visit.query.get("before") or None
    given = {name: visit.query.get(name, "").strip() for name in CallFilter.NAMES}
    statuses = dict.fromkeys([*_STATUSES, given["status"] or "ok"])
    render = partial(visit.render, "calls", given=given, statuses=statuses, before=before)
    try:
        wanted = CallFilter.of(given)
    except ValueError as error:
        return render(400, problem=str(error))
    scan = visit.console.call_list(wanted, before)
    with scan.advanced() as found:
        rows, older = found.page(wanted)
        refresh = SOON if not scan.is_done else None if before else LIVE
        return render(scan=scan, rows=rows, older=older, refresh=refresh)


def show(visit: Visit) -> Response:
    """Tell one call's story."""
    id = visit.request.path_params["id"]
    if not id:
        return visit.redirect("/calls")
    scan = visit.console.call_story(id)
    with scan.advanced() as story:
        ticket = story.call.get("ticket") if story.call else None
        if not scan.is_done or not isinstance(ticket, str):
            refresh = SOON if not scan.is_done else None if story.has_ended else LIVE
            status = 404 if scan.is_done and story.call is None else 200
            return visit.render("call", status, id=id, scan=scan, story=story, refresh=refresh)
        request = None
        with suppress(ToolhostError):  # It may have been pruned, or be another approver's.
            request = visit.console.queue.show(ticket)
        ticket_scan = visit.console.ticket_story(ticket, request.requested_at if request else None)
        with ticket_scan.advanced() as approval:
            refresh = LIVE if ticket_scan.is_done else SOON
            return visit.render(
                "call", id=id, scan=ticket_scan, story=story, approval=approval, request=request, refresh=refresh
            )
