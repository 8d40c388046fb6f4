"""Where the store is, what it holds, and what happens without it."""

import os
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from toolhost import ConfigError, Host, ToolhostError, tool
from toolhost_approvals import Approvals
from toolhost_approvals.store.tables import TABLES
from toolhost_store import Store

BIG = {"amount": 150}
DAY = 24 * 3600


def test_only_a_call_that_needs_the_store_makes_one(make_shop):
    shop = make_shop()
    assert shop.queue.list() == []
    shop.alice.dispatch("credit", BIG)
    assert not Path("toolhost.db").exists()
    shop.ask(BIG)
    assert Path("toolhost.db").exists()


@pytest.fixture
def pay_once(write):
    write("toolhost.toml", "require = ['approvals']\nauto_approve = ['pay']\nlog = 'logs/calls.log'")
    runs = []

    def pay_once():
        with Host.from_plugins(tools=[tool(lambda: runs.append(1), name="pay")]) as host:
            return host.dispatch("pay", idempotency_key="k"), len(runs)

    return pay_once


def test_the_store_does_not_follow_the_log(pay_once, monkeypatch):
    first, _ = pay_once()
    shutil.rmtree("logs")
    monkeypatch.setenv("TOOLHOST_LOG", "elsewhere/calls.log")
    again, runs = pay_once()
    assert (again.meta["repeat_of"], runs) == (first.call_id, 1)


def test_a_key_does_not_run_again_when_the_store_has_vanished(pay_once, caplog):
    pay_once()
    for file in Path().glob("toolhost.db*"):
        file.unlink()
    again, runs = pay_once()
    assert (again.ok, runs) == (False, 1)
    assert "has vanished" in caplog.text


def test_a_reload_follows_the_stores_url(write):
    write("toolhost.toml", "approver = 'approvals'")
    with Host.from_plugins(tools=[tool(lambda: 1, name="pay")]) as host:
        host.dispatch("pay")
        write("toolhost.toml", "approver = 'approvals'\n[plugins.store]\nurl = 'other.db'")
        host.reload()
        ticket = host.dispatch("pay").meta["approval"]
    with Host.from_plugins() as restarted:
        assert [request.id for request in Approvals(restarted).list()] == [ticket]


def test_unconfigured_it_imports_nothing_and_has_no_hook():
    code = (
        "import sys, toolhost; toolhost.Host.from_plugins().dispatch('none', idempotency_key='k');"
        "print(*(name for name in sys.modules if name.startswith('toolhost_approvals')))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["toolhost_approvals"]


def test_any_text_is_kept_as_it_is(shop):
    odd = "'); DROP TABLE x; -- ? %s \0 Ж \u202e"
    ticket = (
        shop.host.scoped(caller=odd).dispatch("refund", {**BIG, "order": odd}, idempotency_key=odd).meta["approval"]
    )
    request = shop.queue.deny(ticket, by="bob", reason=odd)
    assert shop.queue.history() == [request]
    assert request.arguments["order"] == odd
    with pytest.raises(ToolhostError, match="there is no request"):
        shop.queue.show(odd)


def test_what_ended_long_ago_is_pruned_and_an_unknown_outcome_never_is(make_shop, store, clock, release):
    hang = tool(lambda: release.wait(60), name="hang", timeout=0.05)
    shop = make_shop(hang, settings={"store": store})
    shop.ask(BIG, idempotency_key="waited")
    shop.alice.dispatch("credit", BIG, idempotency_key="old")
    shop.queue.run(shop.approved({}, "hang", idempotency_key="hung"))
    clock.ahead += 29 * DAY
    shop.alice.dispatch("credit", BIG, idempotency_key="recent")
    clock.ahead += 3 * DAY
    make_shop(settings={"store": store}).ask(BIG)
    assert [request.status for request in shop.queue.history()] == ["unknown", "done", "pending"]
    with Store(shop.host, TABLES).reading() as transaction:
        assert transaction.execute("SELECT count(*) FROM toolhost_approvals_keys") == [(1,)]


def test_a_later_format_is_refused(make_shop):
    shop = make_shop()
    shop.approved(BIG)
    with closing(sqlite3.connect("toolhost.db")) as db, db:
        db.execute("UPDATE toolhost_approvals_format SET version = 99")
    assert not shop.alice.dispatch("refund", BIG).ok
    with pytest.raises(ToolhostError, match="format 99"):
        shop.queue.list()


@pytest.mark.parametrize(
    ("place", "codes"),
    [("text.db", ["not_approved", "denied"]), ("postgresql://app:s3cr3t-word@/db?host={folder}", ["busy", "busy"])],
)
def test_without_the_store_nothing_that_needs_it_runs(make_shop, write, tmp_path, caplog, place, codes):
    write("text.db", "This is not a database. " * 20)
    shop = make_shop(settings={"store": place.format(folder=tmp_path)})
    results = [shop.alice.dispatch("refund", BIG), shop.alice.dispatch("credit", BIG, idempotency_key="k")]
    assert [result.error.code for result in results] == codes
    assert shop.runs == []
    assert shop.alice.dispatch("credit", BIG).ok
    assert "can't use the store" in caplog.text
    assert "s3cr3t" not in caplog.text + Path("tool_calls.log").read_text()


def test_a_store_that_fails_after_the_run_costs_no_result(make_shop, clock):
    @tool
    def credit():
        Path("toolhost.db").rename("aside.db")
        Path("toolhost.db").mkdir()
        return "paid"

    shop = make_shop(credit)
    assert shop.alice.dispatch("credit", idempotency_key="k").value == "paid"
    Path("toolhost.db").rmdir()
    Path("aside.db").rename("toolhost.db")
    clock.ahead += 61
    assert shop.alice.dispatch("credit", idempotency_key="k").error.code == "outcome_unknown"


def test_a_dropped_connection_is_replaced(make_shop, postgres):
    import psycopg

    shop = make_shop(settings={"store": postgres})
    ticket = shop.ask(BIG)
    with psycopg.connect(postgres) as db:
        ours = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        assert db.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}").fetchall()
    assert shop.ask(BIG) == ticket


@pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
def test_a_forked_worker_and_its_parent_share_the_store(shop):
    ticket = shop.approved(BIG)
    if (child := os.fork()) == 0:
        os._exit(0 if shop.alice.dispatch("refund", BIG).ok else 1)
    assert os.waitpid(child, 0)[1] == 0
    assert shop.ask(BIG) != ticket


# These only build a host, which connects to nothing.
@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('store = "${MISSING_URL}"', "the environment variable MISSING_URL is not set"),
        ('store = "${URL-approvals.db}"', "write a variable as"),
        ('store = "$URL"', "write a variable as"),
        ('store = "mysql://app:s3cr3t@localhost/db"', "must be a file's path"),
        ('store = "host=localhost password=s3cr3t"', "must be a file's path"),
        ('store = "postgresql://app:x@s3cr3t@localhost/db"', "write @ as %40"),
        ('store = "postgresql://app:s3cr3t/x@localhost/db"', "write @ as %40"),
        ('store = "postgresql://app:s3cr3t%@localhost/db"', "write @ as %40"),
        ('store = "postgresql://app:s3cr3t@db.invalid/db"', "only found"),
        ('store = "postgresql://localhost/db?host=db.invalid"', "only found"),
        ('store = "postgresql://localhost,db.invalid/db"', "only found"),
        ('store = "postgresql:///db?service=other"', "only found"),
        ('webhook = "https://hooks.invalid/s3cr3t"', "only found"),
        ('webhook = "http://s3cr3t@localhost/"', "must be an http"),
        ('webhook = "localhost/s3cr3t"', "must be an http"),
        ('webhook = "http://[::1].example.invalid/"', "must be an http"),
        ('webhook = "http://example.invalid[::1]/"', "must be an http"),
        ('webhook = "http://[::1%25.example.invalid]/"', "must be an http"),
        ('webhook = "http://localhost"\nwebhook_secret = "s3cr3t"', "openssl rand"),
        ('webhook = "http://localhost"\nwebhook_secret = "whsec_s3cr3t is not base64, though long"', "openssl rand"),
        ('webhook = "http://localhost"\nconsole_url = "console"', "the console's address"),
        ('webhook_secret = "s3cr3t"', "set webhook"),
        ("approvers = []", "approvers"),
        ("wiat = 3", "did you mean wait"),
    ],
)
def test_a_wrong_setting_names_its_cause_and_no_password(write, line, problem):
    write("toolhost.toml", f"[plugins.approvals]\n{line}")
    with pytest.raises(ConfigError, match=problem) as raised:
        Host.from_plugins()
    assert "s3cr3t" not in str(raised.value)


def test_a_named_file_may_point_anywhere(write, monkeypatch):
    monkeypatch.setenv("APPROVALS_URL", "postgresql://db.invalid/db")
    file = write("toolhost.toml", '[plugins.approvals]\nstore = "${APPROVALS_URL}"\nwebhook = "https://hooks.invalid"')
    with Host.from_plugins(file) as host:
        assert host.settings("approvals").explicit
