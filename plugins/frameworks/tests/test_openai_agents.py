"""What is particular to the OpenAI Agents SDK."""

import asyncio
import json
from dataclasses import replace

import pytest

from toolhost.testing import audit_lines

agents = pytest.importorskip("agents", reason="needs openai-agents: uv sync --group frameworks")
pytestmark = pytest.mark.parametrize("framework", ["openai_agents-async"], indirect=True)


@pytest.mark.parametrize("text", ['{"amount": ', "[1]", '{"amount": NaN}', ""])
def test_text_that_the_sdk_cannot_read_is_refused_with_no_pause(framework, shop, text):
    host = shop.open()
    assert framework.start(host, ("refund", text)).told[0].text == host.check("refund", text).text
    assert [line["status"] for line in audit_lines(host)] == ["invalid_arguments"]


def test_no_text_at_all_is_no_arguments(framework, shop):
    assert framework.start(shop.open(), ("my_orders", "")).told[0].text == '["tea"]'


TWICE_ENCODED = json.dumps('{"amount": 200}')


@pytest.mark.parametrize("name", ["refund", "tip"])
def test_text_that_only_the_gate_can_read_pauses_with_its_ticket(framework, shop, name):
    host = shop.open(queue="approver")
    run = framework.start(host, (name, TWICE_ENCODED))
    assert run.pauses[0]["arguments"]["amount"] == 200
    pytest.importorskip("toolhost_approvals").Approvals(host).approve(run.pauses[0]["ticket"], by="carol")
    framework.resume(host, run)
    assert shop.ran == [200]


def test_no_text_at_all_pauses_as_no_arguments(framework, shop):
    run = framework.start(shop.open(auto_approve=[]), ("tip_then_refund", ""))
    assert run.pauses[0]["arguments"] == {}


@pytest.mark.parametrize("in_spans", [True, False])
def test_text_that_only_the_gate_can_read_is_approved_for_one_caller(framework, shop, in_spans):
    run = framework.start(shop.open(), ("refund", TWICE_ENCODED), trace_include_sensitive_data=in_spans)
    with pytest.raises(Exception, match="paused for the caller 'alice'"):
        framework.resume(shop.open(), run, user="bob")
    assert shop.ran == []
    framework.resume(shop.open(), run)
    assert shop.ran == [200]


def test_a_run_that_hides_its_data_from_spans_pauses_all_the_same(framework, shop):
    run = framework.start(shop.open(), ("tip", {"amount": 200}), trace_include_sensitive_data=False)
    assert run.pauses[0]["reason"] == "over 100"


def test_a_run_is_offered_what_its_view_allows(framework, shop):
    from toolhost_frameworks.openai_agents import tools

    async def narrow(context):
        return host.scoped(allow=["quote"])

    host = shop.open()
    offered = asyncio.run(
        agents.Agent("shop", tools=tools(narrow, host=host)).get_all_tools(agents.RunContextWrapper(None))
    )
    assert [tool.name for tool in offered] == ["quote"]


def test_the_sdks_guardrail_comes_before_the_tool(framework, shop):
    guardrail = agents.ToolInputGuardrail(lambda data: agents.ToolGuardrailFunctionOutput.reject_content("not today"))
    host = shop.open()
    run = framework.start(
        host, ("tip", {"amount": 1}), change=lambda tool: replace(tool, tool_input_guardrails=[guardrail])
    )
    assert run.told[0].text == "not today"
    assert shop.ran == []
    assert [line["status"] for line in audit_lines(host)] == ["cancelled"]


def test_a_run_that_is_resumed_with_no_answer_keeps_its_ticket(framework, shop):
    host = shop.open(queue="approver")
    first = framework.start(host, ("refund", {"amount": 5}))
    second = framework.resume(shop.open(queue="approver"), first, None)
    assert second.pauses == first.pauses
    pytest.importorskip("toolhost_approvals").Approvals(host).approve(first.pauses[0]["ticket"], by="carol")
    assert framework.resume(shop.open(queue="approver"), second).told[0].text == '{"refunded":5}'
    assert shop.keys == [first.pauses[0]["idempotency_key"]]


def test_a_saved_state_gives_its_pause(framework, shop):
    from toolhost_frameworks.openai_agents import pause, tools

    run = framework.start(shop.open(queue="approver"), ("refund", {"amount": 5}))
    state = asyncio.run(agents.RunState.from_string(agents.Agent("shop", tools=tools(shop.open())), run.saved))
    assert [pause(state, interruption) for interruption in state.get_interruptions()] == run.pauses


@pytest.mark.parametrize(("first", "ran"), [(5, [5, 6]), (200, [6, 200, 300])])
def test_always_approve_answers_only_the_rule_that_was_shown(framework, shop, first, ran):
    run = framework.start(shop.open(), ("refund", {"amount": first}))
    later = [("refund", {"amount": 6}), ("refund", {"amount": 300})]
    framework.resume(shop.open(), run, always_approve=True, then=later)
    assert sorted(shop.ran) == ran


def test_always_approve_of_a_forwarded_call_approves_no_other_tool(framework, shop):
    host = shop.open(defer="*", auto_approve=[])
    run = framework.start(host, ("call_tool", {"name": "tip", "arguments": {"amount": 1}}))
    later = [("call_tool", {"name": "refund", "arguments": {"amount": 5}})]
    done = framework.resume(host, run, always_approve=True, then=later)
    assert "refund needs an approval of its own" in done.told[1].text
    assert shop.ran == [1]


def test_if_the_sdk_stops_keeping_notes_no_call_runs(framework, shop, monkeypatch):
    monkeypatch.setattr(agents.RunContextWrapper, "reject_tool", lambda *args, **options: None)
    with pytest.raises(Exception, match="can't pause safely"):
        framework.start(shop.open(), ("tip", {"amount": 1}))
    assert shop.ran == []


@pytest.fixture
def wary(shop):
    """A host that asks about a tip once the orders were read."""
    rule = {"tools": ["tip"], "remember": ["my_orders"], "when": "size(history) > 0", "then": "ask"}
    pytest.importorskip("toolhost_policy")
    return shop.open(plugin="policy", require=["policy"], settings={"rules": [rule]})


def test_a_rule_that_remembers_refuses_a_turn_of_an_unnamed_conversation(framework, shop, wary):
    framework.start(wary, ("my_orders", {}))
    assert "scoped(session=...)" in framework.start(wary, ("tip", {"amount": 1})).told[0].text
    assert shop.ran == []


def test_a_rule_remembers_the_earlier_turns_of_a_named_conversation(framework, wary):
    framework.start(wary.scoped(session="one"), ("my_orders", {}))
    runs = [framework.start(wary.scoped(session=name), ("tip", {"amount": 1})) for name in ("one", "other")]
    assert [len(run.pauses) for run in runs] == [1, 0]
