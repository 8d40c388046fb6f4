"""The queue, from Python."""

import asyncio
import builtins
import getpass
import sys
from collections.abc import Collection, Iterator, Mapping
from contextlib import contextmanager
from typing import Any, TypedDict, Unpack

from toolhost import ConfigError, Host, Result, ToolhostError
from toolhost_approvals.announcing.decisions import Decisions
from toolhost_approvals.backend import backend_of
from toolhost_approvals.calling.ticket_run import running_ticket
from toolhost_approvals.deciding.approvers import Approver
from toolhost_approvals.deciding.edits import checked_edits
from toolhost_approvals.request import Request, request_of
from toolhost_approvals.store.finding import Filter
from toolhost_approvals.store.record import STATUSES, Record
from toolhost_approvals.store.requests import Requests

_UNFINISHED = ("pending", "approved", "running", "unknown")
_MAX_TEXT_CHARS = 1000


class Filters(TypedDict, total=False):
    """What `list` and `history` can be narrowed by. None is as if not given."""

    caller: str | None
    tool: str | None
    status: str | Collection[str] | None
    text: str | None
    after: str | None
    before: str | None


class Approvals:
    """Reads and decides the requests in a host's store. A method that waits has an async twin, such as `alist`.

    `by` is the person's name and `groups` are theirs, which the program vouches for; without `by`, it is the login
    name. Whatever can't be done raises `ToolhostError`, and changes nothing.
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

    def list(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> builtins.list[Request]:
        """List what is pending, approved but not yet run, running or unknown, oldest first.

        Args:
            limit: Give only the first so many. For the next page, pass the last one's id as `after`.
            filters: `caller`, which is "" for those with no name; `tool`; `status`, one or several, in place of those
                four; `text`, to be found in any letter case; and the tickets `after` and `before`.
        """
        limit = sys.maxsize if limit is None else _whole("limit", limit)
        records = self._store.find(self._filter(filters, _UNFINISHED), limit, newest_first=False)
        return [request_of(record) for record in records]

    def history(self, last: int = 1000, **filters: Unpack[Filters]) -> builtins.list[Request]:
        """List the last requests of any status, oldest first, with the filters of `list`.

        For the page before, pass the first one's id as `before`.
        """
        records = self._store.find(self._filter(filters, STATUSES), _whole("last", last), newest_first=True)
        return [request_of(record) for record in reversed(records)]

    def decisions(self, name: str, *, wait: float | None = None) -> Decisions:
        """Give each approval, denial and expiry at least once, for `for` or `async for`.

        Each is the request as it stood then. It is handled when the loop's body ends and the loop goes on; after an
        exception, a `break` or the process's death, it is given again.

        Args:
            name: The consumer. Loops with one name share the work, across processes and restarts. A new name begins
                with the oldest request that is kept.
            wait: End the loop once nothing has come for this many seconds. None waits for ever.
        """
        return Decisions(lambda: self._store, name, wait)

    def show(self, id: str) -> Request:
        """Give the request with this ticket."""
        return request_of(self._store.get(id))

    def why_not(self, request: Request, *, by: str | None = None, groups: Collection[str] = ()) -> str | None:
        """Say why a person is not among a request's approvers, or give None if they are. It reads no store."""
        return self._obstacle(self._approver(by, groups), request.approvers)

    def approve(
        self, id: str, *, by: str | None = None, groups: Collection[str] = (), edits: Mapping[str, Any] | None = None
    ) -> Request:
        """Let a pending call run once, with `edits` in place of those arguments. This runs nothing."""
        approver = self._approver(by, groups)
        changed = checked_edits(self._store.get(id), edits, self._host) if edits is not None else {}
        with self._changing(id, "pending", approver) as record:
            _refuse_own_call(record, approver.name)
            record.decide("approved", approver.name, approver.groups, self._table.expire_after)
            record.edits = changed
        return self._logged(record, "approval_granted", approved_by=approver.name, edits=changed or None)

    def deny(
        self, id: str, *, by: str | None = None, groups: Collection[str] = (), reason: str | None = None
    ) -> Request:
        """Refuse a pending call. The model is told the reason."""
        approver = self._approver(by, groups)
        with self._changing(id, "pending", approver) as record:
            record.decide("denied", approver.name, approver.groups, self._table.expire_after)
            record.note = str(reason) if reason else None
        return self._logged(record, "approval_denied", denied_by=approver.name, denial_reason=record.note)

    def settle(self, id: str, *, ran: bool, by: str | None = None, groups: Collection[str] = ()) -> Request:
        """Say whether a call whose outcome is unknown took effect. If it did not, a repeat may run it."""
        if not isinstance(ran, bool):
            raise ConfigError(f"ran must be True or False; got {ran!r}")
        approver = self._approver(by, groups)
        with self._changing(id, "unknown", approver) as record:
            record.settled_by = approver.name
            if ran:
                record.finish(record.outcome)
            else:
                _refuse_own_call(record, approver.name)
                record.release()
        return self._logged(record, "outcome_settled", settled_by=approver.name, ran=ran, run_call_id=record.call_id)

    def run(self, id: str) -> Result:
        """Repeat an approved call as its caller, through the whole gate."""
        record = self._store.get(id)
        with running_ticket(record):
            return self._view(record).dispatch(record.tool, record.arguments, idempotency_key=record.idempotency_key)

    async def alist(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> builtins.list[Request]:
        """Do what `list` does, on asyncio."""
        return await asyncio.to_thread(self.list, limit=limit, **filters)

    async def ahistory(self, last: int = 1000, **filters: Unpack[Filters]) -> builtins.list[Request]:
        """Do what `history` does, on asyncio."""
        return await asyncio.to_thread(self.history, last, **filters)

    async def ashow(self, id: str) -> Request:
        """Do what `show` does, on asyncio."""
        return await asyncio.to_thread(self.show, id)

    async def aapprove(
        self, id: str, *, by: str | None = None, groups: Collection[str] = (), edits: Mapping[str, Any] | None = None
    ) -> Request:
        """Do what `approve` does, on asyncio."""
        return await asyncio.to_thread(self.approve, id, by=by, groups=groups, edits=edits)

    async def adeny(
        self, id: str, *, by: str | None = None, groups: Collection[str] = (), reason: str | None = None
    ) -> Request:
        """Do what `deny` does, on asyncio."""
        return await asyncio.to_thread(self.deny, id, by=by, groups=groups, reason=reason)

    async def asettle(self, id: str, *, ran: bool, by: str | None = None, groups: Collection[str] = ()) -> Request:
        """Do what `settle` does, on asyncio."""
        return await asyncio.to_thread(self.settle, id, ran=ran, by=by, groups=groups)

    async def arun(self, id: str) -> Result:
        """Do what `run` does, on asyncio."""
        record = await asyncio.to_thread(self._store.get, id)
        with running_ticket(record):
            view = self._view(record)
            return await view.adispatch(record.tool, record.arguments, idempotency_key=record.idempotency_key)

    def _filter(self, given: Filters, statuses: Collection[str]) -> Filter:
        for name, value in given.items():
            if name not in Filters.__annotations__:
                raise ConfigError(f"there is no filter {name}; there are {', '.join(Filters.__annotations__)}")
            if name != "status" and not isinstance(value, str | None):
                raise ConfigError(f"{name} must be a string; got a {type(value).__name__}")
        if len(given.get("text") or "") > _MAX_TEXT_CHARS:
            raise ConfigError(f"the text to find may have {_MAX_TEXT_CHARS} characters at most; shorten it")
        after, before = given.get("after"), given.get("before")
        return Filter(
            statuses if given.get("status") is None else _statuses(given["status"]),
            caller=given.get("caller"),
            tool=given.get("tool"),
            text=given.get("text"),
            after=None if after is None else self._store.get(after),
            before=None if before is None else self._store.get(before),
        )

    def _approver(self, by: str | None, groups: Collection[str]) -> Approver:
        return Approver.of(_login_name() if by is None else by, groups, self._table)

    def _obstacle(self, approver: Approver, asked_of: builtins.list[str] | None) -> str | None:
        """A person must be among both the queue's approvers and the request's."""
        if not approver.is_among(self._table.approvers, any_case=True):
            return f"{approver.name} is not among the approvers ({', '.join(self._table.approvers or ())})"
        # The gate checks the request's again when the call runs, letter for letter.
        if not approver.is_among(asked_of, any_case=False):
            return f"{approver.name} is not among this request's approvers ({', '.join(asked_of or ())})"
        return None

    @contextmanager
    def _changing(self, id: str, status: str, approver: Approver) -> Iterator[Record]:
        """Change a request if it still has that status, so that of two decisions only the first counts."""
        with self._store.changing(self._store.get(id).caller) as queries:
            record = queries.by_id(id)
            if obstacle := self._obstacle(approver, record.approvers):
                raise ToolhostError(f"{obstacle}, so somebody else must decide")
            current = "pending" if status == "pending" and record.has_refused_edit() else record.current_status()
            if current != status:
                decided = f"; {record.decided_by} decided it" if record.decided_by and status == "pending" else ""
                raise ToolhostError(f"request {id} is {current}, not {status}{decided}")
            yield record
            queries.save(record)
            if record.has_open_decision():
                queries.announce(record)
        self._backend.send_soon()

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
            session=record.session,
            log_fields={"run_from": "approvals"},
        )


def _whole(name: str, number: int) -> int:
    if not isinstance(number, int):
        raise ConfigError(f"{name} must be a whole number; got a {type(number).__name__}")
    return number


def _statuses(given: object) -> list[str]:
    statuses = list(given) if isinstance(given, Collection) and not isinstance(given, str) else [given]
    for status in statuses:
        if status not in STATUSES:
            raise ConfigError(f"there is no status {status!r}; there are {', '.join(STATUSES)}")
    return [str(status) for status in statuses]


def _refuse_own_call(record: Record, by: str) -> None:
    if record.definition and record.caller is not None and record.caller.strip().casefold() == by.casefold():
        raise ToolhostError(f"{by} made this call, so somebody else must let it run")


def _login_name() -> str:
    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return ""
