"""The tools of an MCP server object in this process, as ours."""

from typing import Any

from toolhost import Tool
from toolhost_frameworks._extras import needing
from toolhost_frameworks._importing.options import ReadOnly, our_name, read_only_among

with needing("mcp_bridge"):
    from toolhost_mcp_bridge import server_tools


def from_mcp(server: object, /, *, read_only: ReadOnly = False, prefix: str = "") -> list[Tool[..., Any]]:
    """Make a list of tools from a `FastMCP`, or from the official SDK's `MCPServer` or `Server`.

    Each needs approval, unless `read_only` is True or has a pattern that matches its name. `prefix` goes before names.
    """
    tools = server_tools(server)
    harmless = read_only_among([tool.name for tool in tools], read_only)
    return [tool.replace(name=our_name(prefix, tool.name), read_only=tool.name in harmless) for tool in tools]
