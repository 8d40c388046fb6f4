"""`handle` and `ahandle` outlast a handler that fails."""

import asyncio

import pytest

from toolhost import tool
from toolhost_approvals import Approvals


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

    decisions = queue.decisions("desk", wait=2)
    if sync:
        decisions.handle(handler)
    else:
        asyncio.run(decisions.ahandle(lambda request: asyncio.to_thread(handler, request)))
    assert sorted(seen) == [1, 1, 2]
    assert "the mail server is down" in caplog.text
