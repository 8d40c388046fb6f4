"""The streams to a server: a program's pipes, streamable HTTP, or SSE."""

import asyncio
import os
import sys
from collections import deque
from collections.abc import AsyncIterator, Callable, Sequence
from contextlib import AsyncExitStack, aclosing, asynccontextmanager
from contextvars import Context, ContextVar, copy_context
from functools import partial
from pathlib import Path
from typing import Any, Self

import httpx2
from anyio.abc import AsyncResource
from mcp import StdioServerParameters, types
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client

from toolhost import ToolError
from toolhost.plumbing import loopback_mounts, mask_known
from toolhost_mcp_bridge.mounting.direct_calls import DirectCalls
from toolhost_mcp_bridge.mounting.failures import MAX_MESSAGE_BYTES, OVERSIZED, TOO_LARGE
from toolhost_mcp_bridge.mounting.last_words import LastWords
from toolhost_mcp_bridge.mounting.login import stored_login
from toolhost_mcp_bridge.mounting.offer import Approach, Json
from toolhost_mcp_bridge.mounting.pipes import open_pipes
from toolhost_mcp_bridge.mounting.sdk_logs import kept_from_logs
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.variables import expanded

_CONNECT_SECONDS, _GOODBYE_SECONDS = 10, 2
_STATUSES: ContextVar[list[int]] = ContextVar("toolhost_mcp_statuses")


def watch_statuses() -> list[int]:
    """Give a list that gets the HTTP status of each message that this task sends from now on. The SDK hides them."""
    statuses: list[int] = []
    _STATUSES.set(statuses)
    return statuses


@asynccontextmanager
async def open_streams(
    mount: Mount,
    approach: Approach,
    last_words: LastWords,
    calls: DirectCalls,
    on_result: Callable[[Json], None],
    on_notice: Callable[[str, Json], None],
    on_closed: Callable[[], None],
    tokens: deque[str],
) -> AsyncIterator[Any]:
    """Start or reach a server. `last_words` gets a program's stderr, and `calls` its pipes.

    `on_result` may mend each result that the SDK is given. `on_notice` gets each notification, in order with the
    results. The last of `tokens` is sent, if there are any.
    """
    url = expanded(mount.server.url)
    if mount.server.url and not url.startswith(("http://", "https://")):
        raise ToolError(f"the url of the server {mount.name} must begin with http:// or https://; check its variable")
    async with AsyncExitStack() as stack:
        transport: Any
        if tokens:
            stack.enter_context(kept_from_logs(tokens))
        if not url:
            connect: Any = partial(open_pipes, calls=calls) if os.name == "posix" else stdio_client
            transport = connect(_program(mount, tokens), stack.enter_context(last_words.open()))
        elif approach == "sse":
            http, cutoff = _http_client(mount, tokens), await stack.enter_async_context(asyncio.timeout(None))
            # The SDK sends no more after one message has failed, and would leave its caller waiting.
            http.on_failure = partial(cutoff.reschedule, 0)
            factory: Any = lambda **defaults: http  # noqa: E731
            transport = sse_client(url, httpx_client_factory=factory, max_sse_event_size=MAX_MESSAGE_BYTES)
        else:
            http = await stack.enter_async_context(_http_client(mount, tokens))
            transport = streamable_http_client(
                url, http_client=http, max_sse_event_size=MAX_MESSAGE_BYTES, keep_open_on_network_error=True
            )
        incoming, outgoing = await stack.enter_async_context(transport)
        yield _Incoming(incoming, on_result, on_notice, tokens), _Outgoing(outgoing, on_closed)


def _http_client(mount: Mount, tokens: deque[str]) -> "_HttpClient":
    """Make the client for every request to a server at a URL."""

    def sign(request: httpx2.Request) -> httpx2.Request:
        request.headers["Authorization"] = f"Bearer {tokens[-1]}"
        return request

    timeout = httpx2.Timeout(None, connect=_CONNECT_SECONDS)
    headers = _expanded(mount.server.headers)
    auth = sign if tokens else stored_login(mount)
    limits = httpx2.Limits(max_keepalive_connections=20)  # Subscriptions hold connections, and must not use them up.
    return _HttpClient(headers=headers, auth=auth, timeout=timeout, limits=limits, mounts=loopback_mounts())


