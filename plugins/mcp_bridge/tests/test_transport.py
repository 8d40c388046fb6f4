"""Our transports on the wire, and beside the SDK's own."""

import asyncio
import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager
from functools import reduce
from itertools import islice

import httpx2
import pytest
from mcp import types
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.applications import Starlette
from starlette.middleware import Middleware
from starlette.middleware.base import BaseHTTPMiddleware
from starlette.middleware.gzip import GZipMiddleware
from starlette.routing import Mount
from starlette.testclient import TestClient

from toolhost import Call, Inject, Settings, Tool, tool
from toolhost.testing import audit_lines
from toolhost_mcp_bridge import Caller, create_app
from toolhost_mcp_bridge.serving import listener
from toolhost_mcp_bridge.serving.access import Access
from toolhost_mcp_bridge.serving.endpoint import McpEndpoint
from toolhost_mcp_bridge.serving.http import build_app
from toolhost_mcp_bridge.serving.server import build_server
from toolhost_mcp_bridge.serving.transport import responder
from toolhost_mcp_bridge.serving.transport.conversation import Conversation

NEWEST, OLDER = "2026-07-28", "2025-11-25"
HEADERS = {"accept": "application/json, text/event-stream", "content-type": "application/json"}
HELLO = {"protocolVersion": OLDER, "capabilities": {"elicitation": {}}, "clientInfo": {"name": "test", "version": "1"}}
META = "io.modelcontextprotocol/"
ENVELOPE = {f"{META}protocolVersion": NEWEST, f"{META}clientCapabilities": {}}


@tool(read_only=True)
async def echo(text: str, call: Inject[Call], seconds: float = 0) -> str:
    call.progress(1)
    await asyncio.sleep(seconds)
    return text


@pytest.fixture
def host(make_host, release):
    schema = {"type": "object", "properties": {"zone": {"type": "string", "x-mcp-header": "Zone"}}}
    routed = Tool("routed", "Go.", lambda zone="": zone, schema, read_only=True)
    odd = tool(lambda: 1, name="odd", description="Half of \ud83d.", read_only=True)
    silent = tool(lambda: release.wait(30), name="silent", read_only=True)
    return make_host([echo, routed, odd, silent, tool(lambda: "sent", name="send")], log="tool_calls.log")


@pytest.fixture
def welcome():
    """The caller whom every request is from."""
    return [Caller("ann")]


@pytest.fixture
def app(host, welcome):
    async def authenticate(request):
        return welcome[0]

    endpoint = McpEndpoint(host, build_server(host), Access(Settings({}), authenticate=authenticate), stateless=False)
    return build_app(endpoint, standing_streams=True)


@pytest.fixture
def client(app, listen, monkeypatch):
    monkeypatch.setattr(responder, "_PING_SECONDS", 60)  # A ping would turn a slow machine's answer into a stream.
    url = listen(lambda url: app, http=listener._ImpatientProtocol)
    with httpx2.Client(base_url=url, headers=HEADERS, timeout=30) as client:
        yield client


@pytest.fixture
def quick_pings(client, monkeypatch):
    monkeypatch.setattr(responder, "_PING_SECONDS", 0.1)


def message(method, id=1, **params):
    return {"jsonrpc": "2.0", **({} if id is None else {"id": id}), "method": method, "params": params}


def newest(method, headers=(), _meta=ENVELOPE, **params):
    routing = {"mcp-protocol-version": NEWEST, "mcp-method": method, "mcp-name": params.get("name", "")}
    return {"json": message(method, _meta=_meta, **params), "headers": routing | dict(headers)}


def shake_hands(client):
    client.headers["mcp-session-id"] = client.post("/mcp", json=message("initialize", **HELLO)).headers[
        "mcp-session-id"
    ]
    assert client.post("/mcp", json=message("notifications/initialized", None)).status_code == 202


def events(response):
    return events_in(response.iter_lines())


def events_in(lines):
    return (json.loads(line[5:]) for line in lines if line.startswith("data:"))


def statuses():
    return [line["status"] for line in audit_lines("tool_calls.log")]


