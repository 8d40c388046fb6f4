"""Finding the installed plugins, and what is wrong with them as a set."""

from collections.abc import Iterable, Sequence
from itertools import zip_longest
from pathlib import Path
from typing import TYPE_CHECKING, Any

from toolhost._base.text import nearest, suggestion, warn
from toolhost._config.loading import Config
from toolhost._plugins.files import load_file
from toolhost._plugins.hooks import HookManager
from toolhost._plugins.loading import Plugin
from toolhost._tools.services import Service, type_name

if TYPE_CHECKING:
    from importlib.metadata import EntryPoint

HOW_TO_INSTALL = "toolhost plugins install FOLDER_OR_WHEEL"


def installed() -> list["EntryPoint"]:
    """List the entry points of installed plugins, importing none."""
    from importlib.metadata import entry_points

    return sorted(entry_points(group="toolhost"), key=lambda entry: entry.name)


def discover(config: Config, files: Iterable[Path] = (), earlier: Sequence[Plugin] = ()) -> list[Plugin]:
    """Load the installed plugins that are not disabled, then `files`. At a reload, `earlier` are the last ones."""
    manager, plugins = HookManager(), []
    by_name = {plugin.name: plugin for plugin in earlier if plugin.entry_point}
    loaded = [plugin for plugin in earlier if not plugin.entry_point]
    for entry in installed():
        disabled = entry.name in config.options.get("disable", ())
        plugin = Plugin(entry.name, config.settings(entry.name), manager, entry, disabled)
        plugins.append(plugin if plugin.disabled else plugin.load(entry.load, by_name.get(entry.name)))
    return plugins + [load_file(path, config, manager, last) for path, last in zip_longest(files, loaded)]


def stray_names(config: Config, plugins: list[Plugin]) -> list[str]:
    """Find names in the configuration that belong to no plugin. A typo there would silently do nothing."""
    names = [plugin.name for plugin in plugins]
    named = [(name, f"[plugins.{name}] belongs to no installed plugin") for name in config.options.get("plugins", {})]
    named += [(name, f"disable lists {name}, which is not installed") for name in config.options.get("disable", ())]
    return [f"{problem}; {what_to_try(name, names, 'installed')}" for name, problem in named if name not in names]


def what_to_try(name: str, known: list[str], label: str) -> str:
    """End a message about a name that no plugin brings. Unless it looks misspelt, its plugin may be missing."""
    hint = suggestion(name, known, label)
    return hint if nearest(name, known) else f"{hint}. To add a plugin, run: {HOW_TO_INSTALL}"


def warnings_of(plugins: list[Plugin]) -> list[str]:
    """List what plugins said through `settings.warn`."""
    said = (f"plugin {plugin.name}: {problem}" for plugin in plugins for problem in plugin.settings._warnings)
    return list(dict.fromkeys(said))


def usable(plugins: list[Plugin]) -> list[Plugin]:
    """Warn of broken plugins and drop them. Wrong settings are an error: a policy must not lapse over a typo."""
    for plugin in plugins:
        if plugin.settings_error:
            raise plugin.settings_error
        if plugin.error:
            warn(f"plugin {plugin.name} was skipped: {plugin.error}")
    return [plugin for plugin in plugins if not plugin.error and not plugin.disabled]


def out_of_order(name: str, plugins: list[Plugin]) -> str | None:
    """Say why the plugin of that name can't be relied on, if it can't."""
    namesakes = [plugin for plugin in plugins if plugin.name == name]
    if not namesakes:
        near = nearest(name, [plugin.name for plugin in plugins])
        return f"is not installed; did you mean {near}?" if near else f"is not installed; run: {HOW_TO_INSTALL}"
    if any(plugin.disabled for plugin in namesakes):
        return f"is disabled; run: toolhost plugins enable {name}"
    if any(plugin.error or plugin.settings_error for plugin in namesakes):
        return "is broken; toolhost doctor shows its error"
    return None


def required_problems(require: Iterable[str], plugins: list[Plugin]) -> list[str]:
    """Word each required plugin that is missing, disabled or broken."""
    causes = {name: out_of_order(name, plugins) for name in require}
    return [f"the required plugin {name} {cause}" for name, cause in causes.items() if cause]


def approver_problem(name: str, plugins: list[Plugin]) -> str | None:
    """Say why the plugin that `approver` names can't be asked, if it can't."""
    cause = out_of_order(name, plugins)
    if not cause and not any(plugin.name == name and plugin.implements("toolhost_approve") for plugin in plugins):
        cause = "has no toolhost_approve hook; set approver to a plugin that has one"
    return cause and f"the approver plugin {name} {cause}"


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
