"""Each provider's shapes, written apart from the code that reads them."""

import json
from typing import Annotated, Literal

import pytest
from pydantic import Field

from toolhost import Tool, tool
from toolhost.formats import definitions

GOOD_ENDINGS = {
    "openai": "tool_calls",
    "deepseek": "tool_calls",
    "ollama": "stop",
    "openai-responses": "completed",
    "anthropic": "tool_use",
    "gemini": "STOP",
}


@tool(read_only=True)
def calculate_order_total(order_id: str, quantity: Annotated[int, Field(ge=1, le=100)]):
    """Multiply the price of an order's item by a quantity."""
    return {"total": 2490 * quantity}


@tool(read_only=True)
def lookup_order(order_id: str):
    """Say whether an order number is known to the shop."""
    return {"found": order_id == "DEMO-1001"}


@tool(read_only=True)
def get_recent_orders(period: Literal["day", "week"], limit: Annotated[int, Field(ge=1, le=20)] = 10):
    """List the newest purchases of a day or a week."""
    return []


@tool(read_only=True)
def get_weather(city: str):
    """Give a made-up temperature for a city."""
    return {"city": city, "celsius": 20}


@tool
def send_email(to: Annotated[str, Field(json_schema_extra={"format": "email"})], subject: str, body: str):
    """Pretend to send a message to an address."""
    return {"sent": False}


def write_reply(format, calls, ending=..., text=""):
    """Write a whole response. A call is (id, name, arguments), and its reasoning has the word "kept"."""
    ending = GOOD_ENDINGS[format] if ending is ... else ending
    if format == "anthropic":
        blocks = [{"type": "tool_use", "id": id, "name": name, "input": given} for id, name, given in calls]
        thinking = {"type": "thinking", "signature": "kept"}
        return {"stop_reason": ending, "content": [thinking, {"type": "text", "text": text}, *blocks]}
    if format == "gemini":
        parts = [
            {"functionCall": {"id": id, "name": name, "args": given}, "thoughtSignature": "kept"}
            for id, name, given in calls
        ]
        return {"candidates": [{"finishReason": ending, "content": {"parts": [*parts, {"text": text}]}}]}
    if format == "openai-responses":
        items = [{"type": "reasoning", "encrypted_content": "kept"}]
        if text:
            items.append({"type": "message", "role": "assistant", "content": [{"type": "output_text", "text": text}]})
        for id, name, given in calls:
            items.append({"type": "function_call", "call_id": id, "name": name, "arguments": json.dumps(given)})
        return {"status": ending, "output": items}
    encode = (lambda given: given) if format == "ollama" else json.dumps
    written = [{"id": id, "function": {"name": name, "arguments": encode(given)}} for id, name, given in calls]
    message = {"role": "assistant", "content": text or None, "reasoning_content": "kept", "tool_calls": written}
    if format == "ollama":
        return {"message": message, "done_reason": ending}
    return {"choices": [{"message": message, "finish_reason": ending}]}


def read_definitions(tools, format, strict=False):
    """Export tools, and give the part of each definition that has its name."""
    exported = definitions(tools, format, strict)
    if format == "gemini":
        return exported[0]["functionDeclarations"]
    return [definition.get("function", definition) for definition in exported]


def read_parameters(tool, format, strict=False):
    [definition] = read_definitions([tool], format, strict)
    keys = ("parameters", "input_schema", "inputSchema", "parametersJsonSchema")
    return next(definition[key] for key in keys if key in definition)


@pytest.fixture
def samples():
    return [calculate_order_total, lookup_order, get_recent_orders, get_weather, send_email]


@pytest.fixture(params=GOOD_ENDINGS)
def chat_format(request):
    """Each format that has a conversation, which is all but mcp."""
    return request.param


@pytest.fixture(scope="session")
def reply_in():
    return write_reply


@pytest.fixture(scope="session")
def exported():
    return read_definitions


@pytest.fixture(scope="session")
def parameters():
    return read_parameters


@pytest.fixture(scope="session")
def written():
    """Make a tool with a hand-written schema, which returns its arguments."""
    return lambda **schema: Tool("t", "Do it.", lambda **given: given, schema, read_only=True)
