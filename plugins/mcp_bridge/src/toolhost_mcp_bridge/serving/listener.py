"""Listening on HTTP, and stopping without losing a call."""

import asyncio
import logging
import select
import socket
from contextlib import suppress

import click
import uvicorn

from toolhost import ConfigError, Host
from toolhost_mcp_bridge.serving.http import TOKEN_PREFIX, build_app, is_loopback, read_tokens
from toolhost_mcp_bridge.serving.server import run
from toolhost_mcp_bridge.settings import BridgeSettings

_LAST_REQUEST_SECONDS = 0.5
_SHUTDOWN_SECONDS = 120


def serve_http(host: Host, settings: BridgeSettings, address: str, port: int, *, stateless: bool) -> None:
    """Serve until SIGTERM or Ctrl-C, then finish the calls in flight."""
    address = "127.0.0.1" if address == "localhost" else address.strip("[]")
    if not is_loopback(address) and not read_tokens(settings):
        raise ConfigError(f"{address} is not loopback, so clients need tokens; set {TOKEN_PREFIX}NAME to a long secret")
    app = build_app(host, settings, stateless=stateless, address=address)
    config = uvicorn.Config(
        app,
        log_level="warning",
        access_log=False,
        proxy_headers=False,
        server_header=False,
        timeout_graceful_shutdown=_SHUTDOWN_SECONDS,
    )
    logging.getLogger("uvicorn.error").addFilter(_is_no_cancellation)
    try:
        listener = socket.create_server((address, port), family=socket.AF_INET6 if ":" in address else socket.AF_INET)
    except OSError as error:
        raise ConfigError(
            f"can't listen on {address}:{port} ({error.strerror}); pass another --port or --host"
        ) from None
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)  # accepted connections inherit it
    url = f"http://{f'[{address}]' if ':' in address else address}:{listener.getsockname()[1]}/mcp"
    click.echo(f"Serving {len(host.tools)} tools at {url}", err=True)
    run(_DrainingServer(config).serve([listener]))


def _is_no_cancellation(record: logging.LogRecord) -> bool:
    """A forced stop cancels the calls in flight. That is in the audit log, and needs no traceback."""
    cancelled = record.exc_info and isinstance(record.exc_info[1], asyncio.CancelledError)
    return not cancelled and "CancelledError" not in str(record.msg)


class _DrainingServer(uvicorn.Server):
    """uvicorn closes a connection whose request has not arrived yet, and a load balancer won't repeat a POST."""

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
            await asyncio.wait([finishing], timeout=0.1)
