import json
import os
import re
import socket
import subprocess
import sys
import threading
import time
from pathlib import Path

import pytest
import uvicorn
from click.testing import CliRunner
from starlette.responses import Response

from toolhost import CommandContext
from toolhost_mcp_bridge.commands import mcp


@pytest.fixture(autouse=True)
def workspace(tmp_path, monkeypatch):
    for name in list(os.environ):
        if name.startswith(("TOOLHOST_", "SHOP_DB", "ANALYTICS_DB")):
            monkeypatch.delenv(name)
    monkeypatch.setenv("XDG_DATA_HOME", str(tmp_path / "data"))
    monkeypatch.chdir(tmp_path)


@pytest.fixture
def toolhost(start_in_forks):
    """The command, with the fixture tools loaded."""
    return [sys.executable, "-m", "toolhost", "--load", str(Path(__file__).with_name("fixture_tools.py"))]


@pytest.fixture
def eventually():
    def wait(condition):
        deadline = time.monotonic() + 30
        while not (found := condition()):
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return found

    return wait


@pytest.fixture
def serve_http(toolhost, tmp_path, eventually):
    started = []

    def start(*options):
        errors = tmp_path / f"server{len(started)}.err"
        with errors.open("w") as file:
            command = [*toolhost, "serve", "--http", "--port", "0", *options]
            started.append(process := subprocess.Popen(command, stdin=subprocess.DEVNULL, stderr=file))
        process.url = eventually(lambda: re.search(r"http://\S+/mcp", errors.read_text()))[0]
        return process

    yield start
    for process in started:
        process.terminate()
    for process in started:
        process.wait(60)


@pytest.fixture
def listen(eventually):
    """Serve on loopback, on a thread. `make_app` is given the server's own URL, which is also returned."""
    running = []

    def start(make_app, **options):
        listener = socket.create_server(("127.0.0.1", 0))
        url = f"http://127.0.0.1:{listener.getsockname()[1]}"
        server = uvicorn.Server(uvicorn.Config(make_app(url), log_config=None, **options))
        thread = threading.Thread(target=server.run, args=([listener],), daemon=True)
        thread.start()
        running.append((server, thread))
        eventually(lambda: server.started)
        return url

    yield start
    for server, _ in running:
        server.should_exit = True
    for _, thread in running:
        thread.join(30)


class Far:
    """foreign_server.py, as the server `far` of the working folder's configuration."""

    file = str(Path(__file__).with_name("foreign_server.py"))

    def configure(self, extra="", args=()):
        Path("toolhost.toml").write_text(self.table("far", args) + extra)

    def table(self, name, args=()):
        words = json.dumps(["-IS", self.file, *args])
        return f"[plugins.mcp_bridge.servers.{name}]\ncommand = '{sys.executable}'\nargs = {words}\n"

    def behave(self, **script):
        Path("draft.json").write_text(json.dumps(script))
        Path("draft.json").replace("server.json")

    def command(self, *args, stdin=None):
        """Run `toolhost mcp` in this process."""
        return CliRunner().invoke(mcp, args, input=stdin, obj=CommandContext())

    def trust(self):
        """Trust it, and forget what that took. Gives what was shown."""
        done = self.command("trust", "far", "--yes")
        assert done.exception is None, done.output
        for name in ("pids", "heard.jsonl"):
            Path(name).unlink(missing_ok=True)
        return done.output

    def heard(self, method):
        lines = Path("heard.jsonl").read_text().split("\n")[:-1] if Path("heard.jsonl").exists() else []
        return [message for message in map(json.loads, lines) if message.get("method") == method]

    def pids(self):
        """Each start adds two: the server's and its child's."""
        return Path("pids").read_text().split() if Path("pids").exists() else []

    def all_gone(self):
        states = subprocess.run(["ps", "-o", "stat=", "-p", ",".join(self.pids())], capture_output=True, text=True)
        return all(state.startswith("Z") for state in states.stdout.split())


@pytest.fixture
def far(workspace):
    server = Far()
    server.configure()
    server.behave()
    return server


@pytest.fixture
def proxied(listen, monkeypatch):
    """Name a proxy that refuses everything. Gives the addresses that it was asked for."""
    asked = []

    async def refuse(scope, receive, send):
        asked.append(scope["path"])
        await Response(status_code=502)(scope, receive, send)

    url = listen(lambda url: refuse, lifespan="off")
    for name in ("no_proxy", "NO_PROXY"):
        monkeypatch.delenv(name, raising=False)
    for name in ("http_proxy", "HTTP_PROXY", "all_proxy"):
        monkeypatch.setenv(name, url)
    return asked
