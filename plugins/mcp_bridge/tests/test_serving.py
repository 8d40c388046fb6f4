"""`toolhost serve`, with the SDK's own client."""

import asyncio
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path

import httpx2
import pytest
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client
from starlette.testclient import TestClient

from toolhost import ConfigError, Settings, tool
from toolhost.testing import audit_lines, check_plugin
from toolhost_mcp_bridge import create_app

ERAS = ["legacy", "2026-07-28"]
ACCEPT = {"Accept": "application/json, text/event-stream"}
HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


def request(id, method, params):
    return {"jsonrpc": "2.0", "id": id, "method": method, "params": params}


def send(to: str) -> str:
    return to


def statuses():
    return [line["status"] for line in audit_lines("tool_calls.log")]


@pytest.fixture
def stdio(toolhost):
    return StdioServerParameters(command=toolhost[0], args=[*toolhost[1:], "serve"], env=dict(os.environ))


@pytest.fixture(params=["stdio", "http"])
def server(request, stdio, serve_http):
    return stdio if request.param == "stdio" else serve_http().url


def test_contract():
    check_plugin("mcp_bridge")


@pytest.mark.parametrize("era", ERAS)
def test_a_client_lists_calls_approves_and_cancels(server, era):
    answers, questions, reports = ["accept", "decline"], [], []

    async def elicit(context, params):
        questions.append(params.message)
        return types.ElicitResult(action=answers.pop(0), content={})

    async def report(done, total, message):
        reports.append(done)

    async def main():
        async with Client(server, mode=era, elicitation_callback=elicit) as client:
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
            assert "revenue" not in tools
            assert tools["add"].annotations.read_only_hint is True
            assert tools["send"].annotations.read_only_hint is False
            assert tools["add"].output_schema["required"] == ["total"]
            call = client.call_tool
            assert (await call("add", {"a": 1, "b": "2"})).structured_content == {"total": 3}
            assert (await call("test_simple_text")).content[0].text.startswith("This is")
            assert [part.type for part in (await call("test_multiple_content_types")).content] == [
                "text",
                "image",
                "resource",
            ]
            await call("test_tool_with_progress", progress_callback=report)
            assert reports == [0, 50, 100]
            refused = await call("add", {"a": 1})
            assert refused.is_error is True
            assert refused.content[0].text == "b is required: an integer"
            assert "does not fit its declared type" in (await call("liar")).content[0].text
            for name in ("revenue", "nothing"):
                with pytest.raises(MCPError) as caught:
                    await call(name)
                assert caught.value.code == -32602
            assert [(await call("send", {"to": "ann"})).is_error for _ in range(2)] == [False, True]
            assert '"to": "ann"' in questions[0]
            sleeping = asyncio.create_task(call("sleep", {"seconds": 60}, progress_callback=report))
            while len(reports) < 4:
                await asyncio.sleep(0.01)
            sleeping.cancel()
            async with asyncio.timeout(15):
                while "cancelled" not in statuses():
                    await asyncio.sleep(0.02)

    asyncio.run(main())
    approvals = (
        ["ok", "not_approved"] if era == "legacy" else ["approval_pending", "ok", "approval_pending", "not_approved"]
    )
    assert statuses() == [
        *["ok"] * 4,
        "invalid_arguments",
        "ok",
        "not_allowed",
        "unknown_tool",
        *approvals,
        "cancelled",
    ]


def test_a_client_that_cannot_be_asked_is_told_how_to_permit_the_tool(serve_http):
    async def main(url, era):
        async with Client(url, mode=era) as client:
            return await client.call_tool("send", {"to": "ann"}), await client.call_tool("revenue")

    url = serve_http("--stateless", "--allow-private").url
    for era in ERAS:
        refused, private = asyncio.run(main(url, era))
        assert refused.is_error is True
        assert 'auto_approve = ["send"]' in refused.content[0].text
        assert private.structured_content == {"result": 7470}


