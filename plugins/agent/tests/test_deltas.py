"""A streamed reply ends up equal to the same reply unstreamed."""

import json

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolhost.formats import read_reply
from toolhost_agent.models.streams import ChatJoiner, OllamaJoiner

CLAUDE = {"type": "reasoning.text", "format": "anthropic-claude-v1", "index": 0}
SUMMARY, SEALED = {"type": "reasoning.summary", "index": 0}, {"type": "reasoning.encrypted", "index": 0}
LINK = {"type": "url_citation", "url_citation": {"url": "https://example.com"}}


def stream(deltas):
    choices = [*({"delta": delta} for delta in deltas), {"delta": {}, "finish_reason": "stop"}]
    joiner = ChatJoiner(60)
    text = "".join(piece for each in choices for piece in joiner.feed(sse({"choices": [each]})))
    reply = read_reply(joiner.finish(), "openai")
    assert text == reply.text
    return reply


def sse(event):
    return f"data: {json.dumps(event)}\n\n".encode()


def thought(text):
    return {"type": "thinking", "thinking": [{"type": "text", "text": text}]}


@pytest.mark.parametrize(
    ("field", "pieces", "whole"),
    [
        (
            "reasoning_details",
            [[{**CLAUDE, "text": "a", "signature": ""}], [{**CLAUDE, "text": "a"}], [{**CLAUDE, "signature": "s"}]],
            [{**CLAUDE, "text": "aa", "signature": "s"}],
        ),
        (
            "reasoning_details",
            [[{**CLAUDE, "text": "a", "signature": "s"}], [{**CLAUDE, "text": "b"}], [{**CLAUDE, "signature": "t"}]],
            [{**CLAUDE, "text": "a", "signature": "s"}, {**CLAUDE, "text": "b", "signature": "t"}],
        ),
        (
            "reasoning_details",
            [[{**SUMMARY, "summary": "a"}], [{**SUMMARY, "summary": "b"}], [{**SEALED, "data": "x"}]],
            [{**SUMMARY, "summary": "ab"}, {**SEALED, "data": "x"}],
        ),
        (
            "reasoning_details",
            [[{**SEALED, "id": "1", "data": "x"}], [{**SEALED, "id": "2", "data": "y"}]],
            [{**SEALED, "id": "1", "data": "x"}, {**SEALED, "id": "2", "data": "y"}],
        ),
        (
            "reasoning_details",
            [[{"index": 0, "text": "a"}, {"index": 1, "text": "c"}], [], None, [{"index": 0, "text": "b"}]],
            [{"index": 0, "text": "ab"}, {"index": 1, "text": "c"}],
        ),
        ("thinking_blocks", [[{"thinking": "a"}], [{"signature": "s"}]], [{"thinking": "a", "signature": "s"}]),
        ("reasoning_text", ["Let ", "me ", "see"], "Let me see"),
        (
            "reasoning_details",
            [[{**SEALED, "data": "x"}], [{**SEALED, "data": "y"}]],
            [{**SEALED, "data": "x"}, {**SEALED, "data": "y"}],
        ),
        ("notes", [[{"text": "a"}, {"text": "b"}]], [{"text": "a"}, {"text": "b"}]),
        ("status", ["in_progress", "completed"], "completed"),
        ("channel", ["analysis", "analysis"], "analysis"),
        ("audio", [{"id": "a", "data": "AA"}, {"data": "BB"}], {"id": "a", "data": "AABB"}),
        ("annotations", [[LINK], [LINK]], [LINK, LINK]),
        ("refusal", [None, None], None),
    ],
)
def test_a_field_is_joined_by_its_shape(field, pieces, whole):
    reply = stream([*({"role": "assistant", field: piece} for piece in pieces), {"content": "Hi"}])
    assert reply.messages == [{"role": "assistant", "content": "Hi", field: whole}]


def test_content_may_come_as_parts_and_go_on_as_text():
    reply = stream([{"content": piece} for piece in ("", [thought("a")], [thought("b")], "Hi", "Hi")])
    assert reply.messages[0]["content"] == [thought("ab"), {"type": "text", "text": "HiHi"}]


def test_arguments_may_come_as_an_object():
    pieces = [{"id": "c", "function": {"name": "f", "arguments": ""}}, {"function": {"arguments": {"n": 1}}}]
    assert stream([{"tool_calls": [{"index": 0, **piece}]} for piece in pieces]).calls[0].arguments == {"n": 1}


words = st.sampled_from(["text", "summary", "index", "type", "content", "arguments", ""])
values = st.recursive(
    words | st.none() | st.integers(0, 1), lambda inner: st.lists(inner) | st.dictionaries(words, inner), max_leaves=8
)


@given(arguments=st.dictionaries(words, values, max_size=3))
def test_a_calls_arguments_are_never_joined(arguments):
    calls = [{"function": {"name": "f", "arguments": {**arguments, "items": [{"text": "milk"}, {"text": "eggs"}]}}}] * 2
    joiner = OllamaJoiner(60)
    for line in ({"message": {"tool_calls": calls}, "done": False}, {"done": True}):
        list(joiner.feed(json.dumps(line).encode() + b"\n"))
    assert joiner.finish()["message"]["tool_calls"] == calls
    assert stream([{"tool_calls": calls[:1]}]).calls[0].arguments == calls[0]["function"]["arguments"]


texts = st.lists(st.text("ab é", min_size=1, max_size=3), min_size=1, max_size=4)


@given(parts=st.lists(texts, min_size=1, max_size=4), content=texts, arguments=texts, numbered=st.booleans())
def test_however_a_reply_is_split_it_is_the_same(parts, content, arguments, numbered):
    deltas, details = [], []
    for n, pieces in enumerate(parts):
        label = {**CLAUDE, "index": n if numbered else 0}
        deltas += [{"reasoning_details": [{**label, "text": piece}]} for piece in pieces]
        deltas.append({"reasoning_details": [{**label, "signature": f"s{n}"}]})
        details.append({**label, "text": "".join(pieces), "signature": f"s{n}"})
    deltas += [{"content": piece} for piece in content]
    call = {"id": "c", "type": "function"}
    for piece in ['{"q": "', *arguments, '"}']:
        deltas.append({"tool_calls": [{**call, "index": 0, "function": {"name": "f", "arguments": piece}}]})
    function = {"name": "f", "arguments": f'{{"q": "{"".join(arguments)}"}}'}
    whole = {"content": "".join(content), "reasoning_details": details, "tool_calls": [{**call, "function": function}]}
    assert stream(deltas).messages == read_reply({"role": "assistant", **whole}, "openai").messages
