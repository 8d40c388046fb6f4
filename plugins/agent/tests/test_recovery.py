"""Each way that the loop recovers from a reply that led nowhere, through the real SDKs."""

import asyncio
import json
from decimal import Decimal
from pathlib import Path
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel, Field

from toolhost import Pending, Tool, ToolError, tool
from toolhost.testing import audit_lines
from toolhost_agent import Agent, AgentError, ApprovalPending, ask, connect, resume
from toolhost_agent.ask_command import ask as ask_command

DONE = {"text": "Done."}


def made(name, **arguments):
    return {"calls": [("c1", name, arguments)]}


def written(name, **arguments):
    return {"text": json.dumps({"name": name, "arguments": arguments})}


SEARCH, SEND = made("search", query="tea"), made("send", to="ann")


@pytest.fixture(params=["ollama", "openai", "anthropic"])
def model(request, server):
    return connect(f"{request.param}:m", server.url)


@pytest.fixture(params=["ollama", "openai"])
def held_model(request, server):
    server.models = [{"name": "m"}]
    return connect(f"{request.param}:m", server.url)


@pytest.fixture
def host(host):
    return host.scoped(approver=lambda call: True)


def calls(host):
    return [(line["tool"], line["status"]) for line in audit_lines(host) if line["event"] == "tool_call"]


def offered(server):
    return ["tools" in request for request in server.requests]


def held_to(request):
    return request.get("format") or request.get("response_format", {}).get("json_schema", {}).get("schema")


@pytest.mark.parametrize(
    "again",
    [
        SEARCH,
        made("search", limit="10", query="tea"),
        written("search", query="tea"),
        {"text": "{'name': 'search', 'arguments': {'query': 'tea'}}"},
        {**written("search", query="tea"), "cut": True},
        {"text": '<tool_call>\n{"name": "search", "arguments": {"query": "tea", "limit": 10}}\n</tool_call>'},
        {"text": 'I will look.\n<tool_call>{"name": "search", "arguments": {"query": "tea"}}</tool_call>'},
        {"text": '```json\n[{"name": "search", "parameters": "{\\"query\\": \\"tea\\"}"}]\n```'},
    ],
)
def test_a_repeat_is_asked_for_the_answer_with_no_tools(model, server, host, again):
    server.turns = [SEARCH, again, DONE]
    run = ask("q", model, host=host)
    assert run.answer == "Done."
    assert offered(server) == [True, True, False]
    assert calls(host) == [("search", "ok")]
    assert run.retries == [{"step": 2, "cause": "repeated_call"}]


def test_a_result_that_is_copied_until_the_limit_is_asked_for_the_answer(model, server, host):
    server.turns = [SEARCH, {"text": '{"found": "t', "cut": True}, DONE]
    assert ask("q", model, host=host).answer == "Done."
    assert offered(server) == [True, True, False]


def test_a_repeated_write_is_told_that_it_did_not_run_again(model, server, host):
    server.turns = [SEND, SEND, DONE]
    ask("q", model, host=host)
    assert calls(host) == [("send", "ok")]
    assert "did not run again" in json.dumps(server.requests[2]["messages"][-1])


def test_a_write_is_not_made_again_beside_a_read_that_it_outdated(model, server, host):
    both = {"calls": [("c1", "search", {"query": "tea"}), ("c2", "send", {"to": "ann"})]}
    server.turns = [both, both, DONE]
    ask("q", model, host=host)
    assert calls(host) == [("search", "ok"), ("send", "ok")]


def test_a_write_is_not_made_again_beside_a_mended_call(model, server, host):
    send = ("c1", "send", {"to": "ann"})
    server.turns = [{"calls": [send, ("c2", "search", given)]} for given in ({}, {"query": "tea"})] + [DONE]
    run = ask("q", model, host=host)
    assert calls(host) == [("send", "ok"), ("search", "invalid_arguments"), ("search", "ok")]
    assert run.warnings == ["the model repeated a call of send, which did not run again"]


