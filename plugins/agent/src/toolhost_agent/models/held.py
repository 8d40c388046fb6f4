"""Holding a reply to the tools' schemas, on a server that can hold its output to a JSON Schema."""

import json
from contextlib import suppress

from toolhost_agent.models.base import Json

# The server does not show the schema to the model, which would never find the second form by itself.
MAY_ANSWER = {
    "role": "user",
    "content": 'Reply in JSON: {"name": ..., "arguments": {...}} to call a tool, '
    'or {"answer": "..."} if no tool is needed or the user must say more.',
}


def reply_schema(tools: list[Json], *, may_answer: bool) -> Json:
    """Admit one call of these Chat Completions tools, and perhaps an answer."""
    functions = [tool["function"] for tool in tools]
    calls = [
        _closed({"name": {"const": each["name"]}, "arguments": {"additionalProperties": False, **each["parameters"]}})
        for each in functions
    ]
    return {"anyOf": [*calls, _closed({"answer": {"type": "string"}})] if may_answer else calls}


def unpack(message: Json) -> None:
    """Make a message that was held to `reply_schema` into the call or the answer that it stands for."""
    if message.get("tool_calls"):  # The server has read the call itself.
        return
    with suppress(ValueError, TypeError, RecursionError):
        match json.loads(message.get("content") or ""):
            case {"name": str(name), "arguments": dict(arguments)}:
                message.update(content="", tool_calls=[{"function": {"name": name, "arguments": arguments}}])
            case {"answer": str(answer)}:
                message["content"] = answer


def _closed(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
