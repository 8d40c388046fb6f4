"""Each decision reaches each consumer, at least once."""

import asyncio
import json
import os
import signal
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path

import pytest

from toolhost import ConfigError, ToolhostError, tool
from toolhost_approvals.announcing import decisions
from toolhost_approvals.announcing.feed import Feed
from toolhost_store import StoreUnavailable

DAY = 24 * 3600


def drain(shop, name="desk"):
    return [(request.id, request.status) for request in shop.queue.decisions(name, wait=0)]


def test_every_kind_of_decision_comes_in_order(shop, clock):
    left = shop.ask({"amount": 1})
    approved = shop.approved({"amount": 2})
    denied = shop.queue.deny(shop.ask({"amount": 3}), by="bob").id
    unused = shop.approved({"amount": 4})
    shop.queue.run(approved)
    shop.alice.dispatch("credit", {"amount": 5}, idempotency_key="k")
    assert drain(shop) == [(approved, "approved"), (denied, "denied"), (unused, "approved")]
    clock.ahead += DAY + 1
    assert sorted(drain(shop)) == sorted([(left, "expired"), (unused, "expired")])
    assert drain(shop) == []


def test_each_name_has_its_own_place_after_a_restart(shop, make_shop, store):
    first = shop.approved({"amount": 1})
    drain(shop)
    second = shop.approved({"amount": 2})
    restarted = make_shop(settings={"store": store})
    assert drain(restarted) == [(second, "approved")]
    assert drain(restarted, "webhook") == [(first, "approved"), (second, "approved")]


def test_an_announced_expiry_holds_when_the_clock_is_set_back(shop, clock):
    ticket = shop.approved({"amount": 1})
    clock.ahead += DAY + 1
    drain(shop)
    clock.ahead = 0
    assert shop.ask({"amount": 1}) != ticket
    assert shop.runs == []


def test_a_decision_whose_handler_raised_comes_again_behind_the_others(shop, clock):
    first, second = shop.approved({"amount": 1}), shop.approved({"amount": 2})
    with suppress(KeyError):
        for _ in shop.queue.decisions("desk"):
            raise KeyError
    clock.ahead += 2
    assert drain(shop) == [(second, "approved"), (first, "approved")]


def test_a_slow_handler_keeps_its_decision(shop, clock):
    shop.approved({"amount": 1})
    seen_by_others = []
    for _ in shop.queue.decisions("desk", wait=0):
        clock.ahead += 600
        seen_by_others.append(drain(shop))
    assert seen_by_others == [[]]


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
@pytest.mark.parametrize("machine", ["this", "another"])
def test_a_killed_handlers_decision_comes_again_within_a_minute(shop, clock, monkeypatch, machine):
    ticket = shop.approved({"amount": 1})
    if (child := os.fork()) == 0:
        try:
            if machine == "another":
                monkeypatch.setattr("socket.gethostname", lambda: "another")
            for request in shop.queue.decisions("desk"):
                shop.queue.run(request.id)
                os.kill(os.getpid(), signal.SIGKILL)
        finally:
            os._exit(1)
    assert os.waitpid(child, 0)[1] == signal.SIGKILL
    clock.ahead += 31
    if machine == "another":
        assert drain(shop) == []
        monkeypatch.setattr("toolhost_store.lease.time", lambda: time.time() + 31)
    assert drain(shop) == [(ticket, "approved")]


def test_replicas_share_the_work_while_decisions_race(shop, make_shop, store):
    tickets = [shop.host.scoped(caller=f"c{n}").dispatch("refund", {"amount": n}).meta["approval"] for n in range(40)]
    replicas = [make_shop(settings={"store": store}) for _ in range(3)]

    def consume(replica):
        handled = []
        while not all(decision.done() for decision in deciding):
            handled += drain(replica)
        return handled + drain(replica)

    with ThreadPoolExecutor(4) as deciders, ThreadPoolExecutor(3) as consumers:
        deciding = [deciders.submit(shop.queue.approve, ticket, by="bob") for ticket in tickets]
        handled = [id for part in consumers.map(consume, replicas) for id, _ in part]
    assert sorted(handled) == sorted(tickets)


def test_an_async_loop_is_woken_by_a_decision(shop, monkeypatch):
    monkeypatch.setattr(decisions, "_LOOK_EVERY_SECONDS", 60)
    ticket = shop.ask({"amount": 1})

    async def first():
        async for request in shop.queue.decisions("desk"):
            return request

    async def main():
        waiting = asyncio.create_task(first())
        await asyncio.sleep(0.2)
        await shop.queue.aapprove(ticket, by="bob", edits={"amount": 2})
        return await asyncio.wait_for(waiting, 30)

    request = asyncio.run(main())
    assert (request.id, request.edits) == (ticket, {"amount": 2})


