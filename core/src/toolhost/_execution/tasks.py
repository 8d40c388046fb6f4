"""Async work in a task of its own, so that the wait for it can end even if it ignores cancellation."""

import asyncio
import threading
from collections.abc import Awaitable, Callable
from contextvars import Context
from functools import partial

from toolhost._execution.background import BackgroundLoop, call_on, running_loop
from toolhost._tools.call import Call

Work = Callable[[Callable[[], object]], Awaitable[object]]  # It is given a function that cancels it from any thread.


class Tasks:
    """One host's tasks. Each runs on the nearest async caller's loop or, if there is none, in the background.

    Code on a background loop that makes a sync call blocks that loop, so the call's async work goes to the next one.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._background: dict[int, BackgroundLoop] = {}
        self._running: dict[Work, asyncio.Task[None]] = {}  # A loop keeps only weak references to its tasks.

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

    def start(self, work: Work, context: Context, own_loop: asyncio.AbstractEventLoop | None, call: Call) -> None:
        """Start `work`, from code that runs on `own_loop` or on none."""
        if own_loop:
            self._spawn(work, context, own_loop, None)
        else:
            loop, users = self.borrow_loop(call, work)
            call_on(loop, partial(self._spawn, work, context, loop, users))

    def _spawn(self, work: Work, context: Context, loop: asyncio.AbstractEventLoop, users: set[object] | None) -> None:
        self._running[work] = asyncio.Task(self._run(work, users), loop=loop, context=context)

    async def _run(self, work: Work, users: set[object] | None) -> None:
        try:
            await work(partial(self._cancel, work))
        finally:
            self._running.pop(work, None)
            if users:
                users.discard(work)

    def _cancel(self, work: Work) -> None:
        if task := self._running.get(work):
            call_on(task.get_loop(), task.cancel)

    def probe(self) -> None:
        """Find out whether some task blocks a background loop."""
        for background in self._background.copy().values():
            background.probe()

    def close(self) -> None:
        """Let the background loops end, once their work has."""
        for background in self._background.copy().values():
            background.retire()
