"""What a caller is told of the server as a whole, which depends on what they may use."""

from toolhost import Host
from toolhost_mcp_bridge.passing import META_KEY, Json


def instructions(host: Host) -> str | None:
    """Join the instructions of the servers that this caller may use."""
    tools = host.all_tools.values()
    mounted = [tool.meta[META_KEY] for tool in tools if META_KEY in tool.meta]
    texts = {each["server"]: each["instructions"] for each in mounted if each["instructions"]}
    if len(texts) > 1:
        return "\n\n".join(f"# The server {name}\n\n{text}" for name, text in texts.items())
    return next(iter(texts.values()), None)


def capabilities(host: Host, *, reloads: bool, can_tell: bool) -> Json:
    """Declare what this caller may use. If the server `reloads`, that is all that it may come to have."""
    methods = {tool.meta.get(META_KEY, {}).get("method") for tool in host.unlisted_tools.values()}
    ours = {"listChanged": reloads and can_tell}
    subscribe = can_tell and (reloads or "resources/subscribe" in methods)
    declared = {
        "prompts/get": ("prompts", ours),
        "resources/list": ("resources", {"listChanged": can_tell, "subscribe": subscribe}),
        "resources/read": ("resources", {"listChanged": can_tell, "subscribe": subscribe}),
        "completion/complete": ("completions", {}),
        "logging/messages": ("logging", {}),
    }
    return {"tools": ours, **dict(each for method, each in declared.items() if reloads or method in methods)}
