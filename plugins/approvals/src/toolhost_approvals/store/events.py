"""What happened to requests, and how far each consumer has got with it.

An event is stored in the transaction that changes its request. A consumer turns the events that it has not seen into
deliveries of its own, and deletes each delivery once it is handled.
"""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from toolhost_approvals.store.record import Record, now
from toolhost_store import Transaction

CHANNEL = "toolhost_approvals"
WEBHOOK = "webhook"
_AT_ONCE = 100


@dataclass(frozen=True)
class Event:
    """A request as it stood when it became pending, approved, denied or expired. `tries` counts this one too."""

    number: int
    happened_at: float
    record: Record
    tries: int


class Events:
    """The queries on events, in one transaction."""

    def __init__(self, transaction: Transaction) -> None:
        self._transaction, self._execute = transaction, transaction.execute

    def add(self, record: Record, *, for_webhook: bool = False) -> None:
        """Note a request's new status.

        The counter's row stays locked until the commit, so no event becomes visible after one with a higher number.
        """
        [(number,)] = self._execute("UPDATE toolhost_approvals_counter SET events = events + 1 RETURNING events")
        happened_at = record.open_until() if record.status == "expired" else now()
        row = [number, record.id, record.status, happened_at, replace(record, schema=None).to_text()]
        self._execute("INSERT INTO toolhost_approvals_events VALUES (?, ?, ?, ?, ?)", row)
        if for_webhook:  # A new webhook begins here, and is not sent the past.
            query = "INSERT INTO toolhost_approvals_consumers VALUES (?, ?) ON CONFLICT DO NOTHING"
            self._execute(query, [WEBHOOK, number - 1])
        self._transaction.notify(CHANNEL)

    def has_unseen(self, consumer: str) -> bool:
        """Say whether `take_unseen` has anything to do."""
        return bool(self._unseen(consumer))

    def take_unseen(self, consumer: str, statuses: Sequence[str]) -> None:
        """Make deliveries of the next events that have one of these statuses."""
        unseen = self._unseen(consumer)
        for number, status in unseen:
            if status in statuses:
                self._execute("INSERT INTO toolhost_approvals_deliveries VALUES (?, ?, 0, 0)", [consumer, number])
        if unseen:
            self._execute(
                """INSERT INTO toolhost_approvals_consumers VALUES (?, ?)
                ON CONFLICT (name) DO UPDATE SET seen = excluded.seen""",
                [consumer, unseen[-1][0]],
            )

    def due(self, consumer: str) -> list[int]:
        """List some events that are to be delivered now. One that was tried comes last, and so holds up no other."""
        query = """SELECT event FROM toolhost_approvals_deliveries WHERE consumer = ? AND due_at <= ?
            ORDER BY due_at, event LIMIT ?"""
        return [number for (number,) in self._execute(query, [consumer, now(), _AT_ONCE])]

    def begin_try(self, consumer: str, number: int) -> Event | None:
        """Count a try and give the event, unless another process has handled it or put it off."""
        query = """UPDATE toolhost_approvals_deliveries SET tries = tries + 1
            WHERE consumer = ? AND event = ? AND due_at <= ? RETURNING tries"""
        counted = self._execute(query, [consumer, number, now()])
        if not counted:
            return None
        query = "SELECT happened_at, record FROM toolhost_approvals_events WHERE number = ?"
        [(happened_at, text)] = self._execute(query, [number])
        return Event(number, happened_at, Record.from_text(text), tries=counted[0][0])

    def put_off(self, consumer: str, number: int, seconds: float) -> None:
        """Set the time of the next try."""
        query = "UPDATE toolhost_approvals_deliveries SET due_at = ? WHERE consumer = ? AND event = ?"
        self._execute(query, [now() + seconds, consumer, number])

    def finish(self, consumer: str, number: int) -> None:
        """Note that the consumer has handled an event."""
        self._execute("DELETE FROM toolhost_approvals_deliveries WHERE consumer = ? AND event = ?", [consumer, number])

    def _unseen(self, consumer: str) -> list[tuple[int, str]]:
        seen = self._execute("SELECT seen FROM toolhost_approvals_consumers WHERE name = ?", [consumer])
        if consumer == WEBHOOK and not seen:
            return []
        query = "SELECT number, status FROM toolhost_approvals_events WHERE number > ? ORDER BY number LIMIT ?"
        return self._execute(query, [seen[0][0] if seen else 0, _AT_ONCE])
