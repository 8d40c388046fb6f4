"""The limits on a call's path. A call is counted once it is sure to run, so one that waits costs its caller nothing."""

import math
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from contextvars import ContextVar
from functools import partial

from toolhost import Ask, Call, Host, Result, hookimpl, safe_text
from toolhost.plumbing import clip
from toolhost_policy.limits.counting import Book, Counts, Standing, Unreachable, give_back, standings, take
from toolhost_policy.limits.limit import Charge, Limit, NoCharge
from toolhost_policy.notes import OBSERVED
from toolhost_store import row_key, whose

_FORESEEN: ContextVar[tuple[list[Charge], set[Limit]]] = ContextVar("toolhost_policy_charges")
"""A call's charges, and the limits that have asked about it. Only a person's yes takes it on from there."""


class LimitGuard:
    """The hooks that hold calls to the limits."""

    def __init__(self, limits: Sequence[Limit], counts: Counts) -> None:
        self._limits, self._counts = limits, counts
        self._by_tool: dict[tuple[tuple[str, ...], str | None], list[Limit]] = {}
        self.toolhost_tools = [pattern for limit in limits for pattern in limit.settings.tools]

    @hookimpl(specname="toolhost_before_call")
    def look_ahead(self, call: Call, host: Host) -> str | list[Ask] | None:
        """Refuse a call for which there is no room, before a person is asked about it or an approval is spent on it."""
        charges: list[Charge] = []
        asking: set[Limit] = set()
        _FORESEEN.set((charges, asking))
        tool, caller = host.tool_info(call.tool).whole, whose(call.caller, call.attributes, host)
        for limit in self._covering(call):
            try:
                charges += limit.charges(call, tool, caller)
            except NoCharge as problem:
                if limit.then == "log":
                    call.add_log_fields(logged_by_limit=limit.name)
                    continue
                call.add_log_fields(denied_by_limit=limit.name)
                return f"the policy could not check this call, so it was refused ({limit.name}: {problem})"
        if not charges:
            return None
        observed = OBSERVED.get()
        now = time.time() if observed is None else call.started.timestamp()  # A call may be explained for any time.
        try:
            stood = self._counts.look(host, lambda book: standings(book, charges, _use_of(call, host), now))
        except Unreachable as cause:
            return _unreachable(call, charges, cause)
        if observed is not None and not call.is_lookup:
            observed += stood
        if not (over := [standing for standing in stood if standing.is_over]):
            return None
        if denying := [standing for standing in over if standing.charge.limit.then == "deny"]:
            return _refusal(call, denying)
        asks = {each.charge.limit: _ask(each.charge) for each in over if each.charge.limit.then == "ask"}
        asking.update(asks)
        if asks:
            call.add_log_fields(asked_by_limit=", ".join(limit.name for limit in asks))
        return list(asks.values()) or None

    @hookimpl(specname="toolhost_reserve")
    def count(self, call: Call, host: Host) -> str | Callable[[Result, str], None] | None:
        """Add all of the call's charges in one step, if there is still room."""
        (charges, asked), use = _FORESEEN.get(), _use_of(call, host)
        if not charges:
            return None

        def masked(label: str) -> str:
            return clip(safe_text(call.scrub(label)), 100)

        def stops(standing: Standing) -> bool:
            limit = standing.charge.limit
            return call.cancelled or (standing.is_over and limit.then != "log" and limit not in asked)

        def work(book: Book) -> tuple[list[Standing], list[str]]:
            return take(book, charges, use, time.time(), stops, masked)

        try:
            stood, changed = self._counts.change(host, {charge.counter for charge in charges}, work)
        except Unreachable as cause:
            return _unreachable(call, charges, cause)
        if over := [standing for standing in stood if standing.is_over]:
            if stopping := list(filter(stops, over)):
                return _refusal(call, stopping)
            if noted := {each.charge.limit.name: None for each in over if each.charge.limit.then == "log"}:
                call.add_log_fields(logged_by_limit=", ".join(noted))
        return partial(self._ended, host, changed, use) if changed else None

    def _covering(self, call: Call) -> list[Limit]:
        tool = call.names, call.plugin
        if tool not in self._by_tool:
            self._by_tool[tool] = [limit for limit in self._limits if limit.covers(*tool)]
        return self._by_tool[tool]

    def _ended(self, host: Host, counters: list[str], use: str, result: Result, effect: str) -> None:
        if effect == "none":
            with suppress(Unreachable):  # It then stays counted, which is the safe side.
                self._counts.change(host, counters, lambda book: give_back(book, counters, use, time.time()))


def _use_of(call: Call, host: Host) -> str:
    """An idempotent write that was cut short runs again under its key, and that is still one use."""
    if call.idempotent and call.idempotency_key and not call.read_only:
        return row_key(whose(call.caller, call.attributes, host), call.idempotency_key, call.fingerprint)
    return call.id


def _ask(charge: Charge) -> Ask:
    """It does not say how much is used, since that moves while the request waits, and would need a new decision."""
    settings = charge.limit.settings
    reason = settings.reason or f"this goes over {charge.limit.words(charge.rate)}"
    return Ask(reason, approvers=settings.approvers, name=settings.name)


def _unreachable(call: Call, charges: list[Charge], cause: Unreachable) -> str | None:
    for charge in charges:
        if charge.limit.then != "log":
            call.add_log_fields(denied_by_limit=charge.limit.name)
            return _worded(call, str(cause), "later")
    return None


def _refusal(call: Call, over: list[Standing]) -> str:
    worst = max(over, key=lambda each: (each.charge.limit.then == "deny", math.inf if each.wait is None else each.wait))
    limit, rate = worst.charge.limit, worst.charge.rate
    call.add_log_fields(denied_by_limit=limit.name)
    cause = limit.settings.reason or f"the {'limit' if limit.cost else 'rate limit'} is {limit.words(rate)}"
    if limit.then == "ask":
        return _worded(call, f"{cause}, and another call has just used up the rest", "now, and a person will be asked")
    if worst.charge.cost > rate.amount:
        return f"{call.tool} did not run: {cause}, and this call alone is over that"
    return _worded(call, cause, "later" if worst.wait is None else f"in {_duration(worst.wait)}")


def _worded(call: Call, cause: str, when: str) -> str:
    """A call with a key may be a repeat, and its caller must not conclude that the first never ran."""
    if call.idempotency_key is None or call.read_only:
        return f"{call.tool} did not run: {cause}; try again {when}"
    return (
        f"this attempt at {call.tool} was refused: {cause}; an earlier one may have run, so repeat it unchanged {when}"
    )


def _duration(seconds: float) -> str:
    """Round up, so that a caller who waits as told gets through."""
    for unit, length in (("days", 86400), ("hours", 3600), ("minutes", 60)):
        if seconds > 2 * length:
            return f"{math.ceil(seconds / length)} {unit}"
    return "1 second" if seconds <= 1 else f"{math.ceil(seconds)} seconds"
