"""Requests that are written straight to a program's pipe. The SDK's client sees to the rest of the connection.

Its way with a request, through several layers and models, would be a quarter of all that a gateway spends on a call.
"""

import asyncio
import itertools
from contextlib import suppress
from typing import Any

from mcp import Client, MCPError, types
from mcp.client.session import DEFAULT_CLIENT_INFO
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError
from pydantic_core import to_json

from toolhost import Call
from toolhost_mcp_bridge.mounting.offer import Json

_FIRST_ID = 10**9  # The SDK counts its own requests from 1.
_CLIENT_INFO = DEFAULT_CLIENT_INFO.model_dump(by_alias=True, exclude_none=True)


class DirectCalls:
    """The calls to one run of a program."""

    def __init__(self) -> None:
        self._problem = "Connection closed"
        self._stdin: asyncio.StreamWriter | None = None
        self._ids = itertools.count(_FIRST_ID)
        # The keys are ids as text, since some servers answer a number with a string.
        self._waiting: dict[str, tuple[asyncio.Future[Json | None], Call]] = {}

    def open(self, stdin: asyncio.StreamWriter) -> None:
        """Begin, once the program has started."""
        self._stdin = stdin

    @property
    def is_open(self) -> bool:
        """Whether there is a program that still reads."""
        return self._stdin is not None and not self._stdin.is_closing()

    async def request(self, client: Client, method: str, params: Json, call: Call) -> Any:
        """Send what `client` would, and raise what it would."""
        number = next(self._ids)
        meta: Json = {**params["_meta"], "progressToken": number}
        if (version := client.protocol_version) in MODERN_PROTOCOL_VERSIONS:
            meta[types.PROTOCOL_VERSION_META_KEY] = version
            meta[types.CLIENT_INFO_META_KEY] = _CLIENT_INFO
        answer = await self._ask(number, method, {**params, "_meta": meta}, call)
        if answer is None:
            raise ConnectionClosedError(code=types.CONNECTION_CLOSED, message=self._problem)
        if answer.get("error") is not None:
            raise MCPError.from_error_data(types.ErrorData.model_validate(answer["error"]))
        return answer.get("result")

    def take(self, message: Any) -> bool:
        """Take a message from the program if it is about one of these calls, and say whether it was."""
        match message:
            case {"method": "notifications/progress", "params": {"progressToken": token} as params}:
                if waiting := self._waiting.get(str(token)):
                    with suppress(ValidationError):
                        report = types.ProgressNotificationParams.model_validate(params)
                        waiting[1].progress(report.progress, report.total, report.message)
                    return True
            case {"id": number} if "method" not in message:
                if waiting := self._waiting.get(str(number)):
                    _resolve(waiting[0], message)
                    return True
        return False

    def close(self, problem: str | None = None) -> None:
        """End the calls that still wait, since no answer can come."""
        self._stdin, self._problem = None, problem or self._problem
        for answer, _ in self._waiting.values():
            _resolve(answer, None)

    async def _ask(self, number: int, method: str, params: Json, call: Call) -> Json | None:
        self._send(id=number, method=method, params=params)
        if not self.is_open:
            return None
        answer: asyncio.Future[Json | None] = asyncio.get_running_loop().create_future()
        self._waiting[str(number)] = answer, call
        try:
            return await answer
        except asyncio.CancelledError:
            self._send(method="notifications/cancelled", params={"requestId": number, "reason": "caller cancelled"})
            raise
        finally:
            del self._waiting[str(number)]

    def _send(self, **message: Any) -> None:
        if self._stdin and self.is_open:
            self._stdin.write(to_json({"jsonrpc": "2.0", **message}) + b"\n")


def _resolve(answer: "asyncio.Future[Json | None]", message: Json | None) -> None:
    if not answer.done():
        answer.set_result(message)
