"""`handle` and `ahandle` outlast a handler that fails."""

import asyncio

import pytest

from toolhost import ConfigError, tool
from toolhost_approvals import Approvals
from toolhost_approvals.announcing import feed


@pytest.fixture(autouse=True)
def short_pauses(monkeypatch):
    monkeypatch.setattr(feed, "_LONGEST_PAUSE_SECONDS", 0.1)
    monkeypatch.setattr("toolhost_approvals.announcing.decisions._LOOK_EVERY_SECONDS", 0.05)


@tool
def pay(amount: int) -> None:
    """Pay."""


@pytest.mark.parametrize("sync", [True, False])
def test_a_decision_whose_handler_failed_comes_again_behind_the_others(make_host, caplog, sync):
    host, seen = make_host([pay], plugin="approvals", approver="approvals"), []
    queue = Approvals(host)
    for amount in (1, 2):
        queue.approve(host.dispatch("pay", {"amount": amount}).meta["approval"], by="bob")

    def handler(request):
        seen.append(request.arguments["amount"])
        if len(seen) == 1:
            raise ConnectionError("the mail server is down")

    decisions = queue.decisions("desk", wait=0.5)
    if sync:
        decisions.handle(handler)
    else:
        asyncio.run(decisions.ahandle(lambda request: asyncio.to_thread(handler, request)))
    assert sorted(seen) == [1, 1, 2]
    assert "the mail server is down" in caplog.text


@pytest.fixture
def decisions(make_host):
    host = make_host([pay], plugin="approvals", approver="approvals")
    queue = Approvals(host)
    queue.approve(host.dispatch("pay", {"amount": 1}).meta["approval"], by="bob")
    return lambda wait: queue.decisions("desk", wait=wait)


async def awaits(request):
    pass


async def forgets_to_await(request):
    return awaits(request)


def yields(request):
    yield


async def yields_async(request):
    yield


@pytest.mark.parametrize("handler", [awaits, lambda request: awaits(request), yields, yields_async])
def test_a_handler_that_never_starts_uses_up_no_decision(decisions, handler):
    with pytest.raises(ConfigError, match="the handler"):
        decisions(0).handle(handler)
    assert next(iter(decisions(10))).arguments == {"amount": 1}


@pytest.mark.parametrize("handler", [forgets_to_await, yields, yields_async])
def test_an_async_handler_that_never_starts_uses_up_no_decision(decisions, handler):
    with pytest.raises(ConfigError, match="the handler"):
        asyncio.run(decisions(0).ahandle(handler))
    assert next(iter(decisions(10))).arguments == {"amount": 1}


def test_ahandle_takes_a_plain_function(decisions, caplog):
    seen = []
    asyncio.run(decisions(0).ahandle(seen.append))
    assert len(seen) == 1
    assert "not handled" not in caplog.text
