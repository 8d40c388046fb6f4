"""Every history that we build is one that the server takes."""

import json
import re

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhost import Attachment, Host, Tool, tool
from toolhost.formats import UnreadableReply, read_reply
from toolhost.testing import audit_lines


@tool(read_only=True)
def search(query: str = ""):
    return {"found": query}


def objects_in(value):
    if isinstance(value, dict):
        yield value
        value = list(value.values())
    for item in value if isinstance(value, list) else ():
        yield from objects_in(item)


def calls_and_results(history):
    """Find each call as (id, name, arguments), and each result's id, in any format."""
    calls, results = [], []
    for part in objects_in(history):
        if "function" in part:
            calls.append((part["id"], part["function"]["name"], part["function"]["arguments"]))
        elif part.get("type") == "function_call":
            calls.append((part["call_id"], part["name"], part["arguments"]))
        elif part.get("type") == "tool_use":
            calls.append((part["id"], part["name"], part["input"]))
        elif call := part.get("functionCall"):
            calls.append((call["id"], call["name"], call["args"] or {}))
        elif "functionResponse" in part:
            results.append(part["functionResponse"]["id"])
        else:
            results += [part[key] for key in ("tool_call_id", "tool_use_id", "call_id") if key in part]
    return calls, results


calls = st.tuples(
    st.sampled_from([None, "", 7, "call_0", "call_1"]),
    st.sampled_from(["search", "search", "multi_tool_use.parallel", "поиск", "x" * 200, "", None]),
    st.sampled_from([{}, {"query": "a"}, {"query": 1}, {"query": float("nan")}, {"query": "\ud800"}, [1], "{", None]),
)
endings = st.sampled_from([..., None, "length", "max_tokens", "refusal", "SAFETY", "failed"]) | st.text(max_size=3)
rounds = st.lists(st.tuples(st.lists(calls, max_size=3), endings, st.sampled_from(["", "Hi.", "\ud83d"])), max_size=4)


@settings(max_examples=60)
@given(rounds=rounds)
def test_whatever_the_endings_each_call_has_one_result_and_no_id_comes_twice(tmp_path, reply_in, chat_format, rounds):
    history = []
    with Host([search], log=tmp_path / "calls.log") as host:
        for made, ending, text in rounds:
            reply = read_reply(reply_in(chat_format, made, ending, text), chat_format, history=history)
            added = host.respond(reply, chat_format)
            replayed, results = calls_and_results(added)
            assert len(replayed) == len(made)
            assert [id for id, _, _ in replayed] == results
            history += added
    replayed, results = calls_and_results(history)
    assert len(set(results)) == len(results)
    for _, name, arguments in replayed:
        assert re.fullmatch("[A-Za-z0-9_-]{1,64}", name)
        assert isinstance(json.loads(arguments) if isinstance(arguments, str) else arguments, dict)
    assert "NaN" not in json.dumps(history, ensure_ascii=False).encode().decode()


def test_an_id_that_is_new_is_kept(make_host, reply_in, chat_format):
    history = make_host([search]).respond(reply_in(chat_format, [("a", "search", {"id": "b"})]), chat_format)
    assert read_reply(reply_in(chat_format, [("b", "search", {})]), chat_format, history=history).calls[0].id == "b"


def test_an_items_own_id_does_not_come_twice():
    item = {"type": "function_call", "id": "fc_0", "call_id": "a", "name": "search", "arguments": "{}"}
    assert read_reply([item], "openai-responses").messages == [item]
    assert "id" not in read_reply([item], "openai-responses", history=[item]).messages[0]


def test_a_reply_that_says_nothing_adds_nothing(reply_in, chat_format):
    assert read_reply(reply_in(chat_format, []), chat_format).messages == []


@pytest.mark.parametrize("content", [[], "", None, [{"type": "text", "text": "\n"}]])
def test_anthropics_empty_content_adds_nothing(content):
    assert read_reply({"role": "assistant", "content": content, "stop_reason": "end_turn"}, "anthropic").messages == []


def test_blank_text_beside_a_call_is_left_out(reply_in):
    [message] = read_reply(reply_in("anthropic", [("1", "search", {})], text=" "), "anthropic").messages
    assert [block["type"] for block in message["content"]] == ["thinking", "tool_use"]


def test_a_refusal_goes_back_with_content():
    [message] = read_reply({"role": "assistant", "content": None, "refusal": "No."}, "openai").messages
    assert message["content"] == "No."


def test_gemini_gets_no_id_that_it_did_not_give(make_host):
    content = {"role": "model", "parts": [{"functionCall": {"name": "search"}}] * 2}
    assert len({call.id for call in read_reply(content, "gemini").calls}) == 2
    replayed, results = make_host([search]).respond(content, "gemini")
    assert replayed == content
    assert [list(part["functionResponse"]) for part in results["parts"]] == [["name", "response"]] * 2