@pytest.mark.parametrize(("unknown", "tries"), [(False, 2), (True, 1)])
def test_a_failed_write_runs_again_after_another_unless_it_may_have_run(model, server, host, make_host, unknown, tries):
    @tool
    def save():
        """Save."""
        raise ToolError("there is no folder", outcome_unknown=unknown)

    host = make_host([save, host.tools["send"]], auto_approve=["*"])
    server.turns = [made("save"), SEND, made("save"), DONE]
    ask("q", model, host=host)
    assert calls(host).count(("save", "tool_error")) == tries


def test_a_read_is_made_again_after_a_write(model, server, host):
    server.turns = [SEARCH, SEND, SEARCH, DONE]
    ask("q", model, host=host)
    assert [name for name, _ in calls(host)] == ["search", "send", "search"]


def test_the_next_question_may_make_the_same_call(model, server, host):
    server.turns = [SEND, DONE] * 2
    agent = Agent(host, model)
    agent.ask("q")
    agent.ask("again")
    assert calls(host) == [("send", "ok")] * 2


def test_a_resumed_run_knows_its_earlier_calls(model, server, host):
    server.turns = [SEND, SEND, DONE]
    with pytest.raises(ApprovalPending) as caught:
        ask("q", model, host=host.scoped(approver=lambda call: Pending("t-1")))
    assert resume(caught.value.run.id, host=host).answer == "Done."
    assert calls(host) == [("send", "approval_pending"), ("send", "ok")]


def test_forwarded_calls_of_two_tools_are_no_repeat(model, server, make_host):
    one, two = (tool(lambda: 1, name=name, description="Count.", read_only=True) for name in ("one", "two"))
    host = make_host([one, two, Tool.forwarder("use", "Call a tool.")])
    server.turns = [
        {"calls": [("c1", "use", {"name": "one"})]},
        {"calls": [("c2", "use", {"name": "two"})]},
        made("two"),
        DONE,
    ]
    ask("q", model, host=host)
    assert calls(host) == [("one", "ok"), ("two", "ok")]


def test_the_last_step_is_for_the_answer(model, server, host):
    server.turns = [SEARCH, made("search", query="mugs"), DONE]
    assert ask("q", model, host=host, max_steps=3).answer == "Done."
    assert offered(server) == [True, True, False]


def test_a_call_at_the_last_step_does_not_run(model, server, host):
    server.turns = [SEARCH, SEND]
    with pytest.raises(AgentError) as caught:
        ask("q", model, host=host, max_steps=2)
    assert caught.value.code == "step_limit"
    assert calls(host) == [("search", "ok")]


def test_a_written_call_is_asked_for_again_with_the_reply_held(held_model, server, host):
    server.turns = [written("send", to="bob"), written("search", query="tea"), DONE]
    run = ask("q", held_model, host=host)
    assert calls(host) == [("search", "ok")]
    assert [bool(held_to(request)) for request in server.requests] == [False, True, False]
    names = [branch["properties"].get("name") for branch in held_to(server.requests[1])["anyOf"]]
    assert names == [{"const": "search"}, {"const": "send"}, {"const": "revenue"}, None]
    assert "bob" not in json.dumps(run.messages)


@pytest.mark.parametrize(("first", "code"), [(made("search"), "invalid_arguments"), (made("serch"), "unknown_tool")])
def test_an_invalid_call_is_asked_for_again_with_the_reply_held(held_model, server, host, first, code):
    server.turns = [first, written("search", query="tea"), DONE]
    assert asyncio.run(Agent(host, held_model).aask("q")).retries == [{"step": 1, "cause": "invalid_call"}]
    assert [status for _, status in calls(host)] == [code, "ok"]


def test_a_tools_definition_is_no_answer(held_model, server, host):
    definition = {"text": '<tools>\n{"function": {"name": "search", "description": "Search."}}\n</tools>'}
    server.turns = [definition, written("search", query="tea"), DONE]
    assert ask("q", held_model, host=host).answer == "Done."


def test_a_held_reply_takes_the_gate(held_model, server, host):
    server.turns = [written("send", to="ann"), written("send", to="ann"), DONE]
    ask("q", held_model, host=host.scoped(approver=lambda call: False))
    assert calls(host) == [("send", "not_approved")]


