"""The server's CPU time for a call over stdio and HTTP, and up to the first list of 1,000 tools.

A bare client calls each server in turn, and only the server's process is counted. The small call adds two integers; the
large one takes 50 records and gives 200. Each server has uvicorn's default parser and loop, h11 and asyncio.
"""

import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path

from measure import Row, cpu_of, interleaved
from wire import HANDSHAKE, MODERN, Wire, free_port, wait_for

CALLS, LARGE_CALLS, ROUNDS = 80, 10, 27
ITEMS = [{"name": f"Item {n}", "count": n, "price": n + 0.25} for n in range(50)]
NAMES = ("toolhost", "mcp", "fastmcp")
SERVERS = Path(__file__).absolute().with_name("servers.py")


@contextmanager
def started(name, revision, *, http=False, tools=1):
    """Start a server, and connect."""
    port = free_port() if http else None
    if name == "toolhost":
        allowed = ["--allow", "add_*", *["--allow", "restock"] * (tools == 1)]
        arguments = ["-m", "toolhost", "--load", SERVERS, *allowed, "serve", *["--http", "--port"] * http]
    else:
        arguments = [SERVERS, name]
    output = subprocess.DEVNULL if http else subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, *arguments, *[str(port)] * http],
        env={**os.environ, "BENCH_TOOLS": str(tools), "BENCH_LARGE": "1" if tools == 1 else ""},
        stdin=subprocess.PIPE,
        stdout=output,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            if http:
                wait_for(port)
            yield process, Wire(revision, process=process, port=port)
        finally:
            process.kill()


def calls(process, wire, count=CALLS):
    """Give the server's seconds for one call."""
    wire.reconnect()
    before = cpu_of(process.pid)
    for _ in range(count):
        assert wire.request("tools/call", name="add_0", arguments={"a": 2, "b": 3})["structuredContent"] == {
            "result": 5
        }
    return (cpu_of(process.pid) - before) / count


def large_calls(process, wire):
    """Give the server's seconds for one large call."""
    wire.reconnect()
    before = cpu_of(process.pid)
    for _ in range(LARGE_CALLS):
        result = wire.request("tools/call", name="restock", arguments={"items": ITEMS})
        assert result["structuredContent"] == {"result": ITEMS * 4}
    return (cpu_of(process.pid) - before) / LARGE_CALLS


def first_list(name):
    """Give the server's seconds from its start to its first list."""
    with started(name, HANDSHAKE, tools=1000) as (process, wire):
        assert len(wire.request("tools/list")["tools"]) == 1000
        return cpu_of(process.pid)


def rows():
    """Measure each transport in each protocol era."""
    for transport in ("stdio", "HTTP"):
        for revision in (HANDSHAKE, MODERN):
            with ExitStack() as stack:
                servers = {
                    name: stack.enter_context(started(name, revision, http=transport == "HTTP")) for name in NAMES
                }
                times = interleaved({name: partial(calls, *server) for name, server in servers.items()}, ROUNDS)
                large = interleaved({name: partial(large_calls, *server) for name, server in servers.items()}, ROUNDS)
            for peer, target in [("mcp", 0.8), ("fastmcp", 0.5)]:
                yield Row(f"MCP call, {transport}, {revision}", times["toolhost"], peer, times[peer], target)
            for peer in NAMES[1:]:
                yield Row(f"Large MCP call, {transport}, {revision}", large["toolhost"], peer, large[peer])
    times = interleaved({name: partial(first_list, name) for name in NAMES}, 3)
    for peer, target in [("mcp", 0.8), ("fastmcp", 0.5)]:
        yield Row("First MCP list of 1,000 tools", times["toolhost"], peer, times[peer], target)
