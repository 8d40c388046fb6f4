"""`toolhost init`."""

import re
import tomllib
from pathlib import Path

import pytest

from toolhost._config.keys import ConfigKeys

PATTERNS = ["tool_calls.log*", "toolhost.db*", ".toolhost/"]


def test_the_new_configuration_leaves_the_defaults(cli):
    assert cli("init").returncode == 0
    assert tomllib.loads(Path("toolhost.toml").read_text()) == {}
    assert cli("doctor").returncode == 0


def test_each_commented_key_is_valid(cli):
    cli("init")
    keys = tomllib.loads(re.sub(r"(?m)^# (?=\w+ = )", "", Path("toolhost.toml").read_text()))
    assert len(keys) > 3
    ConfigKeys.model_validate(keys, extra="forbid")


def test_the_log_and_the_store_are_ignored(cli):
    cli("init")
    assert Path(".gitignore").read_text().splitlines()[1:] == PATTERNS


def test_a_users_lines_stay_byte_for_byte(cli):
    old = b"caf\xe9/\r\ntoolhost.db*\r\n.env"
    Path(".gitignore").write_bytes(old)
    Path("toolhost.toml").write_text("not even TOML")
    assert cli("init").returncode == 0
    new = Path(".gitignore").read_bytes()
    assert new.startswith(old + b"\r\n")
    assert new.endswith(b"\r\ntool_calls.log*\r\n.toolhost/\r\n")
    assert Path("toolhost.toml").read_text() == "not even TOML"


@pytest.mark.parametrize("old", [b"  toolhost.db*\n", b".env\rtoolhost.db*\r"])
def test_a_line_that_git_reads_otherwise_does_not_count(cli, old):
    Path(".gitignore").write_bytes(old)
    cli("init")
    assert b"\ntoolhost.db*\n" in Path(".gitignore").read_bytes()


def test_a_second_run_changes_nothing(cli):
    cli("init")
    before = Path(".gitignore").read_bytes()
    assert cli("init").stdout.count("Kept") == 2
    assert Path(".gitignore").read_bytes() == before


def test_a_configuration_further_up_is_not_hidden(cli, write):
    write("toolhost.toml", 'deny = ["*"]')
    Path("inner").mkdir()
    assert "already applies" in cli("init", cwd="inner").stdout
    assert list(Path("inner").iterdir()) == []


def test_a_place_that_cannot_be_written_gives_an_error(cli):
    assert "can't write" in cli("--config", "gone/toolhost.toml", "init").stderr
