"""The columns by which a record is found. They hold only text that both databases take."""

import hashlib
import json
from collections.abc import Iterator

from toolhost_approvals.store.record import Record


def caller_digest(caller: str | None) -> str:
    """Stand for a caller, whose name may be any text."""
    return hashlib.sha256(json.dumps(caller).encode()).hexdigest()


def search_text(record: Record) -> str:
    """Give what a search looks through: the values that a person sees, each on a line."""
    about = [record.id, record.tool, record.caller, record.session, record.reason, record.details, record.arguments]
    decision = [record.decided_by, record.edits, record.note]
    return searchable("\n".join(_values([about, decision])))


def searchable(text: str) -> str:
    """Fold a text's letter case, in any alphabet."""
    return text.casefold().encode(errors="replace").decode().replace("\0", "?")


def _values(data: object) -> Iterator[str]:
    if isinstance(data, dict | list):
        for item in data.values() if isinstance(data, dict) else data:
            yield from _values(item)
    elif data is not None:
        yield str(data)
