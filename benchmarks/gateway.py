"""A gateway's CPU time for a call that it passes on, among 10 tools and among 300, and for a resource's read.

Its client is a bare one on stdio or on HTTP, and its server is the SDK's, on stdio unless a row says otherwise.
Only the gateway is counted.
A connection is opened before the clock starts, and a read gives 1,000 characters.
Run as a script, this is FastMCP's proxy: gateway.py TOOLS [PORT [URL]]
"""

import json
import os
import subprocess
import sys
from contextlib import ExitStack, contextmanager
from functools import partial
from pathlib import Path
from urllib.parse import urlsplit

from measure import Row, cpu_of, interleaved
from over_mcp import SERVERS, calls
from wire import HANDSHAKE, MODERN, Wire, free_port, wait_for

# The turns are many and short, so that a change in the machine's speed meets every gateway alike.
CALLS, ROUNDS, SIZES = 10, 60, (10, 300)


def toolhost_command(tools, url):
    """Mount and trust the SDK's server, and give the command that serves it."""
    config = Path(f"gateway-{tools}-{url and urlsplit(url).port}", "toolhost.toml")
    command = ["-m", "toolhost", "--config", config]
    if not config.exists():
        config.parent.mkdir()
        program = (
            f"command = {json.dumps(sys.executable)}\nargs = {json.dumps([str(SERVERS), 'mcp'])}\n"
            f"env = {{ BENCH_TOOLS = '{tools}', BENCH_RESOURCE = '1' }}"
        )
        config.write_text(
            f"allow = ['add_*', 'far_resources/*']\n[plugins.mcp_bridge.servers.far]\n"
            f"{f'url = {json.dumps(url)}' if url else program}\n"
            "prefix = ''\nread_only = ['*']\ntimeout = 120\n"
        )
        subprocess.run([sys.executable, *command, "mcp", "trust", "far", "--yes"], check=True, capture_output=True)
    return [*command, "serve"]


@contextmanager
def started(name, tools, revision, *, http=False, url=None):
    """Start a gateway, and connect. Its server ends with it."""
    port = free_port() if http else None
    if name == "toolhost":
        arguments = [*toolhost_command(tools, url), *["--http", "--port"] * http]
    else:
        arguments = [Path(__file__).absolute(), str(tools)]
    with subprocess.Popen(
        [sys.executable, *arguments, *[str(port)] * http, *([url] if url and name == "fastmcp" else [])],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL if http else subprocess.PIPE,
        stderr=subprocess.DEVNULL,
        text=True,
    ) as process:
        try:
            if http:
                wait_for(port)
            wire = Wire(revision, process=process, port=port)
            assert len(wire.request("tools/list")["tools"]) == tools
            yield process, wire
        finally:
            if http:
                process.terminate()


def reads(process, wire, count):
    """Give the gateway's seconds for one read."""
    wire.reconnect()
    before = cpu_of(process.pid)
    for _ in range(count):
        assert wire.request("resources/read", uri="note://today")["contents"][0]["text"].startswith("Buy milk.")
    return (cpu_of(process.pid) - before) / count


def rows():
    """Measure each transport in each protocol era."""
    os.environ["XDG_DATA_HOME"] = os.path.abspath("data")  # The records of trust stay in the scratch folder.
    for transport, sizes in (("stdio", SIZES), ("HTTP", SIZES[:1])):
        for revision in (HANDSHAKE, MODERN):
            yield from _rows(transport, revision, sizes)
    with _server_on_http(SIZES[0]) as url:
        for revision in (HANDSHAKE, MODERN):
            yield from _rows("HTTP to a server on HTTP", revision, SIZES[:1], url)


@contextmanager
def _server_on_http(tools):
    port, env = free_port(), os.environ | {"BENCH_TOOLS": str(tools), "BENCH_RESOURCE": "1"}
    with subprocess.Popen([sys.executable, SERVERS, "mcp", str(port)], env=env, stderr=subprocess.DEVNULL) as process:
        try:
            wait_for(port)
            yield f"http://127.0.0.1:{port}/mcp"
        finally:
            process.kill()


def _rows(transport, revision, sizes, url=None):
    options = {"http": transport != "stdio", "url": url}
    with ExitStack() as stack:
        contenders = {}
        for name in ("toolhost", "fastmcp"):
            gateways = [stack.enter_context(started(name, size, revision, **options)) for size in sizes]
            contenders |= {
                (name, size): partial(calls, *each, CALLS) for size, each in zip(sizes, gateways, strict=True)
            }
            contenders[name, "read"] = partial(reads, *gateways[0], CALLS)
        times = interleaved(contenders, ROUNDS // 6 if url else ROUNDS)  # FastMCP connects anew for each request.
    works = {size: f"Call passed on among {size} tools, {transport}, {revision}" for size in sizes}
    for key, work in (works | {"read": f"Read passed on, {transport}, {revision}"}).items():
        yield Row(work, times["toolhost", key], "fastmcp", times["fastmcp", key], 0.5)
    for size in sizes[1:]:
        yield Row(works[size], times["toolhost", size], f"among {sizes[0]}:", times["toolhost", sizes[0]], 1.1)


if __name__ == "__main__":
    from fastmcp.client.transports import StdioTransport
    from fastmcp.server import create_proxy

    env = {"BENCH_TOOLS": sys.argv[1], "BENCH_RESOURCE": "1"}
    http = {"transport": "streamable-http", "port": int(sys.argv[2]), "log_level": "warning"} if sys.argv[2:] else {}
    server = sys.argv[3] if sys.argv[3:] else StdioTransport(sys.executable, [str(SERVERS), "mcp"], env=env)
    create_proxy(server).run(**http)
