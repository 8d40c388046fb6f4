"""A document's schemas, as JSON Schema for a request: closed to unknown fields, and to most `readOnly` ones.

An object can be closed only once all its fields are known. So `$ref` and `allOf` are first laid out as a list of
parts that describe the same value, and each alternative of a union is joined with the parts around it.
"""

import math
import re
from dataclasses import dataclass, replace
from typing import Any

from toolhost import ToolDefinitionError
from toolhost_openapi.reading.document import Document, Json, as_dict, as_list, as_text, is_true
from toolhost_openapi.reading.media_types import essence
from toolhost_openapi.reading.operations import Body, Parameter
from toolhost_openapi.schemas.examples import Examples
from toolhost_openapi.schemas.keywords import (
    VALUE_KEYWORDS,
    constants,
    notes,
    spelt_like,
    types_of,
    value_rules,
    with_hint,
)

_TESTS = ("not", "if", "then", "else", "contains", "propertyNames")
_RULES = VALUE_KEYWORDS | {
    *("properties", "required", "additionalProperties", "unevaluatedProperties", "patternProperties"),
    *("dependentRequired", "dependentSchemas", "items", "prefixItems", "anyOf", "oneOf", *_TESTS),
}
_OPEN: Json = {"additionalProperties": True}
_NOTHING: Json = {"not": {}}
_NULLABLE: Json = {"nullable": True}
_UNOFFERED: Json = {"readOnly": True}  # The gate takes such a field, but a model is not shown it.
_IDENTIFIER = re.compile(r"_?(uu|gu|g)?id", re.IGNORECASE)
_MAX_COMBINATIONS = 100
_MAX_DEFINITIONS = 20_000
Union = tuple[Json, str]  # This is a part, and its keyword that holds alternatives.


@dataclass(frozen=True)
class _Value:
    """All that describes one value. `chosen` names the unions whose alternative is already among the `parts`.

    A value is not `closed` inside a test such as `not`, where refusing more would change the test's meaning.
    One that `is_patch` is merged into what the server has, so a null in it removes a field.
    """

    parts: tuple[Json, ...] = ()
    closed: bool = True
    is_patch: bool = False
    is_body: bool = False
    chosen: frozenset[tuple[int, str]] = frozenset()


