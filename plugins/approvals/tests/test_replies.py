"""The calls of a model's reply."""

import pytest

from toolhost.formats import read_reply


def message(*ids):
    function = {"name": "credit", "arguments": '{"amount": 150}'}
    return {"role": "assistant", "tool_calls": [{"id": id, "type": "function", "function": function} for id in ids]}


def response(call_id="call_a", created=1, id="chatcmpl-417"):
    return {"id": id, "created": created, "choices": [{"message": message(call_id), "finish_reason": "tool_calls"}]}


ANTHROPIC = {
    "id": "msg_1",
    "role": "assistant",
    "content": [{"type": "tool_use", "id": "toolu_1", "name": "credit", "input": {"amount": 150}}],
}
GEMINI = {
    "responseId": "abc",
    "candidates": [{"content": {"parts": [{"functionCall": {"name": "credit", "args": {"amount": 150}}}]}}],
}


@pytest.mark.parametrize(("reply", "format"), [(response(), "openai"), (ANTHROPIC, "anthropic"), (GEMINI, "gemini")])
def test_one_reply_that_is_given_twice_runs_once(make_shop, reply, format):
    shop = make_shop()
    history = shop.alice.respond(reply, format)
    shop.alice.respond(reply, format, history=history)
    shop.alice.respond(read_reply(reply, format), format)
    assert shop.runs == [150]


@pytest.mark.parametrize("other", [response("call_b"), response(created=2), response(id="chatcmpl-5")])
def test_an_id_alone_does_not_join_two_replies(make_shop, other):
    shop = make_shop()
    shop.alice.respond(response(), "openai")
    shop.alice.respond(other, "openai")
    assert shop.runs == [150, 150]


@pytest.mark.parametrize(
    ("reply", "format"),
    [
        (message("1"), "openai"),
        ({"id": "1", "method": "tools/call", "params": {"name": "credit", "arguments": {"amount": 150}}}, "mcp"),
    ],
)
def test_what_no_provider_has_stamped_has_no_key(make_shop, reply, format):
    shop = make_shop()
    for _ in range(2):
        shop.alice.respond(reply, format)
    assert shop.runs == [150, 150]


def test_equal_calls_in_one_reply_both_run(make_shop):
    shop = make_shop()
    first, again = (shop.alice.respond(message("1", "2"), "openai", idempotency_key="r") for _ in range(2))
    assert again == first
    assert shop.runs == [150, 150]


def test_equal_calls_that_shared_one_approval_are_told_that_it_ran_once(make_shop):
    shop = make_shop(auto_approve=[])
    shop.alice.respond(message("1", "2"), "openai", idempotency_key="r")
    shop.queue.approve(shop.queue.list()[0].id, by="bob")
    for _ in range(2):
        _, first, second = shop.alice.respond(message("1", "2"), "openai", idempotency_key="r")
        assert '"refunded":150' in first["content"]
        assert "it ran only once" in second["content"]
    assert shop.runs == [150]
