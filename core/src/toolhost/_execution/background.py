"""An event loop for async tools that sync code calls. They share one, so that a client bound to it keeps working."""

import asyncio
import threading
import time
from collections.abc import Callable
from contextlib import suppress

_STALL_SECONDS = 0.25


class BackgroundLoop:
    """A loop on a daemon thread."""

    def __init__(self) -> None:
        self._loop = asyncio.new_event_loop()
        self._unanswered_since: float | None = None
        self._retired = False
        threading.Thread(target=self._run, name="toolhost-async", daemon=True).start()

    @property
    def stalled(self) -> bool:
        """Whether a tool blocks the loop, so that other tools need a new one."""
        since = self._unanswered_since
        return since is not None and time.monotonic() - since >= _STALL_SECONDS

    def call(self, callback: Callable[[], object]) -> None:
        """Run `callback` on the loop."""
        with suppress(RuntimeError):  # already closed
            self._loop.call_soon_threadsafe(callback)

    def probe(self) -> None:
        """Find out whether the loop still turns; `stalled` has the answer soon after."""
        self._unanswered_since = self._unanswered_since or time.monotonic()
        self.call(lambda: setattr(self, "_unanswered_since", None))

    def retire(self, running: Callable[[], bool]) -> None:
        """Stop the loop once `running` says that its tools have ended."""

        def stop_when_idle() -> None:
            if running():
                self._loop.call_later(0.1, stop_when_idle)
            else:
                self._retired = True
                self._loop.stop()

        self.call(stop_when_idle)

    def _run(self) -> None:
        while not self._retired:
            with suppress(SystemExit, KeyboardInterrupt):  # raised by a task that some tool started
                self._loop.run_forever()
        if leftovers := asyncio.all_tasks(self._loop):
            for task in leftovers:
                task.cancel()
            self._loop.run_until_complete(asyncio.wait(leftovers, timeout=1))
        self._loop.close()
