"""The `wrap_call` hooks, nested around the tool in one task."""

import asyncio
import time
import traceback
from contextvars import Context, copy_context
from dataclasses import replace

from toolhost._base.errors import Refusal, ToolError
from toolhost._execution.invoke import must_propagate
from toolhost._execution.job import Job
from toolhost._execution.outcome import Outcome, failure, never_ran, refused, unsure
from toolhost._execution.runner import GRACE_SECONDS
from toolhost._gate.audit_line import Record
from toolhost._gate.results import BadResult, checked_copy, copy_of_value, outcome_of, result_of
from toolhost._gate.state import Gate, View
from toolhost._gate.tool_run import ToolRun
from toolhost._plugins.hooks import Hook
from toolhost._results.result import Result
from toolhost._secrets.secrets import Secrets
from toolhost._tools.arguments import Accepted
from toolhost._tools.call import copy_of, state_of
from toolhost._tools.tool import binding_of
from toolhost._tools.tool_info import ToolInfo

MAX_RUNS = 10


class Wrapping:
    """One call's wrappers. They have `hook_timeout` to reach the tool, and that again after each of its runs.

    Like a `ToolRun`, it can say what became of the call however `run` ends.
    """

    def __init__(
        self,
        gate: Gate,
        view: View,
        info: ToolInfo,
        record: Record,
        host: object,
        loop: asyncio.AbstractEventLoop | None,
    ) -> None:
        self._gate, self._view, self._info, self._record, self._host = gate, view, info, record, host
        self._limit = gate.limits.hook_timeout
        self._job = Job(copy_of(record.call, self._limit), loop)
        self._runs: list[ToolRun] = []
        self._running: ToolRun | None = None
        self._one_at_a_time = asyncio.Lock()
        self._last: Outcome | None = None  # This is how the tool last ended.
        self._answer: Outcome | None = None
        self._crash: str | None = None
        self._inside = [gate.wrappers[0].plugin]
        self._closed = False

    async def run(self, arguments: Accepted, context: Context) -> None:
        """Run the outermost wrapper to its end, or until time is up."""
        self._arguments = arguments
        runner = self._gate.runner
        lane = runner.lanes[f"{self._info.tool.name}:toolhost_wrap_call"]
        if len(lane.hung) >= self._gate.limits.max_threads:
            raise Refusal("busy", f"a plugin is stuck on earlier calls of {self._info.tool.name}; try again later")
        runner.start_task(self._job, lane, self._outermost, context)
        await runner.wait(self._job, lane, self._deadline)

    def outcome(self, *, cancelled: bool = False) -> Outcome:
        """End whatever a wrapper left running, and say how the call ended."""
        self._closed = True
        running, job = self._running, self._job
        last = running.outcome(cancelled=True) if running else self._last
        runs = sum(run.job.started for run in self._runs)
        if self._answer and job.outcome and not job.call.cancelled:
            outcome = self._answer
        elif cancelled and self._runs:
            outcome = self._with_effect(Outcome(code="cancelled", message=f"{job.call.tool} was cancelled"))
        elif cancelled:
            outcome = refused(never_ran(job.call.tool))
        elif running and running.job.call.deadline <= time.monotonic():
            outcome = running.given_up()  # Even if it has a result by now, the wrappers have not seen it.
        else:
            outcome = self._withheld(self._inside[-1], f"did not answer within {self._limit:g} s")
        if runs != 1:
            self._record.note(runs=runs)
        if last and runs and last.code != outcome.code:
            self._record.note(tool_status=last.code)
        return replace(outcome, exception=self._crash or (last.exception if last else None))

    def _deadline(self) -> float:
        """The tool has a deadline of its own. This one matters then only if something blocks the wrappers' loop."""
        running = self._running
        if running is None:
            return self._job.call.deadline
        return min(time.monotonic(), running.job.call.deadline + GRACE_SECONDS) + self._limit

    async def _outermost(self) -> Outcome:
        self._answer = outcome_of(await self._layer(0))
        return self._answer

    async def _layer(self, depth: int) -> Result:
        if depth == len(self._gate.wrappers):
            return await self._run_tool()
        hook = self._gate.wrappers[depth]
        texts: set[str] = set()
        proceeded = returned = False

        async def proceed() -> Result:
            nonlocal proceeded
            if returned:
                await asyncio.sleep(0)
                return Result.failure("cancelled", "the call has already been answered")
            proceeded = True
            result = await self._layer(depth + 1)
            texts.add(result.text)
            return result

        self._inside.append(hook.plugin)
        try:
            answer = await hook(call=self._job.call, proceed=proceed, host=self._host)
            result = checked_copy(answer, texts, self._gate.limits.max_result_chars)
            if not proceeded:
                self._record.note(answered_by=hook.plugin)
        except BaseException as error:
            if must_propagate(error) or _is_cancellation(error):
                raise
            result = self._failed(hook, error)
        finally:
            returned = True
            # When time is up, the list is left as it stands, to name the wrapper that overstayed.
            if not self._job.call.cancelled:
                self._inside.remove(hook.plugin)
        result.call_id = self._job.call.id
        return result

    async def _run_tool(self) -> Result:
        """Run the tool, unless it may not run again; then its last result stands."""
        async with self._one_at_a_time:
            changes_things = not self._info.tool.read_only or state_of(self._job.call).wrote
            if self._last and (changes_things or len(self._runs) >= MAX_RUNS):
                await asyncio.sleep(0)  # A wrapper that repeats for ever must not hold the loop.
            else:
                await self._run_once()
            assert self._last is not None
            result = result_of(self._last, self._record)
            return result if result.error else replace(copy_of_value(result), call_id=result.call_id)

    async def _run_once(self) -> None:
        call, arguments = copy_of(self._record.call), self._arguments
        loop = state_of(call).loop = asyncio.get_running_loop()
        if self._runs:  # The tool may have changed the objects that it was given.
            arguments = replace(arguments, keywords=binding_of(self._info.tool).to_python(arguments.text, Secrets()))
        run = self._running = ToolRun(self._gate, self._view, self._info, self._record, call, loop)
        self._runs.append(run)
        if self._closed:
            run.give_up()
        try:
            await run.run(arguments, copy_context())
            self._last = run.outcome()
        except Refusal as refusal:
            self._last = refused(refusal)
        except BaseException:
            self._last = run.outcome(cancelled=True)
            raise
        finally:
            self._job.call.deadline = time.monotonic() + self._limit
            self._running = None

    def _failed(self, hook: Hook, error: BaseException) -> Result:
        if isinstance(error, ToolError):
            code = "tool_error" if self._runs else "denied"
            outcome = self._with_effect(Outcome(code=code, message=str(error)))
        else:
            self._crash = _without_text(error) if self._runs else failure(hook.plugin, error).exception
            outcome = self._withheld(hook.plugin, "failed (the log has the details)")
        return result_of(outcome, self._record)

    def _withheld(self, plugin: str, problem: str) -> Outcome:
        name = self._info.tool.name
        if not any(run.job.started for run in self._runs):
            return Outcome(code="denied", message=f"plugin {plugin} {problem}, so {name} did not run")
        message = f"plugin {plugin} {problem}, so the result of {name} is withheld"
        return self._with_effect(Outcome(code="internal_error", message=message))

    def _with_effect(self, outcome: Outcome) -> Outcome:
        """Add to a failure what is known of the tool's effect."""
        if self._info.tool.read_only or not any(run.job.started for run in self._runs):
            return outcome
        if self._last and self._last.code == "ok":
            return replace(outcome, message=f"{outcome.message}; the call has taken effect, so do not repeat it")
        return unsure(outcome)


def _without_text(error: BaseException) -> str:
    """Say where a wrapper crashed. The exception's text may quote the result, which is never logged."""
    text = f": {error}" if isinstance(error, BadResult) else ""
    return f"{''.join(traceback.format_tb(error.__traceback__, limit=-8))}{type(error).__name__}{text}"


def _is_cancellation(error: BaseException) -> bool:
    """Tell this task's own cancellation from a `CancelledError` that a wrapper let out."""
    if isinstance(error, GeneratorExit):
        return True
    task = asyncio.current_task()
    return isinstance(error, asyncio.CancelledError) and task is not None and task.cancelling() > 0
