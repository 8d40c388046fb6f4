"""Allowlist, approval, hooks, services, results and secrets."""

import asyncio
import datetime as dt
import json
from contextlib import contextmanager
from dataclasses import dataclass
from decimal import Decimal
from typing import Any
from urllib.parse import urlencode

import pytest
from pydantic import BaseModel, SecretStr

from toolhost import Attachment, Call, Host, Inject, Now, Service, Tool, ToolError, ToolRegistry, hookimpl, tool
from toolhost.testing import NOW, audit_lines


@pytest.fixture(params=["sync", "async"])
def send(request):
    if request.param == "sync":
        return lambda host, *call, **options: host.dispatch(*call, **options)
    return lambda host, *call, **options: asyncio.run(host.adispatch(*call, **options))


@tool(read_only=True)
def search(query: str = ""):
    return query


@tool
def delete(path: str, force: bool = False):
    return path


def returning(value):
    return Tool("f", "", lambda: value, read_only=True)


def test_a_tool_outside_the_allowlist_is_not_listed_exported_suggested_or_run(make_host, send):
    host = make_host([search, delete], allow=["*e*"], deny=["del*"], approver=lambda call: True)
    assert list(host.tools) == [d["name"] for d in host.tool_definitions("mcp")] == ["search"]
    assert send(host, "delete", {"path": "a"}).error.code == "not_allowed"
    assert "delete" not in send(host, "delet").text
    assert send(host, "serch").error.message == "there is no tool named serch; did you mean search?"
    assert send(host, None).error.code == "unknown_tool"
    assert [line["status"] for line in audit_lines(host)] == ["not_allowed", *["unknown_tool"] * 3]
    assert make_host([search], allow=[]).tools == {}


def test_a_view_only_narrows(make_host):
    host = make_host([search, delete, search.replace(name="secret", private=True)], deny=["delete"])
    with host.scoped(allow=["*"], private=False, source="web", log_fields={"user": "ann"}) as view:
        assert list(view.scoped(allow="*", private=True).tools) == ["search"]
        assert view.dispatch("secret").error.code == "not_allowed"
    assert host.dispatch("secret").ok
    assert [(line["source"], line.get("user")) for line in audit_lines(host)] == [("web", "ann"), ("python", None)]
    with pytest.raises(ValueError, match="status"):
        host.scoped(log_fields={"status": "ok"})


def test_check_runs_and_logs_nothing(make_host):
    host = make_host([delete])
    assert host.check("delete", '{"path":"a"}').value == {"path": "a", "force": False}
    assert host.check("delete", {}).error.code == "invalid_arguments"
    assert audit_lines(host, None) == []


async def async_yes(call):
    return True


async def async_crash(call):
    raise RuntimeError


@pytest.mark.parametrize(
    ("approver", "status"),
    [
        (None, "not_approved"),
        (lambda call: True, "ok"),
        (async_yes, "ok"),
        (lambda call: async_yes(call), "ok"),
        (lambda call: False, "not_approved"),
        (lambda call: "no", "not_approved"),
        (lambda call: 1 / 0, "not_approved"),
        (async_crash, "not_approved"),
        (lambda call: "pending", "approval_pending"),
    ],
)
def test_only_a_plain_yes_runs_a_tool_that_changes_things(make_host, send, approver, status):
    host = make_host([delete], approver=approver)
    send(host, "delete", {"path": "a"})
    events = [line.get("status", line["event"]) for line in audit_lines(host, None)]
    assert events == (["tool_started", "ok"] if status == "ok" else [status])


def test_approval_follows_validation_and_cannot_change_the_call(make_host, send):
    seen = []

    def approver(call):
        seen.append(call.arguments)
        call.arguments["path"] = "other"
        return True

    host = make_host([delete, search], approver=approver)
    assert not send(host, "delete", {"path": 1}).ok
    assert send(host, "search").ok
    assert send(host, "delete", {"path": "a", "force": None}).value == "a"
    assert seen == [{"path": "a", "force": False}]
    assert send(make_host([delete], auto_approve=["del*"]), "delete", {"path": "a"}).ok


