"""Which paused runs wait for a ticket, so that its decision can find them."""

import json
from time import time

from toolhost import Host, ToolhostError
from toolhost_approvals.backend import is_approver_of
from toolhost_approvals.deciding.approvals import Approvals
from toolhost_approvals.settings import ApprovalSettings
from toolhost_store import Lease, Store, StoreError, Tables

_TABLES = Tables(
    "approvals_waiters",
    [
        [
            """CREATE TABLE toolhost_approvals_waiters (
                ticket TEXT NOT NULL,
                kind TEXT NOT NULL,
                name TEXT NOT NULL,
                kept_until DOUBLE PRECISION NOT NULL,
                PRIMARY KEY (ticket, kind, name)
            )""",
            "CREATE INDEX toolhost_approvals_waiters_kept ON toolhost_approvals_waiters (kept_until)",
        ]
    ],
)
_ADD = "INSERT INTO toolhost_approvals_waiters VALUES (?, ?, ?, ?) ON CONFLICT DO NOTHING RETURNING name"
_FIND = "SELECT name FROM toolhost_approvals_waiters WHERE ticket = ? AND kind = ? ORDER BY kept_until"


class Waiters:
    """The runs of one `kind`, such as "agent", that wait for the queue. It is for whoever writes an agent's loop.

    A request's `session` can't stand in for this: a program may set its own, and equal calls of several runs share a
    ticket. Every method blocks.
    """

    def __init__(self, host: Host, kind: str) -> None:
        if not self.are_kept_by(host):
            raise ToolhostError('this host does not ask the queue; put approver = "approvals" in its configuration')
        settings = host.settings(str(host.approver_plugin))
        table = settings.parse(ApprovalSettings)
        self._queue, self._store, self._kind = Approvals(host), Store(host, _TABLES, settings), kind
        self._keep_seconds = 2 * table.expire_after + table.keep_seconds  # No request lasts longer.

    @staticmethod
    def are_kept_by(host: Host) -> bool:
        """Say whether a host's tickets are the queue's."""
        return is_approver_of(host)

    def add(self, ticket: str, name: str) -> bool:
        """Note that a run waits. True means that the decision came first and may have missed it, so it must go on."""
        with self._store.writing("waiters") as transaction:
            transaction.execute("DELETE FROM toolhost_approvals_waiters WHERE kept_until < ?", [time()])
            is_new = transaction.execute(_ADD, [ticket, self._kind, json.dumps(name), time() + self._keep_seconds])
        return bool(is_new) and self.status(ticket) != "pending"

    def of(self, ticket: str) -> list[str]:
        """Name the runs that have waited for a ticket, oldest first."""
        with self._store.reading() as transaction:
            return [json.loads(name) for (name,) in transaction.execute(_FIND, [ticket, self._kind])]

    def status(self, ticket: str) -> str:
        """Give a request's status as it is now. One that is no longer kept counts as expired."""
        try:
            return self._queue.show(ticket).status
        except StoreError:
            raise
        except ToolhostError:
            return "expired"

    def lease(self, name: str) -> Lease | None:
        """Take the sole right to go on with a run, or give None if another holder has it."""
        return self._store.lease(f"{self._kind} {json.dumps(name)}")
