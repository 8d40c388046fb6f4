"""Asking, deciding and repeating."""

import asyncio
import threading
import time
from decimal import Decimal
from typing import Annotated

import pytest
from pydantic import AfterValidator, BaseModel

import toolhost_approvals
from toolhost import Ask, Call, ConfigError, Host, Inject, ToolhostError, hookimpl, read_log, tool
from toolhost.testing import check_plugin
from toolhost_approvals import Approvals
from toolhost_approvals.calling.asking import Question
from toolhost_store import telling_attributes

BIG = {"amount": 150}
DAY = 24 * 3600


class Rule:
    def __init__(self, answer):
        self.answer = answer

    @hookimpl
    def toolhost_before_call(self, call):
        return self.answer(call)


def test_contract():
    check_plugin("approvals")


def test_the_model_is_told_to_wait_and_asking_again_gives_the_same_ticket(shop):
    result = shop.alice.dispatch("refund", BIG)
    assert result.error.code == "approval_pending"
    assert "do not try variations" in result.error.message
    assert shop.ask('{"order": "A1", "amount": 150.0}') == result.meta["approval"]
    assert len(shop.queue.list()) == 1


def test_approving_runs_nothing_and_the_repeat_runs_once_after_a_restart(shop, make_shop, store):
    ticket = shop.approved(BIG)
    assert shop.runs == []
    restarted = make_shop(settings={"store": store})
    assert restarted.alice.dispatch("refund", BIG).ok
    assert restarted.ask(BIG) != ticket
    assert restarted.runs == [150]


def test_an_approval_fits_only_its_own_call(make_shop):
    shop = make_shop(auto_approve=[])
    ticket = shop.approved(BIG)
    others = [
        shop.host.scoped(caller="carol").dispatch("refund", BIG),
        shop.host.dispatch("refund", BIG),
        shop.alice.dispatch("credit", BIG),
        shop.alice.dispatch("refund", {"amount": 151}),
    ]
    assert len({ticket, *(result.meta["approval"] for result in others)}) == 5
    assert shop.runs == []


def test_the_edit_runs_and_the_caller_is_told(shop):
    shop.approved(BIG, edits={"amount": "90", "order": "A1"})
    result = shop.alice.dispatch("refund", BIG)
    assert shop.runs == [90]
    assert result.meta["edits"] == {"amount": 90}
    assert '"arguments_changed_by_approver":{"amount":90.0}' in result.text


@pytest.mark.parametrize("edits", [{"amount": "lots"}, {"amuont": 5}, {"amount": None}])
def test_a_wrong_edit_decides_nothing(make_shop, edits):
    shop = make_shop()
    ticket = shop.ask(BIG)
    with pytest.raises(ConfigError, match="amount"):
        shop.queue.approve(ticket, by="bob", edits=edits)
    assert shop.queue.show(ticket).status == "pending"


def test_an_edit_that_a_later_rule_refuses_can_be_decided_anew(make_shop):
    shop = make_shop(plugins=[Rule(lambda call: "too much" if call.arguments["amount"] > 500 else None)])
    ticket = make_shop().approved(BIG, edits={"amount": 900})
    assert shop.alice.dispatch("refund", BIG).error.code == "denied"
    assert shop.queue.show(ticket).note == "The edited call was refused: too much"
    shop.queue.approve(ticket, by="bob")
    shop.alice.dispatch("refund", BIG)
    assert shop.runs == [150]


def test_a_denials_reason_reaches_the_model_until_it_expires(shop, clock):
    ticket = shop.ask(BIG)
    shop.queue.deny(ticket, by="bob", reason="Ask for a receipt")
    result = shop.alice.dispatch("refund", BIG)
    assert result.error.code == "not_approved"
    assert result.error.message == "refund did not run, since bob denied it: Ask for a receipt"
    clock.ahead += DAY
    assert shop.ask(BIG) != ticket


def test_an_approval_lasts_a_day(shop, clock):
    ticket = shop.approved(BIG)
    clock.ahead += DAY - 60
    assert shop.queue.show(ticket).status == "approved"
    clock.ahead += 60
    assert shop.ask(BIG) != ticket
    assert "is expired" in shop.queue.run(ticket).error.message


def test_only_the_first_decision_counts(shop):
    ticket = shop.approved(BIG)
    with pytest.raises(ToolhostError, match="is approved, not pending; bob decided it"):
        shop.queue.deny(ticket, by="carol")


@pytest.mark.parametrize(("by", "problem"), [("Alice", "made this call"), ("eve", "not among"), (" ", "blank")])
def test_who_may_not_approve(make_shop, by, problem):
    shop = make_shop(settings={"approvers": ["alice", "bob"]})
    with pytest.raises(ToolhostError, match=problem):
        shop.queue.approve(shop.ask(BIG), by=by)


