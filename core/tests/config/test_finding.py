"""Which `toolhost.toml` applies."""

import os
from pathlib import Path

import pytest

from toolhost import CommandContext, ConfigError, Host

pytestmark = pytest.mark.usefixtures("samples")


@pytest.fixture
def above(write, monkeypatch):
    """A project's file, two folders above the working one."""
    file = write("project/toolhost.toml", 'allow = ["lookup_order"]')
    Path("project/a/b").mkdir(parents=True)
    monkeypatch.chdir("project/a/b")
    return file


def test_the_file_above_applies(above):
    assert list(Host.from_plugins().tools) == ["lookup_order"]


def test_the_log_lies_beside_the_file_above(above):
    assert Host.from_plugins().log_path == above.with_name("tool_calls.log")


def test_the_file_above_counts_as_found(above):
    assert not CommandContext().settings("samples").explicit


def test_the_nearest_file_wins(above):
    Path("../toolhost.toml").write_text('allow = ["calculate"]')
    assert list(Host.from_plugins().tools) == ["calculate"]


@pytest.mark.parametrize(("end", "is_found"), [("..", False), ("../..", True)])
@pytest.mark.parametrize("kind", ["repository", "worktree", "home"])
def test_the_search_ends_at_a_repositorys_root_or_the_home_folder(above, monkeypatch, kind, end, is_found):
    if kind == "home":
        monkeypatch.setenv("HOME", os.path.abspath(end))
    else:
        (Path.mkdir if kind == "repository" else Path.touch)(Path(end, ".git"))
    assert CommandContext().settings("samples").file == (above if is_found else None)


@pytest.fixture
def strangers(above, monkeypatch):
    if os.geteuid() == 0:
        os.chown(above, 12345, -1)
    else:
        monkeypatch.setattr(os, "geteuid", lambda: 12345)
    return above


def test_another_users_file_is_refused(strangers):
    with pytest.raises(ConfigError, match=r"belongs to another user.*--config"):
        Host.from_plugins()


def test_a_link_to_another_users_file_is_refused(strangers):
    Path("toolhost.toml").symlink_to(strangers)
    with pytest.raises(ConfigError, match="belongs to another user"):
        Host.from_plugins()


def test_another_users_file_may_be_named(strangers):
    assert list(Host.from_plugins(strangers).tools) == ["lookup_order"]


def test_a_command_edits_the_file_above(above, cli):
    assert cli("plugins", "disable", "samples").returncode == 0
    assert 'disable = ["samples"]' in above.read_text()
    assert not Path("toolhost.toml").exists()


def test_a_reload_searches_from_where_the_host_was_built(above, monkeypatch, tmp_path):
    host = Host.from_plugins()
    monkeypatch.chdir(tmp_path)
    above.write_text('allow = ["calculate"]')
    host.reload()
    assert list(host.tools) == ["calculate"]


def test_a_reload_does_not_switch_to_another_file(above):
    host = Host.from_plugins()
    Path("toolhost.toml").write_text('allow = ["*"]')
    with pytest.raises(ConfigError, match="has given way to"):
        host.reload()


def test_each_place_of_the_file_is_watched(above):
    assert CommandContext().source_files()[:3] == [Path.cwd() / above.name, Path.cwd().parent / above.name, above]
