"""One host's clients of a server, and the event loop that they live on. This module does not import the SDK."""

import threading
from collections.abc import Callable, Iterator
from contextlib import closing, suppress
from functools import cache
from typing import TYPE_CHECKING, Any

from toolhost import Service
from toolhost_mcp_bridge.mounting.flight import Flight
from toolhost_mcp_bridge.mounting.offer import Record
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.passing import SERVING_LOOPS

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolhost.plumbing import BackgroundLoop
    from toolhost_mcp_bridge.mounting.callers import Clients

_CLOSE_SECONDS = 10
# Only the gate reads these, so an edit to one is no reason to restart a server.
_GATE_KEYS = {"prefix", "read_only", "trust_read_only_hints", "private", "timeout", "max_read_bytes"}


class Connection:
    """Clients need a loop that outlasts every caller. That of `serve` does; otherwise they get one on a thread."""

    def __init__(self) -> None:
        self._clients: Clients | None = None
        self._loop: AbstractEventLoop | None = None
        self._background: BackgroundLoop | None = None
        self._choosing = threading.Lock()

    async def send(self, flight: Flight) -> Any:
        """Send a request to the server, from any loop."""
        import asyncio

        running = asyncio.get_running_loop()
        loop = self._loop or self._choose_loop(running)
        if loop is running:
            return await self._send_here(flight)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(self._send_here(flight), loop))

    def close(self) -> None:
        """Stop the server. This waits until it has gone, unless `serve` is still running to see to that."""
        import asyncio

        async def close_client() -> None:
            if self._clients:
                with suppress(TimeoutError):
                    await asyncio.wait_for(self._clients.close(), _CLOSE_SECONDS)

        loop = self._loop
        if loop is None:
            return
        if self._background:
            self._background.submit(close_client()).result()
            self._background.retire()
            self._background.join()
        elif loop.is_running():
            asyncio.run_coroutine_threadsafe(close_client(), loop)
        else:
            loop.run_until_complete(close_client())

    async def _send_here(self, flight: Flight) -> Any:
        if self._clients is None:
            from toolhost_mcp_bridge.mounting.callers import Clients  # Here the slow import blocks no caller.

            self._clients = Clients(flight.server.mount, flight.server.record.offer.approach)
        return await self._clients.send(flight)

    def _choose_loop(self, running: "AbstractEventLoop") -> "AbstractEventLoop":
        from toolhost.plumbing import BackgroundLoop

        with self._choosing:
            if self._loop is None and running in SERVING_LOOPS:
                self._loop = running
            elif self._loop is None:
                self._background = BackgroundLoop()
                self._loop = self._background.loop
            return self._loop


@cache
def connection_type(server: str) -> Any:
    """Give the type under which a server's tools inject its connection."""
    return type(f"Connection_{server}", (Connection,), {})


def connection_service(mount: Mount, record: Record) -> Service:
    """Keep a server's connection for as long as the host lives. A reload keeps it too, while the service is equal."""
    # Another record means a new version of the server, which only a new start would run.
    version = repr((mount.folder, mount.server.model_dump(exclude=_GATE_KEYS), record))
    return Service(connection_type(mount.name), _opener(version), per="host")


@cache
def _opener(version: str) -> Callable[[], Iterator[Connection]]:
    """Give one function for each version, since services are equal only if their functions are."""

    def open_connection() -> Iterator[Connection]:
        with closing(Connection()) as connection:
            yield connection

    return open_connection
