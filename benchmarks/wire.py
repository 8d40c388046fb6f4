"""A bare MCP client, so that what is measured is the server."""

import http.client
import itertools
import json
import socket
import time

MODERN, HANDSHAKE = "2026-07-28", "2025-11-25"
_CLIENT = {"name": "benchmark", "version": "1"}


def free_port():
    """Find an unused port on loopback."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        return probe.getsockname()[1]


def wait_for(port):
    """Wait until something listens."""
    for _ in range(1200):
        with socket.socket() as probe:
            if probe.connect_ex(("127.0.0.1", port)) == 0:
                return
        time.sleep(0.05)
    raise TimeoutError(f"nothing listens on port {port}")


class Wire:
    """Speaks one revision, to a process's pipes or to a port."""

    def __init__(self, revision, *, process=None, port=None):
        self._revision, self._process, self._ids = revision, process, itertools.count(1)
        self._http = port and http.client.HTTPConnection("127.0.0.1", port, timeout=60)
        self._headers = {"Content-Type": "application/json", "Accept": "application/json, text/event-stream"}
        if revision == HANDSHAKE:
            self.request("initialize", protocolVersion=revision, capabilities={}, clientInfo=_CLIENT)
            self._send(*self.prepare("notifications/initialized"), is_request=False)

    def reconnect(self):
        """Replace an idle connection, which the server may have closed, so that no timed request has to."""
        if self._http:
            self._http.close()
            self._http.request("GET", "/nothing")
            self._http.getresponse().read()

    def request(self, method, **params):
        """Send a request, and give its result."""
        text = self._send(*self.prepare(method, **params))
        return json.loads(text[text.index("{") :])["result"]

    def prepare(self, method, **params):
        """Give a message's body and headers."""
        headers = self._headers | ({} if method == "initialize" else {"MCP-Protocol-Version": self._revision})
        if self._revision == MODERN:
            meta = {"protocolVersion": MODERN, "clientCapabilities": {}, "clientInfo": _CLIENT}
            params["_meta"] = {f"io.modelcontextprotocol/{key}": value for key, value in meta.items()}
            headers |= {"Mcp-Method": method, "Mcp-Name": params.get("name") or params.get("uri", "")}
        numbered = {} if method.startswith("notifications/") else {"id": next(self._ids)}
        return json.dumps({"jsonrpc": "2.0", **numbered, "method": method, "params": params}), headers

    def _send(self, body, headers, *, is_request=True):
        if not self._http:
            print(body, file=self._process.stdin, flush=True)
            return self._process.stdout.readline() if is_request else ""
        self._http.request("POST", "/mcp", body.encode(), headers)
        response = self._http.getresponse()
        if session := response.getheader("Mcp-Session-Id"):
            self._headers["Mcp-Session-Id"] = session
        return response.read().decode()
