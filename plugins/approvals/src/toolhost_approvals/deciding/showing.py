"""A request as one host sees it."""

from contextlib import suppress
from typing import Any

from toolhost import Host, Tool
from toolhost_approvals.request import Request, request_of
from toolhost_approvals.store.definition import is_defined_by
from toolhost_approvals.store.record import Record


def shown(record: Record, host: Host) -> Request:
    """Show a record, and say whether it is out of date."""
    return request_of(record, out_of_date=is_out_of_date(record, host))


def is_out_of_date(record: Record, host: Host) -> bool:
    """A host that lacks the tool can't tell. The request is then replaced when its caller repeats the call."""
    tool = tool_of(record, host) if record.current_status() in ("pending", "approved") else None
    return tool is not None and not is_defined_by(record.definition, tool.schema)


def tool_of(record: Record, host: Host) -> Tool[..., Any] | None:
    """Give a request's tool, listed or not, if this host allows it."""
    with suppress(KeyError):
        return host.tool_info(record.tool).tool
    return None
