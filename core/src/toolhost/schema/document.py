"""A 2020-12 schema with its references resolved, and ways to walk it."""

from collections.abc import Callable, Iterable, Iterator
from typing import Any, TypeVar

from toolhost._base.errors import ToolDefinitionError

Schema = dict[str, Any]
"""A JSON Schema, or a part of one."""
T = TypeVar("T")
NUMBER_AS_TEXT = r"^[+-]?([0-9]+\.?[0-9]*|\.[0-9]+)([eE][+-]?[0-9]{1,9})?$"

# Where subschemas live. Keys under the first group are names, never keywords.
_BY_NAME = {"properties", "patternProperties", "dependentSchemas", "$defs", "definitions"}
_NESTED = {
    *("allOf", "anyOf", "oneOf", "not", "if", "then", "else"),
    *("items", "prefixItems", "unevaluatedItems", "contains"),
    *("additionalProperties", "unevaluatedProperties", "propertyNames"),
}
_SAME_VALUE = {"allOf", "anyOf", "oneOf", "if", "then", "else", "dependentSchemas"}
_DEFINITIONS = {"$defs", "definitions"}
_BESIDE_FIELDS = (_BY_NAME | _NESTED) - {"properties"}
_TYPE_NAMES = {str: "string", bool: "boolean", int: "integer", float: "number", list: "array", dict: "object"}


def children(node: Schema) -> Iterator[tuple[str, Schema]]:
    """Yield each direct subschema, with the keyword that holds it."""
    for keyword, held in node.items():
        if keyword in _BY_NAME and isinstance(held, dict):
            yield from ((keyword, child) for child in held.values() if isinstance(child, dict))
        elif keyword in _NESTED:
            listed = held if isinstance(held, list) else [held]
            yield from ((keyword, child) for child in listed if isinstance(child, dict))


def map_children(node: Schema, change: Callable[[Any], Any]) -> Schema:
    """Copy `node`, with `change` applied to each direct subschema."""
    copy = dict(node)
    for keyword, held in node.items():
        if keyword in _BY_NAME:
            copy[keyword] = {name: change(child) for name, child in held.items()}
        elif keyword in _NESTED:
            copy[keyword] = [change(child) for child in held] if isinstance(held, list) else change(held)
    return copy


def walk(node: Schema) -> Iterator[Schema]:
    """Yield `node` and every subschema written inside it."""
    yield node
    for _, child in children(node):
        yield from walk(child)


def reachable(starts: Iterable[Any], step: Callable[[Schema], Iterable[Any]]) -> list[Schema]:
    """List `starts` and all that `step` leads to from them: each once, the nearest first, and no booleans or None."""
    found: dict[int, Schema] = {}
    pending = list(starts)
    for node in pending:  # The list grows as it is walked.
        if isinstance(node, dict) and id(node) not in found:
            found[id(node)] = node
            pending += step(node)
    return list(found.values())


def json_type(value: Any) -> str:
    """Name the JSON type of plain data."""
    return _TYPE_NAMES.get(type(value), "null")


def own_types(node: Schema) -> list[str]:
    """List the types that `node` itself names, by `type` or by its choices."""
    if "type" in node:
        return [node["type"]] if isinstance(node["type"], str) else list(node["type"])
    return list(dict.fromkeys(map(json_type, choices(node))))


def choices(node: Schema) -> list[Any]:
    """List the values of `enum` or `const`."""
    return [node["const"]] if "const" in node else list(node.get("enum", ()))


def branches(node: Schema) -> list[Any]:
    """List the alternatives of `anyOf` or `oneOf`."""
    return list(node.get("anyOf") or node.get("oneOf") or ())


def once_per_node(work: Callable[[Any], T]) -> Callable[[Any], T]:
    """Remember what `work` gives for each subschema, by its identity."""
    known: dict[int, tuple[Any, T]] = {}

    def remembered(node: Any) -> T:
        if id(node) not in known:
            known[id(node)] = node, work(node)  # The node is kept, so that no other gets its id.
        return known[id(node)][1]

    return remembered


