"""A host under load, in a fork, and at its end."""

import asyncio
import os
import subprocess
import sys
import time

import pytest

from toolhost import Call, ToolError, tool
from toolhost._execution import supervisor
from toolhost._execution.job import Job
from toolhost._execution.quota import Quota
from toolhost._execution.waiting import run_blocking
from toolhost.testing import audit_lines


@pytest.mark.parametrize(("usual_seconds", "gets_a_place"), [(1, True), (100, False)])
def test_a_call_that_has_no_time_to_finish_never_starts(usual_seconds, gets_a_place):
    quota = Quota(1)
    first, second = (Job("thread", print, Call(id, "f", deadline=time.monotonic() + 60), None, quota) for id in "12")
    assert quota.try_take(first)
    waiting = quota.wait_for_slot(second, None)
    waiting.send(None)
    first.began = time.monotonic() - usual_seconds
    quota.finish(first)
    assert run_blocking(waiting) is gets_a_place
    assert quota.try_take(first) is not gets_a_place


def test_one_freak_run_does_not_close_the_queue(make_host):
    def nap(seconds: float = 0.001):
        time.sleep(seconds)

    async def main():
        return await asyncio.gather(*(host.adispatch("nap") for _ in range(8)))

    host = make_host([tool(nap, read_only=True)], max_threads=2)
    host._current.gate.runner.quota("nap", 2).durations.append(100)
    assert all(result.ok for result in asyncio.run(main()))


def test_a_row_of_quick_calls_does_not_starve_the_callers_loop(make_host, monkeypatch):
    monkeypatch.setattr(supervisor, "_QUICK_SECONDS", 20)  # Every call is then quick, however busy the machine is.
    host, turns = make_host([tool(lambda: 1, name="one", read_only=True)]), []

    async def main():
        await host.adispatch("one")
        asyncio.get_running_loop().call_soon(turns.append, 1)
        for _ in range(8):
            await host.adispatch("one")
        return len(turns)

    assert asyncio.run(main()) == 1


def test_an_async_tool_that_waits_needs_no_wake_up_from_outside_its_loop(make_host, monkeypatch):
    wake_ups = []

    async def nap():
        await asyncio.sleep(0.001)

    async def main():
        with monkeypatch.context() as patch:
            patch.setattr(asyncio.get_running_loop(), "call_soon_threadsafe", lambda *call, **_: wake_ups.append(call))
            return await make_host([tool(nap, read_only=True)]).adispatch("nap")

    assert asyncio.run(main()).ok
    assert wake_ups == []


def test_nothing_is_done_for_a_queued_write_that_is_cancelled(make_host, release):
    runs = []

    @tool
    def write():
        runs.append(1)
        release.wait(20)

    async def main():
        first, *queued = [asyncio.create_task(host.adispatch("write")) for _ in range(500)]
        await asyncio.sleep(0)
        for task in queued:
            task.cancel()
        await asyncio.gather(*queued, return_exceptions=True)
        release.set()
        assert (await first).ok
        assert (await host.adispatch("write")).ok

    host = make_host([write], auto_approve="*", max_threads=1)
    asyncio.run(main())
    assert len(runs) == 2
    assert len(audit_lines(host, "tool_started")) == 2
    assert [line["error"] for line in audit_lines(host)[:499]] == ["write was cancelled"] * 499


def python(write, source, **options):
    return subprocess.Popen([sys.executable, write("program.py", source)], stdout=subprocess.PIPE, text=True, **options)


def test_a_forked_child_opens_its_own_services_and_closes_none_of_its_parents(write):
    source = """
        import os, sys
        from toolhost import Host, Inject, Service, tool
        def connect():
            opener = os.getpid()
            try:
                yield opener
            finally:
                print("closed", "own" if opener == os.getpid() else "inherited", flush=True)
        async def connect_later():
            for opener in connect():
                yield opener
        @tool(read_only=True)
        async def openers(plain: Inject[int], later: Inject[float]):
            return [plain, later]
        services = {int: Service(int, connect, per="host"), float: Service(float, connect_later, per="host")}
        host = Host([openers], services=services)
        host.dispatch("openers")
        for uses_it in (True, False):
            if os.fork() == 0:
                host.reload()
                assert not uses_it or host.dispatch("openers").value == [os.getpid()] * 2
                sys.exit()
            assert os.wait()[1] == 0
        assert host.dispatch("openers").value == [os.getpid()] * 2
        """
    with python(write, source) as process:
        assert process.stdout.read() == "closed own\n" * 4
        assert process.wait() == 0


def test_close_in_a_signal_handler_ends(write):
    source = """
        import signal
        from toolhost import Host, Inject, Service, tool
        def resource():
            yield 1
        def plain(n: Inject[int]): ...
        async def later(n: Inject[int]): ...
        host = Host([tool(plain), tool(later)], auto_approve="*", services={int: Service(int, resource, per="host")})
        closed = []
        def close(*_):
            host.close()
            closed.append(1)
            signal.setitimer(signal.ITIMER_REAL, 0.0007 * (len(closed) < 300))
        host.dispatch("later")
        signal.signal(signal.SIGALRM, close)
        close()
        while len(closed) < 300:
            for name in ("plain", "later"):
                result = host.dispatch(name)
                assert result.ok, result
        """
    with python(write, source) as process:
        try:
            assert process.wait(60) == 0
        finally:
            process.kill()


def test_a_write_that_may_have_taken_effect_says_so_to_plugins_too(make_host, release):
    def broke():
        raise ToolError("the connection broke", outcome_unknown=True)

    tools = [
        tool(broke),
        tool(lambda: os._exit(1), name="dies", isolate=True),
        tool(lambda: release.wait(), name="hangs", timeout=0.3),
    ]
    host = make_host(tools, auto_approve="*")
    for name in host.tools:
        result = host.dispatch(name)
        assert "outcome unknown" in result.error.message
        assert result.meta == {"outcome_unknown": True}
