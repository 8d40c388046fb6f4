"""Finding plugins and loading them one at a time, so that a broken one harms only itself."""

import importlib.util
import inspect
import os
import re
import sys
import time
import traceback
import zlib
from collections.abc import Callable, Iterable, Mapping
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from types import ModuleType
from typing import TYPE_CHECKING, Any

import pluggy

from toolhost import _hookspecs
from toolhost._config import Config
from toolhost._errors import ConfigError, ToolhostError
from toolhost._services import Service, type_name
from toolhost._settings import Settings
from toolhost._text import clip, suggestion, warn
from toolhost._tool import AnyTool, Tool

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

HOOKS = [name for name in vars(_hookspecs) if name.startswith("toolhost_")]


@dataclass
class Plugin:
    """A plugin, and what came of loading it. It has a pluggy manager of its own, since its settings are its own."""

    name: str
    settings: Settings
    entry_point: "EntryPoint | None" = None
    disabled: bool = False
    error: str | None = None
    settings_error: ConfigError | None = None
    load_seconds: float = 0.0
    tools: list[AnyTool] = field(default_factory=list)
    services: list[Service] = field(default_factory=list)
    _manager: pluggy.PluginManager | None = None

    @classmethod
    def of(cls, source: object, table: Mapping[str, Any] | None = None) -> "Plugin":
        """Load a module or object that a program handed over. A fault is the program's, so it raises."""
        name = getattr(source, "__name__", type(source).__name__)
        return cls(name, Settings(table, name=name)).load(lambda: source).or_raise()

    def or_raise(self) -> "Plugin":
        """Raise a `ConfigError` if loading failed."""
        if self.error or self.settings_error:
            raise self.settings_error or ConfigError(f"plugin {self.name} is broken: {self.error}")
        return self

    def load(self, find: Callable[[], object]) -> "Plugin":
        """Import the plugin and collect its tools and services. A failure is recorded, not raised."""
        started = time.perf_counter()
        try:
            self._manager = _manager_for(find())
            if self.settings and not self._may_read_settings():
                raise self.settings.error(
                    f"this plugin has no settings; remove {next(iter(self.settings))}, or move it above the first table"
                )
            tools = self.collect("toolhost_register_tools", Tool)
            self.services = self.collect("toolhost_register_services", Service)
            self.tools = tools
        except ConfigError as error:
            self.settings_error = error
        except (Exception, SystemExit) as error:
            self._manager, self.error = None, describe_failure(error)
        self.load_seconds = time.perf_counter() - started
        return self

    def _may_read_settings(self) -> bool:
        """A hook can ask for them; commands and dispatch hooks can also reach them through the host."""
        return any(
            "settings" in found.argnames or name not in ("toolhost_register_tools", "toolhost_register_services")
            for name in HOOKS
            for found in self._implementations(name)
        )

    def _implementations(self, name: str) -> list[pluggy.HookImpl]:
        return getattr(self._manager.hook, name).get_hookimpls() if self._manager else []

    def hook(self, name: str) -> Callable[..., list[Any]] | None:
        """Give a caller for one hook, with the settings bound; None if the plugin lacks it."""
        if self._manager and self._implementations(name):
            return partial(getattr(self._manager.hook, name), settings=self.settings)
        return None

    def rank(self, name: str) -> int:
        """Place the plugin's hook among the others', by pluggy's `tryfirst` and `trylast`."""
        return sum(bool(found.trylast) - bool(found.tryfirst) for found in self._implementations(name))

    def collect(self, name: str, kind: type) -> list[Any]:
        """Call a `register` hook, and check what it returns."""
        answers = hook() if (hook := self.hook(name)) else []
        items = [item for answer in answers for item in (answer if isinstance(answer, Iterable) else [answer])]
        for item in items:
            if not isinstance(item, kind):
                raise ToolhostError(f"{name} must return a list of {kind.__name__}s, and {item!r} is not one")
        return items


def _manager_for(module: object) -> pluggy.PluginManager:
    manager = pluggy.PluginManager("toolhost")
    manager.add_hookspecs(_hookspecs)
    manager.register(module)
    found = {caller.name: caller.get_hookimpls()[0] for caller in manager.get_hookcallers(module) or ()}
    for name, implementation in found.items():
        if name not in HOOKS and not implementation.optionalhook:
            raise ToolhostError(f"{name} is not a hook; {suggestion(name, HOOKS, 'hooks')}")
        if inspect.iscoroutinefunction(implementation.function):
            raise ToolhostError(f"{name} must be a plain function, not async")
    for name in HOOKS:
        if hasattr(module, name) and name not in found:
            raise ToolhostError(f"{name} needs the @hookimpl decorator")
    return manager


