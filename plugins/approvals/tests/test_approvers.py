"""A request's details and session, and who may decide it."""

import time

import pytest

from toolhost import Call, ConfigError, ToolhostError, tool

BIG = {"amount": 150}
FINANCE = ["Mia", "group:Finance"]


@pytest.fixture
def asked(monkeypatch):
    """Stand for what a hook's `Ask` puts on the call."""

    def asked(**attributes):
        for name, value in attributes.items():
            monkeypatch.setattr(Call, name, value, raising=False)

    return asked


@pytest.mark.parametrize("decide", ["approve", "deny"])
@pytest.mark.parametrize(
    ("approvers", "by", "groups"),
    [(FINANCE, "bob", []), (FINANCE, "group:Finance", []), (FINANCE, "finance", ["mia"]), ([], "mia", ["finance"])],
)
def test_somebody_else_decides_nothing(make_shop, asked, decide, approvers, by, groups):
    asked(approvers=approvers)
    shop = make_shop()
    ticket = shop.ask(BIG)
    with pytest.raises(ToolhostError, match="not among this request's approvers"):
        getattr(shop.queue, decide)(ticket, by=by, groups=groups)
    assert shop.queue.show(ticket).status == "pending"


@pytest.mark.parametrize(("by", "groups"), [(" MIA ", []), ("bob", ["finance"]), ("Ann", [])])
def test_an_approver_is_known_by_name_or_by_group(make_shop, store, asked, by, groups):
    asked(approvers=FINANCE)
    shop = make_shop(settings={"store": store, "groups": {"finance": ["ann"]}})
    assert shop.queue.approve(shop.ask(BIG), by=by, groups=groups).approvers == FINANCE


def test_the_queues_own_approvers_hold_too(make_shop, asked):
    asked(approvers=FINANCE)
    shop = make_shop(settings={"approvers": ["group:staff"]})
    request = shop.queue.show(shop.ask(BIG))
    assert "not among the approvers" in shop.queue.why_not(request, by="mia")
    assert shop.queue.why_not(request, by="mia", groups=["staff"]) is None


def test_only_an_approver_settles(make_shop):
    shop = make_shop(tool(lambda: time.sleep(0.3), name="hang", timeout=0.05))
    ticket = shop.approved({}, "hang")
    shop.queue.run(ticket)
    with shop.queue._store.changing("alice") as queries:
        record = queries.by_id(ticket)
        record.approvers = FINANCE
        queries.save(record)
    with pytest.raises(ToolhostError, match="not among"):
        shop.queue.settle(ticket, ran=False, by="bob")


@pytest.mark.parametrize("groups", ["finance", None, [1]])
def test_groups_must_be_a_list_of_names(make_shop, groups):
    shop = make_shop()
    with pytest.raises(ConfigError, match="list of names"):
        shop.queue.approve(shop.ask(BIG), by="bob", groups=groups)


def test_a_decision_carries_its_session(shop, asked):
    asked(session="thread-7")
    shop.approved(BIG)
    assert [request.session for request in shop.queue.decisions("desk", wait=0)] == ["thread-7"]


def test_details_are_shown_without_secrets(make_shop, asked, cli):
    @tool
    def sign_in(password: str): ...

    asked(approval_details={"order": {"total": 90, "api_key": "k3y-k3y-k3y"}, "echo": "is hunter2-hunter2\x1b[2J"})
    shop = make_shop(sign_in)
    shown = cli("approvals", "show", shop.ask({"password": "hunter2-hunter2"}, "sign_in")).stdout
    assert 'details:\n  "order": {"total": 90, "api_key": "***"}\n  "echo": "is ***\\u001b[2J"\n' in shown
