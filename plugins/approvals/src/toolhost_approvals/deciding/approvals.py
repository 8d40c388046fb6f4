"""The queue, from Python."""

import asyncio
import builtins
import sys
from collections.abc import Callable, Collection, Mapping
from typing import Any, TypedDict, Unpack

from toolhost import ConfigError, Host, Result, ToolhostError
from toolhost.plumbing import login_name
from toolhost_approvals.announcing.decisions import Decisions
from toolhost_approvals.backend import Backend, is_approver_of
from toolhost_approvals.calling.converting import without_defaults
from toolhost_approvals.calling.ticket_run import refuse_untaken_ticket, running_ticket
from toolhost_approvals.deciding.approvers import Approver
from toolhost_approvals.deciding.edits import checked_edits, try_edits
from toolhost_approvals.deciding.showing import is_out_of_date, shown, tool_of
from toolhost_approvals.request import Request, request_of
from toolhost_approvals.store.finding import Filter
from toolhost_approvals.store.record import STATUSES, Record, now
from toolhost_approvals.store.requests import Requests

_UNFINISHED = ("pending", "approved", "running", "unknown")
_MAX_TEXT_CHARS = 1000


class Filters(TypedDict, total=False):
    """What `list` and `history` can be narrowed by. None is as if not given."""

    caller: str | None
    tool: str | None
    rule: str | None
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
        self._host = host
        self._backend = Backend.of_host(host)
        self._table = self._backend.table

    @property
    def _store(self) -> Requests:
        return self._backend.requests(self._host)

    def list(self, *, limit: int | None = None, **filters: Unpack[Filters]) -> builtins.list[Request]:
        """List what is pending, approved but not yet run, running or unknown, oldest first.

        Args:
            limit: Give only the first so many. For the next page, pass the last one's id as `after`.
            filters: `caller`, which is "" for those with no name; `tool`; `rule`; `status`, one or several, in place of
                those four; `text`, to be found in any letter case; and the tickets `after` and `before`.
        """
        limit = sys.maxsize if limit is None else _whole("limit", limit)
        return self._page(self._filter(filters, _UNFINISHED), limit, from_end=False)

    def history(self, last: int = 1000, **filters: Unpack[Filters]) -> builtins.list[Request]:
        """List the last requests of any status, oldest first, with the filters of `list`.

        For the page before, pass the first one's id as `before`.
        """
        return self._page(self._filter(filters, STATUSES), _whole("last", last), from_end=True)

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
        return shown(self._store.get(id), self._host)

    def why_not(self, request: Request, *, by: str | None = None, groups: Collection[str] = ()) -> str | None:
        """Say why a person is not among a request's approvers, or give None if they are. It reads no store."""
        return self._obstacle(self._approver(by, groups), request.approvers)

    def approve(
        self,
        id: str,
        *,
        by: str | None = None,
        groups: Collection[str] = (),
        edits: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> Request:
        """Let a pending call run once, with `edits` in place of those arguments. This runs nothing.

        The `reason` is for the record, and the caller is not told it.
        """
        approver = self._approver(by, groups)
        request = self._store.get(id)
        self._refuse_decision(request, "pending", approver)
        if is_out_of_date(request, self._host):
            problem = f"the parameters of {request.tool} have changed"
            raise ToolhostError(f"request {id} is out of date, since {problem}; its caller must ask again")
        changed = checked_edits(request, edits, self._host) if edits is not None else {}
        if changed and request.complete and tool_of(request, self._host):
            try_edits(request, changed, self._as_caller(request))

        def approve(record: Record) -> None:
            _refuse_own_call(record, approver.name)
            record.decide("approved", approver.name, approver.groups, self._table.expire_after)
            record.edits, record.comment = changed, str(reason) if reason else None

        record = self._decide(id, "pending", approver, approve)
        return self._logged(
            record, "approval_granted", approved_by=approver.name, edits=changed or None, comment=record.comment
        )

    def deny(
        self, id: str, *, by: str | None = None, groups: Collection[str] = (), reason: str | None = None
    ) -> Request:
        """Refuse a pending call. The model is told the reason."""
        approver = self._approver(by, groups)

        def deny(record: Record) -> None:
            record.decide("denied", approver.name, approver.groups, self._table.expire_after)
            record.note = str(reason) if reason else None

        record = self._decide(id, "pending", approver, deny)
        return self._logged(record, "approval_denied", denied_by=approver.name, denial_reason=record.note)

    def settle(self, id: str, *, ran: bool, by: str | None = None, groups: Collection[str] = ()) -> Request:
        """Say whether a call whose outcome is unknown took effect. If it did not, a repeat may run it."""
        if not isinstance(ran, bool):
            raise ConfigError(f"ran must be True or False; got {ran!r}")
        approver = self._approver(by, groups)

        def settle(record: Record) -> None:
            record.note_settlement(approver.name, ran=ran, at=now())
            if ran:
                record.finish(record.outcome, untold_for=self._table.expire_after)
            else:
                _refuse_own_call(record, approver.name)
                record.release(self._table.expire_after)

        record = self._decide(id, "unknown", approver, settle)
        return self._logged(record, "outcome_settled", settled_by=approver.name, ran=ran, run_call_id=record.call_id)

    def run(self, id: str) -> Result:
        """Repeat an approved call as its caller, through the whole gate.

        Services are not stored, so the tool gets those of this host or view. Another caller's view is refused.
        """
        record, view, arguments = self._to_run(id)
        with running_ticket(record):
            return view.dispatch(record.tool, arguments, idempotency_key=record.idempotency_key)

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
        self,
        id: str,
        *,
        by: str | None = None,
        groups: Collection[str] = (),
        edits: Mapping[str, Any] | None = None,
        reason: str | None = None,
    ) -> Request:
        """Do what `approve` does, on asyncio."""
        return await asyncio.to_thread(self.approve, id, by=by, groups=groups, edits=edits, reason=reason)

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
        record, view, arguments = await asyncio.to_thread(self._to_run, id)
        with running_ticket(record):
            return await view.adispatch(record.tool, arguments, idempotency_key=record.idempotency_key)

    def _page(self, wanted: Filter, size: int, *, from_end: bool) -> builtins.list[Request]:
        """A page after or before one ticket lies next to it, so that paging skips nothing in either direction."""
        if (wanted.after is None) != (wanted.before is None):
            from_end = wanted.before is not None
        records = self._store.find(wanted, size, newest_first=from_end)
        return [shown(record, self._host) for record in (reversed(records) if from_end else records)]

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
            rule=given.get("rule"),
            text=given.get("text"),
            after=None if after is None else self._store.get(after),
            before=None if before is None else self._store.get(before),
        )

    def _approver(self, by: str | None, groups: Collection[str]) -> Approver:
        return Approver.of(login_name() if by is None else by, groups, self._table)

    def _obstacle(self, approver: Approver, asked_of: builtins.list[str] | None) -> str | None:
        """A person must be among both the queue's approvers and the request's."""
        if not approver.is_among(self._table.approvers, any_case=True):
            return f"{approver.name} is not among the approvers ({', '.join(self._table.approvers or ())})"
        # The gate checks the request's again when the call runs, letter for letter.
        if not approver.is_among(asked_of, any_case=False):
            return f"{approver.name} is not among this request's approvers ({', '.join(asked_of or ())})"
        return None

    def _decide(self, id: str, status: str, approver: Approver, decide: Callable[[Record], None]) -> Record:
        """Change a request if it still has that status, so that of two decisions only the first counts."""

        def change(record: Record) -> bool:
            self._refuse_decision(record, status, approver)
            decide(record)
            return True

        self._store.get(id)  # This stores an expiry that has come.
        record = self._store.change(id, change, announce=Record.has_open_decision)
        assert record is not None
        self._backend.send_soon()
        return record

    def _refuse_decision(self, record: Record, status: str, approver: Approver) -> None:
        if obstacle := self._obstacle(approver, record.approvers):
            raise ToolhostError(f"{obstacle}, so somebody else must decide")
        current = "pending" if status == "pending" and record.has_refused_edit() else record.current_status()
        if current == "expired" and record.note:
            raise ToolhostError(f"request {record.id} is expired, not {status}. {record.note}")
        if current != status:
            decided = f"; {record.decided_by} decided it" if record.decided_by and status == "pending" else ""
            raise ToolhostError(f"request {record.id} is {current}, not {status}{decided}")

    def _logged(self, record: Record, event: str, **details: object) -> Request:
        fields = {"ticket": record.id, "tool": record.tool, "caller": record.caller, "approval_reason": record.reason}
        self._host.write_log(event, **{name: fact for name, fact in (fields | details).items() if fact is not None})
        return request_of(record)

    def _to_run(self, id: str) -> tuple[Record, Host, dict[str, Any]]:
        """Give a request, with the view and the arguments that repeat it."""
        record = self._store.get(id)
        if not is_approver_of(self._host):
            raise ConfigError('this host does not ask the queue; put approver = "approvals" in its configuration')
        if record.definition is None:
            raise ToolhostError(f"request {record.id} needed no approval, so only its caller can repeat it")
        if not record.complete:
            raise ToolhostError(f"request {record.id} has a secret, which was not stored; its caller must repeat it")
        if record.caller and self._host.caller not in (None, record.caller):
            problem = f"it would get the services of {self._host.caller}"
            raise ToolhostError(
                f"request {record.id} was not run, since {problem}; give Approvals the host, not a view"
            )
        view = self._as_caller(record).scoped(log_fields={"run_from": "approvals"}, before_run=refuse_untaken_ticket)
        return record, view, without_defaults(record, view) if record.sent is None else record.sent

    def _as_caller(self, record: Record) -> Host:
        """The source is the stored one too, so that the same rules apply."""
        return self._host.scoped(
            caller=record.caller, attributes=record.attributes, source=record.source, session=record.session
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
    if record.definition and request_of(record).is_made_by(by):
        raise ToolhostError(f"{by} made this call, so somebody else must let it run")
