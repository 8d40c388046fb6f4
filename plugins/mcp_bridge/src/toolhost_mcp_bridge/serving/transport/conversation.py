"""One client's messages that refer to each other: its handshake, its cancellations and its answers."""

from collections.abc import Coroutine
from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, aclose_shielded
from mcp.shared.dispatcher import CallOptions
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import cancelled_request_id_from_params
from starlette.requests import Request

from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.transport.exchange import Exchange, Post, Questions
from toolhost_mcp_bridge.serving.transport.messages import Params, notification

NoRequest = types.JSONRPCNotification | types.JSONRPCResponse | types.JSONRPCError


class Conversation:
    """That of standard input, or of a session. What is sent outside any request goes to `post`."""

    def __init__(self, server: Server[Any], post: Post) -> None:
        self.connection = Connection.for_loop(self)
        self._server, self._post = server, post
        self._questions = Questions()
        self._running: set[Exchange] = set()

    def answer(
        self, request: types.JSONRPCRequest, post: Post, http: Request | None = None, own: Connection | None = None
    ) -> Coroutine[Any, Any, Json | None]:
        """Begin a request, so that it can be cancelled at once. One of the newest revision has its `own` connection."""
        exchange = Exchange(request, post, http, None if own else self._questions)
        self._running.add(exchange)
        return self._finish(exchange, own or self.connection)

    async def _finish(self, exchange: Exchange, connection: Connection) -> Json | None:
        try:
            return await exchange.answer(self._server, connection)
        finally:
            self._running.discard(exchange)

    async def take(self, message: NoRequest, http: Request | None = None) -> None:
        """Take a notification, or the answer to a question."""
        if not isinstance(message, types.JSONRPCNotification):
            self._questions.take(message)
        elif message.method == "notifications/cancelled":
            named = cancelled_request_id_from_params(message.params)
            for exchange in self._running:
                if str(exchange.request_id) == str(named):  # Some clients send a number back as text.
                    exchange.cancel()
        else:
            runner = ServerRunner(self._server, self.connection, None)
            await runner.on_notify(Exchange(message, self._post, http), message.method, message.params)

    def cancel_all(self) -> None:
        """Cancel the requests that are running."""
        for exchange in self._running:
            exchange.cancel()

    async def close(self) -> None:
        """End the client's subscriptions. Call this after its last request, which might otherwise add one."""
        await aclose_shielded(self.connection)

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        """Send a notification outside any request. The SDK calls this."""
        await self._post(notification(method, params))

    async def send_raw_request(self, method: str, params: Params, opts: CallOptions | None = None) -> Json:
        """Refuse, since each of our questions goes with a request."""
        raise NoBackChannelError(method)
