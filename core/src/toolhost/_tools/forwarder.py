"""The arguments of a forwarder: the name of another tool, and that tool's own arguments."""

from typing import Any, NoReturn

from toolhost._base.errors import ToolError


def forward(**arguments: Any) -> NoReturn:
    """Stand as every forwarder's function. The gate never calls it, since it runs the named tool instead."""
    raise ToolError("this tool only passes a call on; give the call to a host")


def forwarder_schema() -> dict[str, Any]:
    """Write the schema."""
    arguments = {"type": "object", "description": "That tool's arguments."}
    return {
        "type": "object",
        "properties": {"name": {"type": "string", "description": "The tool's name."}, "arguments": arguments},
        "required": ["name"],
        "additionalProperties": False,
    }
