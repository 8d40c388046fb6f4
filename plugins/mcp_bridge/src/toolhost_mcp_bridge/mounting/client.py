"""Calling a mounted server: one session after another, each checked against what was trusted."""

import asyncio
from contextlib import suppress
from http import HTTPStatus
from typing import Any

from mcp import types

from toolhost import ToolError
from toolhost.plumbing import mask_known, warn
from toolhost_mcp_bridge.mounting.contents import read_result
from toolhost_mcp_bridge.mounting.failures import ServerFailed
from toolhost_mcp_bridge.mounting.flight import Flight
from toolhost_mcp_bridge.mounting.offer import Approach, Offer, Record
from toolhost_mcp_bridge.mounting.pins import refuse_changes
from toolhost_mcp_bridge.mounting.session import THE_LIST, Session
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.mounting.watches import Watches

_FETCH_SECONDS = 120


class ServerClient:
    """The way to one server. It starts when first needed, and again only once it has died or stopped answering."""

    def __init__(self, mount: Mount, approach: Approach) -> None:
        self._mount, self._approach = mount, approach
        self._current: Session | None = None
        self._sessions: set[Session] = set()
        self.watches = Watches(mount.name)

    async def send(self, flight: Flight) -> Any:
        """Make a request, if what it names is still as it was trusted. A tool gives a `Reply`, and the rest JSON."""
        call, credential = flight.call, flight.credential
        may_retry = self._current is not None
        while True:
            try:
                session = await self._session_for(flight)
                return await read_result(await self._send_in(session, flight), flight)
            except ServerFailed as failure:
                if credential and failure.status == HTTPStatus.UNAUTHORIZED:
                    credential.refused()
                    may_retry = False
                if failure.may_have_run:
                    sequel = ", and any state that it kept is lost" if session.has_failed else ""
                    raise ToolError(f"{failure}{sequel}", outcome_unknown=not call.read_only) from None
                came_from_a_tool = failure.answer is not None and failure.status is None
                if came_from_a_tool or not (may_retry and session.has_failed):
                    raise ToolError(failure.answer or str(failure), no_effect=not came_from_a_tool) from None
                may_retry = False  # The session had ended while idle. No tool has run, so trying again is safe.

    async def close(self) -> None:
        """End every session."""
        for session in self._sessions:
            session.end()
        await asyncio.gather(*(session.task for session in self._sessions), return_exceptions=True)

    async def _request(self, session: Session, flight: Flight) -> types.Result:
        watch = flight.peer.watch if flight.peer else None
        if flight.method == "resources/list":
            if watch:
                with suppress(ToolError):  # The list is of use without news of its changes.
                    await self.watches.add(THE_LIST, watch)
            listed = await session.resources()
            return types.ListResourcesResult.model_validate(
                {"resources": [{**listed[uri], "uri": uri} for uri in listed]}
            )
        if flight.method != "resources/subscribe":
            return await session.request(flight)
        if watch is None:
            raise ToolError("only a client of toolhost serve can subscribe", no_effect=True)
        await self.watches.add(flight.params["uri"], watch)
        return types.Result()

    async def _session_for(self, flight: Flight) -> Session:
        """Give the current session, or a new one if that can't take this call."""
        session, call = self._current, flight.call
        token = flight.credential.token if flight.credential else None
        # Half of the call's time is kept for a new start.
        usable = session and await session.is_usable(call.remaining() / 2)
        if self._current is None or (self._current is session and not usable):
            self._replace(flight, token)
        elif token and self._mount.server.command and token not in self._current.tokens:
            self._replace(flight, token, reason="has an old token")  # A program reads its token only as it starts.
        elif _would_lend_its_token(flight, self._current):
            self._replace(flight, token, reason="is in use with another token")
        elif self._current.audience.has_other_roots(flight):
            self._replace(flight, token, reason="has old roots")
        session = self._current
        assert session is not None
        if token and token != session.tokens[-1]:
            session.tokens.append(token)
        return session

    async def _send_in(self, session: Session, flight: Flight) -> types.Result:
        """The session that is checked gets the call. One that is replaced lives on until its calls have ended."""
        session.audience.enter(flight)
        try:
            await refuse_changes(session, flight)
            return await self._request(session, flight)
        except asyncio.CancelledError:
            session.start_probe()
            raise
        finally:
            for known in session.tokens:
                flight.call.hide(known)
            session.audience.leave(flight)
            if not session.audience.flights and (self._current is not session or session.has_failed):
                session.end()

    def _replace(self, flight: Flight, token: str | None, reason: str | None = None) -> None:
        old = self._current
        if old and old.connected:
            self._approach = old.approach
            reason = reason or ("has stopped" if old.has_failed else "no longer answers")
            remedy = "given a new session" if self._mount.server.url else "restarted"
            warn(f"the server {self._mount.name} {reason}, so it is {remedy}; any state that it kept is lost")
            flight.call.add_log_fields(server_restarted=True)
        if old and not old.audience.flights:
            old.end()
        may_ask = flight.server.record.whole
        self._current = Session(self._mount, self._approach, token, may_ask=may_ask, on_change=self.watches.tell)
        self.watches.move_to(self._current)
        self._sessions = {each for each in self._sessions if not each.task.done()} | {self._current}


def _would_lend_its_token(flight: Flight, session: Session) -> bool:
    """A session sends its newest token, and two that one caller brought may be for two accounts."""
    credential = flight.credential
    if credential is None or not credential.is_brought:
        return False
    return bool(session.audience.flights) and credential.token != session.tokens[-1]


async def fetch_offer(mount: Mount, record: Record | None = None, token: str | None = None) -> Offer:
    """Start a server as its calls would under a `record`, or else under a new one. Read what it offers, and stop it."""
    approach = record.offer.approach if record else "discover"
    session = Session(mount, approach, token, may_ask=record is None or record.whole)
    try:
        return await asyncio.wait_for(session.offer(), mount.server.timeout or _FETCH_SECONDS)
    except TimeoutError:
        raise ToolError(f"the server {mount.name} did not answer; check that it speaks MCP") from None
    except ToolError as error:
        raise ToolError(mask_known(str(error), session.tokens)) from None
    finally:
        session.end()
        await asyncio.wait([session.task])
