"""Idempotency keys, and runs that are cut short."""

import asyncio
import threading
from pathlib import Path

import pytest

from toolhost import Ask, Attachment, Result, ToolError, ToolhostError, hookimpl, tool
from toolhost_approvals.store.queries import Queries

BIG = {"amount": 150}


def test_a_repeat_gets_the_stored_result(shop):
    first, again = (shop.alice.dispatch("credit", BIG, idempotency_key="k") for _ in range(2))
    assert again.text == first.text
    assert again.meta["repeat_of"] == first.call_id
    assert shop.runs == [150]


def test_a_key_is_one_callers(shop):
    shop.alice.dispatch("credit", BIG, idempotency_key="k")
    shop.host.scoped(caller="carol").dispatch("credit", BIG, idempotency_key="k")
    assert shop.runs == [150, 150]


@pytest.mark.parametrize("first", ["credit", "refund"])
@pytest.mark.parametrize("second", ["credit", "refund"])
def test_the_same_key_with_other_arguments_is_refused(make_shop, first, second):
    shop = make_shop()
    shop.alice.dispatch(first, BIG, idempotency_key="k")
    assert "a new call needs a new key" in shop.alice.dispatch(second, {"amount": 1}, idempotency_key="k").text
    assert 1 not in shop.runs


def test_after_run_the_callers_repeat_gets_the_edited_result(shop):
    shop.queue.run(shop.approved(BIG, edits={"amount": 90}, idempotency_key="k"))
    again = shop.alice.dispatch("refund", BIG, idempotency_key="k")
    assert again.value == {"refunded": 90, "run": 1}
    assert again.meta["edits"] == {"amount": 90}


def test_a_later_reply_claims_the_approval_and_its_replay_runs_nothing(shop):
    call = {"id": "1", "type": "function", "function": {"name": "refund", "arguments": '{"amount": 150}'}}
    reply = {"role": "assistant", "tool_calls": [call]}
    shop.alice.respond(reply, "openai", idempotency_key="turn-1")
    shop.queue.approve(shop.queue.list()[0].id, by="bob")
    first, replayed = (shop.alice.respond(reply, "openai", idempotency_key="turn-2") for _ in range(2))
    assert replayed == first
    assert shop.runs == [150]


def test_errors_and_attachments_are_kept_too(make_shop):
    runs = []

    @tool
    def credit(fail: bool):
        runs.append(fail)
        if fail:
            raise ToolError("the card is closed")
        return {"receipt": Attachment(b"\0\xff", "image/png", "r.png")}

    shop = make_shop(credit)
    for _ in range(2):
        done = shop.alice.dispatch("credit", {"fail": False}, idempotency_key="k")
        failed = shop.alice.dispatch("credit", {"fail": True}, idempotency_key="l")
    assert done.attachments[0].data == b"\0\xff"
    assert failed.error.message == "the card is closed"
    assert runs == [False, True]


def test_twins_at_the_same_moment_share_one_run(shop):
    async def main():
        return await asyncio.gather(*(shop.alice.adispatch("credit", BIG, idempotency_key="k") for _ in range(10)))

    assert [result.value for result in asyncio.run(main())] == [{"refunded": 150, "run": 1}] * 10


@pytest.fixture
def hanging(make_shop, store):
    """A shop whose refund times out until `free` is set."""
    free, starts = threading.Event(), []

    @tool(timeout=0.3)
    async def refund(amount: float):
        starts.append(amount)
        await asyncio.sleep(0 if free.is_set() else 60)

    shop = make_shop(refund, settings={"store": store})
    shop.ticket, shop.free, shop.starts = shop.approved(BIG), free, starts
    return shop


def test_a_timed_out_write_is_unknown_until_it_is_settled_as_not_run(hanging):
    assert hanging.alice.dispatch("refund", BIG, idempotency_key="k").error.code == "timeout"
    hanging.free.set()
    for key in ("k", "another", None):
        assert hanging.alice.dispatch("refund", BIG, idempotency_key=key).error.code == "outcome_unknown"
    with pytest.raises(ToolhostError, match="somebody else"):
        hanging.queue.settle(hanging.ticket, ran=False, by="alice")
    hanging.queue.settle(hanging.ticket, ran=False, by="bob")
    assert hanging.alice.dispatch("refund", BIG, idempotency_key="k").ok
    assert len(hanging.starts) == 2


def test_a_cancelled_write_is_unknown_and_once_settled_as_run_never_runs(hanging):
    async def main():
        call = asyncio.create_task(hanging.alice.adispatch("refund", BIG, idempotency_key="k"))
        while not hanging.starts:
            await asyncio.sleep(0.001)
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(main())
    hanging.queue.settle(hanging.ticket, ran=True, by="bob")
    assert hanging.alice.dispatch("refund", BIG, idempotency_key="k").error.code == "already_ran"
    assert len(hanging.starts) == 1


