"""The server that trusted.json was recorded from."""

from mcp.server.mcpserver import MCPServer
from mcp.types import ToolAnnotations

server = MCPServer("notes", instructions="Read a note before you quote it.")


@server.tool(title="Read a note", annotations=ToolAnnotations(read_only_hint=True))
def read(name: str) -> str:
    """Read a note."""
    return f"the note {name}"


if __name__ == "__main__":
    server.run()
