"""Reused daemon threads, bounded for each tool. A standard executor would wait for a hung tool at exit."""

import threading
import time
from collections import defaultdict, deque
from collections.abc import Callable
from dataclasses import dataclass, field
from queue import Empty, SimpleQueue

from toolhost._execution.job import QUICK_SECONDS, Job
from toolhost._execution.outcome import Outcome

_IDLE_SECONDS = 30
Work = Callable[[], Outcome]
Inbox = SimpleQueue["tuple[Job, Work] | None"]


@dataclass(slots=True)
class _Lane:
    """One tool's share of the threads. `hung` counts its runs that go on with nobody waiting."""

    running: int = 0
    hung: int = 0
    quick: bool = False  # its last run was
    waiting: deque[tuple[Job, Work]] = field(default_factory=deque)


class Threads:
    """Runs up to `limit` jobs of a tool at once, and queues the rest."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # garbage collection may close the host from inside it
        self._lanes: defaultdict[str, _Lane] = defaultdict(_Lane)
        self._idle: list[Inbox] = []
        self._closed = False

    def hung(self, tool: str) -> int:
        """Count the tool's runs that outlived their callers."""
        return lane.hung if (lane := self._lanes.get(tool)) else 0

    def submit(self, job: Job, work: Work, limit: int) -> None:
        """Start `work`, or queue it. Raises `RuntimeError` if the system has no thread to give."""
        with self._lock:
            lane = self._lanes[job.call.tool]
            if lane.running >= limit:
                lane.waiting.append((job, work))
                return
            if self._idle:
                inbox = self._idle.pop()
            else:
                inbox = SimpleQueue()
                threading.Thread(target=self._serve, args=(inbox,), name="toolhost-tool", daemon=True).start()
            lane.running += 1
            job.started, job.expected_soon = True, lane.quick
            inbox.put((job, work))

    def abandon(self, job: Job) -> None:
        """Give up on a job: drop it from the queue, or count it as hung until it ends."""
        with self._lock:
            lane = self._lanes[job.call.tool]
            if not job.started:
                lane.waiting = deque(entry for entry in lane.waiting if entry[0] is not job)
            elif job.outcome is None and not job.hung:
                job.hung = True
                lane.hung += 1

    def record(self, job: Job, outcome: Outcome) -> None:
        """Note the end of a job, whether a thread or a task ran it."""
        with self._lock:
            job.outcome = outcome
            if job.hung:
                self._lanes[job.call.tool].hung -= 1

    def close(self) -> None:
        """End the idle threads, and each of the others when its job ends."""
        with self._lock:
            self._closed = True
            while self._idle:
                self._idle.pop().put(None)

    def _serve(self, inbox: Inbox) -> None:
        while True:
            try:
                entry = inbox.get(timeout=_IDLE_SECONDS)
            except Empty:
                with self._lock:
                    if inbox in self._idle:
                        self._idle.remove(inbox)
                        return
                continue
            if entry is None:
                return
            self._run(*entry, inbox)
            del entry  # an idle thread keeps no arguments or result alive

    def _run(self, job: Job, work: Work, inbox: Inbox) -> None:
        began = time.monotonic()
        try:
            outcome = work()
        except BaseException:  # even wording the failure failed, as with an exception whose __str__ raises
            outcome = Outcome(code="internal_error", message=f"{job.call.tool} failed unexpectedly")
        with self._lock:
            self.record(job, outcome)
            lane = self._lanes[job.call.tool]
            lane.quick = outcome.ended - began < QUICK_SECONDS
            if lane.waiting:
                lane.waiting[0][0].started = True
                inbox.put(lane.waiting.popleft())
            else:
                lane.running -= 1
                if self._closed:
                    inbox.put(None)
                else:
                    self._idle.append(inbox)
        job.announce()
