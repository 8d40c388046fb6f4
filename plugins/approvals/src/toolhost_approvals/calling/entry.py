"""One call's place in the ledger: recalling an earlier run, claiming its own, and noting how that ended."""

import asyncio
import threading
import time
from functools import partial

from toolhost import Ask, Call, Host, Result
from toolhost.once import Effect, Failure, Repeat, has_secrets
from toolhost_approvals.backend import Backend, is_approver_of
from toolhost_approvals.calling.converting import convert_old_records
from toolhost_approvals.calling.describing import describe_call
from toolhost_approvals.calling.digests import call_digest
from toolhost_approvals.calling.ending import Ending
from toolhost_approvals.calling.matching import Matcher
from toolhost_approvals.calling.refusing import refusing_without_store
from toolhost_approvals.calling.stored_results import answer_to_repeat, to_text
from toolhost_approvals.store.columns import Row
from toolhost_approvals.store.format_1 import awaiting_fingerprint
from toolhost_approvals.store.queries import Queries
from toolhost_approvals.store.record import Record, now
from toolhost_store import telling_attributes

WAIT_FOR_RUN_SECONDS = 5
FIRST_PAUSE_SECONDS, LONGEST_PAUSE_SECONDS = 0.005, 0.25
_FRESH_SECONDS = 5  # Nobody can give up a claim that is this young.