def test_pending_requests_are_bounded_for_each_caller(make_shop, store):
    shop = make_shop(settings={"store": store, "max_pending": 2})
    first, _ = shop.ask({"amount": 1}), shop.ask({"amount": 2})
    assert "already has 2 requests" in shop.alice.dispatch("refund", BIG).error.message
    assert shop.ask({"amount": 1}) == first
    assert shop.host.scoped(caller="carol").dispatch("refund", BIG).error.code == "approval_pending"


def test_wait_holds_the_call_open_past_the_hooks_timeout(make_shop):
    shop = make_shop(settings={"wait": 30}, hook_timeout=1)

    def decide():
        while not (waiting := shop.queue.list()):
            time.sleep(0.01)
        time.sleep(1.1)
        shop.queue.approve(waiting[0].id, by="bob")

    threading.Thread(target=decide, daemon=True).start()
    assert shop.alice.dispatch("refund", BIG).ok


def test_wait_ends_with_the_ticket(make_shop):
    assert make_shop(settings={"wait": 0.05}).alice.dispatch("refund", BIG).error.code == "approval_pending"


def test_run_is_the_stored_callers_and_happens_once(make_shop):
    @tool
    def who(call: Inject[Call]):
        return [call.caller, call.attributes, call.source]

    shop = make_shop(who)
    ticket = shop.alice.scoped(attributes={"role": "support"}, source="mcp").dispatch("who").meta["approval"]
    assert shop.queue.run(ticket).error.code == "approval_pending"
    shop.queue.approve(ticket, by="bob")
    assert shop.queue.run(ticket).value == ["alice", {"role": "support"}, "mcp"]
    assert "is done" in shop.queue.run(ticket).error.message
    assert shop.queue.list() == []


def test_run_never_goes_round_the_queue(make_shop):
    ticket = make_shop().ask(BIG)
    lenient = make_shop(auto_approve=["refund"])
    assert "no longer needs approval" in lenient.queue.run(ticket).error.message
    with pytest.raises(ConfigError, match="does not ask the queue"):
        make_shop(approver=lambda call: True).queue.run(ticket)


def test_a_read_only_call_that_a_rule_asks_about_runs_once_too(make_shop):
    shop = make_shop(tool(lambda: "seen", name="peek", read_only=True), plugins=[Rule(lambda call: Ask("private"))])
    ticket = shop.approved({}, "peek")
    assert shop.alice.dispatch("peek").value == "seen"
    assert shop.ask({}, "peek") != ticket


def test_the_async_twins(shop):
    async def main():
        one, two = [(await shop.alice.adispatch("refund", {"amount": n})).meta["approval"] for n in (1, 2)]
        assert [request.id for request in await shop.queue.alist()] == [one, two]
        await shop.queue.aapprove(one, by="bob", edits={"amount": 3})
        await shop.queue.adeny(two, by="bob")
        assert (await shop.queue.arun(one)).value["refunded"] == 3
        assert (await shop.queue.ashow(one)).outcome == "ok"
        assert [request.status for request in await shop.queue.ahistory()] == ["done", "denied"]
        with pytest.raises(ToolhostError, match="not unknown"):
            await shop.queue.asettle(one, ran=True, by="bob")

    asyncio.run(main())


def test_the_module_works_as_a_hosts_own_plugin():
    with Host([tool(lambda: 1, name="one")], plugins=[toolhost_approvals], approver="toolhost_approvals") as host:
        queue = Approvals(host)
        assert queue.run(queue.approve(host.dispatch("one").meta["approval"], by="bob").id).value == 1


def test_the_modules_caller_attributes_hold_for_every_plugin(make_host):
    host = make_host(plugin=toolhost_approvals, settings={"caller_attributes": ["org"]})
    assert "org" in telling_attributes(host)


def test_the_log_tells_each_story_whole(make_shop):
    def story(ticket, *names):
        lines = [line for line in read_log("tool_calls.log", None) if line.get("ticket") == ticket]
        assert all(line["caller"] == "alice" for line in lines)
        assert all(line["approval_reason"] == "over 100" for line in lines if "repeat_of" not in line)
        return [[line["event"], *(line[name] for name in names if name in line)] for line in lines]

    shop = make_shop(plugins=[Rule(lambda call: Ask("over 100"))])
    granted, denied = shop.approved(BIG, edits={"amount": 90}), shop.ask({"amount": 500})
    shop.queue.deny(denied, by="carol", reason="no")
    shop.alice.dispatch("refund", BIG, idempotency_key="k")
    shop.alice.dispatch("refund", BIG, idempotency_key="k")
    shop.alice.dispatch("refund", {"amount": 500})
    assert story(granted, "status", "approved_by", "edits", "repeat_of") == [
        ["tool_call", "approval_pending"],
        ["approval_granted", "bob", {"amount": 90}],
        ["tool_started", "bob"],
        ["tool_call", "ok", "bob"],
        ["tool_call", "ok", shop.queue.show(granted).call_id],
    ]
    assert story(denied, "status", "denied_by", "denial_reason") == [
        ["tool_call", "approval_pending"],
        ["approval_denied", "carol", "no"],
        ["tool_call", "not_approved", "carol"],
    ]


