"""The keywords that replace jsonschema's own, where those are inexact or input could make them slow."""

from collections.abc import Callable, Hashable, Iterable, Iterator
from fractions import Fraction
from functools import partial
from itertools import islice
from typing import Any

from jsonschema import Draft202012Validator, ValidationError

from toolhost._validation import patterns
from toolhost._validation.shortcut import Shortcuts
from toolhost.schema.document import Document, Schema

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


def items(shortcuts: Shortcuts, validator: Any, subschema: Any, instance: Any, schema: Schema) -> Errors:
    """Check only the items that a shortcut does not accept, so that one fault in a long list is soon found."""
    accepts = shortcuts(subschema) if isinstance(instance, list) and subschema else None
    if accepts is None:
        yield from Draft202012Validator.VALIDATORS["items"](validator, subschema, instance, schema)
        return
    for index in range(len(schema.get("prefixItems", ())), len(instance)):
        if not accepts(instance[index]):
            yield from validator.descend(instance[index], subschema, path=index)


def additional_properties(
    shortcuts: Shortcuts, validator: Any, subschema: Any, instance: Any, schema: Schema
) -> Errors:
    """Check the fields that `schema` does not declare, and that a shortcut does not accept."""
    if isinstance(instance, dict):
        others = [name for name in instance if not _is_declared(name, schema)]
        if others and (accepts := shortcuts(subschema)):
            others = [name for name in others if not accepts(instance[name])]
        yield from _check_others(validator, subschema, instance, others)


def unevaluated_properties(document: Document, validator: Any, subschema: Any, instance: Any, schema: Schema) -> Errors:
    """Check the fields that no other part of `schema` provides for."""
    if not isinstance(instance, dict):
        return
    parts = list(_applied(document, validator, instance, schema))
    if "additionalProperties" in schema:
        return
    if any("additionalProperties" in part or "unevaluatedProperties" in part for part in parts[1:]):
        return
    others = [name for name in instance if not any(_is_declared(name, part) for part in parts)]
    yield from _check_others(validator, subschema, instance, others)


def _applied(document: Document, validator: Any, instance: dict[str, Any], schema: Schema) -> Iterator[Schema]:
    """Yield `schema`, and then each subschema that applies to this same object."""

    def accepts(part: Any) -> bool:
        errors = validator.descend(instance, part, resolver=document.resolvers.get(id(part)))
        return next(errors, None) is None

    seen: set[int] = set()
    pending: list[Any] = [schema]
    while pending:
        node = pending.pop()
        if not isinstance(node, dict) or id(node) in seen:
            continue
        seen.add(id(node))
        yield node
        pending += [document.target(node), *node.get("allOf", ())]
        pending += filter(accepts, [*node.get("anyOf", ()), *node.get("oneOf", ())])
        pending += [part for name, part in node.get("dependentSchemas", {}).items() if name in instance]
        if "if" in node:
            pending += [node["if"], node.get("then")] if accepts(node["if"]) else [node.get("else")]


def _is_declared(name: str, schema: Schema) -> bool:
    if name in schema.get("properties", ()):
        return True
    return any(patterns.search(pattern, name) for pattern in schema.get("patternProperties", ()))


def _check_others(validator: Any, subschema: Any, instance: dict[str, Any], names: Iterable[str]) -> Errors:
    for name in names:
        if subschema is False:
            yield ValidationError("has fields that are not accepted")
            return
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
    "multipleOf": _multiple_of,
    "anyOf": partial(_union, exactly_one=False),
    "oneOf": partial(_union, exactly_one=True),
    "uniqueItems": _unique_items,
}
