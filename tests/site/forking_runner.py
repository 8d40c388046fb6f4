"""Runs `toolhost` commands in forks of itself, so that the imports are done once, and not for each command.

Its argument is the descriptor of a listening socket, and it ends with its standard input. forks.py is its client.
"""

import atexit
import contextlib
import gc
import importlib.metadata
import importlib.util
import json
import os
import runpy
import select
import signal
import socket
import sys

import entry_point_cache

MODULES = """
    anyio._backends._asyncio click jsonschema jsonschema_rs mcp openai.resources.chat sqlite3 structlog uvicorn
    toolhost._cli.root toolhost.formats toolhost.plumbing toolhost_agent.ask_command toolhost_agent.eval_command
    toolhost_approvals.backend toolhost_approvals.commands toolhost_console.command toolhost_mcp_bridge.commands
    toolhost_mcp_bridge.serving.server toolhost_openapi.commands toolhost_policy.commands toolhost_policy.policy
    toolhost_shop_analytics.commands toolhost_store.store toolhost_tool_search.command
"""


def start_up_settings(env):
    """Give the variables that Python reads only as it starts. A fork can follow PYTHONPATH."""
    return {name: env[name] for name in env if name.startswith(("PYTHON", "LANG", "LC_", "TZ"))} | {"PYTHONPATH": ""}


def import_everything():
    entry_point_cache.install()
    plugins = [plugin.module for plugin in importlib.metadata.entry_points(group="toolhost")]
    for module in [*MODULES.split(), *plugins]:
        with contextlib.suppress(Exception):  # If one is absent or broken, the command that needs it says so.
            importlib.import_module(module)
    gc.freeze()


def next_job(listener):
    """Return a job in the fork that is to do it. The first process only looks after its forks."""
    clients = {}
    woken, waker = socket.socketpair()
    waker.setblocking(False)
    signal.set_wakeup_fd(waker.fileno())
    signal.signal(signal.SIGCHLD, lambda *_: None)
    while sys.stdin not in (ready := select.select([sys.stdin, listener, woken, *clients.values()], [], [])[0]):
        if woken in ready:
            woken.recv(1024)
        look_after(clients, ready)
        if listener in ready and (taken := take_job(listener)):
            client, job = taken
            if (pid := os.fork()) == 0:
                signal.set_wakeup_fd(-1)
                signal.signal(signal.SIGCHLD, signal.SIG_DFL)
                for connection in (listener, woken, waker, client, *clients.values()):
                    connection.close()
                return job
            clients[pid] = client
            for stream in job["streams"]:
                os.close(stream)
    for pid in clients:
        os.kill(pid, signal.SIGKILL)
    os._exit(0)


def take_job(listener):
    """Give a client with its job. Hang up on one that needs a new Python, or that has died."""
    client = listener.accept()[0]
    streams = socket.recv_fds(client, 1, 3)[1]
    with contextlib.suppress(OSError, ValueError), client.makefile("rb") as lines:
        job = json.loads(lines.readline())
        if start_up_settings(job["env"]) == start_up_settings(os.environ):
            client.sendall(b"+")
            return client, job | {"streams": streams}
    for stream in streams:
        os.close(stream)
    client.close()
    return None


def look_after(clients, ready):
    """Pass on each client's signals, kill the fork of one that is gone, and tell each how its fork ended."""
    for pid, client in list(clients.items()):
        if client in ready:
            number = signal.SIGKILL
            with contextlib.suppress(OSError, IndexError):
                number = client.recv(1)[0]
            os.kill(pid, number)
        ended, status = os.waitpid(pid, os.WNOHANG)
        if ended:
            with contextlib.suppress(OSError), clients.pop(pid):
                client.sendall(b"%d\n" % os.waitstatus_to_exitcode(status))


def leave(status):
    """End after the command's own exit handlers, but before the modules are torn down, which is slow in a fork."""
    for stream in (sys.stdout, sys.stderr):
        with contextlib.suppress(ValueError):  # Python, too, passes over a stream that is closed.
            stream.flush()
    os._exit(status)


listener = socket.socket(fileno=int(sys.argv[1]))
if sys.stdin in select.select([sys.stdin, listener], [], [])[0]:
    sys.exit()  # No test needed it.
import_everything()

job = next_job(listener)
for descriptor, stream in enumerate(job["streams"]):
    os.dup2(stream, descriptor)
    os.close(stream)
os.environ.clear()
os.environ.update(job["env"])
os.chdir(job["cwd"])
sys.path[:2] = [job["first_on_path"], *os.environ["PYTHONPATH"].split(os.pathsep)]
del sys.modules["sitecustomize"]  # A test may bring its own.
if importlib.util.find_spec("sitecustomize"):
    importlib.import_module("sitecustomize")
sys.argv[1:] = job["args"]
status = 1
atexit.register(lambda: leave(status))
try:
    runpy.run_module("toolhost", run_name="__main__", alter_sys=True)
    status = 0
except SystemExit as end:
    status = end.code or 0
