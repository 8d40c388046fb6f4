"""The keywords that replace jsonschema's own, where those are inexact or input could make them slow."""

from collections.abc import Callable, Hashable, Iterator
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

from jsonschema import ValidationError

from toolhost._validation import patterns
from toolhost.schema.document import Document, Schema, reachable

MAX_ERRORS = 1000
Errors = Iterator[ValidationError]


def _pattern(validator: Any, pattern: str, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, str) and not patterns.search(pattern, instance):
        yield ValidationError("does not match the pattern")


def _pattern_properties(validator: Any, by_pattern: Schema, instance: Any, schema: Schema) -> Errors:
    if not isinstance(instance, dict):
        return
    for pattern, subschema in by_pattern.items():
        for name in filter(patterns.matcher(pattern), instance):
            yield from validator.descend(instance[name], subschema, path=name, schema_path=pattern)


def _additional_properties(validator: Any, subschema: Any, instance: Any, schema: Schema) -> Errors:
    if isinstance(instance, dict):
        yield from _check_others(validator, subschema, instance, [schema])


def unevaluated_properties(document: Document, validator: Any, subschema: Any, instance: Any, schema: Schema) -> Errors:
    """Check the fields that no other part of `schema` provides for."""
    if not isinstance(instance, dict) or "additionalProperties" in schema:
        return

    def accepts(part: Any) -> bool:
        errors = validator.descend(instance, part, resolver=document.resolvers.get(id(part)))
        return next(errors, None) is None

    def applied(node: Schema) -> Iterator[Any]:
        yield from [document.target(node), *node.get("allOf", ())]
        yield from filter(accepts, [*node.get("anyOf", ()), *node.get("oneOf", ())])
        yield from (part for name, part in node.get("dependentSchemas", {}).items() if name in instance)
        if "if" in node:
            yield from [node["if"], node.get("then")] if accepts(node["if"]) else [node.get("else")]

    parts = reachable([schema], applied)
    if not any(map(patterns.rules_other_fields, parts[1:])):
        yield from _check_others(validator, subschema, instance, parts)


def _check_others(validator: Any, subschema: Any, instance: dict[str, Any], parts: list[Schema]) -> Errors:
    """Check the fields that none of `parts` declares."""
    others = [name for name in instance if not patterns.declares(parts, name)]
    if others and subschema is False:
        yield ValidationError("has fields that are not accepted")
        return
    for name in others:
        yield from validator.descend(instance[name], subschema, path=name)


def _multiple_of(validator: Any, step: float, instance: Any, schema: Schema) -> Errors:
    """Divide the numbers as they were written. In binary, 19.99 is no multiple of 0.01."""
    if type(instance) not in (int, float):
        return
    steps = Fraction(repr(instance)) / Fraction(repr(step))
    slack: Fraction | int = 0
    if isinstance(instance, float) or isinstance(step, float):
        # A float's last digit may be off, as in 0.1 + 0.2, but that never counts for a real part of a step.
        slack = min(abs(steps) / 10**15, Fraction(1, 1000))
    if abs(steps - round(steps)) > slack:
        yield ValidationError("is not a multiple")


def _union(validator: Any, options: Any, instance: Any, schema: Schema, *, exactly_one: bool) -> Errors:
    """Check `anyOf` or `oneOf`. The stock ones keep an error for each bad item of a huge list."""
    faults: list[ValidationError] = []
    matches = 0
    for index, option in enumerate(options):
        found = list(islice(validator.descend(instance, option, schema_path=index), MAX_ERRORS))
        faults += found
        if not found:
            matches += 1
        if matches and not exactly_one:
            return
    if matches != 1:
        yield ValidationError(f"matches {matches} alternatives", context=[] if matches else faults)


def _unique_items(validator: Any, wanted: Any, instance: Any, schema: Schema) -> Errors:
    """Compare by hash; the stock keyword compares each pair of objects."""
    if wanted and isinstance(instance, list) and len(set(map(_hashable, instance))) < len(instance):
        yield ValidationError("has repeated items")


def _hashable(value: Any) -> Hashable:
    if isinstance(value, dict):
        return frozenset((key, _hashable(item)) for key, item in value.items())
    if isinstance(value, list):
        return tuple(map(_hashable, value))
    if isinstance(value, int | float) and not isinstance(value, bool):
        # As bytes, since integers can be chosen so that their hashes collide. 1.0 equals 1, and true does not.
        return repr(int(value) if value == int(value) else value).encode()
    return value  # type: ignore[no-any-return]


KEYWORDS: dict[str, Callable[[Any, Any, Any, Any], Errors]] = {
    "pattern": _pattern,
    "patternProperties": _pattern_properties,
    "additionalProperties": _additional_properties,
    "multipleOf": _multiple_of,
    "anyOf": partial(_union, exactly_one=False),
    "oneOf": partial(_union, exactly_one=True),
    "uniqueItems": _unique_items,
}
