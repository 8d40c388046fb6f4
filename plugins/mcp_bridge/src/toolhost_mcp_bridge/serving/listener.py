"""Listening on HTTP, and stopping without losing a call."""

import asyncio
import logging
import select
import socket
from collections.abc import Callable
from contextlib import nullcontext, suppress
from typing import Any, cast

import click
import uvicorn
from starlette.types import ASGIApp
from uvicorn.protocols.http.h11_impl import H11Protocol

from toolhost import Host, Settings
from toolhost.plumbing import listen
from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.access import Access
from toolhost_mcp_bridge.serving.endpoint import ARRIVED_KEY, SILENCE_SECONDS, McpEndpoint
from toolhost_mcp_bridge.serving.http import build_app, with_shortcut
from toolhost_mcp_bridge.serving.reloading import Reloader
from toolhost_mcp_bridge.serving.server import build_server, run
from toolhost_mcp_bridge.serving.subscriptions import Subscriptions

_LAST_REQUEST_SECONDS = 0.5
_SHUTDOWN_SECONDS = 120
_UNREAD_SECONDS = 30


def serve_http(
    host: Host,
    read_settings: Callable[[], Settings],
    address: str,
    port: int,
    *,
    stateless: bool,
    reloader: Reloader | None = None,
) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the calls in flight."""
    address = "127.0.0.1" if address == "localhost" else address.strip("[]")
    news = Subscriptions(reloads=bool(reloader), sessions=not stateless)
    server = build_server(host, subscriptions=news)
    endpoint = McpEndpoint(host, server, Access(read_settings(), address), stateless=stateless)
    app = build_app(endpoint, standing_streams=bool(reloader or host.unlisted_tools) and not stateless)
    listener = listen(address, port)

    def reload() -> None:
        access = endpoint.access.reloaded(read_settings())  # It comes first, so that a fault in it changes nothing.
        host.reload()
        endpoint.access = access

    def end_idle_streams() -> None:
        if endpoint.sessions:
            endpoint.sessions.end_streams()
        news.end_streams()

    async def main() -> None:
        async with reloader.following(reload, news.tell_of_reload) if reloader else nullcontext():
            await _DrainingServer(_configure(with_shortcut(app, endpoint)), end_idle_streams).serve([listener])

    url = f"http://{f'[{address}]' if ':' in address else address}:{listener.getsockname()[1]}/mcp"
    click.echo(f"Serving {len(host.offered_tools)} tools at {url}", err=True)
    run(main())


def _configure(app: ASGIApp) -> uvicorn.Config:
    config = uvicorn.Config(
        app,
        http=_ImpatientProtocol,
        ws="none",  # An upgraded connection would leave our protocol's timers running for ever.
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
    logging.getLogger("uvicorn.error").addFilter(_is_no_upgrade)
    return config


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """A forced stop cancels the calls in flight. That is in the audit log, and needs no traceback."""
    cancelled = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not cancelled and "CancelledError" not in str(record.msg)


def _is_no_upgrade(record: logging.LogRecord) -> bool:
    """Java's client offers one with each request, and nothing is amiss."""
    return not str(record.msg).startswith(("Unsupported upgrade", "No supported WebSocket"))


class _ImpatientProtocol(H11Protocol):
    """uvicorn would wait for ever for a request's headers, the body of a refused one, or a client to read.

    httptools is quicker than h11, but it sets no limit to the headers, and loses the body of a request that offers an
    upgrade to HTTP/2, as Java's client does.
    """

    def connection_made(self, transport: Any) -> None:
        super().connection_made(transport)
        self._idle_since, self._unread = self.loop.time(), 0
        self._idle_check = self.loop.call_later(SILENCE_SECONDS, self._close_if_idle)
        self._reading_check = self.loop.call_later(_UNREAD_SECONDS, self._drop_if_not_reading)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        if self.cycle and not self.cycle.more_body:
            cast(Json, self.cycle.scope)[ARRIVED_KEY] = True

    def resume_writing(self) -> None:
        self._unread = 0
        super().resume_writing()

    def on_response_complete(self) -> None:
        self._idle_since = self.loop.time()
        super().on_response_complete()

    def connection_lost(self, exc: Exception | None) -> None:
        self._idle_check.cancel()
        self._reading_check.cancel()
        super().connection_lost(exc)

    def _drop_if_not_reading(self) -> None:
        before, self._unread = self._unread, self.transport.get_write_buffer_size()
        self._reading_check = self.loop.call_later(_UNREAD_SECONDS, self._drop_if_not_reading)
        if 0 < before <= self._unread:
            self.transport.abort()  # Closing would wait for the rest to be read.

    def _close_if_idle(self) -> None:
        is_idle = self.cycle is None or self.cycle.response_complete
        patience = self._idle_since + SILENCE_SECONDS - self.loop.time() if is_idle else SILENCE_SECONDS
        if patience > 0:
            self._idle_check = self.loop.call_later(patience, self._close_if_idle)
        else:
            self.transport.close()


class _DrainingServer(uvicorn.Server):
    """uvicorn closes a connection whose request has not arrived yet, and a load balancer won't repeat a POST."""

    def __init__(self, config: uvicorn.Config, end_idle_streams: Callable[[], None]) -> None:
        super().__init__(config)
        self._end_idle_streams = end_idle_streams

    async def shutdown(self, sockets: list[socket.socket] | None = None) -> None:
        for listener in sockets or ():
            for _ in range(1000):  # until the connections in the kernel's queue are accepted
                if not select.select([listener], [], [], 0)[0]:
                    break
                await asyncio.sleep(0)
            with suppress(OSError, NotImplementedError):
                listener.shutdown(socket.SHUT_RDWR)
                asyncio.get_running_loop().remove_reader(listener)
        await asyncio.sleep(_LAST_REQUEST_SECONDS)
        # From Python 3.12 on, uvicorn waits for open connections even after a second Ctrl-C.
        finishing = asyncio.create_task(super().shutdown(sockets))
        while not finishing.done() and not self.force_exit:
            self._end_idle_streams()
            await asyncio.wait([finishing], timeout=0.1)
