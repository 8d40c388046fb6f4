"""The end of a program's standard error, which may tell why it failed."""

import asyncio
import os
import threading
import time
from collections import deque
from collections.abc import Sequence
from typing import TextIO

from toolhost.plumbing import clip, mask_known, warn

_LINES, _MAX_LINE_CHARS = 5, 2**16
_WAIT_SECONDS = 2  # A process that the program left behind may hold the pipe open.


class LastWords:
    """Keeps a few lines of one run, without its `tokens`."""

    def __init__(self, server: str, tokens: Sequence[str]) -> None:
        self._server, self._tokens = server, tokens
        self._lines: deque[str] = deque(maxlen=_LINES)
        self._reader: threading.Thread | None = None

    def open(self) -> TextIO:
        """Give the stream for the program to write to."""
        reading, writing = os.pipe()
        self._reader = threading.Thread(target=self._read, args=[reading], daemon=True)
        self._reader.start()
        return os.fdopen(writing, "w")

    async def wait_for_the_rest(self) -> None:
        """Once the program has ended and the stream is closed, let the reader catch up."""
        deadline = time.monotonic() + _WAIT_SECONDS
        while self._reader and self._reader.is_alive() and time.monotonic() < deadline:
            await asyncio.sleep(0.005)

    def tell(self) -> None:
        """Show what is new. It is for the user, not the model: a server's own log may hold anything."""
        if lines := [self._lines.popleft() for _ in range(len(self._lines))]:
            warn(f"the server {self._server} last said: {' | '.join(lines)}")

    def _read(self, descriptor: int) -> None:
        """A line is masked before it is cut, or half of a token would be left."""
        with open(descriptor, errors="replace") as stream:
            for line in iter(lambda: stream.readline(_MAX_LINE_CHARS), ""):
                if line.strip():
                    self._lines.append(clip(mask_known(line.strip(), self._tokens), 300))
