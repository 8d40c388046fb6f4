"""The shipped plugins, together with the core."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
from packaging.requirements import Requirement

from toolhost import Host
from toolhost._base.own_plugins import FOLDERS, OWN_COMMANDS, OWN_EXTRAS, short_name
from toolhost._cli.context import CommandContext

ROOT = Path(__file__).parent.parent
PROJECTS = {
    file.parent: tomllib.loads(file.read_text(encoding="utf-8"))["project"]
    for file in [ROOT / "pyproject.toml", ROOT / "core/pyproject.toml", *ROOT.glob("plugins/*/pyproject.toml")]
}


def test_our_plugins_use_only_the_public_api_and_the_core_names_none():
    for file in ROOT.glob("plugins/**/*.py"):
        assert not re.search(
            r"toolhost(\.\w+)*\._|toolhost\.schema\.\w|from toolhost import .*\b_", file.read_text(encoding="utf-8")
        ), file
    names = "|".join(f"toolhost_{folder.name}" for folder in ROOT.glob("plugins/*"))
    assert not [file for file in ROOT.glob("core/**/*.py") if re.search(names, file.read_text(encoding="utf-8"))]


def test_the_installer_knows_each_package_of_ours():
    assert {project["name"]: folder for folder, project in PROJECTS.items()} == {
        package: ROOT / folder for package, folder in FOLDERS.items()
    }


def test_the_installer_knows_each_extra():
    extras = {short_name(each["name"]): list(each.get("optional-dependencies", ())) for each in PROJECTS.values()}
    assert {name: names for name, names in extras.items() if names} == OWN_EXTRAS


def test_the_core_knows_which_plugin_brings_each_command():
    plugins = CommandContext()._load_plugins()
    offered = {plugin.name: plugin.collect("toolhost_register_commands", click.Command) for plugin in plugins}
    assert {command.name: name for name, commands in offered.items() for command in commands} == OWN_COMMANDS


def test_all_packages_share_one_version():
    assert {project["version"] for project in PROJECTS.values()} == {PROJECTS[ROOT]["version"]}


def test_each_package_pins_its_siblings_to_that_version():
    for project in PROJECTS.values():
        for lines in [project["dependencies"], *project.get("optional-dependencies", {}).values()]:
            for requirement in map(Requirement, lines):
                assert requirement.name not in FOLDERS or requirement.specifier == f"=={project['version']}"


def test_the_approvals_extra_is_the_stores():
    approvals, store = (PROJECTS[ROOT / "plugins" / name]["optional-dependencies"] for name in ("approvals", "store"))
    assert approvals["postgres"] == store["postgres"]


def test_available_says_what_is_installed(cli):
    assert "\nstore\tinstalled\tOne SQLite or PostgreSQL" in cli("plugins", "available").stdout


def test_only_the_format_that_is_asked_for_is_imported():
    code = "import sys, toolhost; toolhost.Host([]).tool_definitions('gemini'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert "toolhost_providers.gemini" in loaded
    assert not {f"toolhost_providers.{name}" for name in ("anthropic", "chat", "mcp", "responses")} & set(loaded)


def test_disabling_a_plugin_says_that_its_formats_stay(cli):
    assert "toolhost plugins uninstall providers" in cli("plugins", "disable", "providers").stderr


def test_isolation_is_listed_among_the_plugins(cli):
    assert "isolation\ttoolhost-isolation\t" in cli("plugins", "list").stdout


def test_listing_imports_nothing_heavy():
    code = "import sys, atexit; atexit.register(lambda: print(*sys.modules, file=sys.stderr)); import toolhost.__main__"
    loaded = subprocess.run([sys.executable, "-c", code, "list"], capture_output=True, text=True).stderr.split()
    assert "toolhost_mcp_bridge" in loaded
    assert not {"mcp", "openai", "anthropic", "jsonschema", "structlog", "asyncio", "jinja2"} & set(loaded)


def test_our_plugins_pass_with_no_rule_off(cli):
    assert not any(tool.lint_ignore for tool in Host.from_plugins().tools.values())
    assert cli("lint").returncode == 0
    assert cli("lint", "--plugin", "order_lab", "--json").stdout == "[]\n"


def test_a_plugins_command_is_completed(cli):
    env = {"_TOOLHOST_COMPLETE": "bash_complete", "COMP_WORDS": "toolhost ser", "COMP_CWORD": "1"}
    assert cli(env=env).stdout.split() == ["plain,serve"]


def test_doctor_finds_nothing_wrong(cli):
    assert "No problems." in cli("doctor").stdout


@pytest.mark.parametrize("name", ["calculate_order_total", "send_email", "get_recent_orders"])
def test_the_example_that_show_prints_runs(cli, name):
    example = shlex.split(cli("show", name).stdout.splitlines()[-1])
    assert cli(*example[1:], "--yes").returncode == 0


def test_the_definitions_fit_geminis_own_types():
    from google.genai.types import Tool

    [definitions] = Host.from_plugins().tool_definitions("gemini")
    assert Tool.model_validate(definitions).model_dump(by_alias=True, exclude_none=True) == definitions