def test_an_approval_cannot_be_forged_moved_or_reused_but_crosses_replicas(make_host, listen):
    host = make_host([tool(send)])
    yes = {"approval": types.ElicitResult(action="accept")}

    async def call(url, to, **retry):
        async with Client(url, mode=ERAS[1], elicitation_callback=lambda *asked: 1 / 0) as client:
            return await client.session.call_tool("send", {"to": to}, allow_input_required=True, **retry)

    async def main(one, other):
        state = (await call(one, "ann")).request_state
        assert isinstance(await call(one, "ann", input_responses=yes), types.InputRequiredResult)
        attempts = [("ann", "forged"), ("ann", state[:-4] + "AAAA"), ("eve", state), ("ann", state), ("ann", state)]
        errors = [(await call(other, to, input_responses=yes, request_state=given)).is_error for to, given in attempts]
        return [*errors, (await call(one, "ann", input_responses=yes, request_state=state)).is_error]

    replicas = [listen(lambda url: create_app(host)) + "/mcp" for _ in range(2)]
    assert asyncio.run(main(*replicas)) == [True, True, True, False, True, True]
    assert [line["status"] for line in audit_lines(host)].count("ok") == 1


def test_no_tool_takes_the_server_down(server):
    async def main():
        async with Client(server) as client:
            hung = await asyncio.gather(*(client.call_tool("hang") for _ in range(100)))
            ended = [await client.call_tool("leave", {"in_subtask": nested}) for nested in (False, True)]
            assert all(result.is_error for result in [*hung, *ended, await client.call_tool("crash")])
            return await client.call_tool("add", {"a": 1, "b": 1})

    assert asyncio.run(main()).structured_content == {"total": 2}
    assert len(statuses()) == 104


