"""Mounted servers at a URL: streamable HTTP and SSE."""

import asyncio
import runpy
from pathlib import Path

import pytest
from mcp.server.mcpserver import Context, MCPServer
from starlette.applications import Starlette
from starlette.responses import Response, StreamingResponse
from starlette.routing import Route

from toolhost import Host


class Remote:
    """foreign_server.py over HTTP. `refusals` gives the status that a method gets in place of its answer."""

    def __init__(self, far):
        self.handle = runpy.run_path(far.file)["handle"]
        self.refusals, self.session, self.forgotten, self.events = {}, "1", 404, None

    def app(self, url):
        posts = [Route("/mcp", self.post, methods=["POST"]), Route("/messages", self.message, methods=["POST"])]
        return Starlette(routes=[*posts, Route("/sse", self.stream)])

    async def post(self, request):
        message, answers = await request.json(), []
        if request.headers.get("mcp-session-id", self.session) != self.session:
            return Response(status_code=self.forgotten)
        if status := self.refusals.get(message["method"]):
            return Response("<h1>No</h1>", status)
        self.handle(message, answers.append)
        if not answers:
            return Response(status_code=202)
        return Response(f"data: {answers[-1]}\n\n", 200, {"mcp-session-id": self.session}, "text/event-stream")

    async def stream(self, request):
        events = self.events = asyncio.Queue()

        async def lines():
            yield "event: endpoint\ndata: /messages\n\n"
            while True:
                yield f"data: {await events.get()}\n\n"

        return StreamingResponse(lines(), media_type="text/event-stream")

    async def message(self, request):
        message = await request.json()
        if message["method"] not in self.refusals:
            self.handle(message, self.events.put_nowait)
        return Response(status_code=self.refusals.get(message["method"], 202))


def configure(url, extra=""):
    Path("toolhost.toml").write_text(f"[plugins.mcp_bridge.servers.far]\nurl = '{url}'\nread_only = ['fs_*']\n{extra}")


@pytest.fixture
def remote(far, listen):
    server = Remote(far)
    server.url = listen(server.app)
    return server


def test_an_http_error_gives_the_status_and_the_next_step(far, remote):
    configure(f"{remote.url}/mcp")
    far.trust()
    steps = {504: "outcome unknown", 429: "try again later", 403: "permitted", 405: "its url", 401: "mcp login far"}
    with Host.from_plugins(auto_approve="*") as host:
        for status, step in steps.items():
            remote.refusals = {"tools/call": status}
            write = host.dispatch("far_misbehave")
            assert f"HTTP {status}" in write.error.message
            assert step in write.error.message
            assert write.meta.get("outcome_unknown", False) is (status == 504)
            assert write.meta.get("no_effect", False) is (status != 504)
            assert "outcome unknown" not in host.dispatch("far_fs_read").error.message
            if status != 401:
                assert len(far.heard("initialize")) == 1
        remote.refusals = {"tools/list": 504}
        assert "outcome unknown" not in host.dispatch("far_misbehave").error.message


@pytest.mark.parametrize("status", [404, 400])
def test_a_forgotten_session_is_replaced_and_the_call_runs_once(far, remote, status, caplog):
    configure(f"{remote.url}/mcp")
    far.trust()
    large = {"how": "x" * 2_000_000}
    with Host.from_plugins(auto_approve="*", max_argument_bytes=3_000_000) as host:
        assert host.dispatch("far_misbehave", large).value == large
        remote.session, remote.forgotten = "2", status
        assert host.dispatch("far_misbehave").ok
    assert len(far.heard("tools/call")) == 2
    assert "any state that it kept is lost" in caplog.text


@pytest.mark.parametrize("extra", ["", "transport = 'sse'"])
def test_a_server_that_speaks_only_sse(far, remote, extra):
    configure(f"{remote.url}/sse", extra)
    far.trust()
    with Host.from_plugins(auto_approve="*") as host:
        assert host.dispatch("far_misbehave", {"how": "well"}).value == {"how": "well"}
        remote.refusals = {"tools/call": 504}
        failed = host.dispatch("far_misbehave")
        assert "HTTP 504" in failed.error.message
        assert failed.meta["outcome_unknown"]
        remote.refusals = {"initialize": 401}
        assert "HTTP 401" in host.dispatch("far_misbehave").error.message
        remote.refusals = {}
        assert host.dispatch("far_misbehave").ok


def test_a_wrong_address_is_explained_at_trust(far, remote):
    for path, extra, status in [("/sse", "transport = 'http'", 405), ("/nowhere", "", 404)]:
        configure(remote.url + path, extra)
        assert f"HTTP {status}" in str(far.command("trust", "far", "--yes").exception)


def test_a_server_of_the_newest_revision_is_followed_and_its_calls_are_cancelled(far, listen, eventually):
    server, stages = MCPServer("new", instructions="Be brief."), []

    @server.tool()
    async def wait() -> None:
        stages.append("began")
        try:
            await asyncio.Event().wait()
        finally:
            stages.append("cancelled")

    @server.tool()
    async def retire(ctx: Context) -> None:
        server.remove_tool("retire")
        await ctx.notify_tools_changed()

    async def give_up(host):
        task = asyncio.create_task(host.adispatch("far_wait"))
        await asyncio.to_thread(eventually, lambda: stages)
        task.cancel()

    configure(f"{listen(lambda url: server.streamable_http_app())}/mcp")
    assert "Be brief." in far.trust()
    with Host.from_plugins(auto_approve="*") as host:
        asyncio.run(give_up(host))
        eventually(lambda: "cancelled" in stages)
        assert host.dispatch("far_retire").ok
        eventually(lambda: "changed since it was trusted" in host.dispatch("far_retire").text)


def test_a_gateway_behind_a_gateway(far, serve_http, monkeypatch):
    monkeypatch.setenv("TOOLHOST_TOKEN_ME", "m" * 16)
    server = serve_http()
    configure(server.url, "trust_read_only_hints = true\nheaders = { Authorization = 'Bearer ${TOOLHOST_TOKEN_ME}' }")
    far.trust()
    with Host.from_plugins() as host:
        assert host.dispatch("far_add", {"a": 1, "b": 2}).value == {"total": 3}
        server.terminate()
        server.wait()
        assert "can't be reached" in host.dispatch("far_add", {"a": 1, "b": 2}).error.message
        monkeypatch.delenv("TOOLHOST_TOKEN_ME")
        assert "TOOLHOST_TOKEN_ME is not set" in host.dispatch("far_add", {"a": 1, "b": 2}).error.message


@pytest.mark.parametrize("path", ["mcp", "sse"])
@pytest.mark.parametrize("name", ["127.0.0.1", "localhost"])
def test_a_server_on_loopback_is_reached_without_the_proxy(far, remote, proxied, name, path):
    configure(f"{remote.url.replace('127.0.0.1', name)}/{path}", "headers.Authorization = 'Bearer secret'")
    far.trust()
    with Host.from_plugins(auto_approve="*") as host:
        assert host.dispatch("far_misbehave").ok
    assert proxied == []


def test_a_server_elsewhere_is_reached_through_the_proxy(far, proxied):
    configure("http://far.invalid/mcp")
    assert "HTTP 502" in str(far.command("trust", "far", "--yes").exception)
    assert proxied