def test_a_held_reply_that_was_cut_off_does_not_run(held_model, server, host):
    server.turns = [made("send"), {**written("send", to="ann"), "cut": True}]
    with pytest.raises(AgentError, match="cut off"):
        ask("q", held_model, host=host)
    assert calls(host) == [("send", "invalid_arguments"), ("send", "cut_off")]


def test_a_held_model_may_answer_in_place_of_inventing_an_argument(held_model, server, host):
    server.turns = [made("send"), {"text": '{"answer": "To whom?"}'}]
    assert ask("q", held_model, host=host).answer == "To whom?"


def test_a_failed_read_must_be_made_again(held_model, server, host):
    server.turns = [made("search"), written("search", query="tea"), DONE]
    ask("q", held_model, host=host)
    names = [branch["properties"].get("name") for branch in held_to(server.requests[1])["anyOf"]]
    assert names == [{"const": "search"}, {"const": "revenue"}]


def test_text_is_not_run_when_the_server_refuses_to_hold_it(held_model, server, host):
    refusal = (400, '{"error": "invalid JSON schema in format"}')
    server.turns = [written("send", to="ann"), refusal, written("send", to="ann"), SEARCH, DONE]
    ask("q", held_model, host=host)
    assert held_to(server.requests[2]) is None
    assert calls(host) == [("search", "ok")]


@pytest.mark.parametrize("provider", ["openai", "deepseek", "anthropic"])
def test_elsewhere_the_model_is_told_what_was_wrong(provider, server, host):
    server.turns = [written("send", to="ann"), written("send", to="ann"), SEARCH, DONE]
    ask("q", connect(f"{provider}:m", server.url), host=host)
    assert "written as text, so it did not run" in server.requests[1]["messages"][-1]["content"]
    assert not any(map(held_to, server.requests))
    assert calls(host) == [("search", "ok")]


def test_an_answer_after_a_call_that_never_ran_has_a_warning(model, server, host):
    server.turns = [written("send", to="ann"), {"text": "Sent."}]
    run = ask("q", model, host=host, max_steps=2)
    assert "did not run" in run.warnings[0]
    assert "did not run" in server.requests[1]["messages"][-1]["content"]


@pytest.mark.parametrize(
    "turns",
    [
        [written("send", to="ann"), SEARCH],
        [made("send")],
        [{"text": written("send", to="bob")["text"] + written("send", to="ann")["text"]}, SEND],
        [SEARCH, {"text": written("search", query="tea")["text"] + '{"arguments": {"to": "ann"}, "name": "send"}'}],
        [SEARCH, {"text": written("search", query="tea")["text"] + '<function=send>{"to": "ann"}</function>'}],
    ],
)
def test_a_write_that_was_never_made_is_named_beside_the_answer(model, server, host, turns):
    server.turns = [*turns, {"text": "Sent."}]
    [warning] = ask("q", model, host=host).warnings
    assert "did not run" in warning


def test_a_write_that_was_made_in_the_end_has_no_warning(model, server, host):
    server.turns = [made("send"), made("send", too="ann"), SEND, DONE]
    assert ask("q", model, host=host).warnings == []


def test_a_written_call_is_not_streamed(model, server, host):
    server.turns = [SEARCH, written("search", query="tea"), {"text": '{"found": 1}'}]
    events = Agent(host, model).stream("q")
    assert [event.text for event in events if event.kind == "text"] == ['{"found": 1}']


def in_pieces(text, size, **last):
    lines = [{"message": {"content": text[n : n + size]}, "done": False} for n in range(0, len(text), size)]
    return [json.dumps(line).encode() + b"\n" for line in [*lines, {"message": last, "done": True}]]


def streamed(server, host):
    return "".join(event.text for event in Agent(host, connect("ollama:m", server.url)).stream("q"))


SECRET_CALL = '{"name": "search", "arguments": {"query": "hunter2"}}'


@pytest.mark.parametrize("size", [1, 7, 1000])
def test_a_call_that_is_written_after_prose_is_not_streamed(server, host, size):
    server.turns = [in_pieces(f"I will look. <tool_call>{SECRET_CALL}</tool_call>", size), DONE]
    assert streamed(server, host) == "I will look. Done."


