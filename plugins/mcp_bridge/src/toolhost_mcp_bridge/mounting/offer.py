"""What a server offers, and which of it is pinned by trust."""

import json
from dataclasses import dataclass, field
from typing import Any, Literal

from toolhost.plumbing import with_whole_numbers
from toolhost.schema import rewritten
from toolhost_mcp_bridge.passing import Json

__all__ = ["FORMAT_VERSION", "Approach", "Json", "Offer", "Record", "claims_read_only", "needs_a_task"]
FORMAT_VERSION = 3
Approach = Literal["discover", "handshake", "sse"]
"""How a connection begins: by asking for the newest revision, with `initialize`, or over the older SSE transport."""

_FOR_PROGRAMS = ("_meta", "execution")  # No model reads these, and clients get them from the record.
_UNORDERED = ("required", "enum", "type", "anyOf", "oneOf", "allOf")


@dataclass(frozen=True)
class Offer:
    """A server's tools and prompts by name, and its templates by address, each as MCP defines it.

    `features` are those that it has of "resources", "subscribe", "completions" and "logging". `schemes` are those of
    its resources' addresses. The `resources` themselves come and go, and are not recorded. Nor is `skipped`, which says
    why something is unfit.
    """

    tools: dict[str, Json]
    instructions: str | None = None
    approach: Approach = "discover"
    skipped: dict[str, str] = field(default_factory=dict)
    prompts: dict[str, Json] = field(default_factory=dict)
    templates: dict[str, Json] = field(default_factory=dict)
    features: list[str] = field(default_factory=list)
    schemes: list[str] = field(default_factory=list)
    resources: dict[str, Json] = field(default_factory=dict)


@dataclass(frozen=True)
class Record:
    """The launch and the offer that a user trusted, in a `version` of the format."""

    launch: Json
    offer: Offer
    version: int = FORMAT_VERSION

    @property
    def complete(self) -> bool:
        """Whether it pins all of each tool, and the instructions."""
        return self.version >= 2

    @property
    def whole(self) -> bool:
        """Whether the user has seen more of the server than its tools, so that the rest may be passed on."""
        return self.version >= 3

    def pinned(self, definition: Json) -> Json:
        """Reduce a definition to what this record pins, spelt so that equal meanings are equal."""
        kept = {key: value for key, value in definition.items() if key not in _FOR_PROGRAMS}
        kept.setdefault("description", "")
        if not self.complete:
            kept = {key: kept[key] for key in ("description", "inputSchema")}
            kept["readOnlyHint"] = claims_read_only(definition)
        return rewritten(with_whole_numbers(kept), _in_order)


def claims_read_only(definition: Json) -> bool:
    """Say whether a tool's own hint is that it changes nothing."""
    return bool(definition.get("annotations", {}).get("readOnlyHint"))


def needs_a_task(definition: Json) -> bool:
    """Say whether a tool runs only as one of MCP's tasks, which the SDK's client does not have."""
    return bool(definition.get("execution", {}).get("taskSupport") == "required")


def _in_order(node: Json) -> Json:
    """Sort the lists whose order means nothing. A server that makes them from sets has another order at each start."""
    if isinstance(needs := node.get("dependentRequired"), dict):
        node["dependentRequired"] = {name: _sorted(names) for name, names in needs.items()}
    return {keyword: _sorted(held) if keyword in _UNORDERED else held for keyword, held in node.items()}


def _sorted(held: Any) -> Any:
    return sorted(held, key=lambda item: json.dumps(item, sort_keys=True)) if isinstance(held, list) else held
