"""Saved runs in a folder: one file for each, and a file lock for the process that is going on with it."""

import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from toolhost import ConfigError, read_text
from toolhost.plumbing import replacing
from toolhost_agent.errors import AgentError
from toolhost_agent.saving.sealing import unreadable

_OWN_FILE = re.compile(r"[0-9a-f]{16}\.run\.(json|lock)|\.[0-9a-f]{16}\.run\.json\.\w+\.part")
_PRUNE_EVERY_SECONDS = 3600


class RunFolder:
    """What `runs` names. Making one touches no file."""

    def __init__(self, folder: Path, keep_seconds: float) -> None:
        self._folder, self._keep_seconds = folder, keep_seconds
        self._lock: FileLock | None = None

    def read(self, run_id: str) -> str | None:
        """Give a run's text, if it is there."""
        try:
            return read_text(self._path(run_id)) if os.path.isfile(self._path(run_id)) else None
        except ConfigError as error:
            raise unreadable(run_id, error) from None

    def write(self, run_id: str, text: str) -> None:
        """Write the locked run. A reader finds the old file or the new, and never a part."""
        with self._failing_as_not_saved(run_id), replacing(self._path(run_id), private=True) as draft:
            draft.write_text(f"{text}\n", encoding="ascii")
        with suppress(OSError):  # Another process may be pruning too.
            self._prune_now_and_then()

    def remove(self, run_id: str) -> None:
        """Delete a run's file, if it is there and can be deleted."""
        with suppress(OSError):
            self._path(run_id).unlink()

    def lock(self, run_id: str) -> bool:
        """Take a run's lock, and say whether it was free. The lock ends with the process."""
        lock = FileLock(self._folder / f"{run_id}.run.lock", blocking=False, thread_local=False, mode=0o600)
        with self._failing_as_not_saved(run_id):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                return False
        self._lock = lock
        return True

    def unlock(self) -> None:
        """Let go of the lock."""
        if self._lock:
            self._lock.release()

    def _path(self, run_id: str) -> Path:
        return self._folder / f"{run_id}.run.json"

    def _prune_now_and_then(self) -> None:
        marker = self._folder / ".pruned"
        if marker.exists() and time.time() - marker.stat().st_mtime < _PRUNE_EVERY_SECONDS:
            return
        marker.touch(mode=0o600)
        for path in self._folder.iterdir():
            if _OWN_FILE.fullmatch(path.name) and time.time() - path.stat().st_mtime > self._keep_seconds:
                path.unlink()

    @contextmanager
    def _failing_as_not_saved(self, run_id: str) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            cause = f"{error.strerror}; set runs under [plugins.agent] to a folder that can be written"
            raise AgentError(f"run {run_id} can't be saved in {self._folder}: {cause}", "not_saved") from None
