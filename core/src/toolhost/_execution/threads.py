"""Reused daemon threads. A standard executor would wait for a hung tool at exit."""

import threading
from collections.abc import Callable
from contextlib import suppress
from queue import Empty, SimpleQueue

_IDLE_SECONDS = 30
Work = Callable[[], Callable[[], object]]
Inbox = SimpleQueue[Work | None]


class Threads:
    """Gives each piece of work an idle thread, or a new one. It takes no lock, so a signal handler can close it."""

    def __init__(self) -> None:
        self._idle: list[Inbox] = []
        self._closed = False

    def start(self, work: Work) -> None:
        """Run `work`, then what it returns, once the thread can be reused. No thread to be had is a `RuntimeError`."""
        try:
            inbox = self._idle.pop()
        except IndexError:
            inbox = SimpleQueue()
            threading.Thread(target=self._serve, args=(inbox,), name="toolhost-tool", daemon=True).start()
        inbox.put(work)

    def close(self) -> None:
        """End the idle threads, and each of the others when its work ends."""
        self._closed = True
        with suppress(IndexError):
            while True:
                self._idle.pop().put(None)

    def _serve(self, inbox: Inbox) -> None:
        stays = False
        while work := self._next(inbox, stays=stays):
            announce = work()
            stays = not self._idle  # One thread stays until the end, which spares most calls a timer.
            self._idle.append(inbox)
            announce()
            del work, announce  # An idle thread keeps no arguments or result alive.
            if self._closed:
                self.close()

    def _next(self, inbox: Inbox, *, stays: bool) -> Work | None:
        try:
            return inbox.get() if stays else inbox.get(timeout=_IDLE_SECONDS)
        except Empty:
            pass
        try:
            self._idle.remove(inbox)
        except ValueError:  # It was taken just now, so work is on its way, unless Ctrl-C came between.
            with suppress(Empty):
                return inbox.get(timeout=_IDLE_SECONDS)
        return None
