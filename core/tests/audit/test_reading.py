"""`read_log`, and `toolhost log` with `--where` and `--follow`."""

import json
import os
import signal
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolhost import ConfigError, Tool, ToolhostError, read_log
from toolhost._audit.file import LogFile
from toolhost._audit.reader import LogReader


def line(call_id, **fields):
    common = {"v": 1, "event": "tool_call", "timestamp": "2020-01-01T00:00:00Z", "tool": "a", "status": "ok"}
    return json.dumps({**common, "call_id": call_id, "duration_ms": 1, "arguments": {}, **fields})


def call_ids(events):
    return [event["call_id"] for event in events]


def test_read_log_gives_the_calls_or_every_event(make_host):
    host = make_host([Tool("change", "", lambda: 1)], auto_approve="*")
    assert list(read_log(host.log_path)) == []
    result = host.dispatch("change")
    with host.log_path.open("a") as file:
        file.write('{"torn\n{"v":1,"event":"later","timestamp":"2030-01-01T00:00:00Z"}\n')
    assert call_ids(read_log(str(host.log_path))) == [result.call_id]
    assert [event["event"] for event in read_log(host.log_path, None)] == ["tool_started", "tool_call", "later"]


def test_read_log_says_why_it_cannot_read(make_host):
    with pytest.raises(ConfigError, match="standard error"):
        list(read_log(make_host(log="-").log_path))
    with pytest.raises(ToolhostError, match="Is a directory"):
        list(read_log("."))


def test_read_log_follows():
    log = LogFile("calls.log").limited(1, 5)
    log.msg(line(1))
    with closing(read_log("calls.log", follow=True)) as events:
        assert next(events)["call_id"] == 1
        log.msg(line(2))
        assert next(events)["call_id"] == 2


@given(st.lists(st.integers(0, 5), max_size=12))
def test_a_reader_gets_each_line_once_and_in_order_whenever_the_log_rotates(tmp_path_factory, bursts):
    path = tmp_path_factory.mktemp("log") / "calls.log"
    log, written, read = LogFile(path).limited(400, 100), 0, []
    with closing(LogReader([path], follow=True)) as reader:
        events = reader.read()
        for burst in bursts:
            for _ in range(burst):
                log.msg(line(written))
                written += 1
            if event := next(events, None):
                read.append(event)
            else:
                events = reader.read()
        read += [*events, *reader.read()]
    assert call_ids(read) == list(range(written))


def test_following_waits_for_a_lines_end_and_survives_outside_rotation():
    path, log = Path("calls.log"), LogFile("calls.log")
    with closing(LogReader([path], follow=True)) as reader:
        assert list(reader.read()) == []
        with path.open("a") as file:
            print(line(1)[:20], end="", file=file, flush=True)
            assert list(reader.read()) == []
            print(line(1)[20:], file=file, flush=True)
        assert call_ids(reader.read()) == [1]
        log.msg(line(2))
        path.rename("calls.log.1")
        assert call_ids(reader.read()) == [2]
        log.msg(line(3000))
        assert call_ids(reader.read()) == [3000]
        os.truncate(path, 0)
        log.msg(line(4))
        assert call_ids(reader.read()) == [4]
        assert reader.torn == 0


def test_the_command_follows_from_the_last_calls_until_interrupted():
    log = LogFile("tool_calls.log").limited(1, 100)
    for number in (1, 2):
        log.msg(line(number, caller="alice"))
    command = [sys.executable, "-m", "toolhost", "log", "--follow", "-n", "1", "--json", "--where", "caller=alice"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.PIPE, text=True) as follower:
        try:
            assert json.loads(follower.stdout.readline())["call_id"] == 2
            for number, caller in [(3, "alice"), (4, "bob"), (5, "alice")]:
                log.msg(line(number, caller=caller))
            assert [json.loads(follower.stdout.readline())["call_id"] for _ in range(2)] == [3, 5]
        finally:
            follower.send_signal(signal.SIGTERM)
        assert "Traceback" not in follower.stderr.read()


@pytest.fixture
def calls(write):
    lines = [
        line(1, caller="alice", approved_by="bob", arguments={"n": 1, "q": "a=b"}),
        line(2, caller="alice2", arguments={"n": "1"}, **{"trace.id": "t"}),
        line(3, arguments={"n": True}),
        line(4, caller="x\ty", arguments="(unreadable str)"),
    ]
    write("tool_calls.log", "\n".join(lines))


@pytest.mark.parametrize(
    ("conditions", "expected"),
    [
        (["caller=alice"], [1]),
        (["caller=null"], [3]),
        (["arguments.n=1"], [1, 2]),
        (["arguments.n=true"], [3]),
        (["arguments.q=a=b"], [1]),
        (["arguments.n=1", "trace.id=t"], [2]),
    ],
)
def test_where_selects_by_any_field(calls, cli, conditions, expected):
    done = cli("log", "--json", *(f"--where={condition}" for condition in conditions))
    assert call_ids(map(json.loads, done.stdout.splitlines())) == expected


def test_a_field_that_no_call_has_is_named(calls, cli):
    warnings = cli("log", "--where=calller=alice", "--where=caller=nobody").stderr
    assert "has a field calller;" in warnings
    assert "has a field caller;" not in warnings


def test_the_caller_and_the_approver_follow_the_five_columns(calls, cli):
    extra = [row.split("\t")[5:] for row in cli("log").stdout.splitlines()]
    assert extra == [["caller=alice", "approved_by=bob"], ["caller=alice2"], [], ["caller=x\\ty"]]


@pytest.mark.parametrize(
    ("options", "words"),
    [
        (["--where", "caller"], "give FIELD=VALUE"),
        (["--follow", "--stats"], "can't go with --stats"),
        (["--file", "gone.log"], "can't read gone.log"),
    ],
)
def test_wrong_options_are_explained(cli, options, words):
    done = cli("log", *options)
    assert done.returncode != 0
    assert words in done.stderr


def test_a_duration_that_no_float_holds_marks_a_torn_line(write):
    log = write("calls.log", f"{line('a', duration_ms=10**400)}\n{line('b')}\n")
    assert [event["call_id"] for event in read_log(log)] == ["b"]


@pytest.mark.parametrize(("pattern", "expected"), [("orders", [1, 2]), ("my_*", [2]), ("shop:orders", [2])])
def test_a_tool_is_matched_as_allow_matches_it(write, cli, pattern, expected):
    renamed = line(2, tool="my_orders", original_name="orders", plugin="shop")
    write("tool_calls.log", "\n".join([line(1, tool="orders"), renamed, line(3)]))
    assert call_ids(map(json.loads, cli("log", "--json", "--tool", pattern).stdout.splitlines())) == expected
