"""A plugin writes into its own table."""

import tomllib
from pathlib import Path

import pytest

from toolhost import ConfigError, Settings

NEW = {"url": 'a"\\\x7f\x1b\né', "env": {"A B": "1"}, "args": ["x"]}


def save(text, tables):
    file = Path("toolhost.toml")
    file.write_bytes(text.encode())
    Settings(name="mine", file=file).save("servers", tables)
    return file.read_bytes().decode()


@pytest.mark.parametrize(
    "text",
    [
        "",
        "# Mine\n[plugins.mine.servers.old]\nurl = 'u'\n\n# About lint\n[lint]",
        "plugins.mine.servers.old.url = 'u'\ntimeout = 3\n",
        "[plugins]\nmine = { servers = { old = { url = 'u' } } }\n",
        "plugins = {}\n",
    ],
)
def test_tables_are_added_however_the_file_is_written(text):
    expected = tomllib.loads(text)
    expected.setdefault("plugins", {}).setdefault("mine", {}).setdefault("servers", {}).update(one=NEW, two=NEW)
    assert tomllib.loads(save(text, {"one": NEW, "two": NEW})) == expected


def test_a_new_table_goes_at_the_end():
    text = "[plugins.mine]\r\n\r\n# About lint\r\n[lint]\r\n"
    assert save(text, {"new": {"url": "u"}}) == f'{text}\r\n[plugins.mine.servers.new]\r\nurl = "u"\r\n'


def test_a_known_table_keeps_all_that_is_not_set():
    text = '[plugins.mine.servers.old]\nurl = "u"  # Ours\nprefix = "p"\n'
    assert save(text, {"old": {"url": "v"}}) == text.replace('"u"', '"v"')


def test_a_file_is_made_if_there_is_none():
    assert Settings(name="mine").save("servers", {"new": {"url": "u"}}) == Path("toolhost.toml").absolute()
    assert Path("toolhost.toml").read_text() == '[plugins.mine.servers.new]\nurl = "u"\n'


@pytest.mark.parametrize(
    ("text", "problem"), [("[", "not valid TOML"), ("plugins.mine.servers = 1", "servers must be a table")]
)
def test_a_file_that_cannot_take_the_table_is_left_alone(text, problem):
    with pytest.raises(ConfigError, match=problem):
        save(text, {"new": NEW})
    assert Path("toolhost.toml").read_text() == text
