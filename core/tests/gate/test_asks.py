"""What an `Ask` tells the approver, and whose yes counts."""

import pytest

from toolhost import Approved, Ask, hookimpl, tool


@tool(read_only=True)
def refund(amount: int = 1):
    return amount


def asking(*answers):
    return [
        type(f"rule{number}", (), {"toolhost_before_call": hookimpl(lambda self, call, answer=answer: answer(call))})()
        for number, answer in enumerate(answers)
    ]


def always(*asks):
    return asking(*(lambda call, ask=ask: ask for ask in asks))


def test_details_reach_the_approver_alone(make_host, send):
    seen = []
    asks = always(Ask("over 100", details={"order": {"total": 4321}}), Ask("new", details={"order": "other"}))
    host = make_host([refund], plugins=asks, approver=seen.append)
    result = send(host, "refund")
    assert seen[0].approval_details == {"order": {"total": 4321}, "order_": "other"}
    assert '"order": {"total":4321}' in seen[0].approval_prompt()
    assert "total" not in result.text + host.log_path.read_text()


@pytest.mark.parametrize(
    ("answer", "runs"),
    [
        (Approved(by="mia"), True),
        (Approved(by="bob", groups=["finance"]), True),
        (Approved(by="bob", groups=["sales"]), False),
        (Approved(by="group:finance"), False),
        (True, False),
    ],
)
def test_only_a_named_approvers_yes_counts(make_host, send, answer, runs):
    host = make_host([refund], plugins=always(Ask(approvers=["mia", "group:finance"])), approver=lambda call: answer)
    assert send(host, "refund").ok is runs


def test_the_approver_is_told_whom_every_ask_names(make_host):
    seen = []
    asks = always(Ask(approvers=["mia", "bob"]), Ask("anyone"), Ask(approvers="bob"))
    make_host([refund], plugins=asks, approver=seen.append).dispatch("refund")
    assert seen[0].approvers == ["bob"]


@pytest.mark.parametrize("lists", [[[]], [["mia"], ["bob"]]])
def test_a_call_that_nobody_may_approve_is_denied(make_host, lists):
    host = make_host([refund], plugins=always(*(Ask(approvers=names) for names in lists)), approver=lambda call: True)
    assert host.dispatch("refund").error.code == "denied"


def test_an_edit_cannot_pass_a_rule_that_names_other_approvers(make_host):
    rule = asking(lambda call: Ask(approvers=["mia"] if call.arguments["amount"] > 100 else None))
    host = make_host([refund], plugins=rule, approver=lambda call: Approved("bob", {"amount": 500}))
    assert host.dispatch("refund").error.code == "not_approved"
