"""`toolhost plugins new`."""

import tomllib
from pathlib import Path

import pytest


def test_a_new_plugin_lints_clean(cli):
    assert cli("plugins", "new", "my-tools").returncode == 0
    done = cli("--load", "my-tools/src/toolhost_my_tools/__init__.py", "--allow", "my_tools_*", "lint")
    assert done.returncode == 0
    assert done.stdout == ""
    assert "1 tool(s) checked" in done.stderr


def test_a_new_plugin_says_where_each_of_our_packages_is(cli):
    cli("plugins", "new", "mine")
    declared = tomllib.loads(Path("mine/pyproject.toml").read_text(encoding="utf-8"))
    addressed = [line.split()[0] for line in declared["dependency-groups"]["dev"] if " @ file:" in line]
    assert addressed == ["toolhost-core", "toolhost-devkit", "toolhost-providers"]


def test_a_new_plugin_overwrites_nothing(cli, write):
    kept = write("mine/README.md", "Mine")
    assert "already exists" in cli("plugins", "new", "mine").stderr
    assert kept.read_text() == "Mine"


@pytest.mark.parametrize(
    ("name", "words"), [("1st", "can't name"), ("devkit", "taken"), ("core", "taken"), ("toolhost-agent", "taken")]
)
def test_a_name_that_would_not_work_is_refused(cli, name, words):
    assert words in cli("plugins", "new", name).stderr
    assert not Path(name).exists()
