"""What is particular to LangChain and LangGraph."""

import asyncio
import json
from contextlib import closing

import pytest

from toolhost import ConfigError
from toolhost.testing import audit_lines

pytest.importorskip("langchain", reason="needs langchain: uv sync --group frameworks")

from langchain_core.callbacks import BaseCallbackHandler
from langchain_core.messages import AIMessage, HumanMessage, RemoveMessage
from langgraph.checkpoint.memory import InMemorySaver
from langgraph.func import entrypoint, task
from langgraph.graph import START, MessagesState, StateGraph
from langgraph.prebuilt import ToolNode
from langgraph.types import Command, RetryPolicy, interrupt

from toolhost_frameworks.langchain import tools

one_node = pytest.mark.parametrize("framework", ["tool_node-sync", "tool_node-async"], indirect=True)
any_graph = pytest.mark.parametrize("framework", ["create_agent-async", "tool_node-sync"], indirect=True)
THREAD = {"configurable": {"thread_id": 1}}


def by_name(*args, **options):
    return {tool.name: tool for tool in tools(*args, **options)}


def graph_of(node, checkpointer):
    return StateGraph(MessagesState).add_node("node", node).add_edge(START, "node").compile(checkpointer=checkpointer)


@one_node
def test_an_answer_goes_to_the_call_that_was_shown(framework, shop):
    run = framework.start(shop.open(), *(("refund", {"amount": amount}) for amount in (1, 2, 3, 4)))
    approved = []
    for answer in (False, True, False, True):
        approved += [run.pauses[0]["arguments"]["amount"]] if answer else []
        run = framework.resume(shop.open(), run, answer)
    assert run.pauses == []
    assert shop.ran == approved


@any_graph
@pytest.mark.parametrize(
    "answer",
    ["no", 1, {"type": "approve", "args": {}}, {"type": "edit", "edited_action": {"name": "tip", "args": {}}}],
)
def test_what_is_no_decision_pauses_again(framework, shop, answer):
    host = shop.open()
    run = framework.resume(host, framework.start(host, ("refund", {"amount": 5})), answer)
    assert "resume with True" in run.pauses[0]["problem"]
    assert shop.ran == []
    framework.resume(host, run, {"decisions": [{"type": "approve"}]})
    assert shop.ran == [5]


@any_graph
def test_a_rejection_is_logged_and_its_reason_told(framework, shop):
    host, no = shop.open(), {"type": "reject", "by": "carol", "message": "too late"}
    [told] = framework.resume(host, framework.start(host, ("refund", {"amount": 5})), no).told
    assert told.text == "refund did not run, since carol denied it: too late"
    assert [line["denied_by"] for line in audit_lines(host, "approval_denied")] == ["carol"]


@any_graph
def test_a_replay_from_an_earlier_checkpoint_gets_the_first_result(framework, shop):
    host = shop.open()
    thread, _ = json.loads(framework.start(host, ("tip", {"amount": 1})).saved)
    saver = framework.saver()
    with closing(saver.conn):
        history = list(framework.graph(host, (), saver).get_state_history({"configurable": {"thread_id": thread}}))
    before = next(state for state in history if state.next == ("tools",))
    framework.run(host, None, thread, checkpoint_id=before.config["configurable"]["checkpoint_id"])
    first, replay = audit_lines(host)
    assert replay["repeat_of"] == first["call_id"]
    assert shop.ran == [1]


@any_graph
def test_the_graphs_stream_has_only_its_own_nodes(framework, shop):
    graph = framework.graph(shop.open(), [("tip", {"amount": 1})], InMemorySaver())
    updates = graph.stream({"messages": ["Hello"]}, THREAD, context={"user": "alice"}, stream_mode="updates")
    assert [name for update in updates for name in update] == ["model", "tools", "model"]


@any_graph
def test_a_thread_may_be_named_by_a_number(framework, shop):
    graph = framework.graph(shop.open(), [("refund", {"amount": 5})], InMemorySaver())
    for given in ({"messages": ["Hello"]}, Command(resume=True)):
        graph.invoke(given, {"configurable": {"thread_id": 7}}, context={"user": "alice"})
    assert shop.ran == [5]


@any_graph
def test_callbacks_are_given_the_arguments_and_not_the_runtime(framework, shop):
    seen = []

    class Watcher(BaseCallbackHandler):
        def on_tool_start(self, serialized, input_str, *, inputs, **facts):
            seen.append(inputs)

    graph = framework.graph(shop.open(), [("quote", {"amount": 5})], None)
    graph.invoke({"messages": ["Hello"]}, {"callbacks": [Watcher()]}, context={"user": "alice"})
    assert seen == [{"amount": 5}]


@any_graph
def test_a_graph_with_no_checkpointer_runs_and_stops_at_a_pause(framework, shop):
    graph = framework.graph(shop.open(), [("tip", {"amount": 1}), ("refund", {"amount": 5})], None)
    state = graph.invoke({"messages": ["Hello"]}, context={"user": "alice"})
    assert state["__interrupt__"][0].value["tool"] == "refund"
    assert shop.ran == [1]


