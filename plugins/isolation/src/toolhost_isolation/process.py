"""One worker process, as its host sees it.

The pools in pebble and loky re-import the caller's main script, or kill a worker without its children, and neither
carries progress back. So this is a subprocess and a socket; cloudpickle moves the tool.
"""

import os
import signal
import subprocess
import sys
import time
from contextlib import suppress
from multiprocessing.connection import Pipe
from typing import Any

_BOOT = (
    "import sys; sys.path[:0] = sys.argv[3:]; from toolhost_isolation.worker import main; "
    "main(int(sys.argv[1]), int(sys.argv[2]))"
)


class Process:
    """It serves one tool, one call at a time."""

    def __init__(self) -> None:
        self.connection, theirs = Pipe()
        self.idle_since = 0.0
        arguments = [str(theirs.fileno()), str(os.getpid()), *map(os.path.abspath, sys.path)]
        with theirs:
            self._process = subprocess.Popen(
                [sys.executable, "-P", "-c", _BOOT, *arguments],
                stdin=subprocess.DEVNULL,
                stdout=2,
                pass_fds=[theirs.fileno()],
                start_new_session=True,
            )

    @property
    def alive(self) -> bool:
        """Whether the process still runs."""
        return self._process.poll() is None

    def receive(self, until: float) -> Any:
        """Wait for a message. Raises `TimeoutError`, or `EOFError` if the process died."""
        while (left := until - time.monotonic()) > 0:
            if self.connection.poll(min(left, 0.1)):
                return self.connection.recv()
            if not self.alive and not self.connection.poll():  # A forked child can keep the socket open.
                raise EOFError
        raise TimeoutError

    def kill(self) -> None:
        """Kill the process with its children, including those that left its group."""
        if self._process.returncode is None:
            kill_descendants(self._process.pid)
        with suppress(OSError):
            os.killpg(self._process.pid, signal.SIGKILL)

    def end(self, patience: float = 0) -> str:
        """Let the process close its services for `patience` seconds, then kill it. Say how it ended."""
        self.connection.close()
        with suppress(subprocess.TimeoutExpired):
            self._process.wait(patience)
        self.kill()
        status = self._process.wait()
        return f"exit status {status}" if status >= 0 else signal.strsignal(-status) or f"signal {-status}"


def kill_descendants(root: int) -> None:
    """Kill what descends from the leader of a session, and the orphans in that session with theirs."""
    import psutil

    doomed = set()
    for pid in psutil.pids():
        with suppress(OSError, psutil.Error):
            if os.getsid(pid) == root:
                process = psutil.Process(pid)
                doomed |= {process, *process.children(recursive=True)}
    for process in doomed:
        with suppress(psutil.Error):
            if process.pid != root:
                process.kill()
