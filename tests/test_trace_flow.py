"""One trace from an MCP client through `serve` and beyond, one of `ask`, and the metrics in a real Prometheus."""

import asyncio
import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from contextlib import ExitStack, suppress
from pathlib import Path
from urllib.parse import urlencode
from urllib.request import urlopen

import pytest
import uvicorn
from click.testing import CliRunner
from mcp import Client
from mcp.server.mcpserver import Context, MCPServer
from opentelemetry.proto.collector.trace.v1.trace_service_pb2 import ExportTraceServiceRequest
from starlette.responses import JSONResponse, Response

from toolhost import CommandContext, read_log
from toolhost_mcp_bridge.commands import mcp as mcp_command

TRACE, CLIENT_SPAN = "4bf92f3577b34da6a3ce929d0e0e4736", "00f067aa0ba902b7"
CONFIG = "[plugins.telemetry]\nenabled = true\n"
SOURCES = """
[plugins.mcp_bridge.servers.far]
url = "{address}/mcp"
read_only = ["*"]

[plugins.openapi.apis.api]
spec = "api.json"
base_url = "{address}"

[plugins.tool_search]
defer = ["calculate"]
"""
API = {"openapi": "3.1.0", "paths": {"/parent": {"get": {"operationId": "parent", "summary": "Give the span."}}}}
NESTED = """
    from toolhost import Host, Inject, tool

    @tool(read_only=True, isolate=True)
    def nested(host: Inject[Host]) -> str:
        "Call another tool from a worker."
        return host.dispatch("calculate", {"expression": "1 + 1"}).text
"""


@pytest.fixture
def stack(start_in_forks):
    with ExitStack() as stack:
        yield stack


def start(stack, command, **options):
    process = stack.enter_context(subprocess.Popen(command, text=True, **options))
    stack.callback(process.kill)
    return process


def serve(stack, *options, **env):
    command = [
        sys.executable,
        "-m",
        "toolhost",
        "--config",
        "toolhost.toml",
        *options,
        "serve",
        "--http",
        "--port",
        "0",
    ]
    server = start(stack, command, stderr=subprocess.PIPE, env={**os.environ, **env})
    return server, next(filter(None, map(re.compile(r"http://\S+/mcp").search, server.stderr)))[0]


def call(url, *calls):
    async def main():
        async with Client(url) as client:
            meta = {"traceparent": f"00-{TRACE}-{CLIENT_SPAN}-01"}
            return [await client.call_tool(name, arguments, meta=meta) for name, arguments in calls]

    return asyncio.run(main())


def free_port():
    with socket.create_server(("127.0.0.1", 0)) as listener:
        return listener.getsockname()[1]


@pytest.fixture
def world(stack):
    """One server on loopback, which is a collector, an MCP server and a REST API. Each tells what it was sent."""
    spans, far = [], MCPServer("far", log_level="ERROR")

    @far.tool()
    def parent(context: Context) -> str:
        """Give the caller's span."""
        return context.request_context.meta["traceparent"]

    @far.custom_route("/parent", methods=["GET"])
    async def header(request):
        return JSONResponse(request.headers["traceparent"])

    @far.custom_route("/v1/traces", methods=["POST"])
    async def collect(request):
        sent = ExportTraceServiceRequest.FromString(await request.body())
        spans.extend(span for each in sent.resource_spans for scope in each.scope_spans for span in scope.spans)
        return Response()

    listener = stack.enter_context(socket.create_server(("127.0.0.1", 0)))
    server = uvicorn.Server(uvicorn.Config(far.streamable_http_app(), log_config=None, timeout_graceful_shutdown=1))
    thread = threading.Thread(target=server.run, args=[[listener]], daemon=True)
    address = f"http://127.0.0.1:{listener.getsockname()[1]}"
    thread.start()
    yield address, spans
    server.should_exit = True
    thread.join(60)


