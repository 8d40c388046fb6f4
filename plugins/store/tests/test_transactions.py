"""Transactions, migrations, leases and forks, on both databases."""

import gc
import os
import sqlite3
import subprocess
import sys
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, closing
from pathlib import Path

import pytest

from toolhost import ConfigError
from toolhost_store import StoreError, StoreUnavailable, Tables, lease, sqlite, sqlite_connections

FIRST = ["CREATE TABLE toolhost_notes (text TEXT NOT NULL)"]
forks = pytest.mark.filterwarnings("ignore:.*fork.*:DeprecationWarning")
on_postgres = pytest.mark.parametrize("url", ["postgres"], indirect=True)


def in_a_fork(work):
    if (child := os.fork()) == 0:
        try:
            work()
            os._exit(0)
        finally:
            os._exit(1)
    return child


def test_a_transaction_that_raises_changes_nothing(notes, url):
    store = notes()
    with pytest.raises(KeyError), store.writing("all") as transaction:
        transaction.execute("INSERT INTO toolhost_notes VALUES ('100%')")
        raise KeyError
    store.add("b")
    assert store.all() == ["b"]


def add_next(store, locks=("all",)):
    with store.writing(*locks) as transaction:
        [(count,)] = transaction.execute("SELECT count(*) FROM toolhost_notes")
        transaction.execute("INSERT INTO toolhost_notes VALUES (?)", [f"{count:03}"])


def test_writers_with_one_lock_take_turns(notes, url):
    with ThreadPoolExecutor(16) as threads:
        list(threads.map(add_next, [notes(), notes()] * 50))
    assert notes().all() == [f"{number:03}" for number in range(100)]


def test_writers_that_share_any_lock_take_turns(notes, url):
    store = notes()
    with ThreadPoolExecutor(6) as threads:
        list(threads.map(lambda locks: add_next(store, locks), ["ab", "ba", "bc", "ca"] * 15))
    assert store.all() == [f"{number:03}" for number in range(60)]


def test_a_file_is_synced_unless_the_transaction_says_otherwise(notes):
    store, wanted, found = notes(), [True, False, False, True, True], []
    for synced in wanted:
        with store.writing("all", synced=synced) as transaction:
            found.append(transaction.execute("PRAGMA synchronous") == [(2,)])
    assert found == wanted


def test_a_reader_does_not_wait_for_a_writer(notes, url):
    store = notes()
    with store.writing("all") as transaction:
        transaction.execute("INSERT INTO toolhost_notes VALUES ('a')")
        assert store.all() == []


def test_a_writer_does_not_wait_for_readers(notes, url):
    store = notes()
    store.add("a")
    with store.reading(), store.reading(), store.reading(), store.reading():
        store.add("b")
    assert store.all() == ["a", "b"]


def test_a_migration_runs_once(notes, url):
    notes().add("a")
    second = [lambda transaction: transaction.execute("UPDATE toolhost_notes SET text = text || '!'")]
    assert [notes(None, FIRST, second).all() for _ in range(2)] == [["a!"], ["a!"]]


def test_a_migration_that_fails_changes_nothing(notes, url):
    notes().add("a")
    with pytest.raises(StoreError):
        notes(None, FIRST, ["DELETE FROM toolhost_notes", "NOT SQL"]).all()
    assert notes().all() == ["a"]


def test_a_running_process_refuses_what_a_later_release_has_migrated(notes, url):
    running = notes()
    running.add("a")
    notes(None, FIRST, []).all()
    with pytest.raises(StoreError, match="have format 2"):
        running.add("b")


def test_a_name_that_is_no_sql_name_is_refused():
    with pytest.raises(ConfigError, match="such as my_plugin"):
        Tables("my-plugin", [])


def test_a_locked_file_is_unavailable_until_it_is_free(notes, monkeypatch):
    monkeypatch.setattr(sqlite, "TIMEOUT_SECONDS", 0.05)
    store = notes()
    store.add("a")
    with closing(sqlite3.connect("toolhost.db")) as other:
        other.execute("BEGIN IMMEDIATE")
        with pytest.raises(StoreUnavailable, match=r"toolhost\.db: database is locked"):
            store.add("b")
    store.add("c")
    assert store.all() == ["a", "c"]


def test_nothing_is_lost_after_the_process_has_read_the_file_itself(notes):
    def count_elsewhere():
        code = "import sqlite3; db = sqlite3.connect('toolhost.db'); print(*db.execute(%r).fetchone()); db.close()"
        return int(subprocess.check_output([sys.executable, "-c", code % "SELECT count(*) FROM toolhost_notes"]))

    store = notes()
    store.add("a")
    Path("toolhost.db").read_bytes()  # Closing it drops this process's lock, so the next process deletes the WAL.
    assert count_elsewhere() == 1
    store.add("b")
    assert count_elsewhere() == 2


def test_a_server_that_is_away_is_unavailable(notes, write, tmp_path):
    write("toolhost.toml", f"[plugins.store]\nurl = 'postgresql://app:s3cr3t@/db?host={tmp_path}'")
    with pytest.raises(StoreUnavailable, match="on PostgreSQL: connection") as raised:
        notes().all()
    assert "s3cr3t" not in str(raised.value)


