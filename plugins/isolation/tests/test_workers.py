"""Isolated tools, in worker processes."""

import ctypes
import importlib.metadata
import os
import signal
import subprocess
import sys
import threading
from pathlib import Path

import pytest

from toolhost import Attachment, Call, Host, Inject, Now, Tool, ToolError, tool
from toolhost.testing import audit_lines
from toolhost_isolation import pool


def quick(func, **options):
    return Tool(func.__name__.strip("<>"), "", func, **{"read_only": True, **options})


class Resource: ...


@tool(read_only=True, isolate=True, timeout=2)
def risky(action: str, call: Inject[Call], now: Inject[Now]):
    if action == "spin":
        children = [subprocess.Popen(["sleep", "60"], start_new_session=own) for own in (False, True)]
        call.progress(0, None, " ".join(str(pid) for pid in [os.getpid(), *(child.pid for child in children)]))
        return 9 ** (9 ** len("123456789"))
    actions = {
        "exit": lambda: os._exit(3),
        "segfault": lambda: ctypes.string_at(0),
        "hog": lambda: len(bytearray(600 << 20)),
        "fine": lambda: {"pid": os.getpid(), "now": now, "image": Attachment(b"x", "image/png")},
    }
    if action not in actions:
        raise ToolError("no such action")
    return actions[action]()


def running(pid):
    try:
        return Path(f"/proc/{pid}/stat").read_text().rpartition(")")[2].split()[0] != "Z"
    except OSError:
        return False


linux = pytest.mark.skipif(sys.platform != "linux", reason="reads /proc, and needs RLIMIT_DATA")


@linux
@pytest.mark.parametrize(("action", "words"), [("exit", "exit status 3"), ("segfault", "Segm"), ("hog", "memory")])
def test_a_worker_that_dies_costs_one_call(make_host, send, action, words):
    host = make_host([risky], memory_limit_mb=400)
    error = send(host, "risky", {"action": action}).error
    assert error.code == "internal_error"
    assert words in error.message
    assert send(host, "risky", {"action": "fine"}).ok
    assert len(audit_lines(host)) == 2


@linux
def test_a_worker_is_killed_at_the_deadline_with_its_children(make_host, send, eventually):
    host, pids = make_host([risky.replace(timeout=0.5)]), []
    result = send(host, "risky", {"action": "spin"}, on_progress=lambda done, total, text: pids.extend(text.split()))
    assert result.error.code == "timeout"
    assert len(pids) == 3
    eventually(lambda: not any(map(running, pids)))
    assert send(host, "risky", {"action": "fine"}).ok


@linux
def test_a_worker_is_reused_and_gives_the_same_results(make_host):
    isolated, local = make_host([risky]), make_host([risky.replace(isolate=False)])
    first, here = (host.dispatch("risky", {"action": "fine"}) for host in (isolated, local))
    assert isolated.dispatch("risky", {"action": "?"}).error.message == "no such action"
    assert isolated.dispatch("risky", {"action": "fine"}).value == first.value
    pid = first.value["pid"]
    assert pid != os.getpid()
    assert {**first.value, "pid": os.getpid()} == here.value
    assert first.attachments[0].data == b"x"
    isolated.close()
    assert not running(pid)


def test_closures_async_tools_and_overrides_can_be_isolated_by_pattern(make_host):
    offset = 10

    async def add(n: int, base: Inject[Resource]):
        return [n + offset + base, os.getpid()]

    total, pid = make_host([quick(add)], isolate=["a*"], services={Resource: 100}).dispatch("add", {"n": 1}).value
    assert total == 111
    assert pid != os.getpid()
    unsendable = make_host([quick(add)], isolate=["a*"], services={Resource: threading.Lock()})
    assert "can't be isolated" in unsendable.dispatch("add", {"n": 1}).error.message


def test_a_loaded_file_can_be_isolated(cli, write):
    write(
        "mine.py",
        """
        import threading
        from pydantic import BaseModel
        from toolhost import tool
        lock = threading.Lock()
        class Box(BaseModel):
            kg: int
        @tool(read_only=True, isolate=True)
        def weigh(box: Box):
            print("noise")
            with lock:
                return isinstance(box, Box)
        """,
    )
    assert cli("--load", "mine.py", "call", "weigh", 'box={"kg":1}').stdout == "true\n"


@linux
@pytest.mark.parametrize("seconds", [0, 600], ids=["idle", "busy"])
def test_a_worker_and_its_children_end_with_a_killed_host(write, eventually, seconds):
    source = f"""
        import os, subprocess, time
        from toolhost import Call, Host, Inject, tool
        @tool(read_only=True, isolate=True, timeout=900)
        def spawn(call: Inject[Call]):
            children = [subprocess.Popen(["sleep", "600"], start_new_session=own).pid for own in (False, True)]
            call.progress(0, None, " ".join(map(str, [os.getpid(), *children])))
            time.sleep({seconds})
        host = Host([spawn])
        host.dispatch("spawn", on_progress=lambda done, total, pids: print(pids, flush=True))
        time.sleep(600)
        """
    with subprocess.Popen([sys.executable, write("program.py", source)], stdout=subprocess.PIPE, text=True) as process:
        pids = process.stdout.readline().split()
        process.send_signal(signal.SIGKILL)
    assert len(pids) == 3
    eventually(lambda: not any(map(running, pids)))


@linux
def test_an_idle_worker_retires(make_host, monkeypatch, eventually):
    monkeypatch.setattr(pool, "_IDLE_SECONDS", 0.1)
    host = make_host([tool(lambda: os.getpid(), name="pid", read_only=True, isolate=True)])
    pid = host.dispatch("pid").value
    eventually(lambda: not running(pid))
    assert host.dispatch("pid").ok


def test_an_isolated_tool_says_that_it_needs_posix(make_host, monkeypatch):
    host = make_host([tool(lambda: 1, name="f", read_only=True, isolate=True)])
    assert host.check("f").ok
    monkeypatch.setattr(pool, "_HAS_WORKERS", False)
    assert "needs a POSIX system" in host.dispatch("f").error.message


def test_an_isolated_tool_has_every_member_of_its_host(make_host):
    def use(host: Inject[Host]):
        with host.scoped(session="s1") as view:
            view.write_log("noted", api_key="hidden")
            return [view.masked({"password": "hunter22"}), view.session, list(view.tools)]

    host = make_host([quick(use, isolate=True)])
    assert host.dispatch("use").value == [{"password": "***"}, "s1", ["use"]]
    assert audit_lines(host, "noted")[0]["api_key"] == "***"


def test_without_this_package_an_isolated_tool_says_how_to_install_it(make_host, monkeypatch, caplog):
    monkeypatch.setattr(importlib.metadata, "entry_points", lambda **query: [])
    host = make_host([quick(lambda: 1, isolate=True)])
    assert "toolhost plugins install isolation" in caplog.text
    assert "toolhost plugins install isolation" in host.dispatch("lambda").error.message
