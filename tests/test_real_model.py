"""Opt-in: `pytest -m real_model`, with Ollama on loopback. TOOLHOST_TEST_MODEL and TOOLHOST_TEST_URL choose another."""

import json
import os
import re
from pathlib import Path

import pytest

from toolhost import Host
from toolhost_agent import ask, connect
from toolhost_agent.agent import Agent
from toolhost_agent.conversations import Examined
from toolhost_agent.evals import read_cases

pytestmark = [pytest.mark.real_model, pytest.mark.timeout(0)]  # A model on a CPU may take long.
MODEL = os.environ.get("TOOLHOST_TEST_MODEL", "smollm3")
URL = os.environ.get("TOOLHOST_TEST_URL", "http://127.0.0.1:11434")
QUESTION = "Узнай статус заказа DEMO-1001 и посчитай стоимость трёх таких заказов."


@pytest.mark.parametrize(("provider", "path"), [("ollama", ""), ("openai", "/v1"), ("anthropic", "")])
def test_the_order_question(make_host, provider, path):
    assert_answers_the_order_question(make_host(plugin="order_lab"), connect(f"{provider}:{MODEL}", URL + path))


def test_the_order_question_among_all_tools():
    with Host.from_plugins() as host:
        assert_answers_the_order_question(host, connect(f"ollama:{MODEL}", URL))


def assert_answers_the_order_question(host, model):
    run = ask(QUESTION, model, host=host)
    assert {call["tool"] for call in run.calls if call["status"] == "ok"} == {"lookup_order", "calculate_order_total"}
    assert "7470" in re.sub(r"[\s,]", "", run.answer), json.dumps(run.messages, ensure_ascii=False)


@pytest.mark.parametrize(("provider", "path"), [("ollama", ""), ("openai", "/v1"), ("anthropic", "")])
def test_a_call_and_its_answer_are_streamed(make_host, provider, path):
    host = make_host(plugin="order_lab").scoped(allow=["lookup_order"])
    events = list(
        Agent(host, connect(f"{provider}:{MODEL}", URL + path)).stream("What is the price of order DEMO-1001?")
    )
    pieces, run = [event.text for event in events if event.kind == "text"], events[-1].run
    assert [event.result.ok for event in events if event.kind == "result"] == [True]
    assert len(pieces) > 3
    assert "".join(pieces).strip() == run.answer
    assert "2490" in re.sub(r"[\s,]", "", run.answer)
    assert run.warnings == []
    assert run.output_tokens > 0


@pytest.mark.parametrize("allow", ["*", "order_lab:*"])
def test_an_unknown_order_is_said_to_be_unknown(allow):
    with Host.from_plugins(allow=[allow]) as host:
        run = ask(QUESTION.replace("1001", "9999"), connect(f"ollama:{MODEL}", URL), host=host)
    assert re.search(r"no (such )?order|not (be )?found|not exist|не найден|не существует|нет", run.answer, re.I), (
        run.answer
    )


def test_the_shop_owners_questions():
    with Host.from_plugins() as host:
        agent = Examined(host, f"ollama:{MODEL}", base_url=URL)
        for case in read_cases([Path(__file__).parent.parent / "plugins/shop_analytics/evals.jsonl"], host)[:4]:
            _, conversation = agent.converse(case)
            assert conversation.correct, conversation
