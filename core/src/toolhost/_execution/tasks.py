"""The event loops for the async work of sync callers."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import Context

from toolhost._execution.background import BackgroundLoop, call_on, running_loop
from toolhost._tools.call import Call


class Tasks:
    """One host's. Such work runs on the nearest async caller's loop or, if there is none, in the background.

    Code on a background loop that makes a sync call blocks that loop, so the call's async work goes to the next one.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._background: dict[int, BackgroundLoop] = {}
        self._running: dict[object, asyncio.Task[None]] = {}  # A loop keeps only weak references to its tasks.

    def borrow_loop(self, call: Call, user: object) -> tuple[asyncio.AbstractEventLoop, set[object]]:
        """Give the loop for async work that this thread will wait for. It lasts until `user` leaves the set."""
        callers = call._loop
        if callers and callers.is_running():
            return callers, set()
        while True:
            background = self._background_loop()
            background.users.add(user)
            if not background.retiring:
                return background.loop, background.users
            background.users.discard(user)

    def _background_loop(self) -> BackgroundLoop:
        with self._lock:
            blocked = [number for number, known in self._background.items() if known.loop is running_loop()]
            number = blocked[0] + 1 if blocked else 0
            background = self._background.get(number)
            if background and background.stalled:
                background.retire()
            if background is None or background.retiring:
                background = self._background[number] = BackgroundLoop()
            return background

    def start(self, work: Callable[[], Awaitable[object]], context: Context, call: Call) -> None:
        """Start `work` in a task, from a thread that will wait for it."""
        loop, users = self.borrow_loop(call, work)

        async def run() -> None:
            try:
                await work()
            finally:
                self._running.pop(work, None)
                users.discard(work)

        def spawn() -> None:
            self._running[work] = asyncio.Task(run(), loop=loop, context=context)

        call_on(loop, spawn)

    def probe(self) -> None:
        """Find out whether some task blocks a background loop."""
        for background in self._background.copy().values():
            background.probe()

    def close(self) -> None:
        """Let the background loops end, once their work has."""
        for background in self._background.copy().values():
            background.retire()
