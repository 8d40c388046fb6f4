"""The same tools for each MCP server. A peer runs this file; toolhost loads it. BENCH_TOOLS says how many."""

import os
import sys

from pydantic import BaseModel


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def note() -> str:
    """Give a note of about a kilobyte."""
    return "Buy milk. " * 100


class Item(BaseModel):
    """One item of a basket."""

    name: str
    count: int
    price: float


def restock(items: list[Item]) -> list[Item]:
    """Give each item four times over."""
    return items * 4


def many_tools(count):
    """Make `count` distinct functions, add_0 and on."""
    for number in range(count):

        def add(a: int, b: int) -> int:
            """Add two numbers."""
            return a + b

        add.__name__ = add.__qualname__ = f"add_{number}"
        yield add


def start_tracing():
    """Record spans without exporting them. Give a tool that counts them, which shows that tracing is really on."""
    from opentelemetry import trace
    from opentelemetry.sdk.trace import SpanProcessor, TracerProvider

    class SpanCount(SpanProcessor):
        ended = 0

        def on_end(self, span):
            self.ended += 1

    def count_spans() -> int:
        """Count the spans that have ended."""
        return spans.ended

    provider, spans = TracerProvider(), SpanCount()
    provider.add_span_processor(spans)
    trace.set_tracer_provider(provider)
    return count_spans


def functions():
    """Give the tools that the environment asks for."""
    large = [restock] if os.environ.get("BENCH_LARGE") else []
    traced = [start_tracing()] if os.environ.get("BENCH_TRACED") else []
    return [*many_tools(int(os.environ["BENCH_TOOLS"])), *large, *traced]


def serve_peer(peer, port=None):
    """Serve on stdio, or on HTTP if there is a port."""
    http = {"transport": "streamable-http", "port": int(port)} if port else {}
    if peer == "mcp":
        from mcp.server.mcpserver import MCPServer

        server = MCPServer("b", log_level="ERROR")
    else:
        from fastmcp import FastMCP

        server = FastMCP("b")
    for func in functions():
        server.tool()(func)
    if os.environ.get("BENCH_RESOURCE"):
        server.resource("note://today")(note)
    server.run(**http)


if __name__ == "__main__":
    serve_peer(*sys.argv[1:])
elif "BENCH_TOOLS" in os.environ:
    from toolhost import hookimpl, tool

    @hookimpl
    def toolhost_register_tools():
        """Offer the tools."""
        return [tool(func, read_only=True) for func in functions()]
