"""The counters in Redis. Each is a total, and a sorted set of its uses by their ends."""

import math
import time
from collections.abc import Callable, Collection, Iterator
from contextlib import contextmanager
from decimal import Decimal
from itertools import islice
from typing import Any

from toolhost import Host, Settings
from toolhost.plumbing import install_command, is_loopback
from toolhost_policy.limits.counting import USES_FOR_A_WAIT, Book, State, T, Unreachable, Use

_TIMEOUT_SECONDS = 2
_KEY_PREFIX = "toolhost-policy:2"  # The number is the version of the keys' format.
_SCANNED = 1000  # A report looks at this many counters of a limit, unless it is to show more.
_SPARE_SECONDS = 60  # A key outlasts its last use by this much, for the hosts whose clocks are behind.


class RedisCounts:
    """`Counts` in the Redis that the `store` key names. Nothing connects until a call is counted."""

    def __init__(self, settings: Settings) -> None:
        try:
            import redis
        except ImportError:
            raise settings.error(f"store needs the Redis client; run: {install_command('policy[redis]')}") from None
        url = settings.expand("store", settings["store"])
        timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
        try:
            pool = redis.ConnectionPool.from_url(url, decode_responses=True, **timeouts)
            pool.connection_class(**pool.connection_kwargs)  # This finds an unknown option, and does not connect.
        except (ValueError, TypeError, redis.RedisError):  # Their messages may quote the password.
            raise settings.error(
                "store is not a Redis URL; write redis://:PASSWORD@HOST:PORT/0, rediss://... or unix:///PATH, "
                "with the password percent-encoded"
            ) from None
        # This is the client's own reading of the URL, in which a query can name the host too.
        if not is_loopback(pool.connection_kwargs.get("host", "localhost")):
            settings.require_named("store is beyond loopback")
        self._client: Any = redis.Redis(connection_pool=pool)

    def look(self, host: Host, work: Callable[[Book], T]) -> T:
        """Read."""
        with _reaching():
            return work(_Book(self._client))

    def change(self, host: Host, counters: Collection[str], work: Callable[[Book], T]) -> T:
        """Try the work until no other host has changed one of the counters meanwhile."""
        with _reaching():
            done: T = self._client.transaction(
                lambda pipeline: work(_Book(pipeline)), *(_keys(each)[0] for each in counters), value_from_callable=True
            )
            return done


class _Book:
    """A counter's hash has its `total` and `label`, and the cost of each use by that use's id."""

    def __init__(self, redis: Any) -> None:
        self._redis = redis

    def state(self, counter: str, use: str, now: float) -> State:
        costs, ends = _keys(counter)
        listed = self._redis.zrangebyscore(ends, "-inf", now, withscores=True)
        if (own_end := self._redis.zscore(ends, use) or 0) > now:
            listed.append((use, own_end))
        total, *amounts = self._redis.hmget(costs, ["total", *(id for id, _ in listed)])
        return State.of(Decimal(total or 0), _uses(listed, amounts), now)

    def next_to_end(self, counter: str, now: float) -> list[Use]:
        costs, ends = _keys(counter)
        listed = self._redis.zrangebyscore(ends, f"({now}", "+inf", 0, USES_FOR_A_WAIT, withscores=True)
        return _uses(listed, self._redis.hmget(costs, [id for id, _ in listed])) if listed else []

    def save(self, counter: str, total: Decimal, dropped: list[Use], added: Use | None, label: str = "") -> None:
        costs, ends = _keys(counter)
        self._begin_changes()
        if ids := [use.id for use in dropped]:
            self._redis.hdel(costs, *ids)
            self._redis.zrem(ends, *ids)
        self._redis.hset(costs, mapping={"total": str(total)} | ({"label": label} if label else {}))
        if added:
            self._redis.hset(costs, added.id, str(added.cost))
            self._redis.zadd(ends, {added.id: added.ends_at})
            for key in (costs, ends):
                self._redis.expire(key, math.ceil(added.ends_at - time.time()) + _SPARE_SECONDS)

    def delete(self, counter: str) -> None:
        self._begin_changes()
        self._redis.delete(*_keys(counter))

    def fullest(self, prefix: str, now: float, most: int) -> list[tuple[str, str]]:
        keys = islice(self._redis.scan_iter(_keys(f"{prefix}*")[0], count=_SCANNED), max(_SCANNED, most))
        found = [(self._redis.hmget(key, ["total", "label"]), key.split(":")[2]) for key in keys]
        found.sort(key=lambda each: -Decimal(each[0][0] or 0))
        return [(counter, label or "") for (_, label), counter in found[:most]]

    def _begin_changes(self) -> None:
        if not self._redis.explicit_transaction:
            self._redis.multi()


def _keys(counter: str) -> tuple[str, str]:
    return f"{_KEY_PREFIX}:{counter}:costs", f"{_KEY_PREFIX}:{counter}:ends"


def _uses(listed: list[tuple[str, float]], costs: list[str | None]) -> list[Use]:
    """A use with no cost has been dropped since it was listed."""
    return [Use(id, end, Decimal(cost)) for (id, end), cost in zip(listed, costs, strict=True) if cost is not None]


@contextmanager
def _reaching() -> Iterator[None]:
    import redis

    try:
        yield
    except redis.RedisError as error:
        raise Unreachable(f"the Redis that counts its calls can't be used ({type(error).__name__})") from None