class Converter:
    """Converts the schemas of one operation. What lies behind a reference waits until `resolved` is asked for it."""

    def __init__(self, document: Document) -> None:
        self._document = document
        self._references: dict[Any, str] = {}
        self._values: dict[str, _Value] = {}
        self._converted: dict[str, Json] = {}
        self._examples = Examples(self._parts)

    def parameter(self, parameter: Parameter) -> Json:
        """Convert a parameter's schema."""
        for example in parameter.examples:
            self._examples.read(example, [parameter.schema])
        return self._convert([parameter.schema, {"description": parameter.description}], _Value())

    def body(self, body: Body) -> Json:
        """Convert a body's schema."""
        for example in body.examples:
            self._examples.read(example, [body.schema])
        is_patch = essence(body.media_type).endswith("merge-patch+json")
        return self._convert([body.schema], _Value(is_patch=is_patch, is_body=True))

    def resolved(self, schema: Json) -> Json:
        """Put its target in the place of a converted schema's reference."""
        if "$ref" not in schema:
            return schema
        reference = schema["$ref"]
        if reference not in self._converted:
            self._converted[reference] = self._rules(self._values[reference])
        return self._converted[reference] | {key: value for key, value in schema.items() if key != "$ref"}

    def definitions(self) -> Json:
        """Convert all that has been referred to, and all that this leads to, as `$defs`."""
        while waiting := [reference for reference in self._values if reference not in self._converted]:
            for reference in waiting:
                self.resolved({"$ref": reference})
        return {reference.rpartition("/")[2]: self._converted[reference] for reference in self._values}

    def _convert(self, nodes: Any, around: _Value) -> Json:
        """Convert the schemas that one value must fit."""
        parts = self._parts(nodes)
        if self._examples.read_own(parts):
            self._converted.clear()  # An example may show more of a schema that is converted already.
        with_rules = _with_rules([*around.parts, *parts])
        value = replace(around, parts=tuple(with_rules.values()))
        followed = [part["$ref"] for part in parts if isinstance(part.get("$ref"), str)]
        if not followed:
            return self._rules(value) | notes(parts)
        key = (tuple(with_rules), replace(value, parts=()))
        if key not in self._references:
            if len(self._values) >= _MAX_DEFINITIONS:
                raise ToolDefinitionError(f"its schema has over {_MAX_DEFINITIONS} named parts")
            name = re.sub(r"\W", "", followed[-1].rpartition("/")[2], flags=re.ASCII) or "Value"
            reference = f"#/$defs/{name}"
            if reference in self._values:
                reference += f"-{len(self._values)}"
            self._references[key], self._values[reference] = reference, value
        return {"$ref": self._references[key]} | notes(parts)

    def _parts(self, nodes: Any) -> list[Json]:
        """Lay out references and `allOf`. A schema comes after those that it builds on, so its own words win."""
        parts: list[Json] = []
        seen: set[int] = set()

        def add(node: Any, references: int) -> None:
            if node is False:
                parts.append(_NOTHING)
            if not isinstance(node, dict) or id(node) in seen:
                return
            seen.add(id(node))
            if isinstance(node.get("$ref"), str):
                add(self._document.target(node["$ref"]), references + 1)
            for base in as_list(node.get("allOf")):
                add(base, references)
            parts.append(node)
            # A base type that is asked for by its own name stands for subtypes, whose fields it does not list.
            if references <= 1 and node.get("discriminator") and not node.keys() & {"oneOf", "anyOf"}:
                parts.append(_OPEN)

        for node in nodes:
            add(node, 0)
        return parts

    def _rules(self, value: _Value) -> Json:
        unions = [union for union in _unions(value) if not self._is_met(union, value)]
        of_names = [union for union in unions if _asks_only_for_names(union)][:1]
        if others := [union for union in unions if _key(union) not in map(_key, of_names)]:
            return self._alternatives(value, others)
        schema = value_rules(list(value.parts))
        spellings = [self._examples.spellings[key] for key in map(id, value.parts) if key in self._examples.spellings]
        if spellings:
            schema = spelt_like(schema, spellings[0])
        for keyword in _TESTS:
            if given := _each(value.parts, keyword):
                schema[keyword] = self._convert(given[-1:], _Value(closed=False))
        for kind, rules_for in (("object", self._object_rules), ("array", self._array_rules)):
            if kind in (types_of(schema) or [kind]) and (rules := rules_for(value, schema)):
                schema |= rules
                if value.closed and "type" not in schema and rules.keys() & {"properties", "items"}:
                    schema |= value_rules([{"type": kind}, *value.parts])
        for part, keyword in of_names:
            schema[keyword] = [{"required": _names(branch["required"])} for branch in part[keyword]]
        if "properties" in schema and value.closed:
            self._declare_mentioned(schema)
        return schema

    def _is_met(self, union: Union, value: _Value) -> bool:
        """Say whether the value is a subtype that the union's own holder lists, as `Pet` lists `Cat`."""
        holder, keyword = union
        if len(value.parts) == 1:
            return False
        own, of_holder = set(map(id, value.parts)), self._rule_ids(holder)
        return any(of_holder < self._rule_ids(branch) <= own for branch in holder[keyword])

    def _rule_ids(self, node: Any) -> set[int]:
        return set(_with_rules(self._parts([node])))

    def _alternatives(self, value: _Value, unions: list[Union]) -> Json:
        """Make `anyOf` of the first union. A document's `oneOf` often overlaps, and then would refuse good values."""
        holder, keyword = unions[0]
        around = replace(value, chosen=value.chosen | {_key(unions[0])})
        if len(unions) > 1 and math.prod(len(part[key]) for part, key in unions) > _MAX_COMBINATIONS:
            around = replace(value, parts=(*value.parts, _OPEN), chosen=value.chosen | set(map(_key, unions)))
        elif keyword == "oneOf" and not _asks_only_for_names(unions[0]):
            around = replace(around, parts=(*around.parts, *self._exclusive_names(holder[keyword], value)))
        branches = [branch for branch in holder[keyword] if branch is not False]
        if keyword == "anyOf" and value.closed:
            branches += self._mixture(branches)
        converted = [self._convert([branch], self._tagged(branch, holder, around)) for branch in branches]
        return {"anyOf": converted} if converted else _NOTHING

    def _exclusive_names(self, branches: list[Any], value: _Value) -> list[Json]:
        """Keep a `oneOf` exclusive where each alternative requires other fields, and all of them take those."""
        layouts = [self._parts([branch]) for branch in branches]
        needs = [_required(parts) for parts in layouts]
        names = [name for needed in needs for name in needed]
        if len(needs) < 2 or not all(needs) or len(set(names)) < len(names):
            return []
        for fields in (_fields([*value.parts, *parts]) for parts in layouts):
            if any(name not in fields or self._is_not_for_requests(fields[name]) for name in names):
                return []
        return [{"oneOf": [{"required": needed} for needed in needs]}]

    def _tagged(self, branch: Any, holder: Json, around: _Value) -> _Value:
        """Add the values of the `discriminator` that select an alternative, since the server goes by them."""
        discriminator, reference = as_dict(holder.get("discriminator")), as_text(as_dict(branch).get("$ref"))
        field, targets = as_text(discriminator.get("propertyName")), (reference, reference.rpartition("/")[2])
        tags = [tag for tag, target in as_dict(discriminator.get("mapping")).items() if reference and target in targets]
        if not tags or field not in _fields([*around.parts, *self._parts([branch])]):
            return around
        return replace(around, parts=(*around.parts, {"properties": {field: {"enum": tags}}}))

    def _mixture(self, branches: list[Any]) -> list[Json]:
        """A value may fit several alternatives of `anyOf` at once. Where they share no field, add one for that."""
        fields: Json = {}
        needs = []
        for parts in (self._parts([branch]) for branch in branches):
            own = _fields(parts)
            if own.keys() & fields.keys():
                return []
            if own:
                fields |= {name: {"allOf": nodes} for name, nodes in own.items()}
                needs.append({"required": _required(parts)})
        if len(needs) < 2:
            return []
        mixture = {"type": "object", "properties": fields}
        return [mixture | {"anyOf": needs} if all(need["required"] for need in needs) else mixture]

    def _object_rules(self, value: _Value, schema: Json) -> Json:
        fields = _fields(value.parts)
        required = _required(value.parts)
        read_only = {name for name, nodes in fields.items() if value.closed and self._is_not_for_requests(nodes)}
        shown = {name for part in value.parts for name in self._examples.fields.get(id(part), ())}
        properties = {}
        for name, nodes in fields.items():
            # An object inside a body may stand for one that exists, and then only the server's own fields say which.
            identifies = not value.is_body and (name in required or name in shown or _IDENTIFIER.fullmatch(name))
            if name not in read_only:
                properties[name] = self._field(nodes, value, is_required=name in required)
            elif _takes_nothing(self._parts(nodes)):
                continue
            elif identifies or len(read_only) == len(fields):
                properties[name] = with_hint(self._field(nodes, value), "Only to refer to one that exists.")
            elif name in shown:
                properties[name] = self._field(nodes, value) | _UNOFFERED
        rules: Json = {"properties": properties} if fields else {}
        required = [name for name in required if name not in read_only]
        if required:
            rules["required"] = required
        for keyword in ("patternProperties", "dependentSchemas"):
            if named := _fields(value.parts, keyword):
                closed = value.closed and keyword == "patternProperties"
                rules[keyword] = {
                    name: self._field(nodes, value) if closed else self._convert(nodes, _Value(closed=False))
                    for name, nodes in named.items()
                }
        if needs := _fields(value.parts, "dependentRequired"):
            rules["dependentRequired"] = {name: _names(lists[-1]) for name, lists in needs.items()}
        others = _each(value.parts, "unevaluatedProperties") + _each(value.parts, "additionalProperties")
        if others and others[-1] is not False:
            rules["additionalProperties"] = self._field(others[-1:], value) or True
        elif others or (fields and value.closed):
            rules["additionalProperties"] = False
        if value.closed and not others:  # The document allows other fields, so only our closing would refuse these.
            unlisted = {name for part in value.parts for name in self._examples.unlisted.get(id(part), ())}
            properties |= dict.fromkeys(sorted(unlisted - fields.keys()), _UNOFFERED)
        return rules

    def _field(self, nodes: list[Any], holder: _Value, *, is_required: bool = False) -> Json:
        around = _Value(closed=holder.closed, is_patch=holder.is_patch)
        if (is_required or not holder.is_patch) and self._examples.nulls.isdisjoint(map(id, nodes)):
            return self._convert(nodes, around)
        # With a default, strict mode would have a model send null for a field that it means to leave alone.
        return {key: rule for key, rule in self._convert([*nodes, _NULLABLE], around).items() if key != "default"}

    def _is_not_for_requests(self, nodes: list[Any]) -> bool:
        parts = self._parts(nodes)
        flags = _each(parts, "readOnly")
        return is_true(flags[-1]) if flags else _takes_nothing(parts)

    def _declare_mentioned(self, schema: Json) -> None:
        """Keep an object's closing from refusing a field that only one of its rules names."""
        rules = [{"required": schema.get("required", ())}, *schema.get("anyOf", ()), *schema.get("oneOf", ())]
        rules += [schema[keyword] for keyword in ("if", "then", "else") if keyword in schema]
        rules += schema.get("dependentSchemas", {}).values()
        for rule in map(self.resolved, rules):
            for name in [*rule.get("properties", ()), *rule.get("required", ())]:
                if schema["properties"].get(name, _UNOFFERED) is _UNOFFERED:
                    schema["properties"][name] = {}

    def _array_rules(self, value: _Value, schema: Json) -> Json:
        rules: Json = {}
        items = _each(value.parts, "items")
        places = [listed for listed in (*_each(value.parts, "prefixItems"), *items) if as_list(listed)]
        items = [item for item in items if not isinstance(item, list)]
        if places and len(places[-1]) == 1 and not _each(value.parts, "prefixItems"):
            items += places.pop()  # A list of one is a common way to miswrite the schema of every item.
        if places:
            rules["prefixItems"] = [self._convert([place], _Value(closed=value.closed)) for place in places[-1]]
        choices = [choice for choice in schema.get("enum", ()) if choice is not None]
        if choices and "array" in types_of(schema) and not any(isinstance(choice, list) for choice in choices):
            del schema["enum"]  # These choices can only have been meant for the items.
            items.append({"enum": choices})
        if items:
            rules["items"] = self._convert(items, _Value(closed=value.closed))
        return rules


