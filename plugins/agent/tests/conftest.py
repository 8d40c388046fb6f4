import json
import os
import sys
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest

from toolhost import CommandContext

NOTES_ONLY = ["--load", "notes.py", "--allow", "notes:*"]
TOOLS = '''
from toolhost import tool

@tool(read_only=True)
def search(query: str, limit: int = 10):
    """Search the notes."""
    return {"found": query}

@tool
def send(to: str):
    """Send a note."""
    return "sent"

@tool(read_only=True, private=True)
def revenue():
    """Give the revenue."""
    return 7470
'''


def in_dialect(path, turn):
    """Write a turn of `text`, `calls` (id, name, arguments), `cut`, `reason` and `extra` as the route's API would."""
    text, calls, cut = turn.get("text", ""), turn.get("calls", []), turn.get("cut")
    if path == "/v1/messages":
        blocks = [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls]
        content = [{"type": "text", "text": text}, *blocks] if text else blocks
        usage = {"input_tokens": 10, "output_tokens": 2}
        return {
            "type": "message",
            "role": "assistant",
            "content": content,
            "usage": usage,
            "stop_reason": turn.get("reason", "max_tokens" if cut else "end_turn"),
        }
    native = path == "/api/chat"
    tool_calls = [
        {"id": id, "type": "function", "function": {"name": name, "arguments": given if native else json.dumps(given)}}
        for id, name, given in calls
    ]
    message = {"role": "assistant", "content": text, "tool_calls": tool_calls, **turn.get("extra", {})}
    reason = turn.get("reason", "length" if cut else "stop")
    if native:
        return {"message": message, "done_reason": reason, "prompt_eval_count": 10, "eval_count": 2}
    return {
        "choices": [{"message": message, "finish_reason": reason}],
        "usage": {"prompt_tokens": 10, "completion_tokens": 2},
    }


class Provider(BaseHTTPRequestHandler):
    """Answers each POST with the server's next turn, or with a (status, body) pair as it is.

    A turn that is a list is streamed: bytes are sent, an `Event` is waited for, and None drops the connection.
    """

    def do_POST(self):
        self.server.requests.append(json.loads(self.rfile.read(int(self.headers["Content-Length"]))))
        self.server.headers = str(self.headers)
        self.server.keys.append(self.headers.get("x-api-key") or self.headers.get("Authorization"))
        turn = self.server.turns.pop(0)
        if isinstance(turn, list):
            return self.stream(turn)
        self.answer(*(turn if isinstance(turn, tuple) else (200, json.dumps(in_dialect(self.path, turn)))))

    def do_GET(self):
        self.answer(self.server.list_status, json.dumps({"models": self.server.models}))

    def stream(self, pieces):
        self.wfile.write(b"HTTP/1.1 200 OK\r\nTransfer-Encoding: chunked\r\nConnection: close\r\n\r\n")
        for piece in pieces:
            if piece is None or (isinstance(piece, threading.Event) and not piece.wait(60)):
                return
            if isinstance(piece, bytes):
                self.wfile.write(b"%x\r\n%b\r\n" % (len(piece), piece))
        self.wfile.write(b"0\r\n\r\n")

    def answer(self, status, body):
        self.send_response(status)
        for name, value in {
            "Content-Type": "application/json",
            "Content-Length": len(body.encode()),
            "retry-after-ms": 1,
        }.items():
            self.send_header(name, str(value))
        self.end_headers()
        self.wfile.write(body.encode())

    def log_message(self, *args):
        pass


@pytest.fixture
def server():
    with ThreadingHTTPServer(("127.0.0.1", 0), Provider) as server:
        server.turns, server.requests, server.keys, server.models = [], [], [], []
        server.list_status = 200
        server.url = f"http://127.0.0.1:{server.server_port}"
        threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
        yield server
        server.shutdown()


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith("TOOLHOST_TEST_"):
            continue
        if name.startswith(("TOOLHOST_", "OPENAI_", "ANTHROPIC_", "DEEPSEEK_", "OLLAMA_", "SHOP_DB", "ANALYTICS_DB")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_STATE_HOME", str(tmp_path / ".state"))
    monkeypatch.chdir(tmp_path)
    (tmp_path / "notes.py").write_text(TOOLS)


@pytest.fixture
def host(make_host):
    tools = {}
    exec(TOOLS, tools)
    return make_host([tools[name] for name in ("search", "send", "revenue")])


@pytest.fixture
def invoke(capfd, monkeypatch):
    """Run one of the agent's commands in this process, which saves importing the SDKs again."""

    def run(command, *args, load=("notes.py",)):
        context = CommandContext(load=load, allow=["notes:*"])
        monkeypatch.setattr(context, "reserve_stdout", lambda: sys.stdout)
        try:
            command.main(list(map(str, args)), obj=context)
        except SystemExit as end:
            return SimpleNamespace(returncode=end.code, **capfd.readouterr()._asdict())

    return run


@pytest.fixture
def command():
    return [sys.executable, "-m", "toolhost", *NOTES_ONLY]


@pytest.fixture
def cli(cli):
    return partial(cli, *NOTES_ONLY)
