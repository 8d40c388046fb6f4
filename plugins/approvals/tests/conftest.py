from pathlib import Path
from types import SimpleNamespace

import pytest

from toolhost import tool
from toolhost_approvals import Approvals
from toolhost_approvals.store import record


@pytest.fixture(autouse=True)
def no_shared_key(monkeypatch):
    monkeypatch.delenv("TOOLHOST_APPROVAL_KEY", raising=False)


@pytest.fixture(params=["sqlite", "postgres"])
def store(request):
    return request.getfixturevalue("postgres") if request.param == "postgres" else str(Path("toolhost.db").absolute())


@pytest.fixture
def clock(monkeypatch):
    """Add to `clock.ahead` to let time pass."""
    clock, real = SimpleNamespace(ahead=0), record.time
    monkeypatch.setattr(record, "time", lambda: real() + clock.ahead)
    return clock


@pytest.fixture
def make_shop(make_host):
    """A host with `refund`, which needs approval, and `credit`, which does not. Both add to `runs`."""

    def make(*tools, settings=None, **options):
        runs = []

        @tool
        def refund(amount: float, order: str = "A1") -> dict:
            """Pay an order back."""
            runs.append(amount)
            return {"refunded": amount, "run": len(runs)}

        offered = {each.name: each for each in [refund, refund.replace(name="credit"), *tools]}
        options = {"approver": "approvals", "auto_approve": ["credit"], "log": "tool_calls.log", **options}
        settings = {"store": "toolhost.db"} | (settings or {})  # The command line finds it there too.
        host = make_host(offered.values(), plugin="approvals", settings=settings, **options)
        alice, queue = host.scoped(caller="alice"), Approvals(host)

        def ask(arguments, tool="refund", **more):
            return alice.dispatch(tool, arguments, **more).meta["approval"]

        def approved(arguments, tool="refund", edits=None, **more):
            return queue.approve(ask(arguments, tool, **more), by="bob", edits=edits).id

        return SimpleNamespace(host=host, alice=alice, queue=queue, runs=runs, ask=ask, approved=approved)

    return make


@pytest.fixture
def shop(make_shop, store):
    return make_shop(settings={"store": store})
