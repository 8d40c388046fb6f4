"""What a client is told of the tools. For a mounted one, that is what its server said."""

from typing import Any

from mcp import types

from toolhost import Host, Tool
from toolhost.formats import definitions
from toolhost_mcp_bridge.passing import META_KEY

Json = dict[str, Any]


def tool_list(host: Host) -> types.ListToolsResult:
    """Answer `tools/list`."""
    tools, listed = host.tools, host.tool_definitions("mcp")
    listed = [own_definition(tools[each["name"]], each) for each in listed if each["name"] in tools]
    return types.ListToolsResult.model_validate({"tools": listed})


def own_definition(tool: Tool[..., Any], definition: Json) -> Json:
    """Add to a tool's definition what its server said of it. Whether it is read-only stays our own verdict."""
    if META_KEY not in tool.meta:
        return definition
    own = tool.meta[META_KEY]["definition"]
    merged = {**definition, **own, "annotations": {**own.get("annotations", {}), **definition["annotations"]}}
    if "inputSchema" in own:  # The gate's schema was reworded, and a client gets the server's.
        merged["inputSchema"] = definitions([tool.replace(schema=own["inputSchema"])], "mcp")[0]["inputSchema"]
    if not tool.description:
        del merged["description"]
    return merged


def instructions(host: Host) -> str | None:
    """Join the instructions of the servers whose tools this caller may use."""
    mounted = [tool.meta[META_KEY] for tool in host.tools.values() if META_KEY in tool.meta]
    texts = {each["server"]: each["instructions"] for each in mounted if each["instructions"]}
    if len(texts) > 1:
        return "\n\n".join(f"# The server {name}\n\n{text}" for name, text in texts.items())
    return next(iter(texts.values()), None)