class _HttpClient(httpx2.AsyncClient):
    """Notes how each message fared, once any sign-in has had its turn."""

    on_failure: Callable[[], None] | None = None

    async def send(self, request: httpx2.Request, **options: Any) -> httpx2.Response:
        if request.method != "POST":
            async with asyncio.timeout(_GOODBYE_SECONDS if request.method == "DELETE" else None):
                return await super().send(request, **options)
        try:
            response = await super().send(request, **options)
        except httpx2.HTTPError:
            if self.on_failure:
                self.on_failure()
            raise
        _STATUSES.get([]).append(response.status_code)
        if response.is_error and self.on_failure:
            self.on_failure()
        is_stream = response.headers.get("content-type", "").lower().startswith("text/event-stream")
        return response if is_stream else await _read_within_limit(response)


async def _read_within_limit(response: httpx2.Response) -> httpx2.Response:
    """The SDK limits an event, but would read any other body whole."""
    body = bytearray()
    async with aclosing(response):
        async for chunk in response.aiter_bytes():
            body += chunk
            if len(body) > MAX_MESSAGE_BYTES:
                _STATUSES.get([]).append(OVERSIZED)
                raise httpx2.ReadError(TOO_LARGE, request=response.request)
    headers = [pair for pair in response.headers.raw if pair[0].lower() != b"content-encoding"]
    whole = httpx2.Response(response.status_code, headers=headers, content=bytes(body), request=response.request)
    whole.next_request, whole.history = response.next_request, response.history  # The SDK follows redirects by these.
    return whole


class _Incoming(AsyncResource):
    """The stream from the server, whose results are seen before the SDK judges them."""

    def __init__(
        self, stream: Any, on_result: Callable[[Json], None], on_notice: Callable[[str, Json], None], tokens: deque[str]
    ) -> None:
        self._stream, self._on_result, self._on_notice, self._tokens = stream, on_result, on_notice, tokens

    @property
    def last_context(self) -> Context | None:
        """Over HTTP, that of the request on whose stream the last message came. The SDK runs its callbacks in it."""
        return getattr(self._stream, "last_context", None)

    def __aiter__(self) -> Self:
        return self

    async def __anext__(self) -> Any:
        item = await anext(self._stream)
        if not isinstance(item, Exception) and type(item.message) is types.JSONRPCResponse:
            self._on_result(item.message.result)
        elif not isinstance(item, Exception) and type(item.message) is types.JSONRPCError:
            error = item.message.error  # The SDK puts its message into a trace.
            error.message = mask_known(error.message, self._tokens)
        elif not isinstance(item, Exception) and type(item.message) is types.JSONRPCNotification:
            context = self.last_context or copy_context()
            context.copy().run(self._on_notice, item.message.method, item.message.params or {})
        return item

    async def aclose(self) -> None:
        await self._stream.aclose()


class _Outgoing(AsyncResource):
    """The stream to the server, which the SDK closes when the connection ends. Nothing else tells of an idle one."""

    def __init__(self, stream: Any, on_closed: Callable[[], None]) -> None:
        self.send, self._stream, self._on_closed = stream.send, stream, on_closed

    async def aclose(self) -> None:
        self._on_closed()
        await self._stream.aclose()


def _program(mount: Mount, tokens: Sequence[str] = ()) -> StdioServerParameters:
    server = mount.server
    command = [expanded(word, only=server.expand) for word in (server.command, *server.args)]
    env, folder = _expanded(server.env), mount.folder / server.cwd
    if tokens:
        env[server.credential_env] = tokens[-1]
    if not folder.is_dir():
        raise ToolError(f"the cwd of the server {mount.name} is not a folder; correct it")
    if os.name == "posix":
        guard = str(Path(__file__).with_name("guard.py"))
        command = [sys.executable, "-I", "-S", guard, env.get("LC_CTYPE", ""), *command]
    return StdioServerParameters(command=command[0], args=command[1:], env=env, cwd=folder)


def _expanded(values: dict[str, str]) -> dict[str, str]:
    return {key: expanded(value) for key, value in values.items()}
