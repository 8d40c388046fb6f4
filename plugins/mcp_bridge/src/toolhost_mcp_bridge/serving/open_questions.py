"""The questions that clients have yet to answer. They are in the store, so each is answered once, on any replica."""

import hashlib
import secrets
from functools import cached_property
from time import time

from toolhost import Host
from toolhost_store import Store, Tables

SECONDS_TO_ANSWER = 600
_TABLES = Tables(
    "mcp_bridge",
    [
        [
            """CREATE TABLE toolhost_mcp_bridge_questions (
                digest TEXT PRIMARY KEY,
                expires_at DOUBLE PRECISION NOT NULL
            )""",
            "CREATE INDEX toolhost_mcp_bridge_questions_expiry ON toolhost_mcp_bridge_questions (expires_at)",
        ]
    ],
)


class OpenQuestions:
    """The client carries a random state back with its answer. Only a digest of that and of the subject is stored.

    So a copy of the store can neither answer a question nor confirm a guess at a secret argument.
    """

    def __init__(self, host: Host) -> None:
        self._host = host

    def open(self, subject: str) -> str:
        """Note a question, and give the state that goes out with it."""
        state = secrets.token_urlsafe(32)
        with self._store.writing("questions") as transaction:
            transaction.execute("DELETE FROM toolhost_mcp_bridge_questions WHERE expires_at <= ?", [time()])
            row = [_digest(state, subject), time() + SECONDS_TO_ANSWER]
            transaction.execute("INSERT INTO toolhost_mcp_bridge_questions VALUES (?, ?)", row)
        return state

    def close(self, state: str, subject: str) -> bool:
        """Say whether `state` is ours, for this subject, fresh and unused; and use it up."""
        query = "DELETE FROM toolhost_mcp_bridge_questions WHERE digest = ? AND expires_at > ? RETURNING digest"
        with self._store.writing("questions") as transaction:
            return bool(transaction.execute(query, [_digest(state, subject), time()]))

    @cached_property
    def _store(self) -> Store:
        return Store(self._host, _TABLES)


def _digest(state: str, subject: str) -> str:
    return hashlib.sha256(ascii([state, subject]).encode()).hexdigest()
