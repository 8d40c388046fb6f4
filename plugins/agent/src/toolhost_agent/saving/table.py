"""Saved runs in the store: one row for each, and a lease for the process that is going on with it."""

from collections.abc import Iterator
from contextlib import contextmanager
from time import time

from toolhost import Host
from toolhost_agent.errors import AgentError
from toolhost_agent.saving.folder import RunFolder
from toolhost_agent.saving.sealing import unreadable
from toolhost_store import Lease, Store, StoreError, Tables

_TABLES = Tables(
    "agent",
    [
        [
            """CREATE TABLE toolhost_agent_runs (
                id TEXT PRIMARY KEY,
                saved_at DOUBLE PRECISION NOT NULL,
                sealed TEXT NOT NULL
            )""",
            "CREATE INDEX toolhost_agent_runs_saved ON toolhost_agent_runs (saved_at)",
        ]
    ],
)
_SAVE = """INSERT INTO toolhost_agent_runs VALUES (?, ?, ?)
    ON CONFLICT (id) DO UPDATE SET saved_at = excluded.saved_at, sealed = excluded.sealed"""
_PRUNE = "DELETE FROM toolhost_agent_runs WHERE id IN (SELECT id FROM toolhost_agent_runs WHERE saved_at < ? LIMIT 20)"


class RunTable:
    """The default. A run that an earlier release saved beside the log is read from there, until it is next saved."""

    def __init__(self, host: Host, keep_seconds: float) -> None:
        self._store, self._keep_seconds = Store(host, _TABLES), keep_seconds
        self._lease: Lease | None = None
        log = host.log_path
        if log is None or log.is_relative_to("/dev") or log.is_relative_to("/proc"):
            self._old_folder = RunFolder(host.settings("agent").path("agent_runs"), keep_seconds)
        else:
            self._old_folder = RunFolder(log.with_name("agent_runs"), keep_seconds)

    def read(self, run_id: str) -> str | None:
        """Give a run's text, if it is there."""
        try:
            with self._store.reading() as transaction:
                rows = transaction.execute("SELECT sealed FROM toolhost_agent_runs WHERE id = ?", [run_id])
        except StoreError as error:
            raise unreadable(run_id, error) from None
        return rows[0][0] if rows else self._old_folder.read(run_id)

    def write(self, run_id: str, text: str) -> None:
        """Write the locked run, and delete a few old ones."""
        with _failing_as_not_saved(run_id), self._store.writing("runs") as transaction:
            if self._lease is None or not self._lease.is_held(transaction):
                raise AgentError(f"run {run_id} was taken up elsewhere while the store was out of reach", "run_busy")
            transaction.execute(_PRUNE, [time() - self._keep_seconds])
            transaction.execute(_SAVE, [run_id, time(), text])
        self._old_folder.remove(run_id)  # Once the row was pruned, the file would set the run back.

    def lock(self, run_id: str) -> bool:
        """Take a run's lease, and say whether it was free."""
        with _failing_as_not_saved(run_id):
            self._lease = self._store.lease(run_id)
        return self._lease is not None

    def unlock(self) -> None:
        """Let go of the lease."""
        if self._lease:
            self._lease.release()


@contextmanager
def _failing_as_not_saved(run_id: str) -> Iterator[None]:
    try:
        yield
    except StoreError as error:
        raise AgentError(f"run {run_id} can't be saved: {error}", "not_saved") from None
