"""Fitting a schema to a dialect. What the provider would lose is said in the description instead."""

import copy
import math
from functools import cached_property
from typing import Any

from toolhost import Parameters
from toolhost.schema import (
    Document,
    Schema,
    branches,
    children,
    combine,
    describe_required,
    describe_value,
    map_children,
    own_types,
    walk,
)
from toolhost_providers.schemas import strict
from toolhost_providers.schemas.arrays import any_of, with_items
from toolhost_providers.schemas.dialects import Dialect
from toolhost_providers.schemas.inline import inlined
from toolhost_providers.schemas.names import with_aliases
from toolhost_providers.schemas.notes import QUOTED, notes_on, with_notes
from toolhost_providers.schemas.patterns import portable_pattern
from toolhost_providers.schemas.recursion import unrolled

# A root with any of these makes a provider refuse the whole request.
_NOT_AT_ROOT = ("anyOf", "oneOf", "not", "enum", "const", "if", "then", "else")
# These test a value, so taking a rule out of one would change which values pass. Each group is kept or lost whole.
_TESTS = {"not": ("not",), "if": ("if", "then", "else"), "contains": ("contains", "minContains", "maxContains")}
_KEY_ORDER = {"type": 0, "description": 1, "required": 3, "additionalProperties": 4}


class Translation:
    """A tool's `description` and `schema` for one dialect. Raises `ToolDefinitionError` if it can't be expressed.

    `quoted` names the rules that the model gets only as JSON in a description, and `narrowed` says what the tool takes
    but strict mode would no longer let a model send.
    """

    def __init__(self, description: str, parameters: Parameters, dialect: Dialect) -> None:
        self._dialect = dialect
        self.quoted: set[str] = set()
        self.narrowed: list[str] = []
        root = with_items(copy.deepcopy(inlined(parameters)))
        self._definitions: Schema = root.pop("$defs", {})
        if self._definitions and not dialect.recursion and not dialect.strict:
            root = unrolled(root, self._definitions)
        root, notes = self._flat_root(root)
        if dialect.plain_names:
            root = with_aliases({**root, "$defs": self._definitions}, parameters.aliases)
            self._definitions = root.pop("$defs")
        if dialect.strict:
            root["additionalProperties"] = parameters.takes_extra
        self.schema = self._fit(root, ())
        self.description = with_notes(description, [self.schema.pop("description", ""), *notes])
        if self._definitions and dialect.recursion:
            self.schema["$defs"] = {name: self._fit(node, (name,)) for name, node in self._definitions.items()}
        strict.check_size(self.schema, dialect)

    def _flat_root(self, root: Schema) -> tuple[Schema, list[str]]:
        """Make the root a plain object with the fields of all its alternatives, and word what that loses."""
        root = _without_all_of(root)
        properties = dict(root.get("properties", {}))
        for branch in [*branches(root), root.get("then"), root.get("else")]:
            for name, child in self._resolved(branch).get("properties", {}).items():
                if name not in root.get("properties", {}):
                    properties[name] = any_of([properties[name], child]) if name in properties else child
        for part in [root, *branches(root)]:
            for name in self._resolved(part).get("required", ()):
                properties.setdefault(name, {})
        notes = []
        if sets := describe_required(root):
            notes.append(f"Give {sets}.")
            root = {key: rule for key, rule in root.items() if key not in ("anyOf", "oneOf")}
        notes += self._notes({key: root.pop(key) for key in _NOT_AT_ROOT if key in root})
        rest = {key: value for key, value in root.items() if key not in ("type", "properties", "title", "description")}
        return {"type": "object", "properties": properties, **rest}, notes

    def _resolved(self, node: Any) -> Schema:
        if not isinstance(node, dict):
            return {}
        if "$ref" not in node:
            return node
        beside = {key: value for key, value in node.items() if key != "$ref"}
        return combine(self._definitions[node["$ref"].rpartition("/")[2]], beside)

    def _fit(self, node: Any, path: tuple[str, ...]) -> Any:
        dialect = self._dialect
        if node is False or (node is True and dialect.keywords is None):
            return node
        node = {} if node is True else dict(node)
        if not dialect.has("allOf"):
            node = _without_all_of(node)
        self._respell(node)
        notes = [] if dialect.keywords is None else self._simplify(node)
        if dialect.strict:
            self.narrowed += strict.narrowing(node, path, dialect)
            strict.close(node, path, dialect)
        lost = {key: node.pop(key) for key in self._untaken(node)}
        properties = node.pop("properties", None)
        node = map_children(node, lambda child: self._fit(child, path))
        if properties is not None:
            node["properties"] = {name: self._fit(child, (*path, name)) for name, child in properties.items()}
            if dialect.all_required:
                strict.require_all(node)
        if description := with_notes(node.get("description", ""), notes + self._notes(lost)):
            node["description"] = description
        if dialect.strict and "$ref" in node and len(node) > 1:  # There a reference may have no key beside it.
            node["anyOf"] = [{"$ref": node.pop("$ref")}]
        return dict(sorted(node.items(), key=lambda item: _KEY_ORDER.get(item[0], 2)))

    def _untaken(self, node: Schema) -> list[str]:
        """List the keywords of `node` that the provider does not take."""
        untaken = {key for key, value in node.items() if not self._dialect.takes(key, value)}
        for keyword, group in _TESTS.items():
            if self._loses_rules(node, keyword):
                untaken.update(group)
        return [key for key in node if key in untaken]

    def _loses_rules(self, node: Schema, keyword: str) -> bool:
        """Say whether some subschema under `keyword` has a rule that could only be said in words."""
        held = [child for key, child in children(node) if key == keyword]
        for part in (dict(part) for child in held for part in walk(child)):
            self._respell_values(part)
            if not all(self._dialect.takes(key, value) for key, value in part.items()):
                return True
        return False

    def _respell(self, node: Schema) -> None:
        """Say the rules of `node` in keywords that the dialect has, where that can be done."""
        self._respell_values(node)
        for union in {"anyOf", "oneOf"} & node.keys():
            node[union] = [branch for branch in node[union] if branch is not False] or [{"not": {}}]
        # Alternatives that lose a rule may come to overlap, and then no value would fit exactly one.
        keeps_one_of = self._dialect.has("oneOf") and not self._loses_rules(node, "oneOf")
        if "oneOf" in node and "anyOf" not in node and not keeps_one_of:
            node["anyOf"] = node.pop("oneOf")

    def _respell_values(self, node: Schema) -> None:
        dialect = self._dialect
        if "const" in node and not dialect.has("const"):
            node["enum"] = [node.pop("const")]
        if "pattern" in node and dialect.grammar:
            node["pattern"] = portable_pattern(node["pattern"]) or node["pattern"]
        if node.get("type") == "integer" and dialect.has("minimum") and not dialect.has("exclusiveMinimum"):
            if "exclusiveMinimum" in node:
                node["minimum"] = max(math.floor(node.pop("exclusiveMinimum")) + 1, node.get("minimum", -math.inf))
            if "exclusiveMaximum" in node:
                node["maximum"] = min(math.ceil(node.pop("exclusiveMaximum")) - 1, node.get("maximum", math.inf))

    def _simplify(self, node: Schema) -> list[str]:
        """Reduce `node` to one plain shape, for a dialect with few keywords, and word what that loses."""
        notes = []
        if "properties" in node and "anyOf" in node and (sets := describe_required(node)):
            notes.append(f"Give {sets}.")
            for branch in node.pop("anyOf"):
                node["properties"] = branch.get("properties", {}) | node["properties"]
        if "prefixItems" in node:
            places = node.pop("prefixItems")
            notes.append(f"In order: {'; '.join(describe_value(place, self._document) for place in places)}.")
            node["items"] = any_of([*places, node.get("items", True)])
        types = own_types(node)
        if not types and "properties" in node:
            types = ["object"]
        if types and "type" not in node:
            node["type"] = types[0] if len(types) == 1 else types
        return notes

    def _notes(self, lost: Schema) -> list[str]:
        self.quoted |= QUOTED & lost.keys()
        return notes_on(lost, self._document)

    @cached_property
    def _document(self) -> Document:
        return Document({"$defs": self._definitions})


def _without_all_of(node: Schema) -> Schema:
    for part in node.pop("allOf", ()):
        if isinstance(part, dict):
            node = combine(_without_all_of(dict(part)), node)
    return node
