"""The values that a schema's enums leave for one place in the arguments, so that a misspelt one can be told."""

from collections.abc import Sequence
from typing import Any

from toolhost.schema import Document, Schema, branches, choices, own_types, reachable
from toolhost_policy.expressions.references import EACH, Path
from toolhost_policy.expressions.values import number_in

# Each of these may admit a field that `properties` does not name.
_OTHER_FIELDS = (
    *("additionalProperties", "unevaluatedProperties", "patternProperties"),
    *("anyOf", "oneOf", "then", "else", "dependentSchemas"),
)


def choices_without(literal: Any, documents: Sequence[Document], path: Path) -> list[Any]:
    """List all that may stand at a path in these documents' values, if `literal` can't. If it may, give nothing."""
    found, defaults, wanted = [], [], _as_compared(literal)
    types = {"string"} if type(wanted) is str else {"string", "number", "integer", "boolean"}
    for document in documents:
        nodes = [document.root]
        for step in path:
            nodes = [inner for node in _alternatives(nodes, document) for inner in _below(node, step)]
            # Nothing holds a default to its enum.
            defaults += _leaves([facet.get("default") for node in nodes for facet in document.facets(node)])
        for node in _alternatives(nodes, document):
            if not choices(node) and _admits(node, types):
                return []
            found += choices(node)
    return [] if wanted in map(_as_compared, [*found, *defaults]) else found


def _alternatives(nodes: list[Any], document: Document) -> list[Schema]:
    """Flatten each schema, or else its branches if it leaves the value to them."""

    def open_branches(node: Schema) -> list[Any]:
        whole = document.merged(node)
        return [] if choices(whole) or "properties" in whole else _objects(branches(whole))

    return [document.merged(node) for node in reachable(_objects(nodes), open_branches) if not open_branches(node)]


def _below(node: Schema, step: str | None) -> list[Any]:
    """List the schemas of a field or of the items. True stands for one that can't be told."""
    if step is EACH:
        if _admits(node, {"object"}):  # A loop over an object goes through its keys.
            return [True]
        return [*node.get("prefixItems", ()), node.get("items", True)] if _admits(node, {"array"}) else []
    if step in node.get("properties", ()):
        return [node["properties"][step]]
    takes_others = "properties" not in node or any(node.get(key, False) is not False for key in _OTHER_FIELDS)
    return [True] if (takes_others or step in node.get("required", ())) and _admits(node, {"object"}) else []


def _leaves(value: Any) -> list[Any]:
    if isinstance(value, dict):
        value = list(value.values())
    return [leaf for item in value for leaf in _leaves(item)] if isinstance(value, list) else [value]


def _objects(nodes: list[Any]) -> list[Schema]:
    return [{} if node is True else node for node in nodes if node is not False]


def _admits(node: Schema, types: set[str]) -> bool:
    return not own_types(node) or not types.isdisjoint(own_types(node))


def _as_compared(value: Any) -> Any:
    """To a rule, a number equals its text."""
    return number_in(value) if type(value) is str and "\0" not in value else value
