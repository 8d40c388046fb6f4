"""An event loop that outlasts its callers, so that a client bound to it keeps working."""

import asyncio
import threading
import time
from collections.abc import Callable, Coroutine
from concurrent.futures import Future
from contextlib import suppress
from typing import Any, TypeVar

T = TypeVar("T")
_STALL_SECONDS = 0.25


class BackgroundLoop:
    """An event `loop` on a daemon thread, for a connection that must outlast the loops of its callers."""

    def __init__(self) -> None:
        self.loop = asyncio.new_event_loop()
        self.users: set[object] = set()  # It does not retire until these have left.
        self.retiring = False
        self._unanswered_since: float | None = None
        self._retired = False
        self._thread = threading.Thread(target=self._run, name="toolhost-async", daemon=True)
        self._thread.start()

    def submit(self, work: Coroutine[Any, Any, T]) -> Future[T]:
        """Run a coroutine there, from any thread. To await it, use `asyncio.wrap_future`."""
        return asyncio.run_coroutine_threadsafe(work, self.loop)

    def join(self, timeout: float | None = None) -> None:
        """Wait until the loop has ended, unless this is its own thread."""
        if self._thread is not threading.current_thread():
            self._thread.join(timeout)

    @property
    def stalled(self) -> bool:
        """Whether a tool blocks the loop, so that other tools need a new one."""
        since = self._unanswered_since
        return since is not None and time.monotonic() - since >= _STALL_SECONDS

    def probe(self) -> None:
        """Find out whether the loop still turns; `stalled` has the answer soon after."""
        self._unanswered_since = self._unanswered_since or time.monotonic()
        call_on(self.loop, lambda: setattr(self, "_unanswered_since", None))

    def retire(self) -> None:
        """Have the loop cancel what still runs there, and end. This does not wait."""
        self.retiring = True

        def stop_when_idle() -> None:
            if self.users:
                self.loop.call_later(0.1, stop_when_idle)
            else:
                self._retired = True
                self.loop.stop()

        call_on(self.loop, stop_when_idle)

    def _run(self) -> None:
        while not self._retired:
            with suppress(SystemExit, KeyboardInterrupt):  # A task that some tool started may raise these.
                self.loop.run_forever()
        if leftovers := asyncio.all_tasks(self.loop):
            for task in leftovers:
                task.cancel()
            self.loop.run_until_complete(asyncio.wait(leftovers, timeout=1))
        self.loop.close()


def call_on(loop: asyncio.AbstractEventLoop, callback: Callable[[], object]) -> None:
    """Run `callback` on a loop, from any thread. If the loop has closed, nothing is left to do there."""
    with suppress(RuntimeError):
        loop.call_soon_threadsafe(callback)


def running_loop() -> asyncio.AbstractEventLoop | None:
    """Give the loop that runs on this thread, if any."""
    try:
        return asyncio.get_running_loop()
    except RuntimeError:
        return None
