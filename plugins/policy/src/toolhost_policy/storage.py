"""The policy's tables in the store."""

import time
from collections.abc import Callable
from contextlib import suppress

from toolhost import Host, Settings
from toolhost_store import Store, StoreError, Tables, check_store

_PRUNE_EVERY_SECONDS = 3600
# A sum is text, since SQLite has no exact decimals. Times are Unix times.
TABLES = Tables(
    "policy",
    [
        [
            """CREATE TABLE toolhost_policy_counters (
                id TEXT PRIMARY KEY, total TEXT NOT NULL, ends_at DOUBLE PRECISION NOT NULL, label TEXT NOT NULL
            )""",
            """CREATE TABLE toolhost_policy_uses (
                counter TEXT NOT NULL REFERENCES toolhost_policy_counters ON DELETE CASCADE,
                id TEXT NOT NULL,
                ends_at DOUBLE PRECISION NOT NULL,
                cost TEXT NOT NULL,
                PRIMARY KEY (counter, id)
            )""",
            "CREATE INDEX toolhost_policy_counters_by_end ON toolhost_policy_counters (ends_at)",
            "CREATE INDEX toolhost_policy_uses_by_end ON toolhost_policy_uses (counter, ends_at)",
            """CREATE TABLE toolhost_policy_sessions (
                id TEXT PRIMARY KEY, life TEXT NOT NULL, tallies TEXT NOT NULL, used_at DOUBLE PRECISION NOT NULL
            )""",
            """CREATE TABLE toolhost_policy_calls (
                session TEXT NOT NULL REFERENCES toolhost_policy_sessions ON DELETE CASCADE,
                number INTEGER NOT NULL,
                id TEXT NOT NULL,
                call TEXT NOT NULL,
                PRIMARY KEY (session, number),
                UNIQUE (session, id)
            )""",
            "CREATE INDEX toolhost_policy_sessions_by_use ON toolhost_policy_sessions (used_at)",
        ]
    ],
)


class Storage:
    """Finds the store when it is first needed, and again if a reload names another."""

    def __init__(self, settings: Settings) -> None:
        self._settings = Settings(name="policy", file=settings.file) if names_redis(settings) else settings
        check_store(self._settings)
        self._found: tuple[Settings, Store] | None = None

    def of(self, host: Host) -> Store:
        """Give a host's store."""
        common = host.settings("store")
        if self._found is None or self._found[0] != common:
            self._found = common, Store(host, TABLES, self._settings)
        return self._found[1]


class Pruning:
    """Calls a function that deletes some old rows: once an hour, and again while it says that there are more."""

    def __init__(self, prune: Callable[[Store], bool]) -> None:
        self._prune, self._due = prune, 0.0

    def now_and_then(self, store: Store) -> None:
        """Prune if that is due. A failure only puts it off."""
        if time.time() >= self._due:
            self._due = time.time() + _PRUNE_EVERY_SECONDS
            with suppress(StoreError):
                if self._prune(store):
                    self._due = 0


def names_redis(settings: Settings) -> bool:
    """Say whether the `store` key names a Redis, which has the counts and nothing else."""
    place = settings.get("store")
    return isinstance(place, str) and settings.expand("store", place).startswith(("redis://", "rediss://", "unix://"))