class Document:
    """A whole schema. Building one proves that each reference resolves, and that none loops in place.

    `outside` loads a registry of the other schemas that it may refer to. For any dialect, see `document_of`.
    """

    def __init__(self, root: Schema, outside: Callable[[], Any] | None = None) -> None:
        self.root = root
        self.nodes = list(walk(root))
        # For jsonschema, where there are references: what `referencing` knows, and its view from each node.
        self.registry: Any = None
        self.resolvers: dict[int, Any] = {}
        self._targets: dict[int, Any] = {}
        if any("$ref" in node or "$dynamicRef" in node for node in self.nodes):
            self._resolve(outside)
            finished: set[int] = set()
            for node in self.nodes:
                self._refuse_loops(node, (), finished)

    def target(self, node: Schema) -> Any:
        """Give the schema that `node` refers to, or None."""
        return self._targets.get(id(node))

    def facets(self, node: Any, *, tests: bool = True) -> list[Schema]:
        """List `node` and each subschema that may apply to the same value. Without `tests`, an `if` is left out."""
        keywords = _SAME_VALUE if tests else _SAME_VALUE - {"if"}
        return self._below(node, keywords)

    def merged(self, node: Any) -> Schema:
        """Flatten a reference and `allOf` into one schema. It is for reading, not for judging values."""
        merged: Schema = {}
        for part in self._below(node, {"allOf"}):
            merged = combine(part, merged)
        return {key: value for key, value in merged.items() if key not in ("$ref", "$dynamicRef", "allOf")}

    def types(self, node: Any) -> set[str]:
        """Name the JSON types that `node` may admit; none means any."""
        return {name for facet in self.facets(node) for name in own_types(facet)}

    def properties(self, node: Any) -> Schema:
        """Collect the properties that `node` declares, in any branch."""
        found: Schema = {}
        for facet in self.facets(node):
            found |= {name: child for name, child in facet.get("properties", {}).items() if name not in found}
        return found

    def field_names(self) -> frozenset[str]:
        """Name the fields at any depth."""
        return frozenset(name for node in self.nodes for name in node.get("properties", ()))

    def secret_names(self) -> frozenset[str]:
        """Name the fields, at any depth, that hold a `SecretStr` or are `writeOnly`."""
        fields = (field for node in self.nodes for field in node.get("properties", {}).items())
        return frozenset(name for name, child in fields if any(map(_is_secret, self._below(child, _BESIDE_FIELDS))))

    def _below(self, node: Any, keywords: set[str]) -> list[Schema]:
        """List `node` and all that references and these `keywords` lead to."""
        return reachable(
            [node], lambda part: [self.target(part), *(child for key, child in children(part) if key in keywords)]
        )

    def _resolve(self, outside: Callable[[], Any] | None) -> None:
        from referencing import Registry
        from referencing.exceptions import Unresolvable
        from referencing.jsonschema import DRAFT202012

        seen: dict[int, Schema] = {}
        resource = DRAFT202012.create_resource(self.root)
        registry = outside() if outside else Registry()
        self.registry = registry.with_resource(resource.id() or "", resource).crawl()
        pending: list[tuple[Any, Any]] = [(self.root, self.registry.resolver_with_root(resource))]
        while pending:
            node, resolver = pending.pop()
            if not isinstance(node, dict) or id(node) in seen:
                continue
            seen[id(node)], self.resolvers[id(node)] = node, resolver
            for keyword, child in children(node):
                # A definition waits until something refers to it, since a `$dynamicRef` depends on the way there.
                place = 0 if keyword in _DEFINITIONS else len(pending)
                pending.insert(place, (child, resolver.in_subresource(DRAFT202012.create_resource(child))))
            if (reference := node.get("$ref", node.get("$dynamicRef"))) is not None:
                try:
                    resolved = resolver.lookup(reference)
                except (Unresolvable, LookupError, ValueError):
                    resolved = None
                if resolved is None or not isinstance(resolved.contents, dict | bool):
                    raise ToolDefinitionError(
                        f"$ref {reference} names no schema inside this one, and references are never fetched"
                    )
                self._targets[id(node)] = resolved.contents
                pending.append((resolved.contents, resolved.resolver))
        self.nodes = list(seen.values())

    def _refuse_loops(self, node: Any, trail: tuple[int, ...], finished: set[int]) -> None:
        if not isinstance(node, dict) or id(node) in finished:
            return
        if id(node) in trail:
            raise ToolDefinitionError("a $ref leads back to itself without descending into the value")
        same_value = [child for key, child in children(node) if key in _SAME_VALUE or key == "not"]
        for child in [self.target(node) if "$ref" in node else None, *same_value]:
            self._refuse_loops(child, (*trail, id(node)), finished)
        finished.add(id(node))


def _is_secret(node: Schema) -> bool:
    return node.get("writeOnly") is True or node.get("format") == "password"


def combine(base: Schema, extra: Schema) -> Schema:
    """Join two schemas for one value. `extra` wins a clash; properties and required names add up."""
    both = {**base, **extra}
    if "properties" in base and "properties" in extra:
        both["properties"] = fields = dict(base["properties"])
        for name, child in extra["properties"].items():
            known = fields.get(name)
            fields[name] = combine(known, child) if isinstance(known, dict) and isinstance(child, dict) else child
    if "required" in base and "required" in extra:
        both["required"] = list(dict.fromkeys([*base["required"], *extra["required"]]))
    return both
