"""Reading a provider's reply, and answering it."""

import asyncio
import copy
import json

import pytest

from toolhost import Attachment, Tool, tool
from toolhost.formats import FORMATS, UnreadableReply, read_reply
from toolhost.testing import audit_lines


@tool(read_only=True)
def search(query: str = ""):
    return {"found": query}


@pytest.mark.parametrize("asynchronous", [False, True])
def test_each_call_gets_one_result_with_its_own_id(reply_in, make_host, chat_format, asynchronous):
    host, format = make_host([search]), chat_format
    reply = reply_in(
        format,
        [("id1", "search", {"query": "東京"}), ("id1", "serch", {}), ("", "search", {"query": 1}), (None, None, {})],
    )
    before = copy.deepcopy(reply)
    messages = asyncio.run(host.arespond(reply, format)) if asynchronous else host.respond(reply, format)
    text = json.dumps(messages, ensure_ascii=False)
    ids = [call.id for call in read_reply(messages[:5] if format == "openai-responses" else messages[0], format).calls]
    assert len(set(ids)) == 4
    assert ids[0] == "id1"
    assert [text.count(f'"{id}"') for id in ids] == [2] * 4
    for words in ("kept", "東京", "did you mean search?", "query must be a string"):
        assert words in text
    assert reply == before
    assert len(audit_lines(host)) == 4


def test_errors_carry_the_formats_flag(reply_in, make_host):
    host, calls = make_host([search]), [("1", "search", {}), ("2", "nope", {})]
    blocks = host.respond(reply_in("anthropic", calls), "anthropic")[1]["content"]
    assert [block["is_error"] for block in blocks] == [False, True]
    parts = host.respond(reply_in("gemini", calls), "gemini")[1]["parts"]
    assert [list(part["functionResponse"]["response"]) for part in parts] == [["output"], ["error"]]
    assert host.respond(reply_in("ollama", calls), "ollama")[1]["tool_name"] == "search"
    assert [host.respond({"name": name}, "mcp")[0]["isError"] for name in ("search", "nope")] == [False, True]


def test_broken_arguments_are_refused_and_not_replayed(make_host):
    message = {
        "role": "assistant",
        "tool_calls": [{"id": "1", "function": {"name": "search", "arguments": '{"query": "a'}}],
    }
    replayed, result = make_host([search]).respond(message, "openai")
    assert replayed["tool_calls"][0]["function"]["arguments"] == "{}"
    assert "as if cut off" in result["content"]


def test_text_is_never_run_and_a_wrong_format_is_an_error(reply_in, make_host):
    host, message = make_host([search]), {"role": "assistant", "content": '{"name": "search", "arguments": {}}'}
    assert host.respond(message, "openai") == [message]
    assert audit_lines(host) == []
    for made_for, read_as in [
        ("anthropic", "openai"),
        ("openai", "anthropic"),
        ("openai", "gemini"),
        ("ollama", "mcp"),
    ]:
        with pytest.raises(ValueError, match=f"in the {read_as} format"):
            host.respond(reply_in(made_for, [("1", "search", {})]), read_as)
    with pytest.raises(ValueError, match="did you mean openai"):
        host.tool_definitions("opnai")


def test_images_reach_the_formats_that_take_them(reply_in, make_host):
    host = make_host([Tool("chart", "", lambda: Attachment(b"png", "image/png"), read_only=True)])
    for format in ("anthropic", "openai-responses"):
        assert "cG5n" in json.dumps(host.respond(reply_in(format, [("1", "chart", {})]), format))
    assert host.respond({"name": "chart"}, "mcp")[0]["content"] == [
        {"type": "image", "data": "cG5n", "mimeType": "image/png"}
    ]


@pytest.mark.parametrize(
    ("file", "format", "sdk_type"),
    [
        ("api_chat", "ollama", None),
        ("chat_completions", "openai", "openai.types.chat:ChatCompletion"),
        ("responses", "openai-responses", "openai.types.responses:Response"),
        ("messages", "anthropic", "anthropic.types:Message"),
    ],
)
def test_recorded_replies_parse_as_data_and_as_sdk_objects(make_host, samples, shared, file, format, sdk_type):
    import pkgutil

    records = map(json.loads, (shared / f"recordings/ollama_{file}.jsonl").read_text(encoding="utf-8").splitlines())
    responses = [r["response"] for r in records if r["status"] == 200 and not r["request"]["stream"]]
    assert all(reply.calls or reply.text or reply.cut_off for reply in (read_reply(r, format) for r in responses))
    assert read_reply(responses[0], format).input_tokens > 300
    host = make_host(samples)
    messages = host.respond(responses[0], format)
    assert "7470" in json.dumps(messages)
    if sdk_type:
        pytest.importorskip(sdk_type.partition(".")[0])
        assert host.respond(pkgutil.resolve_name(sdk_type).construct(**responses[0]), format) == messages


@pytest.mark.parametrize("junk", [None, 7, "text", {}, {"choices": []}, {"candidates": []}, [1], {"content": 7}])
@pytest.mark.parametrize("format", FORMATS)
def test_junk_raises_the_exported_class(format, junk):
    with pytest.raises(UnreadableReply, match=f"in the {format} format"):
        read_reply(junk, format)


@pytest.mark.parametrize("format", FORMATS)
def test_a_servers_error_is_named_as_one(format):
    with pytest.raises(UnreadableReply, match="the server's error: Overloaded"):
        read_reply({"type": "error", "error": {"message": "Overloaded"}}, format)


@pytest.mark.parametrize(
    ("format", "key", "usage"),
    [
        (
            "anthropic",
            "usage",
            {"input_tokens": 10, "cache_read_input_tokens": 80, "cache_creation_input_tokens": 10, "output_tokens": 30},
        ),
        (
            "gemini",
            "usageMetadata",
            {
                "promptTokenCount": 90,
                "cachedContentTokenCount": 80,
                "toolUsePromptTokenCount": 10,
                "candidatesTokenCount": 5,
                "thoughtsTokenCount": 25,
            },
        ),
        (
            "gemini",
            "usage_metadata",
            {"prompt_token_count": 100, "candidates_token_count": None, "thoughts_token_count": 30},
        ),
        (
            "openai",
            "usage",
            {
                "prompt_tokens": 100,
                "prompt_tokens_details": {"cached_tokens": 80},
                "completion_tokens": 30,
                "completion_tokens_details": {"reasoning_tokens": 25},
                "total_tokens": 130,
            },
        ),
        ("openai", "usage", {"prompt_tokens": 100, "completion_tokens": 5, "total_tokens": 130}),
        ("ollama", "usage", {"prompt_tokens": 100, "completion_tokens": 30}),
        (
            "openai-responses",
            "usage",
            {"input_tokens": 100, "input_tokens_details": {"cached_tokens": 80}, "output_tokens": 30},
        ),
    ],
)
def test_cached_and_thinking_tokens_count_once(reply_in, format, key, usage):
    reply = read_reply({**reply_in(format, [], text="Hi."), key: usage}, format)
    assert reply.input_tokens == 100
    assert reply.output_tokens == 30