@pytest.mark.parametrize("end", ["close", "terminate"])
def test_stdio_carries_only_protocol_and_ends_despite_a_hung_tool(toolhost, end):
    messages = [
        request(1, "initialize", HELLO),
        {"jsonrpc": "2.0", "method": "notifications/initialized"},
        request(2, "tools/call", {"name": "sleep", "arguments": {"seconds": 600}}),
        request(3, "tools/call", {"name": "add", "arguments": {"a": 1, "b": 2}}),
    ]
    with subprocess.Popen([*toolhost, "serve"], stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(*map(json.dumps, messages), sep="\n", file=process.stdin, flush=True)
        assert [json.loads(process.stdout.readline())["id"] for _ in range(2)] == [1, 3]
        process.stdin.close() if end == "close" else process.terminate()
        assert process.wait(15) == 0
        assert all(json.loads(line)["jsonrpc"] for line in process.stdout)
    assert statuses() == ["ok", "cancelled"]


def test_http_checks_origin_and_host_and_has_a_health_route(make_host, listen):
    url = listen(lambda url: create_app(make_host([]))) + "/mcp"

    def status(**headers):
        return httpx2.post(url, json=request(1, "initialize", HELLO), headers={**ACCEPT, **headers}).status_code

    assert status() == 200
    assert status(Origin="http://evil.example") == 403
    assert status(Host="evil.example") == 421
    assert httpx2.get(url.replace("/mcp", "/health")).json() == {"status": "ok"}


def test_tokens_are_needed_named_and_narrowed(serve_http, cli, monkeypatch):
    assert "need tokens" in cli("serve", "--http", "--host", "0.0.0.0").stderr
    Path("toolhost.toml").write_text('[plugins.mcp_bridge.tokens.ci]\nallow = ["add"]')
    assert "set TOOLHOST_TOKEN_CI" in cli("serve", "--http").stderr
    monkeypatch.setenv("TOOLHOST_TOKEN_CI", "c" * 16)
    monkeypatch.setenv("TOOLHOST_TOKEN_ADMIN", "a" * 16 + "\n")
    url = serve_http().url

    async def use(token):
        http = httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"})
        async with http, Client(streamable_http_client(url, http_client=http)) as client:
            await client.call_tool("add", {"a": 1, "b": 1})
            return len((await client.list_tools()).tools)

    assert 1 == asyncio.run(use("c" * 16)) < asyncio.run(use("a" * 16))
    assert [line["caller"] for line in audit_lines("tool_calls.log")] == ["ci", "admin"]
    for headers in ({}, {"Authorization": "Bearer wrong"}, {"Authorization": "Basic " + "c" * 16}):
        assert httpx2.post(url, json={}, headers=headers).status_code == 401


@pytest.mark.parametrize("era", ERAS)
def test_sigterm_finishes_the_calls_in_flight(serve_http, era):
    server = serve_http()

    async def stop(*report):
        server.terminate()

    async def main():
        async with Client(server.url, mode=era, validate_tool_results=False) as client:
            return await client.call_tool("sleep", {"seconds": 2}, progress_callback=stop)

    assert asyncio.run(main()).content[0].text == "awake"
    assert server.wait(20) == 0


def test_the_asgi_app_is_stateless_and_closed_beyond_loopback(make_host, monkeypatch):
    host = make_host([tool(lambda: 7, name="seven", read_only=True)])
    call = request(1, "tools/call", {"name": "seven"})

    def post(address, **headers):  # in process; the address is only what the app is told
        with TestClient(create_app(host), base_url=f"http://{address}") as client:
            return client.post("/mcp", json=call, headers={**ACCEPT, **headers})

    assert '"result":7' in post("127.0.0.1:1").text
    assert post("192.0.2.1:1", Host="localhost").status_code == 403
    monkeypatch.setenv("TOOLHOST_TOKEN_CI", "c" * 16)
    assert post("192.0.2.1:1", Authorization="Bearer " + "c" * 16).status_code == 200
    monkeypatch.setenv("TOOLHOST_TOKEN_", "n" * 16)
    with pytest.raises(ConfigError, match="needs a name"):
        create_app(host)
    monkeypatch.delenv("TOOLHOST_TOKEN_")
    monkeypatch.setenv("TOOLHOST_TOKEN_CI", "short")
    with pytest.raises(ConfigError, match="16 characters or more"):
        create_app(host, Settings())


def test_the_printed_entry_works_from_any_folder(cli, tmp_path):
    Path("toolhost.toml").write_text('allow = ["seven"]')
    Path("mine.py").write_text("from toolhost import tool\nseven = tool(lambda: 7, name='seven', read_only=True)")
    entry = json.loads(cli("--load", "mine.py", "mcp", "config").stdout)["mcpServers"]["toolhost"]

    async def main():
        async with Client(StdioServerParameters(**entry, cwd="/")) as client:
            return [tool.name for tool in (await client.list_tools()).tools]

    assert asyncio.run(main()) == ["seven"]
    entry = json.loads(cli("mcp", "config", "--client", "vscode", "--env", "PATH").stdout)["servers"]["toolhost"]
    assert entry["type"] == "stdio"
    assert entry["env"] == {"PATH": os.environ["PATH"]}


@pytest.mark.parametrize(("tool", "end"), [("block", "close"), ("block", "terminate"), ("flood", "close")])
def test_stdio_ends_though_its_loop_is_held_up(start_in_forks, eventually, tool, end):
    Path("rude.py").write_text(
        "import time\nfrom toolhost import tool\n"
        # Python misses a signal that comes just as a sleep begins, until that sleep ends.
        "@tool\nasync def block(): open('began', 'w'); [time.sleep(1) for _ in range(600)]\n"
        "@tool\nasync def flood(): open('began', 'w'); return 'x' * 500_000\n"
    )
    Path("toolhost.toml").write_text('auto_approve = ["*"]')
    ready = {"jsonrpc": "2.0", "method": "notifications/initialized"}
    messages = [request(1, "initialize", HELLO), ready, request(2, "tools/call", {"name": tool})]
    command = [sys.executable, "-m", "toolhost", "--load", "rude.py", "serve"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as process:
        print(*map(json.dumps, messages), sep="\n", file=process.stdin, flush=True)
        eventually(Path("began").exists)
        process.stdin.close() if end == "close" else process.terminate()
        assert process.wait(30) == 0
        assert len(statuses()) == 1


def test_a_forced_stop_logs_the_calls_in_flight(serve_http, tmp_path):
    server = serve_http("--stateless")
    call = request(1, "tools/call", {"name": "sleep", "arguments": {"seconds": 600}, "_meta": {"progressToken": 1}})
    with httpx2.stream("POST", server.url, json=call, headers=ACCEPT, timeout=30) as response:
        lines = response.iter_lines()
        next(line for line in lines if "progress" in line)
        while server.poll() is None:
            server.send_signal(signal.SIGINT)
            with suppress(subprocess.TimeoutExpired):
                server.wait(2)
    assert statuses() == ["cancelled"]
    assert "Traceback" not in (tmp_path / "server0.err").read_text()
