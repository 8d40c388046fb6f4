"""A caller's saved runs, wherever they are kept."""

import re

from toolhost import Host
from toolhost_agent.errors import AgentError
from toolhost_agent.saving.folder import RunFolder
from toolhost_agent.saving.record import Progress
from toolhost_agent.saving.sealing import seal, unseal
from toolhost_agent.saving.table import RunTable
from toolhost_agent.settings import AgentSettings

_RUN_ID = re.compile("[0-9a-f]{16}")


class SavedRuns:
    """It holds the lock of one run at most. Making one opens nothing."""

    def __init__(self, host: Host) -> None:
        table = host.settings("agent")
        settings = table.parse(AgentSettings)
        keep_seconds = settings.keep_days * 86_400
        self._place = (
            RunFolder(table.path(settings.runs), keep_seconds) if settings.runs else RunTable(host, keep_seconds)
        )
        self._host, self._caller = host, host.caller

    def load(self, run_id: str) -> Progress:
        """Read a run of this caller's. Another's gets the same answer as one that does not exist."""
        text = self._place.read(run_id) if _RUN_ID.fullmatch(run_id) else None
        progress = None if text is None else unseal(run_id, text, self._host)
        if progress is None or progress.run.id != run_id or progress.caller != self._caller:
            whose = f"the caller {self._caller}" if self._caller else "a caller with no name"
            raise AgentError(
                f"there is no saved run {run_id[:40]} for {whose}; give the run's id, not a ticket, with the folder, "
                "--config and --caller that it began with",
                "no_such_run",
            )
        return progress

    def save(self, progress: Progress) -> None:
        """Write the run whose lock is held."""
        self._place.write(progress.run.id, seal(progress))

    def lock(self, run_id: str) -> None:
        """Keep every other process and task from going on with a run."""
        if not self._place.lock(run_id):
            raise AgentError(f"run {run_id} is going on elsewhere; resume it again later", "run_busy")

    def unlock(self) -> None:
        """Let others go on with it."""
        self._place.unlock()
