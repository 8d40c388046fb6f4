"""A keyed write beside two bare synced SQLite commits: uv run python benchmarks/keyed_write.py [STORED_CALLS]

A host with a new SQLite store, one with STORED_CALLS in it, and a bare connection take turns for 30 rounds of 100
calls. Each write has a new key, and a repeat of each round's last one is checked. Both bare commits are synced to the
disk; toolhost syncs only its claim. `stores.py` times PostgreSQL.

The figures are medians of wall time, since a commit mostly waits for the disk. TMPDIR chooses the disk; a million calls
take 2 GB.
"""

import os
import sqlite3
import sys
import tempfile
import time
from contextlib import closing
from itertools import count
from pathlib import Path

from measure import HEADER, Row, interleaved

from toolhost import Host, tool

CALLS, ROUNDS = 100, 30
TARGET = 4


@tool
def refund(order: str, amount: int) -> dict:
    """Pay an order back."""
    return {"order": order, "refunded": amount}


def open_host(folder):
    """Build a host with no configuration, whose store is in a folder of its own."""
    folder.mkdir()
    os.chdir(folder)
    return Host([refund], auto_approve=["refund"])


def keyed_writes(host):
    """Make a contender that gives the seconds of one write with a new key."""
    view, numbers = host.scoped(caller="alice"), count()

    def batch():
        began = time.perf_counter()
        for _ in range(CALLS):
            number = next(numbers)
            result = view.dispatch("refund", {"order": "A1", "amount": number}, idempotency_key=f"key-{number}")
            assert result.value["refunded"] == number
        seconds = time.perf_counter() - began
        again = view.dispatch("refund", {"order": "A1", "amount": number}, idempotency_key=f"key-{number}")
        assert again.meta["repeat_of"] == result.call_id
        return seconds / CALLS

    return batch


def bare_commits(db):
    """Make a contender that does a synced insert and a synced update, with nothing around them."""
    db.execute("PRAGMA journal_mode = WAL")
    db.execute("PRAGMA synchronous = FULL")
    db.execute("CREATE TABLE calls (key TEXT PRIMARY KEY, result TEXT)")

    def batch():
        began = time.perf_counter()
        for _ in range(CALLS):
            key = os.urandom(16).hex()
            db.execute("INSERT INTO calls VALUES (?, NULL)", [key])
            db.execute("UPDATE calls SET result = ? WHERE key = ?", ['{"order": "A1", "refunded": 5}', key])
        return (time.perf_counter() - began) / CALLS

    return batch


def fill(path, calls):
    """Copy a stored call many times, with ids, digests and keys of its own, as the last day's calls."""
    with closing(sqlite3.connect(path)) as db:
        db.execute("PRAGMA cache_size = -600000")
        db.execute(
            """WITH RECURSIVE numbers(n) AS (SELECT 1 UNION ALL SELECT n + 1 FROM numbers WHERE n < :calls)
            INSERT INTO toolhost_approvals
                (id, status, caller_digest, call_digest, first_key,
                requested_at, open_until, record, result, tool, search)
            SELECT lower(hex(randomblob(8))), status, caller_digest,
                lower(hex(randomblob(32))), lower(hex(randomblob(32))),
                requested_at - 86400.0 * (:calls - n) / :calls, open_until - 86400.0 * (:calls - n) / :calls,
                record, result, tool, search
            FROM numbers, (SELECT * FROM toolhost_approvals LIMIT 1)""",
            {"calls": calls},
        )
        db.commit()
        db.execute("PRAGMA wal_checkpoint(TRUNCATE)")


def main(stored="1000000"):
    """Print the table, and exit with 1 if a row is above its target."""
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        with (
            open_host(folder / "empty") as empty,
            open_host(folder / "full") as full,
            closing(sqlite3.connect(folder / "bare.db", isolation_level=None)) as bare,
        ):
            contenders = {"empty": keyed_writes(empty), "full": keyed_writes(full), "bare": bare_commits(bare)}
            contenders["full"]()
            fill(folder / "full" / "toolhost.db", int(stored))
            samples = interleaved(contenders, ROUNDS)
    with_many = f"A keyed write, with {int(stored):,} stored calls"
    rows = [
        Row("A keyed write, in a new store", samples["empty"], "two bare commits", samples["bare"], TARGET),
        Row(with_many, samples["full"], "two bare commits", samples["bare"], TARGET),
        Row(with_many, samples["full"], "in a new store:", samples["empty"], 1.25),
    ]
    print(HEADER, *rows, sep="\n")
    sys.exit(any(row.ratio > row.target for row in rows))


if __name__ == "__main__":
    main(*sys.argv[1:])
