"""Writing a schema with aliases for its fields' names. The core chooses them, and maps a call back."""

from collections.abc import Mapping
from typing import Any

from toolhost.plumbing import compact_json
from toolhost.schema import map_children
from toolhost_providers.schemas.notes import with_notes


def with_aliases(node: Any, aliases: Mapping[str, str]) -> Any:
    """Copy a schema, with each name in `aliases` replaced. Its description then gives the real name."""
    if not isinstance(node, dict):
        return node
    node = map_children(node, lambda child: with_aliases(child, aliases))
    for name, child in node.get("properties", {}).items():
        if name in aliases and isinstance(child, dict):
            child["description"] = with_notes(child.get("description", ""), [f"Stands for {compact_json(name)}."])
    for keyword in {"properties", "dependentRequired", "dependentSchemas"} & node.keys():
        node[keyword] = {aliases.get(name, name): rule for name, rule in node[keyword].items()}
    for name, others in node.get("dependentRequired", {}).items():
        node["dependentRequired"][name] = [aliases.get(other, other) for other in others]
    if "required" in node:
        node["required"] = [aliases.get(name, name) for name in node["required"]]
    return node
