"""A connected server's list of tools, read again only when it may have changed."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress

from mcp import Client, MCPError, types
from mcp.types.methods import validate_server_result
from mcp.types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolhost import ToolError
from toolhost_mcp_bridge.mounting.failures import first_problem
from toolhost_mcp_bridge.mounting.offer import Json

_MAX_PAGES = 1000
_SUBSCRIBE_SECONDS = 2


class Listing:
    """The `tools` by name, and why others were `skipped`. `confirmed` has the records that were found to match them."""

    def __init__(self, max_age: float) -> None:
        self.tools: dict[str, Json] = {}
        self.skipped: dict[str, str] = {}
        self.confirmed: dict[str, object] = {}
        self._max_age = max_age
        self._read_at = self._changed_at = -math.inf
        self._reading = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None

    async def refresh(self, client: Client) -> None:
        """Make sure that the list is as new as it must be. Calls that arrive together share one reading."""
        oldest = time.monotonic() - self._max_age
        async with self._reading:
            if self._read_at <= max(oldest, self._changed_at):
                await self._subscribe(client)
                began, self.skipped = time.monotonic(), {}
                self.tools = await read_pages(client.list_tools)
                self._read_at, self.confirmed = began, {}

    def outdate(self) -> None:
        """Have the next call read the list again."""
        self._changed_at = time.monotonic()

    def close(self) -> None:
        """Stop following changes."""
        if self._follower:
            self._follower.cancel()

    async def hear(self, message: object) -> None:
        """Take a server's notification."""
        if isinstance(message, types.ToolListChangedNotification):
            self.outdate()

    def skip_invalid(self, result: Json) -> None:
        """Take the faulty tools out of a list as it arrives, since the SDK would refuse all of it for one."""
        if isinstance(result.get("tools"), list):
            result["tools"] = [tool for tool in map(self._valid, result["tools"]) if tool]

    def _valid(self, tool: object) -> Json | None:
        """Give the tool as clients of every revision can take it, or note why none can."""
        if not isinstance(tool, dict):
            return None
        output = tool.get("outputSchema")
        if isinstance(output, dict) and output.get("type") != "object":
            tool = {**tool, "outputSchema": None}
        try:
            validate_server_result("tools/list", LATEST_HANDSHAKE_VERSION, {"tools": [tool]})
        except ValidationError as error:
            problem = first_problem(error).removeprefix("tools.0.")
            self.skipped[str(tool.get("name"))] = f"it is not valid MCP ({problem})"
            return None
        return tool

    async def _subscribe(self, client: Client) -> None:
        """In the newest revision, a server tells of changes only to those who ask."""
        tools = client.server_capabilities.tools
        if client.protocol_version not in MODERN_PROTOCOL_VERSIONS or not (tools and tools.list_changed):
            return
        if self._follower is None or self._follower.done():
            answered = asyncio.Event()
            self._follower = asyncio.create_task(self._follow(client, answered))
            with suppress(TimeoutError):
                await asyncio.wait_for(answered.wait(), _SUBSCRIBE_SECONDS)

    async def _follow(self, client: Client, answered: asyncio.Event) -> None:
        with suppress(Exception):  # Without a subscription, the list's age still bounds how long a change goes unseen.
            async with client.listen(tools_list_changed=True) as changes:
                answered.set()
                try:
                    async for _ in changes:
                        self.outdate()
                finally:
                    self.outdate()
        answered.set()


async def read_pages(list_page: Callable[..., Awaitable[types.ListToolsResult]]) -> dict[str, Json]:
    """Only a missing cursor ends the list; an empty one is a cursor too. Some servers mean the end by it, though."""
    tools: dict[str, Json] = {}
    cursor, used = None, set[str]()
    while len(used) < _MAX_PAGES:
        try:
            page = await list_page(cursor=cursor)
        except MCPError as error:
            if cursor == "" and error.code == types.INVALID_PARAMS:
                return tools
            raise
        for tool in page.tools:
            tools[tool.name] = tool.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={"name"})
        cursor = page.next_cursor
        if cursor is None or cursor in used:
            return tools
        used.add(cursor)
    raise ToolError(f"the server's tool list has more than {_MAX_PAGES} pages")
