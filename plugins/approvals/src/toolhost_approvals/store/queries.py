"""The queries that match and change requests, for both databases."""

from typing import Any

from toolhost import ToolhostError
from toolhost_approvals.store.columns import caller_digest, search_text
from toolhost_approvals.store.events import Events
from toolhost_approvals.store.record import Record, now
from toolhost_store import Transaction

_EXPIRE_AT_ONCE = 200
_PRUNE_AT_ONCE = 1000


class Queries:
    """One transaction."""

    def __init__(self, transaction: Transaction, *, has_webhook: bool = False) -> None:
        self._transaction, self._execute = transaction, transaction.execute
        self._has_webhook = has_webhook

    def by_id(self, id: str) -> Record:
        """Find a request, or raise `ToolhostError`."""
        if not isinstance(id, str):
            raise ToolhostError(f"a ticket is a string, such as request.id; got a {type(id).__name__}")
        found = self._records("WHERE id = ?", id) if id.isascii() and id.isalnum() else []
        if not found:
            raise ToolhostError(f"there is no request {id[:100]}; see: toolhost approvals list --all")
        return found[0]

    def by_ids(self, ids: list[str]) -> list[Record]:
        """List those of some requests that are still kept."""
        return self._records(f"WHERE id IN ({', '.join('?' * len(ids))})", *ids)

    def by_key(self, key_digest: str) -> list[Record]:
        """List the requests that have answered a call with one caller's key."""
        bound = "SELECT id FROM toolhost_approvals_keys WHERE key_digest = ?"
        return self._records(f"WHERE id IN ({bound}) ORDER BY requested_at", key_digest)

    def by_call(self, call_digest: str) -> list[Record]:
        """List the requests for one call that are not yet history."""
        return self._records("WHERE call_digest = ? AND open_until > ? ORDER BY requested_at", call_digest, now())

    def overdue(self) -> list[Record]:
        """List some requests whose time is up, but which are not yet stored as expired."""
        clauses = "WHERE status IN ('pending', 'approved') AND open_until <= ? LIMIT ?"
        return self._records(clauses, now(), _EXPIRE_AT_ONCE)

    def count_pending(self, caller: str | None) -> int:
        """Count what one caller has waiting."""
        query = "SELECT count(*) FROM toolhost_approvals WHERE caller_digest = ? AND open_until + 0 > ? AND status = ?"
        return int(self._execute(query, [caller_digest(caller), now(), "pending"])[0][0])

    def result(self, id: str) -> str | None:
        """Give the result that was kept for a repeat."""
        rows = self._execute("SELECT result FROM toolhost_approvals WHERE id = ?", [id])
        return rows[0][0] if rows else None

    def add(self, record: Record) -> None:
        """Store a new request."""
        fixed = [caller_digest(record.caller), record.call_digest, record.tool, record.requested_at]
        self._execute(
            """INSERT INTO toolhost_approvals
                (caller_digest, call_digest, tool, requested_at, status, open_until, record, search, id)
            VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?)""",
            [*fixed, *_changing_columns(record)],
        )

    def add_if_missing(self, record: Record, result: str | None) -> None:
        """Store a request that comes from another store. Of its past, only a decision that still holds is announced."""
        if self.by_ids([record.id]):
            return
        record.note_expiry()
        self.add(record)
        self.save(record, result)
        if record.has_open_decision():
            self.announce(record)

    def announce(self, record: Record) -> None:
        """Tell the consumers and the webhook that a stored request is now pending, approved, denied or expired."""
        Events(self._transaction).add(record, for_webhook=self._has_webhook)

    def bind(self, key_digest: str | None, record: Record) -> None:
        """Note that the request has answered a call with this key, if the call has one."""
        if key_digest:
            query = "INSERT INTO toolhost_approvals_keys (key_digest, id) VALUES (?, ?) ON CONFLICT DO NOTHING"
            self._execute(query, [key_digest, record.id])

    def save(self, record: Record, result: str | None = None) -> None:
        """Store what has changed."""
        self._execute(
            "UPDATE toolhost_approvals SET result = ?, status = ?, open_until = ?, record = ?, search = ? WHERE id = ?",
            [result, *_changing_columns(record)],
        )

    def prune(self, ended_before: float) -> bool:
        """Delete some old requests, few enough to hold up no call, and say whether more are left."""
        ended = "status IN ('denied', 'expired', 'done', 'not_run')"
        old = f"SELECT id FROM toolhost_approvals WHERE {ended} AND open_until < ? LIMIT ?"
        parameters = [ended_before, _PRUNE_AT_ONCE]
        self._execute(f"DELETE FROM toolhost_approvals WHERE id IN ({old})", parameters)
        return bool(self._execute(old, parameters))

    def _records(self, clauses: str, *parameters: object) -> list[Record]:
        rows = self._execute(f"SELECT record FROM toolhost_approvals {clauses}", parameters)
        return [Record.from_text(text) for (text,) in rows]


def _changing_columns(record: Record) -> list[Any]:
    return [record.status, record.open_until(), record.to_text(), search_text(record), record.id]
