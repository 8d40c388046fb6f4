"""A user's own loop on the official SDKs, for the formats that the agent plugin does not speak."""

import json
import threading
from http.server import BaseHTTPRequestHandler, HTTPServer

import pytest

from toolhost import Host
from toolhost.testing import audit_lines

GOOD, BAD = {"order_id": "DEMO-1001", "quantity": 3}, {"order_id": "DEMO-1001", "quantity": 500}


@pytest.fixture
def server():
    class Model(BaseHTTPRequestHandler):
        def do_POST(self):
            self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
            status, body = self.server.turns.pop(0)
            self.send_response(status)
            self.send_header("Content-Type", "application/json")
            self.send_header("retry-after-ms", "1")
            self.end_headers()
            self.wfile.write(json.dumps(body).encode())

    with HTTPServer(("127.0.0.1", 0), Model) as server:
        server.requests, server.url = [], f"http://127.0.0.1:{server.server_port}"
        server.turns = [(status, {"error": {"code": status, "message": "later"}}) for status in (429, 500)]
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


def test_openai_responses(samples, server, make_host):
    openai = pytest.importorskip("openai")

    calls = [
        {"type": "function_call", "call_id": id, "name": "calculate_order_total", "arguments": json.dumps(given)}
        for id, given in (("a", GOOD), ("b", BAD))
    ]
    server.turns += [(200, {"status": "completed", "output": output}) for output in (calls, [])]
    host, client, items = make_host(samples), openai.OpenAI(base_url=server.url, api_key="none"), []
    for _ in range(2):
        reply = client.responses.create(model="m", input=items, tools=host.tool_definitions("openai-responses"))
        items += host.respond(reply, "openai-responses")
    *echoed, total, refusal = server.requests[-1]["input"]
    assert echoed == calls
    assert total["call_id"] == "a"
    assert json.loads(total["output"])["total"] == 7470
    assert refusal["call_id"] == "b"
    assert json.loads(refusal["output"])["error"]["code"] == "invalid_arguments"


def test_gemini(samples, server, make_host):
    genai = pytest.importorskip("google.genai")

    calls = [{"functionCall": {"name": "calculate_order_total", "args": given}} for given in (GOOD, BAD)]
    calls[0]["thoughtSignature"] = "c2lnbmVk"
    for parts in (calls, [{"text": "7470"}]):
        server.turns.append((200, {"candidates": [{"content": {"role": "model", "parts": parts}}]}))
    host, contents = make_host(samples), [{"role": "user", "parts": [{"text": "q"}]}]
    retries = {"attempts": 3, "initial_delay": 0.001, "jitter": 0.001}
    with genai.Client(api_key="none", http_options={"base_url": server.url, "retry_options": retries}) as client:
        for _ in range(2):
            config = {"tools": host.tool_definitions("gemini")}
            contents += host.respond(
                client.models.generate_content(model="m", contents=contents, config=config), "gemini"
            )
    _, echoed, results = server.requests[-1]["contents"]
    total, refusal = (part["functionResponse"]["response"] for part in results["parts"])
    assert total["output"]["total"] == 7470
    assert refusal["error"]["code"] == "invalid_arguments"
    assert echoed["parts"][0]["thoughtSignature"] == "c2lnbmVk"
    assert sorted(line["status"] for line in audit_lines(host)) == ["invalid_arguments", "ok"]


def test_geminis_definitions_fit_its_sdks_types(
    samples,
):
    types = pytest.importorskip("google.genai.types")

    [definitions] = Host.from_plugins().tool_definitions("gemini")
    assert types.Tool.model_validate(definitions).model_dump(by_alias=True, exclude_none=True) == definitions
