"""Lossless repairs, made in one walk down the value and its schema. A value that the schema accepts is never touched.

Nothing here decides what is valid: the mended arguments are judged again.
"""

from collections import defaultdict
from collections.abc import Iterator
from decimal import Decimal
from typing import TYPE_CHECKING, Any, Literal, NamedTuple

from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._validation import patterns
from toolhost._validation.budget import check_budget
from toolhost._validation.parsing import loses_digits, parse_json
from toolhost.schema.document import Schema, choices, json_type, once_per_node, own_types

if TYPE_CHECKING:
    from toolhost._validation.validator import Validator

RepairMode = Literal["all", "nulls", "none"]
Path = tuple[str | int, ...]
Changes = list[tuple[Path, str]]
_LEFT_OUT = "null read as left out"
_LEADS_ON = frozenset({"$ref", "$dynamicRef", "allOf", "anyOf", "oneOf", "if", "dependentSchemas"})


class _Attempt(NamedTuple):
    """A value as one branch of a union would have it. Its `cost` counts the faults left, and then the conversions."""

    value: Any
    changes: Changes
    conversions: set[tuple[Path, str]]
    cost: tuple[int, int]


class Repair:
    """Mends one call's arguments. With `nulls_only` it converts nothing."""

    def __init__(self, validator: "Validator", limits: Limits, *, nulls_only: bool) -> None:
        self._validator, self._document = validator, validator.document
        self._limits, self._nulls_only = limits, nulls_only
        self._types = once_per_node(self._document.types)
        self._choices = once_per_node(self._choices_by_folded_case)
        self._shortcut_for, self._merged = validator.shortcut_for, validator.merged
        self._tags = once_per_node(self._find_tags)

    def mended(self, value: Any, node: Any, path: Path, changes: Changes) -> Any:
        """Give `value` as `node` wants it, and add to `changes`. What was given is left as it is."""
        if type(value) is str and not self._nulls_only and self._refuses(node, value):
            value = self._reread(value, node, path, changes)
        if type(value) not in (dict, list) or ((accepts := self._shortcut_for(node)) and accepts(value)):
            return value
        return self._container(value, node, path, changes, [])

    def _refuses(self, node: Any, leaf: str | None) -> bool:
        shortcut = self._shortcut_for(node)  # Its no can be mistaken only about a number.
        return not (shortcut(leaf) if shortcut else self._validator.accepts(leaf, node))

    def _container(self, value: Any, node: Any, path: Path, changes: Changes, required: list[str]) -> Any:
        """Mend a list or an object by its own schema, and then by each other one that applies to it."""
        if not isinstance(node, dict):
            return value
        check_budget()
        required = [*required, *self._merged(node).get("required", ())]
        if type(value) is dict:
            value = self._fields(value, node, path, changes, required)
        elif "items" in node or "prefixItems" in node:
            places, rest = dict(enumerate(node.get("prefixItems", ()))), node.get("items", True)
            value = [self.mended(item, places.get(at, rest), (*path, at), changes) for at, item in enumerate(value)]
        if _LEADS_ON.isdisjoint(node):
            return value
        for part in [self._document.target(node), *node.get("allOf", ())]:
            value = self._container(value, part, path, changes, required)
        for union in ("anyOf", "oneOf"):
            if union in node:
                value = self._by_best_branch(value, node[union], path, changes, required)
        for part in self._conditional(value, node):
            value = self._container(value, part, path, changes, required)
        return value

    def _fields(self, given: Schema, node: Schema, path: Path, changes: Changes, required: list[str]) -> Schema:
        fields, declared = dict(given), node.get("properties", {})
        for name, child in self._rules_for(given, node):
            if name not in fields:
                continue
            if fields[name] is not None:
                fields[name] = self.mended(fields[name], child, (*path, name), changes)
            # Only a declared field has a default to fall back on; in a free mapping, the key itself is data.
            elif name in declared and name not in required and self._refuses(child, None):
                del fields[name]
                changes.append(((*path, name), _LEFT_OUT))
        return fields

    def _rules_for(self, given: Schema, node: Schema) -> list[tuple[str, Any]]:
        """Pair each field's name with each subschema that `node` itself has for it."""
        rules = list(node.get("properties", {}).items())
        for pattern, child in node.get("patternProperties", {}).items():
            rules += [(name, child) for name in filter(patterns.matcher(pattern), given)]
        if others := node.get("additionalProperties", node.get("unevaluatedProperties")):
            parts = [node] if "additionalProperties" in node else self._document.facets(node)
            if not any(map(patterns.rules_other_fields, parts[1:])):
                rules += [(name, others) for name in given if not patterns.declares(parts, name)]
        return rules

    def _conditional(self, value: Any, node: Schema) -> Iterator[Any]:
        if "if" in node:
            yield node.get("then" if self._validator.accepts(value, node["if"]) else "else")
        if type(value) is dict:
            yield from (part for name, part in node.get("dependentSchemas", {}).items() if name in value)

    def _by_best_branch(self, value: Any, union: list[Any], path: Path, changes: Changes, required: list[str]) -> Any:
        """Mend by the only possible branch, or else by the one that costs least. A tie is never guessed at."""
        possible = [branch for branch in union if self._may_be_meant(branch, value)]
        if len(possible) == 1:
            return self._container(value, possible[0], path, changes, required)
        if not possible:
            return value
        attempts = []
        for branch in possible:
            made: Changes = []
            mended = self._container(value, branch, path, made, required)
            conversions = {change for change in made if change[1] != _LEFT_OUT}
            cost = len(self._validator.errors(mended, branch)), len(conversions)
            attempts.append(_Attempt(mended, made, conversions, cost))
        best = min(attempts, key=lambda attempt: (attempt.cost, len(attempt.changes)))
        if any(other.cost == best.cost and other.conversions != best.conversions for other in attempts):
            return value
        changes += best.changes
        return best.value

    def _may_be_meant(self, branch: Any, value: Any) -> bool:
        """Rule out a branch by its type, or by a tag such as `"kind": "refund"`."""
        types = own_types(self._merged(branch))
        if branch is False or (types and json_type(value) not in types):
            return False
        tags = self._tags(branch) if type(value) is dict else ()
        return all(value.get(name) is None or str(value[name]).casefold() == tag for name, tag in tags)

    def _find_tags(self, node: Any) -> list[tuple[str, str]]:
        fields = self._merged(node).get("properties", {}).items()
        options = [(name, choices(self._merged(child))) for name, child in fields]
        return [(name, only[0].casefold()) for name, only in options if len(only) == 1 and type(only[0]) is str]

    def _reread(self, text: str, node: Any, path: Path, changes: Changes) -> Any:
        """Give what a refused string stands for, or that same string."""
        alike = self._choices(node).get(text.casefold(), ())
        if len(alike) == 1 and text not in alike:
            changes.append((path, "letter case changed to match the choice"))
            return min(alike)
        value = self._decoded(text, len(path), self._types(node))
        if value is not text:
            changes.append((path, f"string read as {json_type(value)}"))
        return value

    def _choices_by_folded_case(self, node: Any) -> dict[str, set[str]]:
        found = defaultdict(set)
        for facet in self._document.facets(node):
            for option in choices(facet):
                if isinstance(option, str):
                    found[option.casefold()].add(option)
        return found

    def _decoded(self, text: str, depth: int, wanted: set[str]) -> Any:
        try:
            value = parse_json(text, self._limits, exact=True, depth=depth)
        except Refusal:
            return text
        if isinstance(value, float):
            if loses_digits(text, value):
                return text
            if "number" not in wanted and value.is_integer():
                value = int(Decimal(text))
        if value is None and "string" in wanted:
            return text  # "null" may be a mistaken string, such as a wrong choice.
        kind = json_type(value)
        fits = kind in wanted or (kind == "integer" and "number" in wanted)
        return value if fits and kind != "string" else text
