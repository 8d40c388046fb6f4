"""The one keeper of deadlines. It takes a call's steps to where each of their jobs must run.

    caller    steps ─┐  waits for the deadline of whichever job is running  ┌─ steps
    thread           └─ hook ── steps ── tool ── steps ── hook ── steps ────┘

The steps are a coroutine that awaits one `Job` after another. The thread or task that has done a job resumes them, and
goes on with the next job if that belongs in the same place, so a call changes hands as seldom as it can. If a job
overstays, the caller takes the steps back, and they go on with `Overdue`. Whoever resumes them holds the call's lock.
"""

import math
import signal
import threading
import time
from collections.abc import Callable, Coroutine
from functools import partial
from typing import TYPE_CHECKING, Any, Generic, TypeVar

from toolhost._execution.job import Busy, Cancelled, Crashed, Job, Overdue
from toolhost._execution.runner import Runner
from toolhost._execution.waiting import Signal, pause

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Task

T = TypeVar("T")
GRACE_SECONDS = 0.25  # An interrupted task or worker gets this long to close its services.
_QUICK_SECONDS = 0.0002  # An event loop may block this long for a thread, since waiting properly would cost more.
_SYNC_WAIT_SECONDS = 0.005


class Supervisor(Generic[T]):
    """Runs `steps` for a caller on `loop` or, if that is None, for one under `run_blocking`.

    No job is given less time than `shortest_timeout`. The caller sleeps no longer, so no new job has to wake it.
    Past `leave_at`, it does not wait for the jobs that only watch.
    """

    def __init__(
        self,
        steps: Coroutine[Any, Any, T],
        runner: Runner,
        loop: "AbstractEventLoop | None",
        lock: threading.RLock,
        shortest_timeout: float,
        leave_at: float = math.inf,
    ) -> None:
        self._steps = steps
        self._runner = runner
        self._loop = loop
        self._lock = lock
        self._shortest_timeout = shortest_timeout
        self._leave_at = leave_at
        # The steps await this job, and only whoever ends it may resume them. It is None once they have ended, and
        # for the moment in which the caller takes them back.
        self._job: Job | None = None
        self._back: Signal | None = None  # While the steps are away, this tells of their return.
        self._error: BaseException | None = None
        self._interruption: BaseException | None = None

    async def run(self) -> T:
        """Give what the steps return. Ctrl-C or cancellation is raised in them first, so that they can settle."""
        self._advance(None, None)  # No other thread has these steps yet.
        while self._job:
            try:
                if self._back and not self._back.is_set:
                    await self._wait(self._back)
                elif not (job := self._job):
                    break
                elif job.place == "caller":
                    self._do_here(job)
                elif job.place == "awaited":
                    self._back = None
                    self._resume(await job.work(), None)
                elif job.quota.try_take(job) or await self._queue(job):
                    self._send_away(job)
                    if self._loop and (job.place == "task" or next(self._runner.turns_due)):
                        await pause()  # Most short tasks are done after one turn of the loop, and need no timer.
            except BaseException as interruption:
                await self._interrupt(interruption)
        if error := self._interruption or self._error:
            raise error
        return self._result

    def _resume(self, answer: object, error: BaseException | None) -> None:
        with self._lock:
            self._advance(answer, error)

    def _advance(self, answer: object, error: BaseException | None) -> None:
        """Run the steps until they await their next job, or end."""
        try:
            self._job = self._steps.send(answer) if error is None else self._steps.throw(error)
        except StopIteration as end:
            self._result: T = end.value
            self._job = None
        except BaseException as raised:
            self._error = raised
            self._job = None

    def _do_here(self, job: Job) -> None:
        """Nothing can interrupt the caller's own thread, so a late answer is only thrown away."""
        self._back = None
        try:
            answer = job.context.run(job.work)
        except (Exception, SystemExit) as error:
            self._resume(None, Crashed(error))
        except BaseException as interruption:
            self._note(interruption)
            self._resume(None, interruption)
        else:
            self._resume(answer, None if job.call.remaining() else Overdue())

    async def _queue(self, job: Job) -> bool:
        """Wait for a thread, and say whether there is one. If not, the steps have been told."""
        self._back, quota = None, job.quota
        may_wait = not quota.is_stuck and time.monotonic() < self._leave_at
        if may_wait and await quota.wait_for_slot(job, self._loop):
            return True
        self._resume(None, Busy("it is stuck on earlier calls" if quota.is_stuck else "it is busy with other calls"))
        return False

    def _send_away(self, job: Job) -> None:
        """Hand the steps to a task or a thread, with the job that they await."""
        loop = self._loop
        back = self._back = Signal(loop)
        if job.place == "task":
            if loop:
                job.task = loop.create_task(self._carry_in_task(job, back), context=job.context.copy())
            else:
                self._runner.tasks.start(partial(self._carry_in_task, job, back), job.context.copy(), job.call)
            return
        durations = job.quota.durations
        is_quick = durations and durations[-1] < _QUICK_SECONDS
        try:
            self._runner.threads.start(partial(self._carry_on_thread, job, back))
        except RuntimeError:
            job.quota.finish(job)
            back.set()
            self._resume(None, Busy("there is no thread left"))
        else:
            if is_quick:  # Blocking at once also leaves the interpreter's lock free for the thread as it wakes.
                back.block(_QUICK_SECONDS if loop else _SYNC_WAIT_SECONDS)

    async def _wait(self, back: Signal) -> None:
        """Sleep until the current job's deadline, which may have moved by then. If it has passed, go on without it."""
        job, now = self._job, time.monotonic()
        if job is None:
            return
        until = min(job.deadline, self._leave_at) if job.watches else job.deadline
        if until > now:
            await back.wait(min(until, now + self._shortest_timeout))
            return
        with self._lock:
            if self._job is not job or job.put_off_deadline():
                return
            self._job = None
        await self._go_on_without(job, Overdue())

    async def _interrupt(self, interruption: BaseException) -> None:
        """Take the steps back, unless only watchers are left."""
        self._note(interruption)
        with self._lock:
            job = self._job
            if job is None or (job.watches and not isinstance(interruption, GeneratorExit)):
                return
            self._job = None
        await self._go_on_without(job, interruption)

    def _note(self, interruption: BaseException) -> None:
        """A caller who gives up waits a moment for the watchers, and one who insists does not wait at all."""
        self._leave_at = 0 if self._interruption else min(self._leave_at, time.monotonic() + GRACE_SECONDS)
        self._interruption = interruption

    async def _go_on_without(self, job: Job, cause: BaseException) -> None:
        """Interrupt a job, let it clean up, and raise `cause` in the steps. A watcher goes on until its deadline."""
        back, self._back = self._back, None
        try:
            if job.watches and job.call.remaining():
                if self._loop and not self._loop.is_closed():
                    self._loop.call_later(job.call.remaining(), self._give_up, job)
            elif self._give_up(job) and back and not isinstance(cause, GeneratorExit):  # A dying coroutine can't wait.
                await back.wait(time.monotonic() + GRACE_SECONDS)
        except BaseException as interruption:
            self._note(interruption)
            cause = interruption
        self._resume(None, cause)

    def _give_up(self, job: Job) -> bool:
        if job.place == "task" and not self._loop:
            self._runner.tasks.probe()
        with self._lock:
            return job.give_up()

    def _carry_on_thread(self, job: Job | None, back: Signal) -> Callable[[], None]:
        while job:
            try:
                job.start(self._lock)
                answer, error = job.context.run(job.work), None
            except BaseException as raised:
                answer, error = None, Crashed(raised)
            job = self._end(job, answer, error)
        return back.set

    async def _carry_in_task(self, first: Job, back: Signal) -> None:
        task = first.task or _current_task()
        job: Job | None = first
        try:
            while job:
                try:
                    job.task = task
                    job.start(self._lock)
                    answer, error = await job.work(), None
                except BaseException as raised:  # This takes sys.exit too, which would stop the event loop.
                    if stops_the_task(raised):
                        self._end(job, None, Cancelled("it was cancelled"), go_on=False)
                        raise
                    answer, error = None, Crashed(raised)
                job = self._end(job, answer, error)
        finally:
            back.set()

    def _end(self, job: Job, answer: object, error: BaseException | None, *, go_on: bool = True) -> Job | None:
        """Resume the steps, unless they were taken back. Give their next job if it can start here and now."""
        with self._lock:
            job.quota.finish(job)
            if self._job is not job:
                return None
            self._advance(answer, error)
            following = self._job
            if go_on and following and following.place == job.place and following.quota.try_take(following):
                return following
            return None


