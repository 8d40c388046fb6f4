"""An approved call that was cut short runs again only if its tool honours the key, and it has that key."""

import pytest

from toolhost import ToolError, hookimpl, tool
from toolhost_approvals import Approvals


class Bank:
    def __init__(self, make_host, idempotent=True, run_with="k"):
        @tool(idempotent=idempotent)
        def pay(amount: int) -> int:
            """Pay."""
            self.tries.append(amount)
            if len(self.tries) == 1:
                raise ToolError("the line went dead", outcome_unknown=True)
            return amount

        self.tries, self.verdict = [], None
        self.host = make_host([pay], plugin="approvals", approver="approvals", plugins=[self])
        self.queue, self.ticket = Approvals(self.host), self.pay().meta["approval"]
        self.queue.approve(self.ticket, by="bob", edits={"amount": 4})
        self.pay(run_with)

    @hookimpl
    def toolhost_before_call(self, call):
        return self.verdict(call) if self.verdict else None

    def pay(self, key="k", host=None):
        return (host or self.host).dispatch("pay", {"amount": 5}, idempotency_key=key)


def test_it_runs_again_with_its_edits(make_host):
    bank = Bank(make_host)
    assert [bank.pay().value for _ in range(2)] == [4, 4]
    assert bank.tries == [4, 4]


@pytest.mark.parametrize(("idempotent", "key"), [(False, "k"), (True, "other"), (True, None)])
def test_any_other_repeat_is_held(make_host, idempotent, key):
    bank = Bank(make_host, idempotent)
    assert bank.pay(key).error.code == "outcome_unknown"
    assert bank.tries == [4]


def test_another_approver_cannot_run_it_again(make_host):
    bank = Bank(make_host)
    assert bank.pay(host=bank.host.scoped(approver=lambda call: True)).error.code == "outcome_unknown"
    assert bank.tries == [4]


def test_a_refused_repeat_leaves_it_unknown(make_host):
    bank = Bank(make_host)
    bank.verdict = lambda call: "not now" if call.arguments["amount"] == 4 else None
    assert bank.pay().error.code == "denied"
    assert bank.queue.show(bank.ticket).status == "unknown"


def test_a_run_that_was_not_given_the_key_is_held(make_host):
    bank = Bank(make_host, run_with=None)
    assert bank.pay().error.code == "outcome_unknown"
    assert bank.tries == [4]


def test_it_is_held_once_its_approval_has_expired(make_host, clock):
    bank = Bank(make_host)
    clock.ahead = 2 * 86400
    assert bank.pay().error.code == "outcome_unknown"
    assert bank.tries == [4]