def outcome(response):
    if response.headers.get("content-type", "").startswith("text/event-stream"):
        answer = list(events(response))[-1]
    else:
        answer = response.json() if response.content.startswith(b"{") else {}
    is_refused_unread = response.status_code in (405, 406) or "Content-Type" in response.text
    if is_refused_unread:  # The SDK words only some of these as JSON-RPC.
        return response.status_code
    return response.status_code, answer.get("id"), answer.get("result"), answer.get("error", {}).get("code")


BODIES = [
    *(b"", b"{", b"[]", b"5", b"\xff", b"[" * 1000, b'[{"jsonrpc":"2.0","id":1,"method":"ping"}]'),
    *(b'{"jsonrpc":"2.0","id":%s,"method":"ping"}' % id for id in (b"null", b"true", b"1.5", b"{}")),
    b'{"id":1,"method":"ping"}',
    b'{"jsonrpc":"2.0","id":1,"method":5}',
    b'{"jsonrpc":"2.0","id":1,"method":"ping","params":[]}',
    b'{"jsonrpc":"2.0","id":"a","method":"ping","params":{"x":"\\ud83d"}}',
    b'{"jsonrpc":"2.0","method":"notifications/cancelled","params":{"requestId":9}}',
    b'{"jsonrpc":"2.0","id":9,"result":{}}',
]
REQUESTS = [
    *({"content": body} for body in BODIES),
    *({"content": body, "headers": {"mcp-protocol-version": NEWEST}} for body in BODIES),
    {"content": b'{"jsonrpc":"2.0","id":null,"method":"notifications/roots/list_changed"}'},
    {"json": message("ping")},
    {"json": message("nothing")},
    {"json": message("tools/call", name="echo", arguments={"text": "ё"})},
    {"json": message("tools/call", name="nothing")},
    {"json": message("tools/call")},
    {"json": message("ping"), "headers": {"mcp-session-id": "other"}},
    {"json": message("ping"), "headers": {"accept": "application/json"}},
    {"json": message("ping"), "headers": {"content-type": "text/plain"}},
    {"json": message("news", None), "headers": {"mcp-protocol-version": "2099-01-01"}},
    {"method": "DELETE", "headers": {"mcp-session-id": "other"}},
    {"method": "DELETE", "headers": {"mcp-protocol-version": NEWEST}},
    {"method": "GET", "headers": {"accept": "application/json"}},
    newest("server/discover"),
    newest("nothing"),
    newest("initialize", **HELLO),
    newest("tools/list", _meta={}),
    newest("tools/list", _meta={**ENVELOPE, "progressToken": []}),
    newest("tools/list", _meta={**ENVELOPE, f"{META}clientCapabilities": 5}),
    newest("tools/list", {"mcp-protocol-version": "2099"}, {**ENVELOPE, f"{META}protocolVersion": "2099"}),
    newest("tools/list", {"mcp-protocol-version": "2099"}),
    newest("tools/list", {"mcp-method": "ping"}),
    {**newest("tools/list"), "headers": [*newest("tools/list")["headers"].items(), ("mcp-name", "again")]},
    newest("tools/call", name="nothing"),
    newest("tools/call", name="echo", arguments=[]),
    newest("tools/call", name="echo", arguments={"text": "ё"}),
    newest("tools/call", {"mcp-name": "send"}, name="echo", arguments={"text": "a"}),
    newest("tools/call", name="routed", arguments={"zone": "eu"}),
    newest("tools/call", {"mcp-param-zone": "eu"}, name="routed", arguments={"zone": "eu"}),
    newest("tools/call", {"mcp-param-zone": "eu"}, name="routed", arguments={"zone": "us"}),
    newest("tools/call", {"mcp-param-zone": "eu"}, name="routed"),
]


