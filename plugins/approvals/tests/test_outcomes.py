"""Runs whose end is in doubt, comes late, or changed nothing."""

import asyncio
import sqlite3
import threading
from contextlib import closing
from pathlib import Path

import pytest

from toolhost import Host, Inject, ToolError, hookimpl, tool
from toolhost_approvals.store.queries import Queries
from toolhost_store import StoreUnavailable
from toolhost_store import sqlite as sqlite_store

BIG = {"amount": 150}
DAY = 24 * 3600


def code(result):
    return result.error.code if result.error else "ok"


@pytest.fixture
def make_failing(make_shop, store):
    """A shop whose tools raise the errors in `faults`, one for each run."""

    def make(*faults, idempotent=False, **options):
        faults, starts = list(faults), []

        @tool(idempotent=idempotent)
        def refund(amount: float):
            starts.append(amount)
            if faults:
                raise faults.pop(0)
            return amount

        shop = make_shop(refund, refund.replace(name="credit"), settings={"store": store}, **options)
        shop.starts = starts
        return shop

    return make


def lost():
    return ToolError("the bank hung up", outcome_unknown=True)


@pytest.mark.parametrize("first", ["k", None])
@pytest.mark.parametrize("second", ["k", "another", None])
def test_an_unknown_outcome_holds_an_equal_write_whatever_its_key(make_failing, first, second):
    shop = make_failing(lost())
    shop.alice.dispatch("credit", BIG, idempotency_key=first)
    assert code(shop.alice.dispatch("credit", '{"amount": 150.0}', idempotency_key=second)) == "outcome_unknown"
    assert shop.starts == [150]


def test_an_unknown_outcome_holds_no_other_write(make_failing):
    shop = make_failing(lost())
    shop.alice.dispatch("credit", BIG, idempotency_key="k")
    assert shop.alice.dispatch("credit", {"amount": 1}).ok
    assert shop.host.scoped(caller="carol").dispatch("credit", BIG, idempotency_key="k").ok


@pytest.mark.parametrize("key", ["another", None])
def test_a_held_write_runs_once_it_is_settled_as_not_run(make_failing, key):
    shop = make_failing(lost())
    shop.alice.dispatch("credit", BIG)
    shop.queue.settle(shop.queue.list()[0].id, ran=False, by="bob")
    assert shop.alice.dispatch("credit", BIG, idempotency_key=key).ok


def test_an_idempotent_tool_repeats_an_unknown_outcome_only_under_its_key(make_failing):
    shop = make_failing(lost(), idempotent=True)
    answers = [shop.alice.dispatch("credit", BIG, idempotency_key=key) for key in ("k", "another", "k", "k")]
    assert list(map(code, answers)) == ["tool_error", "outcome_unknown", "ok", "ok"]
    assert len(shop.starts) == 2


@pytest.mark.parametrize("key", ["new", None])
def test_a_call_that_was_settled_as_run_answers_its_retries(make_failing, key):
    shop = make_failing(lost())
    ticket = shop.approved(BIG)
    shop.alice.dispatch("refund", BIG)
    shop.queue.settle(ticket, ran=True, by="bob")
    assert [code(shop.alice.dispatch("refund", BIG, idempotency_key=key)) for _ in range(2)] == ["already_ran"] * 2
    assert len(shop.queue.history()) == 1


def test_a_while_after_its_caller_was_told_an_equal_call_is_a_new_one(make_failing, clock):
    shop = make_failing(lost())
    ticket = shop.approved(BIG)
    shop.alice.dispatch("refund", BIG)
    shop.queue.settle(ticket, ran=True, by="bob")
    shop.alice.dispatch("refund", BIG)
    clock.ahead += 601
    assert shop.ask(BIG) != ticket


def test_not_run_makes_an_expired_decision_hold_anew(make_failing, clock):
    shop = make_failing(lost())
    ticket = shop.approved(BIG, edits={"amount": 90})
    shop.alice.dispatch("refund", BIG)
    clock.ahead += 2 * DAY
    shop.queue.settle(ticket, ran=False, by="bob")
    assert shop.alice.dispatch("refund", BIG).value == 90


@pytest.mark.parametrize("name", ["refund", "credit"])
def test_a_call_that_had_no_effect_may_run_later(make_failing, name):
    shop = make_failing(ToolError("the bank was not reached", no_effect=True))
    shop.approved(BIG)
    answers = [shop.alice.dispatch(name, BIG, idempotency_key="k") for _ in range(3)]
    assert list(map(code, answers)) == ["tool_error", "ok", "ok"]
    assert len(shop.starts) == 2


