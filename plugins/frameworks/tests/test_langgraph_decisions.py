"""LangGraph threads that wait for the real approvals queue, and go on when it has decided."""

import time
from itertools import count

import pytest

from toolhost import ConfigError, ToolhostError
from toolhost_approvals import Approvals, Waiters


class Desk:
    def __init__(self, framework, host):
        from langgraph.checkpoint.memory import InMemorySaver

        self.framework, self.host, self.queue, self.saver = framework, host, Approvals(host), InMemorySaver()

    def ask(self, *amounts, thread="t"):
        graph = self.framework.graph(self.host, [("refund", {"amount": each}) for each in amounts], self.saver)
        return graph.invoke({"messages": ["Hi"]}, {"configurable": {"thread_id": thread}}, context={"user": "alice"})

    def approve(self, amount):
        [request] = [each for each in self.queue.list() if each.arguments["amount"] == amount]
        return self.queue.approve(request.id, by="bob")

    def go_on(self, request, user="alice"):
        """Give what the model was told in each thread that ended."""
        from toolhost_frameworks.langchain import aresume_after, resume_after

        graph, options = self.framework.graph(self.host, (), self.saver), {"host": self.host, "context": {"user": user}}
        states = self.framework.wait(resume_after, aresume_after, graph, request, **options)
        return [[message.text for message in state["messages"] if message.type == "tool"] for state in states]


pytestmark = pytest.mark.parametrize(
    "framework", ["create_agent-sync", "create_agent-async", "tool_node-sync", "tool_node-async"], indirect=True
)
FIVE, SIX = '{"refunded":5}', '{"refunded":6}'


@pytest.fixture
def desk(framework, shop):
    return Desk(framework, shop.open(queue="approver"))


def test_a_decision_may_come_twice(desk, shop):
    desk.ask(5)
    request = desk.approve(5)
    assert [desk.go_on(request) for _ in range(2)] == [[[FIVE]]] * 2
    assert shop.ran == [5]


def test_the_session_is_the_thread(desk):
    desk.ask(5, thread=7)
    assert desk.approve(5).session == "7"


def test_a_thread_with_a_session_of_the_programs_is_found(framework, shop):
    desk = Desk(framework, shop.open(queue="approver").scoped(session="chat-7"))
    desk.ask(5)
    assert desk.go_on(desk.approve(5)) == [[FIVE]]


@pytest.mark.parametrize("order", [(5, 6), (6, 5)])
def test_a_thread_ends_with_its_last_decision(desk, order):
    desk.ask(5, 6)
    assert [desk.go_on(desk.approve(amount)) for amount in order] == [[], [[FIVE, SIX]]]


def test_a_decision_that_comes_before_the_pause_is_not_lost(desk, shop, monkeypatch):
    add = Waiters.add
    monkeypatch.setattr(Waiters, "add", lambda self, ticket, name: desk.approve(5) and add(self, ticket, name))
    assert "__interrupt__" not in desk.ask(5)
    assert shop.ran == [5]


def test_an_expiry_ends_the_thread(framework, shop):
    desk = Desk(framework, shop.open(queue="approver", settings={"expire_after": 1}))
    desk.ask(5)
    time.sleep(1)
    [request] = desk.queue.decisions("desk", wait=0)
    [[told]] = desk.go_on(request)
    assert "expired" in told
    assert desk.queue.list() == []


def test_another_callers_context_runs_nothing(desk, shop):
    desk.ask(5)
    request = desk.approve(5)
    with pytest.raises(ConfigError, match="paused for the caller 'alice'"):
        desk.go_on(request, user="bob")
    assert shop.ran == []
    assert desk.go_on(request) == [[FIVE]]


def test_only_one_goes_on_with_a_thread(desk, shop):
    desk.ask(5)
    lease = Waiters(desk.host, "langgraph").lease("t")
    with pytest.raises(ToolhostError, match="going on elsewhere"):
        desk.go_on(desk.approve(5))
    lease.release()
    assert shop.ran == []


def test_a_resume_is_finished_wherever_it_died(desk, shop, monkeypatch):
    def dying(write, writes, last):
        def write_unless_dead(*arguments, **options):
            if next(writes) >= last:
                raise OSError("the process has died")
            return write(*arguments, **options)

        return write_unless_dead

    for last in count():
        desk.ask(last + 1, thread=f"t{last}")
        request, writes = desk.approve(last + 1), count()
        with monkeypatch.context() as patch:
            for name in ("put", "put_writes"):
                patch.setattr(desk.saver, name, dying(getattr(desk.saver, name), writes, last))
            try:
                desk.go_on(request)
                break
            except OSError:
                pass
        assert desk.go_on(request) == [[f'{{"refunded":{last + 1}}}']]
    assert last > 5
    assert shop.ran == list(range(1, last + 2))
