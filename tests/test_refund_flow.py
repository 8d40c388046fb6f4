"""Policy and approvals together: a refund over 100 waits for a manager and runs once, however it is called."""

import asyncio
import json
import os
import re
import subprocess
import sys
from contextlib import ExitStack
from itertools import cycle
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters

from toolhost import Host, read_log, tool
from toolhost_agent import ApprovalPending, ask, resume
from toolhost_agent.models.script import ScriptedModel
from toolhost_approvals import Approvals

CONFIG = """
require = ["policy", "approvals"]
approver = "approvals"
auto_approve = ["refund"]

[[plugins.policy.rules]]
tools = ["refund"]
when = "arguments.amount > 100"
then = "ask"
reason = "Refunds over 100 need a manager"
"""
REDACTION = """
[[plugins.policy.redact]]
tools = ["refund"]
patterns = ["email"]
"""
TOOLS = '''
from toolhost import tool

@tool
def refund(amount: int) -> dict:
    """Pay money back."""
    with open("paid", "a") as paid:
        print(amount, file=paid)
    return {"refunded": amount, "to": "ann@example.com"}
'''
SERVE = [sys.executable, "-m", "toolhost", "--load", "shop.py", "serve"]


@pytest.fixture(autouse=True)
def shop(workspace, write, start_in_forks):
    write("toolhost.toml", CONFIG)
    write("shop.py", TOOLS)


def paid():
    return Path("paid").read_text().split()


def follow_the_story(refund, approve):
    """`refund(amount, key)` gives what the caller reads."""
    assert "refunded" in refund(50, "small")
    [ticket] = {re.search(r"ticket (\w+)", refund(150, "large"))[1] for _ in range(2)}
    approve(ticket)
    assert paid() == ["50"]
    first = refund(150, "large")
    assert re.search(r'changed.*"amount": ?120', first)
    assert refund(150, "large") == first
    assert paid() == ["50", "120"]
    asked, _, decided, started, *_ = [line for line in read_log("tool_calls.log", None) if line.get("ticket") == ticket]
    assert asked["approval_reason"] == "Refunds over 100 need a manager"
    assert "rule 1" in json.dumps(asked)
    assert decided["approved_by"] == "bob"
    assert started["event"] == "tool_started"


def approve_in_python(ticket):
    with Host.from_plugins() as host:
        Approvals(host).approve(ticket, by="bob", edits={"amount": 120})


def over_mcp(servers, era):
    """Each call is made by a new client, to the next server."""
    turns = cycle(servers)

    async def refund(amount, key):
        async with Client(next(turns), mode=era) as client:
            result = await client.call_tool("refund", {"amount": amount}, meta={"toolhost/idempotency_key": key})
            return result.content[0].text

    return lambda amount, key: asyncio.run(refund(amount, key))


def test_from_the_shell(cli):
    def refund(amount, key):
        done = cli("--load", "shop.py", "call", "refund", f"amount={amount}", "--idempotency-key", key)
        return done.stdout + done.stderr

    follow_the_story(refund, lambda ticket: cli("approvals", "approve", ticket, "--by", "bob", "--set", "amount=120"))


def test_from_python():
    def refund(amount, key):
        with Host.from_plugins(load=["shop.py"]) as host:
            return host.scoped(caller="alice").dispatch("refund", {"amount": amount}, idempotency_key=key).text

    follow_the_story(refund, approve_in_python)


def test_over_stdio_a_request_outlives_its_server():
    refund = over_mcp([StdioServerParameters(command=SERVE[0], args=SERVE[1:], env=dict(os.environ))], "legacy")
    approve_in_python(re.search(r"ticket (\w+)", refund(150, None))[1])
    assert "refunded" in refund(150, None)
    assert paid() == ["120"]


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
def test_over_stateless_replicas(era):
    with ExitStack() as stack:
        command, replicas = [*SERVE, "--http", "--stateless", "--port", "0"], []
        for _ in range(2):
            replicas.append(stack.enter_context(subprocess.Popen(command, stderr=subprocess.PIPE, text=True)))
            stack.callback(replicas[-1].kill)
        urls = [next(filter(None, map(re.compile(r"http://\S+/mcp").search, each.stderr)))[0] for each in replicas]
        follow_the_story(over_mcp(urls, era), approve_in_python)


def refund_once(config):
    Path("toolhost.toml").write_text(config)
    with Host.from_plugins(load=["shop.py"]) as host:
        return host.dispatch("refund", {"amount": 50}, idempotency_key="k")


def test_a_result_is_stored_as_redacted():
    first, again = refund_once(CONFIG + REDACTION), refund_once(CONFIG + REDACTION)
    assert again.text == first.text
    assert "ann@example.com" not in again.text
    stored = b"".join(file.read_bytes() for file in Path().glob("toolhost.db*"))
    assert b"refund" in stored
    assert b"ann@example.com" not in stored
    assert paid() == ["50"]


def test_a_later_redaction_holds_for_a_stored_result():
    assert "ann@example.com" in refund_once(CONFIG).text
    assert "ann@example.com" not in refund_once(CONFIG + REDACTION).text
    assert paid() == ["50"]


LIMIT = """
[[plugins.policy.limits]]
tools = ["refund"]
rate = "1/hour"
"""


def test_a_repeat_is_answered_though_its_rate_limit_is_full():
    Path("toolhost.toml").write_text(CONFIG + LIMIT)
    with Host.from_plugins(load=["shop.py"]) as host:
        results = [host.dispatch("refund", {"amount": 50}, idempotency_key=key) for key in ("k", "k", "another")]
    assert [result.ok for result in results] == [True, True, False]
    assert paid() == ["50"]


def test_a_late_result_is_stored_as_redacted(release, eventually):
    Path("toolhost.toml").write_text(CONFIG + LIMIT + REDACTION)
    late = tool(lambda amount: release.wait(30) and {"to": "ann@example.com"}, name="refund", timeout=0.2)
    with Host.from_plugins(tools=[late]) as host:
        assert host.dispatch("refund", {"amount": 50}, idempotency_key="k").error.code == "timeout"
        release.set()
        eventually(lambda: not Approvals(host).list())
        assert list(host.dispatch("refund", {"amount": 50}, idempotency_key="k").value) == ["to"]
        assert b"ann@example.com" not in b"".join(file.read_bytes() for file in Path().glob("toolhost.db*"))


@pytest.mark.parametrize(("approved", "told", "payments"), [(True, "120", ["50", "120"]), (False, "too much", ["50"])])
def test_an_agents_run_waits_and_another_host_goes_on(write, approved, told, payments):
    calls = [{"name": "refund", "arguments": {"amount": amount}} for amount in (150, 50)]
    script = write("turns.jsonl", json.dumps({"tool_calls": calls}) + '\n{"content": "Done."}')
    with Host.from_plugins(load=["shop.py"]) as host, pytest.raises(ApprovalPending) as paused:
        ask("q", ScriptedModel(script), host=host.scoped(caller="alice"))
    with Host.from_plugins(load=["shop.py"]) as host:
        alice, run_id, [ticket] = host.scoped(caller="alice"), paused.value.run.id, paused.value.run.tickets
        with pytest.raises(ApprovalPending, match=ticket):
            resume(run_id, host=alice)
        if approved:
            approve_in_python(ticket)
        else:
            Approvals(host).deny(ticket, by="bob", reason="too much")
        first, again = resume(run_id, host=alice), resume(run_id, host=alice)
    assert told in first.messages[2]["content"]
    assert again == first
    assert paid() == payments
