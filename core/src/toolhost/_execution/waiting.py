"""Waiting for another thread, on an event loop or with none.

The gate is written once, as coroutines. For a sync caller they pause only in `Signal.wait`, and `run_blocking` drives
them. That takes a quarter of the time that a loop would.
"""

import heapq
import threading
import time
from collections import deque
from collections.abc import Callable, Coroutine, Generator, Sequence
from contextlib import suppress
from functools import partial
from types import coroutine
from typing import TYPE_CHECKING, Any, TypeVar

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop, Future

T = TypeVar("T")


class Signal:
    """An event that any thread may set, once. Its one waiter runs on `loop` or, without one, under `run_blocking`."""

    def __init__(self, loop: "AbstractEventLoop | None") -> None:
        self.is_set = False
        self.wake: Callable[[], object] | None = None
        self._loop = loop
        self._latch = threading.Lock()
        self._latch.acquire()

    def set(self) -> None:
        """Wake the waiter."""
        self.is_set = True
        self._latch.release()
        if self.wake:
            with suppress(RuntimeError):  # The waiter's loop has closed.
                self.wake()

    def block(self, seconds: float) -> None:
        """Hold this thread until the signal is set, but for no longer than `seconds`."""
        if seconds > 0:
            self._latch.acquire(True, min(seconds, threading.TIMEOUT_MAX))

    async def wait(self, until: float) -> None:
        """Wait until the signal is set, or until a time on the monotonic clock."""
        while not self.is_set and (seconds := until - time.monotonic()) > 0:
            await (self._sleep(self._loop, seconds) if self._loop else pause((self, seconds)))

    async def _sleep(self, loop: "AbstractEventLoop", seconds: float) -> None:
        woken = loop.create_future()
        self.wake = partial(_wake, woken, threading.get_ident())
        timer = loop.call_later(seconds, _resolve, woken)
        try:
            if not self.is_set:  # It may have been set before there was anyone to wake.
                await woken
        finally:
            timer.cancel()


@coroutine
def pause(reason: object = None) -> Generator[object, None, None]:
    """Yield to whoever drives the coroutine. To asyncio, None means one turn of the loop."""
    yield reason


def _wake(future: "Future[None]", its_thread: int) -> None:
    """Only another thread has to interrupt the loop's sleep, which takes system calls and one more turn."""
    if threading.get_ident() == its_thread:
        _resolve(future)
    else:
        future.get_loop().call_soon_threadsafe(_resolve, future)


def _resolve(future: "Future[None]") -> None:
    if not future.done():
        future.set_result(None)


def run_blocking(steps: Coroutine[Any, None, T], error: BaseException | None = None) -> T:
    """Run a coroutine to its end on this thread. Ctrl-C, or an `error` that is given, is raised where it paused."""
    while True:
        try:
            signal, seconds = steps.send(None) if error is None else steps.throw(error)
        except StopIteration as end:
            value: T = end.value
            return value
        try:
            error = None
            signal.block(seconds)
        except BaseException as interruption:
            error = interruption


async def side_by_side(work: Callable[[T], Coroutine[Any, Any, Any]], items: Sequence[T], *, blocking: bool) -> None:
    """Do some work on all the items at once: in tasks or, for a `blocking` caller, on this thread."""
    if len(items) == 1:
        await work(items[0])
    elif blocking:
        await _take_turns([work(item) for item in items])
    else:
        import asyncio

        async with asyncio.TaskGroup() as tasks:
            for item in items:
                tasks.create_task(work(item))


async def _take_turns(coroutines: list[Coroutine[Any, None, None]]) -> None:
    """Run coroutines on this thread, each going on as soon as its signal is set or its time is up.

    It waits as they do, so it can be one of another set that takes turns.
    """
    unfinished = dict(enumerate(coroutines))
    ready: deque[int] = deque(unfinished)
    asleep: list[Signal] = []
    timers: list[tuple[float, int]] = []

    def wake(number: int) -> None:
        ready.append(number)
        with suppress(IndexError):
            asleep.pop().set()

    try:
        while unfinished:
            if not ready:
                asleep[:] = [alarm := Signal(None)]
                if not ready:  # One may have been woken before there was an alarm to set.
                    await alarm.wait(timers[0][0])
            number = ready.popleft() if ready else heapq.heappop(timers)[1]
            if number not in unfinished:
                continue
            try:
                signal, seconds = unfinished[number].send(None)
            except StopIteration:
                del unfinished[number]
                continue
            signal.wake = partial(wake, number)
            if signal.is_set:
                ready.append(number)
            heapq.heappush(timers, (time.monotonic() + seconds, number))
    except BaseException as interruption:
        for steps in unfinished.values():
            with suppress(BaseException):  # Each raises the interruption again, once it has logged its call.
                run_blocking(steps, interruption)
        raise
