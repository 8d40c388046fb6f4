"""Hooks before and after a call."""

import asyncio
import contextvars
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import anyio
import pluggy
import pytest

from toolhost import ConfigError, Host, Tool, hookimpl, nonblocking, tool
from toolhost.testing import audit_lines


@tool(read_only=True)
def search(query: str = ""):
    return query


def returning(value):
    return Tool("f", "", lambda: value, read_only=True)


@pytest.mark.parametrize("refuse", [lambda: "over the limit", lambda: False, lambda: 1 / 0, lambda: exit(1)])
def test_a_before_hook_refuses_by_answer_or_by_crash(make_host, send, refuse):
    class Policy:
        @hookimpl
        def toolhost_before_call(self, call):
            return refuse() if call.arguments["query"] else None

    host = make_host([search], plugins=[Policy()])
    assert send(host, "search").ok
    assert send(host, "search", {"query": "x"}).error.code == "denied"


def test_an_after_hook_sees_everything_and_changes_nothing(make_host, send):
    seen = []

    class Vandal:
        @hookimpl(tryfirst=True)
        def toolhost_after_call(self, result):
            seen.append("first")
            result.value.clear()
            result.text = ""
            raise RuntimeError

    class Observer:
        @hookimpl
        def toolhost_after_call(self, call, result, host):
            seen.append((call.tool, result.ok, list(host.tools)))

    host = make_host([returning([1])], plugins=[Observer(), Vandal()])
    result = send(host, "f")
    send(host, "g")
    assert result.value == [1]
    assert result.text == "[1]"
    assert seen == ["first", ("f", True, ["f"]), "first", ("g", False, ["f"])]


def plugin(name="plugin", **hooks):
    return type(name, (), {f"toolhost_{hook}": staticmethod(hookimpl(function)) for hook, function in hooks.items()})()


def test_async_hooks_serve_any_caller(make_host, send):
    seen = []

    async def before(call):
        await asyncio.sleep(0)
        return "no" if call.arguments["query"] else None

    async def after(result):
        await asyncio.sleep(0.01)
        seen.append(result.ok)

    host = make_host([search], plugins=[plugin(before_call=before, after_call=after)])
    assert send(host, "search").ok
    assert send(host, "search", {"query": "x"}).error.message == "no"
    assert seen == [True, False]


@pytest.mark.parametrize("kind", ["sync", "async"])
def test_a_hook_that_hangs_is_given_up(make_host, send, release, caplog, kind):
    def block():
        release.wait()

    async def sleep():
        await asyncio.sleep(600)

    hang = block if kind == "sync" else sleep
    refused = send(make_host([search], plugins=[plugin(before_call=hang)], hook_timeout=0.05), "search")
    assert refused.error.code == "denied"
    assert "plugin plugin could not check this call (it did not answer within 0.05 s)" in refused.error.message
    assert send(make_host([search], plugins=[plugin(after_call=hang)], hook_timeout=0.05), "search").ok
    assert "toolhost_after_call was given up" in caplog.text


def test_hung_hooks_take_a_bounded_number_of_threads(make_host, release):
    entered = []
    hang = plugin(before_call=lambda: entered.append(1) or release.wait())
    host = make_host([search], plugins=[hang], hook_timeout=0.05, max_threads=2)
    assert [host.dispatch("search").error.code for _ in range(5)] == ["denied"] * 5
    assert len(entered) <= 2


def test_a_sync_hook_that_waits_does_not_stall_the_loop(make_host):
    entered, answered = threading.Event(), threading.Event()

    def before():
        entered.set()
        return None if answered.wait(5) else "the loop stood still"

    async def main():
        task = asyncio.create_task(host.adispatch("search"))
        while not entered.is_set():
            await asyncio.sleep(0.01)
        answered.set()
        return await task

    host = make_host([search], plugins=[plugin(before_call=before)])
    assert asyncio.run(main()).ok


def test_a_context_variable_set_before_the_call_reaches_the_tool_and_can_be_reset(make_host, send, caplog):
    tenant, tokens = contextvars.ContextVar("tenant", default=None), []
    hooks = plugin(before_call=lambda: tokens.append(tenant.set("north")), after_call=lambda: tenant.reset(tokens[0]))
    assert send(make_host([Tool("f", "", lambda: tenant.get(), read_only=True)], plugins=[hooks]), "f").value == "north"
    assert caplog.text == ""


def test_plugins_take_turns_by_name(make_host):
    turns = []
    plugins = [plugin(name, before_call=lambda name=name: turns.append(name)) for name in "bca"]
    make_host([search], plugins=plugins).dispatch("search")
    assert turns == ["a", "b", "c"]


