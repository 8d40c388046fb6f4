"""What one host keeps for running jobs: threads, tasks, quotas and open services."""

import os
import threading
from collections.abc import Hashable
from itertools import cycle
from typing import TYPE_CHECKING

from toolhost._base.limits import Limits
from toolhost._execution.quota import Quota
from toolhost._execution.shared import SharedServices
from toolhost._execution.threads import Threads
from toolhost._tools.services import Services

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolhost._execution.tasks import Tasks

_JOBS_IN_A_TURN = 8
# Each process has its own lock here, since one that was held during a fork stays held in the child.
_AFTER_FORK: "dict[int, threading.RLock]" = {}


class Runner:
    """Each part is made when first needed. It outlasts a reload."""

    def __init__(self) -> None:
        self._start_afresh()

    def _start_afresh(self) -> None:
        self._lock = threading.Lock()
        self._tasks: Tasks | None = None
        self._quotas: dict[Hashable, Quota] = {}
        self.threads = Threads()
        self.services = SharedServices()
        # A quick job on a thread needs no turn of the caller's loop, but a long row of them must not starve that loop.
        self.turns_due = cycle([True] + [False] * (_JOBS_IN_A_TURN - 1))
        # These are the calls in flight and the tools that still run, each with its host's table of services.
        self.users: dict[object, Services] = {}
        self._pid = os.getpid()  # It comes last, since other threads take it to mean that the rest is ready.

    def notice_fork(self) -> None:
        """Start afresh in a forked child, which must neither use nor close what its parent opened."""
        if self._pid != os.getpid():
            with _AFTER_FORK.setdefault(os.getpid(), threading.RLock()):
                if self._pid != os.getpid():
                    _keep_for_ever((self.services, self._tasks))
                    self._start_afresh()

    @property
    def tasks(self) -> "Tasks":
        """The host's tasks. Only async work pays for importing asyncio."""
        if self._tasks is None:
            from toolhost._execution.tasks import Tasks

            with self._lock:
                self._tasks = self._tasks or Tasks()
        return self._tasks

    def quota_in_use(self, owner: Hashable) -> Quota:
        """Give a quota at the size that it has."""
        return self._quotas.get(owner) or self.quota(owner, Limits.max_threads)

    def quota(self, owner: Hashable, size: int) -> Quota:
        """Give the quota of a tool or a hook."""
        quota = self._quotas.get(owner) or self._quotas.setdefault(owner, Quota(size))
        quota.size = size  # A reload may have changed it.
        return quota

    async def close(self, loop: "AbstractEventLoop | None") -> None:
        """End the threads, and close the services. A later call opens what it needs again."""
        self.notice_fork()
        self.threads, threads = Threads(), self.threads
        threads.close()
        self.users.clear()
        await self.services.close(loop)
        if self._tasks:
            self._tasks.close()


def _keep_for_ever(inherited: object) -> None:
    """Leak an object. If it were collected, even at exit, its generators would run their clean-up."""
    import ctypes

    ctypes.pythonapi.Py_IncRef(ctypes.py_object(inherited))
