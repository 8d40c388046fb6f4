"""No client of ours takes a proxy to loopback. The MCP bridge's are tried beside its own servers."""

import asyncio
import json
import queue
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from toolhost import Host
from toolhost_agent import AgentError, connect

FAR = "http://far.invalid"  # Only the mock proxy is ever asked for it.
DOCUMENT = {"openapi": "3.1.0", "paths": {"/pets": {"get": {"operationId": "pets"}}}}


@pytest.fixture
def mock_server():
    servers = []

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            self.rfile.read(int(self.headers.get("content-length", 0)))
            self.server.asked.append(self.path)
            self.server.arrivals.put(self.path)
            body = json.dumps(DOCUMENT).encode()
            self.send_response(self.server.status)
            self.send_header("Location", self.server.location)
            self.send_header("Content-Length", str(len(body)))
            self.end_headers()
            self.wfile.write(body)

        do_POST = do_CONNECT = do_GET

        def log_message(self, *words):
            pass

    def start():
        server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
        server.url, server.status, server.location = f"http://127.0.0.1:{server.server_port}", 200, ""
        server.asked, server.arrivals = [], queue.Queue()
        threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
        servers.append(server)
        return server

    yield start
    for server in servers:
        server.shutdown()
        server.server_close()


@pytest.fixture
def local(mock_server):
    return mock_server()


@pytest.fixture
def proxy(mock_server, monkeypatch):
    server = mock_server()
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "https_proxy", "all_proxy"):
        monkeypatch.setenv(name, server.url)
        monkeypatch.setenv(name.upper(), server.url)
    return server


@pytest.fixture(params=["sync", "async"])
def ask_refusing(request, local, monkeypatch):
    """Ask a model whose request ends at the local server, which refuses it."""

    def ask(provider, url):
        monkeypatch.setenv(f"{provider.upper()}_API_KEY", "key")
        local.status = 400
        model = connect(f"{provider}:m", url, retries=0)
        with pytest.raises(AgentError):
            model.complete("", [], []) if request.param == "sync" else asyncio.run(model.acomplete("", [], []))

    return ask


@pytest.mark.parametrize("provider", ["ollama", "openai", "anthropic"])
def test_a_local_model_is_asked_directly(ask_refusing, local, proxy, provider):
    ask_refusing(provider, local.url)
    assert local.asked
    assert proxy.asked == []


@pytest.mark.parametrize("provider", ["openai", "anthropic"])
def test_a_far_models_redirect_to_loopback_leaves_the_proxy(ask_refusing, local, proxy, provider):
    proxy.status, proxy.location = 307, f"{local.url}/moved"
    ask_refusing(provider, FAR)
    assert local.asked == ["/moved"]
    assert [path.startswith(FAR) for path in proxy.asked] == [True]


def test_a_local_document_is_downloaded_directly(cli, local, proxy):
    assert cli("openapi", "add", "pets", f"{local.url}/spec").returncode == 0
    assert (local.asked, proxy.asked) == (["/spec"], [])


def test_a_far_documents_redirect_to_loopback_leaves_the_proxy(cli, local, proxy):
    proxy.status, proxy.location = 302, f"{local.url}/spec"
    assert cli("openapi", "add", "pets", f"{FAR}/spec").returncode == 0
    assert (local.asked, proxy.asked) == (["/spec"], [f"{FAR}/spec"])


def test_a_local_webhook_is_posted_to_directly(write, local, proxy):
    write("toolhost.toml", f'approver = "approvals"\n[plugins.approvals]\nwebhook = "{local.url}/hook"')
    with Host.from_plugins() as host:
        result = host.dispatch("send_email", {"to": "ann@example.com", "subject": "Hi", "body": "Hello"})
    assert result.error.code == "approval_pending"
    assert local.arrivals.get(timeout=30) == "/hook"
    assert proxy.asked == []


@pytest.mark.parametrize("is_far", [False, True])
def test_only_a_far_collector_is_reached_through_the_proxy(cli, write, local, proxy, is_far):
    config = write("toolhost.toml", "[plugins.telemetry]\nenabled = true")
    env = {"OTEL_EXPORTER_OTLP_ENDPOINT": FAR if is_far else local.url}
    assert cli("--config", config, "call", "calculate", "expression=1", env=env).returncode == 0
    reached, passed_by = (proxy, local) if is_far else (local, proxy)
    assert {path.rpartition("/")[2] for path in reached.asked} == {"traces", "metrics"}
    assert passed_by.asked == []
