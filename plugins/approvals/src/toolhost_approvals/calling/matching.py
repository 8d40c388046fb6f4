"""Finding the stored calls that a call repeats. Nothing here changes the store."""

from collections.abc import Collection
from dataclasses import dataclass, field

from toolhost.once import Failure
from toolhost_approvals.calling.converting import is_reply_key
from toolhost_approvals.store.queries import Queries
from toolhost_approvals.store.record import STARTED, Record, now


@dataclass
class Matcher:
    """One call's view of the store.

    Attributes:
        new: The call's own record.
        key: Its idempotency key.
        telling: The attributes that tell callers of one name apart.
        running_here: The records that this process is running now. They are no reason to hold an equal write.
        unknown_here: Those that it knows to be unknown, and has yet to store so.
        lookalikes: Records of format 1 that equal the call in all but a secret, which they never had.
    """

    new: Record
    key: str | None
    idempotent: bool
    telling: Collection[str]
    running_here: Collection[str]
    unknown_here: Collection[str]
    lookalikes: list[str] = field(default_factory=list)

    def with_key(self, queries: Queries) -> list[Record]:
        """List the records that have answered the call's key, and still do. A key belongs to one call."""
        bound = queries.by_key(self.new.key_digest) if self.new.key_digest else []
        bound = [record for record in bound if self.is_own(record) and (record.status in STARTED or record.is_open())]
        if not all(map(self.was_asked_as_this, bound)):
            problem = f"this idempotency key was used for another tool or other arguments, so {self.new.tool} did not"
            raise Failure("denied", f"{problem} run; a new call needs a new key")
        return bound

    def equal(self, queries: Queries, *, but: Collection[str] = ()) -> list[Record]:
        """List the caller's equal calls that are not yet history, whatever their keys."""
        ids = [id for id in queries.ids_by_call(self.new.call_digest) if id not in but]
        return [record for record in queries.by_ids([*ids, *self.lookalikes]) if self.is_own(record)]

    def earlier_run(self, queries: Queries, with_key: list[Record]) -> Record | None:
        """Find the run that answers for the call: the one with its key, or an equal one whose caller never heard."""
        if run := next((record for record in with_key if record.status in STARTED), None):
            return run
        equal = self.equal(queries, but=self.running_here)
        return next((run for run in equal if self._holds_equal_calls(run)), None)

    def may_run_again(self, run: Record) -> bool:
        """Say whether an unknown outcome is safe to repeat: the tool says so, and has the very key that it had."""
        if run.expires_at is not None and run.expires_at <= now():  # Its approval no longer holds.
            return False
        has_same_key = bool(run.was_given_key) and run.key_digest == self.new.key_digest
        return self.idempotent and has_same_key and run.current_status() == "unknown"

    def was_asked_as_this(self, record: Record) -> bool:
        """Say whether a record has the call's tool and arguments, before any edit."""
        return record.call_digest == self.new.call_digest or record.id in self.lookalikes

    def is_own(self, record: Record) -> bool:
        """Say whether a record with the caller's name is that caller's."""
        return all(record.attributes.get(name) == self.new.attributes.get(name) for name in self.telling)

    def _holds_equal_calls(self, run: Record) -> bool:
        if run.current_status() == "unknown" or run.is_untold() or run.id in self.unknown_here:
            return True
        # Its key may have been made of its arguments in the old way, and so be this call's in the new.
        return run.id in self.lookalikes and run.status == "done" and bool(run.key_digest) and is_reply_key(self.key)
