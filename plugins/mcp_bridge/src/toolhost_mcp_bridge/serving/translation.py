"""The host's tools and results, as MCP's types."""

import logging
from collections.abc import Callable
from typing import Any
from weakref import WeakKeyDictionary

from mcp import types

from toolhost import Host, Result, Tool
from toolhost.formats import definitions, mcp_result
from toolhost_mcp_bridge.passing import META_KEY, Reply
from toolhost_mcp_bridge.serving import mounted

# A reload replaces the tools, and their checks go with them.
_OUTPUT_CHECKS: WeakKeyDictionary[Tool[..., Any], Callable[[Any], bool]] = WeakKeyDictionary()


def tool_list(host: Host) -> types.ListToolsResult:
    """Answer `tools/list`."""
    tools, listed = host.tools, host.tool_definitions("mcp")
    listed = [mounted.own_definition(tools[each["name"]], each) for each in listed if each["name"] in tools]
    return types.ListToolsResult.model_validate({"tools": listed})


def call_result(result: Result, tool: Tool[..., Any] | None, reply: Reply | None = None) -> types.CallToolResult:
    """Answer `tools/call`. `reply` is a mounted server's. This touches no event loop, so it may run on a thread."""
    if reply and mounted.is_unchanged(reply, result):
        return reply.original
    is_mounted = reply is not None or (tool is not None and META_KEY in tool.meta)
    answer = mounted.rebuilt(result) if is_mounted else mcp_result(result)
    if result.ok and tool and not _fits(tool, answer.get("structuredContent")):
        # The schema is binding, and a client would throw the whole result away.
        problem = f"{tool.name} ran, but its result does not fit its declared type"
        logging.getLogger("toolhost").warning("%s, so call %s went out as an error", problem, result.call_id)
        answer = {"content": [{"type": "text", "text": f"{problem}: {result.text}"}], "isError": True}
    return types.CallToolResult.model_validate(answer)


def _fits(tool: Tool[..., Any], structured: Any) -> bool:
    try:
        return _output_check(tool)(structured)
    except Exception:  # A mounted server's schema may be one that jsonschema can't apply. Its client must judge.
        return True


def _output_check(tool: Tool[..., Any]) -> Callable[[Any], bool]:
    if tool not in _OUTPUT_CHECKS:
        import jsonschema
        import referencing

        schema = mounted.own_definition(tool, definitions([tool], "mcp")[0]).get("outputSchema", {})
        validator = jsonschema.validators.validator_for(schema)(schema, registry=referencing.Registry())
        _OUTPUT_CHECKS[tool] = validator.is_valid
    return _OUTPUT_CHECKS[tool]