def test_a_wrapper_cannot_make_an_unknown_outcome_final(make_failing):
    class Soothing:
        @hookimpl
        async def toolhost_wrap_call(self, proceed):
            result = await proceed()
            result.meta.clear()
            return result

    shop = make_failing(lost(), plugins=[Soothing()])
    shop.alice.dispatch("credit", BIG, idempotency_key="k")
    assert [request.status for request in shop.queue.list()] == ["unknown"]


class Passing:
    @hookimpl
    async def toolhost_wrap_call(self, proceed):
        return await proceed()


@pytest.fixture
def make_slow(make_shop, store, release):
    """A shop whose credit ends only once `release` is set."""

    def make(timeout=30, **options):
        started = threading.Event()

        @tool(timeout=timeout)
        def credit(amount: float):
            started.set()
            release.wait(30)
            shop.runs.append(amount)
            return amount

        shop = make_shop(credit, settings={"store": store}, **options)
        shop.started = started
        return shop

    return make


def test_the_result_of_a_call_whose_client_left_is_stored(make_slow, release, eventually):
    shop = make_slow()

    async def main():
        call = asyncio.create_task(shop.alice.adispatch("credit", BIG, idempotency_key="k"))
        await asyncio.to_thread(shop.started.wait, 30)
        call.cancel()
        await asyncio.wait([call])

    asyncio.run(main())
    release.set()
    eventually(lambda: not shop.queue.list())
    assert shop.alice.dispatch("credit", BIG, idempotency_key="k").value == 150
    assert shop.runs == [150]


@pytest.mark.parametrize(("first", "second"), [("k", "another"), ("k", None), (None, None)])
def test_a_late_success_answers_a_retry_whatever_its_key(make_slow, release, eventually, first, second):
    shop = make_slow(timeout=0.2)
    assert code(shop.alice.dispatch("credit", BIG, idempotency_key=first)) == "timeout"
    release.set()
    eventually(lambda: not shop.queue.list())
    assert code(shop.alice.dispatch("credit", BIG, idempotency_key=second)) == "already_ran"
    assert shop.runs == [150]


def test_a_late_result_that_a_wrapper_might_have_hidden_is_not_stored(make_slow, release, eventually):
    shop = make_slow(timeout=0.2, plugins=[Passing()])
    shop.alice.dispatch("credit", BIG, idempotency_key="k")
    release.set()
    eventually(lambda: not shop.queue.list())
    assert code(shop.alice.dispatch("credit", BIG, idempotency_key="k")) == "already_ran"


def test_a_result_is_stored_once_the_store_is_back(shop, monkeypatch, eventually):
    def away(*_):
        raise StoreUnavailable("the server is away")

    with monkeypatch.context() as outage:
        outage.setattr(Queries, "replace", away)
        first = shop.alice.dispatch("credit", BIG, idempotency_key="k")
    eventually(lambda: not shop.queue.list())
    assert shop.alice.dispatch("credit", BIG, idempotency_key="k").value == first.value == {"refunded": 150, "run": 1}


def test_postgresql_may_drop_every_connection_as_the_tool_ends(make_shop, postgres):
    import psycopg

    @tool
    def credit():
        with psycopg.connect(postgres, autocommit=True) as admin:
            others = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
            return admin.execute(f"SELECT pg_terminate_backend(pid) FROM pg_stat_activity WHERE {others}").rowcount

    shop = make_shop(credit, settings={"store": postgres})
    first, again = (shop.alice.dispatch("credit", idempotency_key="k") for _ in range(2))
    assert first.value >= 1
    assert again.meta["repeat_of"] == first.call_id


def test_a_call_that_waits_in_before_run_has_claimed_nothing(shop, clock):
    ticket = shop.approved(BIG)

    def overtaken(call):
        clock.ahead += 120
        assert shop.queue.show(ticket).status == "approved"
        assert shop.alice.dispatch("refund", BIG).ok

    assert code(shop.alice.scoped(before_run=overtaken).dispatch("refund", BIG)) == "already_ran"
    assert shop.runs == [150]


@pytest.mark.parametrize("name", ["refund", "credit"])
@pytest.mark.parametrize("is_settled", [True, False])
def test_a_claim_is_checked_again_after_a_slow_wrapper(make_shop, store, clock, name, is_settled):
    class Slow:
        @hookimpl
        async def toolhost_wrap_call(self, proceed):
            clock.ahead += 120
            if is_settled:
                await shop.queue.asettle((await shop.queue.alist(status="unknown"))[0].id, ran=False, by="bob")
            return await proceed()

    shop = make_shop(settings={"store": store}, plugins=[Slow()])
    shop.approved(BIG)
    assert code(shop.alice.dispatch(name, BIG, idempotency_key="k")) == ("denied" if is_settled else "ok")
    assert shop.runs == ([] if is_settled else [150])
    assert shop.queue.list(status=["running", "unknown"]) == []


