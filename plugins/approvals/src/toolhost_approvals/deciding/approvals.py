"""The queue, from Python."""

import asyncio
import builtins
import getpass
import sys
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from typing import Any

from toolhost import ConfigError, Host, Result, ToolhostError
from toolhost_approvals.backend import backend_of
from toolhost_approvals.calling.ticket_run import running_ticket
from toolhost_approvals.deciding.edits import checked_edits
from toolhost_approvals.request import Request, request_of
from toolhost_approvals.store.record import Record
from toolhost_approvals.store.requests import Requests


class Approvals:
    """Reads and decides the requests in a host's store. Each method has an async twin, whose name starts with `a`.

    `by` is the person's name, which the program vouches for; without it, the login name. Whatever can't be done raises
    `ToolhostError`, and changes nothing.
    """

    def __init__(self, host: Host) -> None:
        # Handed to `Host(plugins=...)`, the plugin has its module's name.
        self._plugin = "toolhost_approvals" if host.settings("toolhost_approvals").relied_on else "approvals"
        self._host = host
        self._backend = backend_of(host.settings(self._plugin))
        self._table = self._backend.table

    @property
    def _store(self) -> Requests:
        return self._backend.requests(self._host)

    def list(self) -> builtins.list[Request]:
        """List what is pending, approved but not yet run, running or unknown, oldest first."""
        with self._store.reading() as queries:
            return [request_of(record) for record in queries.unfinished()]

    def history(self, last: int = 1000) -> builtins.list[Request]:
        """List the last requests of any status, oldest first."""
        if not isinstance(last, int):
            raise ConfigError(f"last must be a whole number; got a {type(last).__name__}")
        with self._store.reading() as queries:
            return [request_of(record) for record in queries.latest(min(max(0, last), sys.maxsize))]

    def show(self, id: str) -> Request:
        """Give the request with this ticket."""
        return request_of(self._store.get(id))

    def approve(self, id: str, *, by: str | None = None, edits: Mapping[str, Any] | None = None) -> Request:
        """Let a pending call run once, with `edits` in place of those arguments. This runs nothing."""
        by = self._approver(by)
        changed = checked_edits(self._store.get(id), edits, self._host) if edits is not None else {}
        with self._changing(id, "pending") as record:
            _refuse_own_call(record, by)
            record.decide("approved", by, self._table.expire_after)
            record.edits = changed
        return self._logged(record, "approval_granted", approved_by=by, edits=changed or None)

    def deny(self, id: str, *, by: str | None = None, reason: str | None = None) -> Request:
        """Refuse a pending call. The model is told the reason."""
        by = self._approver(by)
        with self._changing(id, "pending") as record:
            record.decide("denied", by, self._table.expire_after)
            record.note = str(reason) if reason else None
        return self._logged(record, "approval_denied", denied_by=by, denial_reason=record.note)

    def settle(self, id: str, *, ran: bool, by: str | None = None) -> Request:
        """Say whether a call whose outcome is unknown took effect. If it did not, a repeat may run it."""
        if not isinstance(ran, bool):
            raise ConfigError(f"ran must be True or False; got {ran!r}")
        by = self._approver(by)
        with self._changing(id, "unknown") as record:
            record.settled_by = by
            if ran:
                record.finish(record.outcome)
            else:
                _refuse_own_call(record, by)
                record.release()
        return self._logged(record, "outcome_settled", settled_by=by, ran=ran, run_call_id=record.call_id)

    def run(self, id: str) -> Result:
        """Repeat an approved call as its caller, through the whole gate."""
        record = self._store.get(id)
        with running_ticket(record):
            return self._view(record).dispatch(record.tool, record.arguments, idempotency_key=record.idempotency_key)

    async def alist(self) -> builtins.list[Request]:
        """Do what `list` does, on asyncio."""
        return await asyncio.to_thread(self.list)

    async def ahistory(self, last: int = 1000) -> builtins.list[Request]:
        """Do what `history` does, on asyncio."""
        return await asyncio.to_thread(self.history, last)

    async def ashow(self, id: str) -> Request:
        """Do what `show` does, on asyncio."""
        return await asyncio.to_thread(self.show, id)

    async def aapprove(self, id: str, *, by: str | None = None, edits: Mapping[str, Any] | None = None) -> Request:
        """Do what `approve` does, on asyncio."""
        return await asyncio.to_thread(self.approve, id, by=by, edits=edits)

    async def adeny(self, id: str, *, by: str | None = None, reason: str | None = None) -> Request:
        """Do what `deny` does, on asyncio."""
        return await asyncio.to_thread(self.deny, id, by=by, reason=reason)

    async def asettle(self, id: str, *, ran: bool, by: str | None = None) -> Request:
        """Do what `settle` does, on asyncio."""
        return await asyncio.to_thread(self.settle, id, ran=ran, by=by)

    async def arun(self, id: str) -> Result:
        """Do what `run` does, on asyncio."""
        record = await asyncio.to_thread(self._store.get, id)
        with running_ticket(record):
            view = self._view(record)
            return await view.adispatch(record.tool, record.arguments, idempotency_key=record.idempotency_key)

    def _approver(self, by: str | None) -> str:
        by = _login_name() if by is None else by
        if not isinstance(by, str) or not by.strip():
            raise ConfigError("the approver's name is blank; give one with --by NAME")
        by, allowed = by.strip(), self._table.approvers
        if allowed and by.casefold() not in map(str.casefold, allowed):
            raise ToolhostError(f"{by} is not among the approvers ({', '.join(allowed)}); give one with --by NAME")
        return by

    @contextmanager
    def _changing(self, id: str, status: str) -> Iterator[Record]:
        """Change a request if it still has that status, so that of two decisions only the first counts."""
        with self._store.changing(self._store.get(id).caller) as queries:
            record = queries.by_id(id)
            current = "pending" if status == "pending" and record.has_refused_edit() else record.current_status()
            if current != status:
                decided = f"; {record.decided_by} decided it" if record.decided_by and status == "pending" else ""
                raise ToolhostError(f"request {id} is {current}, not {status}{decided}")
            yield record
            queries.save(record)

    def _logged(self, record: Record, event: str, **details: object) -> Request:
        fields = {"ticket": record.id, "tool": record.tool, "caller": record.caller, "approval_reason": record.reason}
        self._host.write_log(event, **{name: fact for name, fact in (fields | details).items() if fact is not None})
        return request_of(record)

    def _view(self, record: Record) -> Host:
        """The source is the stored one too, so that the same rules apply."""
        if self._host.approver_plugin != self._plugin:
            raise ConfigError('this host does not ask the queue; put approver = "approvals" in its configuration')
        if record.definition is None:
            raise ToolhostError(f"request {record.id} needed no approval, so only its caller can repeat it")
        if not record.complete:
            raise ToolhostError(f"request {record.id} has a secret, which was not stored; its caller must repeat it")
        return self._host.scoped(
            caller=record.caller,
            attributes=record.attributes,
            source=record.source,
            log_fields={"run_from": "approvals"},
        )


def _refuse_own_call(record: Record, by: str) -> None:
    if record.definition and record.caller is not None and record.caller.strip().casefold() == by.casefold():
        raise ToolhostError(f"{by} made this call, so somebody else must let it run")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""
