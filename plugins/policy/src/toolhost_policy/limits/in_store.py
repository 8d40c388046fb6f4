"""The counters in the store."""

import time
from collections.abc import Callable, Collection
from decimal import Decimal

from toolhost import ConfigError, Host
from toolhost.plumbing import warn
from toolhost_policy.limits.counting import USES_FOR_A_WAIT, Book, State, T, Unreachable, Use
from toolhost_policy.storage import Pruning, Storage
from toolhost_store import Store, StoreError, Transaction

_PRUNED_AT_ONCE = 100
_USES = "SELECT id, ends_at, cost FROM toolhost_policy_uses WHERE counter = ?"
# It is one statement, so that the total and the uses are of one moment.
_STATE = f"""SELECT '', ends_at, total FROM toolhost_policy_counters WHERE id = ?
    UNION ALL {_USES} AND ends_at <= ? UNION ALL {_USES} AND id = ? AND ends_at > ?"""
_SAVE = """INSERT INTO toolhost_policy_counters AS old VALUES (?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET
    total = excluded.total,
    ends_at = CASE WHEN old.ends_at < excluded.ends_at THEN excluded.ends_at ELSE old.ends_at END,
    label = coalesce(nullif(excluded.label, ''), old.label)"""
_FULLEST = """SELECT id, label FROM toolhost_policy_counters WHERE id LIKE ? AND ends_at > ?
    ORDER BY CAST(total AS DOUBLE PRECISION) DESC LIMIT ?"""


class StoreCounts:
    """`Counts` on SQLite or PostgreSQL."""

    def __init__(self, storage: Storage) -> None:
        self._storage, self._pruning = storage, Pruning(_prune)

    def look(self, host: Host, work: Callable[[Book], T]) -> T:
        """Read, waiting for no writer."""
        try:
            with self._storage.of(host).reading() as transaction:
                return work(_Book(transaction))
        except (StoreError, ConfigError) as error:
            raise _unreachable(error) from None

    def change(self, host: Host, counters: Collection[str], work: Callable[[Book], T]) -> T:
        """Each counter has a lock, so that on PostgreSQL only calls which share one take turns."""
        try:
            store = self._storage.of(host)
            self._pruning.now_and_then(store)
            with store.writing(*counters) as transaction:
                return work(_Book(transaction))
        except (StoreError, ConfigError) as error:
            raise _unreachable(error) from None


class _Book:
    def __init__(self, transaction: Transaction) -> None:
        self._execute = transaction.execute

    def state(self, counter: str, use: str, now: float) -> State:
        total, uses = "0", []
        for id, ends_at, amount in self._execute(_STATE, [counter, counter, now, counter, use, now]):
            if id:
                uses.append(Use(id, ends_at, Decimal(amount)))
            else:
                total = amount
        return State.of(Decimal(total), uses, now)

    def next_to_end(self, counter: str, now: float) -> list[Use]:
        rows = self._execute(f"{_USES} AND ends_at > ? ORDER BY ends_at LIMIT {USES_FOR_A_WAIT}", [counter, now])
        return [Use(id, ends_at, Decimal(cost)) for id, ends_at, cost in rows]

    def save(self, counter: str, total: Decimal, dropped: list[Use], added: Use | None, label: str = "") -> None:
        self._execute(_SAVE, [counter, str(total), added.ends_at if added else 0.0, label])
        for start in range(0, len(dropped), 500):
            ids = [use.id for use in dropped[start : start + 500]]
            marks = ", ".join("?" * len(ids))
            self._execute(f"DELETE FROM toolhost_policy_uses WHERE counter = ? AND id IN ({marks})", [counter, *ids])
        if added:
            row = [counter, added.id, added.ends_at, str(added.cost)]
            self._execute("INSERT INTO toolhost_policy_uses VALUES (?, ?, ?, ?)", row)

    def delete(self, counter: str) -> None:
        self._execute("DELETE FROM toolhost_policy_counters WHERE id = ?", [counter])

    def fullest(self, prefix: str, now: float, most: int) -> list[tuple[str, str]]:
        return self._execute(_FULLEST, [f"{prefix}%", now, most])


def _prune(store: Store) -> bool:
    """Delete some counters whose uses have all ended, and say whether there may be more."""
    ended, now = "FROM toolhost_policy_counters WHERE ends_at <= ?", time.time()
    with store.reading() as transaction:
        ids = [id for (id,) in transaction.execute(f"SELECT id {ended} LIMIT {_PRUNED_AT_ONCE}", [now])]
    if ids:
        with store.writing(*ids, synced=False) as transaction:
            for id in ids:
                transaction.execute(f"DELETE {ended} AND id = ?", [now, id])
    return len(ids) == _PRUNED_AT_ONCE


def _unreachable(error: Exception) -> Unreachable:
    """Where the store is, and what is wrong with it, is for whoever runs the host."""
    warn(str(error))
    return Unreachable("the store that counts its calls can't be used")
