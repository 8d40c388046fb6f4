"""Whom a server's questions and log messages are for, and what that client gets to see of them."""

import asyncio
import json
from collections import deque
from collections.abc import Callable, Iterable, Mapping
from contextlib import suppress
from contextvars import ContextVar
from functools import partial
from typing import Any, get_args

from mcp import types
from pydantic import TypeAdapter

from toolhost import Call, ToolError, safe_text
from toolhost.plumbing import compact_json, warn
from toolhost_mcp_bridge.mounting.flight import Flight
from toolhost_mcp_bridge.mounting.offer import Json
from toolhost_mcp_bridge.mounting.trust import Mount
from toolhost_mcp_bridge.passing import Peer, passable_meta

FLIGHT: ContextVar[Flight | None] = ContextVar("toolhost_mcp_flight", default=None)
"""Over HTTP, a message that comes on a request's own stream is handled with that request's flight set here."""
_WHOSE = (
    "toolhost can't tell whose call it belongs to; if several callers or clients use this server, give each a name, "
    'and set per = "caller" in its table'
)
_MAX_OPEN_LINKS = 100
_LEVELS = get_args(types.LoggingLevel)
# Each question has its capability, which is also its key in the server's table; the SDK's callback; and its answer.
_QUESTIONS: dict[str, tuple[str, str, Any]] = {
    "elicitation/create": ("elicitation", "elicitation_callback", types.ElicitResult),
    "sampling/createMessage": (
        "sampling",
        "sampling_callback",
        types.CreateMessageResult | types.CreateMessageResultWithTools,
    ),
    "roots/list": ("roots", "list_roots_callback", types.ListRootsResult),
}


