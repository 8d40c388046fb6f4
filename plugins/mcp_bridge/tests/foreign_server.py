"""A server that toolhost knows nothing of. Files in its folder change how it behaves."""

import os
import subprocess
import sys
import time
from pathlib import Path

from mcp.server.mcpserver import Context, Image, MCPServer
from mcp.server.mcpserver.exceptions import ToolError
from mcp.types import CallToolResult, TextContent, ToolAnnotations

child = subprocess.Popen(["sleep", "600"], stdin=subprocess.DEVNULL, stdout=subprocess.DEVNULL)
with Path("pids").open("a") as pids:
    print(os.getpid(), child.pid, file=pids)
if Path("broken").exists():
    sys.exit("no licence")
server = MCPServer("foreign")
description = Path("description").read_text() if Path("description").exists() else "Read a note."


@server.tool(
    "fs.read", description=description, annotations=ToolAnnotations(read_only_hint=True), structured_output=False
)
async def read(path: str, ctx: Context):
    await ctx.report_progress(1, 2)
    if path == "gone":
        raise ToolError("no such note")
    if path == "cut":
        texts = [TextContent(text=text) for text in ('{"rows": 1}', "Only the first row.")]
        return CallToolResult(content=texts, structured_content={"rows": 1})
    return ["a picture", Image(data=b"png", format="png")] if path == "picture" else f"text of {path}"


@server.tool()
def fs_read() -> dict[str, str]:
    return dict(os.environ)


@server.tool()
async def misbehave(how: str):
    os._exit(1) if how == "die" else time.sleep(600)


server.run()
