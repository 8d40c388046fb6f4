"""Replacing a file whole, and a user's key."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from toolhost import ConfigError
from toolhost.plumbing import replacing, user_key


@pytest.fixture
def old(write):
    file = write("folder/file", "old")
    file.chmod(0o640)
    return file


@pytest.mark.parametrize(("private", "mode"), [(False, 0o640), (True, 0o600)])
def test_a_file_keeps_its_permissions_unless_it_is_private(old, private, mode):
    with replacing(old, private=private) as draft:
        assert draft.stat().st_mode & 0o777 == 0o600
        draft.write_text("new")
    assert (old.read_text(), old.stat().st_mode & 0o777) == ("new", mode)


def test_a_failure_leaves_only_the_old_file(old):
    with pytest.raises(OSError, match="full"), replacing(old) as draft:
        draft.write_text("half")
        raise OSError("full")
    assert [file.read_text() for file in old.parent.iterdir()] == ["old"]


def test_a_link_is_followed(old):
    Path("link").symlink_to(old)
    with replacing("link") as draft:
        draft.write_text("new")
    assert old.read_text() == "new"


def test_those_who_start_together_get_one_key():
    with ThreadPoolExecutor(8) as threads:
        assert len(set(threads.map(lambda _: user_key("test", "TEST_KEY"), range(8)))) == 1


def test_a_users_key_is_private(tmp_path):
    user_key("test", "TEST_KEY")
    [file] = tmp_path.rglob("*test.key*")
    assert file.stat().st_mode & 0o777 == 0o600


def test_the_variable_wins(monkeypatch):
    monkeypatch.setenv("TEST_KEY", "k" * 32)
    assert user_key("test", "TEST_KEY") == b"k" * 32


@pytest.mark.parametrize("value", ["", "short"])
def test_a_weak_variable_is_refused(monkeypatch, value):
    monkeypatch.setenv("TEST_KEY", value)
    with pytest.raises(ConfigError, match="TEST_KEY must have at least 32"):
        user_key("test", "TEST_KEY")
