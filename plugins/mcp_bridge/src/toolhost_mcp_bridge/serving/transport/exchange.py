"""One message on its way through the SDK's handlers, with the channel on which they reach its client."""

import asyncio
import itertools
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.server.runner import ServerRunner, modern_error_data
from mcp.shared.dispatcher import CallOptions, coerce_request_id
from mcp.shared.exceptions import NoBackChannelError
from mcp.shared.jsonrpc_dispatcher import progress_token_from_params
from mcp.shared.message import ServerMessageMetadata
from mcp.shared.transport_context import TransportContext
from starlette.requests import Request

from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.transport.messages import Params, error_message, notification

Post = Callable[[Json], Awaitable[None]]
_Answer = asyncio.Future[types.JSONRPCResponse | types.JSONRPCError]
_WITHDRAWING_SECONDS = 5


class Questions:
    """Our requests to one client, which wait for its answers."""

    def __init__(self) -> None:
        self._ids = itertools.count(1)
        self._open: dict[types.RequestId, _Answer] = {}

    @contextmanager
    def opened(self) -> Iterator[tuple[int, _Answer]]:
        """Give a new request's id, and its answer to come."""
        number = next(self._ids)
        self._open[number] = asyncio.get_running_loop().create_future()
        try:
            yield number, self._open[number]
        finally:
            del self._open[number]

    def take(self, answer: types.JSONRPCResponse | types.JSONRPCError) -> None:
        """Hand an answer to the request that waits for it, if one still does."""
        waiting = None if answer.id is None else self._open.get(coerce_request_id(answer.id))
        if waiting and not waiting.done():
            waiting.set_result(answer)


class Exchange:
    """The SDK's `DispatchContext`. Without `questions`, the client can be told things, but not asked."""

    def __init__(
        self,
        message: types.JSONRPCRequest | types.JSONRPCNotification,
        post: Post,
        http: Request | None = None,
        questions: Questions | None = None,
    ) -> None:
        self.request_id = message.id if isinstance(message, types.JSONRPCRequest) else None
        self.message_metadata = ServerMessageMetadata(request_context=http)
        self._message, self._post, self._questions = message, post, questions
        self._scope = anyio.CancelScope()
        self._unanswered: set[int] = set()
        self._has_ended = False

    async def answer(self, server: Server[Any], connection: Connection) -> Json | None:
        """Run a request's handler. Give the message that answers it, or None if it was cancelled."""
        if self._scope.cancel_called:  # A tool may have done its work before the handler first waits.
            return None
        runner = ServerRunner(server, connection, None)
        try:
            with self._scope:
                result = await runner.on_request(self, self._message.method, self._message.params)
                return {"jsonrpc": "2.0", "id": self.request_id, "result": result}
            return None
        except Exception as failure:
            error = modern_error_data(failure)  # It tells the client nothing of an unforeseen one.
            return error_message(self.request_id, error.code, error.message, error.data)
        finally:
            self._has_ended = True
            # The runner caches its own method, a circle that only the garbage collector could free.
            vars(runner).pop("on_request", None)
            for number in list(self._unanswered):  # Whoever asked may be cancelled only after the stream has ended.
                await self._withdraw(number)

    def cancel(self) -> None:
        """Cancel the handler."""
        self.cancel_requested.set()
        self._scope.cancel()

    @cached_property
    def cancel_requested(self) -> anyio.Event:
        """What is set when the request is cancelled."""
        return anyio.Event()

    @property
    def can_send_request(self) -> bool:
        """Whether the client can be asked."""
        return self._questions is not None and not self._has_ended

    @property
    def transport(self) -> TransportContext:
        """What the channel can do."""
        return TransportContext(kind="toolhost", can_send_request=self.can_send_request)

    async def notify(self, method: str, params: Params, opts: CallOptions | None = None) -> None:
        """Send a notification with the request."""
        if not self._has_ended:
            await self._post(notification(method, params))

    async def progress(self, progress: float, total: float | None = None, message: str | None = None) -> None:
        """Report progress, if the request asked for that."""
        if (token := progress_token_from_params(self._message.params)) is not None:
            report = {"progressToken": token, "progress": progress, "total": total, "message": message}
            await self.notify("notifications/progress", {key: it for key, it in report.items() if it is not None})

    async def send_raw_request(self, method: str, params: Params, opts: CallOptions | None = None) -> Json:
        """Ask the client something with the request."""
        if self._questions is None or self._has_ended:
            raise NoBackChannelError(method)
        with self._questions.opened() as (number, answering):
            self._unanswered.add(number)
            try:
                await self._post({**notification(method, params), "id": number})
                answer = await answering
                self._unanswered.discard(number)
            finally:
                await self._withdraw(number)
        if isinstance(answer, types.JSONRPCError):
            raise MCPError.from_error_data(answer.error)
        return answer.result

    async def _withdraw(self, number: int) -> None:
        """Have the client take down a question, unless it has answered."""
        if number in self._unanswered:
            self._unanswered.remove(number)
            with anyio.move_on_after(_WITHDRAWING_SECONDS, shield=True):
                await self._post(notification("notifications/cancelled", {"requestId": number}))
