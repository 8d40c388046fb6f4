"""Real processes that race and are killed. TOOLHOST_TEST_FULL=1, as in CI, gives the full sizes."""

import os
import random
import runpy
import subprocess
import sys
import time
from collections import Counter
from pathlib import Path

import pytest

from toolhost_approvals import Approvals

WORKER = Path(__file__).with_name("worker.py")
PROCESSES, APPROVALS, KILLS = (8, 200, 24) if os.environ.get("TOOLHOST_TEST_FULL") else (3, 15, 3)


@pytest.fixture
def host(store):
    with runpy.run_path(str(WORKER))["open_host"](store) as host:
        yield host


@pytest.fixture
def start(store):
    started = []

    def start(role, count, processes):
        command = [sys.executable, WORKER, role, store, str(count)]
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
        new = [subprocess.Popen([*command, str(len(started) + seed)], **pipes) for seed in range(processes)]
        started.extend(new)
        for process in new:
            assert process.stdout.readline() == b"ready\n"
        for process in new:
            os.write(process.stdin.fileno(), b"\n")
        return new

    yield start
    for process in started:
        process.kill()
        process.communicate()


def lines(file):
    return [line.split() for line in Path(file).read_text().splitlines()] if Path(file).exists() else []


def runs():
    return Counter(int(number) for (number,) in lines("runs"))


def test_processes_race_for_each_approval_and_it_runs_exactly_once(host, start):
    queue, alice = Approvals(host), host.scoped(caller="alice")
    tickets = [alice.dispatch("refund", {"number": number}).meta["approval"] for number in range(APPROVALS)]
    for ticket in tickets:
        queue.approve(ticket, by="bob")
    Path("tickets").write_text(" ".join(tickets))
    assert [process.wait(300) for process in start("race", APPROVALS, PROCESSES)] == [0] * PROCESSES
    assert runs() == Counter(range(APPROVALS))
    answers = lines("answers")
    assert len(answers) == PROCESSES * APPROVALS
    assert Counter(int(number) for number, code, _ in answers if code == "ok") == runs()
    assert [answer for answer in answers if answer[2] == "True"] == []  # Nobody found the store too busy.


def test_with_kills_at_random_moments_nothing_runs_twice_and_no_decision_is_lost(host, start):
    chance, count = random.Random(14), APPROVALS * 3
    for _ in range(KILLS // 3):
        for process in start("work", count, 3):
            time.sleep(chance.uniform(0.05, 0.3))
            assert process.poll() is None
            process.kill()
            process.wait()
    queue, alice, ran = Approvals(host), host.scoped(caller="alice"), runs()
    assert set(ran.values()) == {1}
    for ticket, decision in lines("decisions"):
        request = queue.show(ticket)
        assert request.decided_by == "bob"
        assert (request.status == "denied") == (decision == "denied")

    def repeat(request):
        number = request.arguments["number"]
        return alice.dispatch(request.tool, request.arguments, idempotency_key=f"key-{number}")

    for request in queue.list():
        assert request.status != "running"
        if request.status == "unknown":
            assert repeat(request).error.code == "outcome_unknown"
            queue.settle(request.id, ran=request.arguments["number"] in ran, by="bob")
    assert runs() == ran
    allowed = [request for request in queue.history() if request.status not in ("pending", "denied")]
    for request in allowed:
        repeat(request)
    assert runs() == Counter(request.arguments["number"] for request in allowed)
    assert set(runs().values()) == {1}


def test_a_process_that_dies_in_mid_call_leaves_an_unknown_outcome_at_once(make_shop, store, write, cli):
    write("toolhost.toml", f"auto_approve = ['pay']\n[plugins.approvals]\nstore = '{store}'")
    source = "import os, toolhost\n@toolhost.tool\ndef pay():\n    os.kill(os.getpid(), 9)"
    command = ["--config", "toolhost.toml", "--load", write("pay.py", source), "call", "pay", "--idempotency-key", "k"]
    assert cli(*command).returncode == -9
    assert "outcome unknown: an earlier call of pay" in cli(*command).stderr
    assert [request.status for request in make_shop(settings={"store": store}).queue.list()] == ["unknown"]


def test_a_worker_that_is_killed_in_mid_call_leaves_an_unknown_outcome(make_shop, write, cli):
    write("toolhost.toml", "auto_approve = ['pay']\n[plugins.approvals]\nstore = 'toolhost.db'")
    source = "import os, toolhost\n@toolhost.tool(isolate=True)\ndef pay():\n    os.kill(os.getpid(), 9)"
    cli("--config", "toolhost.toml", "--load", write("pay.py", source), "call", "pay", "--idempotency-key", "k")
    assert [request.status for request in make_shop().queue.list()] == ["unknown"]
