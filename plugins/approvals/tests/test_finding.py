"""Filters and pages."""

import random
import sqlite3
from contextlib import closing

import pytest

from toolhost import ConfigError, tool
from toolhost_approvals.store import finding
from toolhost_approvals.store.record import STATUSES
from toolhost_store.sqlite import SQLiteTransaction

DAY = 24 * 3600
ORDERS = ["ЗАКАЗ-1", "Straße", "100%", "1000", "a_b!", "axb", "nul\0", 'a"b\\']


def test_filtered_pages_agree_with_the_whole_history(make_shop, store, clock, monkeypatch, release):
    monkeypatch.setattr(finding, "_AT_ONCE", 3)
    hang = tool(lambda amount, order: release.wait(60), name="hang", timeout=0.02)
    shop, chance = make_shop(hang, settings={"store": store}), random.Random(24)
    for number in range(48):
        view = shop.host.scoped(caller=chance.choice(["alice", "Alice", None]))
        name = "hang" if number == 40 else chance.choice(["refund", "refund", "credit"])
        result = view.dispatch(name, {"amount": number, "order": chance.choice(ORDERS)}, idempotency_key=str(number))
        if name != "credit":
            ticket, fate = result.meta["approval"], 3 if name == "hang" else chance.randrange(4)
            if fate:
                (shop.queue.deny if fate == 1 else shop.queue.approve)(ticket, by="bob")
            if fate == 3:
                shop.queue.run(ticket)
        clock.ahead += (DAY + 1) * (number == 20)
    everything = shop.queue.history()
    assert len(everything) == 48
    assert {request.status for request in everything} == set(STATUSES) - {"running", "not_run"}
    for _ in range(60):
        caller, name = chance.choice([None, None, "alice", ""]), chance.choice([None, None, "refund", "no\0"])
        text = chance.choice([None, None, None, "заказ", "STRASSE", "0%", "a_b!", "l\0", '"b\\'])
        statuses = chance.sample(STATUSES, chance.choice([1, 3, 8]))
        expected = [
            request
            for request in everything
            if request.status in statuses and caller in (None, request.caller or "") and name in (None, request.tool)
            if (text or "").casefold() in request.arguments["order"].casefold()
        ]
        filters, forwards, backwards = {"caller": caller, "tool": name, "text": text, "status": statuses}, [], []
        while page := shop.queue.list(limit=4, after=forwards[-1].id if forwards else None, **filters):
            forwards += page
        while page := shop.queue.history(4, before=backwards[0].id if backwards else None, **filters):
            backwards = page + backwards
        assert forwards == backwards == expected


def test_a_decision_can_be_searched(shop):
    ticket = shop.ask({"amount": 1})
    shop.ask({"amount": 2})
    shop.queue.deny(ticket, by="bob", reason="Too much")
    assert [request.id for request in shop.queue.history(text="too MUCH")] == [ticket]


@pytest.mark.parametrize("filters", [{}, {"caller": "alice"}, {"tool": "refund"}, {"status": "expired"}])
def test_a_page_is_read_from_an_index_in_its_order(make_shop, monkeypatch, filters):
    shop, statements, execute = make_shop(), [], SQLiteTransaction.execute
    ticket = shop.ask({"amount": 1})
    monkeypatch.setattr(SQLiteTransaction, "execute", lambda *given: statements.append(given[1:]) or execute(*given))
    shop.queue.list(limit=50, after=ticket, **filters)
    statement, parameters = statements[-1]
    with closing(sqlite3.connect("toolhost.db")) as db:
        plan = [row[3] for row in db.execute(f"EXPLAIN QUERY PLAN {statement}", parameters)]
    ranges = [step for step in plan if "toolhost_approvals " in step and "(id=?)" not in step]
    assert ranges
    assert all("(requested_at,id)>(?,?)" in step for step in ranges), plan


@pytest.mark.parametrize(
    ("filters", "problem"),
    [
        ({"status": "waiting"}, "there are pending, approved"),
        ({"status": 5}, "no status 5"),
        ({"caller": 5}, "must be a string"),
        ({"text": "a" * 1001}, "shorten it"),
        ({"limit": "5"}, "whole number"),
        ({"callers": "a"}, "no filter callers"),
    ],
)
def test_a_wrong_filter_names_its_cause(make_shop, filters, problem):
    with pytest.raises(ConfigError, match=problem):
        make_shop().queue.list(**filters)


def test_from_the_shell(make_shop, cli):
    def listed(*options):
        return [line.split()[0] for line in cli("approvals", "list", *options).stdout.splitlines()]

    shop = make_shop()
    tickets = [shop.ask({"amount": 1, "order": order}) for order in ("red", "green", "dark red")]
    assert listed("--caller", "alice", "--tool", "refund", "--text", "RED") == [tickets[0], tickets[2]]
    assert listed("--limit", "1", "--after", tickets[0]) == [tickets[1]]
    assert listed("--all", "--limit", "1", "--before", tickets[2]) == [tickets[1]]
    assert "No request fits" in cli("approvals", "list", "--status", "denied").stderr


def test_a_page_lies_next_to_its_ticket(shop):
    tickets = [shop.ask({"amount": amount}) for amount in range(1, 7)]
    assert [request.id for request in shop.queue.history(2, after=tickets[0])] == tickets[1:3]
    assert [request.id for request in shop.queue.list(limit=2, before=tickets[5])] == tickets[3:5]
