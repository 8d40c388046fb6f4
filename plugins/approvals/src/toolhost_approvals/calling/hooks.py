"""`approve` claims an approval, the wrapper claims a key and keeps the result, and `after_call` tidies up."""

import asyncio
import logging
import time
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import partial

from toolhost import Approved, Ask, Call, Host, Pending, Result, Settings, ToolError, hookimpl, nonblocking
from toolhost_approvals.backend import backend_of
from toolhost_approvals.calling.attempt import Attempt
from toolhost_approvals.calling.digests import key_digest
from toolhost_approvals.calling.matching import describe, match_approval, match_key, request_with_key
from toolhost_approvals.calling.ticket_run import take_ticket
from toolhost_approvals.store.queries import Queries
from toolhost_approvals.store.record import Record
from toolhost_approvals.store.requests import Requests
from toolhost_store import StoreError

_OWN_NAMES = ("approvals", "toolhost_approvals")  # The second is its name in `Host(plugins=...)`.
_WAIT_FOR_RUN_SECONDS = 5
_FIRST_PAUSE_SECONDS, _LONGEST_PAUSE_SECONDS = 0.005, 0.25
_PRUNE_EVERY_SECONDS = 3600


class Hooks:
    """One host's queue. The store is only ever used from threads, so no event loop waits for it."""

    def __init__(self, settings: Settings) -> None:
        self._backend = backend_of(settings)
        self._table = self._backend.table
        self._attempts: dict[str, Attempt] = {}
        self._next_pruning = 0.0

    @hookimpl
    @nonblocking
    def toolhost_before_call(self, call: Call, host: Host) -> Awaitable[Ask | None] | None:
        """Keep a key with its request, so that a denial or an edit holds even if the rule has stopped asking."""
        if call.idempotency_key is None or call.read_only or call.id in self._attempts:
            return None
        if host.approver_plugin not in _OWN_NAMES or host.tool_info(call.tool).needs_approval:
            return None
        return self._ask_again(call, host)

    @hookimpl
    async def toolhost_approve(self, call: Call, host: Host) -> Approved | Pending:
        """Answer from the store. A repeat of a call that has run is let through, for the wrapper to answer."""
        only, timeout = take_ticket(call), host.tool_info(call.tool).timeout
        attempt = self._begin(call, host)
        with _refusing_without_store(call):
            new = await asyncio.to_thread(describe, call, host, asking=True)

            def find(queries: Queries) -> Record:
                waited_on = attempt.record.id if attempt.record else None
                return match_approval(
                    queries, new, timeout, self._table, read_only=call.read_only, only=only, waited_on=waited_on
                )

            record = await self._match(attempt, find, call, host, wait=0 if only else self._table.wait)
        if record.status == "pending":
            return Pending(record.id)
        call.add_log_fields(ticket=record.id)
        if record.status == "denied":
            call.add_log_fields(denied_by=record.decided_by)
            reason = f": {record.note}" if record.note else ""
            raise ToolError(f"{call.tool} did not run, since {record.decided_by} denied it{reason}")
        arguments = {**call.arguments, **record.edits} if record.edits else None
        return Approved(by=record.decided_by, arguments=arguments, groups=record.decider_groups)

    @hookimpl
    async def toolhost_wrap_call(self, call: Call, proceed: Callable[[], Awaitable[Result]], host: Host) -> Result:
        """Run the tool only under a claim, if the call has a ticket or a key."""
        if call.id not in self._attempts:
            if ticket := take_ticket(call):  # It would run without the edits, and leave the approval unused.
                raise ToolError(f"{call.tool} no longer needs approval, so request {ticket} was not run; just call it")
            if call.idempotency_key is None or call.read_only:
                return await proceed()
            await self._claim_key(call, host)
        attempt = self._attempts[call.id]
        assert attempt.record is not None
        if not attempt.holds_claim:
            call.add_log_fields(repeat_of=attempt.record.call_id)
            with _refusing_without_store(call):
                return await asyncio.to_thread(attempt.repeat, attempt.record)
        attempt.proceeded = True
        result = await proceed()
        await _close(attempt, result)
        return result

    @hookimpl
    async def toolhost_after_call(self, call: Call, result: Result) -> None:
        """Deal with a claim that the wrapper never reached, or was cancelled over."""
        if attempt := self._attempts.pop(call.id, None):
            # Once the tool may have started, only the wrapper has seen how it ended.
            await _close(attempt, Result.failure("cancelled", "") if attempt.proceeded else result)

    async def _ask_again(self, call: Call, host: Host) -> Ask | None:
        def find() -> Record | None:
            with self._backend.requests(host).reading() as queries:
                return request_with_key(queries, key_digest(call))

        with _refusing_without_store(call):
            request = await asyncio.to_thread(find)
        return Ask(request.reason or "") if request else None

    def _begin(self, call: Call, host: Host) -> Attempt:
        attempt = self._attempts[call.id] = Attempt(self._backend.requests(host), call, host)
        return attempt

    async def _claim_key(self, call: Call, host: Host) -> None:
        attempt = self._begin(call, host)
        with _refusing_without_store(call):
            new = await asyncio.to_thread(describe, call, host, asking=False)
            find = partial(match_key, new=new, timeout=host.tool_info(call.tool).timeout)
            record = await self._match(attempt, find, call, host, wait=0)
        call.add_log_fields(ticket=record.id)

    async def _match(
        self, attempt: Attempt, find: Callable[[Queries], Record], call: Call, host: Host, *, wait: float
    ) -> Record:
        """Match the call, waiting up to `wait` seconds for a decision, and a few for another call's run to end."""
        store, began = self._backend.requests(host), time.monotonic()
        patience = {"pending": began + wait, "running": began + max(wait, _WAIT_FOR_RUN_SECONDS)}
        await self._prune_now_and_then(store)
        while True:
            record = await asyncio.to_thread(attempt.match, find)
            if attempt.holds_claim:
                return record
            if record.status == "pending" and record.requested_by_call == call.id:
                self._backend.send_soon()
            if not await _changes(store, record, patience.get(record.current_status(), 0), call):
                return record

    async def _prune_now_and_then(self, store: Requests) -> None:
        if time.monotonic() >= self._next_pruning:
            self._next_pruning = time.monotonic() + _PRUNE_EVERY_SECONDS
            if await asyncio.to_thread(store.prune, self._table.keep_seconds):
                self._next_pruning = 0


async def _changes(store: Requests, record: Record, until: float, call: Call) -> bool:
    """Wait until a request is decided or its run has ended, and say whether that came in time."""
    status, pause = record.current_status(), _FIRST_PAUSE_SECONDS
    call.deadline += max(0, until - time.monotonic())
    while (left := until - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 2, _LONGEST_PAUSE_SECONDS)
        latest = (await asyncio.to_thread(store.get, record.id)).current_status()
        if latest != status:
            return latest != "expired"
    return False


async def _close(attempt: Attempt, result: Result) -> None:
    """Close an attempt, even if the hook is cancelled before a thread is free."""
    await asyncio.shield(asyncio.get_running_loop().run_in_executor(None, attempt.close, result))


@contextmanager
def _refusing_without_store(call: Call) -> Iterator[None]:
    """Where the store is, and what is wrong with it, is for whoever runs the host and not for the model."""
    try:
        yield
    except StoreError as error:
        logging.getLogger("toolhost").warning("%s", error)
        raise ToolError(f"the approvals store can't be used, so {call.tool} did not run; try again later") from None
