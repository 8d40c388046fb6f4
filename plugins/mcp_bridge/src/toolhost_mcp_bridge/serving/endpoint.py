"""A request's way to the transport: who sent it, its body, and its scopes."""

import asyncio
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import Server
from mcp.server.streamable_http import check_accept_headers
from mcp.server.transport_security import DEFAULT_MAX_REQUEST_BODY_SIZE
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import Receive, Scope, Send

from toolhost import Host
from toolhost.plumbing import compact_json
from toolhost_mcp_bridge.serving.access import Access, Refused
from toolhost_mcp_bridge.serving.beyond_tools import prompt_named, resource_at
from toolhost_mcp_bridge.serving.caller import Caller
from toolhost_mcp_bridge.serving.requester import CALLER_KEY, view_for
from toolhost_mcp_bridge.serving.transport.messages import Malformed, read_message
from toolhost_mcp_bridge.serving.transport.responder import Responder
from toolhost_mcp_bridge.serving.transport.sessions import Sessions
from toolhost_mcp_bridge.serving.transport.stateless import serve_alone, version_in

ARRIVED_KEY = "toolhost.body_has_arrived"  # Our own server puts it in the scope, which spares most requests a timer.
SILENCE_SECONDS = 10.0
_BODY_SECONDS = 60
_RECHECK_SECONDS = 30
_USUAL_ACCEPT = "application/json, text/event-stream"


class McpEndpoint:
    """The ASGI app at /mcp. A reload replaces its `access`."""

    def __init__(self, host: Host, server: Server[Any], access: Access, *, stateless: bool) -> None:
        self.access = access
        self.sessions = None if stateless else Sessions(server)
        self._host, self._server = host, server

    @asynccontextmanager
    async def lifespan(self, app: object) -> AsyncIterator[None]:
        """Keep the sessions for as long as the app runs."""
        async with anyio.create_task_group() as tasks:
            if self.sessions:
                tasks.start_soon(self.sessions.expire)
            yield
            tasks.cancel_scope.cancel()

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        """Serve one request."""
        try:
            await self._serve(Request({**scope}, receive), send)
        except Refused as refused:
            await refused.response(scope, receive, send)
        except ClientDisconnect:
            await Response(status_code=400)(scope, receive, send)

    async def _serve(self, request: Request, send: Send) -> None:
        access = self.access
        caller = request.scope[CALLER_KEY] = await access.admit(request)
        body = await _read_body(request)
        message = _message_in(request, body) if request.method == "POST" else None
        if caller and isinstance(message, types.JSONRPCRequest):
            await self._check_scopes(access, caller, request, message)
        responder = Responder(request, send)
        if message is None or getattr(message, "method", None) == "subscriptions/listen":  # These have no deadline.
            responder.is_welcome = partial(self._is_still, caller, request)
        version = version_in(request.headers)
        if self.sessions and version in HANDSHAKE_PROTOCOL_VERSIONS:
            await self.sessions.serve(caller.name if caller else None, message, responder)
        else:
            await serve_alone(self._server, version, message, responder)

    async def _is_still(self, caller: Caller | None, request: Request) -> bool:
        """Say whether a request would come in again with the same rights. Its token may have expired or gone."""
        with suppress(Exception):  # If that can't be decided, its stream ends.
            now = await asyncio.wait_for(self.access.admit(request), _RECHECK_SECONDS)
            return (now and (now.name, now.allow)) == (caller and (caller.name, caller.allow))
        return False

    async def _check_scopes(
        self, access: Access, caller: Caller, request: Request, message: types.JSONRPCRequest
    ) -> None:
        """Answer a call that lacks only a scope with the challenge on which a client asks its user for more."""
        # A named token has no claims, and no scope would widen it.
        if not (access.resource and access.resource.settings.scopes and caller.attributes):
            return
        view = view_for(caller, self._host)
        if not (call := _call_in(message, self._host, view)):
            return
        name, arguments = call
        with suppress(KeyError):
            view.tool_info(name)
            return
        if scopes := access.resource.scopes_to_ask_for(name, caller, self._host):
            await view.scoped(allow=[], source="mcp").adispatch(name, arguments)  # This logs the refusal.
            challenge = access.challenge(request, error="insufficient_scope", scope=" ".join(scopes))
            problem = f"{name} is not allowed without the scope {scopes[-1]}"
            raise Refused.with_error(403, problem, message.id, code=types.INVALID_PARAMS, headers=challenge)


def _call_in(request: types.JSONRPCRequest, host: Host, view: Host) -> tuple[str, Any] | None:
    """Give the name and the arguments with which a request would take the gate."""
    with suppress(MCPError):  # The server words the error.
        match request.method, request.params or {}:
            case "tools/call", {"name": str(name)} as params:
                return name, params.get("arguments")
            case "prompts/get", {"name": str(name)} as params:
                return prompt_named(host, name)[0], params.get("arguments")
            case "resources/read", {"uri": str(uri)}:
                name, own = resource_at(host, view, uri)
                return name, {"uri": own}
    return None


def _message_in(request: Request, body: bytes) -> types.JSONRPCMessage:
    # A page can post other types to any site without asking it first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise Refused.with_error(400, "the Content-Type must be application/json")
    if request.headers.get("accept") != _USUAL_ACCEPT and not all(check_accept_headers(request)):
        raise Refused.with_error(406, "the client must accept both application/json and text/event-stream")
    try:
        return read_message(body)
    except Malformed as malformed:
        raise Refused(Response(compact_json(malformed.answer), 400, media_type="application/json")) from None


async def _read_body(request: Request) -> bytes:
    """Read a body that keeps coming, and is not too large."""
    if request.scope.get(ARRIVED_KEY):
        whole = await request.body()
        _check_size(len(whole))
        return whole
    declared = request.headers.get("content-length", "")
    size = int(declared) if declared.isdecimal() else None
    _check_size(size or 0)
    body, loop = bytearray(), asyncio.get_running_loop()
    ends = loop.time() + _BODY_SECONDS
    try:
        async with asyncio.timeout(SILENCE_SECONDS) as waiting:
            async for chunk in request.stream():
                body += chunk
                _check_size(len(body))
                if len(body) != size:
                    waiting.reschedule(min(ends, loop.time() + SILENCE_SECONDS))
    except TimeoutError:
        raise Refused.because(408, "the request's body did not arrive in time", {"Connection": "close"}) from None
    return bytes(body)


def _check_size(size: int) -> None:
    if size > DEFAULT_MAX_REQUEST_BODY_SIZE:
        raise Refused.because(413, f"the request's body is over {DEFAULT_MAX_REQUEST_BODY_SIZE:,} bytes")
