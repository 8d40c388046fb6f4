"""Where calls are counted: in memory, or in a Redis that replicas share."""

import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

from limits import RateLimitItem
from limits.errors import StorageError
from limits.storage import MemoryStorage, RedisStorage
from limits.strategies import MovingWindowRateLimiter

from toolhost import Settings
from toolhost.plumbing import install_command, is_loopback

_TIMEOUT_SECONDS = 2
_KEY_PREFIX = "toolhost-policy:1"  # The number is the version of the keys' format.


class Unreachable(Exception):
    """The store can't be used. The message holds no part of its URL."""


class Store:
    """Counts in a moving window, so that no span of the period, wherever it starts, has more calls than the rate."""

    def __init__(self, storage: MemoryStorage | RedisStorage) -> None:
        self.is_remote = isinstance(storage, RedisStorage)
        self._limiter = MovingWindowRateLimiter(storage)
        self._lock = threading.Lock()

    def wait(self, rate: RateLimitItem, key: str) -> float | None:
        """Give the seconds until there is room for a call, or None if there is room now."""
        with self._using():
            reset_time, remaining = self._limiter.get_window_stats(rate, key)
        return None if remaining > 0 else max(0, reset_time - time.time())

    def count(self, rate: RateLimitItem, key: str) -> bool:
        """Count a call if there is room for it, in one atomic step."""
        with self._using():
            return self._limiter.hit(rate, key)

    @contextmanager
    def _using(self) -> Iterator[None]:
        if not self.is_remote:
            with self._lock:  # The library's memory storage starts its timer without one.
                yield
            return
        try:
            yield
        except StorageError as error:
            raise Unreachable(type(error.storage_error).__name__) from None


def open_store(store: str | None, settings: Settings) -> Store:
    """Make the store that the `store` key names. Nothing connects until a call is counted."""
    if store is None:
        return Store(MemoryStorage())
    try:
        import redis
    except ImportError:
        raise settings.error(f"store needs the Redis client; run: {install_command('redis<8')}") from None
    url = settings.expand("store", store)
    timeouts = {"socket_timeout": _TIMEOUT_SECONDS, "socket_connect_timeout": _TIMEOUT_SECONDS}
    try:
        pool = redis.ConnectionPool.from_url(url, **timeouts)
        pool.connection_class(**pool.connection_kwargs)  # This finds an unknown option, and does not connect.
    except (ValueError, TypeError, redis.RedisError):  # Their messages may quote the password.
        raise settings.error(
            "store is not a Redis URL; write redis://:PASSWORD@HOST:PORT/0, rediss://... or unix:///PATH, "
            "with the password percent-encoded"
        ) from None
    # This is the client's own reading of the URL, in which a query can name the host too.
    if not is_loopback(pool.connection_kwargs.get("host", "localhost")):
        settings.require_named("store is beyond loopback")
    return Store(RedisStorage("redis://", connection_pool=pool, key_prefix=_KEY_PREFIX, wrap_exceptions=True))
