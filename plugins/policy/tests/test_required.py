"""A policy that is required must have something in it."""

import pytest

from toolhost import ConfigError, Host


@pytest.mark.parametrize("table", ["", "[plugins.policy]", "[plugins.policy]\nrules = []"])
def test_a_required_policy_with_no_entries_does_not_start(write, table):
    write("toolhost.toml", f'require = ["policy"]\n{table}')
    with pytest.raises(ConfigError, match="has no rule, limit or redaction"):
        Host.from_plugins()


def test_a_reload_does_not_empty_a_required_policy(write):
    write("toolhost.toml", 'require = ["policy"]\n[[plugins.policy.redact]]\ntools = ["*"]\npatterns = ["email"]')
    with Host.from_plugins() as host:
        write("toolhost.toml", 'require = ["policy"]\n[plugins.policy]\nredact = []')
        with pytest.raises(ConfigError, match="has no rule, limit or redaction"):
            host.reload()
