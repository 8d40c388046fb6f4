"""The path of a call. It is written once, as coroutines, for sync and async callers alike."""

import math
from collections.abc import Coroutine
from contextvars import Context
from typing import Any

from toolhost._base.errors import Refusal
from toolhost._execution.supervisor import Supervisor
from toolhost._gate.admit import admit, admit_now
from toolhost._gate.approve import approve
from toolhost._gate.hook_calls import after_call, call_arrived
from toolhost._gate.judge import judge
from toolhost._gate.record import CURRENT, Record
from toolhost._gate.run import run
from toolhost._gate.settle import result_of, settle
from toolhost._gate.wrappers import run_wrapped
from toolhost._results.result import Result, encode

_NO_CONTEXT = Context()


async def _steps(record: Record, refusal: Refusal | None) -> Result:
    """What the caller gave becomes `arguments`, and the function gets the very values that were judged and approved."""
    arguments = await admit(record, refusal)
    asks = await judge(record)
    arguments = await approve(record, arguments, asks)
    return await (run_wrapped if record.gate.wrappers else run)(record, arguments)


async def _through_gate(record: Record, refusal: Refusal | None) -> Result:
    """However the steps end, the call is settled: one result, one audit line."""
    gate, interruption = record.gate, None
    try:
        gate.runner.users[record] = gate.services
        record.context.run(CURRENT.set, record)
        call_arrived(record)
        result = await _steps(record, refusal)
    except BaseException as error:
        result = result_of(record, error)
        interruption = None if isinstance(error, Exception) else error
    try:
        result = settle(record, result)
        if gate.after_hooks and not isinstance(interruption, GeneratorExit):
            await after_call(record, result)
    finally:
        gate.runner.users.pop(record, None)
        record.ended = True
        record.context = _NO_CONTEXT  # It holds the record, and this spares the garbage collector a cycle.
    if interruption:
        raise interruption
    return result


def dispatch(record: Record, refusal: Refusal | None = None, leave_at: float = math.inf) -> Coroutine[Any, Any, Result]:
    """Take a call through the gate, or end it with `refusal`. Only Ctrl-C and cancellation are raised.

    Past `leave_at`, the `after_call` hooks are only started.
    """
    gate = record.gate
    gate.runner.notice_fork()
    info = gate.catalog.allowed.get(record.call.tool)
    shortest_timeout = min(gate.limits.hook_timeout, info.timeout if info else math.inf)
    steps = _through_gate(record, refusal)
    return Supervisor(steps, gate.runner, record.loop, record.lock, shortest_timeout, leave_at).run()


def check(record: Record) -> Result:
    """Take a call through its first step alone, with no hook and no line."""
    try:
        arguments = admit_now(record)
        result = encode(arguments.as_json())
        result.meta = {"tool": record.call.tool, "fingerprint": arguments.fingerprint()}
    except Exception as error:
        result = result_of(record, error)
        result.meta["tool"] = record.call.tool
        if isinstance(error, Refusal) and error.code == "invalid_arguments":
            result.meta["problems"] = list(error.problems)
    return result
