"""Writing the audit log, and `toolhost log`."""

import json
import os
import signal
import subprocess
import sys
from datetime import datetime
from pathlib import Path

import pytest
import structlog

from toolhost import Host, tool
from toolhost.testing import audit_lines


@tool(read_only=True)
def echo(text: str = ""):
    return text.upper()


@tool
def change():
    return "changed"


def test_a_line_has_the_documented_fields_and_no_result():
    structlog.configure(processors=[lambda *entry: 1 / 0])  # a program's own set-up has no say
    try:
        with Host([echo]) as host:
            result = host.dispatch("echo", {"text": "привет"})
    finally:
        structlog.reset_defaults()
    [line] = audit_lines("tool_calls.log")
    assert datetime.fromisoformat(line.pop("timestamp")).tzinfo
    assert line.pop("duration_ms") >= 0
    assert line == {
        **{"v": 1, "event": "tool_call", "call_id": result.call_id, "tool": "echo", "plugin": None, "source": "python"},
        **{"arguments": {"text": "привет"}, "status": "ok", "result_chars": 8},
    }
    assert Path("tool_calls.log").stat().st_mode & 0o777 == 0o600


def test_no_text_forges_a_line(make_host):
    host, forged = make_host([echo]), '\n{"event":"tool_call"}\r\x1b[31m\x85\u2028\x7f'
    host.dispatch("echo", {"text": forged})
    host.dispatch(forged + "\ud800", {forged: 1})
    lines = host.log_path.read_text(encoding="utf-8").splitlines()
    assert [line.isprintable() for line in lines] == [True, True]
    assert json.loads(lines[0])["arguments"] == {"text": forged}


def test_a_lone_surrogate_leaves_the_line_readable(cli):
    Host().dispatch("a\ud800")
    assert cli("log").stdout.split("\t")[1] == "a\\ud800"


def test_the_log_follows_rotation_and_starts_afresh_after_a_torn_line(make_host):
    host = make_host([echo])
    path = host.log_path
    host.dispatch("echo")
    rotated = path.rename(path.with_suffix(".1"))
    host.dispatch("echo")
    assert len(audit_lines(rotated)) == len(audit_lines(path)) == 1
    os.truncate(path, 0)  # copytruncate
    with path.open("a") as other_writer:
        other_writer.write('{"v":1,"torn')
    host.dispatch("echo")
    torn, whole = path.read_text().splitlines()
    assert torn == '{"v":1,"torn'
    assert json.loads(whole)["status"] == "ok"


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="needs /dev/full")
def test_a_full_disk_stops_changes_but_not_reads(make_host, caplog):
    ran = []
    host = make_host([echo, change.replace(func=lambda: ran.append(1))], log="/dev/full", auto_approve="*")
    assert host.dispatch("change").error.code == "log_unavailable"
    assert ran == []
    result = host.dispatch("echo")
    assert result.ok
    assert "No space left" in caplog.text
    assert result.call_id in caplog.text


WRITER = """
import os, signal, sys
from toolhost import Host, Tool
host = Host([
    Tool("echo", "", lambda a, b, c, d, e, f: 1, read_only=True),
    Tool("crash", "", lambda: os.kill(os.getpid(), signal.SIGKILL)),
], auto_approve="*")
for n in range(300):
    print(host.dispatch("echo", dict.fromkeys("abcdef", "я" * 490)).call_id, flush=True)
host.dispatch("crash")
"""


def test_eight_killed_processes_lose_and_tear_no_line(cli):
    writers = [subprocess.Popen([sys.executable, "-c", WRITER], stdout=subprocess.PIPE, text=True) for _ in range(8)]
    returned = [call_id for writer in writers for call_id in writer.communicate()[0].split()]
    assert {writer.returncode for writer in writers} == {-signal.SIGKILL}
    assert len(returned) == 2400
    assert sorted(line["call_id"] for line in audit_lines("tool_calls.log")) == sorted(returned)
    assert cli("log", "--status", "unfinished").stdout.count("\tcrash\t") == 8


@pytest.mark.skipif(sys.platform != "linux", reason="/proc is the folder that not even root can write")
def test_the_default_log_leaves_an_unwritable_folder(cli, samples):
    assert cli("call", "calculate", "expression=1", cwd="/proc").returncode == 0
    assert len(audit_lines(Path(os.environ["XDG_STATE_HOME"], "toolhost/tool_calls.log"))) == 1
    assert "calculate" in cli("log", cwd="/proc").stdout


def test_the_log_can_go_to_standard_error(cli, samples):
    done = cli("call", "calculate", "expression=1", env={"TOOLHOST_LOG": "-"})
    assert json.loads(done.stderr)["source"] == "cli"
    assert "--file" in cli("log", env={"TOOLHOST_LOG": "-"}).stderr


def test_log_filters_counts_and_reads_past_torn_lines(cli, write):
    assert "No calls yet" in cli("log").stderr
    lines = [
        json.dumps(
            {"v": 1, "event": "tool_call", "timestamp": f"2020-01-{n:02}T00:00:00Z", "call_id": str(n), "arguments": {}}
            | {"tool": "a" if n <= 20 else "b", "status": "timeout" if n % 4 == 0 else "ok", "duration_ms": n}
        )
        for n in range(1, 23)
    ]
    write("tool_calls.log", "\n".join([lines[0], '{"v":1,"ev', "", "[]", *lines[1:]]))

    def ids(*options):
        return [int(json.loads(line)["call_id"]) for line in cli("log", "--json", *options).stdout.splitlines()]

    assert ids("--tool", "b") == [21, 22]
    assert ids("--status", "error", "--since", "2020-01-08", "--until", "2020-01-16T03:00+03:00") == [8, 12]
    assert ids("-n", "1") == [22]
    assert ids("--since", "2h") == []
    done = cli("log", "--stats", "--json")
    assert json.loads(done.stdout)[0] == {
        "tool": "a",
        "calls": 20,
        "errors": 5,
        "error_rate": 0.25,
        "p50_ms": 10,
        "p95_ms": 19,
        "refusals": 0,
        "waits": 0,
    }
    assert "skipped 2 torn or unreadable line(s), the first at line 2" in done.stderr
    assert cli("log", "--stats").stdout.splitlines()[0] == "a\t20\t5\t25.0%\t10\t19\t0\t0"
    assert cli("log", "--since", "yesterday").returncode == 2
