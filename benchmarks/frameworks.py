"""A call through each framework's adapter, beside the same function as that framework's own tool.

A stand-in model makes `CALLS` calls in one reply, and then answers. A figure is the whole async run's CPU time, divided
by its calls, so both sides include the framework's own work.
"""

import asyncio
import json
import time
from functools import partial
from itertools import count

import agents
import pydantic_ai
from agents.testing import ScriptedModel, assistant_message, function_call
from langchain.agents import create_agent
from langchain_core.language_models import GenericFakeChatModel
from langchain_core.messages import AIMessage
from langgraph.checkpoint.memory import InMemorySaver
from measure import Row, interleaved
from payloads import DICTS, LINES, Line
from pydantic_ai.messages import ModelResponse, TextPart, ToolCallPart
from pydantic_ai.models.function import FunctionModel
from servers import add, many_tools

from toolhost import Host, tool
from toolhost_frameworks import langchain, openai_agents
from toolhost_frameworks.pydantic_ai import toolset

CALLS, ROUNDS = 5, 20
IDS = [f"call_{number}" for number in range(CALLS)]


def find_orders(lines: list[Line]) -> list[dict]:
    """Find the orders that have these lines."""
    return DICTS


# Each has the functions, the arguments of the first, and a piece of text from the end of its answer.
WORK = {
    "a small call": ([add], {"a": 200, "b": 3}, "203"),
    "50 lines in, 200 records out": ([find_orders], {"lines": LINES}, "Customer 199"),
    "a small call among 100 tools": ([add, *many_tools(99)], {"a": 200, "b": 3}, "203"),
}


def in_pydantic_ai(functions, arguments, host):
    """Make a coroutine function that runs an agent, and gives the texts that its model was sent."""
    name, text = functions[0].__name__, json.dumps(arguments)

    async def model(messages, info):
        return ModelResponse([ToolCallPart(name, text, id) for id in IDS] if len(messages) == 1 else [TextPart("Done")])

    tools = {"toolsets": [toolset(host)]} if host else {"tools": functions}
    agent = pydantic_ai.Agent(FunctionModel(model), **tools)

    async def run():
        return [part.model_response_str() for part in (await agent.run("Hello")).all_messages()[2].parts]

    return run


def in_langchain(functions, arguments, host, *, checkpoints=False):
    """Do the same with `create_agent`."""

    class Model(GenericFakeChatModel):
        def bind_tools(self, tools, **options):
            return self

        async def ainvoke(self, messages, *args, **options):
            calls = [{"name": functions[0].__name__, "args": arguments, "id": id} for id in IDS]
            return AIMessage("", tool_calls=calls, id="reply") if len(messages) == 1 else AIMessage("Done")

    tools, threads = langchain.tools(host) if host else functions, count()
    agent = create_agent(Model(messages=iter([])), tools, checkpointer=InMemorySaver() if checkpoints else None)

    async def run():
        state = await agent.ainvoke({"messages": ["Hello"]}, {"configurable": {"thread_id": next(threads)}})
        return [message.text for message in state["messages"][2:-1]]

    return run


def in_agents_sdk(functions, arguments, host):
    """Do the same with the OpenAI Agents SDK."""
    calls = [function_call(functions[0].__name__, arguments, call_id=id) for id in IDS]
    tools = openai_agents.tools(host) if host else list(map(agents.function_tool, functions))

    async def run():
        agent = agents.Agent("shop", model=ScriptedModel([calls, [assistant_message("Done")]]), tools=tools)
        result = await agents.Runner.run(agent, "Hello", run_config=agents.RunConfig(tracing_disabled=True))
        return [item.raw_item["output"] for item in result.new_items[CALLS:-1]]

    return run


FRAMEWORKS = {
    "pydantic-ai": in_pydantic_ai,
    "LangChain": in_langchain,
    "LangChain with checkpoints": partial(in_langchain, checkpoints=True),
    "Agents SDK": in_agents_sdk,
}


def timed(runner, run, expected):
    """Give the seconds for one call."""
    started = time.process_time()
    texts = runner.run(run())
    seconds = time.process_time() - started
    assert [expected in text for text in texts] == [True] * CALLS
    return seconds / CALLS


def rows():
    """Measure each kind of work in each framework."""
    with asyncio.Runner() as runner:
        for work, (functions, arguments, expected) in WORK.items():
            host = Host([tool(function, read_only=True) for function in functions], max_result_chars=100_000)
            for framework, make in FRAMEWORKS.items():
                runs = {"toolhost": make(functions, arguments, host), "own": make(functions, arguments, None)}
                times = interleaved({name: partial(timed, runner, run, expected) for name, run in runs.items()}, ROUNDS)
                yield Row(f"{framework}, {work}", times["toolhost"], "its own tool", times["own"])
