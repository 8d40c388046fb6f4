"""Formats and lint come from other packages."""

import importlib
import importlib.metadata
import re
import sys
from pathlib import Path

import pytest

from toolhost import CommandContext, ConfigError, formats, hookimpl, tool
from toolhost.formats import UnreadableReply, definitions, read_reply
from toolhost.formats._lookup import format_named
from toolhost.testing import check_plugin

PAGE = (Path(__file__).parents[3] / "docs/formats.md").read_text(encoding="utf-8")
ACME = re.search(r"```python\n(.*?)```", PAGE, re.S)[1]


@tool(read_only=True)
def double(number: int):
    """Double a number."""
    return 2 * number


class Plugin:
    @hookimpl
    def toolhost_register_tools(self):
        return [double]


@pytest.fixture(autouse=True)
def package(write):
    """Install a package that has a format named acme."""

    def install(name, source=ACME):
        write(f"site/{name}.py", source)
        write(f"site/{name}-1.0.dist-info/METADATA", f"Metadata-Version: 2.1\nName: {name}\nVersion: 1.0\n")
        write(f"site/{name}-1.0.dist-info/entry_points.txt", f"[toolhost.formats]\nacme = {name}:Acme\n")
        importlib.invalidate_caches()

    format_named.cache_clear()
    yield install
    format_named.cache_clear()
    sys.modules.pop("first", None)


@pytest.fixture
def core_alone(monkeypatch):
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda **query: [])


def reply(stop):
    return {"say": "", "stop": stop, "steps": [{"id": "a", "action": "double", "input": {"number": 4}}]}


def test_listing_a_format_does_not_import_it(package):
    package("first")
    assert "acme" in formats.FORMATS
    assert "first" not in sys.modules


def test_another_packages_format_is_exported(package, make_host):
    package("first")
    expected = {"action": "double", "help": "Double a number.", "input": double.schema}
    assert make_host([double]).tool_definitions("acme", strict=True) == [expected]


def test_another_packages_format_is_answered(package, make_host):
    package("first")
    assert make_host([double]).respond(reply("done"), "acme") == [reply("done"), {"step": "a", "output": "8"}]


def test_no_call_runs_after_an_ending_that_the_format_does_not_know(package, make_host):
    package("first")
    assert "cut_off" in make_host([double]).respond(reply("crashed"), "acme")[1]["output"]


def test_a_wrong_shape_is_an_unreadable_reply(package):
    package("first")
    with pytest.raises(UnreadableReply, match="in the acme format"):
        read_reply({}, "acme")


def test_a_name_that_two_packages_claim_belongs_to_neither(package):
    package("first")
    package("second")
    assert formats.FORMATS.count("acme") == 1
    with pytest.raises(ConfigError, match="first and second each have a format named acme"):
        definitions([double], "acme")


@pytest.mark.parametrize(
    ("source", "words"),
    [("import gone", "is broken: ModuleNotFoundError"), ("", "is broken: AttributeError"), ("Acme = str", "subclass")],
)
def test_a_broken_format_names_its_package(package, source, words):
    package("first", source)
    with pytest.raises(ConfigError, match=f"acme of first.*{words}"):
        definitions([double], "acme")


def test_without_providers_a_format_gives_the_install_command(core_alone):
    assert formats.FORMATS == ()
    with pytest.raises(ConfigError, match=r"run: toolhost plugins install providers$"):
        definitions([double], "openai")


@pytest.mark.parametrize("lint", [lambda: CommandContext().lint(), lambda: check_plugin(Plugin())])
def test_without_devkit_lint_gives_the_install_command(core_alone, lint):
    with pytest.raises(ConfigError, match=r"run: toolhost plugins install devkit$"):
        lint()
