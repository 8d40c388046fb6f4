"""One run of a server, or one connection to it."""

import asyncio
import logging
import time
from collections import deque
from collections.abc import Awaitable, Callable
from functools import partial
from http import HTTPStatus
from typing import TypeVar

from mcp import Client, types
from mcp.shared.exceptions import ConnectionClosedError
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from toolhost import ToolError
from toolhost.plumbing import mask_known
from toolhost_mcp_bridge.addresses import scheme_of
from toolhost_mcp_bridge.mounting.audience import FLIGHT, Audience
from toolhost_mcp_bridge.mounting.direct_calls import DirectCalls
from toolhost_mcp_bridge.mounting.failures import ServerFailed, as_tool_error
from toolhost_mcp_bridge.mounting.flight import Flight
from toolhost_mcp_bridge.mounting.last_words import LastWords
from toolhost_mcp_bridge.mounting.listing import PROMPTS, RESOURCES, TEMPLATES, TOOLS, Kind, Listing, read_list
from toolhost_mcp_bridge.mounting.offer import Approach, Json, Offer
from toolhost_mcp_bridge.mounting.requests import Requests, own_capabilities
from toolhost_mcp_bridge.mounting.transports import open_streams, watch_statuses
from toolhost_mcp_bridge.mounting.trust import Mount

THE_LIST = ""  # In place of an address, this stands for the list of resources.
T = TypeVar("T")
_PATIENCE_SECONDS = 10
_KNOWN_TOKENS = 8
_UNKNOWN_SESSION = (HTTPStatus.BAD_REQUEST, HTTPStatus.NOT_FOUND)
_OTHER_TRANSPORT = (*_UNKNOWN_SESSION, HTTPStatus.METHOD_NOT_ALLOWED)
logging.getLogger("mcp.client").addHandler(logging.NullHandler())  # Each failure is worded here, with no traceback.


