"""Holding a reply to the tools' schemas, on a server that can hold its output to a JSON Schema."""

import json
from contextlib import suppress

from toolhost_agent.models.base import Json


def reply_schema(tools: list[Json]) -> Json:
    """Admit one call of these Chat Completions tools, or an answer. Forced to call, a model invents what it lacks."""
    functions = [tool["function"] for tool in tools]
    calls = [
        _closed({"name": {"const": each["name"]}, "arguments": {"additionalProperties": False, **each["parameters"]}})
        for each in functions
    ]
    return {"anyOf": [*calls, _closed({"answer": {"type": "string"}})]}


def unpack(message: Json) -> None:
    """Make a message that was held to `reply_schema` into the call or the answer that it stands for."""
    with suppress(ValueError, TypeError, RecursionError):
        match None if message.get("tool_calls") else json.loads(message.get("content") or ""):
            case {"name": str(name), "arguments": dict(arguments)}:
                message.update(content="", tool_calls=[{"function": {"name": name, "arguments": arguments}}])
            case {"answer": str(answer)}:
                message["content"] = answer


def _closed(properties: Json) -> Json:
    return {"type": "object", "properties": properties, "required": list(properties), "additionalProperties": False}
