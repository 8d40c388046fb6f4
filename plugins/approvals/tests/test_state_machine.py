"""Random stories: against a model of what each call should answer, and under every kind of trouble."""

import asyncio
import os
from collections import Counter
from contextlib import contextmanager
from dataclasses import dataclass, field
from itertools import count
from pathlib import Path
from types import SimpleNamespace
from unittest.mock import patch

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test

from toolhost import Ask, Call, Inject, ToolError, ToolhostError, hookimpl, tool
from toolhost_approvals.calling.ending import Ending
from toolhost_approvals.store.requests import Requests
from toolhost_store import StoreUnavailable

DAY = 24 * 3600
STORIES = 30 if os.environ.get("TOOLHOST_TEST_FULL") else 8


@dataclass
class Expected:
    id: str
    call: tuple
    key: str | None
    amount: int
    status: str = "pending"
    open: bool = True
    untold_until: float = -1
    result: dict | None = None
    keys: set = field(default_factory=set)


def test_request_approve_edit_deny_expire_repeat_and_crash(shop, clock):
    stories, seen = count(), set()

    class Story(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.story, self.requests, self.runs = next(stories), [], []
            shop.runs.clear()

        def having(self, status):
            return [request for request in self.requests if request.status == status]

        @rule(caller=st.sampled_from("ab"), amount=st.sampled_from([150, 200]), key=st.sampled_from([None, "k", "l"]))
        def request(self, caller, amount, key):
            self.call((f"{caller}{self.story}", amount), key, crash=False)

        @precondition(lambda self: self.requests)
        @rule(data=st.data(), crash=st.booleans())
        def repeat(self, data, crash):
            request = data.draw(st.sampled_from(self.having("approved") or self.having("unknown") or self.requests))
            self.call(request.call, request.key, crash)

        def call(self, call, key, crash):
            caller, amount = call
            with patch.object(Ending, "of_claim", (lambda *_: None) if crash else Ending.of_claim):  # It never says.
                result = shop.host.scoped(caller=caller).dispatch("refund", {"amount": amount}, idempotency_key=key)
            clock.ahead += 61 * crash
            code = result.error.code if result.error else "ok"
            seen.add(code)
            live = [request for request in self.requests if request.open and request.call[0] == caller]
            keyed = [request for request in live if key and key in request.keys]
            if any(request.call != call for request in keyed):
                assert "needs a new key" in result.text
                return
            fitting = [request for request in keyed if request.status in ("done", "unknown")]
            equal = [request for request in live if request.call == call]
            fitting += [request for request in equal if request.untold_until > clock.ahead]
            fitting += [request for request in equal if request.status != "done"]
            if not fitting:
                assert result.meta["approval"] not in [request.id for request in self.requests]
                self.requests.append(Expected(result.meta["approval"], call, key, amount, keys={key}))
                return
            request = fitting[0]
            request.keys.add(key)
            request.untold_until = min(request.untold_until, clock.ahead - 61 * crash + 600)
            if request.status == "approved":
                self.runs.append(request.amount)
                request.key, request.status = key or request.key, "unknown" if crash else "done"
                request.result = None if crash else result.value
            elif request.status == "pending":
                assert result.meta["approval"] == request.id
            elif request.result:
                assert result.value == request.result
            else:
                assert (
                    code
                    == {"denied": "not_approved", "unknown": "outcome_unknown", "done": "already_ran"}[request.status]
                )

        @precondition(lambda self: self.having("pending"))
        @rule(data=st.data(), edit=st.sampled_from([None, 90]))
        def approve(self, data, edit):
            request = data.draw(st.sampled_from(self.having("pending")))
            shop.queue.approve(request.id, by="bob", edits={"amount": edit} if edit else None)
            request.status, request.amount = "approved", edit or request.amount

        @precondition(lambda self: self.requests)
        @rule(data=st.data())
        def deny(self, data):
            request = data.draw(st.sampled_from(self.requests))
            if request.status == "pending":
                request.status = shop.queue.deny(request.id, by="bob").status
                return
            with pytest.raises(ToolhostError, match="not pending"):
                shop.queue.deny(request.id, by="bob")

        @precondition(lambda self: self.having("unknown"))
        @rule(data=st.data(), ran=st.booleans())
        def settle(self, data, ran):
            request = data.draw(st.sampled_from(self.having("unknown")))
            shop.queue.settle(request.id, ran=ran, by="bob")
            request.status, request.untold_until = ("done", clock.ahead + DAY) if ran else ("approved", -1)

        @precondition(lambda self: len(self.requests) > 1)
        @rule()
        def expire(self):
            clock.ahead += DAY
            for request in self.requests:
                request.open = request.status in ("done", "unknown")
                if request.status in ("pending", "approved"):
                    request.status = "expired"

        @invariant()
        def the_store_and_the_runs_agree_with_the_model(self):
            assert shop.runs == self.runs
            stored = [shop.queue.show(request.id).status for request in self.requests]
            assert stored == [request.status for request in self.requests]
            seen.update(stored)

    # Shrinking a failure against a real store would take minutes.
    quick = settings(max_examples=STORIES, phases=[Phase.generate], stateful_step_count=40)
    wanted = {"pending", "approved", "denied", "expired", "done", "unknown", "outcome_unknown"}
    for number in range(10):
        run_state_machine_as_test(seed(number)(Story), settings=quick)
        if seen >= wanted:
            break
    assert seen >= wanted


TROUBLES = ["timeout before the effect", "timeout after the effect", "nothing was sent", "connections dropped"]
LOST_COMMITS = [(number, took_effect) for number in range(3) for took_effect in (False, True)]
RELEASES = [("Pay it back.", "A1"), ("Return the money.", "A1"), ("Pay it back.", "B2")]


def test_money_is_safe_under_every_trouble(make_shop, store, eventually):
    world, stories, seen = SimpleNamespace(), count(), set()

    class Rules:
        @hookimpl
        def toolhost_before_call(self, call):
            return Ask("; ".join(world.reasons)) if world.reasons and call.tool == "refund" else None

    def deploy(description, default_order, timeout):
        async def refund(amount: int, call: Inject[Call], order: str = default_order):
            if world.trouble == "nothing was sent":
                raise ToolError("the bank was not reached", no_effect=True)
            if world.trouble != "timeout before the effect":
                world.effects.append(SimpleNamespace(call_id=call.id, got={"amount": amount, "order": order}))
            if world.trouble == "connections dropped":
                drop_connections(store)
            await asyncio.sleep(60 if timeout < 1 else 0)
            return call.id

        tools = [tool(refund, name=name, description=description, timeout=timeout) for name in ("refund", "credit")]
        return make_shop(*tools, settings={"store": store}, plugins=[Rules()])

    shops = {(release, timeout): deploy(*release, timeout) for release in RELEASES for timeout in (0.05, 30)}
    calls = st.tuples(st.sampled_from(["refund", "refund", "credit"]), st.sampled_from([150, 200]))

    class Story(RuleBasedStateMachine):
        def __init__(self):
            super().__init__()
            self.caller, self.release = f"caller{next(stories)}", RELEASES[0]
            self.made, self.decisions, self.unheard = [], {}, {}
            world.effects, world.reasons = [], []

        @property
        def queue(self):
            return shops[self.release, 30].queue

        def having(self, status):
            return self.queue.list(caller=self.caller, status=status)

        @rule(call=calls, key=st.sampled_from([None, "k", "l", "m"]), approved=st.booleans())
        def request(self, call, key, approved):
            key = key or ("n" if call[0] == "credit" else None)  # With no key and no approval, nothing is promised.
            self.made.append((call, key))
            self.send(call, key)
            if approved and self.having("pending"):
                self.approve(None)

        @precondition(lambda self: self.made)
        @rule(data=st.data(), keyless=st.booleans(), trouble=st.sampled_from([None, *TROUBLES]))
        def repeat(self, data, keyless, trouble):
            call, key = data.draw(st.sampled_from(self.made[-2:]))
            self.send(call, None if keyless and call[0] == "refund" else key, trouble)

        @precondition(lambda self: self.made)
        @rule(lost=st.sampled_from(LOST_COMMITS))
        def lose_a_connection(self, lost):
            with losing_a_commit(*lost):
                self.send(*self.made[-1])
            eventually(lambda: not self.having("running"))

        @precondition(lambda self: self.made)
        @rule()
        def lose_the_store(self):
            before = len(world.effects)
            with vanished(store):
                assert not self.dispatch(*self.made[-1]).ok
            assert len(world.effects) == before
            seen.add("vanished")

        @rule(edit=st.sampled_from([None, 90]))
        def approve(self, edit):
            for request in self.having("pending"):
                if not request.out_of_date:
                    self.queue.approve(request.id, by="bob", edits={"amount": edit} if edit else None)
                    shown = request.arguments | ({"amount": edit} if edit else {})
                    self.decisions[request.id] = SimpleNamespace(shown=shown, reason=request.reason or "")

        @rule()
        def settle_truthfully(self):
            for request in self.having("unknown"):
                ran = any(effect.call_id == request.call_id for effect in world.effects)
                seen.add(f"settled as {self.queue.settle(request.id, ran=ran, by='bob').status}")

        @rule(reasons=st.lists(st.sampled_from(["over 100", "chargeback open"]), unique=True))
        def change_the_reasons(self, reasons):
            world.reasons = reasons

        @rule(release=st.sampled_from(RELEASES))
        def redeploy(self, release):
            self.release = release

        def dispatch(self, call, key, trouble=None):
            world.trouble, (name, amount) = trouble, call
            host = shops[self.release, 0.05 if trouble and trouble.startswith("timeout") else 30].host
            return host.scoped(caller=self.caller).dispatch(name, {"amount": amount}, idempotency_key=key)

        def send(self, call, key, trouble=None):
            before = len(world.effects)
            result = self.dispatch(call, key, trouble)
            code = result.error.code if result.error else "ok"
            seen.add(code)
            for effect in world.effects[before:]:
                [request] = [each for each in self.queue.history(caller=self.caller) if each.call_id == result.call_id]
                effect.tool, effect.key, effect.ticket, effect.asked = call[0], key, request.id, world.reasons
                effect.is_retry = call in self.unheard
                effect.finished, effect.code = trouble != "timeout after the effect", code
                self.unheard[call] = effect
            if code in ("ok", "already_ran"):
                self.unheard.pop(call, None)
            elif earlier := [each for each in world.effects[:before] if key and each.key == key and each.finished]:
                assert "a new call needs a new key" in result.text, earlier

        def approved_effects(self):
            return [effect for effect in world.effects if effect.tool == "refund"]

        @invariant()
        def no_effect_happens_twice(self):
            assert set(Counter(effect.ticket for effect in world.effects).values()) <= {1}
            assert set(Counter(effect.key for effect in world.effects if effect.key).values()) <= {1}
            assert not any(effect.is_retry for effect in world.effects)

        @invariant()
        def none_happens_without_a_decision_on_all_that_was_asked(self):
            for effect in self.approved_effects():
                decision = self.decisions[effect.ticket]
                assert all(reason in decision.reason for reason in effect.asked)

        @invariant()
        def the_function_gets_what_the_approver_saw(self):
            for effect in self.approved_effects():
                assert effect.got == self.decisions[effect.ticket].shown

        @invariant()
        def no_finished_call_is_reported_as_failed(self):
            assert {effect.code for effect in world.effects if effect.finished} <= {"ok"}

        def teardown(self):
            seen.update("replaced" for request in self.having("expired") if request.note)

    quick = settings(max_examples=STORIES, phases=[Phase.generate], stateful_step_count=40)
    wanted = {"ok", "timeout", "busy", "tool_error", "outcome_unknown", "already_ran", "replaced", "vanished"}
    wanted |= {"settled as done", "settled as approved"}
    for number in range(20):
        run_state_machine_as_test(seed(number)(Story), settings=quick)
        if seen >= wanted:
            break
    assert seen >= wanted


@contextmanager
def losing_a_commit(number, took_effect):
    """Break the connection at one write, before its commit or after it."""
    writes, changing = count(), Requests.changing

    @contextmanager
    def breaking(*arguments, **options):
        is_lost = next(writes) == number
        with changing(*arguments, **options) as queries:
            yield queries
            if is_lost and not took_effect:
                raise StoreUnavailable("the connection was lost")
        if is_lost:
            raise StoreUnavailable("the connection was lost")

    with patch.object(Requests, "changing", breaking):
        yield


def drop_connections(store):
    if store.startswith("postgresql"):
        others = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        on_server(store, f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {others}")


@contextmanager
def vanished(store):
    """Take the store away, and restore it."""
    if store.startswith("postgresql"):
        schema = store.rpartition("%3D")[2]
        on_server(store, f"ALTER SCHEMA {schema} RENAME TO gone_{schema}; CREATE SCHEMA {schema}")
        yield
        on_server(store, f"DROP SCHEMA {schema}; ALTER SCHEMA gone_{schema} RENAME TO {schema}")
    else:
        moved = {file: file.rename(f"gone_{file.name}") for file in list(Path().glob("toolhost.db*"))}
        yield
        for file, away in moved.items():
            away.rename(file)


def on_server(url, statement):
    import psycopg

    with psycopg.connect(url, autocommit=True) as admin:
        admin.execute(statement)