@pytest.mark.parametrize("call", [SECRET_CALL, f"[TOOL_CALLS]{SECRET_CALL}", "<function=search>hunter2"])
def test_a_call_that_is_written_beside_a_real_one_is_not_streamed(server, host, call):
    real = [{"function": {"name": "search", "arguments": {"query": "tea"}}}]
    text = f"I will look. {call}"
    server.turns = [in_pieces(text, 2, tool_calls=real), {**made("search", query="jam"), "text": text}, DONE]
    assert streamed(server, host) == "I will look. I will look. Done."


@pytest.mark.parametrize("answer", ['It gave {"found": 1}, so yes.', "1 <to 2 [A] { b } <", "`a` is {", "[1] Tea"])
@pytest.mark.parametrize("size", [1, 1000])
def test_an_answer_that_might_have_been_a_call_is_streamed_whole(server, host, answer, size):
    server.turns = [in_pieces(answer, size)]
    assert streamed(server, host) == answer


def test_ask_says_why_it_asks_again(server, invoke):
    lines = [{"message": {"content": piece}, "done": False} for piece in (" ", "{", written("search")["text"][1:])]
    stream = [json.dumps(line).encode() + b"\n" for line in [*lines, {"done": True}]]
    server.turns = [stream, written("search", query="tea"), DONE]
    done = invoke(ask_command, "q", "-m", "ollama:m", "--base-url", server.url)
    assert done.out == "Done.\n"
    assert "wrote a call as text, which is never run; asking again" in done.err


def test_a_script_is_resumed_after_a_turn_that_wrote_a_call(invoke):
    Path("waits.py").write_text(
        "from pathlib import Path\nfrom toolhost import Pending, hookimpl\n"
        "@hookimpl\ndef toolhost_approve(call):\n    return Path('approved').exists() or Pending('t-1')\n"
    )
    Path("toolhost.toml").write_text("approver = 'waits'")
    send = {"name": "send", "arguments": {"to": "ann"}}
    turns = [{"content": json.dumps(send)}, {"tool_calls": [send]}, {"content": "Sent."}]
    Path("s.jsonl").write_text("\n".join(map(json.dumps, turns)))
    load = ("notes.py", "waits.py")
    paused = json.loads(invoke(ask_command, "--script", "s.jsonl", "--json", load=load).out)
    Path("approved").touch()
    run = json.loads(invoke(ask_command, "--resume", paused["id"], "--json", load=load).out)
    assert (run["answer"], run["steps"]) == ("Sent.", 3)


def test_a_write_in_another_spelling_is_a_repeat(model, server, make_host):
    @tool
    def pay(amount: Decimal):
        """Pay."""

    host = make_host([pay], auto_approve=["pay"])
    server.turns = [made("pay", amount=5), made("pay", amount="5.00"), DONE]
    ask("q", model, host=host)
    assert calls(host) == [("pay", "ok")]


def test_the_loop_checks_a_call_once(model, server, make_host):
    seen = []

    @tool
    def pay(amount: Annotated[int, AfterValidator(lambda amount: seen.append(amount) or amount)]):
        """Pay."""
        raise ToolError("the bank is closed")

    host = make_host([pay], auto_approve=["pay"])
    host.dispatch("pay", {"amount": 1}, idempotency_key="k")
    server.turns = [made("pay", amount=2), made("pay", amount=3), DONE]
    ask("q", model, host=host)
    assert seen.count(3) == seen.count(1) + 1


class Changes(BaseModel):
    cents: Annotated[int, AfterValidator(lambda euros: euros * 100)] = 0
    name: str | None = Field(None, alias="fullName")
    email: str | None = None


def test_a_resumed_call_is_made_as_the_model_made_it(model, server, make_host):
    got = []

    @tool
    def update(changes: Changes):
        """Update a customer."""
        got.append(changes.model_dump(exclude_unset=True))

    host, call = make_host([update]), made("update", changes={"cents": 5, "fullName": "Al"})
    server.turns = [call, call, DONE]
    with pytest.raises(ApprovalPending) as caught:
        ask("q", model, host=host.scoped(approver=lambda call: Pending("t-1")))
    resume(caught.value.run.id, host=host.scoped(approver=lambda call: True))
    assert got == [{"cents": 500, "name": "Al"}]
