"""The run step where there are `wrap_call` hooks. They nest around the tool, in one task."""

import time
import traceback
from collections.abc import Awaitable, Callable
from contextvars import copy_context
from functools import partial

from toolhost._base.errors import Refusal, ToolError
from toolhost._execution.failure import Failure, trace_of
from toolhost._execution.job import Busy, Cancelled, Job, NoAnswer
from toolhost._execution.supervisor import GRACE_SECONDS, Supervisor, do_in_this_task, stops_the_task
from toolhost._execution.waiting import pause
from toolhost._gate.record import Record
from toolhost._gate.run import run_tool, timed_out, tool_job
from toolhost._gate.wrapper_results import BadResult, checked_copy
from toolhost._plugins.hooks import Hook
from toolhost._results.result import Result, copy_of_result
from toolhost._tools.arguments import Arguments

Proceed = Callable[[], Awaitable[Result]]
_MAX_RUNS = 10


async def run_wrapped(record: Record, arguments: Arguments) -> Result:
    """Run the outermost wrapper to its end, or until time is up, and end whatever the wrappers left running."""
    job, status = _Wrappers(record, arguments), "cancelled"
    try:
        result = await _result_of(job, record)
        status = result.error.code if result.error else "ok"
        return result
    finally:
        job.end_runs()
        del job.work  # It refers to the job, and this spares the garbage collector a cycle.
        if record.runs != 1:
            record.facts["runs"] = record.runs
        if record.runs and (tool_status := record.tool_status or "cancelled") != status:
            record.facts["tool_status"] = tool_status


async def _result_of(job: "_Wrappers", record: Record) -> Result:
    name = record.call.tool
    try:
        result: Result = await job
    except Busy:
        raise Refusal("busy", f"a plugin is stuck on earlier calls of {name}; try again later") from None
    except Cancelled:
        return record.cut_short("cancelled", f"{name} was cancelled")
    except NoAnswer:
        if job.running or job.graces_given:  # Even if the tool has a result by now, the wrappers have not seen it.
            return timed_out(record)
        return _withheld(record, job.awaited, f"did not answer within {record.gate.limits.hook_timeout:g} s")
    if result.error:  # It is made anew, so that its secrets are masked.
        meta, result = result.meta, record.failed(Failure(result.error.code, result.error.message))
        result.meta = meta
    return result


