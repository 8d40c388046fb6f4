"""Hooks that stand around a call."""

import asyncio
import contextlib
import contextvars
import json
import time
from dataclasses import replace

import pytest

from toolhost import Attachment, Call, Host, Inject, Result, ToolError, hookimpl, tool
from toolhost.testing import audit_lines


def wrapper(function, name="wrapper", **options):
    async def toolhost_wrap_call(self, call, proceed):
        return await function(call, proceed)

    return type(name, (), {"toolhost_wrap_call": hookimpl(**options)(toolhost_wrap_call)})()


@pytest.fixture
def runs():
    return []


@pytest.fixture
def wrapped(make_host, runs):
    def act(items: list[int] = [1]):  # noqa: B006
        runs.append(list(items))
        if len(items) > 1:
            items.append(0)
        return {"card": "4242", "run": len(runs)}

    def make(*functions, **options):
        plugins = [wrapper(function, f"w{number}") for number, function in enumerate(functions)]
        tools = [tool(act, name="read", read_only=True), tool(act, name="write")]
        return make_host(tools, **{"plugins": plugins, "auto_approve": "write", **options})

    return make


async def redact(call, proceed):
    result = await proceed()
    return result.with_value({**result.value, "card": "***"})


def cache():
    kept = []

    async def cached(call, proceed):
        if not kept:
            kept.append(await proceed())
        return kept[0]

    return cached


@pytest.mark.parametrize("order", [1, -1])
def test_redaction_holds_for_a_cached_result(wrapped, send, runs, order):
    host = wrapped(*[redact, cache()][::order])
    first = send(host, "read")
    first.value.clear()
    second = send(host, "read")
    assert second.value == {"card": "***", "run": 1}
    assert json.loads(second.text) == second.value
    assert len(runs) == 1
    lines = audit_lines(host)
    assert [line["call_id"] for line in lines] == [first.call_id, second.call_id]
    assert [line.get("answered_by") for line in lines] == [None, "w1" if order == 1 else "w0"]


def test_a_skipped_write_leaves_no_trace_of_a_start(wrapped, send):
    async def stored(call, proceed):
        return replace(Result.success("stored"), meta={"replayed": True})

    host = wrapped(stored)
    assert send(host, "write").meta == {"replayed": True}
    assert [(line["event"], line["runs"]) for line in audit_lines(host, None)] == [("tool_call", 0)]


def test_only_a_read_is_repeated_and_each_run_gets_fresh_arguments(wrapped, send, runs):
    async def thrice(call, proceed):
        return (await asyncio.gather(proceed(), proceed(), proceed()))[-1]

    host = wrapped(thrice)
    assert send(host, "write").value["run"] == 1
    assert send(host, "read", {"items": [1, 2]}).value["run"] == 4
    assert runs == [[1], [1, 2], [1, 2], [1, 2]]
    assert [line.get("runs") for line in audit_lines(host)] == [None, 3]


async def crash(call, proceed):
    raise RuntimeError("4242")


async def leave(call, proceed):
    raise SystemExit


async def cancel(call, proceed):
    raise asyncio.CancelledError


async def forget(call, proceed):
    return None


async def hang(call, proceed):
    await asyncio.sleep(600)


async def text_alone(call, proceed):
    return replace(Result.success("4242"), text='"***"')


async def no_message(call, proceed):
    return Result.failure("denied", None)


async def no_json(call, proceed):
    return Result("{}", object())


@pytest.mark.parametrize("fault", [crash, leave, cancel, forget, hang, text_alone, no_json, no_message])
def test_a_faulty_wrapper_refuses_the_call_or_withholds_its_result(wrapped, send, runs, fault):
    async def afterwards(call, proceed):
        await proceed()
        return await fault(call, proceed)

    limit = 0.1 if fault is hang else 20
    assert send(wrapped(fault, hook_timeout=limit), "write").error.code == "denied"
    assert runs == []
    host = wrapped(afterwards, hook_timeout=limit * 3)
    result = send(host, "write")
    assert result.error.code == "internal_error"
    assert result.error.message.startswith("plugin w0")
    assert "has taken effect" in result.error.message
    assert "4242" not in result.text
    assert "Error: 4242" not in host.log_path.read_text()
    assert audit_lines(host)[0]["tool_status"] == "ok"


