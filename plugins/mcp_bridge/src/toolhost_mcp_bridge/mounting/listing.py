"""A connected server's lists, each read again only when it may have changed."""

import asyncio
import math
import time
from collections.abc import Awaitable, Callable
from contextlib import suppress
from dataclasses import dataclass
from typing import Any

from mcp import Client, MCPError, types
from mcp.types.methods import validate_server_result
from mcp.types.version import LATEST_HANDSHAKE_VERSION, MODERN_PROTOCOL_VERSIONS
from pydantic import ValidationError

from toolhost import ToolError
from toolhost_mcp_bridge.mounting.failures import first_problem
from toolhost_mcp_bridge.mounting.offer import Json

_MAX_PAGES = 1000
_SUBSCRIBE_SECONDS = 2


@dataclass(frozen=True)
class Kind:
    """One of a server's lists: the client's method for it, the field of a page that has it, and what names an entry.

    `capability` is the one that a server has it under, and `change` its notification.
    """

    method: str
    field: str
    key: str
    capability: str
    change: type


TOOLS = Kind("list_tools", "tools", "name", "tools", types.ToolListChangedNotification)
PROMPTS = Kind("list_prompts", "prompts", "name", "prompts", types.PromptListChangedNotification)
RESOURCES = Kind("list_resources", "resources", "uri", "resources", types.ResourceListChangedNotification)
TEMPLATES = Kind("list_resource_templates", "resource_templates", "uri_template", "resources", RESOURCES.change)


class Listing:
    """The `entries` by name, and why others were `skipped`. `confirmed` has the records that were found to match."""

    def __init__(self, kind: Kind, max_age: float) -> None:
        self.entries: dict[str, Json] = {}
        self.skipped: dict[str, str] = {}
        self.confirmed: dict[str, object] = {}
        self._kind, self._max_age = kind, max_age
        self._read_at = self._changed_at = -math.inf
        self._reading = asyncio.Lock()
        self._follower: asyncio.Task[None] | None = None

    def is_new_enough(self, now: float | None = None) -> bool:
        """Say whether the list was read lately, and has not changed since."""
        return self._read_at > max((now or time.monotonic()) - self._max_age, self._changed_at)

    async def refresh(self, client: Client) -> None:
        """Make sure that the list is as new as it must be. Calls that arrive together share one reading."""
        asked_at = time.monotonic()
        async with self._reading:
            if not self.is_new_enough(asked_at):
                await self._subscribe(client)
                began, self.skipped = time.monotonic(), {}
                self.entries = await read_list(client, self._kind)
                self._read_at, self.confirmed = began, {}

    def outdate(self) -> None:
        """Have the next call read the list again."""
        self._changed_at = time.monotonic()

    def close(self) -> None:
        """Stop following changes."""
        if self._follower:
            self._follower.cancel()

    def hear(self, message: object) -> None:
        """Take a server's notification."""
        if isinstance(message, self._kind.change):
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
        offered = getattr(client.server_capabilities, self._kind.capability)
        if client.protocol_version not in MODERN_PROTOCOL_VERSIONS or not (offered and offered.list_changed):
            return
        if self._follower is None or self._follower.done():
            answered = asyncio.Event()
            self._follower = asyncio.create_task(self._follow(client, answered))
            with suppress(TimeoutError):
                await asyncio.wait_for(answered.wait(), _SUBSCRIBE_SECONDS)

    async def _follow(self, client: Client, answered: asyncio.Event) -> None:
        with suppress(Exception):  # Without a subscription, the list's age still bounds how long a change goes unseen.
            wanted: Json = {f"{self._kind.capability}_list_changed": True}
            async with client.listen(**wanted) as changes:
                answered.set()
                try:
                    async for _ in changes:
                        self.outdate()
                finally:
                    self.outdate()
        answered.set()


async def read_list(client: Client, kind: Kind) -> dict[str, Json]:
    """Read one of a server's lists. Some have tools without saying so, and some have resources but no templates."""
    is_declared = getattr(client.server_capabilities, kind.capability) is not None
    try:
        return await read_pages(getattr(client, kind.method), kind) if is_declared or kind is TOOLS else {}
    except MCPError as error:
        if error.code == types.METHOD_NOT_FOUND and not (is_declared and kind is TOOLS):
            return {}
        raise


async def read_pages(list_page: Callable[..., Awaitable[Any]], kind: Kind = TOOLS) -> dict[str, Json]:
    """Only a missing cursor ends the list; an empty one is a cursor too. Some servers mean the end by it, though."""
    entries: dict[str, Json] = {}
    cursor, used = None, set[str]()
    while len(used) < _MAX_PAGES:
        try:
            page = await list_page(cursor=cursor)
        except MCPError as error:
            if cursor == "" and error.code == types.INVALID_PARAMS:
                return entries
            raise
        for entry in getattr(page, kind.field):
            definition = entry.model_dump(mode="json", by_alias=True, exclude_none=True, exclude={kind.key})
            entries[getattr(entry, kind.key)] = definition
        cursor = page.next_cursor
        if cursor is None or cursor in used:
            return entries
        used.add(cursor)
    raise ToolError(f"the server's list of {kind.capability} has more than {_MAX_PAGES} pages")
