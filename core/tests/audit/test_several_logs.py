"""`toolhost log` with several files, and its statistics."""

import json
import subprocess
import sys

import pytest

from toolhost._audit.file import LogFile
from toolhost._audit.rotation import kept_files
from toolhost.plumbing import CallStats

BOTH = ["--file", "a.log", "--file", "b.log"]


def line(second, zone="00:00", **fields):
    timestamp = f"2020-01-01T{zone}:{second:02}+{zone}"
    common = {"event": "tool_call", "tool": "a", "status": "ok", "duration_ms": 1}
    return json.dumps({**common, "timestamp": timestamp, "call_id": second, **fields})


def call_ids(done):
    return [json.loads(row)["call_id"] for row in done.stdout.splitlines()]


@pytest.fixture
def logs(write):
    write("a.log", f"{line(1)}\n{line(3, tool='b')}\n{line(5)}\n")
    write("b.log", f"{line(2, '03:00')}\ntorn\n{line(4, tool='b')}\n")


@pytest.mark.parametrize(
    ("options", "expected"),
    [
        ([], [1, 2, 3, 4, 5]),
        (["--last", "2"], [4, 5]),
        (["--tool", "b"], [3, 4]),
        (["--file", "./a.log"], [1, 2, 3, 4, 5]),
    ],
)
def test_several_files_are_read_in_order_of_time(logs, cli, options, expected):
    assert call_ids(cli("log", "--json", *BOTH, *options)) == expected


def test_statistics_cover_every_file(logs, cli):
    rows = json.loads(cli("log", "--json", "--stats", *BOTH).stdout)
    assert {row["tool"]: row["calls"] for row in rows} == {"a": 3, "b": 2}


def test_a_torn_line_is_named_with_its_file(logs, cli):
    assert "line 2 of b.log" in cli("log", *BOTH).stderr


def test_one_missing_file_is_an_error(logs, cli):
    done = cli("log", "--file", "gone.log", *BOTH)
    assert (done.returncode, done.stdout) == (1, "")


def test_a_kept_file_that_is_named_beside_its_log_counts_once(cli):
    log = LogFile("a.log").limited(1, 5)
    for second in (1, 2, 3):
        log.msg(line(second))
    assert call_ids(cli("log", "--json", "--file", kept_files(log.path)[0], "--file", "a.log")) == [1, 2, 3]


def test_every_file_is_followed(logs):
    command = [sys.executable, "-m", "toolhost", "log", "--follow", "-n", "1", "--json", *BOTH]
    with subprocess.Popen(command, stdout=subprocess.PIPE, text=True) as follower:
        try:
            assert json.loads(follower.stdout.readline())["call_id"] == 5
            for second, name in [(6, "b.log"), (7, "a.log")]:
                LogFile(name).msg(line(second))
                assert json.loads(follower.stdout.readline())["call_id"] == second
        finally:
            follower.terminate()


def test_only_a_failure_counts_as_an_error(cli, write):
    statuses = ["ok", "timeout", "denied", "invalid_arguments", "approval_pending", "unknown_tool"]
    write("tool_calls.log", "\n".join(line(1, status=status) for status in statuses))
    rows = json.loads(cli("log", "--json", "--stats").stdout)
    keys = ("tool", "calls", "errors", "refusals", "waits", "error_rate")
    assert [[row[key] for key in keys] for row in rows] == [["(unknown tools)", 1, 0, 1, 0, 0], ["a", 5, 1, 2, 1, 0.2]]


def test_percentiles_hold_through_merging():
    first, second = CallStats(), CallStats()
    for number in range(1, 10_001):
        (first if number % 3 else second).add({"status": "ok", "duration_ms": number})
    second.merge(first)
    assert [second.percentile(50), second.percentile(95)] == [5000, 9500]
