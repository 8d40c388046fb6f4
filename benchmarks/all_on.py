"""A call with policy, approvals and telemetry all on, beside FastMCP with its like middleware.

Each side has a rule about an argument, a rate limit, a JSON line in a file, and a span that is recorded but not
exported. Both are called in this process, from one event loop, with arguments as JSON text. They take turns for 20
rounds of 50 calls, and the figures are the medians of the process's CPU time.

toolhost commits each count to its SQLite store and syncs it to the disk, so that it holds across restarts and
processes; FastMCP counts in memory. The last row leaves the limit out on both sides, and so shows what that costs.
FastMCP has nothing like the approvals' store, which only the call with a key uses. TMPDIR chooses the disk.
"""

import asyncio
import itertools
import json
import logging
import os
import time
from contextlib import ExitStack
from pathlib import Path

import fastmcp
from fastmcp.exceptions import ToolError
from fastmcp.server.middleware import Middleware
from fastmcp.server.middleware.logging import StructuredLoggingMiddleware
from fastmcp.server.middleware.rate_limiting import RateLimitingMiddleware
from measure import Row, interleaved
from servers import start_tracing

from toolhost import Host, tool

CALLS, ROUNDS, TEXT = 50, 20, '{"order": "A-1001", "amount": 49}'
TARGET = 0.5
CONFIG = """
require = ["policy", "approvals", "telemetry"]
approver = "approvals"
auto_approve = ["refund"]

[[plugins.policy.rules]]
tools = ["quote", "refund"]
when = "arguments.amount > 100"
then = "ask"

[plugins.telemetry]
enabled = true
"""
LIMIT = """
[[plugins.policy.limits]]
tools = ["quote", "refund"]
rate = "1000000/second"
"""


def refund(order: str, amount: int) -> int:
    """Refund an order."""
    return amount


class AmountRule(Middleware):
    """The policy's rule, as a user of FastMCP would write it."""

    async def on_call_tool(self, context, call_next):
        """Refuse a large amount."""
        if context.message.arguments["amount"] > 100:
            raise ToolError("this needs a manager")
        return await call_next(context)


def peer(*limits):
    """Make a FastMCP server."""
    logger = logging.Logger("calls")
    logger.addHandler(logging.FileHandler("fastmcp.log"))
    logged = StructuredLoggingMiddleware(logger=logger, include_payloads=True)
    server = fastmcp.FastMCP("b", middleware=[logged, *limits, AmountRule()])
    server.tool(refund)
    return server


def view_under(config, stack):
    """Give a caller's view of a new host, whose rule is seen to work."""
    Path("all_on.toml").write_text(config)
    tools = [tool(refund, name="quote", read_only=True), tool(refund)]
    view = stack.enter_context(Host.from_plugins("all_on.toml", tools=tools)).scoped(caller="ann")
    assert view.dispatch("refund", TEXT.replace("49", "149")).error.code == "approval_pending"
    return view


async def ours(view, name, key=None):
    """Call toolhost."""
    return (await view.adispatch(name, TEXT, idempotency_key=key)).value


async def theirs(server):
    """Call FastMCP."""
    return (await server.call_tool("refund", json.loads(TEXT))).structured_content["result"]


def rows():
    """Measure a read-only call, a write, a write with an idempotency key, and a write with no rate limit."""
    # This undoes what `run.py` switches off. A process can't drop its provider, so these rows come last.
    os.environ.pop("OTEL_SDK_DISABLED", None)
    fastmcp.settings.telemetry_mode = "native"
    count_spans, keys = start_tracing(), itertools.count()
    server, unlimited_server = peer(RateLimitingMiddleware(1_000_000)), peer()

    async def timed(call):
        started, spans_before = time.process_time(), count_spans()
        for _ in range(CALLS):
            assert await call() == 49
        assert count_spans() - spans_before >= CALLS
        return (time.process_time() - started) / CALLS

    with ExitStack() as stack, asyncio.Runner() as runner:
        view, unlimited_view = view_under(CONFIG + LIMIT, stack), view_under(CONFIG, stack)
        calls = {
            "read-only": lambda: ours(view, "quote"),
            "a write": lambda: ours(view, "refund"),
            "a write with a key": lambda: ours(view, "refund", f"key-{next(keys)}"),
            "fastmcp": lambda: theirs(server),
            "a write with no rate limit": lambda: ours(unlimited_view, "refund"),
            "fastmcp with no rate limit": lambda: theirs(unlimited_server),
        }
        times = interleaved({name: lambda call=call: runner.run(timed(call)) for name, call in calls.items()}, ROUNDS)
    for work, beside, target in (
        ("read-only", "fastmcp", TARGET),
        ("a write", "fastmcp", TARGET),
        ("a write with a key", "fastmcp", None),
        ("a write with no rate limit", "fastmcp with no rate limit", TARGET),
    ):
        title = f"Policy, approvals and telemetry, {work}"
        yield Row(title, times[work], "fastmcp with middleware", times[beside], target)
