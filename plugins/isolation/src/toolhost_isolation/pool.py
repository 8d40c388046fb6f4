"""The worker processes of one host, which are reused from call to call."""

import os
import pickle
import sys
import threading
import time
from collections import defaultdict

import cloudpickle

from toolhost import Result, Service, ToolDefinitionError
from toolhost.remote import Failure, RemoteRun
from toolhost_isolation.messages import Finished, HostRequest, Progress, Request, Start
from toolhost_isolation.process import Process
from toolhost_isolation.remote_host import answer

_START_SECONDS, _IDLE_SECONDS, _CLOSE_SECONDS = 60, 300, 2
_HAS_WORKERS = os.name == "posix"
_Key = tuple[str, frozenset[Service]]  # A worker serves one tool, with some of the host's services.


class Pool:
    """The gate's `Workers`. A process starts at a tool's first call, and ends after five idle minutes."""

    def __init__(self) -> None:
        self._lock = threading.RLock()  # Garbage collection may close the host from inside it.
        self._idle: defaultdict[_Key, list[Process]] = defaultdict(list)
        self._busy: set[Process] = set()
        self._timer: threading.Timer | None = None

    def run(self, run: RemoteRun) -> Result:
        """Run one call in a worker, blocking this thread. A worker that did not answer in good order is killed."""
        name, call = run.tool.name, run.call
        if not _HAS_WORKERS:
            message = f"{name} is isolated, which needs a POSIX system; on Windows, use WSL or do not isolate it"
            raise Failure("internal_error", message)
        parts, key = _pickled(name, (call, run.arguments, run.own_services)), (name, run.shared_services)
        try:
            worker, fresh = self._take(key)
        except OSError as error:
            raise Failure("busy", f"no worker process could be started ({error.strerror})") from None
        run.stop_with(worker.kill)
        keep = ready = False
        try:
            if fresh:
                _start(worker, run)
            ready = True
            finished = _call(worker, run, parts)
            keep = not finished.out_of_memory
        except TimeoutError:
            raise Failure("timeout", f"{name} timed out") from None
        except (EOFError, OSError):
            cause = worker.end(0.2)
            raise Failure("internal_error", f"{name} crashed ({cause})", cause, ready and not call.read_only) from None
        finally:
            run.stop_with(None)
            self._give_back(key, worker, keep=keep and not call.cancelled)
        call.add_log_fields(**finished.log_fields)
        if isinstance(finished.outcome, Failure):
            raise finished.outcome
        return finished.outcome

    def close(self) -> None:
        """End every worker."""
        with self._lock:
            busy, self._busy = self._busy, set()
            if self._timer:
                self._timer.cancel()
            self._timer = None
        for worker in busy:
            worker.kill()
        self._end_idle()

    def _end_idle(self, older_than: float = 0) -> None:
        """End the workers that have been idle for some seconds. They close their own services."""
        ended, latest = [], time.monotonic() - older_than
        with self._lock:
            for key, workers in list(self._idle.items()):
                ended += [worker for worker in workers if worker.idle_since <= latest]
                workers[:] = [worker for worker in workers if worker.idle_since > latest]
                if not workers:
                    self._idle.pop(key, None)
        for worker in ended:
            worker.connection.close()
        for worker in ended:
            worker.end(_CLOSE_SECONDS)

    def _take(self, key: _Key) -> tuple[Process, bool]:
        with self._lock:
            idle = self._idle[key]
            while idle and not idle[-1].alive:
                idle.pop().end()
            fresh = not idle
            worker = Process() if fresh else idle.pop()
            self._busy.add(worker)
        return worker, fresh

    def _give_back(self, key: _Key, worker: Process, *, keep: bool) -> None:
        with self._lock:
            keep = keep and worker in self._busy
            self._busy.discard(worker)
            if keep:
                worker.idle_since = time.monotonic()
                self._idle[key].append(worker)
                self._set_timer()
        if not keep:
            worker.end()

    def _set_timer(self) -> None:
        if self._timer is None and self._idle:
            self._timer = threading.Timer(_IDLE_SECONDS / 4, self._retire)
            self._timer.name, self._timer.daemon = "toolhost-idle", True
            self._timer.start()

    def _retire(self) -> None:
        self._end_idle(_IDLE_SECONDS)
        with self._lock:
            self._timer = None
            self._set_timer()


def _pickled(name: str, parts: object) -> bytes:
    try:
        pickled: bytes = cloudpickle.dumps(parts)
    except (pickle.PicklingError, TypeError, AttributeError, RecursionError) as error:
        raise ToolDefinitionError(
            f"{name} can't be isolated, since it, an argument or a service can't be sent to a process ({error}); "
            "open such things in a Service, or define the tool at the top of a module"
        ) from None
    return pickled


def _start(worker: Process, run: RemoteRun) -> None:
    """Send the tool. Python's start is not the tool's doing, so it does not count against the deadline."""
    call, seconds = run.call, run.call.remaining()
    call.deadline = time.monotonic() + _START_SECONDS
    modules = {name: getattr(module, "__dict__", {}) for name, module in sys.modules.copy().items()}
    files = {name: members.get("__file__") for name, members in modules.items()}
    sources = {
        name: members["__toolhost_source__"] for name, members in modules.items() if "__toolhost_source__" in members
    }
    definition = _pickled(run.tool.name, (run.tool, list(run.shared_services)))
    worker.connection.send(Start(definition, files, sources, run.memory_limit_mb))
    problem: Failure | None = worker.receive(call.deadline)
    call.deadline = time.monotonic() + seconds
    if problem:
        raise problem


def _call(worker: Process, run: RemoteRun, parts: bytes) -> Finished:
    call = run.call
    if call.cancelled:
        raise TimeoutError
    worker.connection.send(Request(parts, call.remaining()))
    while True:
        message = worker.receive(call.deadline)
        if isinstance(message, Progress):
            call.progress(message.done, message.total, message.message)
        elif isinstance(message, HostRequest):
            worker.connection.send_bytes(answer(message, run.host))
        else:
            finished: Finished = message
            return finished
