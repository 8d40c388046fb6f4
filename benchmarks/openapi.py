"""What a configured API adds to a command: uv run python benchmarks/openapi.py GITEA_JSON

GITEA_JSON is the document that a Gitea serves at /swagger.v1.json. A small server on loopback stands in for it.

Each time is a whole process's, with every operation configured and deferred, beside a command with no toolhost.toml.
"""

import json
import os
import sys
import tempfile
import threading
from functools import partial
from http.server import BaseHTTPRequestHandler, HTTPServer
from pathlib import Path

import yaml
from commands import ROUNDS, compile_packages, timed
from measure import Row, interleaved

DEFER = '[plugins.tool_search]\ndefer = ["gitea_*"]'


class Gitea(BaseHTTPRequestHandler):
    """Answers every request with no issues."""

    def do_GET(self):
        """Send an empty list."""
        self.wfile.write(b"HTTP/1.0 200 OK\r\nContent-Type: application/json\r\n\r\n[]")


def rows(text, port):
    """Compare calls with and without the API, in the working folder."""
    Path("gitea.json").write_text(text)
    Path("gitea.yaml").write_text(yaml.safe_dump(json.loads(text)))
    for kind in ("json", "yaml"):
        table = f'spec = "gitea.{kind}"\nbase_url = "http://127.0.0.1:{port}/api/v1"'
        Path(f"{kind}.toml").write_text(f"[plugins.openapi.apis.gitea]\n{table}\n{DEFER}")
    other = ("call", "lookup_order", "order_id=DEMO-1001")
    own = ("call", "gitea_issueListIssues", "owner=ann", "repo=notes")
    contenders = {
        "`call lookup_order`, JSON document": partial(timed, "2490", "toolhost", "--config=json.toml", *other),
        "`call gitea_issueListIssues`, JSON document": partial(timed, "[]", "toolhost", "--config=json.toml", *own),
        "`call gitea_issueListIssues`, cached YAML": partial(timed, "[]", "toolhost", "--config=yaml.toml", *own),
    }
    times = interleaved({**contenders, "none": partial(timed, "2490", "toolhost", *other)}, ROUNDS)
    return [Row(work, times[work], "", times["none"], 2) for work in contenders]


if __name__ == "__main__":
    document = Path(sys.argv[1]).read_text(encoding="utf-8")
    compile_packages()
    with tempfile.TemporaryDirectory() as folder, HTTPServer(("127.0.0.1", 0), Gitea) as server:
        threading.Thread(target=server.serve_forever, daemon=True).start()
        os.chdir(folder)
        os.environ["XDG_CACHE_HOME"] = folder
        print("| Work | With Gitea | `call lookup_order` with no API | Ratio |\n|---|---|---|---|")
        print(*rows(document, server.server_port), sep="\n")
