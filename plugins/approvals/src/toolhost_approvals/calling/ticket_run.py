"""How `Approvals.run` tells the hooks that its call is for one ticket, and must not become a new request."""

from collections.abc import Iterator
from contextlib import contextmanager
from contextvars import ContextVar

from toolhost import Call, ToolError
from toolhost_approvals.store.record import Record

# The ticket is taken out of its dict, so that the calls which the tool goes on to make don't find it.
_TICKETS: ContextVar[dict[str, Record] | None] = ContextVar("toolhost_approvals_tickets", default=None)


@contextmanager
def running_ticket(record: Record) -> Iterator[None]:
    """Mark the next call of the request's tool."""
    token = _TICKETS.set({record.tool: record})
    try:
        yield
    finally:
        _TICKETS.reset(token)


def refuse_untaken_ticket(call: Call) -> None:
    """If the queue was not asked, the call would run without the edits, and leave the approval unused."""
    if ticket := take_ticket(call):
        raise ToolError(f"{call.tool} no longer needs approval, so request {ticket} was not run; just call it")


def take_ticket(call: Call) -> str | None:
    """Give the ticket that this call was made for, if any. A view's own caller or attributes refuse the call."""
    record = (_TICKETS.get() or {}).pop(call.tool, None)
    if record is None:
        return None
    if call.caller != record.caller:
        added = f"the caller {call.caller}"
    elif call.attributes != record.attributes:
        added = f"the attributes {', '.join(sorted(call.attributes.keys() - record.attributes.keys()))}"
    else:
        return record.id
    raise ToolError(
        f"request {record.id} was not run, since this view adds {added}; give Approvals the host, not a caller's view"
    )
