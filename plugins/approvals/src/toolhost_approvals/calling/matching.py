"""Finding the stored request that a call repeats, and claiming it. Each function is one transaction's work."""

from dataclasses import replace

from toolhost import Call, Host, ToolError
from toolhost_approvals.calling.digests import call_digest, definition_digest, key_digest
from toolhost_approvals.calling.schemas import without_samples
from toolhost_approvals.calling.stored_results import scrubbed
from toolhost_approvals.settings import ApprovalSettings
from toolhost_approvals.store.queries import Queries
from toolhost_approvals.store.record import Record, new_ticket, now

_STARTED = ("done", "running", "unknown")


def describe(call: Call, host: Host, *, asking: bool) -> Record:
    """Make the record that the call will have if it is new. It holds no secret."""
    arguments, shown = call.arguments, call.masked_arguments
    shown |= {name: "" for name in shown if arguments.get(name) == ""}  # A secret that was left blank hides nothing.
    masked = [name for name in shown if name not in arguments or shown[name] != arguments[name]]
    attributes = host.masked(call.attributes)
    key, info = key_digest(call), host.tool_info(call.tool)
    record = Record(
        tool=call.tool,
        caller=call.caller,
        attributes=attributes,
        source=call.source,
        session=call.session,
        arguments=shown,
        masked=masked,
        complete=not masked and attributes == call.attributes,
        call_digest=call_digest(call, info.tool.schema, has_secrets=bool(masked)),
        key_digest=key,
        idempotency_key=call.idempotency_key if key and not masked else None,  # A key may be made of the arguments.
        requested_by_call=call.id,
    )
    if asking:
        record.definition, record.schema = definition_digest(info), without_samples(info.tool.schema)
        record.reason = call.scrub(call.approval_reason) if call.approval_reason else None
        record.details = scrubbed(host.masked(call.approval_details), call)
        record.approvers = call.approvers
    return record


def match_key(queries: Queries, new: Record, timeout: float) -> Record:
    """For a call that needs no approval: give the earlier run with its key, or claim the key."""
    if earlier := _earlier_run(queries, new):
        return earlier
    # The request was stored a moment ago, or this host asks another approver.
    if request := request_with_key(queries, new.key_digest):
        reason = f": {request.note}" if request.status == "denied" and request.note else ""
        raise ToolError(
            f"{new.tool} did not run, since its idempotency key belongs to request {request.id}, "
            f"which is {request.status}{reason}"
        )
    record = replace(new)
    record.start(new.requested_by_call, timeout)
    queries.add(record)
    queries.bind(new.key_digest, record)
    return record


def request_with_key(queries: Queries, key: str | None) -> Record | None:
    """Find a request for approval that still answers for this key's digest."""
    return next((record for record in _bound(queries, key) if record.definition), None)


def match_approval(
    queries: Queries,
    new: Record,
    timeout: float,
    table: ApprovalSettings,
    *,
    read_only: bool,
    only: str | None,
    waited_on: str | None,
) -> Record:
    """For a call that needs approval: give the request that answers it, which is claimed if it is approved.

    If there is none, it is stored as a new one; unless the call is made to run `only` one ticket.
    """
    found = _earlier_run(queries, new) or _awaited_run(queries, waited_on) or _open_request(queries, new, only)
    if found is None and only:
        status = queries.by_id(only).current_status()
        fault = "was made for another definition of the tool" if status in ("pending", "approved") else f"is {status}"
        raise ToolError(f"request {only} {fault}, so {new.tool} did not run")
    if found is None:
        found = _add_request(queries, new, table)
    queries.bind(new.key_digest, found)
    if found.status == "approved":
        found.start(new.requested_by_call, timeout)
        if read_only:  # Whatever becomes of this run, nobody will need to settle it.
            found.finish(None)
        if new.key_digest:
            found.key_digest, found.idempotency_key = new.key_digest, new.idempotency_key
        queries.save(found)
    elif new.key_digest and not found.key_digest:  # Its result must now be kept.
        found.key_digest, found.idempotency_key = new.key_digest, new.idempotency_key
        queries.save(found)
    return found


def _bound(queries: Queries, key: str | None) -> list[Record]:
    records = queries.by_key(key) if key else []
    return [record for record in records if record.status in _STARTED or _is_open(record)]


def _earlier_run(queries: Queries, new: Record) -> Record | None:
    """Find the run that has the call's key. A key belongs to one call from the moment that it is stored."""
    binding = _bound(queries, new.key_digest)
    if any(record.call_digest != new.call_digest for record in binding):
        raise ToolError(
            f"this idempotency key was used for another tool or other arguments, so {new.tool} did not run; "
            "a new call needs a new key"
        )
    return next((record for record in binding if record.status in _STARTED), None)


def _awaited_run(queries: Queries, ticket: str | None) -> Record | None:
    """A call that has waited on a ticket is answered from it, even if another call has claimed it since."""
    record = queries.by_id(ticket) if ticket else None
    return record if record and record.status in _STARTED else None


def _open_request(queries: Queries, new: Record, only: str | None) -> Record | None:
    """An unfinished run comes first, whatever its key, and a denial comes before an approval."""
    requests = [record for record in queries.by_call(new.call_digest) if record.definition]
    fitting = [record for record in requests if record.definition == new.definition and only in (None, record.id)]
    found = [record for record in requests if record.status in ("running", "unknown")]
    for status in ("denied", "approved", "pending"):
        found += [record for record in fitting if record.status == status]
    return found[0] if found else None


def _add_request(queries: Queries, new: Record, table: ApprovalSettings) -> Record:
    if queries.count_pending(new.caller) >= table.max_pending:
        raise ToolError(
            f"{new.tool} did not run, and was not put up for approval, since this caller already has "
            f"{table.max_pending} requests waiting; wait until a person has decided some"
        )
    record = replace(new, id=new_ticket(), requested_at=now(), expires_at=now() + table.expire_after)
    queries.add(record)
    queries.announce(record)
    return record


def _is_open(record: Record) -> bool:
    return record.status in ("pending", "approved", "denied") and record.open_until() > now()
