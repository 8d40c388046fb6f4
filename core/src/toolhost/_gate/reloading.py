"""A host's gate, with what it was built from, so that a reload can replace it while calls go on."""

import threading
import time

from toolhost._base.errors import ConfigError
from toolhost._config.settings import working_folder
from toolhost._execution.waiting import run_blocking
from toolhost._gate.building import build_gate
from toolhost._gate.gate import Gate, PluginApprover
from toolhost._plugins.installation import Installation
from toolhost._tools.services import Service

_POLL_SECONDS = 0.1


class CurrentGate:
    """The `gate` that a host and its views use now."""

    def __init__(self, installation: Installation, built_in: list[Service]) -> None:
        self._installation, self._built_in = installation, built_in
        self._reloading = threading.RLock()
        self.folder = working_folder()  # With no configuration file, this is the project.
        self.gate = build_gate(installation, built_in, None)

    def reload(self) -> None:
        """Put a new gate in place, built from the same sources as they are now."""
        with self._reloading:
            old = self.gate
            old.runner.notice_fork()
            with self._installation.reread() as installation:
                gate = build_gate(installation, self._built_in, old)
                for problem in _problems(gate):
                    if problem not in _problems(old):
                        raise ConfigError(problem)
                self.gate, self._installation = gate, installation
        threading.Thread(target=self._retire, args=(old,), name="toolhost-reload", daemon=True).start()

    def _retire(self, old: Gate) -> None:
        """Once its calls and tools have ended, close the services that only the old gate had."""
        time.sleep(_POLL_SECONDS)  # A call may have taken the old gate, and not yet have said so.
        while old.services in old.runner.users.copy().values():
            time.sleep(_POLL_SECONDS)
        tables = {self.gate.services, *old.runner.users.copy().values()}
        in_use = [service for table in tables for service in table.by_type.values()]
        stale = [service for service in old.services.by_type.values() if service not in in_use]
        run_blocking(old.runner.services.close(None, stale))


def _problems(gate: Gate) -> list[str]:
    if isinstance(gate.approver, PluginApprover) and gate.approver.problem:
        return [*gate.missing_plugins, gate.approver.problem]
    return gate.missing_plugins
