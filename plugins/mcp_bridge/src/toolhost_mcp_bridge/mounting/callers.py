"""The clients of one server: one that all share, or one for each caller."""

import asyncio
from dataclasses import dataclass
from typing import Any

from toolhost import ToolError
from toolhost_mcp_bridge.mounting.client import ServerClient
from toolhost_mcp_bridge.mounting.flight import Flight
from toolhost_mcp_bridge.mounting.offer import Approach
from toolhost_mcp_bridge.mounting.trust import Mount


@dataclass
class _Kept:
    client: ServerClient
    calls: int = 0
    timer: asyncio.TimerHandle | None = None


class Clients:
    """A caller's client ends once it has been idle for a while, or when its place is needed. The shared one stays."""

    def __init__(self, mount: Mount, approach: Approach) -> None:
        self._mount, self._approach = mount, approach
        self._kept: dict[str | None, _Kept] = {}  # The one that has been idle for longest comes first.
        self._closing: set[asyncio.Task[None]] = set()

    async def send(self, flight: Flight) -> Any:
        """Send a request by its owner's client, or by the shared one if it has no owner."""
        owner = flight.owner
        kept = self._kept.get(owner) or self._add(owner)
        kept.calls += 1
        if kept.timer:
            kept.timer.cancel()
        try:
            return await kept.client.send(flight)
        finally:
            kept.calls -= 1
            if owner and not kept.calls and owner in self._kept:
                self._kept[owner] = self._kept.pop(owner)
                self._end_later(owner)

    async def close(self) -> None:
        """End them all."""
        for owner in list(self._kept):
            self._end(owner)
        await asyncio.gather(*self._closing)

    def _add(self, owner: str | None) -> _Kept:
        if len(self._kept) >= self._mount.server.max_callers:
            idle = [other for other, kept in self._kept.items() if not (kept.calls or kept.client.watches.any)]
            if not idle:
                problem = f"the server {self._mount.name} is busy with {len(self._kept)} other callers"
                raise ToolError(f"{problem}, so nothing ran; try again later, or raise max_callers", no_effect=True)
            self._end(idle[0])
        self._kept[owner] = _Kept(ServerClient(self._mount, self._approach))
        return self._kept[owner]

    def _end_later(self, owner: str) -> None:
        """A caller who waits for a resource to change is not idle."""
        kept = self._kept[owner]

        def end() -> None:
            (self._end_later if kept.client.watches.any else self._end)(owner)

        kept.timer = asyncio.get_running_loop().call_later(self._mount.server.idle_after, end)

    def _end(self, owner: str | None) -> None:
        kept = self._kept.pop(owner)
        if kept.timer:
            kept.timer.cancel()
        closing = asyncio.create_task(kept.client.close())
        self._closing.add(closing)
        closing.add_done_callback(self._closing.discard)