def test_a_wrapper_that_repeats_for_ever_is_stopped(wrapped, send, runs):
    async def for_ever(call, proceed):
        while True:
            await proceed()

    assert send(wrapped(for_ever, hook_timeout=0.3), "read").error.code == "internal_error"
    assert len(runs) == 10


def test_a_wrapper_that_blocks_the_hosts_loop_is_given_up_and_runs_nothing_later(wrapped, runs, release, eventually):
    ended = []

    async def block(call, proceed):
        release.wait()
        try:
            return await proceed()
        finally:
            ended.append(True)

    assert wrapped(block, hook_timeout=0.1).dispatch("write").error.code == "denied"
    release.set()
    eventually(lambda: ended)
    assert runs == []


def test_a_proceed_that_outlives_its_wrapper_runs_nothing(wrapped, runs):
    kept = []

    async def keep(call, proceed):
        kept.append(proceed)
        return Result.success("early")

    async def main():
        assert (await wrapped(keep).adispatch("write")).value == "early"
        assert (await kept[0]()).error.code == "cancelled"

    asyncio.run(main())
    assert runs == []


def test_the_tools_time_is_not_the_wrappers(make_host, send):
    async def through(call, proceed):
        return await proceed()

    slow = tool(lambda: time.sleep(0.7), name="slow", read_only=True)
    host = make_host([slow, slow.replace(name="late", timeout=0.05)], plugins=[wrapper(through)], hook_timeout=0.4)
    assert send(host, "slow").ok
    assert send(host, "late").error.code == "timeout"


def test_a_value_changed_in_place_changes_the_text(wrapped, send):
    async def in_place(call, proceed):
        result = await proceed()
        del result.value["card"]
        return result

    assert send(wrapped(in_place), "read").text == '{"run":1}'


@pytest.mark.parametrize("code", [None, "invalid_arguments", "cancelled"])
def test_a_wrappers_own_error_reaches_the_model_with_secrets_masked(make_host, send, code):
    async def refuse(call, proceed):
        if code is None:
            raise ToolError(f"{call.arguments['password']} has expired")
        return Result.failure(code, f"{call.arguments['password']} has expired")

    def login(password: str): ...

    host = make_host([tool(login, read_only=True)], plugins=[wrapper(refuse)])
    assert send(host, "login", {"password": "hunter22"}).error.message == "*** has expired"


def test_wrappers_nest_in_the_plugins_order_and_each_call_has_its_own_context(make_host):
    trail = contextvars.ContextVar("trail", default=())

    def span(name, **options):
        async def enter(call, proceed):
            trail.set((*trail.get(), f"{name}{call.arguments['n']}"))
            await asyncio.sleep(0.01)
            return await proceed()

        return wrapper(enter, name, **options)

    def where(n: int):
        return " ".join(trail.get())

    plugins = [span("c"), span("a", trylast=True), span("z", tryfirst=True), span("b")]
    host = make_host([tool(where, read_only=True)], plugins=plugins)
    calls = [{"id": str(n), "function": {"name": "where", "arguments": {"n": n}}} for n in (1, 2)]
    reply = {"role": "assistant", "tool_calls": calls}
    for messages in (host.respond(reply, "openai"), asyncio.run(host.arespond(reply, "openai"))):
        assert [message["content"] for message in messages[1:]] == ['"z1 b1 c1 a1"', '"z2 b2 c2 a2"']


def test_cancelling_a_wrapped_call_stops_its_tool(make_host):
    events = []

    @tool
    async def wait():
        try:
            events.append("started")
            await asyncio.sleep(600)
        finally:
            events.append("stopped")

    async def main():
        task = asyncio.create_task(host.adispatch("wait"))
        while not events:
            await asyncio.sleep(0.01)
        task.cancel()
        with pytest.raises(asyncio.CancelledError):
            await task
        assert events == ["started", "stopped"]

    host = make_host([wait], plugins=[wrapper(redact)], auto_approve="*")
    asyncio.run(main())
    assert audit_lines(host)[0]["error"].startswith("wait was cancelled; outcome unknown")


def test_with_value_keeps_a_failure_and_only_the_attachments_that_are_still_named():
    failure = Result.failure("timeout", "too slow")
    assert failure.with_value("anything") == failure
    picture, scan = Attachment(b"1", "image/png"), Attachment(b"22", "application/pdf")
    result = Result.success({"picture": picture, "scan": scan})
    assert result.with_value({"picture": result.value["picture"]}).attachments == (picture,)


