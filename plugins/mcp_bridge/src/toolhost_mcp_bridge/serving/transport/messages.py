"""Reading a posted JSON-RPC message, and wording an error."""

from typing import Any

from mcp import types
from mcp.server.streamable_http import check_accept_headers
from mcp.shared.dispatcher import as_request_id
from pydantic import ValidationError
from pydantic_core import from_json
from starlette.requests import Request
from starlette.responses import JSONResponse

from toolhost_mcp_bridge.passing import Json
from toolhost_mcp_bridge.serving.access import Refused


def read_message(request: Request, body: bytes) -> types.JSONRPCMessage:
    """Give the one message of a POST, or raise `Refused`."""
    # A page can send other types to any site without asking it first.
    if request.headers.get("content-type", "").partition(";")[0].strip().lower() != "application/json":
        raise refusal(400, "the Content-Type must be application/json")
    if not all(check_accept_headers(request)):
        raise refusal(406, "the client must accept both application/json and text/event-stream")
    try:
        data = from_json(body)
    except ValueError as error:
        raise refusal(400, f"the body is not JSON: {error}", code=types.PARSE_ERROR) from None
    is_request = _is_request(data)
    try:
        if is_request:
            return types.JSONRPCRequest.model_validate(data, by_name=False)
        return types.jsonrpc_message_adapter.validate_python(data, by_name=False)
    except ValidationError:
        request_id = as_request_id(data["id"]) if is_request else None
        raise refusal(400, "the body must be one JSON-RPC message", request_id) from None


def _is_request(data: Any) -> bool:
    """A request with a faulty id is owed an error, but some clients give a notification the id null."""
    if not (isinstance(data, dict) and "id" in data and "method" in data):
        return False
    return as_request_id(data["id"]) is not None or not str(data["method"]).startswith("notifications/")


def error_message(request_id: types.RequestId | None, error: types.ErrorData) -> Json:
    """Make the answer to a request that failed."""
    return {"jsonrpc": "2.0", "id": request_id, "error": error.model_dump(mode="json", exclude_none=True)}


def refusal(
    status: int,
    problem: str,
    request_id: types.RequestId | None = None,
    *,
    code: int = types.INVALID_REQUEST,
    data: Any = None,
    headers: dict[str, str] | None = None,
) -> Refused:
    """Refuse with a JSON-RPC error."""
    error = types.ErrorData(code=code, message=problem, data=data)
    return Refused(JSONResponse(error_message(request_id, error), status, headers))
