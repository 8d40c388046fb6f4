"""All that passes between the gate and a record about sessions, details and approvers."""

from typing import Any

from toolhost import Approved, Call, Host
from toolhost_approvals.calling.stored_results import scrubbed
from toolhost_approvals.store.record import Record


def note_context(record: Record, call: Call, host: Host) -> None:
    """Copy the call's session and what its hooks asked, with secrets masked."""
    record.session = getattr(call, "session", None)
    record.details = scrubbed(host.masked(getattr(call, "approval_details", {})), call)
    record.approvers = getattr(call, "approvers", None)


def approval_of(record: Record, call: Call) -> Approved:
    """Answer the gate with the stored approval."""
    arguments = {**call.arguments, **record.edits} if record.edits else None
    groups: dict[str, Any] = {"groups": record.decider_groups} if getattr(call, "approvers", None) else {}
    return Approved(by=record.decided_by, arguments=arguments, **groups)


def session_of(record: Record) -> dict[str, Any]:
    """Give the argument of `Host.scoped` with which a stored call runs in its own session."""
    return {"session": record.session} if record.session else {}
