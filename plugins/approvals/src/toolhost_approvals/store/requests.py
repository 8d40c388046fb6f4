"""One host's requests, in its store."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager

from toolhost import Host, Settings
from toolhost_approvals.store.columns import Row, caller_digest
from toolhost_approvals.store.finding import Filter, find
from toolhost_approvals.store.old_file import old_place, take_over
from toolhost_approvals.store.queries import Queries
from toolhost_approvals.store.record import Record, now
from toolhost_approvals.store.tables import TABLES
from toolhost_store import Listener, Store

PRUNING = "pruning"


class Requests:
    """Every change to a caller's requests is made under that caller's lock, which is what makes a claim atomic.

    Attributes:
        running_here: The requests whose tools this process is running.
        unknown_here: Those whose outcome it knows to be unknown, and has yet to store so.
        unstored_calls: The digests of calls whose outcome is unknown, but by which the store can't find them yet.
    """

    def __init__(self, host: Host, settings: Settings) -> None:
        self._store = Store(host, TABLES, settings)
        self._has_webhook = bool(settings.get("webhook"))
        self._old_file = None if settings.get("store") else old_place(host, settings)
        self.running_here: set[str] = set()
        self.unknown_here: set[str] = set()
        self.unstored_calls: set[str] = set()

    @property
    def store(self) -> Store:
        """The store, once it has the requests of an earlier release."""
        if old_file := self._old_file:
            take_over(old_file, self._store)
            self._old_file = None
        return self._store

    @contextmanager
    def reading(self) -> Iterator[Queries]:
        """Look, without a lock."""
        with self.store.reading() as transaction:
            yield Queries(transaction)

    @contextmanager
    def changing(self, caller: str | None, *, synced: bool = True) -> Iterator[Queries]:
        """Read and change one caller's requests. It is all stored when the block ends, or none of it is."""
        with self.store.writing(caller_digest(caller), synced=synced) as transaction:
            yield Queries(transaction, has_webhook=self._has_webhook)

    def get(self, id: str) -> Record:
        """Find a request, or raise `ToolhostError`. An expiry that is seen is stored, so that no clock undoes it."""
        record = Record.from_text(self.text_of(id))
        if record.note_expiry():
            self.change(id, Record.note_expiry, announce=lambda expired: True)
        return record

    def text_of(self, id: str) -> str:
        """Give a request as it is stored, or raise `ToolhostError`."""
        with self.reading() as queries:
            return queries.text_of(id)

    def change(
        self,
        id: str,
        change: Callable[[Record], bool],
        *,
        result: str | None = None,
        announce: Callable[[Record], bool] | None = None,
        last_seen: tuple[str, Record] | None = None,
        synced: bool = True,
    ) -> Record | None:
        """Store what `change` makes of a request, unless it answers False. A `result` is kept if there is a key for it.

        The work is done outside the lock, and done again if the request was changed meanwhile.
        """
        while True:
            before = last_seen[0] if last_seen else self.text_of(id)
            record = last_seen[1].copy() if last_seen else Record.from_text(before)
            last_seen = None
            if not change(record):
                return None
            row = Row.of(record)
            with self.changing(record.caller, synced=synced) as queries:
                if queries.replace(before, row, result if record.key_digest else None):
                    if announce and announce(record):
                        queries.announce(record)
                    return record

    def find(self, wanted: Filter, limit: int, *, newest_first: bool) -> list[Record]:
        """List the first or the last `limit` requests that fit."""
        self.note_all_expiries()
        with self.store.reading() as transaction:
            return find(transaction, wanted, limit, newest_first=newest_first)

    def listen(self, channel: str) -> Listener:
        """Make a listener. That touches no store yet."""
        return self._store.listen(channel)

    def note_all_expiries(self) -> None:
        """Store every expiry that has come, so that setting the clock back revives nothing."""
        while self.note_expiries():
            pass

    def note_expiries(self) -> bool:
        """Store and announce some of the expiries that have come, and say whether there were any."""
        with self.reading() as queries:
            overdue = queries.overdue()
        any_expired = False
        for caller in {record.caller for record in overdue}:
            with self.changing(caller) as queries:
                for record in queries.by_ids([each.id for each in overdue if each.caller == caller]):
                    if record.note_expiry():  # Another process may have been quicker.
                        queries.save(record)
                        queries.announce(record)
                        any_expired = True
        return any_expired

    def prune(self, keep_seconds: float) -> bool:
        """Delete some of what ended longer ago than that, and say whether more are left."""
        some_expired = self.note_expiries()
        with self.store.writing(PRUNING) as transaction:
            return Queries(transaction).prune(now() - keep_seconds) or some_expired