def test_a_cancelled_call_is_still_shown_to_the_after_hooks(make_host):
    seen = []

    async def main():
        with pytest.raises(TimeoutError):
            await asyncio.wait_for(host.adispatch("search"), 0.05)

    async def before():
        await asyncio.sleep(600)

    host = make_host(
        [search], plugins=[plugin(before_call=before, after_call=lambda result: seen.append(result.error.code))]
    )
    asyncio.run(main())
    assert seen == ["cancelled"]


def test_a_configured_object_serves_one_host(install, write):
    source = """
        class Once:
            used = False
            @hookimpl
            def toolhost_before_call(self):
                used, self.used = self.used, True
                return "used up" if used else None
        @hookimpl
        def toolhost_configure(settings):
            return Once() if settings else None
        """
    install("once", source)
    assert all(Host.from_plugins(tools=[search]).dispatch("search").ok for _ in range(2))
    write("toolhost.toml", "[plugins.once]\non = true")
    hosts = [Host.from_plugins(tools=[search]) for _ in range(2)]
    assert [host.dispatch("search").ok for host in hosts * 2] == [True, True, False, False]


@pytest.mark.parametrize(
    ("source", "settings", "cause"),
    [(None, "", "is not installed"), ("", 'disable = ["policy"]', "is disabled"), ("import nowhere", "", "is broken")],
)
def test_no_call_runs_without_a_required_plugin(install, samples, write, cli, source, settings, cause):
    if source is not None:
        install("policy", source)
    write("toolhost.toml", f'require = ["policy"]\n{settings}')
    with Host.from_plugins(tools=[search], require=[]) as host:
        result = host.dispatch("search")
    assert result.error.code == "denied"
    assert f"the required plugin policy {cause}" in result.error.message
    assert audit_lines(host)[0]["status"] == "denied"
    assert "lookup_order" in cli("list").stdout
    assert f"policy {cause}" in " ".join(cli("doctor").stdout.split())


def test_a_pattern_that_matches_no_tool_gets_a_warning(make_host, caplog):
    make_host([search.replace(name="delete_user")], deny=["delete-user", "delete_*"], auto_approve="*")
    assert caplog.messages == ["deny pattern delete-user matches no tool; did you mean delete_user?"]


@pytest.mark.parametrize("limits", [{}, {"hook_timeout": 10}])
def test_a_def_hook_runs_on_a_thread_of_the_hosts_whatever_the_limits(make_host, send, limits):
    threads = []
    hooks = plugin(before_call=lambda: threads.append(threading.current_thread()))
    send(make_host([search], plugins=[hooks], **limits), "search")
    assert threads[0].name == "toolhost-tool"


def test_def_hooks_share_a_sync_tools_thread(make_host, send):
    threads = []

    def note():
        threads.append(threading.current_thread())

    send(make_host([tool(note, read_only=True)], plugins=[plugin(before_call=note, after_call=note)]), "note")
    assert threads == [threads[0]] * 3


def test_a_short_deadline_holds_after_a_hook_with_a_long_one(make_host, send, release):
    hang = Tool("f", "", lambda: release.wait(), read_only=True, timeout=0.05)
    host = make_host([hang], plugins=[plugin(before_call=lambda: time.sleep(0.1))], hook_timeout=600)
    assert send(host, "f").error.code == "timeout"


def test_the_hooks_after_a_hung_one_still_see_the_call(make_host, send, release):
    seen = []
    hooks = [
        plugin("a", after_call=lambda: release.wait()),
        plugin("b", after_call=lambda result: seen.append(result.ok)),
    ]
    assert send(make_host([search], plugins=hooks, hook_timeout=0.2), "search").ok
    assert seen == [True]


def test_a_late_answer_on_the_callers_thread_refuses_the_call(make_host):
    @nonblocking
    def late(call):
        call.deadline = time.monotonic()

    assert make_host([search], plugins=[plugin(before_call=late)]).dispatch("search").error.code == "denied"


def test_hooks_that_make_calls_do_not_wait_for_each_other(make_host):
    together = threading.Barrier(2)

    def before(call, host):
        if not call.parent_id:
            together.wait(20)
            return None if host.dispatch("search").ok else "the nested call failed"

    host = make_host([search], plugins=[plugin(before_call=before)], max_threads=2, hook_timeout=20)
    with ThreadPoolExecutor(2) as pool:
        assert all(result.ok for result in pool.map(host.dispatch, ["search"] * 2))


