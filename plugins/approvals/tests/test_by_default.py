"""A write with a key runs once, however its host was built."""

import os
import subprocess
import sys
from pathlib import Path

import pytest

from toolhost import Host, tool
from toolhost_approvals import Approvals

PAY = """
import toolhost
@toolhost.tool
def pay():
    print("paid", file=open("runs", "a"))
"""
COMMAND = ["--load", "pay.py", "call", "pay", "--yes", "--idempotency-key", "k1"]


@pytest.fixture
def runs():
    return []


@pytest.fixture
def pay(runs):
    return tool(lambda: runs.append(1), name="pay")


def test_the_command_needs_no_configuration(cli, write):
    write("pay.py", PAY)
    assert [cli(*COMMAND).returncode for _ in range(2)] == [0, 0]
    assert Path("runs").read_text() == "paid\n"


def test_a_host_needs_no_plugins(pay, runs, send):
    for _ in range(2):
        with Host([pay], auto_approve=["pay"]) as host:
            assert send(host, "pay", idempotency_key="k").ok
    assert runs == [1]
    assert [request.status for request in Approvals(host).history()] == ["done"]


def test_a_call_with_no_key_imports_nothing():
    program = (
        "import sys, toolhost\n"
        "host = toolhost.Host([toolhost.tool(lambda: 1, name='pay')], auto_approve=['pay'])\n"
        "assert host.dispatch('pay').ok\n"
        "assert not {'toolhost_approvals', 'toolhost_store'} & sys.modules.keys()"
    )
    subprocess.run([sys.executable, "-c", program], check=True)
    assert not Path("toolhost.db").exists()


def test_a_call_with_no_key_touches_no_store(make_shop):
    assert make_shop().alice.dispatch("credit", {"amount": 1}).ok
    assert not Path("toolhost.db").exists()


def test_disabled_it_refuses_a_keyed_write(cli, write):
    write("pay.py", PAY)
    write("toolhost.toml", "disable = ['approvals']")
    assert "is disabled; run: toolhost plugins enable approvals" in cli(*COMMAND).stderr
    assert not Path("runs").exists()


@pytest.mark.parametrize("build", [Host, lambda tools, **options: Host.from_plugins(tools=tools, **options)])
def test_the_project_is_where_the_host_was_built(pay, tmp_path, build):
    with build([pay], auto_approve=["pay"]) as host:
        os.mkdir("elsewhere")
        os.chdir("elsewhere")
        assert host.dispatch("pay", idempotency_key="k").ok
    assert list(tmp_path.rglob("toolhost.db")) == [tmp_path / "toolhost.db"]


def test_the_store_does_not_follow_the_log(pay, runs):
    for log in ("one/calls.log", "two/calls.log"):
        Path(log).parent.mkdir()
        with Host([pay], auto_approve=["pay"], log=log) as host:
            assert host.dispatch("pay", idempotency_key="k").ok
    assert runs == [1]


@pytest.mark.parametrize("config", ["", "[plugins.approvals]\nstore = 'own.db'"])
def test_doctor_reports_a_vanished_store(cli, write, config):
    write("pay.py", PAY)
    write("toolhost.toml", config)
    cli(*COMMAND)
    assert "has vanished" not in cli("doctor").stdout
    for file in Path().glob("*.db*"):
        file.unlink()
    assert "has vanished" in " ".join(cli("doctor").stdout.split())
    assert list(Path().glob("*.db")) == []
