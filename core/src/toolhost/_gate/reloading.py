"""A host's gate, with what it was built from, so that a reload can replace it while calls go on."""

import threading
import time
from collections.abc import Mapping
from contextlib import nullcontext
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ConfigError
from toolhost._base.text import warn
from toolhost._config.loading import plugins_relied_on
from toolhost._config.settings import working_folder
from toolhost._execution.waiting import run_blocking
from toolhost._gate.building import build_gate, with_lists
from toolhost._gate.gate import Gate, PluginApprover
from toolhost._plugins.discovery import stray_names
from toolhost._plugins.loading import load_given
from toolhost._tools.services import Service

if TYPE_CHECKING:
    from toolhost._plugins.installation import Installation

_POLL_SECONDS = 0.1


class CurrentGate:
    """The `gate` that a host and its views use now.

    Args:
        given: The program's arguments to `Host`, with `tools` as a registry.
        installation: The configuration and the installed plugins, for a host that has them.
        defaults: Arguments that apply where neither of those has one.
    """

    def __init__(
        self,
        given: Mapping[str, Any],
        built_in: list[Service],
        installation: "Installation | None" = None,
        defaults: Mapping[str, Any] | None = None,
    ) -> None:
        self._built_in, self._defaults = built_in, defaults or {}
        self._reloading = threading.RLock()
        self._installation = installation
        self.folder = working_folder()  # With no configuration file, this is the project.
        self.given, self.gate = self._build(with_lists(given), installation, None)

    def reload(self) -> None:
        """Put a new gate in place, built from the same sources as they are now."""
        with self._reloading:
            old = self.gate
            old.runner.notice_fork()
            with self._installation.reread() if self._installation else nullcontext() as installation:
                given, gate = self._build(self.given, installation, old)
                for problem in _problems(gate):
                    if problem not in _problems(old):
                        raise ConfigError(problem)
                self.given, self.gate, self._installation = given, gate, installation
        threading.Thread(target=self._retire, args=(old,), name="toolhost-reload", daemon=True).start()

    def _build(
        self, given: dict[str, Any], installation: "Installation | None", earlier: Gate | None
    ) -> tuple[dict[str, Any], Gate]:
        """Give the program's arguments with its plugins loaded, and the gate."""
        installed = installation.plugins if installation else []
        relied_on = plugins_relied_on(given) | plugins_relied_on(installation.config.options if installation else {})
        given = given | {"plugins": load_given(given.get("plugins", ()), installed, relied_on, again=bool(earlier))}
        if installation is None:
            return given, build_gate(given, self._built_in, earlier)
        gate = build_gate({**self._defaults, **installation.host_arguments(given)}, self._built_in, earlier)
        idle = gate.catalog.idle_patterns({"allow": given.get("allow", ())})
        for problem in [*stray_names(installation.config, installed), *idle]:
            warn(problem)
        return given, gate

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
