"""Reading a JSON-RPC message, and writing one."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from mcp import types
from mcp.shared.dispatcher import as_request_id
from pydantic import ValidationError
from pydantic_core import from_json

from toolhost.plumbing import compact_json
from toolhost_mcp_bridge.passing import Json

Params = Mapping[str, Any] | None


class Malformed(Exception):
    """Some text is no message. If `is_request`, its sender waits for the `answer`."""

    def __init__(self, data: Any, code: int, problem: str) -> None:
        self.is_request = _is_request(data)
        self.answer = error_message(as_request_id(data["id"]) if self.is_request else None, code, problem)


def read_message(text: str | bytes) -> types.JSONRPCMessage:
    """Give the one message in a text, or raise `Malformed`."""
    try:
        data = from_json(text)
    except ValueError as error:
        raise Malformed(_read_leniently(text), types.PARSE_ERROR, f"this is not valid JSON: {error}") from None
    try:
        if _is_request(data):
            return types.JSONRPCRequest.model_validate(data, by_name=False)
        return types.jsonrpc_message_adapter.validate_python(data, by_name=False)
    except ValidationError:
        raise Malformed(data, types.INVALID_REQUEST, "this is not one JSON-RPC message") from None


def _read_leniently(text: str | bytes) -> Any:
    """Python's parser also takes half of a surrogate pair, so it may find the id that the answer needs."""
    with suppress(ValueError, RecursionError):
        return json.loads(text)
    return None


def _is_request(data: Any) -> bool:
    """A request with a faulty id is owed an error, but some clients give a notification the id null."""
    if not (isinstance(data, dict) and "id" in data and "method" in data):
        return False
    is_news = isinstance(data["method"], str) and data["method"].startswith("notifications/")
    return not is_news or as_request_id(data["id"]) is not None


def write_message(message: Json) -> str:
    """Give a message's text. A result can be nested just too deep for that, and its client still needs an answer."""
    try:
        return compact_json(message)
    except ValueError:
        if "result" not in message:
            raise
        return compact_json(error_message(message["id"], types.INTERNAL_ERROR, "the result is nested too deeply"))


def notification(method: str, params: Params) -> Json:
    """Make a notification. JSON-RPC has no null for its params."""
    return {"jsonrpc": "2.0", "method": method, **({"params": params} if params else {})}


def error_message(request_id: types.RequestId | None, code: int, problem: str, data: Any = None) -> Json:
    """Make the answer to a request that failed."""
    error = types.ErrorData(code=code, message=problem, data=data)
    return {"jsonrpc": "2.0", "id": request_id, "error": error.model_dump(mode="json", exclude_none=True)}
