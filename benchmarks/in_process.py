"""One small call, from JSON text to a checked answer, inside one process.

The tool adds two integers. A time is the CPU time of all threads, in 30 rounds of 300 calls. toolhost runs as shipped:
it refuses repeated keys, looks for secrets, checks the schema, keeps a deadline and writes the audit line. A peer's
call is a pydantic check and, for a plain function, a hand-over to a thread. The fastest peer is chosen among mcp,
openai-agents and fastmcp. pydantic-ai's toolset, called with no agent around it, has a row of its own.
"""

import asyncio
import json
import statistics
import time

from agents import function_tool
from agents.tool_context import ToolContext
from fastmcp import FastMCP
from mcp.server.mcpserver import MCPServer
from measure import Row, interleaved
from pydantic_ai import RunContext
from pydantic_ai.models.test import TestModel
from pydantic_ai.toolsets import FunctionToolset
from pydantic_ai.usage import RunUsage
from servers import add, many_tools

from toolhost import Host, tool

CALLS, ROUNDS, TEXT = 300, 30, '{"a": 2, "b": 3}'


async def add_later(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def contenders(func):
    """Wrap `func` for each library, as a coroutine function that gives the sum."""
    name, host = func.__name__, Host([tool(func, read_only=True)])
    sdk, fast, agents_tool, toolset = MCPServer("b"), FastMCP("b"), function_tool(func), FunctionToolset([func])
    sdk.tool()(func)
    fast.tool(func)
    agents_context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=TEXT)
    context = RunContext(deps=None, model=TestModel(), usage=RunUsage())
    prepared = (await toolset.get_tools(context))[name]

    async def ours():
        return (await host.adispatch(name, TEXT)).value

    async def with_sdk():
        return (await sdk.call_tool(name, json.loads(TEXT))).structured_content["result"]

    async def with_fastmcp():
        return (await fast.call_tool(name, json.loads(TEXT))).structured_content["result"]

    return {
        "toolhost": ours,
        "mcp": with_sdk,
        "fastmcp": with_fastmcp,
        "openai-agents": lambda: agents_tool.on_invoke_tool(agents_context, TEXT),
        "pydantic-ai": lambda: toolset.call_tool(name, prepared.args_validator.validate_json(TEXT), context, prepared),
    }


def blocking(host, name):
    """Make a timer of `dispatch`."""

    def timed():
        started = time.process_time()
        for _ in range(CALLS):
            assert host.dispatch(name, TEXT).value == 5
        return (time.process_time() - started) / CALLS

    return timed


def rows():
    """Measure a plain tool, an async one, and a host with many."""
    with asyncio.Runner() as runner:

        async def timed(call):
            started = time.process_time()
            for _ in range(CALLS):
                assert await call() == 5
            return (time.process_time() - started) / CALLS

        def timers(func):
            return {
                name: lambda call=call: runner.run(timed(call)) for name, call in runner.run(contenders(func)).items()
            }

        plain = interleaved({**timers(add), "sync": blocking(Host([tool(add, read_only=True)]), "add")}, ROUNDS)
        later = interleaved(timers(add_later), ROUNDS)
    fastest = min(["mcp", "openai-agents", "fastmcp"], key=lambda name: statistics.median(plain[name]))
    yield Row("`dispatch`, plain tool", plain["sync"], fastest, plain[fastest], 0.75)
    yield Row("`adispatch`, plain tool", plain["toolhost"], fastest, plain[fastest], 0.9)
    for peer in ("fastmcp", "pydantic-ai"):
        yield Row("`adispatch`, plain tool", plain["toolhost"], peer, plain[peer])
    for peer, target in [("fastmcp", 0.25), ("mcp", None)]:
        yield Row("`adispatch`, async tool", later["toolhost"], peer, later[peer], target)
    hosts = {count: Host(tool(func, read_only=True) for func in many_tools(count)) for count in (10, 1000)}
    sizes = interleaved({count: blocking(host, "add_0") for count, host in hosts.items()}, ROUNDS)
    yield Row("`dispatch` among 1,000 tools", sizes[1000], "among 10:", sizes[10], 1.1)
