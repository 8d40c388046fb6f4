"""A reload of a file that was emptied or cut short."""

import pytest

from toolhost import ConfigError, Host

TOP = 'deny = ["calculate"]\nrequire = ["guard"]\n'
RULE, REDACTION = "[[plugins.guard.rules]]\nname = 'a'\n", "[[plugins.guard.redact]]\nname = 'b'\n"


@pytest.fixture
def host(samples, install, write):
    install("guard", "@hookimpl\ndef toolhost_configure(settings): ...")
    write("toolhost.toml", TOP + RULE + REDACTION * 2)
    with Host.from_plugins() as host:
        yield host


@pytest.mark.parametrize(
    ("text", "words"),
    [
        ("", "has lost all"),
        (" \n\n# Tools\n", "has lost all"),
        ('deny = ["calculate"]\n', "require no longer lists guard"),
        ("require = []\n" + RULE + REDACTION, "require no longer lists guard"),
        (TOP, "the table has gone"),
        (TOP + RULE, r"redact has gone.*write redact = \[\]"),
    ],
)
def test_a_loss_is_refused(host, write, text, words):
    write("toolhost.toml", text)
    with pytest.raises(ConfigError, match=words):
        host.reload()
    assert len(host.settings("guard")["redact"]) == 2


@pytest.mark.parametrize(("rest", "left"), [(RULE + REDACTION, 1), ("[plugins.guard]\nredact = []\n" + RULE, 0)])
def test_entries_may_be_removed_but_not_in_silence(host, write, caplog, rest, left):
    write("toolhost.toml", TOP + rest)
    host.reload()
    assert len(host.settings("guard")["redact"]) == left
    assert f"redact is down from 2 to {left}" in caplog.text


def test_a_file_that_was_always_empty_reloads(samples, write):
    write("toolhost.toml", "# Nothing yet\n")
    host = Host.from_plugins()
    host.reload()
    assert "calculate" in host.tools


def test_a_lost_approver_is_refused(samples, install, write):
    install("desk", "@hookimpl\ndef toolhost_approve(call): ...")
    write("toolhost.toml", 'require = ["desk"]\napprover = "desk"\n')
    with Host.from_plugins() as host:
        write("toolhost.toml", 'require = ["desk"]\n')
        with pytest.raises(ConfigError, match="approver has gone"):
            host.reload()
        assert host.approver_plugin == "desk"


@pytest.mark.parametrize(
    "line", ["allow = []", 'allow = ["calc*"]', 'deny = ["calc*"]', 'mask = ["iban"]', "isolate = []"]
)
def test_a_file_that_is_cut_before_a_guarding_list_is_refused(samples, write, line):
    write("toolhost.toml", f"timeout = 5\n{line}\n")
    with Host.from_plugins() as host:
        write("toolhost.toml", "timeout = 5\n")
        with pytest.raises(ConfigError, match=f"{line.split()[0]} has gone"):
            host.reload()
