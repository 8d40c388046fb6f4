"""Serving on standard input and output, which nothing else may touch."""

import asyncio
import os
import signal
import threading
from collections.abc import AsyncIterator, Awaitable
from contextlib import nullcontext, suppress
from typing import Any, TextIO

from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.shared.inbound import InboundLadderRejection, classify_inbound_request

from toolhost import Host
from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.reloading import Reloader
from toolhost_mcp_bridge.serving.server import build_server, run
from toolhost_mcp_bridge.serving.subscriptions import Subscriptions
from toolhost_mcp_bridge.serving.transport.conversation import Conversation
from toolhost_mcp_bridge.serving.transport.messages import Malformed, error_message, read_message, write_message

_FINISHING_SECONDS = 1  # Clients wait two for a server to end by itself.
_PATIENCE_SECONDS = 3


def serve_stdio(host: Host, out: TextIO, reloader: Reloader | None = None) -> None:
    """Serve until standard input closes. `out` is the real standard output, already kept from everything else."""
    incoming = os.dup(0)
    with open(os.devnull, "rb") as nothing:
        os.dup2(nothing.fileno(), 0)  # for tools, and their children
    news = Subscriptions(reloads=bool(reloader))
    server = build_server(host, host.caller, news)

    async def main() -> None:
        loop, task = asyncio.get_running_loop(), asyncio.current_task()
        assert task is not None

        def stop(*details: object) -> None:
            loop.call_soon_threadsafe(task.cancel)
            _keep_interrupting(_PATIENCE_SECONDS)

        for number in (signal.SIGINT, signal.SIGTERM):
            signal.signal(number, stop)
        async with reloader.following(host.reload, news.tell_of_reload) if reloader else nullcontext():
            await _Client(server, out.fileno()).serve(_lines(incoming))

    if hasattr(signal, "SIGALRM"):
        signal.signal(signal.SIGALRM, signal.default_int_handler)
    try:
        run(main())
    finally:
        _keep_interrupting(0)


def _keep_interrupting(seconds: float) -> None:
    """Raise KeyboardInterrupt this often, or stop at 0. A blocking async tool or an unread pipe may hold the loop."""
    if hasattr(signal, "setitimer"):
        signal.setitimer(signal.ITIMER_REAL, seconds, seconds)


async def _lines(descriptor: int) -> AsyncIterator[str]:
    """Read on a daemon thread, since the input may be a file, and nothing can cancel a read."""
    loop = asyncio.get_running_loop()
    lines: asyncio.Queue[bytes] = asyncio.Queue()

    def read() -> None:
        with suppress(OSError), open(descriptor, "rb") as stream:
            for line in stream:
                loop.call_soon_threadsafe(lines.put_nowait, line)
        _keep_interrupting(_PATIENCE_SECONDS)
        loop.call_soon_threadsafe(lines.put_nowait, b"")

    threading.Thread(target=read, name="toolhost-stdin", daemon=True).start()
    while line := await lines.get():
        yield line.decode("utf-8-sig", errors="replace")


class _Client:
    """Each request says which revision it is of, so a client may try the newest and then shake hands after all."""

    def __init__(self, server: Server[Any], output: int) -> None:
        self._conversation = Conversation(server, self._write)
        self._output = output
        self._tasks: set[asyncio.Task[None]] = set()
        self._is_reading, self._is_closing = True, False

    async def serve(self, lines: AsyncIterator[str]) -> None:
        """Serve until the lines end, which a pipe's do at once. Then let quick calls finish, and cancel the rest."""
        async for line in lines:
            try:
                await self._take(read_message(line))
            except Malformed as malformed:
                if malformed.is_request:
                    await self._write(malformed.answer)
        if self._tasks:
            await asyncio.wait(self._tasks, timeout=_FINISHING_SECONDS)
        self._is_closing = True
        self._conversation.cancel_all()
        await asyncio.gather(*self._tasks)
        await self._conversation.close()

    async def _take(self, message: types.JSONRPCMessage) -> None:
        if not isinstance(message, types.JSONRPCRequest):
            return await self._conversation.take(message)
        if message.method == "initialize":  # What follows must find the handshake done.
            return await self._write_answer(message.id, self._conversation.answer(message, self._write))
        own, meta = None, (message.params or {}).get("_meta")
        if isinstance(meta, dict) and types.PROTOCOL_VERSION_META_KEY in meta:
            route = classify_inbound_request({"params": message.params})
            if isinstance(route, InboundLadderRejection):
                return await self._write(error_message(message.id, route.code, route.message, route.data))
            own = Connection.from_envelope(route.protocol_version, None, route.client_capabilities)
        answering = self._conversation.answer(message, self._write, own=own)
        task = asyncio.create_task(self._write_answer(message.id, answering))
        self._tasks.add(task)
        task.add_done_callback(self._tasks.discard)

    async def _write_answer(self, request_id: types.RequestId, answering: Awaitable[Json | None]) -> None:
        if answer := await answering:
            await self._write(answer)
        elif self._is_closing:
            problem = "the request was cancelled, since standard input has closed; keep it open until the answer"
            await self._write(error_message(request_id, types.CONNECTION_CLOSED, problem))

    async def _write(self, message: Json) -> None:
        """Write at once. The reader's thread keeps draining meanwhile, so a full pipe can't deadlock."""
        data = memoryview(f"{write_message(message)}\n".encode())
        try:
            while data and self._is_reading:
                data = data[os.write(self._output, data) :]
        except (BrokenPipeError, KeyboardInterrupt):  # The client has gone, or has left without reading.
            self._is_reading = False
