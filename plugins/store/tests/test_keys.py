"""A user's key."""

from concurrent.futures import ThreadPoolExecutor

import pytest

from toolhost import ConfigError
from toolhost_store import user_key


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
