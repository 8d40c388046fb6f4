"""A program's pipes, as the streams of the SDK's client. POSIX only.

The SDK's own transport hands each message through two more tasks, which a gateway would pay for in every call.
"""

import asyncio
import json
import os
import signal
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any, TextIO

import anyio
from mcp import StdioServerParameters, types
from mcp.client.stdio import get_default_environment
from mcp.shared.message import SessionMessage
from pydantic_core import from_json

from toolhost_mcp_bridge.mounting.direct_calls import DirectCalls
from toolhost_mcp_bridge.mounting.failures import MAX_MESSAGE_BYTES, TOO_LARGE

_GOODBYE_SECONDS = 2


@asynccontextmanager
async def open_pipes(program: StdioServerParameters, errors: TextIO, calls: DirectCalls) -> AsyncIterator[Any]:
    """Start a program in a process group of its own, which ends with the block."""
    output, (reading, writing) = _Output(calls), os.pipe()
    with open(writing, "wb") as its_end:
        pipe, _ = await asyncio.get_running_loop().connect_read_pipe(
            lambda: asyncio.StreamReaderProtocol(output), os.fdopen(reading, "rb")
        )
        process = await asyncio.create_subprocess_exec(
            program.command,
            *program.args,
            stdin=asyncio.subprocess.PIPE,
            stdout=its_end,
            stderr=errors,
            env=get_default_environment() | (program.env or {}),
            cwd=program.cwd,
            start_new_session=True,
        )
    assert process.stdin
    calls.open(process.stdin)
    try:
        yield output.messages(), _Writer(process.stdin)
    finally:
        calls.close()
        process.stdin.close()
        discarding = asyncio.create_task(_discard(output))
        for number in (signal.SIGTERM, signal.SIGKILL):
            if await _has_ended(process):
                break
            with suppress(ProcessLookupError, PermissionError):
                os.killpg(process.pid, number)
        else:
            await _has_ended(process)
        discarding.cancel()
        pipe.close()


async def _discard(output: asyncio.StreamReader) -> None:
    """A program can't end while it waits to write."""
    with suppress(OSError, RuntimeError):
        while await output.read(2**16):
            pass


async def _has_ended(process: asyncio.subprocess.Process) -> bool:
    with suppress(TimeoutError):
        await asyncio.wait_for(process.wait(), _GOODBYE_SECONDS)
    return process.returncode is not None


class _Output(asyncio.StreamReader):
    """What a program writes. An answer goes straight to its call, unless another message is ahead of it."""

    def __init__(self, calls: DirectCalls) -> None:
        super().__init__(MAX_MESSAGE_BYTES)
        self._calls, self._unread = calls, 0

    def feed_data(self, data: Any) -> None:
        if not self._unread and data.endswith(b"\n") and data.count(b"\n") == 1:
            with suppress(ValueError):
                if self._calls.take(from_json(data)):
                    return
        self._unread += len(data)
        super().feed_data(data)

    async def messages(self) -> AsyncIterator[SessionMessage]:
        """Give the messages that are the SDK's business."""
        while line := await self._next_line():
            self._unread -= len(line)
            with suppress(ValueError, RecursionError):  # Many servers print a greeting or a log among their messages.
                message = _parsed(line)
                if not self._calls.take(message):
                    yield SessionMessage(types.jsonrpc_message_adapter.validate_python(message, by_name=False))
        self._calls.close()

    async def _next_line(self) -> bytes:
        """A line that is too long ends the connection, since there is no telling which call it answers."""
        try:
            return await self.readline()
        except ValueError:
            self._calls.close(TOO_LARGE)
            return b""


def _parsed(line: bytes) -> Any:
    try:
        return from_json(line)
    except ValueError:  # A server that cuts a text short may leave half of a character, which must not cost the answer.
        data = json.loads(line.decode("utf-8-sig", errors="replace"))
        mended = json.dumps(data, ensure_ascii=False).encode("utf-16", "surrogatepass").decode("utf-16", "replace")
        return from_json(mended)


class _Writer:
    def __init__(self, stdin: asyncio.StreamWriter) -> None:
        self._stdin = stdin

    async def send(self, item: SessionMessage) -> None:
        self._stdin.write(item.message.model_dump_json(by_alias=True, exclude_unset=True).encode() + b"\n")
        try:
            await self._stdin.drain()
        except OSError:
            raise anyio.BrokenResourceError from None

    async def aclose(self) -> None:
        self._stdin.close()