def test_a_clients_trace_goes_on_through_serve_and_into_what_it_calls(stack, world, write):
    address, spans = world
    write("api.json", json.dumps(API))
    write("nested.py", NESTED)
    write("toolhost.toml", CONFIG + SOURCES.format(address=address))
    trusted = CliRunner().invoke(mcp_command, ["trust", "far", "--yes"], obj=CommandContext())
    assert trusted.exit_code == 0, trusted.output
    endpoint = f"{address}/v1/traces"
    server, url = serve(stack, "--load", "nested.py", OTEL_EXPORTER_OTLP_TRACES_ENDPOINT=endpoint)
    forwarded = {"name": "calculate", "arguments": {"expression": "1 + 1"}}
    calls = [("far_parent", {}), ("api_parent", {}), ("call_tool", forwarded), ("get_weather", {}), ("nested", {})]
    from_mounted, from_api, *_ = call(url, *calls)
    server.terminate()
    server.wait(60)

    traced = {span.span_id.hex(): span for span in spans if span.trace_id.hex() == TRACE}
    lines = list(read_log("tool_calls.log"))
    mounted, api, *_, outer = [line["span_id"] for line in lines]
    assert {line["trace_id"] for line in lines} == {TRACE}
    assert [(traced[line["span_id"]].name, traced[line["span_id"]].parent_span_id.hex()) for line in lines] == [
        ("execute_tool far_parent", CLIENT_SPAN),
        ("execute_tool api_parent", CLIENT_SPAN),
        ("execute_tool calculate", CLIENT_SPAN),
        ("execute_tool get_weather", CLIENT_SPAN),
        ("execute_tool calculate", outer),
        ("execute_tool nested", CLIENT_SPAN),
    ]
    assert sum(span.parent_span_id.hex() == CLIENT_SPAN for span in traced.values()) == len(calls)
    assert f"00-{TRACE}-{api}-" in from_api.content[0].text
    request = re.search(f"00-{TRACE}-([0-9a-f]+)-", from_mounted.content[0].text)[1]
    assert traced[request].parent_span_id.hex() == mounted  # Between them is the MCP SDK's client span.


def test_the_calls_of_ask_are_one_trace_though_the_collector_refuses_connections(cli, write):
    turns = [{"tool_calls": [{"name": "calculate", "arguments": {"expression": text}}]} for text in ("1 + 1", "2 * 1")]
    write("turns.jsonl", "\n".join(map(json.dumps, [*turns, {"content": "Two"}])))
    write("toolhost.toml", CONFIG)
    with socket.socket() as closed:
        closed.bind(("127.0.0.1", 0))
        endpoint = f"http://127.0.0.1:{closed.getsockname()[1]}"
        variables = {"OTEL_TRACES_EXPORTER": "console,otlp", "OTEL_EXPORTER_OTLP_TRACES_ENDPOINT": endpoint}
        done = cli("ask", "What is 1 + 1?", "--script", "turns.jsonl", env=variables)
    assert done.stdout == "Two\n"
    assert done.returncode == 0
    assert "Traceback" not in done.stderr
    first, second = read_log("tool_calls.log")
    assert first["trace_id"] == second["trace_id"]


def test_prometheus_scrapes_serve(stack):
    program = os.environ.get("TOOLHOST_TEST_PROMETHEUS") or pytest.skip("no Prometheus; source .ci/programs/prometheus")
    exported = free_port()
    Path("toolhost.toml").write_text(CONFIG)
    _, url = serve(stack, OTEL_METRICS_EXPORTER="prometheus", OTEL_EXPORTER_PROMETHEUS_PORT=str(exported))
    call(url, *[("calculate", {"expression": "1 + 1"})] * 2, ("calculate", {}))
    job = {"job_name": "toolhost", "scrape_interval": "1s", "static_configs": [{"targets": [f"localhost:{exported}"]}]}
    Path("prometheus.yml").write_text(json.dumps({"scrape_configs": [job]}))
    address = f"127.0.0.1:{free_port()}"
    start(
        stack, [program, "--config.file=prometheus.yml", "--storage.tsdb.path=data", f"--web.listen-address={address}"]
    )
    query = urlencode({"query": 'gen_ai_execute_tool_duration_seconds_count{gen_ai_tool_name="calculate"}'})
    series, deadline = [], time.monotonic() + 90
    while not series and time.monotonic() < deadline:
        time.sleep(0.2)
        with suppress(OSError), urlopen(f"http://{address}/api/v1/query?{query}") as answer:
            series = json.load(answer)["data"]["result"]
    assert {each["metric"]["toolhost_status"]: each["value"][1] for each in series} == {
        "ok": "2",
        "invalid_arguments": "1",
    }
