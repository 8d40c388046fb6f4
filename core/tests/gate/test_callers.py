"""Who is calling, and calls within calls."""

import asyncio
import json
import threading
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass
from datetime import UTC, datetime
from decimal import Decimal

import pytest
from pydantic import SecretStr

from toolhost import Call, ConfigError, Host, Inject, Service, hookimpl, tool
from toolhost.testing import audit_lines


@dataclass
class User:
    name: str


class Greeting: ...


def facts(call):
    return [call.caller, call.attributes, call.idempotency_key, call.started.isoformat(), call.masked_arguments]


def who(user: Inject[User], call: Inject[Call], password: str = ""):
    call.add_log_fields(tenant=user.name, api_key="hidden")
    return [user.name, *facts(call)]


async def who_async(user: Inject[User], call: Inject[Call], password: str = ""):
    return who(user, call)


def relay(name: str, host: Inject[Host]):
    result = host.scoped(allow="*").dispatch(name)
    return result.value if result.ok else result.error.code


async def relay_async(name: str, host: Inject[Host]):
    result = await host.adispatch(name)
    return result.value if result.ok else result.error.code


def in_every_place(sync, coroutine):
    return pytest.mark.parametrize(
        ("func", "isolate"), [(sync, False), (coroutine, False), (sync, True), (coroutine, True)]
    )


@in_every_place(who, who_async)
def test_the_caller_reaches_hooks_approver_tool_and_log(make_host, send, func, isolate):
    seen = []

    class Watcher:
        @hookimpl
        def toolhost_before_call(self, call):
            seen.append(json.dumps(facts(call)))
            call.attributes["role"] = "admin"

    def approver(call):
        seen.append(json.dumps(facts(call)))
        return True

    host = make_host([tool(func, name="who", isolate=isolate, idempotent=True)], plugins=[Watcher()], approver=approver)
    before = datetime.now(UTC)
    for name in ("a", "b"):
        view = host.scoped(caller=name, attributes={"role": "support"}, services={User: User(name)})
        user, *known = send(view, "who", {"password": "hunter22"}, idempotency_key="k").value
        assert user == name
        assert known[:3] == [name, {"role": "support"}, "k"]
        assert datetime.fromisoformat(known[3]) >= before
        assert known[4] == {"password": "***"}
        assert seen[-2:] == [json.dumps(known)] * 2
    assert [(line["caller"], line["tenant"], line["api_key"]) for line in audit_lines(host)] == [
        ("a", "a", "***"),
        ("b", "b", "***"),
    ]
    assert "nothing supplies Inject[User]" in send(host, "who").error.message


def test_callers_at_once_never_see_each_others_services(make_host):
    def greeting(user: Inject[User]):
        return f"hello {user.name}"

    @tool(read_only=True)
    def greet(text: Inject[Greeting]):
        return text

    host = make_host([greet], services={Greeting: Service(Greeting, greeting)})
    names = [str(number) for number in range(200)]
    with ThreadPoolExecutor(8) as pool:
        said = pool.map(lambda name: host.scoped(services={User: User(name)}).dispatch("greet").value, names)
    assert list(said) == [f"hello {name}" for name in names]


def test_a_shared_service_is_never_made_of_a_callers(make_host):
    def greeting(user: Inject[User]):
        return user.name

    @tool(read_only=True)
    def greet(text: Inject[Greeting]):
        return text

    shared = {Greeting: Service(Greeting, greeting, per="host")}
    assert make_host([greet], services=shared).scoped(services={User: User("a")}).dispatch("greet").ok is False
    host = make_host([greet], services={**shared, User: User("nobody")})
    assert host.scoped(services={User: User("a")}).dispatch("greet").value == "nobody"
    own = [host.scoped(services={**shared, User: User(name)}).dispatch("greet").value for name in "ab"]
    assert own == ["a", "b"]


def test_a_view_inherits_its_caller(make_host):
    host = make_host([tool(who, read_only=True)], services={User: User("nobody")})
    attributes = {"role": "support", "teams": ["x"]}
    view = host.scoped(caller="a", attributes=attributes).scoped(attributes={"role": "admin"})
    attributes["teams"].clear()
    assert view.dispatch("who").value[1:3] == ["a", {"role": "admin", "teams": ["x"]}]
    assert [line["caller"] for line in audit_lines(host)] == ["a"]


