"""The shipped plugins, together with the core."""

import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import pytest

from toolhost import Host
from toolhost._cli.own_plugins import FOLDERS

ROOT = Path(__file__).parent.parent


def test_our_plugins_use_only_the_public_api_and_the_core_names_none():
    for file in ROOT.glob("plugins/**/*.py"):
        assert not re.search(
            r"toolhost(\.\w+)*\._|toolhost\.schema\.\w|from toolhost import .*\b_", file.read_text(encoding="utf-8")
        ), file
    names = "|".join(f"toolhost_{folder.name}" for folder in ROOT.glob("plugins/*"))
    assert not [file for file in ROOT.glob("core/**/*.py") if re.search(names, file.read_text(encoding="utf-8"))]


def test_the_installer_knows_each_package_of_ours():
    for file in [ROOT / "pyproject.toml", ROOT / "core/pyproject.toml", *ROOT.glob("plugins/*/pyproject.toml")]:
        package = tomllib.loads(file.read_text(encoding="utf-8"))["project"]["name"]
        assert package in FOLDERS, "add it to OWN_PLUGINS"
        assert ROOT / FOLDERS[package] == file.parent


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
