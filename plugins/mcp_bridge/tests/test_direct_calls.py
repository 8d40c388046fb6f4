"""A call that is written straight to a program is held to the SDK's way with the same call."""

import asyncio
from types import SimpleNamespace

import pytest

from toolhost import Host
from toolhost_mcp_bridge.mounting import pipes, requests

DONE = {"result": {"content": [{"type": "text", "text": "Done."}]}}
QUESTION = {"method": "elicitation/create", "params": {"mode": "url", "message": "Sure?", "url": "https://example.com"}}


@pytest.fixture
def host(far):
    with_server = []

    def make(**script):
        far.behave(**script)
        far.trust()
        with_server.append(Host.from_plugins(allow="far_*", auto_approve="*"))
        return with_server[0]

    yield make
    with_server[0].close()


@pytest.mark.parametrize("script", [{}, {"modern": True}, {"ids_as_text": True}])
def test_the_server_and_the_caller_get_the_same_either_way(far, host, monkeypatch, script):
    gate = host(**script)
    answers = [
        DONE,
        {"result": {"content": [], "structuredContent": {"n": 10**30, "x": 0.1, "none": None}}},
        {"result": {"content": [{"type": "text", "text": "No."}], "isError": True}},
        {"error": {"code": -32000, "message": "Out of paper"}},
    ]

    def outcomes():
        far.behave(**script)
        before = len(far.heard("tools/call"))
        results = [gate.dispatch("far_misbehave", {"how": 'é\n"\u2028😀'})]
        for answer in answers:
            far.behave(**script, answer=answer)
            results.append(gate.dispatch("far_misbehave"))
        sent = far.heard("tools/call")[before:]
        ids = [message.pop("id") for message in sent]
        assert ids == [message["params"]["_meta"].pop("progressToken") for message in sent]
        return ids, sent, [(result.text, result.meta) for result in results]

    direct_ids, *direct = outcomes()
    monkeypatch.setattr(requests, "is_traced", lambda: True)
    sdk_ids, *by_the_sdk = outcomes()
    assert direct == by_the_sdk
    assert min(direct_ids) > max(sdk_ids)
    assert ("io.modelcontextprotocol/protocolVersion" in direct[0][0]["params"]["_meta"]) == ("modern" in script)


def test_an_answer_that_is_not_valid_ends_its_call_at_once(far, host):
    gate = host()
    for answer in ({"result": "Done."}, {"result": None}, {"result": {}}, {"error": "No."}):
        far.behave(answer=answer)
        result = gate.dispatch("far_misbehave")
        assert "not valid MCP" in result.error.message
        assert result.meta["outcome_unknown"]
    assert len(far.pids()) == 2


def test_a_server_is_asked_again_if_it_wishes_but_a_python_caller_gets_no_question(far, host):
    gate = host(modern=True)
    later = {"resultType": "input_required", "requestState": "half way"}
    far.behave(modern=True, first_answer={"result": later}, answer=DONE)
    assert gate.dispatch("far_misbehave").value == "Done."
    assert far.heard("tools/call")[-1]["params"]["requestState"] == "half way"
    far.behave(modern=True, first_answer={"result": {**later, "inputRequests": {"q": QUESTION}}}, answer=DONE)
    assert "has a question of its own" in gate.dispatch("far_misbehave").error.message


NOTICE, ANSWER = b'{"jsonrpc":"2.0","method":"notifications/message"}\n', b'{"id":1}\n'


@pytest.mark.parametrize("cut", range(0, len(NOTICE + ANSWER), 3))
def test_an_answer_never_overtakes_a_message_however_the_output_is_cut(cut):
    seen = []

    def take(message):
        seen.extend(["answer"] * ("id" in message))
        return "id" in message

    async def read():
        output, text = pipes._Output(SimpleNamespace(take=take, close=lambda: None)), NOTICE + ANSWER
        for part in (text[:cut], text[cut:], ANSWER):
            output.feed_data(part)
        output.feed_eof()
        async for each in output.messages():
            seen.append(each.message.method)

    asyncio.run(read())
    assert seen == ["notifications/message", "answer", "answer"]
