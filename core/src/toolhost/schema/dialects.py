"""Every dialect of JSON Schema, respelt as 2020-12, so that the rest of the core knows only one."""

import json
import re
from collections.abc import Callable
from contextlib import suppress
from functools import cache
from typing import Any
from urllib.parse import unquote

from toolhost._base.errors import ToolDefinitionError
from toolhost.schema.document import Document, Schema, children

_LATEST = 2020
_DRAFTS = {
    "json-schema.org/draft-04/schema": 4,
    "json-schema.org/draft-05/schema": 4,
    "json-schema.org/draft-06/schema": 6,
    "json-schema.org/draft-07/schema": 7,
    "json-schema.org/draft/2019-09/schema": 2019,
    "json-schema.org/draft/2020-12/schema": 2020,
    "json-schema.org/schema": _LATEST,
    "spec.openapis.org/oas/3.1/dialect/base": 2020,
}
# An older draft ignores the keywords that came after it.
_ADDED_IN = {
    6: {"$id", "const", "contains", "propertyNames"},
    7: {"if", "then", "else"},
    2019: {
        *("$anchor", "dependentRequired", "dependentSchemas", "maxContains", "minContains"),
        *("unevaluatedItems", "unevaluatedProperties"),
    },
    2020: {"$dynamicAnchor", "$dynamicRef", "prefixItems"},
}
_KEPT_BESIDE_REF = {
    *("$ref", "$defs", "definitions", "components"),
    *("title", "description", "default", "examples", "readOnly", "writeOnly"),
}
_ANCHOR = re.compile(r"[A-Za-z_][-A-Za-z0-9._]*")
_RECURSIVE_ANCHOR = "recursive"
_IS_KEYWORD = r"(?<!/properties)(?<!/definitions)(?<!/\$defs)"
_MOVED = {"/items(?=/[0-9])": "/prefixItems", "/additionalItems": "/items", "/dependencies": "/dependentSchemas"}
_TABLES = {"properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions"}
_DATA = {"const", "enum", "default", "examples", "example", "dependentRequired"}


def document_of(schema: Schema) -> Document:
    """Read a schema of any dialect. The document's nodes are copies."""
    return Document(modernized(schema), meta_schemas)


@cache
def meta_schemas() -> Any:
    """Load the drafts' own schemas, which a schema may refer to. They come from disk, and nothing is fetched."""
    from jsonschema_specifications import REGISTRY
    from referencing import Registry
    from referencing.jsonschema import DRAFT202012

    known = (uri for uri in REGISTRY if "draft-03" not in uri)
    resources = ((uri, DRAFT202012.create_resource(modernized(REGISTRY.contents(uri)))) for uri in known)
    return Registry().with_resources(resources).crawl()


def rewritten(schema: Schema, change: Callable[[Schema], Schema]) -> Schema:
    """Copy a schema in its own dialect, with `change` applied to a copy of each node, the innermost first.

    Data, such as a default, is shared and left alone. Unknown keywords are entered, since a reference may lead there.
    """

    def enter(held: Any) -> Any:
        if isinstance(held, list):
            return list(map(enter, held))
        return rewritten(held, change) if isinstance(held, dict) else held

    node = dict(schema)
    for keyword, held in schema.items():
        if keyword in _TABLES and isinstance(held, dict):
            node[keyword] = {name: enter(child) for name, child in held.items()}
        elif keyword not in _DATA:
            node[keyword] = enter(held)
    return change(node)


def modernized(schema: Schema) -> Schema:
    """Copy a schema as 2020-12, with no `$schema` left in it. Raises `ToolDefinitionError` for an unknown dialect."""
    root: Schema = json.loads(json.dumps(schema))
    root_draft = _draft_of(root, None)
    seen: set[int] = set()
    # Each node comes with its draft, and with the schema that "#" means for it.
    pending: list[tuple[Any, int, Schema]] = [(root, root_draft, root)]
    while pending:
        node, draft, resource = pending.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        draft = _draft_of(node, draft)
        node.pop("$schema", None)
        _respell(node, draft)
        if "$id" in node:
            resource = node
        if draft == 2019:
            _respell_recursion(node, resource)
        pending += [(child, draft, resource) for _, child in children(node)]
        # A reference may lead outside the keywords, as OpenAPI's do. It waits, so that the node's own place counts.
        pending.insert(0, (_pointed_at(node.get("$ref"), resource), draft, resource))
    return root


