"""The HTTP clients that keep a host's connections. Nothing is imported or opened before the first call."""

import os
import threading
from collections.abc import Iterator
from contextlib import closing
from typing import TYPE_CHECKING, Any

from toolhost import Service
from toolhost.plumbing import is_loopback

if TYPE_CHECKING:
    import httpx2


class Pool:
    """A client for each kind of address."""

    def __init__(self) -> None:
        self._clients: dict[tuple[int, bool, str], httpx2.Client] = {}
        self._lock = threading.Lock()

    def __reduce__(self) -> tuple[Any, ...]:
        return Pool, ()  # A worker process makes its own connections.

    def client(self, url: "httpx2.URL") -> "httpx2.Client":
        """Give a client for an address."""
        # A forked server must not share its parent's sockets.
        key = (os.getpid(), is_loopback(url.host), url.scheme)
        with self._lock:
            if key not in self._clients:
                self._clients[key] = _new_client(url)
            return self._clients[key]

    def close(self) -> None:
        """Close the connections."""
        while self._clients:
            self._clients.popitem()[1].close()


def _new_client(url: "httpx2.URL") -> "httpx2.Client":
    """Make a client that keeps no cookies, since callers share it. One for loopback takes no proxy."""
    import ssl
    from http.cookiejar import CookieJar, DefaultCookiePolicy

    import httpx2

    transport = None
    if is_loopback(url.host):
        # Loading the trusted certificates is slow, and plain HTTP needs none.
        transport = httpx2.HTTPTransport(verify=url.scheme == "https" or ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT))
    return httpx2.Client(cookies=CookieJar(DefaultCookiePolicy(allowed_domains=[])), transport=transport)


def _open_pool() -> Iterator[Pool]:
    with closing(Pool()) as pool:
        yield pool


POOL_SERVICE = Service(Pool, _open_pool, per="host")
