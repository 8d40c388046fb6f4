"""The server's CPU time for a call over stdio and HTTP, and up to the first list of 1,000 tools.

A bare client calls each server in turn, and only the server's process is counted. The small call adds two integers; the
large one takes 50 records and gives 200. Each server has uvicorn's default parser and loop, h11 and asyncio. A traced
call's spans are recorded, but not exported.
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
TRACED = {"BENCH_TRACED": "1", "OTEL_SDK_DISABLED": "false", "FASTMCP_TELEMETRY_MODE": "native"}
SERVERS = Path(__file__).absolute().with_name("servers.py")


@contextmanager
def started(name, revision, *, http=False, tools=1, traced=False):
    """Start a server, and connect."""
    port = free_port() if http else None
    if name == "toolhost":
        options = ["--allow", "add_*", *["--allow", "restock"] * (tools == 1)]
        if traced:
            Path("traced.toml").write_text("[plugins.telemetry]\nenabled = true")
            options += ["--config", "traced.toml", "--allow", "count_spans"]
        arguments = ["-m", "toolhost", "--load", SERVERS, *options, "serve", *["--http", "--port"] * http]
    else:
        arguments = [SERVERS, name]
    env = {"BENCH_TOOLS": str(tools), "BENCH_LARGE": "1" if tools == 1 else "", **(TRACED if traced else {})}
    output = subprocess.DEVNULL if http else subprocess.PIPE
    with subprocess.Popen(
        [sys.executable, *arguments, *[str(port)] * http],
        env=os.environ | env,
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


def traced_row(transport, revision):
    """Measure the small call with tracing on, on both sides."""
    with ExitStack() as stack:
        options = {"http": transport == "HTTP", "traced": True}
        servers = {name: stack.enter_context(started(name, revision, **options)) for name in ("toolhost", "fastmcp")}
        times = interleaved({name: partial(calls, *server) for name, server in servers.items()}, ROUNDS)
        for _, wire in servers.values():
            counted = wire.request("tools/call", name="count_spans", arguments={})
            assert counted["structuredContent"]["result"] >= CALLS * ROUNDS
    return Row(f"Traced MCP call, {transport}, {revision}", times["toolhost"], "fastmcp", times["fastmcp"])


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
            yield traced_row(transport, revision)
    times = interleaved({name: partial(first_list, name) for name in NAMES}, 3)
    for peer, target in [("mcp", 0.8), ("fastmcp", 0.5)]:
        yield Row("First MCP list of 1,000 tools", times["toolhost"], peer, times[peer], target)
