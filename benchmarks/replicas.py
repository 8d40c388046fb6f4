"""Two replicas behind nginx, one stopped midway: uv run python benchmarks/replicas.py. It needs nginx on PATH."""

import json
import os
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack
from pathlib import Path

from wire import HANDSHAKE, MODERN, Wire, free_port, wait_for

CALLS, CLIENTS = 5000, 32
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
http {
    access_log off; keepalive_requests 100000;
    upstream toolhost { server 127.0.0.1:%d; server 127.0.0.1:%d; }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://toolhost; proxy_http_version 1.1; proxy_set_header Host $http_host; proxy_buffering off;
        }
    }
}
"""


def main():
    """Make the calls, half of the clients in each protocol era, and compare them with the shared log."""
    *ports, front = free_port(), free_port(), free_port()
    servers = Path(__file__).absolute().with_name("servers.py")
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def start(port, *command):
            env = {**os.environ, "BENCH_TOOLS": "1"}
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), cwd=folder, env=env))
            stack.callback(process.terminate)
            wait_for(port)
            return process

        serve = [sys.executable, "-m", "toolhost", "--load", servers, "serve", "--http", "--stateless", "--port"]
        replicas = [start(port, *serve, port) for port in ports]
        Path(folder, "nginx.conf").write_text(NGINX % (*ports, front))
        start(front, "nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log")

        def client(number):
            wire, failed = Wire(MODERN if number % 2 else HANDSHAKE, port=front), 0
            for n in range(number, CALLS, CLIENTS):
                if n == CALLS // 2:
                    replicas[0].terminate()
                try:
                    result = wire.request("tools/call", name="add_0", arguments={"a": n, "b": 1})
                    failed += result["structuredContent"] != {"result": n + 1}
                except (OSError, ValueError, KeyError):
                    failed += 1
            return failed

        with ThreadPoolExecutor(CLIENTS) as pool:
            failed = sum(pool.map(client, range(CLIENTS)))
        lines = Path(folder, "tool_calls.log").read_text().splitlines()
        print(f"{CALLS} calls, {failed} failed, {len(lines)} audit lines; exit status {replicas[0].wait(10)}")
        assert (failed, sorted(json.loads(line)["arguments"]["a"] for line in lines)) == (0, list(range(CALLS)))


if __name__ == "__main__":
    main()
