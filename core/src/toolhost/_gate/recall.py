"""The step in which a repeat is answered from the ledger, before any rule, limit or wrapper."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

from toolhost._base.answers import Ask
from toolhost._base.errors import ConfigError, Refusal
from toolhost._execution.failure import Failure, trace_of
from toolhost._execution.job import Crashed, Job, NoAnswer
from toolhost._gate.record import Record
from toolhost._gate.settle import with_edits_told
from toolhost._gate.wrapper_results import checked_copy
from toolhost._results.result import Result
from toolhost._tools.call import Call
from toolhost.once import Entry, Repeat

LEDGER_SECONDS = 15  # A ledger may wait for a lock, and for a twin that is still running.


class Repeated(Exception):
    """Ends a call's steps with an earlier call's result."""

    def __init__(self, result: Result) -> None:
        super().__init__()
        self.result = result


async def recall(record: Record) -> None:
    """Raise `Repeated` for a repeat. Otherwise a write with a key gets its entry, which it must claim."""
    call, in_doubt = record.call, record.gate.ledger.in_doubt
    if call.read_only or (call.idempotency_key is None and record.identity not in in_doubt):
        return
    entry, answer = await in_ledger(record, partial(_look_up, record))
    if isinstance(answer, Repeat):
        raise await repeated(record, answer)
    if call.idempotency_key is not None:
        record.open_question = answer
        record.enter(entry)


async def repeated(record: Record, repeat: Repeat) -> Repeated:
    """Make an earlier call's answer this one's."""
    record.enter(None)
    record.note_wait(is_waiting=False)
    result = repeat.result
    if record.gate.screens:
        result = await in_ledger(record, partial(screened, record, result))
    if result.ok and result.meta.get("repeat_of") in record.runs_of_reply:
        message = f"this reply has the same call of {record.call.tool} more than once, and it ran only once"
        result = replace(Result.failure("already_ran", message), meta={"repeat_of": result.meta["repeat_of"]})
    result.call_id = record.call.id
    if edits := result.meta.get("edits"):
        result = with_edits_told(result, edits)
    return Repeated(result)


def screened(record: Record, result: Result, call: Call) -> Result:
    """Show the `screen_result` hooks a result that the wrappers don't see. If one fails, the result is withheld."""
    for hook in record.gate.screens:
        try:
            text = result.text
            answer = hook.given(call=call, result=result, host=record.host)()
            result = checked_copy(answer, [text], record.gate.limits.max_result_chars)
        except Exception as error:  # Its text may quote the result, which is never logged.
            problem = f"plugin {hook.plugin} could not screen the result of an earlier {call.tool}"
            message = f"{problem}, so it is withheld; nothing ran again"
            raise Failure("internal_error", message, type(error).__name__) from None
    return result


async def in_ledger(record: Record, work: Callable[[Call], Any]) -> Any:
    """Do some of the ledger's work on a thread. If it gives no answer, the call does not run."""
    limits, name = record.gate.limits, record.call.tool
    call = record.call_for(max(limits.hook_timeout, LEDGER_SECONDS))
    quota = record.gate.runner.quota((name, "ledger"), limits.max_threads)
    try:
        return await Job("thread", partial(work, call), call, record.context.copy(), quota)
    except Crashed as crash:
        if isinstance(crash.error, Failure):
            raise crash.error from None
        message = f"this attempt at {name} did not run, since its repeats can't be told ({crash})"
        raise Failure("internal_error", message, trace_of(crash.error)) from None
    except NoAnswer:
        raise Refusal("busy", f"this attempt at {name} did not run, since the store is busy; try again later") from None


def _look_up(record: Record, call: Call) -> tuple[Entry | None, Repeat | Ask | None]:
    try:
        ledger = record.gate.ledger.find(record.host)
    except ConfigError as error:
        if call.idempotent:
            return None, None
        raise Failure("denied", f"{call.tool} did not run, since {error}") from None
    entry = ledger.entry(call, record.host)
    return entry, entry.recall()
