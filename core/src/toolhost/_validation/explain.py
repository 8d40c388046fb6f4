"""Refusals in words that a small model can act on: the field, what is allowed, and what was given."""

from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from typing import TYPE_CHECKING, Any

from toolhost._base.text import clip, suggestion
from toolhost._results.encoding import compact_json
from toolhost._secrets.secrets import MASK, Secrets
from toolhost._validation import patterns
from toolhost.schema.describe import WORDED, describe_required, describe_value
from toolhost.schema.document import Document, branches

if TYPE_CHECKING:
    from jsonschema import ValidationError

Path = Sequence[str | int]
_MAX_PROBLEMS = 20
_DESCRIBED = {*WORDED, "type", "enum", "const", "format"}


def root_causes(errors: Iterable["ValidationError"]) -> Iterator["ValidationError"]:
    """Replace each failed union by the faults of the branch that the value was plainly meant for."""
    for error in errors:
        by_branch = defaultdict(list)
        for fault in error.context or ():
            by_branch[fault.relative_schema_path[0] if fault.relative_schema_path else None].append(fault)
        ranked = sorted(filter(_has_right_type, by_branch.values()), key=_distance)
        plain = len(ranked) == 1 or (len(ranked) > 1 and _distance(ranked[0]) < _distance(ranked[1]))
        if plain and isinstance(error.instance, dict | list) and not _only_required(ranked):
            yield from root_causes(ranked[0])
        else:
            yield error


def _has_right_type(faults: list["ValidationError"]) -> bool:
    return not any(fault.validator == "type" and not fault.relative_path for fault in faults)


def _distance(faults: list["ValidationError"]) -> tuple[int, int]:
    """Rank a branch. A null is no sign of the wrong one, since strict mode sends it for whatever is left out."""
    return sum(map(_is_wrong_tag, faults)), sum(fault.instance is not None for fault in faults)


def _is_wrong_tag(fault: "ValidationError") -> bool:
    rule: Any = fault.validator_value
    return fault.validator == "const" or (fault.validator == "enum" and len(rule) == 1)


def _only_required(ranked: list[list["ValidationError"]]) -> bool:
    return len(ranked) > 1 and all(fault.validator == "required" for faults in ranked for fault in faults)


def field_name(path: Path) -> str:
    """Write a path as `items[0].name`."""
    steps = (f"[{step}]" if isinstance(step, int) else f".{clip(step, 40)}" for step in path)
    return clip("".join(steps).removeprefix("."), 120) or "arguments"


def first_problems(problems: Iterable[str]) -> list[str]:
    """Keep the first distinct problems, and say if there are more."""
    kept: dict[str, None] = {}
    for problem in problems:
        if len(kept) == _MAX_PROBLEMS:
            return [*kept, "there are more problems"]
        kept[problem] = None
    return list(kept)


def unknown_field(path: Path, name: str, known: Iterable[str]) -> str:
    """Refuse a field that the schema does not have."""
    return f"{field_name([*path, name])} is not accepted; {suggestion(name, known, 'accepted')}"


def shown(value: Any, path: Path, secrets: Secrets) -> str:
    """Quote a given value briefly, unless it is a secret."""
    if any(isinstance(step, str) and secrets.hides(step, value) for step in path):
        return MASK
    return clip(compact_json(secrets.masked_refused(value)), 60)


def explain(error: "ValidationError", document: Document, secrets: Secrets) -> Iterator[str]:
    """Word one jsonschema error."""
    path, keyword = list(error.absolute_path), error.validator
    rule: Any = error.validator_value
    value: Any = error.instance
    node: Any = error.schema
    field = field_name(path)
    if keyword == "required":
        declared = document.properties(node) or document.properties(document.root)
        missing = [name for name in rule if name not in value]
        for name in missing:
            wanted = f": {describe_value(declared[name], document)}" if declared.get(name) else ""
            yield f"{field_name([*path, name])} is required{wanted}"
    elif keyword == "dependentRequired":
        for given, needed in rule.items():
            missing = [name for name in needed if given in value and name not in value]
            yield from (f"{field_name([*path, name])} is required with {given}" for name in missing)
    elif keyword in ("additionalProperties", "unevaluatedProperties") and (extra := _extra(node, value, document)):
        known = document.properties(node)
        yield from (unknown_field(path, name, known) for name in extra)
    elif keyword in ("anyOf", "oneOf") and isinstance(value, dict) and (sets := describe_required(node)):
        yield f"{field} must include {clip(sets, 300)}; got {clip(', '.join(value), 100) or 'nothing'}"
    elif "propertyNames" in error.relative_schema_path and isinstance(value, str):
        yield f"each field name in {field} must be {describe_value(node, document)}; got {shown(value, path, secrets)}"
    else:
        yield f"{field} {_rule(error, document)}; got {shown(value, path, secrets)}"


def _extra(node: Any, value: dict[str, Any], document: Document) -> list[str]:
    facets = document.facets(node)
    return [name for name in value if not patterns.declares(facets, name)]


def _rule(error: "ValidationError", document: Document) -> str:
    keyword = error.validator
    node: Any = error.schema
    if keyword is None:
        return "holds something that must be left out"
    if keyword == "oneOf" and not error.context:
        return "fits more than one of its alternatives, and must fit exactly one"
    if keyword in ("anyOf", "oneOf"):
        return f"must be {describe_value({'anyOf': branches(node)}, document)}"
    if keyword in _DESCRIBED:
        return f"must be {describe_value(node, document)}"
    if keyword == "not":
        return f"must not be {describe_value(node['not'], document)}"
    if keyword in ("contains", "minContains", "maxContains"):
        maximum = f" and at most {node['maxContains']}" if "maxContains" in node else ""
        wanted = describe_value(node["contains"], document)
        return f"must have at least {node.get('minContains', 1)}{maximum} of: {wanted}"
    return "has more in it than is accepted"
