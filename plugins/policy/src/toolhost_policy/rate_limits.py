"""Rate limits. A call is counted once, after approval, so one that waits or is turned down costs its caller nothing."""

import asyncio
import hashlib
import json
import math
from collections.abc import Awaitable, Callable, Sequence

from limits import RateLimitItem, parse_many

from toolhost import Call, ConfigError, Result, hookimpl
from toolhost_policy.limit_store import Store, Unreachable
from toolhost_policy.settings import LimitSettings

_Counters = dict[tuple[RateLimitItem, str], LimitSettings]


class RateLimits:
    """All the limits, and the hooks that hold calls to them."""

    def __init__(self, entries: Sequence[LimitSettings], store: Store) -> None:
        self._limits = [(entry, _rates(entry)) for entry in entries]
        self._store = store

    @hookimpl(specname="toolhost_before_call")
    async def look_ahead(self, call: Call) -> str | None:
        """Refuse a call for which there is no room, before a person is asked about it or an approval is spent on it."""
        return await self._ask_store(self._refusal, call)

    @hookimpl(specname="toolhost_wrap_call", tryfirst=True)
    async def count(self, call: Call, proceed: Callable[[], Awaitable[Result]]) -> Result:
        """Count the call. This is outermost, or a wrapper that caches results would keep a refusal as one."""
        refusal = await self._ask_store(self._take_room, call)
        return Result.failure("denied", refusal) if refusal else await proceed()

    @hookimpl(specname="toolhost_screen_result")
    def hide_nothing(self, result: Result) -> Result:
        """Let a late result be stored, though `count` has not seen it."""
        return result

    async def _ask_store(self, question: Callable[[Call, _Counters], str | None], call: Call) -> str | None:
        counters = {
            (rate, _key(limit, call)): limit
            for limit, rates in self._limits
            if limit.covers(call.tool, call.plugin)
            for rate in rates
        }
        if not (counters and self._store.is_remote):
            return question(call, counters)
        try:
            return await asyncio.to_thread(question, call, counters)
        except Unreachable as cause:
            call.add_log_fields(denied_by_limit=next(iter(counters.values())).name)
            return _worded(call, f"the Redis that counts its calls can't be used ({cause})", "later")

    def _refusal(self, call: Call, counters: _Counters) -> str | None:
        waits = [(self._store.wait(rate, key), rate, limit) for (rate, key), limit in counters.items()]
        full = [(seconds, rate, limit) for seconds, rate, limit in waits if seconds is not None]
        return _refuse(call, *max(full, key=lambda wait: wait[0])) if full else None

    def _take_room(self, call: Call, counters: _Counters) -> str | None:
        # A count can't be taken back, so where there are several, all are looked at before any is taken.
        if len(counters) > 1 and (refusal := self._refusal(call, counters)):
            return refusal
        for (rate, key), limit in counters.items():
            if not self._store.count(rate, key):
                return _refuse(call, self._store.wait(rate, key) or 0, rate, limit)
        return None


def _rates(limit: LimitSettings) -> list[RateLimitItem]:
    try:
        rates = parse_many(limit.rate)
    except ValueError:
        raise ConfigError(
            f'{limit.name}: "{limit.rate}" is not a rate; write it as "10/hour" or "100 per 5 minutes", '
            "by second, minute, hour, day, month or year"
        ) from None
    if not all(rate.amount for rate in rates):
        raise ConfigError(f'{limit.name}: a rate of 0 allows nothing; write a rule with then = "deny" instead')
    return rates


def _key(limit: LimitSettings, call: Call) -> str:
    """Name a counter by what it counts, so that replicas agree on it whatever the order of their limits."""
    subject = call.caller if limit.per == "caller" else call.tool
    return hashlib.sha256(json.dumps([sorted(limit.tools), limit.per, subject]).encode()).hexdigest()


def _refuse(call: Call, seconds: float, rate: RateLimitItem, limit: LimitSettings) -> str:
    call.add_log_fields(denied_by_limit=limit.name)
    period = _count(rate.multiples, rate.GRANULARITY.name).removeprefix("1 ")
    allowed = f"{_count(rate.amount, 'call')} per {period} for each {limit.per}"
    return _worded(call, f"the rate limit is {allowed}", f"in {_duration(seconds)}")


def _worded(call: Call, cause: str, when: str) -> str:
    """A call with a key may be a repeat, and its caller must not conclude that the first never ran."""
    if call.idempotency_key is None or call.read_only:
        return f"{call.tool} did not run: {cause}; try again {when}"
    return (
        f"this attempt at {call.tool} was refused: {cause}; an earlier one may have run, so repeat it unchanged {when}"
    )


def _duration(seconds: float) -> str:
    """Round up, so that a caller who waits as told gets through."""
    for unit, length in (("day", 86400), ("hour", 3600), ("minute", 60)):
        if seconds > 2 * length:
            return _count(math.ceil(seconds / length), unit)
    return _count(max(1, math.ceil(seconds)), "second")


def _count(number: int, unit: str) -> str:
    return f"{number} {unit}{'' if number == 1 else 's'}"
