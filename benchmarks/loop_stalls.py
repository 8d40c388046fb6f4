"""How long one large MCP call keeps the server's event loop from other requests: python benchmarks/loop_stalls.py

The times are taken in process, and are the best of three runs.
"""

import asyncio
import json
import tempfile
import time

import httpx2
from pydantic import BaseModel

from toolhost import Host, tool
from toolhost_mcp_bridge import create_app


class Row(BaseModel):
    """One row of a typed result."""

    id: int
    name: str
    price: float


ROWS = [Row(id=number, name=f"item {number}", price=number / 4) for number in range(20_000)]


@tool(read_only=True)
def rows() -> list[Row]:
    """List the rows."""
    return ROWS


@tool(read_only=True)
async def async_rows() -> list[Row]:
    """List the rows."""
    return ROWS


@tool(read_only=True)
def total(numbers: list[int]) -> int:
    """Add numbers."""
    return sum(numbers)


CASES = {
    "20,000 typed rows": ("rows", {}),
    "the same from an async tool": ("async_rows", {}),
    "70 KB of numbers sent as strings": ("total", {"numbers": [str(10**10 + number) for number in range(4_700)]}),
}


async def measure(http: httpx2.AsyncClient, name: str, arguments: object) -> tuple[float, float]:
    """Give the call's CPU seconds, and the most that the loop spent in one turn."""
    body = json.dumps(
        {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
    )
    began, longest = time.process_time(), 0.0
    call = asyncio.create_task(http.post("/mcp", content=body))
    while not call.done():
        before = time.thread_time()
        await asyncio.sleep(0.001)
        longest = max(longest, time.thread_time() - before)
    assert '"isError":false' in call.result().text, call.result().text
    return time.process_time() - began, longest


async def main() -> None:
    """Print each case's best of three."""
    headers = {"Accept": "application/json, text/event-stream", "Content-Type": "application/json"}
    with tempfile.TemporaryDirectory() as folder, Host([rows, async_rows, total], log=f"{folder}/log") as host:
        transport = httpx2.ASGITransport(create_app(host))
        async with httpx2.AsyncClient(transport=transport, base_url="http://127.0.0.1:1", headers=headers) as http:
            for label, case in CASES.items():
                runs = [await measure(http, *case) for _ in range(3)]
                whole, longest = min(runs, key=lambda run: run[1])
                print(f"{label:34} {whole * 1000:6.0f} ms of CPU, at most {longest * 1000:4.0f} ms of it at a stretch")


if __name__ == "__main__":
    asyncio.run(main())
