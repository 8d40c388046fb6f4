"""What a model's call comes to, for comparing it with another and for showing it."""

import json
from contextlib import suppress
from typing import Any

from toolhost import Host, Result, ToolhostError
from toolhost.formats import ToolCall
from toolhost.plumbing import mask_secrets
from toolhost_agent.models.base import Json


def target(call: ToolCall, host: Host) -> tuple[str, Json | None]:
    """Give the tool that is meant, which a forwarder only names, and its arguments if they are a JSON object."""
    name, arguments = call.name, _as_object(call.arguments)
    tool = host.tools.get(name)
    if tool and tool.forwards and arguments and isinstance(arguments.get("name"), str):
        return arguments["name"], _as_object(arguments.get("arguments"))
    return name, arguments


def meaning(call: ToolCall, host: Host) -> Json:
    """Give what equal calls share: the tool, and the arguments after the gate's repairs and defaults."""
    name, arguments = target(call, host)
    checked = host.check(call.name, call.arguments)
    return {"tool": name, "arguments": checked.value if checked.ok else arguments}


def masked_call(call: ToolCall, host: Host) -> str:
    """Write a call with its secrets masked. Arguments that can't be searched for them are left out."""
    name, arguments = target(call, host)
    masked = _masked(name, arguments, host)
    return name if masked is None else f"{name} {json.dumps(masked, ensure_ascii=False)}"


def masked_outcome(call: ToolCall, result: Result, host: Host) -> str:
    """Write how a call ended. The gate has masked an error's message, but a result may give a secret back."""
    if result.error:
        return f"{result.error.code}: {result.error.message}"
    name, arguments = target(call, host)
    if _masked(name, arguments, host) != arguments:
        return "ok"
    shown = mask_secrets(host.masked({"value": result.value}))["value"]
    return result.text if shown == result.value else json.dumps(shown, ensure_ascii=False, separators=(",", ":"))


def _masked(name: str, arguments: Json | None, host: Host) -> Json | None:
    """Only its tool knows which fields are secret."""
    tool = host.tools.get(name)
    with suppress(ToolhostError, RecursionError):
        if arguments is not None and tool and not tool.forwards:
            masked: Json = mask_secrets(host.masked(arguments, tool), tool)
            return masked
    return None


def _as_object(arguments: Any) -> Json | None:
    with suppress(ValueError, RecursionError):
        while isinstance(arguments, str):
            arguments = json.loads(arguments or "{}")
    if arguments is None:
        return {}
    return arguments if isinstance(arguments, dict) else None
