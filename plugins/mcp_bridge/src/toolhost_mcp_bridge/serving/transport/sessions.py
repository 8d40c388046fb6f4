"""Handshake clients' sessions over HTTP. Nobody can use another caller's, or use up their number."""

import asyncio
import secrets
import time
from collections import Counter
from collections.abc import Callable
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.streamable_http import MCP_SESSION_ID_HEADER, check_accept_headers

from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.access import Refused
from toolhost_mcp_bridge.serving.requester import CALLER_KEY
from toolhost_mcp_bridge.serving.transport.conversation import Conversation
from toolhost_mcp_bridge.serving.transport.responder import Responder

_MAX_SESSIONS, _MAX_SESSIONS_OF_ONE = 10_000, 1_000
_IDLE_SECONDS = 30 * 60


class _Session:
    def __init__(self, server: Server[Any], caller: str | None) -> None:
        self.id, self.caller = secrets.token_hex(16), caller
        self.conversation = Conversation(server, self._tell)
        self.requests, self.last_used = 0, time.monotonic()
        self.stream_ends = asyncio.Event()
        self._stream: Responder | None = None

    async def take(self, message: types.JSONRPCMessage, responder: Responder) -> None:
        if not isinstance(message, types.JSONRPCRequest):
            await self.conversation.take(message, responder.request)
            return await responder.end(status=202)
        if message.method == "resources/subscribe" and self._stream and _allow(self._stream) != _allow(responder):
            self.stream_ends.set()  # Its token might hear nothing of this, so the client must open it with the new one.
        with responder.attending(lambda: None):  # In these revisions, to leave is not to cancel.
            answer = await self.conversation.answer(message, responder.post, responder.request)
            await responder.end(answer, as_event=True)

    async def stream(self, responder: Responder) -> None:
        """Serve the stream on which the client waits for news."""
        if responder.request.method != "GET":  # A route for GET takes HEAD too.
            raise Refused.with_error(405, "only GET opens a stream", headers={"Allow": "GET, POST, DELETE"})
        if not check_accept_headers(responder.request)[1]:
            raise Refused.with_error(406, "the client must accept text/event-stream")
        if self._stream:
            raise Refused.with_error(409, "this session has a stream already")
        self._stream, self.stream_ends = responder, asyncio.Event()
        self.conversation.connection.state[CALLER_KEY] = responder.request.scope[CALLER_KEY]
        try:
            with responder.attending(self.stream_ends.set):
                await responder.post()
                await self.stream_ends.wait()
                await responder.end()
        finally:
            self._stream = None

    async def _tell(self, message: Json) -> None:
        if self._stream:
            await self._stream.post(message)


def _allow(responder: Responder) -> object:
    caller = responder.request.scope[CALLER_KEY]
    return caller and caller.allow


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
                await session.stream(responder)
        finally:
            session.requests, session.last_used = session.requests - 1, time.monotonic()
            if not session.conversation.connection.initialize_accepted:
                self._drop(session)
            await self._close_if_done(session)

    def end_streams(self) -> None:
        """End the streams on which clients wait for news, since they would hold up a shutdown."""
        for session in self._open.values():
            session.stream_ends.set()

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
                raise Refused.with_error(404, "there is no such session; initialize a new one")
            return session
        if not (isinstance(message, types.JSONRPCRequest) and message.method == "initialize"):
            raise Refused.with_error(400, "the header Mcp-Session-Id is missing; initialize a session first")
        if len(self._open) >= _MAX_SESSIONS or (caller is not None and self._counts[caller] >= _MAX_SESSIONS_OF_ONE):
            raise Refused.with_error(503, "too many sessions are open", message.id, code=types.INTERNAL_ERROR)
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
            session.stream_ends.set()
            session.conversation.cancel_all()

    async def _close_if_done(self, session: _Session) -> None:
        if session.id not in self._open and not session.requests:
            await session.conversation.close()
