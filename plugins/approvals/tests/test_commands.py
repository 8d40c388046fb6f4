"""`toolhost approvals`, in a shell that has the store but not the program's tools."""

import json

import pytest

from toolhost import tool

BIG = {"amount": 150}


def test_list_show_and_deny_keep_text_as_text(make_shop, cli):
    shop = make_shop()
    ticket = shop.ask({**BIG, "order": "\x1b[2J\nstatus: \u202edone"})
    [listed] = json.loads(cli("approvals", "list", "--json").stdout)
    assert [listed[name] for name in ("id", "tool", "caller", "status")] == [ticket, "refund", "alice", "pending"]
    assert listed["arguments"] == shop.queue.show(ticket).arguments
    assert r'  "order": "\u001b[2J\nstatus: \u202edone"' in cli("approvals", "show", ticket).stdout.splitlines()
    cli("approvals", "deny", ticket, "--by", "bob", "--reason", "no")
    assert "Nothing is waiting" in cli("approvals", "list").stderr
    assert cli("approvals", "list", "--all").stdout.startswith(f"{ticket}\tdenied\talice\trefund\t")


def test_show_names_what_the_approver_cannot_see(make_shop, cli):
    @tool
    def pay(to: str, amount: str, api_key: str): ...

    shop = make_shop(pay)
    ticket = shop.ask({"to": "ad\u200dmin", "amount": "4999.00", "api_key": "4999"}, "pay")
    shown = cli("approvals", "show", ticket).stdout
    assert r'"to": "ad\u200dmin"' in shown
    assert '"amount": "4999.00"' in shown
    assert 'hides text in ["api_key"]' in shown
    assert r"ad\u200dmin" in cli("approvals", "list").stdout


def test_an_edit_is_read_by_the_stored_schema(make_shop, cli):
    @tool
    def ship(ids: list[int], city: str, express: bool = False): ...

    shop = make_shop(ship)
    ticket = shop.ask({"ids": [1], "city": "Oslo"}, "ship")
    cli("approvals", "approve", ticket, "--set", "ids=[2, 3]", "--set", "city=123", "--set", "express=true")
    assert shop.queue.show(ticket).edits == {"ids": [2, 3], "city": "123", "express": True}


def test_settle(make_shop, cli, release):
    shop = make_shop(tool(lambda: release.wait(60), name="hang", timeout=0.05))
    ticket = shop.approved({}, "hang")
    shop.queue.run(ticket)
    assert cli("approvals", "settle", ticket).returncode == 2
    assert "now approved" in cli("approvals", "settle", ticket, "--not-run", "--by", "bob").stdout


@pytest.mark.parametrize("command", ["show", "run"])
def test_an_unknown_ticket(cli, command):
    done = cli("approvals", command, "nope")
    assert done.returncode == 1
    assert "there is no request nope" in done.stderr
