"""This repository's plugins. They are listed here since the core must know them when they are not installed."""

OWN_PLUGINS = {
    "agent": "Let a model use the tools, and score its choices",
    "approvals": "A stored queue of approvals, and calls that run once",
    "console": "Approve calls, read the log and try tools in a browser",
    "demo_tools": "Samples: simulated weather and email, and a calculator",
    "devkit": "Lint for tools, and a scaffold for new plugins",
    "frameworks": "Tools to and from pydantic-ai, LangChain and the Agents SDK",
    "identity": "Company sign-in, and each caller's own credentials",
    "isolation": "Run tools in worker processes",
    "mcp_bridge": "Serve tools over MCP, and put MCP servers behind the gate",
    "openapi": "Make tools of a REST API",
    "order_lab": "Samples: two tools over fictional orders",
    "overrides": "Rename a tool, fix its arguments or trim its result",
    "policy": "Rules, rate limits and redaction",
    "providers": "Each model provider's tool format",
    "shop_analytics": "Exact, read-only answers about a shop's orders",
    "store": "One SQLite or PostgreSQL database for the other plugins",
    "telemetry": "OpenTelemetry spans and metrics",
    "tool_search": "Let a model search among a thousand tools",
}
OWN_EXTRAS = {
    "approvals": ["postgres"],
    "console": ["policy", "search"],
    "core": ["testing"],
    "frameworks": ["pydantic-ai", "langchain", "openai-agents", "mcp"],
    "openapi": ["identity"],
    "policy": ["redis", "mcp"],
    "shop_analytics": ["mysql", "postgres"],
    "store": ["postgres"],
    "telemetry": ["otlp", "prometheus"],
    "tool_search": ["embeddings"],
}
# Each command has the plugin that brings it.
OWN_COMMANDS = {
    "approvals": "approvals",
    "ask": "agent",
    "console": "console",
    "eval": "agent",
    "mcp": "mcp_bridge",
    "openapi": "openapi",
    "policy": "policy",
    "search": "tool_search",
    "serve": "mcp_bridge",
    "shop": "shop_analytics",
}
# Each package has its folder in the repository. On an index, these names would be a stranger's.
FOLDERS = {
    "toolhost-bundle": "",
    "toolhost-core": "core",
    **{f"toolhost-{name.replace('_', '-')}": f"plugins/{name}" for name in OWN_PLUGINS},
}


def short_name(package: str) -> str:
    """Give the plugin's name that goes with a package's, such as `tool_search` for `toolhost-tool-search`."""
    return package.removeprefix("toolhost-").replace("-", "_")