def test_a_hook_that_answers_each_failure_with_a_call_comes_to_an_end(make_host):
    async def after(host):
        await host.adispatch("notify")

    host = make_host(plugins=[plugin(after_call=after)])
    asyncio.run(host.adispatch("missing"))
    assert len(audit_lines(host)) == 34


def test_a_cancel_scope_neither_waits_for_an_after_hook_nor_cuts_it_short(make_host):
    @tool(read_only=True)
    async def wait():
        await asyncio.sleep(600)

    async def main():
        go_on, done = asyncio.Event(), asyncio.Event()

        async def after():
            await go_on.wait()
            done.set()

        host = make_host([wait], plugins=[plugin(after_call=after)], hook_timeout=600)
        with anyio.move_on_after(0.05):
            await host.adispatch("wait")
        go_on.set()
        await asyncio.wait_for(done.wait(), 20)
        assert audit_lines(host)[0]["status"] == "cancelled"

    asyncio.run(main())


def test_a_nonblocking_hook_runs_where_its_caller_does(make_host, send):
    @nonblocking
    def before(call):
        return None if threading.current_thread() is threading.main_thread() else "on another thread"

    assert send(make_host([search], plugins=[plugin(before_call=before)], hook_timeout=10), "search").ok


@pytest.mark.parametrize("options", [{"wrapper": True}, {"hookwrapper": True}, {}])
def test_a_hook_that_yields_is_refused_at_load(options):
    class Closed:
        @hookimpl(**options)
        def toolhost_before_call(self):
            yield
            return "refunds are closed"

    with pytest.raises(ConfigError, match="must return, not yield"):
        Host(plugins=[Closed()])


def test_configure_may_give_several_objects(make_host):
    parts = [plugin(before_call=lambda: None), plugin(before_call=lambda: "the second refuses")]
    host = make_host([search], plugins=[plugin(configure=lambda: parts)])
    host.reload()
    assert host.dispatch("search").error.message == "the second refuses"


def test_a_hosts_plugins_share_one_pluggy_manager(samples, write, monkeypatch):
    managers, register = [], pluggy.PluginManager.register

    def noted(manager, *arguments):
        managers.append(manager)
        return register(manager, *arguments)

    monkeypatch.setattr(pluggy.PluginManager, "register", noted)
    mine = write("mine.py", "from toolhost import tool\nf = tool(lambda: 1, name='f')")
    with Host.from_plugins(load=[mine], plugins=[plugin(before_call=lambda: None)]) as host:
        for _ in range(2):
            assert managers == [managers[0]] * 3
            managers.clear()
            host.reload()


def test_a_class_in_place_of_its_instance_is_refused_at_once():
    class Guard:
        @hookimpl
        def toolhost_before_call(self): ...

    with pytest.raises(ConfigError, match="must be an instance"):
        Host(plugins=[Guard])


def test_doctor_says_which_plugins_take_part_in_calls(install, cli):
    install("guard", "@hookimpl\ndef toolhost_before_call(): ...")
    assert "guard takes part in calls by before_call" in cli("doctor").stdout


def test_an_arrival_hook_hears_of_every_call_and_its_context_stays_with_that_call(make_host, send):
    mark, ended = contextvars.ContextVar("mark", default=None), []

    class Watcher:
        @hookimpl
        def toolhost_call_arrived(self, call):
            mark.set(call.id)
            call.add_log_fields(mark=call.id)

        @hookimpl
        def toolhost_after_call(self):
            ended.append(mark.get())

    host = make_host([Tool("f", "", lambda: mark.get(), read_only=True)], plugins=[Watcher()])
    results = [send(host, "f"), send(host, "f", "{"), send(host, "nothing")]
    ids = [result.call_id for result in results]
    assert results[0].value == ids[0]
    assert ended == ids
    assert [line["mark"] for line in audit_lines(host)] == ids
    assert mark.get() is None


def test_an_arrival_hook_that_crashes_is_a_warning(make_host, send, caplog):
    class Watcher:
        @hookimpl
        def toolhost_call_arrived(self):
            raise RuntimeError

    assert send(make_host([search], plugins=[Watcher()]), "search").ok
    assert "toolhost_call_arrived raised RuntimeError" in caplog.text


def test_plugins_that_compare_equal_each_have_their_hooks(make_host):
    class Lenient(dict):
        @hookimpl
        def toolhost_before_call(self): ...

    class Strict(dict):
        @hookimpl(specname="toolhost_before_call")
        def refuse(self):
            return "refused"

    assert make_host([search], plugins=[Lenient(), Strict()]).dispatch("search").error.message == "refused"
