"""How much of each limit is used, and starting a count again."""

import re
import time
from collections.abc import Iterator
from decimal import Decimal
from functools import partial
from typing import Any

from toolhost import ConfigError, Host, ToolhostError
from toolhost_policy.limits.counting import Book, Unreachable
from toolhost_policy.policy import Policy

_SPARE = 5  # A stored total may include uses that have ended, so more counters are read than are shown.


def usage_of(policy: Policy, host: Host, most: int) -> list[dict[str, Any]]:
    """Give the `most` fullest counts for each rate of each limit."""
    try:
        return policy.counts().look(host, partial(_read, policy, most)) if policy.limits else []
    except Unreachable as cause:
        raise ToolhostError(f"the limits' counts can't be read, since {cause}") from None


def usage_lines(rows: list[dict[str, Any]]) -> Iterator[str]:
    """Word the usage."""
    for row in rows:
        yield f"{row['name']} allows {row['allows']}"
        width = max((len(count["used"]) for count in row["counts"]), default=0)
        for count in row["counts"]:
            yield f"  {count['id']}  {count['used']:>{width}}  {count['of']}"
        if not row["counts"]:
            yield "  Nothing is counted."
        if row["more"]:
            yield "  There are more; raise --most to see them."


def reset_count(policy: Policy, host: Host, id: str) -> tuple[str, Decimal]:
    """Empty one count, and give the name of its limit and how much was used."""

    def empty(book: Book) -> Decimal:
        used = book.state(id, "", time.time()).used
        book.delete(id)
        return used

    names = [limit.name for limit in policy.limits if id.startswith(tuple(limit.prefixes.values()))]
    try:
        if names and re.fullmatch("[0-9a-f]+", id) and (used := policy.counts().change(host, [id], empty)):
            return ", ".join(names), used
    except Unreachable as cause:
        raise ToolhostError(f"the count can't be reset, since {cause}") from None
    raise ConfigError(f"nothing is counted under {id}; `toolhost policy counts` gives each count's id")


def _read(policy: Policy, most: int, book: Book) -> list[dict[str, Any]]:
    rows, now = [], time.time()
    for limit in policy.limits:
        for rate, prefix in limit.prefixes.items():
            listed = book.fullest(prefix, now, _SPARE * most + 1)
            found = sorted(((book.state(id, "", now).used, label, id) for id, label in listed), reverse=True)
            counts = [{"id": id, "of": label, "used": f"{used:f}"} for used, label, id in found if used]
            row = {"allows": limit.words(rate), "amount": str(rate.amount), "counts": counts[:most]}
            rows.append(limit.summary() | row | {"more": len(counts) > most})
    return rows