def test_each_request_ends_as_on_the_sdks_own_transport(app, host):
    manager = StreamableHTTPSessionManager(build_server(host))
    lifespan = asynccontextmanager(lambda app: _running(manager))
    theirs = Starlette(routes=[Mount("/", manager.handle_request)], lifespan=lifespan)

    def outcomes(app):
        with TestClient(app, headers=HEADERS) as client:
            found = [outcome(client.post("/mcp", json=message("ping")))]
            shake_hands(client)
            for request in [*REQUESTS, {"method": "DELETE"}, {"json": message("ping")}]:
                found.append((request, outcome(client.request(**{"method": "POST", "url": "/mcp", **request}))))
            return found

    for ours, expected in zip(outcomes(app), outcomes(theirs), strict=True):
        assert ours == expected


async def _running(manager):
    async with manager.run():
        yield


def test_a_handshake_client_gets_its_answer_as_an_event(client):
    shake_hands(client)
    assert client.post("/mcp", json=message("tools/list")).headers["content-type"] == "text/event-stream"


def test_a_newer_client_gets_plain_json_if_nothing_comes_first(client):
    assert client.post("/mcp", **newest("tools/list")).headers["content-type"] == "application/json"


def test_progress_comes_in_a_stream_whose_lines_no_text_breaks(client):
    shake_hands(client)
    call = message("tools/call", name="echo", arguments={"text": "a\u2028b\x85"}, _meta={"progressToken": 7})
    progress, answer = events(client.post("/mcp", json=call))
    assert progress["params"] == {"progressToken": 7, "progress": 1}
    assert answer["result"]["structuredContent"] == {"result": "a\u2028b\x85"}


def test_a_silent_call_is_kept_open_by_pings(client, quick_pings, release):
    with client.stream("POST", "/mcp", **newest("tools/call", name="silent")) as response:
        lines = response.iter_lines()
        assert next(lines) == ": ping"
        release.set()
        assert next(events_in(lines))["result"]["isError"] is False


def test_half_a_character_in_a_description_does_not_cost_the_list(client):
    tools = client.post("/mcp", **newest("tools/list")).json()["result"]["tools"]
    assert "odd" in [each["name"] for each in tools]


@pytest.mark.parametrize(("era", "seconds", "status"), [(NEWEST, 20, "cancelled"), (OLDER, 0.4, "ok")])
def test_leaving_cancels_a_call_unless_it_is_in_a_session(client, quick_pings, eventually, era, seconds, status):
    params = {"name": "echo", "arguments": {"text": "a", "seconds": seconds}}
    request = newest("tools/call", **params) if era == NEWEST else {"json": message("tools/call", **params)}
    if era == OLDER:
        shake_hands(client)
    with client.stream("POST", "/mcp", **request):
        pass
    assert eventually(statuses) == [status]


@pytest.mark.parametrize("end", ["cancel", "delete"])
def test_a_cancelled_call_withdraws_its_question(client, end):
    shake_hands(client)
    with client.stream("POST", "/mcp", json=message("tools/call", 5, name="send")) as response:
        stream = events(response)
        question = next(stream)
        if end == "cancel":
            client.post("/mcp", json=message("notifications/cancelled", None, requestId="5"))
        else:
            client.delete("/mcp")
        rest = list(stream)
    assert [(each["method"], each["params"]) for each in rest] == [
        ("notifications/cancelled", {"requestId": question["id"]})
    ]
    assert statuses() == ["cancelled"]


def test_an_answer_in_another_session_approves_nothing(client):
    shake_hands(client)
    with client.stream("POST", "/mcp", json=message("tools/call", name="send")) as response:
        stream, own = events(response), {"mcp-session-id": client.headers.pop("mcp-session-id")}
        answer = {"jsonrpc": "2.0", "id": next(stream)["id"]}
        shake_hands(client)
        client.post("/mcp", json={**answer, "result": {"action": "accept", "content": {}}})
        client.post("/mcp", json={**answer, "result": {"action": "decline"}}, headers=own)
        assert next(stream)["result"]["isError"] is True
    assert statuses() == ["not_approved"]


def test_a_failed_handshake_leaves_no_session(client):
    session = client.post("/mcp", json=message("initialize")).headers["mcp-session-id"]
    assert client.post("/mcp", json=message("ping"), headers={"mcp-session-id": session}).status_code == 404


