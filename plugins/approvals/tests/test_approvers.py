"""A request's details and session, and who may decide it."""

import time
from types import SimpleNamespace

import pytest

from toolhost import Ask, Call, ConfigError, Inject, ToolhostError, hookimpl, tool

BIG = {"amount": 150}
FINANCE = ["mia", "group:finance"]


def asking(**more):
    return [SimpleNamespace(toolhost_before_call=hookimpl(lambda: Ask("over 100", **more)))]


@pytest.mark.parametrize("decide", ["approve", "deny"])
@pytest.mark.parametrize(("by", "groups"), [("bob", []), ("MIA", []), ("group:finance", []), ("finance", ["mia"])])
def test_somebody_else_decides_nothing(make_shop, decide, by, groups):
    shop = make_shop(plugins=asking(approvers=FINANCE))
    ticket = shop.ask(BIG)
    with pytest.raises(ToolhostError, match="not among this request's approvers"):
        getattr(shop.queue, decide)(ticket, by=by, groups=groups)
    assert shop.queue.show(ticket).status == "pending"


@pytest.mark.parametrize(("by", "groups"), [(" mia ", []), ("bob", ["finance"]), ("Ann", [])])
def test_an_approver_is_known_by_name_or_by_group(make_shop, store, by, groups):
    shop = make_shop(settings={"store": store, "groups": {"finance": ["ann"]}}, plugins=asking(approvers=FINANCE))
    request = shop.queue.approve(shop.ask(BIG), by=by, groups=groups)
    assert request.approvers == FINANCE
    assert shop.queue.run(request.id).ok


def test_an_earlier_yes_does_not_pass_for_a_new_rules_approvers(make_shop):
    make_shop().approved(BIG)
    stricter = make_shop(plugins=asking(approvers=FINANCE))
    assert not stricter.alice.dispatch("refund", BIG).ok
    assert stricter.runs == []


def test_the_queues_own_approvers_hold_too(make_shop):
    shop = make_shop(settings={"approvers": ["group:Staff"]}, plugins=asking(approvers=FINANCE))
    request = shop.queue.show(shop.ask(BIG))
    assert "not among the approvers" in shop.queue.why_not(request, by="mia")
    assert shop.queue.why_not(request, by="mia", groups=["staff"]) is None


def test_only_an_approver_settles(make_shop):
    shop = make_shop(tool(lambda: time.sleep(0.3), name="hang", timeout=0.05), plugins=asking(approvers=FINANCE))
    ticket = shop.queue.approve(shop.ask({}, "hang"), by="mia").id
    shop.queue.run(ticket)
    with pytest.raises(ToolhostError, match="not among"):
        shop.queue.settle(ticket, ran=False, by="bob")


@pytest.mark.parametrize("groups", ["finance", None, [1]])
def test_groups_must_be_a_list_of_names(make_shop, groups):
    shop = make_shop()
    with pytest.raises(ConfigError, match="list of names"):
        shop.queue.approve(shop.ask(BIG), by="bob", groups=groups)


def test_a_decision_carries_its_session_to_the_run(make_shop, store):
    @tool
    def where(call: Inject[Call]):
        return call.session

    shop = make_shop(where, settings={"store": store})
    shop.queue.approve(shop.alice.scoped(session="thread-7").dispatch("where").meta["approval"], by="bob")
    [request] = shop.queue.decisions("desk", wait=0)
    assert request.session == shop.queue.run(request.id).value == "thread-7"


def test_details_are_shown_without_secrets(make_shop, cli):
    @tool
    def sign_in(password: str): ...

    details = {"order": {"total": 90, "api_key": "k3y-k3y-k3y"}, "echo": "is hunter2-hunter2\x1b[2J"}
    shop = make_shop(sign_in, plugins=asking(details=details))
    shown = cli("approvals", "show", shop.ask({"password": "hunter2-hunter2"}, "sign_in")).stdout
    assert 'details:\n  "order": {"total": 90, "api_key": "***"}\n  "echo": "is ***\\u001b[2J"\n' in shown
