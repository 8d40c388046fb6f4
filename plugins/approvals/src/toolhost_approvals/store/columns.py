"""The columns by which a record is found. They hold only text that both databases take."""

import hashlib
import json
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple

from toolhost.plumbing import with_whole_numbers
from toolhost_approvals.request import request_of
from toolhost_approvals.store.record import Record

# Few rows are running, and none for long, so most indexes leave them out. A query must say this to use such an index.
AT_REST = "status <> 'running'"
_IN_ORDER = json.JSONEncoder(sort_keys=True)


class Row(NamedTuple):
    """A record as the table holds it. It is made before the lock is taken, wherever it can be.

    Most records only ever have their `first_key`, and so need no row in the table of keys. The next four are
    null for a call that no person has to do with, which so stays out of their indexes. `waiting_as` has what a waiting
    request is counted by, and `ran_as` stands for what an approved call ran with, whoever its caller was.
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
    waiting_as: str | None
    closed_at: float | None
    tags: str | None
    ran_as: str | None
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
            waiting_as=json.dumps(counted_by(record)) if record.needs_a_person() else None,
            closed_at=record.closed_at(),
            tags=_tags(record) if record.definition else None,
            ran_as=likeness(record, record.edits) if record.definition and record.has_started() else None,
            id=record.id,
        )


def counted_by(record: Record) -> tuple[str, str, list[str]]:
    """Give a request's caller, tool and rules."""
    return record.caller or "", record.tool, record.rules or []


def likeness(record: Record, edits: dict[str, object]) -> str | None:
    """Stand for a call, whoever makes it. Nothing can for one with a secret."""
    if record.masked:
        return None
    return digest([record.tool, with_whole_numbers(record.arguments | edits)])


@lru_cache(maxsize=4096)
def tag(kind: str, name: str = "") -> str:
    """Stand for a rule, an approver or a name of the caller, in text that `LIKE` matches the same way everywhere."""
    return f"<{digest([kind, name])[:12]}>"


def _tags(record: Record) -> str:
    tags = [tag("rule", name) for name in record.rules or ()]
    tags += [tag("caller", name) for name in request_of(record).caller_names]
    if record.approvers is not None:
        tags += [tag("restricted"), *(tag("approver", name) for name in record.approvers)]
    return "".join(tags)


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
    decision = [record.decided_by, record.edits, record.note, record.comment, record.settled_by]
    return searchable("\n".join(_values([*about, record.rules, *decision])))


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