def test_a_call_that_is_cancelled_as_it_claims_gives_the_approval_back(make_shop, monkeypatch, eventually):
    shop, claiming, cancelled, replace = make_shop(), threading.Event(), threading.Event(), Queries.replace
    ticket = shop.approved(BIG)

    def slow_replace(*arguments):
        claiming.set()
        cancelled.wait(30)
        return replace(*arguments)

    async def main():
        call = asyncio.create_task(shop.alice.adispatch("refund", BIG))
        await asyncio.to_thread(claiming.wait, 30)
        call.cancel()
        await asyncio.wait([call])
        cancelled.set()

    monkeypatch.setattr(Queries, "replace", slow_replace)
    asyncio.run(main())
    eventually(lambda: (request := shop.queue.show(ticket)).call_id and request.status == "approved")
    assert shop.runs == []


@pytest.mark.parametrize("name", ["refund", "credit"])
def test_a_call_that_the_log_keeps_from_starting_uses_nothing_up(shop, make_shop, store, name):
    shop.approved(BIG)
    Path("folder").mkdir()
    without_log = make_shop(settings={"store": store}, log="folder")
    assert without_log.alice.dispatch(name, BIG, idempotency_key="k").error.code == "log_unavailable"
    assert shop.alice.dispatch(name, BIG, idempotency_key="k").ok


def test_an_outer_wrapper_that_refuses_uses_nothing_up(make_shop):
    class Closed:
        @hookimpl(tryfirst=True)
        async def toolhost_wrap_call(self):
            raise ToolError("closed for the night")

    shop = make_shop(plugins=[Closed()])
    ticket = shop.approved(BIG)
    assert shop.alice.dispatch("refund", BIG).error.code == "denied"
    assert shop.queue.show(ticket).status == "approved"


def test_require_alone_gives_run_once_under_another_approver(make_shop):
    shop = make_shop(approver=lambda call: True, require=["approvals"])
    for _ in range(2):
        assert shop.alice.dispatch("refund", BIG, idempotency_key="k").ok
    assert shop.runs == [150]


class AskAtNight:
    @hookimpl
    def toolhost_before_call(self, call):
        return None if call.attributes.get("day") else Ask("it is night")


@pytest.fixture
def asked(make_shop, store):
    """A shop where key k has a ticket, and a view `by_day` about which the rule does not ask."""
    shop = make_shop(settings={"store": store}, plugins=[AskAtNight()])
    shop.ticket, shop.by_day = shop.ask(BIG, "credit", idempotency_key="k"), shop.alice.scoped(attributes={"day": 1})
    return shop


def test_a_ticket_and_its_denial_hold_once_the_rule_stops_asking(asked):
    assert asked.by_day.dispatch("credit", BIG, idempotency_key="k").meta["approval"] == asked.ticket
    asked.queue.deny(asked.ticket, by="bob", reason="fraud")
    assert "bob denied it: fraud" in asked.by_day.dispatch("credit", BIG, idempotency_key="k").text
    assert asked.runs == []


def test_an_edit_holds_once_the_rule_stops_asking(asked):
    asked.queue.approve(asked.ticket, by="bob", edits={"amount": 90})
    for _ in range(2):
        assert asked.by_day.dispatch("credit", BIG, idempotency_key="k").meta["edits"] == {"amount": 90}
    assert asked.runs == [90]


def test_another_approver_cannot_run_a_key_that_was_denied(asked):
    asked.queue.deny(asked.ticket, by="bob", reason="fraud")
    result = asked.alice.scoped(approver=lambda call: True).dispatch("credit", BIG, idempotency_key="k")
    assert f"request {asked.ticket}, which is denied: fraud" in result.text
    assert asked.runs == []


@pytest.mark.parametrize("first", ["asked", None])
@pytest.mark.parametrize("claiming", ["claimed", None])
def test_every_key_that_a_ticket_answered_gets_its_result(shop, first, claiming):
    ticket = shop.ask(BIG, idempotency_key=first)
    assert shop.ask(BIG, idempotency_key="joined") == ticket
    assert "needs a new key" in shop.alice.dispatch("credit", BIG, idempotency_key="joined").text
    shop.queue.approve(ticket, by="bob")
    ran = shop.alice.dispatch("refund", BIG, idempotency_key=claiming)
    for key in filter(None, [first, "joined", claiming]):
        assert shop.alice.dispatch("refund", BIG, idempotency_key=key).meta["repeat_of"] == ran.call_id
    assert shop.runs == [150]


def test_a_failure_that_is_marked_as_unknown_waits_to_be_settled(make_shop):
    class LostServer:
        @hookimpl(trylast=True)
        async def toolhost_wrap_call(self):
            result = Result.failure("tool_error", "the server went away")
            result.meta = {"outcome_unknown": True}
            return result

    shop = make_shop(plugins=[LostServer()])
    ticket = shop.approved(BIG)
    shop.queue.run(ticket)
    assert shop.queue.show(ticket).status == "unknown"
    assert shop.alice.dispatch("refund", BIG).error.code == "outcome_unknown"