def test_a_cancelled_handlers_decision_comes_again(shop):
    ticket = shop.approved({"amount": 1})

    async def cancelled():
        async for _ in shop.queue.decisions("desk"):
            asyncio.current_task().cancel()
            await asyncio.sleep(30)

    async def main():
        await asyncio.wait([asyncio.create_task(cancelled())])
        async for request in shop.queue.decisions("desk", wait=30):
            return request.id

    assert asyncio.run(main()) == ticket


def test_an_async_body_that_ends_has_handled_its_decision(shop, clock):
    ticket = shop.approved({"amount": 1})

    async def main():
        return [request.id async for request in shop.queue.decisions("desk", wait=0)]

    assert asyncio.run(main()) == [ticket]
    clock.ahead += 60
    assert drain(shop) == []


def test_a_loop_outlasts_an_outage(make_shop, monkeypatch, caplog):
    shop, take, failures = make_shop(), Feed.take, [StoreUnavailable("away")] * 2

    def take_after_failing(feed):
        if failures:
            raise failures.pop()
        return take(feed)

    ticket = shop.approved({"amount": 1})
    monkeypatch.setattr(Feed, "take", take_after_failing)
    assert next(iter(shop.queue.decisions("desk"))).id == ticket
    assert caplog.text.count("away") == 1


def test_a_vanished_store_ends_the_loop(make_shop):
    shop = make_shop()
    shop.ask({"amount": 1})
    Path("toolhost.db").unlink()
    with pytest.raises(ToolhostError, match="has vanished"):
        list(shop.queue.decisions("desk"))


@pytest.mark.parametrize(("name", "wait"), [("", 0), (None, 0), ("a\0", 0), ("a" * 101, 0), ("a", -1), ("a", "1")])
def test_wrong_arguments_are_refused(make_shop, name, wait):
    with pytest.raises(ConfigError):
        make_shop().queue.decisions(name, wait=wait)


PAY = """
from toolhost import Call, Inject, tool

@tool
def pay(amount: int, call: Inject[Call], password: str = ""):
    print("noise")
    with open("paid", "a") as file:
        print(call.caller, amount, file=file)
    return amount
"""


@pytest.fixture
def desk(write, cli):
    write("toolhost.toml", "approver = 'approvals'")
    write("pay.py", PAY)

    def decide(verb, *arguments):
        cli("--load", "pay.py", "call", "pay", *arguments, "--caller", "alice")
        ticket = cli("approvals", "list", "--status", "pending").stdout.split()[0]
        cli("approvals", verb, ticket, "--by", "bob")
        return ticket

    return decide


def test_watch_prints_each_decision_once(desk, cli):
    ticket = desk("deny", "amount=1")
    printed = [cli("approvals", "watch", "--wait", "0").stdout for _ in range(2)]
    assert printed == [f"{ticket}\tdenied\talice\tpay\tbob\n", ""]


def test_watch_runs_what_it_can_as_its_caller(desk, cli):
    desk("approve", "amount=1", "password=hunter2")
    desk("deny", "amount=2")
    desk("approve", "amount=3")
    cli("approvals", "watch", "--wait", "0")
    done = cli("--load", "pay.py", "approvals", "watch", "--run", "--wait", "0", "--json")
    runs = [json.loads(line).get("run", {}).get("status") for line in done.stdout.splitlines()]
    assert runs == ["skipped", None, "ok"]
    assert Path("paid").read_text() == "alice 3\n"


def test_watch_tries_again_a_call_that_could_not_start(desk, cli):
    desk("approve", "amount=3")
    assert "unknown_tool" in cli("approvals", "watch", "--run", "--wait", "0").stdout
    cli("--load", "pay.py", "approvals", "watch", "--run", "--wait", "1.1")
    assert Path("paid").read_text() == "alice 3\n"


def test_a_call_that_did_not_run_is_announced_as_approved_again(make_shop):
    shop = make_shop(tool(lambda: time.sleep(0.3), name="hang", timeout=0.05))
    ticket = shop.approved({}, "hang")
    shop.queue.run(ticket)
    drain(shop)
    shop.queue.settle(ticket, ran=False, by="bob")
    assert drain(shop) == [(ticket, "approved")]