def test_a_session_has_one_stream_at_a_time(client, eventually):
    shake_hands(client)

    def status():
        with client.stream("GET", "/mcp") as response:
            return response.status_code

    with client.stream("GET", "/mcp"):
        assert status() == 409
    eventually(lambda: status() == 200)


@pytest.mark.parametrize("later", [None, Caller("bob"), Caller("ann", allow=["echo"])])
@pytest.mark.parametrize("era", [NEWEST, OLDER])
def test_a_stream_of_news_ends_once_its_caller_has_lost_their_rights(client, quick_pings, welcome, era, later):
    request = {"method": "POST", **newest("subscriptions/listen", notifications={"toolsListChanged": True})}
    if era == OLDER:
        shake_hands(client)
        request = {"method": "GET"}
    with client.stream(url="/mcp", **request) as response:
        pings = (line for line in response.iter_lines() if line == ": ping")
        assert len(list(islice(pings, 2))) == 2
        welcome[0] = later
        assert len(list(islice(pings, 20))) < 20


def test_a_request_that_offers_an_upgrade_is_served(client):
    upgrade = {"connection": "Upgrade, HTTP2-Settings", "upgrade": "h2c", "http2-settings": ""}
    assert "result" in client.post("/mcp", **newest("tools/list", upgrade)).json()


def test_headers_that_never_end_are_refused(client):
    with socket.create_connection(("127.0.0.1", client.base_url.port), timeout=30) as connection:
        connection.sendall(b"POST /mcp HTTP/1.1\r\nHost: localhost\r\nX: " + b"a" * 20_000)
        assert connection.recv(12).startswith(b"HTTP/1.1 4")


def test_stdio_answers_each_request_of_either_era_whatever_came_before(toolhost):
    lines = [
        *("", "nonsense", '{"jsonrpc":"2.0","id":1,"method":5}', '{"jsonrpc":"2.0","method":"news"}'),
        '{"jsonrpc":"2.0","id":2,"method":"ping","params":{"x":"\\ud83d"}}',
        json.dumps(message("server/discover", 3, _meta=ENVELOPE)),
        json.dumps(message("tools/list", 4, _meta={**ENVELOPE, f"{META}protocolVersion": "2099"})),
        json.dumps(message("initialize", 5, **HELLO)),
        json.dumps(message("tools/call", 6, name="sleep", arguments={"seconds": 60})),
        json.dumps(message("notifications/cancelled", None, requestId=6)),
        json.dumps(message("tools/list", 7)),
    ]
    done = subprocess.run([*toolhost, "serve"], input="\n".join(lines), capture_output=True, text=True, timeout=60)
    codes = {each["id"]: each.get("error", {}).get("code") for each in map(json.loads, done.stdout.splitlines())}
    assert codes == {1: -32600, 2: -32700, 3: None, 4: -32022, 5: None, 7: None}
    assert "Traceback" not in done.stderr


def test_piped_input_gets_an_answer_to_each_call(toolhost):
    calls = [message("tools/call", id, name="sleep", arguments={"seconds": s}) for id, s in ((2, 0.01), (3, 60))]
    lines = "\n".join(map(json.dumps, [message("initialize", **HELLO), *calls]))
    done = subprocess.run([*toolhost, "serve"], input=lines, capture_output=True, text=True, timeout=60)
    _, quick, slow = map(json.loads, done.stdout.splitlines())
    assert quick["result"]["structuredContent"] == {"result": "awake"}
    assert (slow["id"], slow["error"]["code"]) == (3, types.CONNECTION_CLOSED)


def test_a_call_that_is_cancelled_before_it_starts_does_not_run(make_host):
    ran = []

    @tool(read_only=True)
    async def note():
        ran.append(True)

    async def main():
        conversation = Conversation(build_server(make_host([note])), None)
        await conversation.answer(types.JSONRPCRequest(**message("initialize", **HELLO)), None)
        answering = conversation.answer(types.JSONRPCRequest(**message("tools/call", 2, name="note")), None)
        await conversation.take(types.JSONRPCNotification(**message("notifications/cancelled", None, requestId=2)))
        return await answering

    assert asyncio.run(main()) is None
    assert ran == []


