"""A test kit for plugins. As a pytest plugin it adds the `make_host` fixture, and nothing else."""

import json
import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from datetime import UTC, datetime
from itertools import count
from pathlib import Path
from typing import Any

import pytest

from toolhost._base.errors import ConfigError, ToolDefinitionError
from toolhost._base.text import suggestion
from toolhost._config.loading import plugins_relied_on
from toolhost._config.settings import Settings
from toolhost._gate.catalog import Catalog
from toolhost._host import HOST_SERVICE, Host
from toolhost._plugins.discovery import installed
from toolhost._plugins.hooks import HookManager
from toolhost._plugins.loading import Plugin
from toolhost._tools.services import Now, Services
from toolhost._tools.tool import AnyTool, binding_of

__all__ = ["NOW", "audit_lines", "check_plugin", "make_host"]

NOW = datetime(2026, 1, 15, 12, tzinfo=UTC)
"""What `Inject[Now]` is in a host from `make_host`, unless it is given `now=`."""


@pytest.fixture
def make_host(tmp_path_factory: pytest.TempPathFactory) -> Iterator[Callable[..., Host]]:
    """Build hosts that have a temporary log and a fixed clock, ignore toolhost.toml, and close after the test.

    `make_host(tools)` or `make_host(plugin=NAME or module, settings={...})`. It also takes `now=`, and the
    arguments of `Host`, such as `services=` and `approver=`.
    """
    folder, numbers, hosts = tmp_path_factory.mktemp("toolhost"), count(1), []

    def make(
        tools: Iterable[AnyTool] = (),
        *,
        plugin: object = None,
        settings: Mapping[str, Any] | None = None,
        now: datetime = NOW,
        **options: Any,
    ) -> Host:
        options["services"] = {Now: now, **options.get("services", {})}
        loaded = [] if plugin is None else [_load(plugin, settings, plugins_relied_on(options))]
        options["plugins"] = [*loaded, *options.get("plugins", ())]
        options.setdefault("log", folder / f"tool_calls_{next(numbers)}.log")
        hosts.append(Host(tools, **options))
        return hosts[-1]

    yield make
    for host in hosts:
        host.close()


def audit_lines(host: Host | str | os.PathLike[str], event: str | None = "tool_call") -> list[dict[str, Any]]:
    """Read back the lines of a host's log, or of a log file. `event=None` gives `tool_started` lines too."""
    path = host.log_path if isinstance(host, Host) else Path(host)
    lines = path.read_bytes().splitlines() if path and path.exists() else []
    return [entry for entry in map(json.loads, lines) if event in (None, entry["event"])]


def check_plugin(plugin: object, settings: Mapping[str, Any] | None = None) -> None:
    """Fail unless the plugin loads, its schemas and services are sound, it exports to every format, and it lints clean.

    `plugin` is an installed plugin's name, or a module with hooks. It needs the devkit plugin.
    """
    import click

    from toolhost._lint import lint_tools
    from toolhost.formats import FORMATS, definitions

    __tracebackhide__ = True
    try:
        loaded = _load(plugin, settings)
    except ConfigError as error:
        raise AssertionError(str(error)) from None
    loaded.collect("toolhost_register_commands", click.Command)
    problems = [*Catalog((tool, loaded.name) for tool in loaded.tools).problems.values()]
    problems += ["{tool}: {rule}: {message} Fix: {fix}".format_map(finding) for finding in lint_tools(loaded.tools)]
    try:
        for tool in loaded.tools:
            Services([HOST_SERVICE, *loaded.services]).needed_for(binding_of(tool).injected.values())
        for format in FORMATS:
            json.dumps(definitions(loaded.tools, format), allow_nan=False)
    except ToolDefinitionError as error:
        problems.append(str(error))
    if problems:
        raise AssertionError("\n".join([f"plugin {loaded.name} breaks its contract:", *problems]))


def _load(source: object, settings: Mapping[str, Any] | None, relied_on: frozenset[str] = frozenset()) -> Plugin:
    if not isinstance(source, str):
        return Plugin.of(source, settings, relied_on)
    entries = {entry.name: entry for entry in installed()}
    if source not in entries:
        hint = suggestion(source, entries, "installed")
        raise ConfigError(f"no plugin named {source} is installed (toolhost plugins install --editable FOLDER); {hint}")
    table = Settings(settings, name=source, relied_on=source in relied_on)
    return Plugin(source, table, HookManager(), entries[source]).load(entries[source].load).or_raise()