async def do_in_this_task(job: Job, lock: threading.RLock) -> Any:
    """Do a job within another's work. The supervisor of the outer job must give this one up at its deadline."""
    task = job.task = _current_task()
    try:
        job.start(lock)
        answer, error = await job.work(), None
    except BaseException as raised:
        answer, error = None, raised
    with lock:
        job.quota.finish(job)
    for _ in range(job.interruptions):
        task.uncancel()
    if job.interruptions and task.cancelling() <= job.cancels_before:
        raise Overdue
    if error is not None and stops_the_task(error):
        job.call.cancelled = True
        raise error
    if error is not None:
        raise Crashed(error)
    return answer


def _current_task() -> "Task[Any]":
    import asyncio

    task = asyncio.current_task()
    assert task is not None
    return task


def stops_the_task(error: BaseException) -> bool:
    """Tell the user's Ctrl-C, and this task's own end, from the same exceptions when a tool or a hook raises them."""
    import asyncio

    if isinstance(error, KeyboardInterrupt):  # Under `asyncio.run`, Ctrl-C cancels the main task instead.
        on_main_thread = threading.current_thread() is threading.main_thread()
        return on_main_thread and signal.getsignal(signal.SIGINT) is signal.default_int_handler
    if isinstance(error, asyncio.CancelledError):
        task = asyncio.current_task()
        return task is not None and task.cancelling() > 0
    return isinstance(error, GeneratorExit)
