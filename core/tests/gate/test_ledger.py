"""The gate's side of running once, with no ledger and with one that keeps results in memory."""

import pytest

from toolhost import Result, ToolError, hookimpl, tool
from toolhost._gate import ledger
from toolhost.once import Repeat
from toolhost.testing import audit_lines


@pytest.fixture
def runs():
    return []


@pytest.fixture
def pay(runs):
    return tool(lambda: runs.append(1) or "paid", name="pay")


@pytest.fixture
def ends(monkeypatch):
    """Install a ledger, and list the effects that it is told of."""
    results, ends = {}, []

    class Entry:
        def __init__(self, call, host):
            self.key = call.idempotency_key

        def recall(self):
            return Repeat(Result.success(results[self.key])) if self.key in results else None

        def claim(self):
            return "ticket-1"

        async def confirm(self): ...

        def end(self, call, result, effect):
            ends.append(effect)
            if effect == "done":
                results[self.key] = result.value

    class Ledger:
        entry = Entry

        def __init__(self, host): ...

    monkeypatch.setattr(ledger, "load_part", lambda *_, **__: Ledger)
    return ends


def test_without_a_ledger_a_keyed_write_is_refused(make_host, pay, runs, send):
    result = send(make_host([pay], auto_approve=["pay"]), "pay", idempotency_key="k")
    assert result.error.code == "denied"
    assert result.error.message.endswith("run: toolhost plugins install approvals")
    assert runs == []


@pytest.mark.parametrize("kind", ["idempotent", "read_only"])
def test_what_is_safe_to_repeat_needs_no_ledger(make_host, pay, kind):
    assert make_host([pay.replace(**{kind: True})], auto_approve=["pay"]).dispatch("pay", idempotency_key="k").ok


def test_a_repeat_is_answered_before_any_hook_that_decides(make_host, pay, runs, ends, send):
    seen = []

    class Watching:
        @hookimpl
        def toolhost_before_call(self):
            seen.append("judged")

        @hookimpl
        async def toolhost_wrap_call(self, proceed):
            seen.append("wrapped")
            return await proceed()

    host = make_host([pay], plugins=[Watching()], approver=lambda call: seen.append("asked") or True)
    assert [send(host, "pay", idempotency_key="k").value for _ in range(2)] == ["paid"] * 2
    assert seen == ["judged", "asked", "wrapped"]
    assert [line["status"] for line in audit_lines(host)] == ["ok", "ok"]


@pytest.mark.parametrize(
    ("error", "effect"),
    [
        (ToolError("no"), "done"),
        (ToolError("no", no_effect=True), "none"),
        (ToolError("no", outcome_unknown=True), "unknown"),
        (ToolError("no", outcome_unknown=True, no_effect=True), "unknown"),
    ],
)
def test_a_tools_error_says_what_it_did(make_host, ends, error, effect):
    @tool
    def pay():
        raise error

    make_host([pay], auto_approve=["pay"]).dispatch("pay", idempotency_key="k")
    assert ends == [effect]


def test_a_refused_call_did_nothing(make_host, pay, ends):
    make_host([pay]).dispatch("pay", idempotency_key="k")
    assert ends == ["none"]


@pytest.mark.parametrize(
    ("screen", "text"),
    [(lambda result: result.with_value("***"), '"***"'), (lambda result: 1 / 0, "withheld"), (print, "withheld")],
)
def test_a_stored_result_is_screened(make_host, pay, ends, screen, text):
    class Screening:
        @hookimpl
        def toolhost_screen_result(self, result):
            return screen(result)

    host = make_host([pay], plugins=[Screening()], auto_approve=["pay"])
    host.dispatch("pay", idempotency_key="k")
    again = host.dispatch("pay", idempotency_key="k")
    assert text in again.text
    assert "paid" not in again.text


def test_check_asks_the_hooks_only_when_told_to(make_host, pay):
    class Closed:
        @hookimpl
        async def toolhost_before_call(self):
            return "closed"

    host = make_host([pay], plugins=[Closed()])
    assert host.check("pay").ok
    assert host.check("pay", hooks=True).error.message == "closed"
    assert audit_lines(host) == []
