"""What is particular to pydantic-ai."""

import asyncio

import pytest

from toolhost.testing import audit_lines

pytest.importorskip("pydantic_ai", reason="needs pydantic-ai: uv sync --group frameworks")
pytestmark = pytest.mark.parametrize("framework", ["pydantic_ai-async"], indirect=True)


@pytest.mark.parametrize("text", ['{"limit": ', "[1]", '{"limit": NaN}'])
def test_the_gate_judges_the_models_own_text(framework, shop, text):
    host = shop.open()
    assert framework.start(host, ("my_orders", text)).told[0].text == host.check("my_orders", text).error.message
    assert [line["status"] for line in audit_lines(host)] == ["invalid_arguments"]


def test_text_is_approved_and_is_no_edit(framework, shop):
    host = shop.open()
    assert framework.resume(host, framework.start(host, ("refund", '{"amount": "5"}'))).told[0].text == '{"refunded":5}'


def test_a_run_is_offered_what_its_view_allows(framework, shop):
    assert framework.start(shop.open().scoped(allow=["quote"]), ("quote", {"amount": 1})).offered == ["quote"]


def test_a_renamed_tool_keeps_its_key(framework, shop):
    def wrap(toolset):
        return toolset.prefixed("shop")

    run = framework.start(shop.open(), ("shop_refund", {"amount": 5}), wrap=wrap)
    framework.resume(shop.open(), run, wrap=wrap)
    assert shop.keys == [run.pauses[0]["idempotency_key"]]


def test_an_edit_in_the_agents_own_pause_holds(framework, shop):
    def wrap(toolset):
        return toolset.approval_required()

    run = framework.start(shop.open(), ("tip", {"amount": 5}), wrap=wrap)
    framework.resume(shop.open(), run, edit={"amount": 4}, wrap=wrap)
    assert shop.ran == [4]


def test_refusals_past_the_retry_budget_still_reach_the_model(framework, shop):
    from pydantic_ai import Agent
    from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
    from pydantic_ai.models.function import FunctionModel

    from toolhost_frameworks.pydantic_ai import toolset

    replies = iter([*(ToolCallPart("quote", {}) for _ in range(4)), TextPart("I give up")])
    agent = Agent(FunctionModel(lambda messages, info: ModelResponse([next(replies)])), toolsets=[toolset(shop.open())])
    assert framework.wait(agent.run_sync, agent.run, "Hello").output == "I give up"


@pytest.mark.parametrize(("name", "ran"), [("refund", [4]), ("tip", [])])
def test_an_edit_of_a_forwarded_call_may_change_only_its_arguments(framework, shop, name, ran):
    host = shop.open(defer="refund")
    run = framework.start(host, ("call_tool", {"name": "refund", "arguments": {"amount": 5}}))
    assert "refund" not in run.offered
    framework.resume(host, run, edit={"name": name, "arguments": {"amount": 4}})
    assert shop.ran == ran


def listed(tools, deps):
    from pydantic_ai import RunContext
    from pydantic_ai.models.test import TestModel
    from pydantic_ai.usage import RunUsage

    found = asyncio.run(tools.get_tools(RunContext(deps=deps, model=TestModel(), usage=RunUsage())))
    return {name: each.tool_def for name, each in found.items()}


def test_one_toolset_lists_each_view_as_it_is_now(framework, shop, make_host):
    from toolhost_frameworks.pydantic_ai import toolset

    host, tools = shop.open(), toolset(lambda ctx: ctx.deps)
    changed = make_host([host.tools["quote"].replace(description="Quote anew.")])
    assert "refund" in listed(tools, host)
    assert list(listed(tools, host.scoped(allow=["quote"]))) == ["quote"]
    assert listed(tools, changed)["quote"].description == "Quote anew."


def test_a_schema_that_one_run_edits_is_not_the_next_runs(framework, shop):
    from toolhost_frameworks.pydantic_ai import toolset

    tools = toolset(shop.open())
    listed(tools, None)["quote"].parameters_json_schema["properties"].clear()
    assert "amount" in listed(tools, None)["quote"].parameters_json_schema["properties"]
