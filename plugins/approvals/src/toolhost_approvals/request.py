"""A stored call, as people and programs see it."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from typing import Any, NamedTuple

from toolhost_approvals.store.record import Record

_NAME_CLAIMS = ("sub", "oid", "uid", "email", "upn", "preferred_username", "username", "cognito:username")


class Settlement(NamedTuple):
    """Who said whether a run with an unknown outcome took effect, and when."""

    by: str
    ran: bool
    at: datetime


@dataclass(frozen=True, kw_only=True)
class Request:
    """A call that needed approval or had an idempotency key, as it stood when it was read. Times are in UTC.

    `id` is the ticket. `arguments` and `attributes` have their secrets masked; `masked` names the arguments in which
    something is hidden so. `edits` are what the approver set. `reason` is why a hook asked, `details` is what it
    showed, and `approvers` is who may decide, or None for anyone. `note` is a denial's reason, or why the gate refused
    the edited call. `call_id` names the run in the log, and `outcome` is its status there. `out_of_date` says that it
    is pending or approved, but can never run, since its tool's parameters have changed. `rules` name what asked,
    `asked_in` names the call that asked in the log, and `comment` is the reason for an approval. `presets` names the
    arguments that the configuration set, which can't be edited.

    `status` is `pending`, `approved`, `denied`, `expired`, `running`, `done` or `unknown`. A call that needed no
    approval and proved not to have run is `not_run`, which frees its key. `approvers` are matched letter for letter.
    """

    id: str
    status: str
    tool: str
    caller: str | None
    attributes: dict[str, Any]
    arguments: dict[str, Any]
    masked: list[str]
    reason: str | None
    details: dict[str, Any] = field(default_factory=dict)
    approvers: list[str] | None = None
    source: str
    session: str | None = None
    requested_at: datetime
    expires_at: datetime | None
    decided_by: str | None
    decided_at: datetime | None
    edits: dict[str, Any]
    note: str | None
    call_id: str | None
    started_at: datetime | None
    outcome: str | None
    settled_by: str | None
    out_of_date: bool = False
    rules: list[str] = field(default_factory=list)
    needed_approval: bool = True
    asked_in: str | None = None
    comment: str | None = None
    ended_at: datetime | None = None
    settlements: list[Settlement] = field(default_factory=list)
    presets: list[str] = field(default_factory=list)

    @property
    def caller_names(self) -> list[str]:
        """The name that its caller called under and the others in their token, in lower case."""
        return names_of(self.caller, self.attributes)

    def is_made_by(self, name: str) -> bool:
        """Say whether this is a name of its caller: the one that they called under, or another in their token."""
        return name.strip().casefold() in self.caller_names


def names_of(name: str | None, attributes: Mapping[str, Any]) -> list[str]:
    """Give a person's name and the others in their token's claims, in lower case."""
    claimed = [attributes.get(claim) for claim in _NAME_CLAIMS] if "iss" in attributes else []
    return [each.strip().casefold() for each in [name, *claimed] if isinstance(each, str)]


def request_of(record: Record, *, out_of_date: bool = False) -> Request:
    """Show a record, without what only matches and replays it."""
    return Request(
        id=record.id,
        status=record.current_status(),
        tool=record.tool,
        caller=record.caller,
        attributes=record.attributes,
        arguments=record.arguments,
        masked=record.masked,
        presets=record.presets or [],
        reason=record.reason,
        details=record.details,
        approvers=record.approvers,
        source=record.source,
        session=record.session,
        requested_at=datetime.fromtimestamp(record.requested_at, UTC),
        expires_at=_moment(record.expires_at),
        decided_by=record.decided_by,
        decided_at=_moment(record.decided_at),
        edits=record.edits,
        note=record.note,
        call_id=record.call_id,
        started_at=_moment(record.started_at),
        outcome=record.outcome,
        settled_by=record.settled_by,
        out_of_date=out_of_date,
        rules=record.rules or [],
        needed_approval=record.definition is not None,
        asked_in=record.requested_by_call,
        comment=record.comment,
        ended_at=_moment(record.ended_at),
        settlements=[
            Settlement(each["by"], each["ran"], datetime.fromtimestamp(each["at"], UTC))
            for each in record.settlements or ()
        ],
    )


def request_at(record: Record) -> Request:
    """Show a record with the status that it had when it was stored."""
    return replace(request_of(record), status=record.status)


def as_json(request: Request) -> dict[str, Any]:
    """Give the fields as JSON data."""
    return _with_times_as_text(asdict(request)) | {
        "settlements": [_with_times_as_text(each._asdict()) for each in request.settlements]
    }


def _with_times_as_text(fields: dict[str, Any]) -> dict[str, Any]:
    return {
        name: value.isoformat(timespec="seconds") if isinstance(value, datetime) else value
        for name, value in fields.items()
    }


def _moment(seconds: float | None) -> datetime | None:
    return None if seconds is None else datetime.fromtimestamp(seconds, UTC)
