"""A model's calls and their results, as they may be shown."""

import json
from contextlib import suppress
from typing import Any

from toolhost import Host, Result, ToolhostError
from toolhost.formats import ToolCall
from toolhost.plumbing import mask_secrets
from toolhost_agent.models.base import Json


def masked_call(call: ToolCall, host: Host) -> tuple[str, Json | None]:
    """Give the tool that is meant, and its arguments with secrets masked; None if they can't be searched for them."""
    name, arguments = _as_written(call, host)
    return name, _masked(name, arguments, host)


def call_text(name: str, arguments: object) -> str:
    """Write a call on one line."""
    if arguments is None:
        return name
    return f"{name} {arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)}"


def masked_outcome(call: ToolCall, result: Result, host: Host) -> str:
    """Write how a call ended. The gate has masked an error's message, but a result may give a secret back."""
    if result.error:
        return f"{result.error.code}: {result.error.message}"
    name, arguments = _as_written(call, host)
    if _masked(name, arguments, host) != arguments:
        return "ok"
    shown = mask_secrets(host.masked({"value": result.value}))["value"]
    return result.text if shown == result.value else json.dumps(shown, ensure_ascii=False, separators=(",", ":"))


def _as_written(call: ToolCall, host: Host) -> tuple[str, Json | None]:
    """An invalid call is shown too, so these are the model's own arguments, and not the gate's."""
    arguments, tool = _as_object(call.arguments), host.tools.get(call.name)
    meant = host.check(call.name, call.arguments).meta["tool"] if tool and tool.forwards else call.name
    return meant, arguments if meant == call.name else _as_object((arguments or {}).get("arguments"))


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
