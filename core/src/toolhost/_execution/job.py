"""One run of a tool, and the two ways to wait for it."""

import threading
import time
from collections.abc import Callable
from typing import TYPE_CHECKING

from toolhost._call import Call
from toolhost._execution.outcome import Outcome

if TYPE_CHECKING:
    import asyncio


class Job:
    """Finished from any thread. It is awaited on `loop`, or without one, waited for by a blocking thread."""

    __slots__ = ("_latch", "_waiter", "call", "hung", "loop", "outcome", "started", "stop")

    def __init__(self, call: Call, loop: "asyncio.AbstractEventLoop | None") -> None:
        self.call = call
        self.loop = loop
        self.outcome: Outcome | None = None
        self.started = False
        self.hung = False
        self.stop: Callable[[], object] | None = None  # set where the work can be interrupted
        self._waiter: asyncio.Future[None] | None = None
        self._latch = threading.Lock()
        self._latch.acquire()

    def announce(self, *, on_loop: bool = False) -> None:
        """Wake the waiter, once `outcome` is set."""
        if self.loop is None:
            self._latch.release()
        elif on_loop:
            self._wake()
        else:
            try:  # noqa: SIM105 (on every call's path)
                self.loop.call_soon_threadsafe(self._wake)
            except RuntimeError:  # the loop closed while the tool hung
                pass

    def wait(self, until: float | None = None) -> None:
        """Block until the job ends or time is up. The call's deadline is read anew, since a worker's start moves it."""
        while self.outcome is None and (left := (until or self.call.deadline) - time.monotonic()) > 0:
            self._latch.acquire(timeout=min(left, threading.TIMEOUT_MAX))

    async def await_end(self, until: float | None = None) -> None:
        """Wait as `wait` does, without blocking the loop."""
        assert self.loop is not None
        while self.outcome is None and (left := (until or self.call.deadline) - time.monotonic()) > 0:
            self._waiter = self.loop.create_future()
            timer = self.loop.call_later(left, self._wake)
            try:
                await self._waiter
            finally:
                timer.cancel()

    def _wake(self) -> None:
        if self._waiter and not self._waiter.done():
            self._waiter.set_result(None)
