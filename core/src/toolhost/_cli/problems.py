"""What is wrong with the log, the plugins and their tools. This works where no host can be built."""

from collections.abc import Iterable, Sequence
from importlib.metadata import EntryPoint

from toolhost._audit.file import write_problem
from toolhost._base.errors import ToolDefinitionError, ToolhostError
from toolhost._cli.requirements import Packages
from toolhost._config.loading import Config
from toolhost._gate.catalog import PATTERN_KEYS, Catalog
from toolhost._gate.setup_checks import check_setup, isolation_problems
from toolhost._host import HOST_SERVICE
from toolhost._plugins.discovery import approver_problem, required_problems, service_clashes, stray_names, warnings_of
from toolhost._plugins.loading import Plugin
from toolhost._tools.services import Services
from toolhost._tools.tool import binding_of


def catalog_of(config: Config, plugins: list[Plugin]) -> Catalog:
    """Sort the tools of `plugins` by the configuration's patterns."""
    offered = [(tool, plugin.name) for plugin in plugins for tool in plugin.tools]
    return Catalog(offered, **{key: config.options[key] for key in PATTERN_KEYS if key in config.options})


def unmet_requirements(entries: Iterable[EntryPoint]) -> list[str]:
    """Word what the core and these plugins need of the environment, and don't get."""
    return Packages().problems(["toolhost-core", *(entry.dist.name for entry in entries if entry.dist)])


def log_problems(config: Config) -> list[str]:
    """Say why the log can't be written, if it can't."""
    path = config.log_file().path
    failure = write_problem(path) if path else None
    return [f"the log {path} can't be written ({failure.strerror}); set `log` or TOOLHOST_LOG"] if failure else []


def plugin_problems(config: Config, plugins: list[Plugin], allow: Sequence[str]) -> list[str]:
    """Word what is wrong with the plugins, their tools and the patterns that name them."""
    problems = [
        f"plugin {plugin.name}: {error}" for plugin in plugins if (error := plugin.error or plugin.settings_error)
    ]
    problems += unmet_requirements(
        plugin.entry_point for plugin in plugins if plugin.entry_point and not plugin.disabled
    )
    problems += warnings_of(plugins) + stray_names(config, plugins)
    catalog = catalog_of(config, plugins)
    problems += _gate_problems(config, plugins) + _tool_problems(catalog, plugins)
    problems += _setup_problems(config, catalog, plugins)
    return problems + catalog.idle_patterns() + catalog.idle_patterns({"--allow": allow})


def _tool_problems(catalog: Catalog, plugins: list[Plugin]) -> list[str]:
    problems = [*catalog.problems.values(), *service_clashes(plugins).values(), *isolation_problems(catalog)]
    services = Services([HOST_SERVICE, *(service for plugin in plugins for service in plugin.services)])
    for name, entry in catalog.allowed.items():
        try:
            services.needed_for(binding_of(entry.tool).injected.values())
        except ToolDefinitionError as error:
            problems.append(f"plugin {entry.plugin}, {name}: {error}")
    return problems


def _setup_problems(config: Config, catalog: Catalog, plugins: list[Plugin]) -> list[str]:
    problems = []
    for plugin in plugins:
        try:
            if not plugin.settings_error:
                problems += check_setup(plugin, catalog, config.options.get("require", ()))
                problems += [f"plugin {plugin.name}: {each}" for each in plugin.collect("toolhost_diagnose", str)]
        except ToolhostError as error:
            problems.append(str(error))
    return problems


def _gate_problems(config: Config, plugins: list[Plugin]) -> list[str]:
    problems = [
        f"no tool can run: {problem}" for problem in required_problems(config.options.get("require", ()), plugins)
    ]
    approver = config.options.get("approver")
    if approver and (problem := approver_problem(approver, plugins)):
        problems.append(f"no call can be approved: {problem}")
    return problems
