"""What SQLite and PostgreSQL both offer."""

from collections.abc import Sequence
from contextlib import AbstractContextManager
from typing import Any, Protocol

TIMEOUT_SECONDS = 8  # This is under the default `hook_timeout`, so that the cause is reported.


class Transaction(Protocol):
    """Statements that take effect together, when the `with` block ends, or not at all."""

    def execute(self, statement: str, parameters: Sequence[Any] = ()) -> list[Any]:
        """Run a statement, with `?` for each parameter, and give its rows as tuples."""

    def notify(self, channel: str) -> None:
        """Wake those who listen on a channel, once this transaction has taken effect."""

    def has_table(self, name: str) -> bool:
        """Say whether a table exists."""


class Listener(Protocol):
    """Waits for news on one channel. It may wake for nothing, so look in the store after each wait."""

    def wait(self, seconds: float) -> None:
        """Block until there may be news, for that long at most."""

    def close(self) -> None:
        """Stop listening."""


class Database(Protocol):
    """One process's connections to one database. `name` is for messages, and `address` tells databases apart."""

    name: str
    address: str

    def exists(self) -> bool:
        """Say whether there is anything to open, without making it."""

    def transaction(
        self, locks: Sequence[str], *, slow: bool = False, synced: bool = True
    ) -> AbstractContextManager[Transaction]:
        """Begin a transaction. Those that share a lock take turns, and one with none only reads.

        `slow` lifts the time limit. Unless it is `synced`, a power cut may undo it, until the next one that is.
        """

    def listen(self, channel: str) -> Listener:
        """Make a listener. It connects when it first waits."""