def drop_connections(url):
    import psycopg

    with psycopg.connect(url) as db:
        ours = "application_name = current_setting('application_name') AND pid <> pg_backend_pid()"
        assert db.execute(f"SELECT pg_terminate_backend(pid, 5000) FROM pg_stat_activity WHERE {ours}").fetchall()


@on_postgres
def test_a_connection_that_drops_in_a_transaction_is_replaced(notes, url):
    store = notes()
    with pytest.raises(StoreUnavailable), store.writing("all"):
        drop_connections(url)
    store.add("a")
    assert store.all() == ["a"]


@on_postgres
def test_a_listener_is_woken_even_after_its_connection_dropped(notes, url):
    store = notes()
    with closing(store.listen("news")) as listener, ThreadPoolExecutor(1) as thread:
        listener.wait(0)
        drop_connections(url)
        listener.wait(0.01)
        listener.wait(0)
        waiting = thread.submit(listener.wait, 30)
        with store.writing("all") as transaction:
            transaction.notify("news")
        assert waiting.result(15) is None


@forks
def test_forked_workers_outlive_their_parents_connections(notes, url):
    store = notes()
    store.add("parent")
    children = [in_a_fork(lambda: [store.add("child") for _ in range(30)]) for _ in range(3)]
    store.add("parent")
    store = None
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
    assert notes().all() == ["child"] * 90 + ["parent"] * 2


@forks
def test_a_fork_while_other_threads_write(notes, url):
    store = notes()
    store.add("a")
    with ThreadPoolExecutor(3) as threads:
        written = threads.map(store.add, "a" * 100)
        children = [in_a_fork(lambda: store.add("a")) for _ in range(3)]
        list(written)
    assert [os.waitpid(child, 0)[1] for child in children] == [0, 0, 0]
    assert len(store.all()) == 104


@forks
@pytest.mark.parametrize("work", ["dropping a store", "reading one that is not there"])
def test_a_fork_waits_until_no_thread_is_inside_sqlite(notes, monkeypatch, work):
    entered, left, kept = threading.Event(), threading.Event(), [notes()]

    def linger():
        entered.set()
        time.sleep(0.2)
        left.set()

    def read():
        with kept[0].reading():
            linger()

    def drop():
        kept[0].add("a")
        monkeypatch.setattr(sqlite_connections._Connection, "close", close_slowly)
        kept.clear()
        gc.collect()

    def close_slowly(connection):
        if threading.current_thread() is thread:
            linger()
        sqlite3.Connection.close(connection)

    thread = threading.Thread(target=drop if work == "dropping a store" else read)
    thread.start()
    assert entered.wait(20)
    child = in_a_fork(lambda: left.is_set() or 1 / 0)
    thread.join()
    assert os.waitpid(child, 0)[1] == 0


@forks
def test_a_store_that_is_made_during_a_fork_waits_for_it(notes, monkeypatch):
    kept, made, forker = notes(), [], threading.current_thread()
    thread = threading.Thread(target=lambda: made.append(sqlite.SQLite(Path("other.db"))))
    close_and_hold = sqlite_connections.Connections.close_and_hold

    def make_another_first(connections):
        if threading.current_thread() is forker and not thread.ident:
            thread.start()
            thread.join(0.2)
        close_and_hold(connections)

    kept.add("a")
    monkeypatch.setattr(sqlite_connections.Connections, "close_and_hold", make_another_first)
    child = in_a_fork(lambda: made and 1 / 0)
    thread.join()
    assert (os.waitpid(child, 0)[1], len(made)) == (0, 1)


def test_readers_of_stores_that_are_not_there_wait_for_nobody(notes):
    with ExitStack() as stack:
        transactions = [stack.enter_context(notes().reading()) for _ in range(10)]
        assert [each.execute("SELECT * FROM toolhost_notes") for each in transactions] == [[]] * 10


def test_a_lease_has_one_holder_at_a_time(notes, url):
    with ThreadPoolExecutor(8) as threads:
        [held] = filter(None, threads.map(lambda store: store.lease("job"), [notes() for _ in range(8)]))
    assert notes().lease("other job")
    held.release()
    assert notes().lease("job")


@forks
def test_the_lease_of_a_dead_process_is_free_at_once(notes, url):
    store = notes()
    assert os.waitpid(in_a_fork(lambda: store.lease("job") or 1 / 0), 0)[1] == 0
    assert store.lease("job")


def test_a_lease_that_was_not_renewed_is_taken_over(notes, url, monkeypatch):
    store = notes()
    first = store.lease("job")
    monkeypatch.setattr(lease, "time", lambda: time.time() + 31)
    second = store.lease("job")
    first.release()
    with store.writing("all") as transaction:
        assert [each.is_held(transaction) for each in (first, second)] == [False, True]


def test_a_lease_is_renewed(notes, url, monkeypatch):
    def held_until():
        with store.reading() as transaction:
            return transaction.execute("SELECT held_until FROM toolhost_store_leases")[0][0]

    monkeypatch.setattr(lease, "_RENEW_SECONDS", 0.01)
    store = notes()
    held = store.lease("job")
    first, give_up = held_until(), time.monotonic() + 20
    while held_until() == first and time.monotonic() < give_up:
        time.sleep(0.01)
    assert held_until() > first
    held.release()