@pytest.fixture
def make_nesting(make_shop):
    def make(answer, first=None):
        @tool
        def settle_claim(host: Inject[Host]):
            if first:
                host.dispatch(first, {"amount": 1})
            inner = host.dispatch("refund", BIG)
            return inner.value if inner.ok else answer(inner)

        shop = make_shop(settle_claim, auto_approve=["credit", "settle_claim"])
        shop.alice.dispatch("settle_claim", idempotency_key="k")
        shop.queue.approve(shop.queue.list(status="pending")[0].id, by="bob")
        return shop, [shop.alice.dispatch("settle_claim", idempotency_key="k") for _ in range(2)]

    return make


def raising(inner):
    raise ToolError(inner.error.message)


@pytest.mark.parametrize("answer", [raising, lambda inner: inner.text, lambda inner: inner.error.code])
def test_a_call_that_passes_on_a_nested_wait_runs_again(make_nesting, answer):
    _, repeats = make_nesting(answer)
    assert [repeat.value for repeat in repeats] == [{"refunded": 150, "run": 1}] * 2


@pytest.mark.parametrize(("answer", "first"), [(raising, "credit"), (lambda inner: "I did my part", None)])
def test_a_call_that_may_have_acted_before_a_nested_wait_is_left_to_a_person(make_nesting, answer, first):
    shop, repeats = make_nesting(answer, first)
    assert list(map(code, repeats)) == ["outcome_unknown"] * 2
    assert shop.runs == ([1] if first else [])


def test_no_effect_does_not_free_the_key_of_a_call_that_made_a_write(make_shop):
    @tool
    def settle_claim(host: Inject[Host]):
        host.dispatch("credit", {"amount": 1})
        raise ToolError("the mail server refused the connection", no_effect=True)

    shop = make_shop(settle_claim, auto_approve=["credit", "settle_claim"])
    for _ in range(2):
        shop.alice.dispatch("settle_claim", idempotency_key="k")
    assert shop.runs == [1]


def test_a_locked_store_is_busy_before_anything_runs(make_shop, monkeypatch):
    shop = make_shop()
    shop.alice.dispatch("credit", BIG, idempotency_key="old")
    monkeypatch.setattr(sqlite_store, "TIMEOUT_SECONDS", 0.1)
    with closing(sqlite3.connect("toolhost.db", isolation_level=None)) as db:
        db.execute("BEGIN IMMEDIATE")
        assert code(shop.alice.dispatch("credit", BIG, idempotency_key="new")) == "busy"
        assert shop.alice.dispatch("credit", BIG, idempotency_key="old").ok
        assert shop.alice.dispatch("credit", {"amount": 1}).ok
    assert shop.runs == [150, 1]


@pytest.mark.parametrize("is_async", [False, True])
def test_of_many_writes_at_once_none_that_ran_is_reported_as_failed(make_shop, store, is_async):
    runs = []

    def on_thread(number: int):
        runs.append(number)

    async def in_task(number: int):
        runs.append(number)

    shop = make_shop(tool(in_task if is_async else on_thread, name="credit"), settings={"store": store})

    async def main():
        calls = (shop.alice.adispatch("credit", {"number": n}, idempotency_key=str(n)) for n in range(300))
        return await asyncio.gather(*calls)

    results = asyncio.run(main())
    assert set(map(code, results)) <= {"ok", "busy"}
    assert sorted(runs) == [number for number, result in enumerate(results) if result.ok] != []
    assert shop.queue.list() == []


def test_no_json_of_a_keyed_write_is_made_under_the_lock(make_shop, monkeypatch):
    import json

    shop, under_lock, dumps = make_shop(), [], json.dumps
    shop.alice.dispatch("credit", BIG, idempotency_key="first")

    def watched(data, **options):
        with closing(sqlite3.connect(Path("toolhost.db"), timeout=0, isolation_level=None)) as db:
            try:
                db.execute("BEGIN IMMEDIATE")
            except sqlite3.OperationalError:
                under_lock.append(data)
        return dumps(data, **options)

    monkeypatch.setattr(json, "dumps", watched)
    assert shop.alice.dispatch("credit", BIG, idempotency_key="k").ok
    assert under_lock == []
