"""What was released keeps working. Each folder here holds a release's surface, and files that the release wrote."""

import hashlib
import json
import os
import runpy
import shutil
import sys
from pathlib import Path

import pytest

from toolhost import Host
from toolhost._base.errors import EXIT_STATUS
from toolhost._config.keys import ConfigKeys
from toolhost.testing import audit_lines
from toolhost_agent.evals import read_cases

HERE = Path(__file__).parent
RELEASE = HERE / "3340ea8"
RELEASED = json.loads((RELEASE / "surface.json").read_text(encoding="utf-8"))
POSITIONAL = ("POSITIONAL_ONLY", "POSITIONAL_OR_KEYWORD")


@pytest.fixture
def current():
    return runpy.run_path(str(HERE / "surface.py"))["surface"](ConfigKeys, EXIT_STATUS)


def test_every_name_takes_the_calls_that_it_took(current):
    assert RELEASED["names"].keys() - current["names"].keys() == set()
    for name, before in RELEASED["names"].items():
        if before is not None:
            now = current["names"][name]
            positional = [parameter for parameter in before if parameter[1] in POSITIONAL]
            assert now[: len(positional)] == positional, name
            assert [parameter for parameter in before if parameter not in now] == [], name
            assert [parameter for parameter in now if parameter not in before and len(parameter) < 3] == [], name


@pytest.mark.parametrize("section", ["commands", "keys", "hooks"])
def test_no_command_flag_key_or_hook_is_lost(current, section):
    for name, before in RELEASED[section].items():
        assert set(before) - set(current[section][name]) == set(), name


def test_error_codes_keep_their_exit_status_and_formats_their_names(current):
    assert RELEASED["codes"].items() <= current["codes"].items()
    assert set(RELEASED["formats"]) <= set(current["formats"])


def test_the_shipped_tools_keep_their_arguments_and_result_fields(current):
    for name, before in RELEASED["tools"].items():
        now = current["tools"][name]
        assert now["read_only"] == before["read_only"], name
        assert set(now["required"]) <= set(before["required"]), name
        assert set(before["result"]) - set(now["result"]) == set(), name
        with Host.from_plugins() as host:
            required = {key: examples(key, before["arguments"][key])[0] for key in before["required"]}
            defaults = {key: rules["default"] for key, rules in before["arguments"].items() if "default" in rules}
            assert defaults.items() <= host.check(name, required).value.items(), name
            for key, rules in before["arguments"].items():
                for value in examples(key, rules):
                    assert host.check(name, {**required, key: value}).error is None, (name, key, value)


def examples(key, rules):
    """List values at the edges of what an argument took."""
    if "enum" in rules:
        return rules["enum"]
    if rules.get("format") == "date":
        return ["2026-01-31", None]
    if rules["type"] != "string":
        return [rules["minimum"], rules["maximum"]]
    if key in ("to", "order_id"):
        return ["name@example.com" if key == "to" else "DEMO-1001"]
    return ["x" * rules.get("minLength", 1), "x" * rules.get("maxLength", 1000)]


def test_a_released_log_is_read_whole_and_added_to(cli):
    shutil.copy(RELEASE / "calls.jsonl", "tool_calls.log")
    written = audit_lines("tool_calls.log")
    assert cli("call", "calculate", "expression=1").returncode == 0
    done = cli("log", "--json")
    assert done.stderr == ""
    *old, new = map(json.loads, done.stdout.splitlines())
    assert old == written
    assert written[2].keys() - {"repairs"} <= new.keys()
    assert new["v"] == 1


def test_a_released_configuration_and_trust_record_still_apply(monkeypatch, caplog):
    for name in ("toolhost.toml", "server.py"):
        shutil.copy(RELEASE / name, name)
    monkeypatch.setenv("PATH", f"{Path(sys.executable).parent}{os.pathsep}{os.environ['PATH']}")
    # A record is filed under the folder of the configuration that it belongs to.
    digest = hashlib.sha256(str(Path.cwd().resolve()).encode()).hexdigest()[:16]
    record = Path(os.environ["XDG_DATA_HOME"], "toolhost", "trusted", f"notes-{digest}.json")
    record.parent.mkdir(parents=True)
    shutil.copy(RELEASE / "trusted.json", record)
    with Host.from_plugins() as host:
        assert "the note a" in host.dispatch("notes_read", {"name": "a"}).text
        assert host.dispatch("get_weather", {"city": "Perm"}).error.code == "not_allowed"
        assert host.dispatch("send_email", {"to": "a@example.com", "subject": "Hi", "body": "Text"}).ok
        assert host.log_path == Path("calls.jsonl").absolute()
    assert caplog.text == ""


def test_released_eval_and_script_files_open(cli):
    with Host.from_plugins() as host:
        assert len(read_cases([RELEASE / "evals.jsonl"], host)) == 6
    assert cli("ask", "--script", RELEASE / "script.jsonl").stdout.startswith("The weather call ran.")


def test_a_released_run_resumes_without_repeating_its_write(cli, monkeypatch):
    monkeypatch.setenv("TOOLHOST_RUN_KEY", "a-key-for-the-released-sample-run-only")
    shutil.copytree(HERE / "aa76094/runs", "agent_runs")
    [saved] = Path("agent_runs").iterdir()
    saved.touch()  # An old file would be pruned.
    Path("toolhost.toml").write_text("require = ['approvals']\napprover = 'approvals'\nauto_approve = ['send_email']")
    send = {"name": "send_email", "arguments": {"to": "ann@example.com", "subject": "Hi", "body": "Hello"}}
    turns = [{"tool_calls": [send]}, {"tool_calls": [send]}, {"content": "Sent."}]
    Path("again.jsonl").write_text("\n".join(map(json.dumps, turns)))
    run = json.loads(cli("ask", "--resume", saved.name.partition(".")[0], "--script", "again.jsonl", "--json").stdout)
    assert run["answer"] == "Sent."
    assert [call["status"] for call in run["calls"]] == ["approval_pending", "ok"]
