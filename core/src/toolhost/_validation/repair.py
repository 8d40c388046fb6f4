"""Lossless repairs. They start from jsonschema's errors, and a value that the schema accepts is never touched."""

from collections import defaultdict
from decimal import Decimal
from functools import reduce
from itertools import chain
from operator import getitem
from typing import TYPE_CHECKING, Any, Literal

from toolhost._base.errors import Refusal
from toolhost._base.json_data import copied
from toolhost._base.limits import Limits
from toolhost._validation.budget import check_budget
from toolhost._validation.explain import field_name, root_causes
from toolhost._validation.parsing import loses_digits, parse_json
from toolhost._validation.shortcut import Shortcuts
from toolhost.schema.document import Document, Schema, branches, choices, json_type, once_per_node

if TYPE_CHECKING:
    from jsonschema import ValidationError

RepairMode = Literal["all", "nulls", "none"]
_NO_REPAIR: Any = object()
_MANY_REPAIRS = 100


class Repair:
    """Mends one call's arguments, and notes the first changes. With `nulls_only` it converts nothing."""

    def __init__(self, document: Document, shortcuts: Shortcuts, limits: Limits, *, nulls_only: bool) -> None:
        self.notes: list[str] = []
        self._document, self._shortcuts, self._limits, self._nulls_only = document, shortcuts, limits, nulls_only
        self._dropped: set[tuple[str | int, ...]] = set()
        self._needed: set[tuple[str | int, ...]] = set()
        self._types = once_per_node(document.types)
        self._choices = once_per_node(self._choices_by_folded_case)
        self._shape = once_per_node(self._find_shape)
        self._tags = once_per_node(self._find_tags)

    def apply(self, arguments: dict[str, Any], errors: list["ValidationError"]) -> dict[str, Any] | None:
        """Copy `arguments` with what `errors` point at mended. None if there is nothing to mend."""
        mended, changed, earlier_notes = copied(arguments), False, len(self.notes)
        for error in (cause for found in errors for cause in _stray_nulls(found) or root_causes([found])):
            path = tuple(error.absolute_path)
            if error.validator == "required":
                changed |= self._restore_needed(mended, error, path)
            elif path and (note := self._mend(mended, path, error)):
                self.notes.append(f"{field_name(path)}: {note}")
                changed = True
        if len(self.notes) - earlier_notes >= _MANY_REPAIRS:
            self._mend_rest(mended, self._document.root, 1)
        return mended if changed else None

    def _mend(self, arguments: Any, path: tuple[Any, ...], error: "ValidationError") -> str | None:
        holder, key, value = reduce(getitem, path[:-1], arguments), path[-1], error.instance
        if path in self._dropped or holder[key] is not value:
            return None  # It was mended for another error, or it is a container, or the error is about a field's name.
        # Only a declared field has a default to fall back on; in a free mapping, the key itself is data.
        if value is None and path not in self._needed and _is_declared(error, key):
            del holder[key]
            self._dropped.add(path)
            return "null read as left out"
        if not isinstance(value, str):
            return None
        mended = holder[key] = self._mended_text(value, error.schema, len(path))
        if mended is value:
            return None
        return (
            "letter case changed to match the choice" if type(mended) is str else f"string read as {json_type(mended)}"
        )

    def _mend_rest(self, holder: Any, node: Any, depth: int) -> None:
        """Mend a long table by its schema, since jsonschema would take too long to report each cell.

        It goes only where the schema leaves no choice of branch, and touches only what a shortcut refuses there.
        """
        check_budget()
        shape = self._shape(node)
        is_list = type(holder) is list
        if not is_list and "properties" not in shape:
            shape = self._tagged_branch(holder, shape)
        fields = dict(enumerate(shape.get("prefixItems", ()))) if is_list else shape.get("properties", {})
        others = shape.get("items" if is_list else "additionalProperties")
        for key, value in list(enumerate(holder) if is_list else holder.items()):
            child = fields.get(key, others)
            accepts = self._shortcuts(child)
            if not isinstance(child, dict) or (accepts and accepts(value)):
                continue
            if accepts and value is None and not is_list and key in fields:
                if key not in shape.get("required", ()) and self._types(child) and "null" not in self._types(child):
                    del holder[key]
            elif accepts and type(value) is str:
                value = holder[key] = self._mended_text(value, child, depth)
            if type(value) in (dict, list):
                self._mend_rest(value, child, depth + 1)

    def _tagged_branch(self, row: dict[str, Any], union: Schema) -> Schema:
        """Give the one branch that the row's tags, such as `"kind": "refund"`, leave possible; else the union."""
        possible = [
            branch
            for branch in branches(union)
            if self._types(branch) != {"null"} and all(row.get(name, tag) == tag for name, tag in self._tags(branch))
        ]
        return self._shape(possible[0]) if len(possible) == 1 else union

    def _find_tags(self, node: Any) -> list[tuple[str, str]]:
        fields = self._shape(node).get("properties", {}).items()
        constants = [(name, self._document.merged(child).get("const")) for name, child in fields]
        return [(name, constant) for name, constant in constants if type(constant) is str]

    def _find_shape(self, node: Any) -> Schema:
        """Flatten a schema, and look through an optional one. It is empty if it has rules by pattern."""
        merged = self._document.merged(node)
        if "properties" not in merged and (branch := self._document.sole_branch(merged)):
            return self._shape(branch)
        return {} if "patternProperties" in merged else merged

    def _mended_text(self, text: str, node: Any, depth: int) -> Any:
        """Give what a refused string stands for, or that same string."""
        if self._nulls_only:
            return text
        alike = self._choices(node).get(text.casefold(), ())
        if len(alike) == 1 and text not in alike:
            return min(alike)
        decoded = self._decoded(text, depth, self._types(node))
        return text if decoded is _NO_REPAIR else decoded

    def _choices_by_folded_case(self, node: Any) -> dict[str, set[str]]:
        found = defaultdict(set)
        for facet in self._document.facets(node):
            for option in choices(facet):
                if isinstance(option, str):
                    found[option.casefold()].add(option)
        return found

    def _restore_needed(self, arguments: Any, error: "ValidationError", path: tuple[Any, ...]) -> bool:
        """Put back a null that stood for a required field, so that the refusal can quote it."""
        required: Any = error.validator_value
        holder = reduce(getitem, path, arguments)
        needed = {(*path, name) for name in required} & self._dropped
        for field in needed:
            holder[field[-1]] = None
            self.notes.remove(f"{field_name(field)}: null read as left out")
        self._dropped -= needed
        self._needed |= needed
        return bool(needed)

    def _decoded(self, text: str, depth: int, wanted: set[str]) -> Any:
        try:
            value = parse_json(text, self._limits, exact=True, depth=depth)
        except Refusal:
            return _NO_REPAIR
        if isinstance(value, float):
            if loses_digits(text, value):
                return _NO_REPAIR
            if "number" not in wanted and value.is_integer():
                value = int(Decimal(text))
        if value is None and "string" in wanted:
            return _NO_REPAIR  # "null" may be a mistaken string, such as a wrong choice
        kind = json_type(value)
        fits = kind in wanted or (kind == "integer" and "number" in wanted)
        return value if fits and kind != "string" else _NO_REPAIR


def _stray_nulls(error: "ValidationError") -> list["ValidationError"]:
    """List the nulls to leave out, if they alone fail the value, or keep it from some branch of its union."""
    if error.instance is None:
        return [error] if error.absolute_path and _is_declared(error, error.absolute_path[-1]) else []
    by_branch = defaultdict(list)
    for fault in error.context or ():
        by_branch[next(iter(fault.relative_schema_path), None)].append(_stray_nulls(fault))
    mendable = [list(chain(*nulls)) for nulls in by_branch.values() if all(nulls)]
    return min(mendable, key=len, default=[])


def _is_declared(error: "ValidationError", key: Any) -> bool:
    steps = [step for step in error.absolute_schema_path if step != "allOf" and not isinstance(step, int)]
    return steps[-3:-1] == ["properties", key]
