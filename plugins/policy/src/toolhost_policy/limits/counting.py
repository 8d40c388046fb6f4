"""Counting in a window that slides, so that no span of the period, wherever it starts, holds more than the rate.

A counter has each call's use until that ends, and their running total, so a call costs the same however many there are.
"""

from collections.abc import Callable, Collection, Sequence
from decimal import Context, Decimal
from typing import NamedTuple, Protocol, TypeVar

from toolhost import Host
from toolhost_policy.limits.limit import Charge

T = TypeVar("T")
EXACT = Context(prec=200)  # No sum of costs has so many digits.
USES_FOR_A_WAIT = 1000


class Use(NamedTuple):
    """What one call has added to a counter, and until when."""

    id: str
    ends_at: float
    cost: Decimal


class State(NamedTuple):
    """How much of a counter is `used`, the uses that have `ended` but are still stored, and this call's `own`."""

    used: Decimal
    ended: list[Use]
    own: Use | None

    @classmethod
    def of(cls, total: Decimal, uses: list[Use], now: float) -> "State":
        """Read a counter's stored total, with the uses that have ended and any that is the call's own."""
        ended, own = [], None
        for use in uses:
            if use.ends_at > now:
                own = use
            else:
                ended.append(use)
                total = EXACT.subtract(total, use.cost)
        return cls(total, ended, own)


class Unreachable(Exception):
    """The counts can't be used. The message is for a model, and holds no part of an address."""


class Book(Protocol):
    """Some counters, during one transaction. All reading comes before any saving."""

    def state(self, counter: str, use: str, now: float) -> State:
        """Read a counter."""

    def next_to_end(self, counter: str, now: float) -> list[Use]:
        """List the first `USES_FOR_A_WAIT` of those that still count."""

    def save(self, counter: str, total: Decimal, dropped: list[Use], added: Use | None, label: str = "") -> None:
        """Change a counter. With no `label`, it keeps the one that it has."""

    def delete(self, counter: str) -> None:
        """Delete a counter, with all its uses."""

    def fullest(self, prefix: str, now: float, most: int) -> list[tuple[str, str]]:
        """List counters with their labels, by their stored totals, of those whose names begin so."""


class Counts(Protocol):
    """Where the counters are. Each method raises `Unreachable` if they can't be used."""

    def look(self, host: Host, work: Callable[[Book], T]) -> T:
        """Do some work that only reads."""

    def change(self, host: Host, counters: Collection[str], work: Callable[[Book], T]) -> T:
        """Do some work as one step, in which nobody else changes these counters. It may be tried more than once."""


class Standing(NamedTuple):
    """How much of a charge's counter is `used`. If it is over, `wait` is the seconds until it fits, if known."""

    charge: Charge
    used: Decimal
    is_over: bool
    wait: float | None


def standings(book: Book, charges: Sequence[Charge], use: str, now: float) -> list[Standing]:
    """Say how each charge stands."""
    return [_standing(book, charge, book.state(charge.counter, use, now), now) for charge in charges]


def take(
    book: Book,
    charges: Sequence[Charge],
    use: str,
    now: float,
    stops: Callable[[Standing], bool],
    masked: Callable[[str], str],
) -> tuple[list[Standing], list[str]]:
    """Add all the charges, or none if one `stops` the call. Give how they stood, and the counters that have changed.

    The call that begins a count gives it its label, `masked`.
    """
    states = {charge.counter: book.state(charge.counter, use, now) for charge in charges}
    stood = [_standing(book, charge, states[charge.counter], now) for charge in charges]
    if any(map(stops, stood)):
        return stood, []
    new = {charge.counter: charge for charge in charges if charge.cost and not states[charge.counter].own}
    for counter, charge in new.items():
        state = states[counter]
        added = Use(use, charge.rate.end(now), charge.cost)
        label = "" if state.used else masked(charge.label)
        book.save(counter, EXACT.add(state.used, charge.cost), state.ended, added, label)
    return stood, list(new)


def give_back(book: Book, counters: Sequence[str], use: str, now: float) -> None:
    """Take a call's use out again."""
    for counter, state in [(counter, book.state(counter, use, now)) for counter in counters]:
        if state.own:
            book.save(counter, EXACT.subtract(state.used, state.own.cost), [*state.ended, state.own], None)


def _standing(book: Book, charge: Charge, state: State, now: float) -> Standing:
    used = state.used
    excess = EXACT.subtract(EXACT.add(used, charge.cost), charge.rate.amount)
    if excess <= 0 or not charge.cost or state.own:
        return Standing(charge, used, False, None)
    for use in book.next_to_end(charge.counter, now) if charge.cost <= charge.rate.amount else ():
        excess = EXACT.subtract(excess, use.cost)
        if excess <= 0:
            return Standing(charge, used, True, use.ends_at - now)
    return Standing(charge, used, True, None)