@any_graph
def test_an_agent_inside_another_graph_is_resumed(framework, shop):
    graph = graph_of(framework.graph(shop.open(), [("refund", {"amount": 5})], None), InMemorySaver())
    graph.invoke({"messages": ["Hello"]}, THREAD, context={"user": "alice"})
    assert graph.invoke(Command(resume=True), THREAD, context={"user": "alice"})["messages"][-1].text == "Done"
    assert shop.ran == [5]


def test_a_task_of_the_functional_api_is_resumed(shop):
    ours = by_name(shop.open())

    @task
    def refund(amount):
        return ours["refund"].invoke({"amount": amount})

    @entrypoint(checkpointer=InMemorySaver())
    def flow(amounts):
        return [refund(amount).result() for amount in amounts]

    flow.invoke([5, 6], THREAD)
    assert flow.invoke(Command(resume=True), THREAD)["__interrupt__"][0].value["arguments"]["amount"] == 6
    assert flow.invoke(Command(resume=False), THREAD)[0] == '{"refunded":5}'
    assert shop.ran == [5]


@any_graph
def test_if_langgraph_drops_its_private_name_no_call_runs(framework, shop, monkeypatch):
    monkeypatch.setattr("toolhost_frameworks._inside.interrupts._SCRATCHPAD", "renamed")
    with pytest.raises(ConfigError, match="can't pause safely"):
        framework.start(shop.open(), ("tip", {"amount": 1}))
    assert shop.ran == []


def test_a_node_that_invokes_tools_itself_runs_each_once_and_keeps_its_own_answers(shop):
    ours, answers = by_name(shop.open()), []

    def node(state):
        ours["tip"].invoke({"amount": 1})
        ours["tip"].invoke({"amount": 1})
        first = interrupt("first")
        ours["refund"].invoke({"amount": 5})
        answers.extend([first, interrupt("second")])

    graph = graph_of(node, InMemorySaver())
    graph.invoke({"messages": []}, THREAD)
    assert graph.invoke(Command(resume=True), THREAD)["__interrupt__"][0].value["tool"] == "refund"
    graph.invoke(Command(resume=True), THREAD)
    graph.invoke(Command(resume="last"), THREAD)
    assert shop.ran == [1, 1, 5]
    assert len(set(shop.keys)) == 3
    assert answers == [True, "last"]


def test_calls_with_no_id_run_once_though_they_come_in_another_order(shop):
    ours, amounts = by_name(shop.open()), [1, 2, 2]

    def node(state):
        for amount in amounts:
            ours["tip"].invoke({"amount": amount})
        ours["refund"].invoke({"amount": 5})

    graph = graph_of(node, InMemorySaver())
    graph.invoke({"messages": []}, THREAD)
    amounts.reverse()
    graph.invoke(Command(resume=True), THREAD)
    assert shop.ran == [1, 2, 2, 5]


def test_a_node_that_is_retried_does_not_repeat_its_call(shop):
    ours, failures = by_name(shop.open(queue="require")), [ConnectionError()]

    def node(state):
        ours["tip"].invoke({"amount": 1})
        if failures:
            raise failures.pop()

    builder = StateGraph(MessagesState).add_node(node, retry_policy=RetryPolicy(initial_interval=0, jitter=False))
    builder.add_edge(START, "node").compile(InMemorySaver()).invoke({"messages": []}, THREAD)
    assert shop.ran == [1]


def test_trimming_the_history_while_a_call_waits_repeats_no_other(shop):
    calls = [{"name": name, "args": {"amount": n}, "id": name} for n, name in enumerate(["tip", "refund"])]
    graph = graph_of(ToolNode(tools(shop.open())), InMemorySaver())
    graph.invoke({"messages": [HumanMessage("Hi", id="old"), AIMessage("", tool_calls=calls)]}, THREAD)
    graph.invoke(Command(resume=True, update={"messages": [RemoveMessage("old")]}), THREAD)
    assert shop.ran == [0, 1]


def test_outside_a_graph_the_view_comes_from_the_config_and_nothing_can_pause(shop):
    host = shop.open()
    ours = by_name(lambda runtime: host.scoped(caller=runtime.config["configurable"]["user"]), host=host)
    config = {"configurable": {"user": "bob"}}
    assert ours["my_orders"].invoke({}, config) == '["jam"]'
    call = {"type": "tool_call", "name": "refund", "args": {"amount": 5}, "id": "1"}
    assert asyncio.run(ours["refund"].ainvoke(call, config)).status == "error"
    assert shop.ran == []


def test_a_function_needs_the_host_whose_tools_to_list(shop):
    host = shop.open()
    with pytest.raises(ConfigError, match="host=host"):
        tools(lambda runtime: host)


def test_the_listed_tools_are_those_of_the_given_host(shop):
    host = shop.open()
    assert list(by_name(lambda runtime: host, host=host.scoped(allow=["tip"]))) == ["tip"]


async def async_view(runtime): ...


@pytest.mark.parametrize(
    ("source", "said"), [([], "give a Host"), (lambda runtime: None, "must be a Host"), (async_view, "is async")]
)
def test_without_a_view_nothing_runs(shop, source, said):
    with pytest.raises(ConfigError, match=said):
        by_name(source, host=shop.open())["tip"].invoke({"amount": 1})
