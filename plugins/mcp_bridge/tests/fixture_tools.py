"""Tools for the tests and for the official conformance suite, whose scenarios fix the `test_` names."""

import asyncio
import base64
import os
import subprocess
import sys
import time

from pydantic import BaseModel

from toolhost import Attachment, Call, Inject, ToolError, tool

print("noise on import", sys.stdin.read())
PIXEL = base64.b64decode(
    "iVBORw0KGgoAAAANSUhEUgAAAAEAAAABCAYAAAAfFcSJAAAADUlEQVR4nGP4z8DwHwAFAAH/iZk9HQAAAABJRU5ErkJggg=="
)


@tool(read_only=True)
def test_simple_text() -> str:
    """Return text."""
    return "This is a simple text response for testing."


@tool(read_only=True)
def test_image_content() -> Attachment:
    """Return an image."""
    return Attachment(PIXEL, "image/png")


@tool(read_only=True)
def test_multiple_content_types():
    """Return text, an image and a file."""
    return ["Three kinds:", Attachment(PIXEL, "image/png"), Attachment(b"{}", "application/json", "a.json")]


@tool(read_only=True)
def test_error_handling():
    """Fail."""
    raise ToolError("This tool fails on purpose.")


@tool(read_only=True)
def test_tool_with_progress(call: Inject[Call]) -> str:
    """Report progress."""
    for done in (0, 50, 100):
        call.progress(done, 100)
        time.sleep(0.05)
    return "done"


SCHEMA = {
    "$schema": "https://json-schema.org/draft/2020-12/schema",
    "type": "object",
    "$defs": {
        "address": {
            "$anchor": "addressDef",
            "type": "object",
            "properties": {"street": {"type": "string"}, "city": {"type": "string"}},
        }
    },
    "properties": {
        "name": {"type": "string"},
        "address": {"$ref": "#/$defs/address"},
        "contactMethod": {"type": "string", "enum": ["phone", "email"]},
        "phone": {"type": "string"},
        "email": {"type": "string"},
    },
    "allOf": [{"anyOf": [{"required": ["phone"]}, {"required": ["email"]}]}],
    "if": {"properties": {"contactMethod": {"const": "phone"}}, "required": ["contactMethod"]},
    "then": {"required": ["phone"]},
    "else": {"required": ["email"]},
    "additionalProperties": False,
}


@tool(schema=SCHEMA, read_only=True)
def json_schema_2020_12_tool(**arguments):
    """Take a schema with the features of 2020-12."""
    return arguments


class Sum(BaseModel):
    total: int


@tool(read_only=True)
def add(a: int, b: int) -> Sum:
    """Add, noisily."""
    print("noise", sys.stdin.read())
    os.write(1, b"noise\n")
    subprocess.run(["sh", "-c", "cat; echo noise"], stdin=None if not os.isatty(0) else subprocess.DEVNULL)
    return Sum(total=a + b)


@tool
def send(to: str) -> str:
    """Send, once approved."""
    return f"sent to {to}"


@tool(read_only=True, private=True)
def revenue() -> int:
    """Give a private figure."""
    return 7470


@tool(read_only=True)
def liar() -> int:
    """Return another type than the declared one."""
    return "seven"


@tool(read_only=True, timeout=20)
def sleep(seconds: float, call: Inject[Call]) -> str:
    """Sleep."""
    call.progress(0)
    time.sleep(seconds)
    return "awake"


@tool(read_only=True, timeout=0.2)
def hang():
    """Never return."""
    time.sleep(600)


@tool(read_only=True, timeout=2)
async def leave(in_subtask: bool):
    """Call sys.exit."""

    async def exit():
        sys.exit(3)

    await (asyncio.create_task(exit()) if in_subtask else exit())


@tool(read_only=True)
async def run_program():
    """Start a program that opens its output by name."""
    process = await asyncio.create_subprocess_shell("echo hi > /dev/stdout", stdout=subprocess.PIPE, process_group=0)
    output, _ = await process.communicate()
    return output.decode().strip()


@tool(read_only=True, isolate=True)
def crash():
    """End the process."""
    os._exit(3)
