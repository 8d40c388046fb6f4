"""A tool that is called through tool_search's `call_tool` meets the other plugins as it would by its own name."""

import asyncio
import json
from pathlib import Path

import pytest
from mcp import Client, types

from toolhost import Host, tool
from toolhost.testing import audit_lines
from toolhost_approvals import Approvals
from toolhost_mcp_bridge.serving.server import build_server

DEFER = '\n[plugins.tool_search]\ndefer = ["bank_*"]\n'
PAY = {"name": "bank_pay", "arguments": json.dumps({"amount": 5})}


@pytest.fixture
def paid():
    return []


@pytest.fixture
def configured(paid):
    @tool
    def bank_pay(amount: int) -> int:
        """Pay money."""
        paid.append(amount)
        return amount

    @tool(read_only=True)
    def bank_balance() -> int:
        """Count money."""
        return 1

    def configured(text=""):
        Path("my.toml").write_text(f'allow = ["bank_*"]\n{text}{DEFER}')
        return Host.from_plugins("my.toml", tools=[bank_pay, bank_balance])

    return configured


def test_a_rule_about_the_found_tool_holds(configured):
    rule = '[[plugins.policy.rules]]\ntools = ["bank_pay"]\nwhen = "arguments.amount > 1"\nthen = "deny"'
    with configured(f'require = ["policy"]\nauto_approve = ["*"]\n{rule}') as host:
        assert host.dispatch("call_tool", PAY).error.code == "denied"


def test_the_queue_holds_the_found_tool_and_runs_it_once_for_a_key(configured, paid):
    with configured('approver = "approvals"') as host:
        queue, ticket = Approvals(host), host.dispatch("call_tool", PAY, idempotency_key="k").meta["approval"]
        assert [request.tool for request in queue.list()] == ["bank_pay"]
        queue.approve(ticket, by="bob")
        assert [host.dispatch("call_tool", PAY, idempotency_key="k").value for _ in range(2)] == [5, 5]
    assert paid == [5]


@pytest.mark.parametrize("era", ["legacy", "2026-07-28"])
def test_an_mcp_client_searches_within_its_allowlist_and_is_asked_once(configured, paid, era):
    questions = []

    async def elicit(context, params):
        questions.append(params.message.split()[0])
        return types.ElicitResult(action="accept", content={})

    async def main(host):
        server = build_server(host.scoped(allow=["bank_pay"]))
        async with Client(server, mode=era, elicitation_callback=elicit) as client:
            assert [listed.name for listed in (await client.list_tools()).tools] == ["search_tools", "call_tool"]
            found = (await client.call_tool("search_tools", {"query": "money"})).structured_content["tools"]
            assert [entry["name"] for entry in found] == ["bank_pay"]
            assert (await client.call_tool("call_tool", {"name": "bank_balance"})).is_error
            assert (await client.call_tool("call_tool", PAY)).structured_content == {"result": 5}

    with configured() as host:
        asyncio.run(main(host))
    assert questions == ["bank_pay"]
    assert paid == [5]
    assert audit_lines(host)[-1]["forwarded_by"] == "call_tool"


def test_a_rule_for_the_calling_tool_is_a_warning(cli, write):
    rule = '[[plugins.policy.rules]]\ntools = ["call_tool"]\nthen = "deny"\nreason = "No"\n'
    write("toolhost.toml", 'require = ["policy"]\nplugins.tool_search.defer = ["send_*"]\n' + rule)
    assert "the pattern call_tool matches only call_tool, whose calls count as" in cli("list").stderr


def test_eval_refuses_a_case_for_a_deferred_tool(cli, write):
    write("toolhost.toml", 'plugins.tool_search.defer = ["calculate"]')
    write("cases.jsonl", '{"question": "1 + 1?", "tool": "calculate", "arguments": {"expression": "1 + 1"}}')
    done = cli("eval", "cases.jsonl")
    assert done.returncode == 2
    assert "another tool stands for calculate" in done.stderr
