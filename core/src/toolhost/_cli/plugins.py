"""`plugins`: managing what is installed. Only `list` imports any, so the rest work while one is broken."""

import importlib
from importlib.metadata import EntryPoint
from pathlib import Path
from typing import Any

import click
from packaging.utils import canonicalize_name

from toolhost._base.errors import ConfigError, ToolhostError
from toolhost._base.optional import install_command, load_part
from toolhost._base.own_plugins import FOLDERS, OWN_EXTRAS, OWN_PLUGINS
from toolhost._base.text import suggestion
from toolhost._cli import installing
from toolhost._cli.context import CommandContext
from toolhost._cli.installing.origins import commit_of, source_of
from toolhost._cli.installing.targets import own_package
from toolhost._cli.output import note
from toolhost._cli.requirements import installed_packages, unmet_requirements
from toolhost._cli.streams import confirm
from toolhost._config.editing import set_disabled
from toolhost._config.finding import Search
from toolhost._plugins.installation import installed
from toolhost._plugins.loading import Plugin

_json_option = click.option("--json", "as_json", is_flag=True, help="Print JSON.")


@click.group(invoke_without_command=True)
@_json_option
@click.pass_context
def plugins(ctx: click.Context, as_json: bool) -> None:
    """List, install, remove, switch and create plugins."""
    if ctx.invoked_subcommand is None:
        ctx.invoke(list_plugins, as_json=as_json)


@plugins.command("list")
@_json_option
@click.pass_obj
def list_plugins(context: CommandContext, as_json: bool) -> None:
    """List the installed plugins."""
    out = context._output
    rows = [summary(plugin) for plugin in context._load_plugins()]
    if as_json:
        out.json(rows)
        return
    cells = [
        (row["name"], row["package"], row["version"], row["status"], row["error"] or ", ".join(row["tools"]))
        for row in rows
    ]
    out.table(["PLUGIN", "PACKAGE", "VERSION", "STATUS", "TOOLS"], [[cell or "-" for cell in row] for row in cells])


def summary(plugin: Plugin) -> dict[str, Any]:
    """Describe a plugin and how its loading went."""
    distribution = plugin.entry_point.dist if plugin.entry_point else None
    error = plugin.error or plugin.settings_error
    return {
        "name": plugin.name,
        "package": distribution and distribution.name,
        "version": distribution and distribution.version,
        "status": "disabled" if plugin.disabled else "broken" if error else "ok",
        "error": error and str(error),
        "tools": [str(tool.name) for tool in plugin.tools if tool.listed],
    }


@plugins.command()
@_json_option
@click.pass_obj
def available(context: CommandContext, as_json: bool) -> None:
    """List toolhost's own plugins, which `install` takes by name."""
    out, packages = context._output, installed_packages()
    rows, cells = [], []
    for name, job in OWN_PLUGINS.items():
        is_there, extras = own_package(name) in packages, OWN_EXTRAS.get(name, [])
        rows.append({"name": name, "installed": is_there, "description": job, "extras": extras})
        cells.append((name, "installed" if is_there else "-", f"{job} [{', '.join(extras)}]" if extras else job))
    if as_json:
        out.json(rows)
    else:
        out.table(["PLUGIN", "STATUS", "WHAT IT DOES [EXTRAS]"], cells)


@plugins.command()
@click.argument("targets", nargs=-1, required=True, metavar="NAME|FOLDER|WHEEL|URL...")
@click.option("--editable", "-e", is_flag=True, help="Use the folder in place, so that edits apply at once.")
@click.option(
    "--upgrade", "-U", is_flag=True, help="Take the newest version. toolhost's own packages all move at once."
)
@click.pass_obj
def install(context: CommandContext, targets: tuple[str, ...], editable: bool, upgrade: bool) -> None:
    """Install plugins into toolhost's own environment.

    One of toolhost's own, such as policy or 'store[postgres]', comes from where the core did. Any other name is a
    package on the index. In a uv project or a uv tool, this goes through `uv add` or `uv tool install`.
    """
    out = context._output
    names, before = _installed_names(), _versions()
    installing.install(targets, editable=editable, upgrade=upgrade)
    importlib.invalidate_caches()
    after = _versions()
    if added := sorted(_installed_names() - names or after.keys() - before.keys()):
        out.line(f"Installed {', '.join(added)}.")
    for package in sorted(before.keys() & after.keys()):
        if before[package] != after[package]:
            out.line(f"Replaced {package} {before[package]} with {after[package]}.")
    if before == after:
        out.line("Already installed, and no version changed.")
    _warn_of_unmet_requirements()


