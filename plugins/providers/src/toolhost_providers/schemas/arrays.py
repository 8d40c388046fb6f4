"""Giving every array its `items`. OpenAI and VS Code refuse all the tools if one array has none."""

from typing import Any

from toolhost.schema import Schema, map_children, own_types

_MAY_EVALUATE_ITEMS = {"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "contains"}


def with_items(node: Any) -> Any:
    """Copy a schema, with a schema under `items` in each array. It refuses no value that it admitted."""
    if not isinstance(node, dict):
        return node
    node = map_children(node, with_items)
    if "array" not in own_types(node) or isinstance(node.get("items"), dict | list):
        return node
    places = node.get("prefixItems", [])
    rest = node.get("items", True)
    if "items" not in node and node.keys().isdisjoint(_MAY_EVALUATE_ITEMS):
        rest = node.get("unevaluatedItems", True)
    if rest is False:
        node["maxItems"] = min(len(places), node.get("maxItems", len(places)))
    if places and node.get("maxItems", len(places) + 1) <= len(places):
        # No item is left for `items` to judge, so it can tell a reader who ignores `prefixItems` what they hold.
        node["items"] = any_of(places)
    else:
        node["items"] = rest if isinstance(rest, dict) else {}
    return node


def any_of(options: list[Any]) -> Schema:
    """Make the plainest schema that admits what any of `options` does."""
    flat: list[Any] = []
    for option in options:
        is_bare_union = isinstance(option, dict) and option.keys() == {"anyOf"}
        flat += option["anyOf"] if is_bare_union else [option]
    distinct = [option for index, option in enumerate(flat) if option is not False and option not in flat[:index]]
    if not distinct or True in distinct or {} in distinct:
        return {}
    return dict(distinct[0]) if len(distinct) == 1 else {"anyOf": distinct}