def test_an_approval_prompt_cannot_be_disguised(make_host):
    prompts = []
    host = make_host([delete], approver=lambda call: prompts.append(call.approval_prompt()))
    host.dispatch("delete", {"path": "a\n  force: true\x1b[2K\x9b\u202e\U000e0041"})
    assert len(prompts[0].splitlines()) == 3
    assert prompts[0].replace("\n", "").isprintable()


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
    assert (result.value, result.text) == ([1], "[1]")
    assert seen == ["first", ("f", True, ["f"]), "first", ("g", False, ["f"])]


class Pool: ...


class Connection: ...


def test_services_open_for_a_call_or_for_the_host(make_host, send):
    events = []

    def pool():
        events.append("pool opened")
        yield "pool"
        events.append("pool closed")

    @contextmanager
    def connect(pool: Inject[Pool], call: Inject[Call]):
        try:
            yield f"{pool} for {call.tool}"
        except ToolError:
            events.append("rolled back")  # swallowing it must not hide it
        finally:
            events.append("closed")

    @tool(read_only=True)
    def use(db: Inject[Connection], now: Inject[Now], fail: bool = False):
        if fail:
            raise ToolError("no")
        return [db, now == NOW]

    host = make_host([use], services={Pool: Service(Pool, pool, per="host"), Connection: Service(Connection, connect)})
    assert send(host, "use").value == ["pool for use", True]
    assert send(host, "use", {"fail": True}).error.code == "tool_error"
    host.close()
    assert events == ["pool opened", "closed", "rolled back", "closed", "pool closed"]
    assert "nothing supplies Inject[Connection]" in send(make_host([use]), "use").error.message
    assert send(Host(ToolRegistry([use], services={Connection: 1})), "use").value == [1, False]


def test_a_tool_sees_its_call_and_reports_progress(make_host, send):
    @tool(read_only=True, timeout=5)
    def work(call: Inject[Call]):
        call.progress(1, 2, "half")
        return [call.id, 0 < call.remaining() <= 5]

    reports = []
    result = send(make_host([work]), "work", on_progress=lambda *report: reports.append(report))
    assert (result.value, reports) == ([result.call_id, True], [(1, 2, "half")])


class Stats(BaseModel):
    avg: float
    extra: dict[str, Any] = {}
    key: SecretStr | None = None


@dataclass
class Row:
    on: dt.date
    price: Decimal


@pytest.mark.parametrize(
    ("value", "text"),
    [
        ({"city": "東京"}, '{"city":"東京"}'),
        ([Row(dt.date(2026, 1, 2), Decimal("1.10"))], '[{"on":"2026-01-02","price":"1.10"}]'),
        ({"avg": float("nan"), 1: (float("-inf"),)}, '{"avg":"NaN","1":["-Infinity"]}'),
        (
            Stats(avg=float("inf"), extra={"a": {1: float("nan")}}),
            '{"avg":"Infinity","extra":{"a":{"1":"NaN"}},"key":null}',
        ),
        (Stats(avg=1, key="abc"), '{"avg":1.0,"extra":{},"key":"**********"}'),
        ("a\ud800", r'"a\\ud800"'),
        (None, "null"),
    ],
    ids=range(7),
)
def test_results_become_compact_json(make_host, value, text):
    result = make_host([returning(value)]).dispatch("f")
    assert (result.text, result.value) == (text, json.loads(text))


@pytest.mark.parametrize("value", [object(), {1: "a", "1": "b"}, (loop := []), 10**5000], ids=range(4))
def test_a_result_with_no_json_form_is_an_error(make_host, value):
    loop.append(loop)
    assert "has no JSON form" in make_host([returning(value)]).dispatch("f").error.message


@pytest.mark.parametrize("value", ["x" * 30_000, ['"\\'] * 9000], ids=["plain", "escapes"])
def test_long_text_is_capped_and_the_value_is_whole(make_host, value):
    result = make_host([returning(value)]).dispatch("f")
    data = json.loads(result.text)
    assert 19_000 < len(result.text) <= 20_000
    assert (data["truncated"], data["full_size"]) == (True, len(json.dumps(value, separators=(",", ":"))))
    assert result.value == value


def test_attachments_travel_outside_the_cap(make_host):
    host = make_host([returning({"chart": Attachment(b"x" * 50_000, "image/png")})], max_result_chars=100)
    result = host.dispatch("f")
    assert result.value == json.loads(result.text) == {"chart": {"attachment": "image/png", "bytes": 50_000}}
    assert len(result.attachments[0].data) == audit_lines(host)[0]["attachment_bytes"] == 50_000