class _Wrappers(Job):
    """One call's wrappers. They have `hook_timeout` to reach the tool, and that again after each of its runs.

    `running` is the tool's job while that runs, and `awaited` is the plugin whose turn it is otherwise. An async tool
    shares their task, by `do_in_this_task`, so its deadline is kept through this job's.
    """

    def __init__(self, record: Record, arguments: Arguments) -> None:
        import asyncio

        gate = record.gate
        proceed: Proceed = self._tool
        for hook in reversed(gate.wrappers):
            proceed = partial(self._wrap, hook, proceed)
        quota = gate.runner.quota((record.call.tool, "wrappers"), gate.limits.max_threads)
        super().__init__("task", proceed, record.call_for(gate.limits.hook_timeout), record.context, quota)
        self.running: Job | None = None
        self.awaited = gate.wrappers[0].plugin
        self.graces_given = 0
        self._may_run = True
        self._record, self._arguments = record, arguments
        self._one_at_a_time = asyncio.Lock()
        self._last: Result | None = None

    @property
    def deadline(self) -> float:
        """While the tool runs, its deadline counts."""
        running = self.running
        if running is None or running.call.cancelled:
            return self.call.deadline
        if running.place == "task":
            return running.deadline
        # A thread has a supervisor on the wrappers' loop, so this one matters only if something blocks that loop.
        return running.deadline + GRACE_SECONDS + self._record.gate.limits.hook_timeout

    def put_off_deadline(self) -> bool:
        """Interrupt an async tool alone, so that the wrappers see its timeout. A slow clean-up is cut short too."""
        running = self.running
        if running is None or running.place != "task" or self.graces_given == 2:
            return False
        self.graces_given += 1
        self.call.deadline = time.monotonic() + GRACE_SECONDS
        running.give_up()
        return True

    def give_up(self) -> bool:
        """Cancelling the wrappers cancels a tool in their task."""
        running = self.running
        if running and running.task is self.task:
            self._may_run, running.call.cancelled = False, True
            running.quota.abandon(running)
        return super().give_up()

    def end_runs(self) -> None:
        """See to it that the tool does not start from now on, and interrupt it if it has."""
        with self._record.lock:
            if self._may_run and (running := self.running):
                running.give_up()
            self._may_run = False

    async def _wrap(self, hook: Hook, inner: Proceed) -> Result:
        record = self._record
        texts: set[str] = set()
        proceeded = returned = False
        pending = 0

        async def proceed() -> Result:
            nonlocal proceeded, pending
            if returned:
                return await _already_answered()
            proceeded, pending = True, pending + 1
            try:
                result = await inner()
            finally:
                pending -= 1
            self.awaited = hook.plugin
            texts.add(result.text)
            return result

        self.awaited = hook.plugin
        try:
            try:
                answer = await hook.given(call=self.call, proceed=proceed, host=record.host)()
            finally:
                returned = True
                if pending:  # Only then can anyone say whether the tool ran.
                    self.end_runs()
            result = checked_copy(answer, texts, record.gate.limits.max_result_chars)
            if not proceeded:
                record.facts["answered_by"] = hook.plugin
        except BaseException as error:
            if stops_the_task(error):
                raise
            result = _crashed(record, hook, error)
        result.call_id = self.call.id
        return result

    async def _tool(self) -> Result:
        """Run the tool, unless it may not run again; then its last result stands."""
        record = self._record
        async with self._one_at_a_time:
            if not self._may_run:
                return await _already_answered()
            if self._last is None or (record.call.read_only and not record.wrote and record.tries < _MAX_RUNS):
                self._last = await self._run_once()
            else:
                await pause()  # A wrapper that repeats for ever must not hold the loop.
            return copy_of_result(self._last)

    async def _run_once(self) -> Result:
        import asyncio

        record, gate = self._record, self._record.gate
        loop = record.call._loop = asyncio.get_running_loop()
        job = self.running = tool_job(record, self._arguments, copy_context())
        try:
            if job.place == "task":
                result = await run_tool(record, do_in_this_task(job, record.lock))
                self.graces_given = 0
                return result
            return await Supervisor(run_tool(record, job), gate.runner, loop, record.lock, record.info.timeout).run()
        except BaseException:
            self._last = record.cut_short("cancelled", f"{record.call.tool} was cancelled")
            raise
        finally:
            self.call.deadline = time.monotonic() + gate.limits.hook_timeout
            self.running = None


async def _already_answered() -> Result:
    await pause()  # A wrapper that repeats for ever must not hold the loop.
    return Result.failure("cancelled", "the call has already been answered")


def _crashed(record: Record, hook: Hook, error: BaseException) -> Result:
    if isinstance(error, ToolError):
        return record.cut_short("tool_error" if record.tries else "denied", str(error))
    record.trace = _without_text(error) if record.tries else trace_of(error)
    return _withheld(record, hook.plugin, "failed (the log has the details)")


def _withheld(record: Record, plugin: str, problem: str) -> Result:
    name = record.call.tool
    if not record.runs:
        return record.failed(Failure("denied", f"plugin {plugin} {problem}, so {name} did not run"))
    return record.cut_short("internal_error", f"plugin {plugin} {problem}, so the result of {name} is withheld")


def _without_text(error: BaseException) -> str:
    """Say where a wrapper crashed. The exception's text may quote the result, which is never logged."""
    text = f": {error}" if isinstance(error, BadResult) else ""
    return f"{''.join(traceback.format_tb(error.__traceback__, limit=-8))}{type(error).__name__}{text}"
