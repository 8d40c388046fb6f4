"""What the store keeps of one call, and the steps by which its status changes.

    pending ──▶ approved ──▶ running ──▶ done
       │           ▲            │
       ▼           └────────────┤ it never started
     denied                     ▼
                             unknown ──▶ a person settles it

A call that has a key and needs no approval begins at `running`, and goes back to `not_run`. One that is
pending or approved becomes `expired` when its time is up.
"""

import json
import os
from dataclasses import dataclass, field, fields
from time import time
from typing import Any

from toolhost_store import has_ended, this_process

STATUSES = ("pending", "approved", "denied", "expired", "running", "done", "unknown", "not_run")
_NEVER = 1e18
_SLACK_SECONDS = 30  # This is what the hooks around a tool may add to its timeout.


def now() -> float:
    """Give the time by which every request is judged."""
    return time()


def new_ticket() -> str:
    """Make a request's id."""
    return os.urandom(6).hex()


@dataclass(kw_only=True)
class Record:
    """These fields are the stored format, so a new one needs a default. Times are in seconds since 1970.

    `definition` and `schema` are None for a call that needed no approval. `masked` names the arguments that held a
    secret, and `complete` says that nothing which the call needs was left out for that reason. A request may be bound
    to many keys; `key_digest` and `idempotency_key` are of the one that it runs with.
    """

    id: str = field(default_factory=new_ticket)
    status: str = "pending"
    tool: str
    caller: str | None
    attributes: dict[str, Any]
    source: str
    session: str | None = None
    arguments: dict[str, Any]
    masked: list[str]
    complete: bool
    call_digest: str
    key_digest: str | None
    idempotency_key: str | None
    definition: str | None = None
    schema: dict[str, Any] | None = None
    reason: str | None = None
    details: dict[str, Any] = field(default_factory=dict)
    approvers: list[str] | None = None
    requested_by_call: str
    requested_at: float = field(default_factory=now)
    expires_at: float | None = None
    decided_by: str | None = None
    decider_groups: list[str] = field(default_factory=list)
    decided_at: float | None = None
    edits: dict[str, Any] = field(default_factory=dict)
    note: str | None = None
    call_id: str | None = None
    machine: str | None = None
    pid: int | None = None
    started_at: float | None = None
    overdue_at: float | None = None
    ended_at: float | None = None
    outcome: str | None = None
    settled_by: str | None = None

    @classmethod
    def from_text(cls, text: str) -> "Record":
        """Read what `to_text` wrote. A later release may add fields within this format."""
        return cls(**{name: value for name, value in json.loads(text).items() if name in _FIELDS})

    def to_text(self) -> str:
        """Write it as JSON."""
        return json.dumps(vars(self))

    def current_status(self) -> str:
        """Give the status, with what the passing of time or a process's death has made of it."""
        if self.status in ("pending", "approved") and self.open_until() <= now():
            return "expired"
        if self.status == "running" and self._abandoned():
            return "unknown"
        return self.status

    def open_until(self) -> float:
        """Give the time from which it is history, and may in due course be pruned."""
        if self.status in ("running", "unknown"):
            return _NEVER
        return (self.ended_at if self.status in ("done", "not_run") else self.expires_at) or 0

    def note_expiry(self) -> bool:
        """Make an expiry that has come part of the record, and say whether there was one."""
        has_expired = self.status != "expired" and self.current_status() == "expired"
        if has_expired:
            self.status = "expired"
        return has_expired

    def has_open_decision(self) -> bool:
        """Say whether it is approved or denied, and that still holds."""
        return self.status in ("approved", "denied") and self.open_until() > now()

    def has_refused_edit(self) -> bool:
        """Say whether it is approved with edits that the gate last refused. It may then be decided anew."""
        return self.current_status() == "approved" and self.note is not None

    def decide(self, status: str, by: str, groups: list[str], lasting: float) -> None:
        """Approve or deny. Either holds for `lasting` seconds."""
        self.status, self.decided_by, self.note, self.edits = status, by, None, {}
        self.decider_groups, self.decided_at = groups, now()
        self.expires_at = self.decided_at + lasting

    def start(self, call_id: str, timeout: float) -> None:
        """Claim it for one call of this process."""
        self.status, self.call_id, self.note = "running", call_id, None
        self.machine, self.pid = this_process()
        self.started_at = now()
        self.overdue_at = self.started_at + timeout + _SLACK_SECONDS

    def finish(self, outcome: str | None) -> None:
        """Note that the tool ran."""
        self.status, self.outcome, self.ended_at = "done", outcome, now()

    def release(self) -> None:
        """Note that the tool did not run, so that the approval or the key can be used again."""
        self.status = "approved" if self.decided_by else "not_run"
        self.started_at, self.outcome, self.ended_at = None, None, now()

    def reopen(self, note: str) -> None:
        """Hand it back to the approvers."""
        self.status, self.note, self.edits = "pending", note, {}
        self.decided_by = self.decided_at = self.started_at = None

    def _abandoned(self) -> bool:
        """A process on another machine can't be seen, so it is given up only once its tool must have timed out."""
        if (self.overdue_at or 0) <= now():
            return True
        return self.machine is not None and self.pid is not None and has_ended(self.machine, self.pid)


_FIELDS = frozenset(declared.name for declared in fields(Record))
