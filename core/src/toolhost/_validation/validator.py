"""One schema, ready to judge arguments and to fill in their defaults."""

from collections.abc import Collection, Sequence
from dataclasses import dataclass
from functools import cached_property, partial
from itertools import chain
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ToolDefinitionError
from toolhost._base.json_data import copied
from toolhost._base.limits import Limits
from toolhost._secrets.secrets import Secrets
from toolhost._validation import patterns
from toolhost._validation.budget import time_budget
from toolhost._validation.explain import explain, first_problems, root_causes, unknown_field
from toolhost._validation.repair import Repair, RepairMode
from toolhost._validation.shortcut import compile_shortcut, is_surely_schema
from toolhost._validation.string_formats import FORMATS, TYPED_FORMATS
from toolhost.schema.dialects import meta_schemas, modernized
from toolhost.schema.document import Document, Schema, once_per_node

if TYPE_CHECKING:
    from jsonschema import ValidationError

    from toolhost._validation.engine import Engine

_MAX_REPAIR_ROUNDS = 5
_CONTAINERS = (dict, list)
_MAY_NEED_FILLING = {"default", "properties", "items", "prefixItems", "anyOf"}


@dataclass(slots=True)
class Verdict:
    """Arguments after repair, with their secrets and what was mended. They are valid if there are no `problems`."""

    data: dict[str, Any]
    secrets: Secrets
    repairs: Sequence[str] = ()
    problems: Sequence[str] = ()


class Validator:
    """Enforces a schema on a JSON object. Fields that it does not provide for are refused, as are `reserved`."""

    def __init__(self, schema: Schema, *, generated: bool = False, reserved: Collection[str] = ()) -> None:
        if not generated:
            schema = modernized(schema)
            _check_schema(schema)
        self.generated = generated
        self.document = Document(schema, meta_schemas)
        self._formats = TYPED_FORMATS if generated else FORMATS
        self._shortcut_for = once_per_node(partial(compile_shortcut, self.document, self._formats))
        self._shortcut = self._shortcut_for(schema)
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
        self._merged = once_per_node(self.document.merged)
        self._fields_to_fill = once_per_node(self._find_fields_to_fill)
        self.has_usable_default = once_per_node(self._has_usable_default)
        self._has_defaults = any("default" in node for node in self.document.nodes)

    @property
    def takes_extra(self) -> bool:
        """Whether the schema provides for fields that it does not name."""
        return self._open or bool(self._patterns)

    def judge(self, arguments: dict[str, Any], secrets: Secrets, limits: Limits, repair: RepairMode) -> Verdict:
        """Find every problem of `arguments` that `repair` does not mend. They are left as they were."""
        if arguments.keys() <= self.properties.keys() and self._shortcut and self._shortcut(arguments):
            return Verdict(arguments, secrets)
        with time_budget():
            extra = [name for name in arguments if name not in self.properties and not self._provides_for(name)]
            errors = self._engine.errors(arguments)
            repairs: list[str] = []
            if errors and repair != "none":
                mender = Repair(self.document, self._shortcut_for, limits, nulls_only=repair == "nulls")
                arguments, errors = self._repaired(arguments, errors, mender)
                repairs, secrets = mender.notes, secrets.including(arguments)
            unknown = (unknown_field([], name, self.properties) for name in extra)
            broken = (problem for error in root_causes(errors) for problem in explain(error, self.document, secrets))
            return Verdict(arguments, secrets, repairs, first_problems(chain(unknown, broken)))

    def _repaired(
        self, arguments: dict[str, Any], errors: list["ValidationError"], repair: Repair
    ) -> tuple[dict[str, Any], list["ValidationError"]]:
        for _ in range(_MAX_REPAIR_ROUNDS):
            mended = repair.apply(arguments, errors)
            if mended is None:
                break
            if self._shortcut and self._shortcut(mended):
                return mended, []
            arguments, errors = mended, self._engine.errors(mended)
        return arguments, errors

    def with_defaults(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Fill in the defaults of valid arguments, leaving out any that would make them invalid."""
        if not self._has_defaults:
            return arguments
        filled: dict[str, Any] = self._fill(arguments, self.document.root)
        if filled == arguments:
            return arguments
        if self._accepts(filled):
            return filled
        # Some rule spans fields, such as `oneOf`; keep the defaults that it has no quarrel with.
        for name, value in filled.items():
            if self._accepts({**arguments, name: value}):
                arguments = {**arguments, name: value}
        return arguments

    def _has_usable_default(self, node: Any) -> bool:
        """Say whether `node` has a default that its own schema accepts."""
        merged = self._merged(node)
        return "default" in merged and self._accepts(merged["default"], node)

    def _fill(self, value: Any, node: Any) -> Any:
        if type(value) is dict:
            return self._fill_fields(value, self._fields_to_fill(node))
        if type(value) is not list:
            return value
        merged = self._merged(node)
        prefix, rest = merged.get("prefixItems", ()), merged.get("items")
        fields = self._fields_to_fill(rest)  # A table's rows all have the same.
        rows = [
            self._fill_fields(row, fields) if type(row) is dict else self._fill(row, rest)
            for row in value[len(prefix) :]
        ]
        return [*map(self._fill, value, prefix), *rows]

    def _fill_fields(self, given: dict[str, Any], fields: list[tuple[str, Any]]) -> dict[str, Any]:
        """Give an object with its defaults. One that needs none is not copied."""
        added = {}
        for name, child in fields:
            if name not in given:
                if self.has_usable_default(child):
                    added[name] = copied(self._merged(child)["default"])
            elif isinstance(given[name], _CONTAINERS):
                added[name] = self._fill(given[name], child)
        return given | added if added else given

    def _find_fields_to_fill(self, node: Any) -> list[tuple[str, Any]]:
        merged = self._merged(node)
        if "properties" not in merged and (branch := self.document.sole_branch(merged)):
            return self._fields_to_fill(branch)
        fields = merged.get("properties", {}).items()
        return [(name, child) for name, child in fields if not _MAY_NEED_FILLING.isdisjoint(self._merged(child))]

    def _accepts(self, value: Any, part: Schema | None = None) -> bool:
        shortcut = self._shortcut if part is None else self._shortcut_for(part)
        if shortcut and shortcut(value):
            return True
        with time_budget():
            return not self._engine.errors(value, part)

    def _provides_for(self, name: str) -> bool:
        return name not in self._reserved and (self._open or any(patterns.search(p, name) for p in self._patterns))

    @cached_property
    def _engine(self) -> "Engine":
        from toolhost._validation.engine import Engine

        return Engine(self.document, self._formats, self._shortcut_for)


def _check_schema(schema: Schema) -> None:
    if not is_surely_schema(schema):  # As a rule, that spares the slow import of jsonschema.
        from toolhost._validation.engine import check_schema

        check_schema(schema)
