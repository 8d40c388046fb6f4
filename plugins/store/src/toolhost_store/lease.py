"""A name that one holder has at a time, across processes and machines."""

import os
import threading
import weakref
from contextlib import suppress
from time import time
from typing import TYPE_CHECKING

from toolhost_store.database import Transaction
from toolhost_store.errors import StoreError
from toolhost_store.processes import has_ended, this_process

if TYPE_CHECKING:
    from toolhost_store.store import Store

_LASTS_SECONDS = 30
_RENEW_SECONDS = 5


class Lease:
    """From `Store.lease`. A thread renews it until it is released or dropped, so work under it may take any time.

    If its process dies, it is free at once on that machine, and within 30 seconds on others.
    """

    def __init__(self, store: "Store", name: str, holder: str) -> None:
        self._store, self._name, self._holder = store, name, holder
        ended = threading.Event()
        self._stop_renewing = weakref.finalize(self, ended.set)
        threading.Thread(target=_renew, args=[store, name, holder, ended], name="toolhost-lease", daemon=True).start()

    def is_held(self, transaction: Transaction) -> bool:
        """Say whether it is still ours; a long outage can lose it. It stays so until this writing transaction ends."""
        return _extend(transaction, self._name, self._holder)

    def release(self) -> None:
        """Give it up. If the store can't be told, it lapses."""
        self._stop_renewing()
        with suppress(StoreError), self._store.writing(self._name) as transaction:
            query = "DELETE FROM toolhost_store_leases WHERE name = ? AND holder = ?"
            transaction.execute(query, [self._name, self._holder])


def take(store: "Store", name: str) -> Lease | None:
    """Take a lease, unless another holder has it."""
    with store.reading() as transaction:  # Those who wait for it take no lock.
        if _is_taken(transaction, name):
            return None
    holder = os.urandom(8).hex()
    with store.writing(name) as transaction:
        transaction.execute("UPDATE toolhost_store_leases SET name = name WHERE name = ?", [name])  # See `is_held`.
        if _is_taken(transaction, name):
            return None
        transaction.execute("DELETE FROM toolhost_store_leases WHERE name = ?", [name])
        row = [name, holder, *this_process(), time() + _LASTS_SECONDS]
        transaction.execute("INSERT INTO toolhost_store_leases VALUES (?, ?, ?, ?, ?)", row)
    return Lease(store, name, holder)


def _is_taken(transaction: Transaction, name: str) -> bool:
    query = "SELECT machine, pid FROM toolhost_store_leases WHERE name = ? AND held_until > ?"
    return any(not has_ended(machine, pid) for machine, pid in transaction.execute(query, [name, time()]))


def _extend(transaction: Transaction, name: str, holder: str) -> bool:
    query = "UPDATE toolhost_store_leases SET held_until = ? WHERE name = ? AND holder = ? RETURNING name"
    return bool(transaction.execute(query, [time() + _LASTS_SECONDS, name, holder]))


def _renew(store: "Store", name: str, holder: str, ended: threading.Event) -> None:
    while not ended.wait(_RENEW_SECONDS):
        with suppress(StoreError), store.writing(name) as transaction:
            _extend(transaction, name, holder)
