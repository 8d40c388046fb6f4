"""Every query, for both databases."""

import hashlib
import json
from typing import Any

from toolhost import ToolhostError
from toolhost_approvals.store.record import Record, now
from toolhost_store import Transaction

_PRUNE_AT_ONCE = 1000


class Queries:
    """One transaction."""

    def __init__(self, transaction: Transaction) -> None:
        self._execute = transaction.execute

    def by_id(self, id: str) -> Record:
        """Find a request, or raise `ToolhostError`."""
        if not isinstance(id, str):
            raise ToolhostError(f"a ticket is a string, such as request.id; got a {type(id).__name__}")
        found = self._records("WHERE id = ?", id) if id.isascii() and id.isalnum() else []
        if not found:
            raise ToolhostError(f"there is no request {id[:100]}; see: toolhost approvals list --all")
        return found[0]

    def by_key(self, key_digest: str) -> list[Record]:
        """List the requests that have answered a call with one caller's key."""
        bound = "SELECT id FROM toolhost_approvals_keys WHERE key_digest = ?"
        return self._records(f"WHERE id IN ({bound}) ORDER BY requested_at", key_digest)

    def by_call(self, call_digest: str) -> list[Record]:
        """List the requests for one call that are not yet history."""
        return self._records("WHERE call_digest = ? AND open_until > ? ORDER BY requested_at", call_digest, now())

    def unfinished(self) -> list[Record]:
        """List what waits for a decision, a run or its end, oldest first."""
        statuses = "('pending', 'approved', 'running', 'unknown')"
        return self._records(f"WHERE open_until > ? AND status IN {statuses} ORDER BY requested_at", now())

    def latest(self, limit: int) -> list[Record]:
        """List the last requests of any status, oldest first."""
        return self._records("ORDER BY requested_at DESC LIMIT ?", limit)[::-1]

    def count_pending(self, caller: str | None) -> int:
        """Count what one caller has waiting."""
        query = "SELECT count(*) FROM toolhost_approvals WHERE caller_digest = ? AND open_until > ? AND status = ?"
        return int(self._execute(query, [caller_digest(caller), now(), "pending"])[0][0])

    def result(self, id: str) -> str | None:
        """Give the result that was kept for a repeat."""
        rows = self._execute("SELECT result FROM toolhost_approvals WHERE id = ?", [id])
        return rows[0][0] if rows else None

    def add(self, record: Record) -> None:
        """Store a new request."""
        self._execute(
            """INSERT INTO toolhost_approvals
                (caller_digest, call_digest, requested_at, status, open_until, record, id)
            VALUES (?, ?, ?, ?, ?, ?, ?)""",
            [caller_digest(record.caller), record.call_digest, record.requested_at, *_changing_columns(record)],
        )

    def add_if_missing(self, record: Record, result: str | None) -> None:
        """Store a request that comes from another store."""
        if not self._records("WHERE id = ?", record.id):
            self.add(record)
            self.save(record, result)

    def bind(self, key_digest: str | None, record: Record) -> None:
        """Note that the request has answered a call with this key, if the call has one."""
        if key_digest:
            query = "INSERT INTO toolhost_approvals_keys (key_digest, id) VALUES (?, ?) ON CONFLICT DO NOTHING"
            self._execute(query, [key_digest, record.id])

    def save(self, record: Record, result: str | None = None) -> None:
        """Store what has changed."""
        self._execute(
            "UPDATE toolhost_approvals SET result = ?, status = ?, open_until = ?, record = ? WHERE id = ?",
            [result, *_changing_columns(record)],
        )

    def prune(self, ended_before: float) -> bool:
        """Delete some old requests, few enough to hold up no call, and say whether more are left."""
        old = "SELECT id FROM toolhost_approvals WHERE open_until < ? LIMIT ?"
        parameters = [ended_before, _PRUNE_AT_ONCE]
        self._execute(f"DELETE FROM toolhost_approvals WHERE id IN ({old})", parameters)
        return bool(self._execute(old, parameters))

    def _records(self, clauses: str, *parameters: object) -> list[Record]:
        rows = self._execute(f"SELECT record FROM toolhost_approvals {clauses}", parameters)
        return [Record.from_text(text) for (text,) in rows]


def _changing_columns(record: Record) -> list[Any]:
    return [record.status, record.open_until(), record.to_text(), record.id]


def caller_digest(caller: str | None) -> str:
    """Stand for a caller, whose name may be any text."""
    return hashlib.sha256(json.dumps(caller).encode()).hexdigest()