def _draft_of(node: Schema, inherited: int | None) -> int:
    if "$schema" not in node:
        return inherited or _LATEST
    address = str(node["$schema"]).partition("://")[2].rstrip("#")
    draft = _DRAFTS.get(address, inherited)
    if draft is None:
        raise ToolDefinitionError(f"$schema must name Draft 4, 6, 7, 2019-09 or 2020-12, not {node['$schema']}")
    return draft


def _respell(node: Schema, draft: int) -> None:
    for added_in, keywords in _ADDED_IN.items():
        if draft < added_in:
            _drop(node, keywords)
    if draft <= 7:
        _respell_draft7(node)
    else:
        node.pop("dependencies", None)  # It is no longer a keyword.
    if draft == 4 and isinstance(node.get("id"), str):
        node["$id"] = node.pop("id")
    # The spellings below can mean only one thing, and often come with no `$schema`, so any draft may use them.
    _respell_id(node)
    _respell_tuple(node)
    _respell_exclusive(node, "exclusiveMinimum", "minimum")
    _respell_exclusive(node, "exclusiveMaximum", "maximum")
    _respell_nullable(node)
    if isinstance(node.get("$ref"), str) and "#/" in node["$ref"]:
        for old, new in _MOVED.items():
            node["$ref"] = re.sub(rf"{_IS_KEYWORD}{old}(?=/|$)", new, node["$ref"])


def _drop(node: Schema, keywords: set[str]) -> None:
    for keyword in keywords:
        node.pop(keyword, None)


def _respell_draft7(node: Schema) -> None:
    if "$ref" in node:
        if node.get("format") == "password":
            node["writeOnly"] = True
        _drop(node, node.keys() - _KEPT_BESIDE_REF)
    _respell_dependencies(node)
    if "deprecated" in node:  # It was not yet a keyword, so it may hold anything.
        node["deprecated"] = bool(node["deprecated"])


def _respell_id(node: Schema) -> None:
    if not isinstance(node.get("$id"), str):
        return
    address, _, fragment = node.pop("$id").partition("#")
    if address:
        node["$id"] = address
    if _ANCHOR.fullmatch(fragment):
        node["$anchor"] = fragment


def _respell_tuple(node: Schema) -> None:
    rest = node.pop("additionalItems", None)
    if not isinstance(node.get("items"), list) or "prefixItems" in node:
        return
    if places := node.pop("items"):
        node["prefixItems"] = places
    if rest is not None:
        node["items"] = rest


def _respell_dependencies(node: Schema) -> None:
    if not isinstance(node.get("dependencies"), dict):
        return
    for name, rule in node.pop("dependencies").items():
        keyword = "dependentRequired" if isinstance(rule, list) else "dependentSchemas"
        node.setdefault(keyword, {}).setdefault(name, rule)


def _respell_exclusive(node: Schema, exclusive: str, inclusive: str) -> None:
    if not isinstance(node.get(exclusive), bool):
        return
    is_exclusive = node.pop(exclusive)
    if is_exclusive and inclusive in node:
        node[exclusive] = node.pop(inclusive)


def _respell_nullable(node: Schema) -> None:
    """Read OpenAPI 3.0's way to admit null, which counts only beside a `type`."""
    if node.get("nullable") is True and isinstance(node.get("type"), str) and node["type"] != "null":
        node["type"] = [node["type"], "null"]
        del node["nullable"]


def _respell_recursion(node: Schema, resource: Schema) -> None:
    if node.pop("$recursiveAnchor", None) is True and node is resource:
        node["$dynamicAnchor"] = _RECURSIVE_ANCHOR
    if node.pop("$recursiveRef", None) is not None:
        node["$dynamicRef"] = "#" + resource.get("$dynamicAnchor", "")


def _pointed_at(reference: Any, resource: Schema) -> Any:
    """Follow a JSON pointer through objects. Any other reference leads to a place that the keywords reach."""
    if not isinstance(reference, str) or not reference.startswith("#/"):
        return None
    target = resource
    with suppress(LookupError, TypeError):
        for step in unquote(reference).split("/")[1:]:
            target = target[step.replace("~1", "/").replace("~0", "~")]
        return target
    return None
