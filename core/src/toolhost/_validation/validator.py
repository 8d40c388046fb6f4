"""One schema, ready to judge arguments and to fill in their defaults."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import Refusal, ToolDefinitionError
from toolhost._base.json_data import copied
from toolhost._base.limits import Limits
from toolhost._secrets.secrets import Secrets
from toolhost._validation import patterns
from toolhost._validation.budget import time_budget
from toolhost._validation.explain import explain, field_name, first_problems, root_causes, unknown_field
from toolhost._validation.parsing import plain_data
from toolhost._validation.repair import Changes, Repair, RepairMode
from toolhost._validation.shortcut import compile_shortcut, is_surely_schema
from toolhost._validation.string_formats import FORMATS, TYPED_FORMATS
from toolhost.schema.dialects import meta_schemas, modernized
from toolhost.schema.document import Document, Schema, once_per_node

if TYPE_CHECKING:
    from jsonschema import ValidationError

    from toolhost._validation.engine import Engine

_MAX_NOTED_REPAIRS = 100
_MAY_NEED_FILLING = {"default", "properties", "items", "prefixItems", "anyOf"}


@dataclass(slots=True)
class Verdict:
    """Arguments with their secrets and what was mended. Once judged, they are valid if there are no `problems`."""

    data: dict[str, Any]
    secrets: Secrets
    repairs: Sequence[str] = ()
    problems: Sequence[str] = ()
    text: str | None = None  # This is the JSON that came, if it spells just this data.


class Validator:
    """Enforces a schema on a JSON object. Fields that it does not provide for are refused, as are `reserved`."""

    def __init__(self, schema: Schema, *, generated: bool = False, reserved: Collection[str] = ()) -> None:
        if not generated:
            schema = modernized(schema)
            _check_schema(schema)
        self.generated = generated
        self.document = Document(schema, meta_schemas)
        self._formats = TYPED_FORMATS if generated else FORMATS
        self.shortcut_for = once_per_node(partial(compile_shortcut, self.document, self._formats))
        self._shortcut = self.shortcut_for(schema)
        # Compiling a shortcut has checked the schema.
        if generated and self._shortcut is None:
            _check_schema(schema)
        if "object" not in (self.document.types(schema) or {"object"}):
            raise ToolDefinitionError('its schema must describe an object of named arguments: "type": "object"')
        for node in self.document.nodes:
            if "pattern" in node:
                patterns.matcher(node["pattern"])
            for pattern in node.get("patternProperties", ()):
                patterns.matcher(pattern)
        facets = self.document.facets(schema)
        self.required = frozenset(self.document.merged(schema).get("required", ()))
        self.properties = self.document.properties(schema)
        for facet in facets:
            for name in facet.get("required", ()):
                self.properties.setdefault(name, True)
        self._patterns = [pattern for facet in facets for pattern in facet.get("patternProperties", ())]
        self._open = any(
            facet.get(keyword, False) is not False
            for facet in facets
            for keyword in ("additionalProperties", "unevaluatedProperties")
        )
        self._reserved = reserved
        self.merged = once_per_node(self.document.merged)
        self._fields_of = once_per_node(self._find_fields)
        self.has_usable_default = once_per_node(self._has_usable_default)
        self._has_defaults = any("default" in node for node in self.document.nodes)

    @property
    def takes_extra(self) -> bool:
        """Whether the schema provides for fields that it does not name."""
        return self._open or bool(self._patterns)

    def judge(self, received: Verdict, limits: Limits, repair: RepairMode) -> Verdict:
        """Find every problem of some arguments that `repair` does not mend. What was `received` is left as it is."""
        if received.data.keys() <= self.properties.keys() and self._shortcut and self._shortcut(received.data):
            return received
        return self._judge_with_care(received, limits, repair)

    def _judge_with_care(self, received: Verdict, limits: Limits, repair: RepairMode) -> Verdict:
        arguments, secrets, root = received.data, received.secrets, self.document.root
        changes: Changes = []
        with time_budget():
            extra = [name for name in arguments if name not in self.properties and not self._provides_for(name)]
            is_valid = self.accepts(arguments, root)
            if not is_valid and repair != "none":
                arguments = Repair(self, limits, nulls_only=repair == "nulls").mended(arguments, root, (), changes)
                secrets = secrets.including(arguments) if changes else secrets
            errors = [] if is_valid else self.errors(arguments, root)
            unknown = (unknown_field([], name, self.properties) for name in extra)
            broken = (problem for error in root_causes(errors) for problem in explain(error, self.document, secrets))
            repairs = [f"{field_name(path)}: {change}" for path, change in changes[:_MAX_NOTED_REPAIRS]]
            return Verdict(arguments, secrets, [*received.repairs, *repairs], first_problems(chain(unknown, broken)))

    def accepts(self, value: Any, part: Any) -> bool:
        """Say whether `value` is valid under a `part` of the schema."""
        return not self.errors(value, part, most=1)

    def errors(self, value: Any, part: Any, most: int | None = None) -> list["ValidationError"]:
        """List what a `part` of the schema refuses in `value`. What a shortcut accepts spares jsonschema's import."""
        shortcut = self.shortcut_for(part)
        if shortcut and shortcut(value):
            return []
        with time_budget():
            return self._engine.errors(value, part, most)

    def check(self, given: object, repair: RepairMode) -> Verdict:
        """Judge a mapping that is no call's, within the default limits. Raises a `Refusal` with every problem."""
        data = plain_data(given, Limits())
        verdict = self.judge(Verdict(data, self.secrets(data)), Limits(), repair)
        if verdict.problems:
            raise Refusal("invalid_arguments", *verdict.problems)
        return verdict

    def secrets(self, arguments: dict[str, Any]) -> Secrets:
        """Find the arguments that are secret by their names or by the schema."""
        return Secrets(arguments, self.document.secret_names(), self.document.field_names())

    def with_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Fill in the defaults of valid arguments, leaving out any that would make them invalid."""
        if not self._has_defaults:
            return arguments
        root = self.document.root
        filled: dict[str, Any] = self._fill(arguments, root)
        if filled == arguments or self.accepts(filled, root):
            return filled
        # Some rule spans fields, such as `oneOf`; keep the defaults that it has no quarrel with.
        for name, value in filled.items():
            if self.accepts({**arguments, name: value}, root):
                arguments = {**arguments, name: value}
        return arguments

    def _has_usable_default(self, node: Any) -> bool:
        """Say whether `node` has a default that its own schema accepts."""
        merged = self.merged(node)
        return "default" in merged and self.accepts(merged["default"], node)

    def _fill(self, value: Any, node: Any) -> Any:
        if type(value) is list:
            merged = self.merged(node)
            places, rest = dict(enumerate(merged.get("prefixItems", ()))), merged.get("items")
            return [self._fill(item, places.get(at, rest)) for at, item in enumerate(value)]
        if type(value) is not dict:
            return value
        filled = dict(value)
        for name, child in self._fields_of(node).items():
            if name not in value and self.has_usable_default(child):
                filled[name] = copied(self.merged(child)["default"])
            elif type(value.get(name)) in (dict, list):
                filled[name] = self._fill(value[name], child)
        return filled

    def _find_fields(self, node: Any) -> Schema:
        """Give the fields of an object, or of an optional one, that may have or hold a default."""
        merged = self.merged(node)
        others = [branch for branch in merged.get("anyOf", ()) if self.document.types(branch) != {"null"}]
        if "properties" not in merged and len(others) == 1:
            return self._fields_of(others[0])
        fields = merged.get("properties", {}).items()
        return {name: child for name, child in fields if not _MAY_NEED_FILLING.isdisjoint(self.merged(child))}

    def _provides_for(self, name: str) -> bool:
        return name not in self._reserved and (self._open or any(patterns.search(p, name) for p in self._patterns))

    @cached_property
    def _engine(self) -> "Engine":
        from toolhost._validation.engine import Engine

        return Engine(self.document, self._formats, self.shortcut_for)


def _check_schema(schema: Schema) -> None:
    if not is_surely_schema(schema):  # As a rule, that spares the slow import of jsonschema.
        from toolhost._validation.engine import check_schema

        check_schema(schema)