@pytest.mark.parametrize("name", ["caller", "session", "approved_by", "ticket", "status"])
def test_log_fields_cannot_pass_for_the_hosts_own(make_host, name):
    with pytest.raises(ConfigError, match=name):
        make_host().scoped(log_fields={name: "someone"})


def test_a_views_log_fields_are_masked(make_host):
    host = make_host([tool(lambda: 1, name="f")], auto_approve="f", mask=["iban"])
    host.scoped(log_fields={"api_key": "sk-one", "more": {"iban": "DE0012345"}, "run": "r1"}).dispatch("f")
    for line in audit_lines(host, None):
        assert (line["api_key"], line["more"], line["run"]) == ("***", {"iban": "***"}, "r1")


@in_every_place(relay, relay_async)
def test_a_session_reaches_nested_calls_in_the_log(make_host, send, func, isolate):
    @tool(read_only=True)
    def session(call: Inject[Call], host: Inject[Host]):
        return [call.session, host.session]

    host = make_host([tool(func, name="relay", read_only=True, isolate=isolate), session])
    assert (
        send(host.scoped(session="thread-7").scoped(caller="a"), "relay", {"name": "session"}).value == ["thread-7"] * 2
    )
    assert send(host, "session").value == [None, None]
    assert [line.get("session") for line in audit_lines(host)] == ["thread-7", "thread-7", None]


def test_a_call_says_whether_its_tool_is_idempotent(make_host):
    def told(call: Inject[Call]):
        return call.idempotent

    safe = tool(told, name="safe", idempotent=True)
    host = make_host([tool(told), safe, safe.replace(name="copy")], auto_approve="*")
    assert [host.dispatch(name).value for name in host.tools] == [False, True, True]


@pytest.mark.parametrize(
    "options", [{"session": 7}, {"caller": 7}, {"caller": ""}, {"attributes": {"a": object()}}, {"attributes": [1]}]
)
def test_a_wrong_caller_is_refused_by_name(make_host, options):
    with pytest.raises(ConfigError, match=next(iter(options))):
        make_host().scoped(**options)


def test_added_fields_are_not_taken_for_a_tools_misspelt_secrets(make_host):
    @tool(read_only=True)
    def login(call: Inject[Call], pin: SecretStr):
        call.add_log_fields(tenant="north", note=f"tried {pin.get_secret_value()}")

    host = make_host([login])
    host.dispatch("login", {"pin": "hunter22"})
    [line] = audit_lines(host)
    assert line["tenant"] == "north"
    assert line["note"] == "tried ***"


def test_a_plugin_cannot_write_the_hosts_own_fields():
    with pytest.raises(ConfigError, match="approved_by"):
        Call("1", "f").add_log_fields(approved_by="someone")


@in_every_place(relay, relay_async)
def test_a_nested_call_has_the_callers_view_and_names_its_parent(make_host, send, func, isolate):
    inner = tool(who_async, name="who", read_only=True)
    host = make_host([tool(func, name="relay", read_only=True, isolate=isolate), inner, inner.replace(name="secret")])
    view = host.scoped(allow=["relay", "who"], caller="a", services={User: User("a")})
    result = send(view, "relay", {"name": "who"})
    assert result.value[:2] == ["a", "a"]
    assert [line.get("parent_id") for line in audit_lines(host)] == [result.call_id, None]
    assert send(view, "relay", {"name": "secret"}).value == "not_allowed"


def test_a_sync_tools_nested_call_runs_on_its_async_callers_loop(make_host):
    @tool(read_only=True)
    async def loop():
        return id(asyncio.get_running_loop())

    async def main():
        assert (await host.adispatch("relay", {"name": "loop"})).value == id(asyncio.get_running_loop())

    host = make_host([tool(relay, read_only=True), loop])
    asyncio.run(main())


