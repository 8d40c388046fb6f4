"""Storing how a call ended. Each step is safe to take twice, since a commit that seemed to fail may have worked."""

from toolhost import CallError, Host, Result
from toolhost.once import Effect
from toolhost_approvals.backend import Backend
from toolhost_approvals.store.columns import Row
from toolhost_approvals.store.record import Record
from toolhost_approvals.store.requests import Requests

_INVALID = ("invalid_arguments", "too_large")
_REFUSED = ("denied", "not_approved")


class Ending:
    """One call's end.

    Attributes:
        claimed: The record as the call claimed it.
        was_unknown: The call repeats an unknown outcome, which stays so unless this run settles it.
    """

    def __init__(self, store: Requests, backend: Backend, host: Host, call_id: str) -> None:
        self._store, self._backend, self._host, self._call_id = store, backend, host, call_id
        self._lasting = backend.table.expire_after
        self._as_stored: tuple[str, Record] | None = None
        self.claimed: Record | None = None
        self.was_unknown = False

    def begin(self, claimed: Record, row: Row) -> None:
        """Note the claim."""
        self.claimed, self._as_stored = claimed, (row.record, claimed)
        self._store.running_here.add(claimed.id)

    def stop(self, effect: Effect) -> None:
        """Note the run's end in this process, since the store may be slow to learn of it."""
        assert self.claimed is not None
        if effect == "unknown":
            self._store.unknown_here.add(self.claimed.id)
        self._store.running_here.discard(self.claimed.id)

    def of_claim(self, result: Result, effect: Effect, text: str | None) -> None:
        """Finish the record, give it back, or leave it to a person."""
        code = result.error.code if result.error else "ok"

        def conclude(record: Record) -> bool:
            if record.call_id != self._call_id:  # A person gave this run up, and another call has it.
                return False
            if effect == "done":
                record.finish(code)
            elif record.settled_by or not record.has_started():
                return False
            elif effect == "unknown" or self.was_unknown:
                record.status, record.outcome = "unknown", code
            else:
                record.release(self._lasting)
            return True

        assert self.claimed is not None
        # The claim is on the disk. If a power cut undoes this, the outcome is unknown, as after one a moment earlier.
        self._store.change(self.claimed.id, conclude, result=text, last_seen=self._as_stored, synced=False)
        self._store.unknown_here.discard(self.claimed.id)

    def of_edited_run(self, call_digest: str) -> None:
        """Hold the edited call too, since its caller is told of the edits, and may well try again with them."""
        assert self.claimed is not None
        with self._store.changing(self.claimed.caller) as queries:
            queries.bind_edited(call_digest, self.claimed.id)
        self._store.unstored_calls.discard(call_digest)

    def of_unclaimed_run(self, record: Record, result: Result) -> None:
        """Store an unknown outcome, so that equal calls are held until a person has looked."""
        record.status, record.outcome = "unknown", result.error.code if result.error else None
        self.claimed, row = record, Row.of(record)
        with self._store.changing(record.caller) as queries:
            if not queries.by_ids([record.id]):
                queries.add(row)
        self._store.unstored_calls.discard(record.call_digest)

    def of_late_run(self, text: str | None) -> None:
        """Note that the tool succeeded, though its caller was told that nobody knew."""

        def conclude(record: Record) -> bool:
            is_ours = record.call_id == self._call_id
            if is_ours:
                record.finish("ok", untold_for=self._lasting)
            return is_ours

        if self.claimed:
            self._store.change(self.claimed.id, conclude, result=text)

    def of_refused_approval(self, approval: Record, error: CallError) -> None:
        """Tell the approvers that the gate refused their edit. A refusal may pass, as a full rate limit does."""

        def note(record: Record) -> bool:
            if record.status != "approved" or record.decided_at != approval.decided_at:
                return False
            if error.code in _INVALID:
                record.reopen(f"The edit by {record.decided_by} was refused: {error.message}")
            else:
                record.note = f"The edited call was refused: {error.message}"
            return True

        if not approval.edits or error.code not in (*_INVALID, *_REFUSED):
            return
        record = self._store.change(approval.id, note, announce=lambda changed: changed.status == "pending")
        if record and record.status == "pending":
            facts = {"caller": record.caller, "approval_reason": record.reason, "note": record.note}
            known = {name: fact for name, fact in facts.items() if fact is not None}
            self._host.write_log("approval_reopened", ticket=record.id, tool=record.tool, **known)
            self._backend.send_soon()
