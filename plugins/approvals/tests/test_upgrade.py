"""Stores that release aa76094 wrote, with what its `history` gave for each."""

import json
import shutil
import sqlite3
import time
from contextlib import closing
from datetime import datetime
from pathlib import Path

import pytest

from toolhost import Host, ToolhostError
from toolhost_approvals import Approvals
from toolhost_approvals.request import as_json

RELEASED = Path(__file__).with_name("aa76094")


@pytest.fixture(params=["beside the log", "beside the log, to postgres", "named file", "postgres"])
def old(request, make_shop, clock):
    """A shop on an old store, a minute after that was written."""
    kind, store = "sqlite", None
    if request.param == "postgres":
        import psycopg

        kind, store = "postgres", request.getfixturevalue("postgres")
        with psycopg.connect(store) as db:
            db.execute((RELEASED / "postgres.sql").read_text(encoding="utf-8"))
    else:
        Path("logs").mkdir()
        shutil.copy(RELEASED / "approvals.sqlite", "logs/approvals.db")
        store = "logs/approvals.db" if request.param == "named file" else None
    shop = make_shop(settings={"store": store}, log="logs/calls.log")
    if request.param.endswith("to postgres"):
        shop.host.settings("store")["url"] = request.getfixturevalue("postgres")
    shop.written = json.loads((RELEASED / f"{kind}.json").read_text(encoding="utf-8"))
    clock.ahead = datetime.fromisoformat(shop.written[0]["requested_at"]).timestamp() + 60 - time.time()
    return shop


def test_every_request_reads_as_it_did(old):
    read = [as_json(request) for request in old.queue.history()]
    assert [{name: request[name] for name in old.written[0]} for request in read] == old.written


def test_a_used_key_gets_its_result(old):
    assert old.alice.dispatch("refund", {"amount": 4}, idempotency_key="ran").value == {"refunded": 4, "run": 0}
    assert old.alice.dispatch("credit", {"amount": 5}, idempotency_key="keyed").value == {"refunded": 5, "run": 0}
    assert old.runs == []


def test_a_waiting_request_keeps_its_ticket(old):
    assert old.ask({"amount": 1}) == old.written[0]["id"]


def test_a_denial_holds(old):
    assert "Слишком много" in old.alice.dispatch("refund", {"amount": 3}).text


def test_an_approval_runs_once_with_its_edit(old):
    for _ in range(2):
        assert old.alice.dispatch("refund", {"amount": 2}, idempotency_key="approved").ok
    assert old.runs == [20]


def test_the_decisions_that_still_hold_reach_a_consumer(old):
    decided = {request.id: request.status for request in old.queue.decisions("desk", wait=0)}
    assert decided == {old.written[1]["id"]: "approved", old.written[2]["id"]: "denied"}


def test_old_requests_can_be_filtered(old):
    assert [request.id for request in old.queue.history(tool="refund", text="МНОГО")] == [old.written[2]["id"]]


@pytest.fixture
def moved():
    shutil.copy(RELEASED / "approvals.sqlite", "approvals.db")
    assert len(Approvals(Host.from_plugins()).history()) == 6


def test_the_old_file_may_be_deleted_once_it_was_found(moved):
    Path("approvals.db").unlink()
    assert len(Approvals(Host.from_plugins()).history()) == 6


def test_the_old_file_is_marked_so_that_its_own_release_refuses_it(moved):
    with closing(sqlite3.connect("approvals.db")) as db:
        assert db.execute("SELECT max(version) FROM toolhost_approvals_format").fetchall() != [(1,)]


@pytest.mark.parametrize("config", ["log = '../calls.log'", "[plugins.approvals]\nstore = '../approvals.db'"])
def test_another_project_that_used_the_old_file_is_told_where_it_went(moved, write, config):
    with pytest.raises(ToolhostError, match=r"have moved to .*toolhost\.db"):
        Approvals(Host.from_plugins(write("other/toolhost.toml", config))).history()


def test_a_damaged_old_file_is_not_passed_over(write):
    write("approvals.db", "This is not a database. " * 20)
    with pytest.raises(ToolhostError, match="can't move the requests"):
        Approvals(Host.from_plugins()).history()