class Session:
    """A task of its own opens and closes it, as anyio demands. `approach` is tried first, and becomes what worked.

    `tokens` are the last few of its credential. The newest is sent, and the server may quote any of them. The server is
    told that it `may_ask` what its table permits. `on_change` gets the address of a resource that has changed.
    """

    def __init__(
        self,
        mount: Mount,
        approach: Approach,
        token: str | None = None,
        *,
        may_ask: bool,
        on_change: Callable[[str], None] = lambda uri: None,
    ) -> None:
        self.approach = approach
        self.tokens = deque([token] if token else [], maxlen=_KNOWN_TOKENS)
        self.audience = Audience(mount, self.tokens, may_ask=may_ask)
        self._listings = {kind: Listing(kind, mount.server.recheck_after) for kind in (TOOLS, PROMPTS, TEMPLATES)}
        self._on_change = on_change
        self.connected = False
        self._mount = mount
        self._last_words = LastWords(mount.name, self.tokens)
        self._direct = DirectCalls()
        self._requests = Requests(self._direct, self.audience)
        self._over = asyncio.Event()
        self._broken = False
        self._probe: asyncio.Task[bool] | None = None
        self._probed_at = 0.0
        self._ready: asyncio.Future[Client | ToolError] = asyncio.get_running_loop().create_future()
        self.task = asyncio.create_task(self._try_approaches())

    async def offer(self) -> Offer:
        """Read all that the server offers. A list that can't be read is skipped, unless it is that of the tools."""
        client, tools = await self.client(), await self.listing(TOOLS)
        lists: dict[Kind, dict[str, Json]] = {PROMPTS: {}, TEMPLATES: {}, RESOURCES: {}}
        skipped = dict(tools.skipped)
        for kind in lists:
            try:
                lists[kind] = await self.ask(partial(read_list, kind=kind))
            except ToolError as error:
                skipped[f"the list of {kind.field.replace('_', ' ')}"] = mask_known(str(error), self.tokens)
        has = client.server_capabilities
        features = [name for name in ("resources", "completions", "logging") if getattr(has, name) is not None]
        return Offer(
            tools.entries,
            client.instructions or None,
            self.approach,
            skipped,
            prompts=lists[PROMPTS],
            templates=lists[TEMPLATES],
            features=[*features, "subscribe"] if has.resources and has.resources.subscribe else features,
            schemes=sorted(set(map(scheme_of, lists[TEMPLATES] | lists[RESOURCES]))),
            resources=lists[RESOURCES],
        )

    async def listing(self, kind: Kind) -> Listing:
        """Give one of the lists that trust pins, as new as it must be."""
        listing = self._listings[kind]
        try:
            if not listing.is_new_enough():
                await self.ask(listing.refresh)
        except ServerFailed as failure:
            failure.may_have_run, failure.answer = False, None  # No tool has been called.
            raise
        return listing

    async def resources(self) -> dict[str, Json]:
        """Read the resources that there are now."""
        return await self.ask(partial(read_list, kind=RESOURCES))

    async def request(self, flight: Flight) -> types.Result:
        """Make a call's request. If this is cancelled, the server is told."""
        return await self.ask(partial(self._requests.make, flight=flight))

    def start_probe(self) -> None:
        """Ask the server whether it is still there, without waiting for its answer."""
        if self._probe is None or (self._probe.done() and self._probe.result()):
            self._probe, self._probed_at = asyncio.create_task(self._answers()), time.monotonic()

    async def is_usable(self, seconds: float) -> bool:
        """Say whether it can take a call. If that is in doubt, wait for its answer, but no longer than `seconds`."""
        if any(flight.call.cancelled for flight in self.audience.flights):  # That call has yet to unwind.
            self.start_probe()
        if probe := self._probe:
            if not probe.done():
                await asyncio.wait(
                    [probe], timeout=min(seconds, self._probed_at + _PATIENCE_SECONDS - time.monotonic())
                )
            if not (probe.done() and probe.result()):
                return False
        return not self.has_failed

    @property
    def has_failed(self) -> bool:
        """Whether the connection is known to be of no more use."""
        return self._broken or (self.connected and self._over.is_set())

    def end(self) -> None:
        """Close the connection, and stop the server's program."""
        if self.connected:
            self._over.set()
        elif not self.task.cancelling():  # A second cancellation would cut the clean-up short.
            self.task.cancel()

    async def client(self) -> Client:
        """Wait for the connection."""
        outcome = self._ready.result() if self._ready.done() else await asyncio.shield(self._ready)
        if isinstance(outcome, ToolError):
            self._last_words.tell()
            raise outcome
        return outcome

    async def ask(self, request: Callable[[Client], Awaitable[T]]) -> T:
        """Use the SDK's client, and word any failure as a `ToolError`."""
        client, statuses = await self.client(), watch_statuses()
        try:
            return await request(client)
        except Exception as error:
            failure = as_tool_error(self._mount, error, statuses)
            has_one_stream = self.approach == "sse" or not self._mount.server.url
            self._broken |= has_one_stream and isinstance(error, ConnectionClosedError)
        if isinstance(failure, ServerFailed):
            # Many servers answer 400, not 404, for a session that they have forgotten.
            if failure.status in _UNKNOWN_SESSION and self.approach == "handshake" and not await self._answers():
                self._broken = True
            self._broken |= failure.ends_session
            if failure.answer is None:
                for listing in self._listings.values():
                    listing.outdate()
                self._last_words.tell()
        raise failure

    async def _answers(self) -> bool:
        """Ask what every revision has. Any answer will do, an error too, unless it says that the session is gone."""
        client = await asyncio.shield(self._ready)
        if isinstance(client, ToolError):
            return False
        statuses = watch_statuses()
        try:
            await client.list_tools()
        except Exception as error:
            failure = as_tool_error(self._mount, error, statuses)
            if isinstance(failure, ServerFailed):
                return not failure.ends_session and failure.status not in _UNKNOWN_SESSION
        return True

    async def _try_approaches(self) -> None:
        FLIGHT.set(None)  # The call that starts a session is not the cause of all that comes over it.
        failures: list[ToolError] = []
        try:
            for approach in self._approaches():
                statuses = watch_statuses()
                try:
                    return await self._stay_connected(approach)
                except Exception as error:
                    failures.append(as_tool_error(self._mount, error, statuses))
                await self._last_words.wait_for_the_rest()
                if self.connected or not self._may_be_the_approach(failures[-1]):
                    return
        finally:
            self._broken = True
            for listing in self._listings.values():
                listing.close()
            if not self._ready.done():
                self._ready.set_result(
                    _most_telling(failures) or ToolError(f"the server {self._mount.name} was stopped")
                )

    async def _stay_connected(self, approach: Approach) -> None:
        over = self._over = asyncio.Event()
        self._last_words = LastWords(self._mount.name, self.tokens)
        listeners = self._listings[TOOLS].skip_invalid, self._hear_notice, over.set
        streams = open_streams(self._mount, approach, self._last_words, self._direct, *listeners, self.tokens)
        client = Client(
            streams,
            mode="auto" if approach == "discover" else "legacy",
            cache=None,
            validate_tool_results=False,
            message_handler=self._hear_of_lists,
            middleware=[own_capabilities],
            **self.audience.callbacks(),
        )
        async with client:
            is_old = approach == "discover" and client.protocol_version not in MODERN_PROTOCOL_VERSIONS
            self.approach, self.connected = "handshake" if is_old else approach, True
            self._ready.set_result(client)
            await over.wait()
        if self._broken:  # The failure may have been told before its cause was read.
            await self._last_words.wait_for_the_rest()
            self._last_words.tell()

    async def _hear_of_lists(self, message: object) -> None:
        for listing in self._listings.values():
            listing.hear(message)

    def _hear_notice(self, method: str, params: Json) -> None:
        if method == "notifications/resources/list_changed":
            self._on_change(THE_LIST)
        elif method == "notifications/resources/updated" and params.get("uri"):
            self._on_change(str(params["uri"]))
        else:
            self.audience.hear(method, params)

    def _approaches(self) -> list[Approach]:
        server = self._mount.server
        possible: list[Approach] = ["discover", "handshake"]
        if server.transport == "sse":
            possible = ["sse"]
        elif server.url and server.transport is None:
            possible.append("sse")
        return sorted(possible, key=lambda approach: approach != self.approach)

    def _may_be_the_approach(self, failure: ToolError) -> bool:
        """Some programs exit unless `initialize` comes first, and a server that has only SSE refuses a POST."""
        if not isinstance(failure, ServerFailed):
            return False
        return failure.status in _OTHER_TRANSPORT if failure.status else not failure.ends_session


def _most_telling(failures: list[ToolError]) -> ToolError | None:
    """Choose the first failure, unless a later approach got as far as being asked to sign in."""
    refused = (HTTPStatus.UNAUTHORIZED, HTTPStatus.FORBIDDEN)
    signing_in = [each for each in failures if not isinstance(each, ServerFailed) or each.status in refused]
    if not failures:
        return None
    chosen = [*signing_in, *failures][0]
    return ServerFailed(str(chosen), status=chosen.status if isinstance(chosen, ServerFailed) else None)
