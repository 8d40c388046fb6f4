"""HTTP requests that stand alone: the newest revision's, and a handshake client's where no sessions are kept."""

from typing import Any

from mcp import types
from mcp.server import Server
from mcp.server.connection import Connection
from mcp.shared import inbound
from mcp.types import methods
from mcp.types.version import HANDSHAKE_PROTOCOL_VERSIONS
from pydantic import ValidationError
from starlette.datastructures import Headers

from toolhost_mcp_bridge.serving.access import Refused
from toolhost_mcp_bridge.serving.transport.exchange import Exchange
from toolhost_mcp_bridge.serving.transport.responder import Responder

_GENERAL_CODES = (types.PARSE_ERROR, types.INVALID_REQUEST, types.INVALID_PARAMS)


def version_in(headers: Headers) -> str:
    """Give a request's revision. The first ones had no header for it."""
    return headers.get(inbound.MCP_PROTOCOL_VERSION_HEADER, types.DEFAULT_NEGOTIATED_VERSION)


async def serve_alone(
    server: Server[Any], version: str, message: types.JSONRPCMessage | None, responder: Responder
) -> None:
    """Serve a request's `message`, if it is a POST. A client cancels its request by leaving."""
    headers, is_newer = responder.request.headers, version not in HANDSHAKE_PROTOCOL_VERSIONS
    if message is None:
        raise Refused.with_error(405, "without a session, only POST is served", headers={"Allow": "POST"})
    if not isinstance(message, types.JSONRPCRequest):
        if is_newer and (rejection := inbound.unsupported_protocol_version_rejection(version)):
            raise _refusal(rejection, None)
        if is_newer and not isinstance(message, types.JSONRPCNotification):
            raise Refused.with_error(400, f"in {version}, a client posts no responses")
        return await responder.end(status=202)  # It could only be about another request, perhaps another caller's.
    connection = _connection(server, message, headers) if is_newer else Connection.from_envelope(version, None, None)
    exchange = Exchange(message, responder.post, responder.request)
    with responder.attending(exchange.cancel):
        answer = await exchange.answer(server, connection)
        error = answer.get("error") if answer and is_newer else None
        status = _status(error["code"], message, version) if error else 200
        await responder.end(answer, status, as_event=not is_newer)


def _connection(server: Server[Any], request: types.JSONRPCRequest, headers: Headers) -> Connection:
    """Read who the client is. A proxy may have gone by the headers, so they must say what the body does."""
    pairs = headers.items()
    if name := inbound.find_duplicated_routing_header(pairs):
        raise Refused.with_error(400, f"the header {name} is given twice", request.id, code=types.HEADER_MISMATCH)
    route = inbound.classify_inbound_request({"method": request.method, "params": request.params}, headers=dict(pairs))
    if isinstance(route, inbound.InboundLadderRejection):
        raise _refusal(route, request.id)
    if rejection := _argument_mismatch(server, request, headers):
        raise _refusal(rejection, request.id)
    return Connection.from_envelope(route.protocol_version, None, route.client_capabilities)


def _argument_mismatch(
    server: Server[Any], request: types.JSONRPCRequest, headers: Headers
) -> inbound.InboundLadderRejection | None:
    params = request.params or {}
    name, arguments = params.get("name"), params.get("arguments") or {}
    if not (request.method == "tools/call" and isinstance(name, str) and isinstance(arguments, dict)):
        return None
    schema = server.get_tool_input_schema and server.get_tool_input_schema(name)
    return inbound.validate_mcp_param_headers(schema, arguments, headers) if schema else None


def _refusal(rejection: inbound.InboundLadderRejection, request_id: types.RequestId | None) -> Refused:
    status = inbound.ERROR_CODE_HTTP_STATUS[rejection.code]
    return Refused.with_error(status, rejection.message, request_id, code=rejection.code, data=rejection.data)


def _status(code: int, request: types.JSONRPCRequest, version: str) -> int:
    """The general codes mean a bad request only if its envelope is at fault. Handlers use them too."""
    if code not in _GENERAL_CODES:
        return inbound.ERROR_CODE_HTTP_STATUS.get(code, 200)
    try:
        methods.validate_client_request("server/discover", version, request.params)  # It has only the envelope.
    except ValidationError:
        return 400
    return 200
