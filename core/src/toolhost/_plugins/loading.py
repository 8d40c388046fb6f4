"""Loading one plugin, so that a broken one harms only itself."""

import os
import time
import traceback
from collections.abc import Callable, Collection, Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ConfigError, ToolhostError
from toolhost._base.json_data import copied
from toolhost._base.text import clip
from toolhost._config.settings import Settings
from toolhost._plugins.hooks import Hook, HookManager, in_order
from toolhost._tools.callables import label_of
from toolhost._tools.services import Service
from toolhost._tools.tool import AnyTool, Tool

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint


@dataclass
class Plugin:
    """A plugin, and what came of loading it. `manager` is that of the host that it is loaded for."""

    name: str
    settings: Settings
    manager: HookManager
    entry_point: "EntryPoint | None" = None
    disabled: bool = False
    error: str | None = None
    settings_error: ConfigError | None = None
    load_seconds: float = 0.0
    tools: list[AnyTool] = field(default_factory=list)
    services: list[Service] = field(default_factory=list)
    hooks: list[Hook] = field(default_factory=list)
    source: object = None
    _configured: list[object] = field(default_factory=list)  # These are what `toolhost_configure` returned.
    _table: dict[str, Any] = field(default_factory=dict)  # These are the settings before any hook changed them.
    _configure_warnings: list[str] = field(default_factory=list)

    @classmethod
    def of(
        cls,
        source: object,
        table: Mapping[str, Any] | None = None,
        relied_on: Collection[str] = (),
        manager: HookManager | None = None,
    ) -> "Plugin":
        """Load a module or object that a program handed over. A fault is the program's, so it raises."""
        name = getattr(source, "__name__", type(source).__name__)
        settings = Settings(table, name=name, relied_on=name in relied_on)
        return cls(name, settings, manager or HookManager()).load(lambda: source).or_raise()

    def reloaded(self, manager: HookManager) -> "Plugin":
        """Ask a plugin that a program handed over for its tools and services again."""
        settings = Settings(self._table, name=self.name, relied_on=self.settings.relied_on)
        return Plugin(self.name, settings, manager).load(lambda: self.source, self).or_raise()

    def or_raise(self) -> "Plugin":
        """Raise a `ConfigError` if loading failed."""
        if self.error or self.settings_error:
            raise self.settings_error or ConfigError(f"plugin {self.name} is broken: {self.error}")
        return self

    def load(self, find: Callable[[], object], earlier: "Plugin | None" = None) -> "Plugin":
        """Import the plugin, configure it, and collect its tools and services. A failure is recorded, not raised.

        If its code and settings are those of an `earlier` load, it is not configured again, and so keeps its state.
        """
        started = time.perf_counter()
        try:
            self.source, self._table = find(), copied(self.settings)
            if earlier and earlier.hooks and self._is_like(earlier):
                self.settings, self._configured = earlier.settings, earlier._configured
                self.hooks = [hook for each in (self.source, *self._configured) for hook in self._hooks_of(each)]
                # The register hooks run again, and what they warned of last time may have been mended.
                self.settings._warnings = list(earlier._configure_warnings)
            else:
                self._configure()
            self._configure_warnings = list(self.settings._warnings)
            tools = self.collect("toolhost_register_tools", Tool)
            self.services = self.collect("toolhost_register_services", Service)
            self.tools = tools
        except ConfigError as error:
            self.settings_error = error
        except (Exception, SystemExit) as error:
            self.hooks, self.error = [], describe_failure(error)
        self.load_seconds = time.perf_counter() - started
        return self

    def implements(self, name: str) -> bool:
        """Say whether the plugin has a hook."""
        return any(hook.name == name for hook in self.hooks)

    def collect(self, name: str, kind: type) -> list[Any]:
        """Call a `register` hook, and check what it returns."""
        items: list[Any] = []
        for hook in in_order(self.hooks, name):
            if (answer := hook.given()()) is not None:
                items += answer if isinstance(answer, Iterable) else [answer]
        for item in items:
            if not isinstance(item, kind):
                raise ToolhostError(f"{name} must return a list of {kind.__name__}s, and {label_of(item)} is not one")
        return items

    def _is_like(self, other: "Plugin") -> bool:
        same_settings = other._table == self._table and other.settings.relied_on == self.settings.relied_on
        return other.source is self.source and same_settings

    def _configure(self) -> None:
        self.hooks = self._hooks_of(self.source)
        if self.settings and not any(map(_may_read_settings, self.hooks)):
            raise self.settings.error(
                f"this plugin has no settings; remove {next(iter(self.settings))}, or move it above the first table"
            )
        for hook in in_order(self.hooks, "toolhost_configure"):
            answer = hook.given()()
            self._configured += answer if isinstance(answer, list) else [answer]
        self._configured = [each for each in self._configured if each is not None and each is not self.source]
        for configured in self._configured:
            its_hooks = self._hooks_of(configured)
            if not its_hooks:
                raise ToolhostError(
                    f"toolhost_configure must return None or an object with hooks, not a {type(configured).__name__}"
                )
            self.hooks += its_hooks

    def _hooks_of(self, source: object) -> list[Hook]:
        return self.manager.hooks_of(source, self.name, self.settings)


def load_given(
    given: Iterable[object], installed: list[Plugin], relied_on: Collection[str], *, again: bool
) -> list[Plugin]:
    """Load the plugins that a program hands to a host, beside the `installed` ones. A reload loads them `again`."""
    listed = list(given)
    if not listed:
        return []
    loaded = [*installed, *(each for each in listed if isinstance(each, Plugin) and not again)]
    manager = loaded[0].manager if loaded else HookManager()
    if again:
        return [each.reloaded(manager) for each in listed if isinstance(each, Plugin)]
    return [each if isinstance(each, Plugin) else Plugin.of(each, None, relied_on, manager) for each in listed]


def _may_read_settings(hook: Hook) -> bool:
    """A hook can ask for them. Commands and the hooks on a call's path can also reach them through the host."""
    takes_them = "settings" in (*hook.required, *hook.optional)
    return takes_them or hook.name not in ("toolhost_register_tools", "toolhost_register_services")


def describe_failure(error: BaseException) -> str:
    """Say in one line what went wrong in a plugin, and where."""
    if isinstance(error, ToolhostError):
        return str(error)
    ours = ("<", f"{Path(__file__).parent.parent}{os.sep}")
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    place = (
        f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames and not isinstance(error, SyntaxError) else ""
    )
    return clip(f"{type(error).__name__}: {' '.join(str(error).split())}", 500) + place
