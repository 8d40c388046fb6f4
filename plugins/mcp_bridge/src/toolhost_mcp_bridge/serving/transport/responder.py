"""One HTTP response. It is sent whole, unless something must go out before the answer; then it is streamed."""

import asyncio
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress

import anyio
from starlette.requests import Request
from starlette.types import Send

from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.transport.messages import write_message

_QUICK_SECONDS = 0.05  # A request that ends sooner is spared the task that attends to its client.
_PING_SECONDS = 15.0
_JSON, _EVENTS = b"application/json", b"text/event-stream"
_STREAM_HEADERS = [
    (b"content-type", _EVENTS),
    (b"cache-control", b"no-cache, no-transform"),
    (b"x-accel-buffering", b"no"),  # Otherwise nginx holds the events back.
]


class Responder:
    """Answers a `request` whose body has been read. If `is_welcome` is set, it is asked again before each ping."""

    def __init__(self, request: Request, send: Send) -> None:
        self.request = request
        self.headers: list[tuple[bytes, bytes]] = []
        self.is_welcome: Callable[[], Awaitable[bool]] | None = None
        self._send = send
        self._is_stream = self._has_ended = False
        self._one_at_a_time = asyncio.Lock()

    async def post(self, message: Json | None = None) -> None:
        """Send a message ahead of the answer, or else a ping."""
        async with self._one_at_a_time:
            if not self._has_ended:
                await self._stream(_event(message) if message else b": ping\r\n\r\n", more=True)

    async def end(self, message: Json | None = None, status: int = 200, *, as_event: bool = False) -> None:
        """Send the answer, if there is one. A stream's status has gone out already.

        A handshake client gets its answer `as_event`, since Python's raises if plain JSON comes while it closes.
        """
        async with self._one_at_a_time:
            self._has_ended = True
            if self._is_stream:
                return await self._stream(_event(message) if message else b"", more=False)
            kind, write = (_EVENTS, _event) if as_event else (_JSON, _json)
            body = write(message) if message else b""
            headers = [(b"content-type", kind), (b"content-length", b"%d" % len(body)), *self.headers]
            with suppress(OSError):  # Some ASGI servers raise it once the client has gone.
                await self._send({"type": "http.response.start", "status": status, "headers": headers})
                await self._send({"type": "http.response.body", "body": body})

    @contextmanager
    def attending(self, on_leaving: Callable[[], None]) -> Iterator[None]:
        """Ping the client, so that no proxy gives up on it, and tell when it has left or is no longer welcome."""
        attendant: asyncio.Handle | asyncio.Task[None]

        def start() -> None:
            nonlocal attendant
            attendant = asyncio.create_task(self._attend(on_leaving))

        attendant = asyncio.get_running_loop().call_later(_QUICK_SECONDS, start)
        try:
            yield
        finally:
            attendant.cancel()

    async def _attend(self, on_leaving: Callable[[], None]) -> None:
        while not await self._leaves_within(_PING_SECONDS) and (not self.is_welcome or await self.is_welcome()):
            await self.post()
        on_leaving()

    async def _leaves_within(self, seconds: float) -> bool:
        with anyio.move_on_after(seconds):
            while (await self.request.receive())["type"] != "http.disconnect":
                pass
            return True
        return False

    async def _stream(self, chunk: bytes, *, more: bool) -> None:
        with suppress(OSError):
            if not self._is_stream:
                headers = [*_STREAM_HEADERS, *self.headers]
                await self._send({"type": "http.response.start", "status": 200, "headers": headers})
                self._is_stream = True
            await self._send({"type": "http.response.body", "body": chunk, "more_body": more})


def _json(message: Json) -> bytes:
    return write_message(message).encode()


def _event(message: Json) -> bytes:
    data = write_message(message)
    for character in "\x85\u2028\u2029":  # Some clients would end a line there.
        data = data.replace(character, f"\\u{ord(character):04x}")
    return f"event: message\r\ndata: {data}\r\n\r\n".encode()
