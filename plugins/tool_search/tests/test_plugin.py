"""The table, the two definitions, and the command."""

import json
import subprocess
import sys

import pytest

from toolhost import ConfigError, Host
from toolhost.formats import FORMATS
from toolhost.testing import check_plugin
from toolhost_tool_search import settings

TOOLS = """
from toolhost import Tool
ship = Tool("ship", "Send a \\x1b[2J parcel.\\n" + "Far away. " * 30, lambda: None)
greet = Tool("greet", "Say hello to a parcel.", lambda: None)
"""


@pytest.mark.parametrize("table", [{}, {"defer": []}, {"about": "nothing"}])
def test_with_nothing_to_defer_nothing_changes(make_host, described, table):
    host = make_host([described("ship", "Send a parcel.")], plugin="tool_search", settings=table)
    assert list(host.tools) == list(host.offered_tools) == ["ship"]


def test_the_plugin_keeps_its_contract():
    check_plugin("tool_search", {"defer": ["*"]})


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_the_definitions_are_short_in_every_format(deferring, described, format, strict, caplog):
    host = deferring([described(f"api_{number}", "Do a thing.") for number in range(130)], allow=["api_*"])
    assert list(host.offered_tools) == ["search_tools", "call_tool"]
    assert len(json.dumps(host.tool_definitions(format, strict))) < 1100
    assert not caplog.records


def test_only_the_search_is_read_only(deferring, described):
    definitions = deferring([described("ship", "Send a parcel.")]).tool_definitions("mcp")
    assert [definition["annotations"]["readOnlyHint"] for definition in definitions] == [True, False]


def test_the_model_is_told_what_there_is_to_find(deferring, described):
    host = deferring([described("ship", "Send a parcel.")], {"about": "the post"})
    assert host.tools["search_tools"].description.endswith("the post")


def test_a_pattern_that_matches_nothing_is_reported(deferring, described, caplog):
    deferring([described("ship", "Send a parcel.")], {"defer": ["ship", "shop_*"]})
    assert caplog.messages == [
        "plugin tool_search: defer pattern shop_* matches no tool; see the names with: toolhost list"
    ]


@pytest.mark.parametrize(
    ("table", "words"),
    [({"defer": "git_*"}, "defer must be"), ({"deffer": []}, "deffer"), ({"model": "a/b"}, "add embeddings = true")],
)
def test_a_wrong_table_is_refused(deferring, table, words):
    with pytest.raises(ConfigError, match=words):
        deferring([], table)


def test_a_file_that_was_merely_found_cannot_choose_the_model(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.delenv("TOOLHOST_CONFIG", raising=False)
    (tmp_path / "toolhost.toml").write_text('[plugins.tool_search]\nembeddings = true\nmodel = "./mine"')
    with pytest.raises(ConfigError, match="--config"):
        Host.from_plugins()


def test_a_missing_library_gives_the_command_that_installs_it(deferring, described, monkeypatch, caplog):
    monkeypatch.setattr(settings, "find_spec", lambda name: None if name == "huggingface_hub" else name)
    host = deferring([described("ship", "Send a parcel.")], {"embeddings": True})
    assert caplog.messages[0].endswith("toolhost plugins install 'tool_search[embeddings]'")
    assert (
        "toolhost plugins install 'tool_search[embeddings]'"
        in host.dispatch("search_tools", {"query": "x"}).error.message
    )


@pytest.fixture
def search(tmp_path):
    (tmp_path / "post.py").write_text(TOOLS)

    def search(*words, config=""):
        (tmp_path / "my.toml").write_text(f'allow = ["ship", "greet"]\n{config}')
        command = [sys.executable, "-m", "toolhost", "--config", "my.toml", "--load", "post.py", "search", *words]
        return subprocess.run(command, cwd=tmp_path, capture_output=True, encoding="utf-8")

    return search


def test_a_person_gets_one_safe_line_for_each_tool(search):
    lines = search("sending", "parcels").stdout.splitlines()
    assert [line.split()[0] for line in lines] == ["ship", "greet"]
    assert "\x1b" not in lines[0]


def test_a_person_can_see_what_the_model_gets(search):
    printed = search("parcel", "--json", config='[plugins.tool_search]\ndefer = ["ship"]').stdout
    assert [entry["name"] for entry in json.loads(printed)["tools"]] == ["ship"]


def test_a_blank_query_is_one_line_of_error(search):
    assert search(" ").stderr == "error: the query is blank; say what you need to do, in a few words\n"
