"""Handshake clients' sessions. Nobody can use another caller's, or use up their number."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, aclose_shielded
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, REQUEST_CANCELLED, check_accept_headers
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params

from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.transport.exchange import Exchange, Params, Questions, notification
from toolhost_mcp_bridge.serving.transport.messages import error_message, refusal
from toolhost_mcp_bridge.serving.transport.responder import Responder

_MAX_SESSIONS, _MAX_SESSIONS_OF_ONE = 10_000, 1_000
_IDLE_SECONDS = 30 * 60
_CANCELLED = types.ErrorData(code=REQUEST_CANCELLED, message="the request was cancelled")


class _Session:
    """To the SDK, this is the channel for what is sent outside any request."""

    def __init__(self, server: Server[Any], caller: str | None) -> None:
        self.id, self.caller = secrets.token_hex(16), caller
        self.connection = Connection.for_loop(self, session_id=self.id)
        self.requests, self.last_used = 0, time.monotonic()
        self._runner = ServerRunner(server, self.connection, None)
        self._questions = Questions()
        self._running: set[Exchange] = set()
        self._standing: Responder | None = None
        self._stream_ends = asyncio.Event()

    async def take(self, message: types.JSONRPCMessage, responder: Responder) -> None:
        if isinstance(message, types.JSONRPCRequest):
            return await self._answer(message, responder)
        if not isinstance(message, types.JSONRPCNotification):
            self._questions.take(message)
        elif message.method == "notifications/cancelled":
            self._cancel(cancelled_request_id_from_params(message.params))
        else:
            exchange = Exchange(message, self._post, responder.request)
            await self._runner.on_notify(exchange, message.method, message.params)
        await responder.end(status=202)

    async def _answer(self, request: types.JSONRPCRequest, responder: Responder) -> None:
        exchange = Exchange(request, responder.post, responder.request, self._questions)
        self._running.add(exchange)
        try:
            with responder.attending(lambda: None):  # In these revisions, to leave is not to cancel.
                await responder.end(await exchange.answer(self._runner) or error_message(request.id, _CANCELLED))
        finally:
            self._running.discard(exchange)

    def _cancel(self, request_id: types.RequestId | None) -> None:
        for exchange in self._running:
            if str(exchange.request_id) == str(request_id):  # Some clients send a number back as text.
                exchange.cancel()

    async def stand(self, responder: Responder) -> None:
        """Serve the stream on which the client waits for news."""
        if not check_accept_headers(responder.request)[1]:
            raise refusal(406, "the client must accept text/event-stream")
        if self._standing:
            raise refusal(409, "this session has a stream already")
        self._standing, self._stream_ends = responder, asyncio.Event()
        try:
            with responder.attending(self._stream_ends.set):
                await responder.post()
                await self._stream_ends.wait()
                await responder.end()
        finally:
            self._standing = None

    def end_stream(self) -> None:
        self._stream_ends.set()

    def cancel_all(self) -> None:
        self.end_stream()
        for exchange in self._running:
            exchange.cancel()

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        await self._post(notification(method, params))

    async def send_raw_request(self, method: str, params: Params, opts: CallOptions | None = None) -> Json:
        raise NoBackChannelError(method)  # Each of our questions goes with a request.

    async def _post(self, message: Json) -> None:
        if self._standing:
            await self._standing.post(message)


class Sessions:
    """Those of one server."""

    def __init__(self, server: Server[Any]) -> None:
        self._server = server
        self._open: dict[str, _Session] = {}
        self._counts: Counter[str | None] = Counter()

    async def serve(self, caller: str | None, message: types.JSONRPCMessage | None, responder: Responder) -> None:
        """Serve a POST's `message`, or else a GET or a DELETE."""
        session = self._session_for(caller, message, responder.request.headers.get(MCP_SESSION_ID_HEADER))
        responder.headers.append((MCP_SESSION_ID_HEADER.encode(), session.id.encode()))
        session.requests += 1
        try:
            if message:
                await session.take(message, responder)
            elif responder.request.method == "DELETE":
                self._drop(session)
                await responder.end()
            else:
                await session.stand(responder)
        finally:
            session.requests, session.last_used = session.requests - 1, time.monotonic()
            if not session.connection.initialize_accepted:
                self._drop(session)
            await self._close_if_done(session)

    def end_streams(self) -> None:
        """End the streams on which clients wait for news, since they would hold up a shutdown."""
        for session in self._open.values():
            session.end_stream()

    async def expire(self) -> None:
        """End each session that has been idle too long, and all of them when this is cancelled."""
        try:
            while True:
                await asyncio.sleep(_IDLE_SECONDS / 10)
                await self._end(lambda each: not each.requests and each.last_used + _IDLE_SECONDS < time.monotonic())
        finally:
            await self._end(lambda each: True)

    def _session_for(self, caller: str | None, message: types.JSONRPCMessage | None, named: str | None) -> _Session:
        if named is not None:
            session = self._open.get(named)
            if session is None or session.caller != caller:
                raise refusal(404, "there is no such session; initialize a new one")
            return session
        if not (isinstance(message, types.JSONRPCRequest) and message.method == "initialize"):
            raise refusal(400, "the header Mcp-Session-Id is missing; initialize a session first")
        if len(self._open) >= _MAX_SESSIONS or (caller is not None and self._counts[caller] >= _MAX_SESSIONS_OF_ONE):
            raise refusal(503, "too many sessions are open", message.id, code=types.INTERNAL_ERROR)
        session = _Session(self._server, caller)
        self._open[session.id] = session
        self._counts[caller] += 1
        return session

    async def _end(self, is_due: Callable[[_Session], bool]) -> None:
        due = [session for session in self._open.values() if is_due(session)]
        for session in due:
            self._drop(session)
        for session in due:
            await self._close_if_done(session)

    def _drop(self, session: _Session) -> None:
        if self._open.pop(session.id, None):
            self._counts[session.caller] -= 1
            if not self._counts[session.caller]:  # An issuer may know any number of callers.
                del self._counts[session.caller]
            session.cancel_all()

    async def _close_if_done(self, session: _Session) -> None:
        """Its subscriptions end after its last request, which might otherwise add one."""
        if session.id not in self._open and not session.requests:
            await aclose_shielded(session.connection)
