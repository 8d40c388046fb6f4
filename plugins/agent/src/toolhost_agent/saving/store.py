"""The folder of saved runs: one encrypted file for each, and a lock for the process that is going on with it."""

import json
import os
import re
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path

from cryptography.fernet import InvalidToken
from filelock import FileLock, Timeout

from toolhost import ConfigError, Host, read_text
from toolhost.plumbing import replacing
from toolhost_agent.errors import AgentError
from toolhost_agent.saving.key import KEY_VARIABLE, cipher
from toolhost_agent.saving.record import Progress
from toolhost_agent.settings import AgentSettings

_VERSION = 1
_FOLDER = "agent_runs"
_RUN_ID = re.compile("[0-9a-f]{16}")
_OWN_FILE = re.compile(r"[0-9a-f]{16}\.run\.(json|lock)|\.[0-9a-f]{16}\.run\.json\.\w+\.part")
_PRUNE_EVERY_SECONDS = 3600


class Store:
    """A host's saved runs. Making one touches no file."""

    def __init__(self, host: Host) -> None:
        table = host.settings("agent")
        settings, log = table.parse(AgentSettings), host.log_path
        if settings.runs or log is None or log.is_relative_to("/dev") or log.is_relative_to("/proc"):
            self._folder = table.path(settings.runs or _FOLDER)
        else:
            self._folder = log.with_name(_FOLDER)
        self._keep_seconds = settings.keep_days * 86_400
        self._caller = host.caller

    def load(self, run_id: str) -> Progress:
        """Read a run of this caller's. Another's gets the same answer as one that does not exist."""
        progress = self._read(run_id) if _RUN_ID.fullmatch(run_id) and os.path.isfile(self._path(run_id)) else None
        if progress is None or progress.run.id != run_id or progress.caller != self._caller:
            whose = f"the caller {self._caller}" if self._caller else "a caller with no name"
            raise AgentError(
                f"there is no saved run {run_id[:40]} for {whose}; give the run's id, not a ticket, with the folder, "
                "--config and --caller that it began with",
                "no_such_run",
            )
        return progress

    def save(self, progress: Progress) -> None:
        """Write a run whose lock is held. A reader finds the old file or the new, and never a part."""
        run_id = progress.run.id
        with self._failing_as_not_saved(run_id):
            encrypted = cipher().encrypt(json.dumps(progress.to_data()).encode()).decode()
            with replacing(self._path(run_id), private=True) as draft:
                envelope = {"v": _VERSION, "id": run_id, "encrypted": encrypted}
                draft.write_text(json.dumps(envelope) + "\n", encoding="ascii")
        with suppress(OSError):  # Another process may be pruning too.
            self._prune_now_and_then()

    @contextmanager
    def locked(self, run_id: str) -> Iterator[None]:
        """Keep every other process and task from going on with a run. The lock ends with the process."""
        lock = FileLock(self._folder / f"{run_id}.run.lock", blocking=False, thread_local=False, mode=0o600)
        with self._failing_as_not_saved(run_id):
            self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                lock.acquire()
            except Timeout:
                raise AgentError(f"run {run_id} is going on elsewhere; resume it again later", "run_busy") from None
        try:
            yield
        finally:
            lock.release()

    def _path(self, run_id: str) -> Path:
        return self._folder / f"{run_id}.run.json"

    def _read(self, run_id: str) -> Progress:
        path = self._path(run_id)
        try:
            envelope = json.loads(read_text(path))
            if envelope["v"] != _VERSION:
                raise ConfigError(f"it has format version {envelope['v']}, which needs another toolhost; upgrade")
            return Progress.from_data(json.loads(cipher().decrypt(envelope["encrypted"])))
        except InvalidToken:
            cause = f"it was changed, or saved under another key; every process needs the same {KEY_VARIABLE}"
        except ConfigError as error:
            cause = str(error)
        except (ValueError, LookupError, TypeError, RecursionError):
            cause = "its file is damaged; ask the question anew"
        raise AgentError(f"saved run {run_id} can't be read: {cause}", "unreadable_run")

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
        except (ValueError, TypeError, RecursionError) as error:
            raise AgentError(f"run {run_id} can't be saved: {error}", "not_saved") from None