class Audience:
    """The `flights` of one session. A handshake server does not say which of them a message is about."""

    def __init__(self, mount: Mount, tokens: Iterable[str], *, may_ask: bool) -> None:
        self.flights: list[Flight] = []
        self._name, self._tokens = mount.name, tokens
        self._permitted = [kind for kind, _, _ in _QUESTIONS.values() if may_ask and getattr(mount.server, kind)]
        self._last: Flight | None = None
        self._calls_by_tool: dict[str, Call] = {}
        self._is_shared = self._has_warned = False
        self._roots: object = None
        self._open_links: deque[tuple[str, Peer]] = deque(maxlen=_MAX_OPEN_LINKS)

    def enter(self, flight: Flight) -> None:
        """Note that a call uses the session. Any but a listing may start work that outlasts it."""
        if flight.method != "resources/list":
            self._is_shared |= (self._last or flight).who != flight.who
            self._last, self._calls_by_tool[flight.call.tool] = flight, flight.call
        self.flights.append(flight)

    def leave(self, flight: Flight) -> None:
        """Note that a call has ended, and withdraw its questions."""
        self.flights.remove(flight)
        for asking in flight.asking:
            asking.cancel()

    def has_other_roots(self, flight: Flight) -> bool:
        """Say whether the server was given roots that this call's client does not have now."""
        return self._roots is not None and flight.peer is not None and flight.peer.roots != self._roots

    def capabilities(self, flight: Flight) -> Json:
        """Say which questions a call's client takes, of those that the server may ask."""
        taken = flight.peer.capabilities if flight.peer else {}
        return {kind: taken[kind] for kind in self._permitted if kind in taken}

    def callbacks(self) -> Json:
        """Give the arguments that have the SDK's client declare the permitted questions, and hand them over."""
        permitted = [(method, name) for method, (kind, name, _) in _QUESTIONS.items() if kind in self._permitted]
        return {name: partial(self._answer, method) for method, name in permitted}

    async def ask(self, flight: Flight, requests: Mapping[str, Any]) -> dict[str, Json]:
        """Put the server's requests to the client of a call, or raise `ToolError`."""
        flight.call.add_log_fields(server_asked=sorted({request.method for request in requests.values()}))
        try:
            for request in requests.values():
                if (kind := _QUESTIONS[request.method][0]) not in self._permitted:
                    raise ToolError(f"{kind} is off for it (see toolhost mcp status)")
            if flight.peer is None:
                raise ToolError("only a client of toolhost serve can be asked")
            questions = {key: self._question(flight, request) for key, request in requests.items()}
            for question in questions.values():
                if link := question["params"].get("elicitationId"):
                    self._open_links.append((link, flight.peer))
            return await flight.peer.ask(questions)
        except ToolError as error:
            problem = f"the server {self._name} has a question of its own, which can't be passed on: {error}"
            raise ToolError(problem) from None

    def hear(self, method: str, params: Json) -> None:
        """Pass on a notification, if it is a client's business."""
        if method == "notifications/message":
            self._log(params)
        elif method == "notifications/elicitation/complete":
            for link, peer in self._open_links:
                if link == params.get("elicitationId"):
                    peer.notify(method, {"elicitationId": link})

    def _cause(self) -> Flight | None:
        """Find the call that a message is about; between calls, the last one.

        Unless the transport says which, it may be any that the session has ever had. So all of those must be one
        caller's, and those in flight one client's.
        """
        if (exact := FLIGHT.get()) and self.flights:
            return exact if exact in self.flights else None
        clients = {flight.peer and flight.peer.connection for flight in self.flights}
        has_other_caller = any(each.who != (self._last or each).who for each in self.flights)
        if self._is_shared or has_other_caller or len(clients) > 1:
            if not self._has_warned:
                self._has_warned = True
                warn(f"a question or log message of the server {self._name} was not passed on: {_WHOSE}")
            return None
        return self.flights[-1] if self.flights else self._last

    async def _answer(self, method: str, context: object, params: Any = None) -> Any:
        flight = self._cause()
        if flight is None or flight not in self.flights:
            return types.ErrorData(code=types.INVALID_REQUEST, message=f"nobody was asked: {_WHOSE}")
        request = types.Request[Any, str](method=method, params=params)
        asking = asyncio.create_task(self.ask(flight, {_QUESTIONS[method][0]: request}))
        flight.asking.add(asking)
        try:
            await asyncio.wait([asking])
            [answer] = asking.result().values() if not asking.cancelled() else [None]
        except ToolError as error:
            return types.ErrorData(code=types.INVALID_REQUEST, message=str(error))
        finally:
            flight.asking.discard(asking)
            asking.cancel()
        if answer is None:
            return types.ErrorData(code=types.INVALID_REQUEST, message="the call has ended")
        if method == "roots/list" and flight.peer:
            self._roots = flight.peer.roots
        return TypeAdapter(_QUESTIONS[method][2]).validate_python(answer)

    def _question(self, flight: Flight, request: Any) -> Json:
        """Mask a question as the call's result would be, and have it say who asks."""
        params = request.params.model_dump(mode="json", by_alias=True, exclude_none=True) if request.params else {}
        params = _each_text(params, partial(self._masked, flight))
        # To the client all mounted servers are one, so the context of "this server" would include the others'.
        for key in ("includeContext", "task"):
            params.pop(key, None)
        params["_meta"] = {**passable_meta(params), "toolhost/server": self._name}
        if request.method == "elicitation/create":
            lines = [safe_text(line) for line in params["message"].splitlines()]
            params["message"] = "\n".join([f"The server {self._name} asks (this is not toolhost's approval):", *lines])
        return {"method": request.method, "params": params}

    def _log(self, params: Json) -> None:
        flight = self._cause()
        lowest = flight and flight.log_level
        if not (flight and flight.peer and lowest and params.get("level") in _LEVELS[_LEVELS.index(lowest) :]):
            return
        data = params.get("data")
        shown = self._masked(flight, data if isinstance(data, str) else compact_json(data))
        if not isinstance(data, str):
            with suppress(ValueError):  # Masking may have broken the JSON, which then goes as text.
                shown = json.loads(shown)
        logger = f"{self._name}/{self._masked(flight, str(params['logger']))}" if params.get("logger") else self._name
        flight.peer.notify("notifications/message", {"level": params["level"], "logger": logger, "data": shown})

    def _masked(self, flight: Flight, text: str) -> Any:
        """The text may be about any call that its caller has made, and each tool may have a redaction of its own."""
        for token in self._tokens:
            flight.call.hide(token)
        calls = [flight.call, *(each.call for each in self.flights), *self._calls_by_tool.values()]
        for call in {call.id: call for call in calls if call.caller == flight.call.caller}.values():
            text = call.masked_text(text)
        return text


def _each_text(data: Any, change: Callable[[str], str]) -> Any:
    if isinstance(data, dict):
        return {key: _each_text(item, change) for key, item in data.items()}
    if isinstance(data, list):
        return [_each_text(item, change) for item in data]
    return change(data) if isinstance(data, str) else data
