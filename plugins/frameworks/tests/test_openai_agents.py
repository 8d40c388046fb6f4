"""What is particular to the OpenAI Agents SDK."""

import asyncio
import json
from dataclasses import replace

import pytest

from toolhost import Host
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


def take_turn(source, host, memory, *calls):
    """Run a reply that makes some calls, each a tool and an id. Give the session of the last to end."""
    from agents.testing import ScriptedModel, assistant_message, function_call

    from toolhost_frameworks.openai_agents import tools

    reply = [function_call(name, {}, call_id=id) for name, id in calls]
    model = ScriptedModel([reply, [assistant_message("Done")]])
    agent, settings = (
        agents.Agent("desk", model=model, tools=tools(source, host=host)),
        agents.RunConfig(tracing_disabled=True),
    )
    asyncio.run(agents.Runner.run(agent, "Hello", session=memory, run_config=settings))
    return audit_lines(host)[-1]["session"]


@pytest.mark.parametrize("start", ["call_3f9a1c07be5", "D681PevK"])
def test_a_conversation_is_one_session(framework, shop, start):
    host, chat = shop.open(), agents.SQLiteSession("chat")
    first, second, other = (
        take_turn(host, host, memory, ("my_orders", f"{start}{n}")) for n, memory in enumerate([chat, chat, None])
    )
    assert first == second != other


@pytest.mark.parametrize("id", ["call_0", "functions.my_orders:0", "toolcall1", "tc1"])
def test_conversations_with_numbered_calls_share_no_session(framework, shop, id):
    host = shop.open()
    assert take_turn(host, host, None, ("my_orders", id)) != take_turn(host, host, None, ("my_orders", id))


@pytest.mark.parametrize("going_on", ["previous_response_id", "conversation_id"])
@pytest.mark.parametrize("id", ["call_", "call_3f9a1c07be5"])
def test_a_rule_remembers_a_turn_that_the_provider_keeps(framework, write, going_on, id):
    from agents.testing import ScriptedModel, assistant_message, function_call

    from toolhost_frameworks.openai_agents import tools

    write(
        "toolhost.toml",
        """
        require = ["policy"]
        auto_approve = ["send_email"]
        [[plugins.policy.rules]]
        tools = ["send_email"]
        remember = ["get_weather"]
        when = "size(history) > 0"
        then = "ask"
        """,
    )

    def pauses(host, name, arguments, number, **options):
        model = ScriptedModel([[function_call(name, arguments, call_id=f"{id}{number}")], [assistant_message("Done")]])
        agent, settings = agents.Agent("desk", model=model, tools=tools(host)), agents.RunConfig(tracing_disabled=True)
        return len(asyncio.run(agents.Runner.run(agent, "Hello", run_config=settings, **options)).interruptions)

    mail = {"to": "ann@example.com", "subject": "Hi", "body": "Hi"}
    with Host.from_plugins() as host:
        assert pauses(host, "send_email", mail, 0) == pauses(host, "get_weather", {"city": "Oslo"}, 1) == 0
        assert pauses(host, "send_email", mail, 2, **{going_on: "earlier"}) == 1


def test_a_session_outlasts_a_change_of_view(framework, shop):
    host, chat = shop.open(), agents.SQLiteSession("chat")
    first = take_turn(host, host, chat, ("my_orders", "call_3f9a1c07be51"))
    assert take_turn(host.scoped(allow=["echo"]), host, chat, ("echo", "call_3f9a1c07be52")) == first


def test_a_session_does_not_depend_on_which_view_comes_first(framework, shop):
    async def view(context):
        if getattr(agents.get_current_span().span_data, "name", None) == "my_orders":
            await asyncio.sleep(0.02)
        return host

    host, chat = shop.open(), agents.SQLiteSession("chat")
    first = take_turn(view, host, chat, ("my_orders", "call_3f9a1c07be51"), ("echo", "call_3f9a1c07be52"))
    assert take_turn(view, host, chat, ("echo", "call_3f9a1c07be53")) == first
