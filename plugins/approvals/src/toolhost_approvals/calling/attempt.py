"""One call's dealings with the store. Every method blocks, and is called on a thread."""

import logging
import threading
from collections.abc import Callable

from toolhost import Call, Host, Result, ToolError
from toolhost_approvals.calling.stored_results import answer_to_repeat, to_text
from toolhost_approvals.store.queries import Queries
from toolhost_approvals.store.record import Record
from toolhost_approvals.store.requests import Requests
from toolhost_store import StoreError

_NEVER_STARTED = ("busy", "log_unavailable")
_CUT_SHORT = ("timeout", "cancelled")
_INVALID = ("invalid_arguments", "too_large")


class Attempt:
    """A cancelled hook leaves its thread running, so the steps take turns, and none claims anything after `close`.

    `record` is the request that the call matched. `proceeded` turns true just before the tool may start.
    """

    def __init__(self, store: Requests, call: Call, host: Host) -> None:
        self._store, self._call, self._host = store, call, host
        self._turn = threading.Lock()
        self._closed = False
        self.record: Record | None = None
        self.proceeded = False

    @property
    def holds_claim(self) -> bool:
        """Whether this call may run the tool, and has yet to say what came of it."""
        return self.record is not None and self.record.call_id == self._call.id and not self._closed

    def match(self, find: Callable[[Queries], Record]) -> Record:
        """Find the call's request, and perhaps claim it."""
        with self._turn:
            if self._closed:
                raise ToolError(f"{self._call.tool} was cancelled before it ran")
            with self._store.changing(self._call.caller) as queries:
                record = find(queries)
            self.record = record
            return record

    def repeat(self, record: Record) -> Result:
        """Answer from an earlier call's run."""
        with self._store.reading() as queries:
            return answer_to_repeat(record, queries.result(record.id) if record.status == "done" else None)

    def close(self, result: Result) -> None:
        """Say what came of the claim, if there is one. If that can't be stored, the outcome stays unknown."""
        with self._turn:
            claimed = self.record if self.holds_claim else None
            self._closed = True
            if claimed is None:
                return
            try:
                with self._store.changing(claimed.caller) as queries:
                    record = queries.by_id(claimed.id)
                    if record.call_id != self._call.id:  # A person gave this run up, and another call has it.
                        return
                    queries.save(record, self._conclude(record, result))
                    if record.status == "pending":
                        queries.announce(record)
            except StoreError as error:
                logging.getLogger("toolhost").warning("the end of request %s was not stored: %s", claimed.id, error)
                return
            if record.status == "pending":
                facts = {"caller": record.caller, "approval_reason": record.reason, "note": record.note}
                known = {name: fact for name, fact in facts.items() if fact is not None}
                self._host.write_log("approval_reopened", ticket=record.id, tool=record.tool, **known)

    def _conclude(self, record: Record, result: Result) -> str | None:
        """Change the record, and give the result to keep with it. Only what surely never started is released."""
        code = result.error.code if result.error else "ok"
        cut_short = code in _CUT_SHORT or (not result.ok and result.meta.get("outcome_unknown") is True)
        if not self.proceeded and record.edits and result.error and code in _INVALID:
            record.reopen(f"The edit by {record.decided_by} was refused: {result.error.message}")
        elif not self.proceeded and record.edits and result.error and code == "denied":
            record.release()  # The cause may pass, as a full rate limit does.
            record.note = f"The edited call was refused: {result.error.message}"
        elif self.proceeded and cut_short and not self._call.read_only:
            record.status, record.outcome = "unknown", code
        elif not self.proceeded or code in _NEVER_STARTED:
            record.release()
        else:
            record.finish(code)
            if record.key_digest:
                return to_text(result, self._call, has_secrets=bool(record.masked))
        return None