@plugins.command()
@click.argument("names", nargs=-1, required=True)
@click.option("--yes", "-y", is_flag=True, help="Don't ask.")
@click.pass_obj
def uninstall(context: CommandContext, names: tuple[str, ...], yes: bool) -> None:
    """Remove plugins, by plugin or package name."""
    out = context._output
    packages = sorted(set(map(_package_of, names)))
    if not yes and not confirm(f"Uninstall {', '.join(packages)}?"):
        raise ToolhostError("nothing was removed; pass --yes to go ahead without the question")
    installing.uninstall(packages)
    out.line(f"Uninstalled {', '.join(packages)}.")
    importlib.invalidate_caches()
    _warn_of_unmet_requirements()


@plugins.command()
@click.argument("name")
@click.pass_obj
def enable(context: CommandContext, name: str) -> None:
    """Take a plugin off the `disable` list in toolhost.toml."""
    file = Search.here(context.config).file_to_edit()
    # By its bare name first, since a plugin can stay on the list after it is uninstalled.
    changed = set_disabled(file, name, False) or set_disabled(file, _find(name).name, False)
    context._output.line(f"Enabled {name} in {file}." if changed else f"{name} is already enabled.")


@plugins.command()
@click.argument("name")
@click.pass_obj
def disable(context: CommandContext, name: str) -> None:
    """Stop a plugin from being imported, in toolhost.toml."""
    file = Search.here(context.config).file_to_edit()
    entry = _find(name)
    changed = set_disabled(file, entry.name, True)
    context._output.line(f"Disabled {name} in {file}." if changed else f"{name} is already disabled.")
    if entry.dist and any(other.group.startswith("toolhost.") for other in entry.dist.entry_points):
        note(f"warning: its formats or parts of the core stay in use; to stop those: toolhost plugins uninstall {name}")


@plugins.command()
@click.argument("name")
@click.pass_obj
def new(context: CommandContext, name: str) -> None:
    """Write a working plugin into ./NAME, to start from."""
    out = context._output
    write_plugin = load_part("scaffold", plugin="devkit", needed_by="toolhost plugins new")
    taken = ["core", "bundle", *OWN_PLUGINS, *(entry.name for entry in installed())]
    plugin = write_plugin(Path(name), taken, _address)
    out.line(f"Wrote ./{name}. Next:\n")
    out.line("  " + install_command("--editable", f"./{name}"))
    out.line(f"  toolhost call {plugin}_count_words text='one two two'")
    out.line(f"  toolhost lint --plugin {plugin}")
    out.line(f"  cd {name} && uv run pytest")


def _address(package: str) -> str:
    """Say where one of our packages is. A place that does not exist still keeps an installer from an index."""
    if source := source_of(package):
        return source.url
    note(f"warning: toolhost can't tell where {package} came from; in the new pyproject.toml, replace PATH-TO-CLONE")
    return f"file:///PATH-TO-CLONE/{FOLDERS[package]}"


def _versions() -> dict[str, str]:
    """Give each package's version, with its commit if it came from git."""
    versions = {}
    for name, package in installed_packages().items():
        commit = commit_of(name)
        versions[name] = f"{package.version} ({commit[:7]})" if commit else package.version
    return versions


def _warn_of_unmet_requirements() -> None:
    for problem in unmet_requirements(installed()):
        note(f"warning: {problem}")


def _installed_names() -> set[str]:
    return {entry.name for entry in installed()} | _packages_without_hooks()


def _packages_without_hooks() -> set[str]:
    """Name the packages that bring only formats or parts of the core, which no host lists among its plugins."""
    names = set()
    for name, package in installed_packages().items():
        groups = package.entry_points.groups
        if "toolhost" not in groups and any(group.startswith("toolhost.") for group in groups):
            names.add(name)
    return names


def _package_of(name: str) -> str:
    """Name a plugin's package. One of ours may be a library, which has no entry point to be found by."""
    package = own_package(name)
    if package and FOLDERS[package].startswith("plugins/") and package in installed_packages():
        return package
    if canonicalize_name(name) in _packages_without_hooks():
        return canonicalize_name(name)
    entry = _find(name)
    return canonicalize_name(entry.dist.name if entry.dist else entry.name)


def _find(name: str) -> EntryPoint:
    entries, wanted = installed(), canonicalize_name(name)
    by_name = [entry for entry in entries if canonicalize_name(entry.name) == wanted]
    by_package = [entry for entry in entries if entry.dist and canonicalize_name(entry.dist.name) == wanted]
    if found := by_name or by_package:
        return found[0]
    raise ConfigError(
        f"no plugin named {name} is installed; {suggestion(name, [e.name for e in entries], 'installed')}"
    )