def test_a_plugin_can_stand_both_outside_and_inside_the_others(make_host):
    async def mark(proceed, letter):
        result = await proceed()
        return result.with_value(result.value + letter)

    class Both:
        @hookimpl(tryfirst=True)
        async def toolhost_wrap_call(self, proceed):
            return await mark(proceed, "o")

        @hookimpl(specname="toolhost_wrap_call", trylast=True)
        async def innermost(self, proceed):
            return await mark(proceed, "i")

    plugins = [Both(), wrapper(lambda call, proceed: mark(proceed, "m"))]
    assert make_host([tool(lambda: "", name="f", read_only=True)], plugins=plugins).dispatch("f").value == "imo"


def test_a_result_never_gets_round_wrappers_whose_loop_is_blocked(make_host, release):
    async def redact_late(call, proceed):
        asyncio.get_running_loop().call_later(0.02, release.wait)
        return (await proceed()).with_value("***")

    card = tool(lambda: time.sleep(0.1) or "4242", name="card", read_only=True, timeout=0.2)
    result = make_host([card], plugins=[wrapper(redact_late)], hook_timeout=0.2).dispatch("card")
    assert "4242" not in result.text


def test_a_read_that_made_a_write_is_not_repeated(make_host, send):
    paid = []

    async def twice(call, proceed):
        await proceed()
        return await proceed()

    @tool(read_only=True)
    def mislabelled(host: Inject[Host]):
        host.dispatch("pay")

    host = make_host(
        [mislabelled, tool(lambda: paid.append(1), name="pay")], plugins=[wrapper(twice)], auto_approve="*"
    )
    assert send(host, "mislabelled").ok
    assert paid == [1]


def test_a_forgotten_await_is_named_in_the_log(wrapped):
    async def forgetful(call, proceed):
        return proceed()

    host = wrapped(forgetful)
    assert host.dispatch("read").error.code == "denied"
    assert "return await proceed()" in audit_lines(host)[0]["exception"]


def test_a_wrapper_sees_an_async_tools_timeout_and_can_try_again(make_host, send):
    naps = [0, 600]

    async def retry(call, proceed):
        assert (await proceed()).error.code == "timeout"
        return await proceed()

    async def flaky():
        return await asyncio.sleep(naps.pop(), "second")

    host = make_host([tool(flaky, read_only=True, timeout=0.2)], plugins=[wrapper(retry)])
    assert send(host, "flaky").value == "second"


def test_a_wrapped_tool_that_ignores_cancellation_still_times_out(make_host, release):
    async def stubborn():
        while not release.is_set():
            with contextlib.suppress(asyncio.CancelledError):
                await asyncio.sleep(0.01)

    host = make_host([tool(stubborn, timeout=0.05)], plugins=[wrapper(redact)], auto_approve="*")
    result = host.dispatch("stubborn")
    assert (result.error.code, result.meta) == ("timeout", {"outcome_unknown": True})


def test_a_wrapper_sees_the_timeout_of_a_tool_that_is_slow_to_clean_up(make_host, send):
    async def fall_back(call, proceed):
        return Result.success((await proceed()).error.code)

    async def slow():
        try:
            await asyncio.sleep(600)
        finally:
            await asyncio.sleep(600)

    assert (
        send(make_host([tool(slow, read_only=True, timeout=0.05)], plugins=[wrapper(fall_back)]), "slow").value
        == "timeout"
    )


def test_a_wrapper_that_stops_waiting_cancels_the_tools_call(make_host, send):
    calls = []

    async def hasty(call, proceed):
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(proceed(), 0.2)
        return Result.success("too slow")

    async def wait(call: Inject[Call]):
        calls.append(call)
        await asyncio.sleep(600)

    send(make_host([tool(wait, read_only=True)], plugins=[wrapper(hasty)]), "wait")
    assert calls[0].cancelled


def test_a_write_that_is_said_not_to_have_run_never_does(wrapped, send, runs):
    async def wait(call, proceed):
        result = await proceed()
        await asyncio.sleep(0.1)
        return result

    async def abandon(call, proceed):
        left.append(asyncio.ensure_future(proceed()))
        await asyncio.sleep(0)
        raise RuntimeError

    async def late(call, proceed):
        await asyncio.sleep(0.01)
        return await proceed()

    left = []
    assert "did not run" in send(wrapped(wait, abandon, late), "write").error.message
    assert runs == []
