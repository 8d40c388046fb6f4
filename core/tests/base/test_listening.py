"""The socket of a command that serves."""

import pytest

from toolhost import ConfigError
from toolhost.plumbing import listen


def test_a_port_that_is_taken_is_named():
    with listen("127.0.0.1", 0) as first, pytest.raises(ConfigError, match="pass another --port"):
        listen("127.0.0.1", first.getsockname()[1])


def test_a_name_that_cannot_be_encoded_is_named():
    with pytest.raises(ConfigError, match=r"can't listen on ü\.\.b:0"):
        listen("ü..b", 0)
