"""Unrolling a schema that contains itself, for a provider that follows no references."""

from collections.abc import Callable
from typing import Any

from toolhost.schema import Schema, combine, map_children
from toolhost_providers.schemas.notes import with_notes

_MAX_LEVELS = 3  # Each level can multiply the size of the schema.
_NESTS = "It can nest further, in the same way as the value that holds it."


def unrolled(root: Schema, definitions: Schema) -> Schema:
    """Replace each reference by its target. Where one recurs, offer the values of its target that nest no further."""
    leaves = _leaves(definitions)

    def expand(node: Schema, trail: tuple[str, ...]) -> Any:
        def target(name: str) -> Any:
            if name not in trail and len(trail) < _MAX_LEVELS:
                return expand(definitions[name], (*trail, name))
            if name not in leaves:
                return False
            return {**leaves[name], "description": with_notes(leaves[name].get("description", ""), [_NESTS])}

        return _replace_references(node, target)

    return dict(expand(root, ()) or {"type": "object", "properties": {}})


def _leaves(definitions: Schema) -> Schema:
    """Find each definition's shallowest values. One that can't do without another has to wait for that one's."""
    leaves: Schema = {}

    def known(name: str) -> Any:
        return leaves.get(name, False)

    while True:
        tried = {name: _replace_references(node, known) for name, node in definitions.items() if name not in leaves}
        found = {name: leaf for name, leaf in tried.items() if leaf is not False}
        if not found:
            return leaves
        leaves.update(found)


def _replace_references(node: Any, target: Callable[[str], Any]) -> Any:
    """Copy `node`, without the parts that need a target which is False. That leaves False if it needs one itself."""
    if not isinstance(node, dict):
        return node
    is_mapping = isinstance(node.get("additionalProperties"), dict) and "properties" not in node
    node = map_children(node, lambda child: _replace_references(child, target))
    if "$ref" in node:
        replacement = target(node.pop("$ref").rpartition("/")[2])
        return False if replacement is False else combine(replacement, node)
    for union in {"anyOf", "oneOf"} & node.keys():
        left = [branch for branch in node[union] if branch is not False]
        node[union] = [branch for branch in left if not _is_emptied(branch)] or left
        if not node[union]:
            return False
    if False in node.get("allOf", ()) or False in node.get("prefixItems", ()):
        return False
    for name, child in list(node.get("properties", {}).items()):
        if child is False and name in node.get("required", ()):
            return False
        if child is False or (_is_emptied(child) and name not in node.get("required", ())):
            del node["properties"][name]
    if node.get("items") is False and "prefixItems" not in node:
        return False if node.get("minItems") else {**node, "items": {}, "enum": [[]]}
    if is_mapping and node["additionalProperties"] is False:
        return False if node.get("minProperties") else {**node, "enum": [{}]}
    return node


def _is_emptied(node: Any) -> bool:
    """Say whether only an empty list or mapping is left of `node`, which is worth offering only as a last resort."""
    return isinstance(node, dict) and node.get("enum") in ([[]], [{}])
