"""Replicas under load: uv run python benchmarks/replicas.py. It needs nginx and wrk on PATH.

wrk keeps 64 clients calling for ten seconds through nginx, first with one replica and then with two, in each protocol
era. All of them share the machine. Then one of two replicas is stopped in the middle of 5,000 calls, of which none may
fail or be missing from the shared log.
"""

import json
import os
import re
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from pathlib import Path

from wire import HANDSHAKE, MODERN, Wire, free_port, wait_for

CALLS, CLIENTS, SECONDS = 5000, 64, 10
SERVE = [sys.executable, "-m", "toolhost", "--load", Path(__file__).absolute().with_name("servers.py"), "serve"]
NGINX = """
daemon off; master_process off; pid nginx.pid; error_log error.log; events {}
http {
    access_log off; keepalive_requests 100000;
    upstream toolhost { %s %s }
    server {
        listen 127.0.0.1:%d;
        location / {
            proxy_pass http://toolhost; proxy_http_version 1.1; proxy_set_header Host $http_host;
            proxy_set_header Connection "";
        }
    }
}
"""


@contextmanager
def balanced(count, upstream=""):
    """Start replicas behind nginx. Give its port, their processes and their log."""
    *ports, front = (free_port() for _ in range(count + 1))
    with tempfile.TemporaryDirectory() as folder, ExitStack() as stack:

        def start(port, *command):
            env = {**os.environ, "BENCH_TOOLS": "1"}
            process = stack.enter_context(subprocess.Popen(list(map(str, command)), cwd=folder, env=env))
            stack.callback(process.terminate)
            wait_for(port)
            return process

        replicas = [start(port, *SERVE, "--http", "--stateless", "--port", port) for port in ports]
        servers = " ".join(f"server 127.0.0.1:{port};" for port in ports)
        Path(folder, "nginx.conf").write_text(NGINX % (servers, upstream, front))
        start(front, "nginx", "-p", folder, "-c", "nginx.conf", "-e", "error.log")
        yield front, replicas, Path(folder, "tool_calls.log")


def logged(log):
    """Read a log's lines."""
    return [json.loads(line) for line in log.read_text().splitlines()]


def load(count, revision):
    """Give the calls a second and the 99th percentile of their times."""
    with balanced(count, f"keepalive {CLIENTS};") as (port, _, log):
        body, headers = Wire(revision, port=port).prepare("tools/call", name="add_0", arguments={"a": 2, "b": 3})
        script = log.with_name("call.lua")
        script.write_text(f'wrk.method = "POST"\nwrk.body = [==[{body}]==]')
        options = [f"-H{name}: {value}" for name, value in headers.items()]
        command = ["wrk", "-t1", f"-c{CLIENTS}", f"-d{SECONDS}s", "--latency", "-s", script, *options]
        report = subprocess.check_output([*command, f"http://127.0.0.1:{port}/mcp"], text=True)
        answered = int(re.search(r"(\d+) requests in", report)[1])
        assert not re.search("Non-2xx|Socket errors", report), report
        assert sum(line["status"] == "ok" for line in logged(log)) >= answered
    return float(re.search(r"Requests/sec: +(\S+)", report)[1]), re.search(r"99% +(\S+)", report)[1]


def stop_one_midway():
    """Make the calls, half of the clients in each protocol era, and compare them with the shared log."""
    with balanced(2) as (port, replicas, log):

        def client(number):
            wire, failed = Wire(MODERN if number % 2 else HANDSHAKE, port=port), 0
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
        lines = logged(log)
        print(f"\n{CALLS} calls, {failed} failed, {len(lines)} audit lines; exit status {replicas[0].wait(10)}")
        assert (failed, sorted(line["arguments"]["a"] for line in lines)) == (0, list(range(CALLS)))


if __name__ == "__main__":
    print("| Replicas | Revision | Calls a second | p99 |\n|---|---|---|---|")
    for count in (1, 2):
        for revision in (HANDSHAKE, MODERN):
            rate, p99 = load(count, revision)
            print(f"| {count} | {revision} | {rate:,.0f} | {p99} |", flush=True)
    stop_one_midway()
