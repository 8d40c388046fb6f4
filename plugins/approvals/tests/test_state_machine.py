"""Random stories, against a model of what each call should answer."""

import os
from dataclasses import dataclass, field
from itertools import count
from unittest.mock import patch

import pytest
from hypothesis import Phase, seed, settings
from hypothesis import strategies as st
from hypothesis.stateful import RuleBasedStateMachine, invariant, precondition, rule, run_state_machine_as_test
from toolhost_approvals.calling.attempt import Attempt

from toolhost import ToolhostError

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
    old: bool = False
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
            with patch.object(Attempt, "close", (lambda *_: None) if crash else Attempt.close):  # It never says.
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
            fitting += [request for request in live if request.call == call and request.status != "done"]
            if not fitting:
                assert result.meta["approval"] not in [request.id for request in self.requests]
                self.requests.append(Expected(result.meta["approval"], call, key, amount, keys={key}))
                return
            request = fitting[0]
            request.keys.add(key)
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
            request.status = "done" if ran else "expired" if request.old else "approved"
            request.open = request.status != "expired"

        @precondition(lambda self: len(self.requests) > 1)
        @rule()
        def expire(self):
            clock.ahead += DAY
            for request in self.requests:
                request.old = True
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
