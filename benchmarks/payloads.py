"""Arguments and results of everyday size, from JSON text to JSON text, inside one process.

Each row is `adispatch` of a plain function, with the deadline and the audit line. A time is the CPU time of all
threads, in 30 rounds of 20 calls. Each of the 50 lines has a field with a pattern. Beyond what a peer does, toolhost
looks for repeated keys and secrets in the arguments, checks them against the schema before pydantic reads them, and
logs them. It also searches a result for iterators, NaN and clashing keys, which takes about as long as writing it.
"""

import asyncio
import json
import statistics
import time
from datetime import date
from decimal import Decimal
from functools import partial

from agents import function_tool
from agents.tool_context import ToolContext
from fastmcp import FastMCP
from mcp.server.mcpserver import MCPServer
from measure import Row, interleaved
from pydantic import BaseModel, Field
from pydantic_core import to_json

from toolhost import Host, tool

CALLS, ROUNDS = 20, 30
PEERS = ("openai-agents", "mcp", "fastmcp")


class Line(BaseModel):
    """One line of an order."""

    sku: str = Field(pattern=r"^[A-Z]{3}-\d{4}$")
    quantity: int = Field(ge=1, le=1000)
    price: float
    note: str = ""


class Order(BaseModel):
    """An order, as a list of them shows it."""

    id: int
    customer: str
    total: float
    paid: bool
    tags: list[str]
    coupon: str | None = None


LINES = [{"sku": f"TEA-{n:04}", "quantity": n + 1, "price": n + 0.99, "note": f"Gift wrap, box {n}"} for n in range(50)]
DICTS = [
    {"id": n, "customer": f"Customer {n}", "total": n + 0.5, "paid": n % 2 == 0, "tags": ["web", "new"], "coupon": None}
    for n in range(200)
]
MODELS = [Order(**order) for order in DICTS]
RECORDS = [{"id": n, "customer": f"Customer {n}", "total": Decimal(n), "day": date(2026, 1, 31)} for n in range(200)]


def place_order(customer: str, lines: list[Line]) -> dict:
    """Place an order."""
    return {"lines": len(lines)}


def list_dicts() -> list[dict]:
    """List the orders."""
    return DICTS


def list_models() -> list[Order]:
    """List the orders."""
    return MODELS


def list_records() -> list[dict]:
    """List the orders, as a database driver gives them."""
    return RECORDS


# Each has a function, its arguments, and a piece of text from the end of the right answer.
WORK = {
    "50 nested lines as arguments": (place_order, {"customer": "Customer 1", "lines": LINES}, "50"),
    "200 dicts as the result": (list_dicts, {}, "Customer 199"),
    "200 models as the result": (list_models, {}, "Customer 199"),
    "200 dicts with dates and decimals": (list_records, {}, "Customer 199"),
}


def contenders(func, text):
    """Wrap `func` for each library, as a coroutine function that gives the JSON text of its result."""
    name, host = func.__name__, Host([tool(func, read_only=True)], max_result_chars=100_000)
    sdk, fast, agents_tool = MCPServer("b"), FastMCP("b"), function_tool(func)
    sdk.tool()(func)
    fast.tool(func)
    context = ToolContext(None, tool_name=name, tool_call_id="1", tool_arguments=text)

    async def ours():
        return (await host.adispatch(name, text)).text

    async def with_agents():
        # Left alone it would send `str(value)`, which is not JSON, so it gets the quickest encoder there is.
        return to_json(await agents_tool.on_invoke_tool(context, text)).decode()

    async def with_server(server):
        return (await server.call_tool(name, json.loads(text))).content[-1].text

    return {
        "toolhost": ours,
        "openai-agents": with_agents,
        "mcp": partial(with_server, sdk),
        "fastmcp": partial(with_server, fast),
    }


async def timed(call, expected):
    """Give the seconds for one call."""
    started = time.process_time()
    for _ in range(CALLS):
        assert expected in await call()
    return (time.process_time() - started) / CALLS


def rows():
    """Measure each payload. The target is set against the fastest peer."""
    with asyncio.Runner() as runner:

        def timer(call, expected):
            return lambda: runner.run(timed(call, expected))

        for work, (func, arguments, expected) in WORK.items():
            calls = contenders(func, json.dumps(arguments))
            times = interleaved({name: timer(call, expected) for name, call in calls.items()}, ROUNDS)
            fastest, *others = sorted(PEERS, key=lambda name: statistics.median(times[name]))
            yield Row(work, times["toolhost"], fastest, times[fastest], 1.25)
            for peer in others:
                yield Row(work, times["toolhost"], peer, times[peer])
