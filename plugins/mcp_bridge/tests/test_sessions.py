"""One caller's sessions and subscriptions take nothing from another's."""

import asyncio
from contextlib import AsyncExitStack

import httpx2
import pytest
from mcp import Client, MCPError
from mcp.client.streamable_http import streamable_http_client
from starlette.testclient import TestClient

from toolhost import Settings
from toolhost_mcp_bridge.serving import subscriptions
from toolhost_mcp_bridge.serving.access import Access
from toolhost_mcp_bridge.serving.endpoint import McpEndpoint
from toolhost_mcp_bridge.serving.http import build_app
from toolhost_mcp_bridge.serving.server import build_server
from toolhost_mcp_bridge.serving.transport import sessions

HELLO = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}


async def by_header(request):
    return request.headers["user"]


@pytest.fixture
def endpoint(make_host):
    host = make_host([])
    server = build_server(host)
    return McpEndpoint(host, server, Access(Settings({}), authenticate=by_header), stateless=False)


def send(client, user, method, params=None, session=None):
    headers = {"Accept": "application/json, text/event-stream", "user": user}
    if session:
        headers["Mcp-Session-Id"] = session
    message = {"jsonrpc": "2.0", "id": 1, "method": method, "params": params or {}}
    return client.post("/mcp", json=message, headers=headers)


def test_a_caller_with_too_many_sessions_keeps_nobody_else_out(endpoint, monkeypatch):
    monkeypatch.setattr(sessions, "_MAX_SESSIONS_OF_ONE", 2)
    with TestClient(build_app(endpoint)) as client:
        assert [send(client, "ann", "initialize", HELLO).status_code for _ in range(3)] == [200, 200, 503]
        bobs = send(client, "bob", "initialize", HELLO).headers["Mcp-Session-Id"]
        assert send(client, "bob", "ping", session=bobs).status_code == 200
        assert send(client, "ann", "ping", session=bobs).status_code == 404


def test_all_callers_together_have_only_so_many_sessions(endpoint, monkeypatch):
    monkeypatch.setattr(sessions, "_MAX_SESSIONS", 2)
    with TestClient(build_app(endpoint)) as client:
        answers = [send(client, user, "initialize", HELLO) for user in ("ann", "bob", "cat")]
        assert [answer.status_code for answer in answers] == [200, 200, 503]
        client.delete("/mcp", headers={"user": "ann", "Mcp-Session-Id": answers[0].headers["Mcp-Session-Id"]})
        assert send(client, "cat", "initialize", HELLO).status_code == 200


def test_a_caller_who_has_left_is_forgotten_and_can_come_back(endpoint, monkeypatch, eventually):
    monkeypatch.setattr(sessions, "_IDLE_SECONDS", 0.1)
    with TestClient(build_app(endpoint)) as client:
        for _ in range(2):
            assert send(client, "ann", "initialize", HELLO).status_code == 200
            eventually(lambda: not (endpoint.sessions._open or endpoint.sessions._counts))


def test_a_caller_with_too_many_subscriptions_keeps_nobody_else_from_listening(endpoint, listen, monkeypatch):
    monkeypatch.setattr(subscriptions, "_MAX_STREAMS_OF_ONE", 1)
    url = listen(lambda url: build_app(endpoint))

    async def subscribe(stack, user):
        http = await stack.enter_async_context(httpx2.AsyncClient(headers={"user": user}, timeout=60))
        client = await stack.enter_async_context(Client(streamable_http_client(f"{url}/mcp", http_client=http)))
        await stack.enter_async_context(client.listen(tools_list_changed=True))

    async def main():
        async with AsyncExitStack() as stack:
            await subscribe(stack, "ann")
            await subscribe(stack, "bob")
            with pytest.raises(MCPError, match="limit"):
                await subscribe(stack, "ann")

    asyncio.run(main())
