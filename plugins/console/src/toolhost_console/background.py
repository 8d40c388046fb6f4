"""Work that outlives a request."""

import math
import threading
import time
from collections.abc import Callable
from typing import Generic, TypeVar

T = TypeVar("T")
_PATIENCE_SECONDS = 0.5


class Background(Generic[T]):
    """A slow answer that is worked out on a thread, so that a page can go out without it and ask again."""

    def __init__(self, work: Callable[[], T], max_age: float = math.inf) -> None:
        self._work, self._max_age = work, max_age
        self._began: float | None = None
        self._done = threading.Event()
        self.value: T | None = None
        self.error: str | None = None

    def is_ready(self) -> bool:
        """Start the work if it is due, and say whether there is a `value` or an `error` yet."""
        now = time.monotonic()
        if self._began is None or (self._done.is_set() and now - self._began > self._max_age):
            self._began, self._done = now, threading.Event()
            threading.Thread(target=self._run, args=[self._done], name="toolhost-console", daemon=True).start()
        return self._done.wait(max(0, self._began + _PATIENCE_SECONDS - now))

    def _run(self, done: threading.Event) -> None:
        try:
            self.value, self.error = self._work(), None
        except Exception as error:
            self.value, self.error = None, str(error) or type(error).__name__
        done.set()