class Entry:
    """A call that is given up leaves its thread running, so the claim and the end take turns.

    Attributes:
        approval: The approved request that the call is to claim, as it was read.
    """

    def __init__(self, backend: Backend, call: Call, host: Host) -> None:
        self._backend, self._call, self._host = backend, call, host
        self._timeout = host.tool_info(call.tool).timeout
        self.store = backend.requests(host)
        self._has_secrets = has_secrets(call)
        new = describe_call(call, host, is_secret=self._has_secrets)
        telling = telling_attributes(host)
        if hidden := [name for name in telling if new.attributes.get(name) != call.attributes.get(name)]:
            problem = f"the attribute {hidden[0]} tells callers apart, but is a secret, which is never stored"
            raise Failure("denied", f"{call.tool} did not run, since {problem}; name another in caller_attributes")
        here = self.store.running_here, self.store.unknown_here
        self.matcher = Matcher(new, call.idempotency_key, call.idempotent, telling, *here)
        self.approval: Record | None = None
        self._ending = Ending(self.store, backend, host, call.id)
        self._turn = threading.Lock()
        self._has_ended = False

    def recall(self) -> Repeat | Ask | None:
        """Give an earlier call's answer, or the question that is open about this key."""
        if self.matcher.new.call_digest in self.store.unstored_calls:
            problem = "an equal call may have taken effect, and that is still being stored"
            raise Failure("busy", f"this attempt at {self._call.tool} did not run, since {problem}; try again later")
        with refusing_without_store(self._call):
            until = time.monotonic() + WAIT_FOR_RUN_SECONDS
            run, with_key = self._look()
            while run and self._ends_by(run, until):
                run, with_key = self._look()
            if run and not (self.matcher.may_run_again(run) and (not run.definition or is_approver_of(self._host))):
                return self.repeat(run, has_key=run in with_key)
        # An approved call runs again only under its approval, so that the edits still hold.
        request = run if run and run.definition else next((record for record in with_key if record.is_open()), None)
        if request is None:
            return None
        if not is_approver_of(self._host):
            raise self._belongs_to(request)
        return Ask(request.reason or "", request.details, request.approvers)

    def claim(self) -> Repeat | str:
        """Take the approval or the key, unless another call was quicker."""
        with refusing_without_store(self._call):
            self._backend.prune_now_and_then(self.store)
            until = time.monotonic() + WAIT_FOR_RUN_SECONDS
            while run := self._try_to_claim():
                if not self._ends_by(run, until):
                    return self.repeat(run)
        assert self._ending.claimed is not None
        return self._ending.claimed.id

    async def confirm(self) -> None:
        """Renew a claim that is no longer young. It may have looked abandoned, and been settled as not run."""
        claimed = self._ending.claimed
        if claimed and claimed.status == "running" and now() - (claimed.started_at or 0) > _FRESH_SECONDS:
            with refusing_without_store(self._call):
                renewed = await asyncio.to_thread(self.store.change, claimed.id, self._renew)
            if renewed is None:
                raise Failure("denied", f"this attempt at {self._call.tool} waited so long that it was given up")

    def end(self, call: Call, result: Result, effect: Effect) -> None:
        """Note what came of the call. If the store is away, that is stored once it is back."""
        text = self._to_text(result, call) if effect == "done" else None
        with self._turn:
            self._has_ended = True
        if self._ending.claimed:
            self._ending.stop(effect)
            if effect == "unknown" and "edits" in result.meta:
                edited = call_digest(call.caller, call.fingerprint, has_secrets=has_secrets(call))
                self.store.unstored_calls.add(edited)
                self._backend.backlog.do(partial(self._ending.of_edited_run, edited))
            self._backend.backlog.do(partial(self._ending.of_claim, result, effect, text))
        elif self.approval and result.error:
            self._backend.backlog.do(partial(self._ending.of_refused_approval, self.approval, result.error))
        elif effect == "unknown":  # It had no key, so nothing was stored before it ran.
            self.store.unstored_calls.add(self.matcher.new.call_digest)
            self._backend.backlog.do(partial(self._ending.of_unclaimed_run, self._started(self.matcher.new), result))

    def end_late(self, call: Call, result: Result | None) -> None:
        """Make an unknown outcome known."""
        text = None if result is None else self._to_text(result, call)
        self._backend.backlog.do(partial(self._ending.of_late_run, text))

    def convert_old_records(self) -> None:
        """Bring what an earlier release stored of this caller's calls of this tool up to date."""
        with self.store.reading() as queries:
            texts = self._old_records(queries)
        self.matcher.lookalikes = convert_old_records(texts, self.store, self._call, self._host)

    def repeat(self, run: Record, *, has_key: bool | None = None) -> Repeat:
        """Answer from an earlier call's run, which from now on answers for this call's key too."""
        key = self.matcher.new.key_digest
        with self.store.reading() as queries:
            if has_key is None:
                has_key = key is not None and any(record.id == run.id for record in queries.by_key(key))
            text = queries.result(run.id) if has_key and run.status == "done" else None
        if key and not has_key and self.matcher.was_asked_as_this(run):
            with self.store.changing(run.caller) as queries:
                queries.bind(key, run.id)
        if run.is_untold():
            self.store.change(run.id, partial(Record.tell, has_result=text is not None))
        self._call.add_log_fields(ticket=run.id, repeat_of=run.call_id)
        return Repeat(answer_to_repeat(run, text))

    def _to_text(self, result: Result, call: Call) -> str | None:
        """An approver's edit may have brought a secret."""
        is_secret = self._has_secrets or ("edits" in result.meta and has_secrets(call))
        return to_text(result, call, has_secrets=is_secret)

    def _look(self) -> tuple[Record | None, list[Record]]:
        with self.store.reading() as queries:
            if not self._old_records(queries):
                return self._find(queries)
        self.convert_old_records()
        with self.store.reading() as queries:
            return self._find(queries)

    def _find(self, queries: Queries) -> tuple[Record | None, list[Record]]:
        with_key = self.matcher.with_key(queries)
        return self.matcher.earlier_run(queries, with_key), with_key

    def _old_records(self, queries: Queries) -> list[str]:
        return queries.texts_by_call(awaiting_fingerprint(self._call.caller, self._call.tool))

    def _try_to_claim(self) -> Record | None:
        """Give the run that is in the way, if one is. The row is made first, so that the lock is soon free again."""
        before = self.approval and self.store.text_of(self.approval.id)
        current = Record.from_text(before) if before else None
        claimed = self._started(current or self.matcher.new)
        row = Row.of(claimed)
        with self._turn, self.store.changing(claimed.caller) as queries:
            if self._has_ended:
                raise Failure("cancelled", f"{claimed.tool} was cancelled before it ran")
            run, with_key = self._find(queries)
            if run and not (self.matcher.may_run_again(run) and (not run.definition or current == run)):
                return run
            if run:
                self._ending.was_unknown, claimed = True, self._started(run)
                queries.save(claimed)
                row = Row.of(claimed)
            elif before and current:
                if not (self._is_still_approved(current) and queries.replace(before, row)):
                    return self._rival(queries.by_id(current.id))
                queries.bind(self.matcher.new.key_digest, claimed.id)
            elif with_key:  # The request was stored a moment ago.
                raise self._belongs_to(with_key[0])
            else:
                queries.add(row)
            self._ending.begin(claimed, row)  # A commit that seems to fail may yet have taken effect.
        return None

    def _started(self, record: Record) -> Record:
        started, new = record.copy(), self.matcher.new
        started.start(self._call.id, self._timeout)
        started.was_given_key = new.key_digest is not None
        if new.key_digest:
            started.key_digest, started.idempotency_key = new.key_digest, new.idempotency_key
        if self._call.read_only:  # Whatever becomes of this run, nobody will need to settle it.
            started.finish(None)
        return started

    def _is_still_approved(self, current: Record) -> bool:
        is_same_decision = self.approval is not None and current.decided_at == self.approval.decided_at
        return is_same_decision and current.current_status() == "approved"

    def _rival(self, request: Record) -> Record:
        if request.has_started():
            return request
        raise Failure("busy", f"{request.tool} did not run, since request {request.id} has just changed; try again")

    def _renew(self, record: Record) -> bool:
        is_ours = record.call_id == self._call.id and record.status == "running"
        if is_ours:
            record.start(self._call.id, self._timeout)
        return is_ours

    def _ends_by(self, run: Record, until: float) -> bool:
        """Wait for another call's run to end, and say whether it did so just now."""
        pause = FIRST_PAUSE_SECONDS
        while run.current_status() == "running" and (left := until - time.monotonic()) > 0:
            time.sleep(min(pause, left))
            pause = min(pause * 2, LONGEST_PAUSE_SECONDS)
            if self.store.get(run.id).current_status() != "running":
                return True
        return False

    def _belongs_to(self, request: Record) -> Failure:
        reason = f": {request.note}" if request.status == "denied" and request.note else ""
        problem = f"its idempotency key belongs to request {request.id}, which is {request.status}{reason}"
        return Failure("denied", f"{request.tool} did not run, since {problem}")


class Ledger:
    """What the gate finds by the entry point, in any host."""

    def __init__(self, host: Host) -> None:
        self._backend = Backend.of_host(host)

    def entry(self, call: Call, host: Host) -> Entry:
        """Begin a call's entry."""
        with refusing_without_store(call):
            return Entry(self._backend, call, host)