def test_a_reference_in_a_result_reaches_gemini_as_text(make_host, reply_in):
    value = {"schemas": [{"$ref": "#/Pet"}]}
    host = make_host([Tool("spec", "", lambda: value, read_only=True)])
    [part] = host.respond(reply_in("gemini", [("1", "spec", {})]), "gemini")[1]["parts"]
    assert json.loads(part["functionResponse"]["response"]["output"]) == value


@pytest.mark.parametrize("file", [(b"<svg/>", "image/svg+xml"), (b"", "image/png"), (16_000_000, "image/png")])
@pytest.mark.parametrize("format", ["anthropic", "openai-responses"])
def test_an_image_that_the_server_would_refuse_stays_a_summary(make_host, reply_in, format, file):
    host = make_host([Tool("chart", "", lambda: Attachment(bytes(file[0]), file[1]), read_only=True)])
    history = json.dumps(host.respond(reply_in(format, [("1", "chart", {})]), format))
    assert file[1] in history
    assert "base64" not in history


@pytest.mark.parametrize("name", ["search", "apply_patch"])
def test_a_custom_tool_call_goes_back_whole_and_is_answered_with_the_cause(make_host, name):
    host, custom = make_host([search]), {"name": name, "input": "{}"}
    message = {"role": "assistant", "tool_calls": [{"id": "1", "type": "custom", "custom": custom}]}
    replayed, result = host.respond(message, "openai")
    assert replayed == message
    assert "this is a custom tool call" in result["content"]
    item = {"type": "custom_tool_call", "call_id": "1", **custom}
    replayed, result = host.respond([item], "openai-responses")
    assert replayed == item
    assert result["type"] == "custom_tool_call_output"
    assert "this is a custom tool call" in result["output"]
    assert [line["status"] for line in audit_lines(host)] == ["invalid_arguments"] * 2
    [call] = read_reply(message, "openai").calls
    assert not host.dispatch(call.name, call.arguments).ok


@pytest.mark.parametrize("form", [lambda sdk: sdk, lambda sdk: sdk.output, lambda sdk: sdk.to_dict()])
def test_what_the_responses_sdk_parsed_is_not_sent_back(form):
    types = pytest.importorskip("openai.types.responses")
    call = {"type": "function_call", "call_id": "1", "name": "search", "arguments": '{"parsed": 1}'}
    text = {"type": "output_text", "text": "{}"}
    output = [{"type": "message", "content": [{**text, "parsed": {}}]}, {**call, "parsed_arguments": {"parsed": 1}}]
    parsed = types.ParsedResponse[dict].construct(status="completed", output=output)
    assert read_reply(form(parsed), "openai-responses").messages == [{"type": "message", "content": [text]}, call]


def test_what_the_chat_sdk_parsed_is_not_sent_back():
    types = pytest.importorskip("openai.types.chat")
    call = {"id": "1", "type": "function", "function": {"name": "search", "arguments": "{}"}}
    parsed_call = {**call, "function": {**call["function"], "parsed_arguments": {}}}
    parsed = types.ParsedChatCompletionMessage[dict].construct(role="assistant", parsed={}, tool_calls=[parsed_call])
    assert read_reply(parsed, "openai").messages == [{"role": "assistant", "tool_calls": [call]}]


def test_any_field_that_an_sdk_marks_is_not_sent_back():
    types = pytest.importorskip("anthropic.types")

    class Block(types.TextBlock):
        local: object = None
        __api_exclude__ = {"local"}

    message = types.Message.construct(role="assistant")
    message.content = [Block(type="text", text="Hi.", local=object())]
    assert read_reply(message, "anthropic").messages[0]["content"] == [{"type": "text", "text": "Hi."}]


def test_reasoning_that_nothing_follows_is_left_out_of_a_bare_output_list():
    assert read_reply([{"type": "reasoning", "id": "rs_1", "summary": []}], "openai-responses").messages == []


@pytest.mark.parametrize("piece", [{"willContinue": True}, {"partial_args": [{"json_path": "$.query"}]}])
def test_a_piece_of_a_streamed_gemini_call_does_not_run(make_host, piece):
    host = make_host([search])
    host.respond({"parts": [{"functionCall": {"name": "search", **piece}}]}, "gemini")
    assert "ok" not in [line["status"] for line in audit_lines(host)]


def test_an_mcp_call_whose_name_is_no_text_is_unreadable():
    with pytest.raises(UnreadableReply):
        read_reply({"name": ["search"]}, "mcp")
