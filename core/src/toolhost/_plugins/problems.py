"""What is wrong with a host's plugins as a set, and what to do about it."""

from collections.abc import Iterable
from typing import Any

from toolhost._base.optional import install_command
from toolhost._base.own_plugins import OWN_PLUGINS
from toolhost._base.text import nearest, suggestion
from toolhost._config.loading import Config
from toolhost._plugins.loading import Plugin
from toolhost._tools.services import Service, type_name


def stray_names(config: Config, plugins: list[Plugin]) -> list[str]:
    """Find names in the configuration that belong to no plugin. A typo there would silently do nothing."""
    names = [plugin.name for plugin in plugins if plugin.entry_point or plugin.file]
    named = [(name, f"[plugins.{name}] belongs to no installed plugin") for name in config.get("plugins", {})]
    named += [(name, f"disable lists {name}, which is not installed") for name in config.get("disable", ())]
    return [f"{problem}; {what_to_try(name, names, 'installed')}" for name, problem in named if name not in names]


def what_to_try(name: str, known: list[str], label: str) -> str:
    """End a message about a name that no plugin brings. Unless it looks misspelt, its plugin may be missing."""
    if name in OWN_PLUGINS:
        return f"run: {install_command(name)}"
    hint = suggestion(name, known, label)
    return hint if nearest(name, known) else f"{hint}. To add a plugin, run: {install_command('NAME_OR_FOLDER')}"


def out_of_order(name: str, plugins: list[Plugin]) -> str | None:
    """Say why the plugin of that name can't be relied on, if it can't."""
    namesakes = [plugin for plugin in plugins if plugin.name == name]
    if not namesakes:
        return f"is not installed; {what_to_try(name, [plugin.name for plugin in plugins], 'installed')}"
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
    """List the plugins' services, less those that clash."""
    clashes = service_clashes(plugins)
    return [service for plugin in plugins for service in plugin.services if service.type not in clashes]
