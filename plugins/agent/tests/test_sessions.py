"""What a rule that remembers makes of a conversation, as its messages are moved about."""

import asyncio
import json

import pytest

from toolhost import tool
from toolhost_agent import Agent, Model

pytest.importorskip("toolhost_policy")
RULE = {"tools": ["send"], "remember": ["read"], "when": "size(history) > 0", "then": "deny", "reason": "it was read"}
UNKNOWN = "scoped(session=...)"


class Obedient(Model):
    """Calls the tool that the question names, and answers with the result."""

    format, label = "openai", "obedient"

    def is_local(self):
        return True

    def complete(self, system, messages, tools):
        if messages[-1]["role"] == "tool":
            return {"role": "assistant", "content": f"Got {messages[-1]['content']}"}
        return {"role": "assistant", "tool_calls": [{"function": {"name": messages[-1]["content"], "arguments": {}}}]}


@pytest.fixture
def host(make_host):
    tools = [tool(name=name, description="Mail.", read_only=True)(lambda: "done") for name in ("read", "send")]
    return make_host(tools, plugin="policy", require=["policy"], settings={"rules": [RULE]})


@pytest.fixture(params=["sync", "async"])
def ask(request):
    return Agent.ask if request.param == "sync" else lambda agent, question: asyncio.run(agent.aask(question))


@pytest.mark.parametrize(("session", "told"), [(None, UNKNOWN), ("chat-7", "it was read")])
def test_messages_that_are_carried_over_get_round_no_rule(host, ask, session, told):
    first, second = (Agent(host.scoped(session=session), Obedient()) for _ in range(2))
    second.messages = json.loads(json.dumps(ask(first, "read").messages))
    assert [told in ask(second, "send").answer for _ in range(2)] == [True, True]


def test_an_agent_does_not_take_another_conversation_for_its_own(host, ask):
    agent = Agent(host, Obedient())
    earlier, agent.messages = ask(agent, "read").messages, []
    assert "done" in ask(agent, "send").answer
    agent.messages = earlier
    assert UNKNOWN in ask(agent, "send").answer


def test_a_trimmed_conversation_keeps_its_history(host, ask):
    agent = Agent(host, Obedient())
    ask(agent, "read")
    agent.messages = agent.messages[-1:]
    assert "it was read" in ask(agent, "send").answer
