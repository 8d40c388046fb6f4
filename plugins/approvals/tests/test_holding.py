"""While a write's outcome is unknown, no retry of it gets through."""

import pytest

from toolhost import Ask, ToolError, hookimpl, tool
from toolhost_approvals.store.backlog import Backlog


class AskOverLimit:
    limit = 100

    @hookimpl
    def toolhost_before_call(self, call):
        return Ask("over the limit") if call.arguments["amount"] > self.limit else None


@pytest.fixture
def bank(make_shop, store):
    """The first run of `pay` is cut short."""

    @tool
    def pay(amount: int):
        shop.runs.append(amount)
        if len(shop.runs) == 1:
            raise ToolError("the line went dead", outcome_unknown=True)

    rule, settings = AskOverLimit(), {"store": store, "caller_attributes": ["tenant"]}
    shop = make_shop(pay, auto_approve=["pay"], plugins=[rule], settings=settings)
    shop.rule = rule
    return shop


def pay(view, amount, key=None):
    result = view.dispatch("pay", {"amount": amount}, idempotency_key=key)
    return result.error.code if result.error else "ok"


def test_a_namesake_in_another_tenant_does_not_lift_the_hold(bank):
    one, other = (bank.alice.scoped(attributes={"tenant": tenant}) for tenant in "ab")
    assert [pay(view, 5) for view in (one, other, one)] == ["tool_error", "ok", "outcome_unknown"]


@pytest.mark.parametrize("key", [None, "k"])
def test_a_retry_is_held_before_the_store_has_the_outcome(bank, monkeypatch, key):
    waiting = []
    monkeypatch.setattr(Backlog, "do", lambda backlog, step: waiting.append(step))
    assert [pay(bank.alice, 5), pay(bank.alice, 5, key)] == ["tool_error", "busy"]
    waiting[0]()
    assert pay(bank.alice, 5, key) == "outcome_unknown"


@pytest.mark.parametrize("key", [None, "new"])
@pytest.mark.parametrize(("ran", "then"), [(True, "already_ran"), (False, "ok")])
def test_a_retry_with_the_approvers_edits_is_held_until_the_run_is_settled(bank, key, ran, then):
    ticket = bank.approved({"amount": 150}, "pay", {"amount": 80})
    bank.queue.run(ticket)
    assert [pay(bank.alice, 80, key) for _ in range(2)] == ["outcome_unknown"] * 2
    bank.queue.settle(ticket, ran=ran, by="bob")
    assert pay(bank.alice, 80, key) == then


def test_an_edited_call_is_held_though_the_rule_has_stopped_asking(bank):
    bank.queue.run(bank.approved({"amount": 150}, "pay", {"amount": 80}))
    bank.rule.limit = 1000
    assert pay(bank.alice, 150) == "outcome_unknown"