def describe_failure(error: BaseException) -> str:
    """Say in one line what went wrong in a plugin, and where."""
    if isinstance(error, ToolhostError):
        return str(error)
    ours = ("<", os.path.dirname(__file__) + os.sep)
    frames = [frame for frame in traceback.extract_tb(error.__traceback__) if not frame.filename.startswith(ours)]
    place = (
        f" ({frames[-1].filename}, line {frames[-1].lineno})" if frames and not isinstance(error, SyntaxError) else ""
    )
    return clip(f"{type(error).__name__}: {' '.join(str(error).split())}", 500) + place


def installed() -> list["EntryPoint"]:
    """List the entry points of installed plugins, importing none."""
    from importlib.metadata import entry_points

    return sorted(entry_points(group="toolhost"), key=lambda entry: entry.name)


def discover(config: Config, files: Iterable[str | os.PathLike[str]] = ()) -> list[Plugin]:
    """Load the installed plugins that are not disabled, then `files`."""
    plugins = []
    for entry in installed():
        plugin = Plugin(entry.name, config.settings(entry.name), entry, entry.name in config.options.get("disable", ()))
        plugins.append(plugin if plugin.disabled else plugin.load(entry.load))
    paths = dict.fromkeys(Path(file).absolute() for file in files)
    return plugins + [_load_file(path, config) for path in paths]


def stray_names(config: Config, plugins: list[Plugin]) -> list[str]:
    """Find names in the configuration that belong to no plugin. A typo there would silently do nothing."""
    names = [plugin.name for plugin in plugins]
    named = [(name, f"[plugins.{name}] belongs to no installed plugin") for name in config.options.get("plugins", {})]
    named += [(name, f"disable lists {name}, which is not installed") for name in config.options.get("disable", ())]
    return [f"{problem}; {suggestion(name, names, 'installed')}" for name, problem in named if name not in names]


def warnings_of(plugins: list[Plugin]) -> list[str]:
    """List what plugins said through `settings.warn`."""
    return [f"plugin {plugin.name}: {problem}" for plugin in plugins for problem in plugin.settings._warnings]


def usable(config: Config, plugins: list[Plugin]) -> list[Plugin]:
    """Warn of broken plugins and drop them. Wrong settings are an error: a policy must not lapse over a typo."""
    for plugin in plugins:
        if plugin.settings_error:
            raise plugin.settings_error
        if plugin.error:
            warn(f"plugin {plugin.name} was skipped: {plugin.error}")
    for problem in stray_names(config, plugins):
        warn(problem)
    return [plugin for plugin in plugins if not plugin.error and not plugin.disabled]


def service_clashes(plugins: list[Plugin]) -> dict[Any, str]:
    """Find the types that two plugins both supply."""
    owners: dict[Any, str] = {}
    return {
        service.type: f"{first} and {plugin.name} both supply Inject[{type_name(service.type)}], so neither is used; "
        f"give each a type of its own, or run: toolhost plugins disable {plugin.name}"
        for plugin in plugins
        for service in plugin.services
        if (first := owners.setdefault(service.type, plugin.name)) != plugin.name
    }


def agreed_services(plugins: list[Plugin]) -> list[Service]:
    """List the plugins' services, leaving out with a warning those that clash."""
    clashes = service_clashes(plugins)
    for problem in clashes.values():
        warn(problem)
    return [service for plugin in plugins for service in plugin.services if service.type not in clashes]


def _load_file(path: Path, config: Config) -> Plugin:
    if not path.is_file() or path.suffix != ".py":
        raise ConfigError(f"can't load {path}: it is not a .py file")
    name = f"toolhost_file_{re.sub(r'[^a-zA-Z0-9]', '_', path.stem)}_{zlib.crc32(os.fsencode(path)):08x}"
    plugin = Plugin(path.stem, config.settings(path.stem)).load(partial(_import_file, name, path))
    if plugin.error:
        raise ConfigError(f"can't load {path}: {plugin.error}")
    if plugin.settings_error:
        return plugin
    if not plugin.hook("toolhost_register_tools"):
        plugin.tools = list(dict.fromkeys(item for item in vars(sys.modules[name]).values() if isinstance(item, Tool)))
    if not plugin.tools and not any(map(plugin.hook, HOOKS)):
        raise ConfigError(f"{path} defines no tool; decorate a function with @tool, from toolhost")
    for tool in plugin.tools:  # its author is at the keyboard, so a fault shows now
        tool._check_options()
        tool.schema  # noqa: B018
    return plugin


def _import_file(name: str, path: Path) -> ModuleType:
    spec = importlib.util.spec_from_file_location(name, path)
    assert spec is not None
    module = sys.modules[name] = importlib.util.module_from_spec(spec)
    if str(path.parent) not in sys.path:
        sys.path.append(str(path.parent))  # for its neighbours; last, so that it shadows nothing
    # Compiled afresh: cached bytecode misses an edit made within the same second.
    exec(compile(path.read_bytes(), str(path), "exec", dont_inherit=True), vars(module))
    return module
