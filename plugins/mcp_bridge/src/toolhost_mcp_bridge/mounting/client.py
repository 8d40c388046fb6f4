"""Calling a mounted server: one session after another, each checked against what was trusted."""

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from toolhost import Call, ToolError
from toolhost_mcp_bridge.mounting.failures import ServerFailed
from toolhost_mcp_bridge.mounting.offer import Approach, Json, Offer, Record
from toolhost_mcp_bridge.mounting.replies import read_reply
from toolhost_mcp_bridge.mounting.session import Session
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.passing import Reply

_FETCH_SECONDS = 120
_LONG_TEXT_CHARS = 50_000


class ServerClient:
    """The way to one server. It starts when first needed, and again only once it has died or stopped answering."""

    def __init__(self, mount: Mount, approach: Approach) -> None:
        self._mount, self._approach = mount, approach
        self._current: Session | None = None
        self._sessions: set[Session] = set()

    async def call(self, record: Record, name: str, arguments: Json, call: Call) -> Reply:
        """Call a tool, if the server still defines it as it did when trusted."""
        may_retry = self._current is not None
        while True:
            try:
                async with self._use(call) as session:  # It is one session, so that the checked server gets the call.
                    self._refuse_changes(session, await session.offer(), record, name)
                    result = await session.call(name, arguments, call)
                # Comparing a long text with the structured result would hold up the loop's other calls.
                if sum(len(block.text) for block in result.content if block.type == "text") > _LONG_TEXT_CHARS:
                    return await asyncio.to_thread(read_reply, result)
                return read_reply(result)
            except ServerFailed as failure:
                if failure.may_have_run:
                    sequel = ", and any state that it kept is lost" if session.has_failed else ""
                    raise ToolError(f"{failure}{sequel}", outcome_unknown=not call.read_only) from None
                came_from_a_tool = failure.answer is not None and failure.status is None
                if came_from_a_tool or not (may_retry and session.has_failed):
                    raise ToolError(failure.answer or str(failure)) from None
                may_retry = False  # The session had ended while idle. No tool has run, so trying again is safe.

    async def close(self) -> None:
        """End every session."""
        for session in self._sessions:
            session.end()
        await asyncio.gather(*(session.task for session in self._sessions), return_exceptions=True)

    def _refuse_changes(self, session: Session, offer: Offer, record: Record, name: str) -> None:
        if session.listing.confirmed.get(name) is record:
            return
        trusted, now = record.pinned(record.offer.tools[name]), offer.tools.get(name)
        try:
            self._mount.refuse_changes(f"the tool {name}", trusted, ... if now is None else record.pinned(now))
            if record.complete:
                before, after = ({"instructions": each.instructions} for each in (record.offer, offer))
                self._mount.refuse_changes(f"the server {self._mount.name}", before, after)
        except ToolError:
            session.listing.outdate()  # The server may change it back.
            raise
        session.listing.confirmed[name] = record

    @asynccontextmanager
    async def _use(self, call: Call) -> AsyncIterator[Session]:
        """Lend the session. One that is replaced lives on until its calls in flight have ended."""
        session = self._current
        # Half of the call's time is kept for a new start.
        usable = session and await session.is_usable(call.remaining() / 2)
        if self._current is None or (self._current is session and not usable):
            self._replace(call)
        session = self._current
        assert session is not None
        session.calls_in_flight.append(call)
        try:
            yield session
        except asyncio.CancelledError:
            session.start_probe()
            raise
        finally:
            session.calls_in_flight.remove(call)
            if not session.calls_in_flight and (self._current is not session or session.has_failed):
                session.end()

    def _replace(self, call: Call) -> None:
        old = self._current
        if old and old.connected:
            self._approach = old.approach
            logging.getLogger("toolhost").warning(
                "the server %s %s, so it is %s; any state that it kept is lost",
                self._mount.name,
                "has stopped" if old.has_failed else "no longer answers",
                "given a new session" if self._mount.server.url else "restarted",
            )
            call.add_log_fields(server_restarted=True)
        if old and not old.calls_in_flight:
            old.end()
        self._current = Session(self._mount, self._approach)
        self._sessions = {each for each in self._sessions if not each.task.done()} | {self._current}


async def fetch_offer(mount: Mount, approach: Approach = "discover") -> Offer:
    """Start a server, read what it offers, and stop it."""
    session = Session(mount, approach)
    try:
        return await asyncio.wait_for(session.offer(), mount.server.timeout or _FETCH_SECONDS)
    except TimeoutError:
        raise ToolError(f"the server {mount.name} did not answer; check that it speaks MCP") from None
    finally:
        session.end()
        await asyncio.wait([session.task])