def test_only_a_tool_errors_text_reaches_the_model(make_host, send):
    def fail(kind: str):
        raise {"tool": ToolError, "other": RuntimeError}[kind]("the details")

    host = make_host([Tool("f", "", fail, read_only=True)])
    assert send(host, "f", {"kind": "tool"}).error.message == "the details"
    assert "RuntimeError" not in send(host, "f", {"kind": "other"}).text
    assert "RuntimeError: the details" in audit_lines(host)[1]["exception"]


class Login(BaseModel):
    pin: SecretStr
    port: int = 0


S = "s3cr'et\"-пароль"


@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("connect", {"login": {"pin": S}}),
        ("connect", {"login": {"pin": [S]}}),
        ("connect", {"login": {"pin": S, "port": S}}),
        ("connect", {"login": {"pinn": S}}),
        ("connect", {"login": json.dumps({"pin": S})}),
        ("connect", {"login": json.dumps({"pin": S})[:-1]}),
        ("connect", {"more": {"a": [{"X-Api-Key": S, "AUTHORIZATION": f"Bearer {S}"}]}}),
        ("connect", {"more": {"dbPassword": S, "url": f"https://example.com/?token={S}"}}),
        ("connect", json.dumps({"login": {"pin": S}})[:-2]),
        ("connect", {"login": json.dumps({"pinn": S})}),
        ("conect", {"login": {"pin": S}}),
    ],
)
def test_secrets_reach_neither_the_log_nor_an_error(make_host, name, arguments):
    @tool(read_only=True)
    def connect(login: Login | None = None, more: dict[str, Any] | None = None):
        pin = login and login.pin.get_secret_value()
        raise ToolError(f"refused {pin} {pin!r} {json.dumps(pin)} {more}")

    host = make_host([connect])
    result = host.dispatch(name, arguments)
    assert not result.ok
    assert "s3cr" not in result.text + host.log_path.read_text(encoding="utf-8")


def test_a_token_count_is_no_secret(make_host):
    host = make_host()
    host.dispatch("f", {"max_tokens": 5, "token": 123456})
    assert audit_lines(host)[0]["arguments"] == {"max_tokens": 5, "token": "***"}


@pytest.mark.parametrize(
    ("secret", "quote"),
    [
        ("open sesame 42", lambda text: urlencode({"p": text})),
        ("it's-sesame", lambda text: repr(json.dumps(text))),
        ("пароль-sesame", lambda text: repr(json.dumps(text))),
        ("-----BEGIN-----\nsesame-one\nsesame-two\n-----END-----", lambda text: text.replace("\n", "\n  | ")),
    ],
)
def test_a_hinted_secret_is_masked_beside_a_hand_written_schema_however_it_is_quoted(make_host, secret, quote):
    @tool(schema={"properties": {"pin": {"type": "string"}}, "required": ["pin"]}, read_only=True)
    def connect(pin: SecretStr):
        raise ToolError(quote(pin.get_secret_value()))

    host = make_host([connect])
    assert "sesame" not in host.dispatch("connect", {"pin": secret}).text + host.log_path.read_text(encoding="utf-8")


def test_a_secret_inside_a_string_stays_out_of_the_traceback(make_host):
    host = make_host([Tool("f", "", lambda body: int(body), read_only=True)])
    host.dispatch("f", {"body": '{"password": "open-sesame"}'})
    assert "sesame" not in host.log_path.read_text(encoding="utf-8")


@pytest.mark.parametrize(
    "tokens", [["limit", "must", "be"], [str(n) for n in range(1000, 1300)]], ids=["words", "many"]
)
def test_masking_leaves_a_refusal_readable(make_host, tokens):
    def f(tokens: list[str], limit: int): ...

    result = make_host([Tool("f", "", f)]).dispatch("f", {"tokens": tokens, "limit": "x"})
    assert result.error.message == 'limit must be an integer; got "x"'


def test_a_failing_listener_does_not_fail_the_tool(make_host):
    def work(call: Inject[Call]):
        call.progress(1)

    assert make_host([Tool("f", "", work, read_only=True)]).dispatch("f", on_progress=lambda *report: 1 / 0).ok


@pytest.mark.parametrize("limit", [{"max_result_chars": 1e4}, {"timeout": 0}])
def test_a_wrong_limit_is_refused_at_once(limit):
    with pytest.raises(ValueError, match="must be a positive"):
        Host(**limit)
