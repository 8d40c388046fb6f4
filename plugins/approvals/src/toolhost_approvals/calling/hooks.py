"""The queue as an approver."""

import asyncio
import time

from toolhost import Approved, Call, Host, Pending, Settings, ToolError, hookimpl
from toolhost.once import ApprovedOnce, Repeat
from toolhost_approvals.backend import Backend
from toolhost_approvals.calling.asking import Question
from toolhost_approvals.calling.describing import describe_request
from toolhost_approvals.calling.entry import FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS, WAIT_FOR_RUN_SECONDS, Entry
from toolhost_approvals.calling.refusing import refusing_without_store
from toolhost_approvals.calling.ticket_run import take_ticket
from toolhost_approvals.store.record import Record
from toolhost_approvals.store.requests import Requests


class Hooks:
    """One host's queue. The store is only ever used from threads, so no event loop waits for it."""

    def __init__(self, settings: Settings) -> None:
        self._backend = Backend.of(settings)

    @hookimpl
    async def toolhost_approve(self, call: Call, host: Host) -> Approved | Pending | Repeat:
        """Answer from the store. A yes uses nothing up, until the gate claims it just before the run."""
        only = take_ticket(call)
        with refusing_without_store(call, "not_approved"):
            entry, question = await asyncio.to_thread(self._prepare, call, host, only)
            record = await self._answer(entry, question, call, host, wait=0 if only else self._backend.table.wait)
            if record.has_started() and not question.may_run_again(record):
                return await asyncio.to_thread(entry.repeat, record)
        if record.status == "pending":
            return Pending(record.id)
        call.add_log_fields(ticket=record.id)
        if record.status == "denied":
            call.add_log_fields(denied_by=record.decided_by)
            reason = f": {record.note}" if record.note else ""
            raise ToolError(f"{call.tool} did not run, since {record.decided_by} denied it{reason}")
        entry.approval = record
        arguments = {**call.arguments, **record.edits} if record.edits else None
        return ApprovedOnce(by=record.decided_by, arguments=arguments, groups=record.decider_groups, entry=entry)

    def _prepare(self, call: Call, host: Host, only: str | None) -> tuple[Entry, Question]:
        entry = Entry(self._backend, call, host)
        self._backend.prune_now_and_then(entry.store)
        entry.store.note_all_expiries()
        entry.convert_old_records()
        asked = describe_request(entry.matcher.new, call, host)
        entry.matcher.new.idempotency_key = asked.idempotency_key
        return entry, Question(entry.matcher, asked, self._backend.table, only)

    async def _answer(self, entry: Entry, question: Question, call: Call, host: Host, *, wait: float) -> Record:
        """Wait up to `wait` seconds for a decision, and a few for another call's run to end."""
        began = time.monotonic()
        patience = {"pending": began + wait, "running": began + max(wait, WAIT_FOR_RUN_SECONDS)}
        while True:
            record = await asyncio.to_thread(self._find, entry.store, question, call, host)
            if not await _changes(entry.store, record, patience.get(record.current_status(), 0), call):
                return record

    def _find(self, store: Requests, question: Question, call: Call, host: Host) -> Record:
        with store.changing(call.caller) as queries:
            record = question.find(queries)
        for old in question.replaced:
            host.write_log("approval_replaced", ticket=old.id, tool=old.tool, replaced_by=record.id, note=old.note)
        if record.status == "pending" and record.requested_by_call == call.id:
            self._backend.send_soon()
        return record


async def _changes(store: Requests, record: Record, until: float, call: Call) -> bool:
    """Wait until a request is decided or its run has ended, and say whether that came in time."""
    status, pause = record.current_status(), FIRST_PAUSE_SECONDS
    call.deadline += max(0, until - time.monotonic())
    while (left := until - time.monotonic()) > 0:
        await asyncio.sleep(min(pause, left))
        pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
        latest = (await asyncio.to_thread(store.get, record.id)).current_status()
        if latest != status:
            return latest != "expired"
    return False