def test_head_opens_no_stream(client):
    shake_hands(client)
    assert client.head("/mcp").status_code == 405


def test_a_result_that_is_too_deep_to_write_is_answered(make_host):
    @tool(read_only=True)
    def nest(depth: int):
        return reduce(lambda inner, _: {"a": inner}, range(depth), 1)

    with TestClient(create_app(make_host([nest])), base_url="http://127.0.0.1", headers=HEADERS) as client:
        for depth in range(250, 258):
            assert (
                client.post("/mcp", **newest("tools/call", name="nest", arguments={"depth": depth})).json()["id"] == 1
            )


def test_a_stream_of_news_ends_if_its_caller_cannot_be_checked_in_time(host, listen, monkeypatch):
    waits = iter([0, 60])

    async def authenticate(request):
        return await asyncio.sleep(next(waits), "ann")

    monkeypatch.setattr(responder, "_PING_SECONDS", 0.1)
    monkeypatch.setattr("toolhost_mcp_bridge.serving.endpoint._RECHECK_SECONDS", 0.1)
    url = listen(lambda url: create_app(host, authenticate=authenticate))
    request = newest("subscriptions/listen", HEADERS, notifications={"toolsListChanged": True})
    told = events(httpx2.post(f"{url}/mcp", **request, timeout=10))
    assert [each["method"] for each in told] == ["notifications/subscriptions/acknowledged"]


def test_subscribing_with_other_rights_ends_the_stream_that_has_the_old_ones(client, welcome):
    welcome[0] = Caller("ann", allow=["echo"])
    shake_hands(client)
    with client.stream("GET", "/mcp", timeout=10) as response:
        welcome[0] = Caller("ann")
        client.post("/mcp", json=message("resources/subscribe", uri="notes://today"))
        assert list(events(response)) == []


@pytest.mark.parametrize("protocol", ["h2c", "websocket"])
def test_an_offer_to_upgrade_is_passed_over_in_silence(serve_http, tmp_path, protocol):
    health = serve_http().url.replace("/mcp", "/health")
    assert httpx2.get(health, headers={"connection": "Upgrade", "upgrade": protocol}, timeout=30).status_code == 200
    assert "WARNING" not in (tmp_path / "server0.err").read_text()


def test_a_served_tool_starts_programs_as_it_does_anywhere(serve_http):
    response = httpx2.post(serve_http().url, **newest("tools/call", HEADERS, name="run_program"), timeout=30)
    assert response.json()["result"]["content"] == [{"type": "text", "text": "hi"}]


@pytest.mark.parametrize(("seconds", "status"), [(0.3, "ok"), (20, "cancelled")])
def test_a_call_streams_or_is_left_behind_an_apps_middleware(host, listen, eventually, seconds, status):
    passing = Middleware(BaseHTTPMiddleware, dispatch=lambda request, call_next: call_next(request))
    middleware = [Middleware(GZipMiddleware, minimum_size=1), passing]
    url = listen(lambda url: Starlette(routes=[Mount("/tools", create_app(host))], middleware=middleware))
    arguments, meta = {"text": "a", "seconds": seconds}, {**ENVELOPE, "progressToken": 7}
    request = newest("tools/call", HEADERS, meta, name="echo", arguments=arguments)
    with httpx2.stream("POST", f"{url}/tools/mcp", **request, timeout=10) as response:
        stream = events(response)
        assert next(stream)["method"] == "notifications/progress"
        if status == "ok":
            assert next(stream)["result"]["isError"] is False
    assert eventually(statuses) == [status]


def test_a_cancelled_call_ends_as_a_stream_with_no_answer(client, eventually):
    shake_hands(client)
    call = message("tools/call", 5, name="echo", arguments={"text": "a", "seconds": 20})
    with ThreadPoolExecutor() as pool:
        calling = pool.submit(client.post, "/mcp", json=call)
        cancel = message("notifications/cancelled", None, requestId=5)
        eventually(lambda: client.post("/mcp", json=cancel) and calling.done())
    assert calling.result().headers["content-type"] == "text/event-stream"
    assert list(events(calling.result())) == []