def test_dispatch_works_in_an_async_tool(make_host, send):
    @tool(read_only=True)
    async def countdown(n: int):
        return n and host.dispatch("countdown", {"n": n - 1}).value + 1

    host = make_host([countdown])
    assert send(host, "countdown", {"n": 3}).value == 3
    assert audit_lines(host)[0]["parent_id"] == audit_lines(host)[1]["call_id"]


def test_a_tool_that_schedules_its_next_run_is_not_nested_ever_deeper(make_host):
    async def main():
        finished, tasks = asyncio.get_running_loop().create_future(), []

        @tool(read_only=True)
        async def poll(n: int):
            async def again():
                await asyncio.sleep(0.002)
                result = await host.adispatch("poll", {"n": n + 1})
                if n == 40 or not result.ok:
                    finished.set_result(result)

            if n <= 40:
                tasks.append(asyncio.create_task(again()))

        host = make_host([poll])
        await host.adispatch("poll", {"n": 0})
        assert (await finished).ok

    asyncio.run(main())


def test_endless_nesting_ends(make_host):
    @tool(read_only=True)
    async def again(host: Inject[Host]):
        await host.adispatch("again")

    host = make_host([again])
    assert asyncio.run(host.adispatch("again")).ok
    assert "nested more than 32 deep" in audit_lines(host)[0]["error"]


def test_nothing_runs_for_a_call_that_was_given_up(make_host, eventually):
    given_up, codes = threading.Event(), []

    @tool(read_only=True, timeout=0.05)
    def late(host: Inject[Host]):
        given_up.wait(20)
        codes.append(host.dispatch("write").error.code)

    host = make_host([late, tool(lambda: 1, name="write")], auto_approve="write")
    assert host.dispatch("late").error.code == "timeout"
    given_up.set()
    eventually(lambda: codes)
    assert codes == ["cancelled"]


def test_a_replys_keys_come_from_its_calls_and_not_from_their_ids(make_host):
    @tool(read_only=True)
    def key(call: Inject[Call], a: int = 0, b: int = 0):
        return call.idempotency_key

    def keys(request, *texts):
        calls = [{"id": str(id), "function": {"name": "key", "arguments": text}} for id, text in enumerate(texts)]
        messages = host.respond({"role": "assistant", "tool_calls": calls}, "openai", idempotency_key=request)
        return [json.loads(message["content"]) for message in messages[1:]]

    host = make_host([key])
    first = keys("r1", '{"a": 1, "b": 2}', '{"a": 3}', '{"a": 3}')
    assert len(set(first)) == 3
    assert keys("r1", '{"a":3}', '{"b":2,"a":1}') == [first[1], first[0]]
    assert keys("r2", '{"a": 3}')[0] not in first
    assert audit_lines(host)[-1]["idempotency_key"] == "r2"
    assert keys(None, "{}") == [None]
    assert host.dispatch("key", idempotency_key=17).error.code == "invalid_arguments"


def test_more_keys_are_masked_and_masked_arguments_are_not_cut(make_host):
    @tool(read_only=True)
    def pay(call: Inject[Call], payee_IBAN: str, note: str):
        return call.masked_arguments

    host = make_host([pay], mask=["iban"])
    assert host.dispatch("pay", {"payee_IBAN": "DE0012345", "note": "n" * 9000}).value == {
        "payee_IBAN": "***",
        "note": "n" * 9000,
    }
    host.dispatch("unknown", {"iban": "DE0012345"})
    assert "DE0012345" not in host.log_path.read_text()


def test_a_replys_keys_do_not_depend_on_spelling(make_host):
    @tool(read_only=True)
    def key(call: Inject[Call], amount: Decimal, order: str = "007"):
        return call.idempotency_key

    def key_for(text):
        reply = {"role": "assistant", "tool_calls": [{"id": "1", "function": {"name": "key", "arguments": text}}]}
        return host.respond(reply, "openai", idempotency_key="r1")[1]["content"]

    host = make_host([key])
    spellings = ['{"amount": 50}', '{"amount": 50.0}', '{"amount": "50.00", "order": "007"}']
    assert len(set(map(key_for, spellings))) == 1
    assert key_for('{"amount": 50, "order": "7"}') != key_for('{"amount": 50}')
