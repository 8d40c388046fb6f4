"""Making a gate from a host's arguments. Every host does it this way, at its start and at each reload."""

import os
from collections.abc import Mapping
from typing import Any

from toolhost._audit.file import DEFAULT_NAME, LogFile
from toolhost._audit.rotation import DEFAULT_KEEP
from toolhost._audit.writer import AuditLog
from toolhost._base.errors import ConfigError
from toolhost._base.text import warn
from toolhost._config.loading import checked_limits
from toolhost._execution.runner import Runner
from toolhost._gate.catalog import PATTERN_KEYS, Catalog, as_patterns
from toolhost._gate.gate import Approver, Gate, PluginApprover
from toolhost._gate.ledger import LedgerPart
from toolhost._gate.setup_checks import check_setup, isolation_problems
from toolhost._plugins.discovery import agreed_services, approver_problem, required_problems, usable, warnings_of
from toolhost._plugins.hooks import in_order
from toolhost._plugins.loading import Plugin
from toolhost._tools.services import Service, Services, as_services
from toolhost._tools.tool import AnyTool

_LISTS = {
    **dict.fromkeys(PATTERN_KEYS, "patterns must be tool names or globs"),
    "require": "require must list plugins",
    "mask": "mask must list words",
}
_NOT_LIMITS = [*_LISTS, "tools", "approver", "services", "plugins", "repair", "log", "log_max_bytes", "log_keep"]


def with_lists(options: Mapping[str, Any]) -> dict[str, Any]:
    """Check the arguments that list names. They may be iterators, and a reload needs them again."""
    lists = {key: as_patterns(options[key], rule) for key, rule in _LISTS.items() if options.get(key) is not None}
    return {key: value for key, value in options.items() if key not in _LISTS} | lists


def build_gate(options: Mapping[str, Any], built_in: list[Service], earlier: Gate | None) -> Gate:
    """Put a gate together, and warn of whatever in it will not work as it seems to.

    `options` are the arguments of `Host`, with `tools` as a registry and `plugins` loaded. A gate keeps the threads,
    open services and log of the `earlier` one.
    """
    options = with_lists(options)
    limits = checked_limits({key: value for key, value in options.items() if key not in _NOT_LIMITS}, _NOT_LIMITS)
    if "" in options.get("mask", ()):
        raise ConfigError("mask has an empty word, which would hide every argument; remove it")
    log = earlier.log if earlier else _log(options)
    registry, plugins, require = options["tools"], options["plugins"], options.get("require", [])
    loaded = usable(plugins)
    offered: list[tuple[AnyTool, str | None]] = [(tool, None) for tool in registry.list_tools()]
    offered += [(tool, plugin.name) for plugin in loaded for tool in plugin.tools]
    catalog = Catalog(offered, **{key: options[key] for key in PATTERN_KEYS if key in options}, timeout=limits.timeout)
    overrides = [*as_services(registry._given_services), *as_services(options.get("services"))]
    missing = required_problems(require, plugins)
    approver = _approver(options.get("approver"), plugins)
    doubts = [problem for plugin in loaded for problem in check_setup(plugin, catalog, require)]
    doubts += [*catalog.problems.values(), *catalog.idle_patterns(), *isolation_problems(catalog)]
    for problem in [*warnings_of(loaded), *doubts, *(f"no tool can run, since {problem}" for problem in missing)]:
        warn(problem)
    hooks = [hook for plugin in loaded for hook in plugin.hooks]
    return Gate(
        catalog=catalog,
        limits=limits,
        repair=options.get("repair", True),
        mask=frozenset(word.lower() for word in options.get("mask", ())),
        services=Services([*built_in, *_workers(catalog), *agreed_services(loaded), *overrides]),
        approver=approver,
        plugins=loaded,
        missing_plugins=missing,
        arrival_hooks=in_order(hooks, "toolhost_call_arrived"),
        before_hooks=in_order(hooks, "toolhost_before_call"),
        wrappers=in_order(hooks, "toolhost_wrap_call"),
        screens=in_order(hooks, "toolhost_screen_result"),
        after_hooks=in_order(hooks, "toolhost_after_call"),
        ledger=LedgerPart(plugins, earlier.ledger if earlier else None),
        runner=earlier.runner if earlier else Runner(),
        log=log,
    )


def checked_approver(given: Approver | None, otherwise: str = "") -> Approver | None:
    """Refuse now what could not be asked later."""
    if given is not None and not callable(given):
        raise ConfigError(f"approver must be a function of the call{otherwise}; got {given!r}")
    return given


def _approver(given: Approver | str | None, plugins: list[Plugin]) -> Approver | PluginApprover | None:
    if not isinstance(given, str):
        return checked_approver(given, " or a plugin's name")
    if problem := approver_problem(given, plugins):
        warn(f"no call can be approved, since {problem}")
        return PluginApprover(given, None, problem)
    hooks = [hook for plugin in plugins if plugin.name == given for hook in plugin.hooks]
    return PluginApprover(given, in_order(hooks, "toolhost_approve")[-1], None)


def _log(options: Mapping[str, Any]) -> AuditLog:
    place = options.get("log", DEFAULT_NAME)
    if not isinstance(place, str | os.PathLike | LogFile):
        raise ConfigError(f'log must be a path, or "-" for standard error, since every call is logged; got {place!r}')
    file = place if isinstance(place, LogFile) else LogFile.at(place)
    return AuditLog(file.limited(options.get("log_max_bytes"), options.get("log_keep", DEFAULT_KEEP)))


def _workers(catalog: Catalog) -> list[Service]:
    if not any(info.isolated for info in catalog.allowed.values()):
        return []
    from toolhost.remote import workers_service

    return [workers_service()]