def _with_rules(parts: list[Json]) -> dict[int, Json]:
    return {id(part): part for part in parts if not _RULES.isdisjoint(part)}


def _each(parts: Any, keyword: str) -> list[Any]:
    return [part[keyword] for part in parts if part.get(keyword) is not None]


def _takes_nothing(parts: list[Json]) -> bool:
    return any(part is _NOTHING for part in parts)


def _fields(parts: Any, keyword: str = "properties") -> dict[str, list[Any]]:
    fields: dict[str, list[Any]] = {}
    for named in _each(parts, keyword):
        for name, node in as_dict(named).items():
            if name != "$ref" or not isinstance(node, str):
                fields.setdefault(name, []).append(node)
    return fields


def _names(listed: Any) -> list[str]:
    return list(dict.fromkeys(filter(None, map(as_text, as_list(listed)))))


def _required(parts: Any) -> list[str]:
    return _names([name for listed in _each(parts, "required") for name in as_list(listed)])


def _key(union: Union) -> tuple[int, str]:
    return id(union[0]), union[1]


def _unions(value: _Value) -> list[Union]:
    unions = [(part, key) for part in value.parts for key in ("oneOf", "anyOf") if as_list(part.get(key))]
    return [union for union in unions if _key(union) not in value.chosen and not constants(union[0])]


def _asks_only_for_names(union: Union) -> bool:
    """Say whether a union is of the kind "give an id or a name", which needs no copy of the object for each choice."""
    holder, keyword = union
    keywords = (as_dict(branch).keys() & {*_RULES, "$ref", "allOf"} for branch in holder[keyword])
    return all(found == {"required"} for found in keywords)
