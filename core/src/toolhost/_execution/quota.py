"""One tool's or hook's share of the threads: who runs, who waits, and who no longer has the time to start."""

import math
import threading
import time
from collections import OrderedDict, deque
from typing import TYPE_CHECKING

from toolhost._execution.job import Job
from toolhost._execution.waiting import Signal

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

_RUNS_REMEMBERED = 100


class Quota:
    """Hands out `size` slots in the order of arrival. A job in a task needs none, but counts if it hangs.

    Slots are kept by job, so that freeing one twice does no harm, wherever Ctrl-C strikes.
    """

    def __init__(self, size: int) -> None:
        self.size = size
        self.durations: deque[float] = deque(maxlen=_RUNS_REMEMBERED)
        self._lock = threading.RLock()  # Garbage collection may end a call from inside it.
        self._holders: set[Job] = set()
        self._waiting: OrderedDict[Job, Signal] = OrderedDict()
        self._hung: set[Job] = set()

    @property
    def is_stuck(self) -> bool:
        """Whether too many jobs go on with nobody waiting for them."""
        return len(self._hung) >= self.size

    def try_take(self, job: Job) -> bool:
        """Let a job start now, if it can."""
        if job.place == "task":
            return not self.is_stuck
        with self._lock:
            if len(self._holders) >= self.size:
                return False
            self._holders.add(job)
            return True

    async def wait_for_slot(self, job: Job, loop: "AbstractEventLoop | None") -> bool:
        """Queue for a slot, for as long as the job could still end by its deadline. Say whether it got one."""
        turn, call = Signal(loop), job.call
        timeout, in_time = call.remaining(), False
        try:
            with self._lock:
                if in_time := self.try_take(job):
                    return True
                self._waiting[job] = turn
            # The runs that are under way may turn out quicker than the last ones, so it waits half its time at least.
            await turn.wait(call.deadline - min(self._seconds_needed(timeout), timeout / 2))
            in_time = turn.is_set and call.remaining() >= self._seconds_needed(timeout)
            return in_time
        finally:
            if not in_time:
                self._free(job)

    def finish(self, job: Job) -> None:
        """Note the end of a job, and free its slot."""
        with self._lock:
            if job.began is not None:
                self.durations.append(time.monotonic() - job.began)
                job.began = None
            self._hung.discard(job)
            self._free(job)

    def abandon(self, job: Job) -> None:
        """Note that nobody waits for a job. If it is running, it counts as hung until it ends."""
        with self._lock:
            if job.began is None:
                self._free(job)
            else:
                self._hung.add(job)

    def _free(self, job: Job) -> None:
        """Take a job out of the queue, or pass its slot to whoever has waited longest."""
        with self._lock:
            if job not in self._holders:
                self._waiting.pop(job, None)
                return
            self._holders.remove(job)
            if self._waiting:
                following, turn = self._waiting.popitem(last=False)
                self._holders.add(following)
                turn.set()

    def _seconds_needed(self, timeout: float) -> float:
        """Judge by the recent runs, with a wide margin: a write that starts too late takes effect, yet times out."""
        if timeout == math.inf:
            return 0
        with self._lock:
            durations = sorted(self.durations) or [0]
        # Runs that had no hope, and one or two freaks, say little about the next run.
        durations = [seconds for seconds in durations if seconds <= timeout] or durations
        slow = durations[max(0, len(durations) * 98 // 100 - 1)]
        return min(2 * slow + timeout / 20, (slow + timeout) / 2)