def test_a_passing_refusal_keeps_the_approval_and_its_edits(make_shop, store):
    full = []
    shop = make_shop(settings={"store": store}, plugins=[Rule(lambda call: full.pop() if full else None)])
    ticket = shop.approved(BIG, edits={"amount": 90})
    full += ["try later", None]
    assert shop.alice.dispatch("refund", BIG).error.code == "denied"
    assert shop.queue.show(ticket).note == "The edited call was refused: try later"
    shop.alice.dispatch("refund", BIG)
    assert shop.runs == [90]
    assert shop.queue.show(ticket).note is None


def test_an_invalid_edit_reopens_the_request_and_the_log_says_so(make_shop):
    def even(number):
        if number % 2:
            raise ValueError("it is odd")
        return number

    @tool
    def pair(number: Annotated[int, AfterValidator(even)]): ...

    shop = make_shop(pair)
    ticket = shop.ask({"number": 2}, "pair")
    make_shop().queue.approve(ticket, by="bob", edits={"number": 3})  # This host lacks the tool, and can't try it.
    shop.queue.run(ticket)
    assert shop.queue.show(ticket).status == "pending"
    assert [line["ticket"] for line in read_log("tool_calls.log", "approval_reopened")] == [ticket]


@pytest.mark.parametrize(
    ("view", "cause"), [({"caller": "bob"}, "the caller bob"), ({"attributes": {"role": "boss"}}, "attributes role")]
)
def test_run_takes_no_caller_or_attributes_from_a_view(make_shop, view, cause):
    shop = make_shop()
    ticket = shop.queue.approve(shop.host.dispatch("refund", BIG).meta["approval"], by="bob").id
    assert cause in Approvals(shop.host.scoped(**view)).run(ticket).error.message
    assert shop.queue.run(ticket).value["run"] == 1


def test_a_call_does_not_run_with_the_services_of_its_approvers_view(make_shop):
    shop = make_shop()
    ticket = shop.approved(BIG)
    with pytest.raises(ToolhostError, match="the services of bob"):
        Approvals(shop.host.scoped(caller="bob")).run(ticket)
    assert Approvals(shop.alice).run(ticket).value["run"] == 1


def test_the_approver_sees_the_attributes_masked(make_shop):
    shop = make_shop()
    shop.alice.scoped(attributes={"tenant": "one", "token": "hunter2"}).dispatch("refund", BIG)
    assert shop.queue.list()[0].attributes == {"tenant": "one", "token": "***"}


def test_twins_that_wait_on_one_ticket_are_both_answered_from_it(make_shop, store, monkeypatch):
    shop, matched, match = make_shop(settings={"store": store, "wait": 20}), [], Question.find

    def noted(*arguments):
        matched.append(record := match(*arguments))
        return record

    async def main():
        calls = asyncio.gather(*(shop.alice.adispatch("refund", BIG) for _ in range(2)))
        while len(matched) < 2 and not calls.done():
            await asyncio.sleep(0.01)
        await shop.queue.aapprove(matched[0].id, by="bob")
        return await calls

    monkeypatch.setattr(Question, "find", noted)
    assert {result.error.code if result.error else "ok" for result in asyncio.run(main())} == {"ok", "already_ran"}
    assert len(shop.queue.history()) == 1


class Line(BaseModel):
    price: Decimal | None


@tool
def pay(amount: Decimal = Decimal(0), lines: tuple[Line, ...] = (), code: str | float = ""):
    return str(amount)


def test_a_decimal_is_one_call_however_it_is_spelled(make_shop):
    shop, spellings = make_shop(pay), ["149.90", "149.9", 149.9, "1.499e2"]
    assert len({shop.ask({"amount": each, "lines": [{"price": each}]}, "pay") for each in spellings}) == 1


def test_other_digits_and_plain_text_make_other_calls(make_shop):
    shop, amounts = make_shop(pay), ["1", "10", "-1", "1." + "0" * 40 + "1"]
    calls = [{"code": "007"}, {"code": "7"}, *({"amount": amount} for amount in amounts)]
    assert len({shop.ask(call, "pay") for call in calls}) == 6


def test_an_edit_may_be_a_decimal(make_shop):
    shop = make_shop(pay)
    assert shop.queue.run(shop.approved(BIG, "pay", {"amount": Decimal("120.10")})).value == "120.10"


def test_wrong_types_from_python_name_their_cause(shop):
    request = shop.queue.show(shop.ask(BIG))
    for wrong in (None, request):
        with pytest.raises(ToolhostError, match="a ticket is a string"):
            shop.queue.approve(wrong, by="bob")
    for edits in (["amount"], [], {"amount": object()}):
        with pytest.raises(ToolhostError, match="edits must"):
            shop.queue.approve(request.id, by="bob", edits=edits)
    with pytest.raises(ToolhostError, match="whole number"):
        shop.queue.history("5")
    assert shop.queue.history(10**30) == [request]
