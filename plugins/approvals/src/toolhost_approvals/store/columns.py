"""The columns by which a record is found. They hold only text that both databases take."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from toolhost_approvals.store.record import Record

# Few rows are running, and none for long, so most indexes leave them out. A query must say this to use such an index.
AT_REST = "status <> 'running'"
_IN_ORDER = json.JSONEncoder(sort_keys=True)


class Row(NamedTuple):
    """A record as the table holds it. It is made before the lock is taken, wherever it can be.

    Most records only ever have their `first_key`, and so need no row in the table of keys.
    """

    status: str
    caller_digest: str
    call_digest: str
    first_key: str | None
    tool: str
    requested_at: float
    open_until: float
    record: str
    search: str
    id: str

    @classmethod
    def of(cls, record: Record) -> "Row":
        """Write a record's columns."""
        return cls(
            status=record.status,
            caller_digest=caller_digest(record.caller),
            call_digest=record.call_digest,
            first_key=record.key_digest,
            tool=record.tool,
            requested_at=record.requested_at,
            open_until=record.open_until(),
            record=record.to_text(),
            search=search_text(record),
            id=record.id,
        )


def digest(data: object) -> str:
    """Stand for some JSON data."""
    return hashlib.sha256(_IN_ORDER.encode(data).encode()).hexdigest()


@lru_cache(maxsize=1024)
def caller_digest(caller: str | None) -> str:
    """Stand for a caller, whose name may be any text."""
    return digest(caller)


def search_text(record: Record) -> str:
    """Give what a search looks through: the values that a person sees, each on a line."""
    about = [record.id, record.tool, record.caller, record.session, record.reason, record.details, record.arguments]
    decision = [record.decided_by, record.edits, record.note]
    return searchable("\n".join(_values(about + decision)))


def searchable(text: str) -> str:
    """Fold a text's letter case, in any alphabet."""
    return text.casefold().encode(errors="replace").decode().replace("\0", "?")


def _values(items: Iterable[object]) -> list[str]:
    values: list[str] = []
    for item in items:
        if isinstance(item, (dict, list)):
            values += _values(item.values() if isinstance(item, dict) else item)
        elif item is not None:
            values.append(str(item))
    return values
