"""A quick yes from jsonschema-rs. It never refuses: whatever it does not accept goes on to jsonschema.

Nothing can interrupt it, so it is given only small schemas that do not refer to themselves. It calls back for patterns
and formats, since its own differ from ours.
"""

from collections.abc import Callable, Mapping
from functools import cache, partial
from typing import Any

from toolhost._validation.patterns import linear_matcher
from toolhost.schema.document import Document, Schema, choices, map_children

Check = Callable[[Any], bool]
Shortcuts = Callable[[Any], Check | None]  # It gives the shortcut of a subschema, where that has one.

_RULES = {
    *("type", "enum", "const", "minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "minLength", "maxLength"),
    *("items", "prefixItems", "minItems", "maxItems", "anyOf", "oneOf", "allOf", "not"),
    *("properties", "required", "additionalProperties", "minProperties", "maxProperties"),
}
_NOTES = {"description", "title", "default", "examples", "deprecated", "readOnly", "writeOnly", "discriminator"}
_KNOWN = _RULES | _NOTES | {"$defs", "$comment", "$ref", "pattern", "format", "multipleOf"}
_MAX_NODES = 300  # This also ends a schema that refers to itself.
# The library's `multipleOf` divides a huge float by its binary value, not as it was written, and a tiny one slowly.
_EVERYDAY_NUMBER = {"minimum": -1e15, "maximum": 1e15, "anyOf": [{"minimum": 1e-15}, {"maximum": -1e-15}, {"const": 0}]}


def compile_shortcut(document: Document, formats: Mapping[str, Check], part: Any) -> Check | None:
    """Compile a check of a `part` of the document. None if that is large, invalid, or has any other keyword."""
    from jsonschema_rs import Draft202012Validator

    callbacks: dict[str, Check] = {}
    keywords: set[str] = set()
    nodes = 0

    def inlined(node: Any) -> Any:
        nonlocal nodes
        if isinstance(node, bool):
            return node
        if not isinstance(node, dict) or not node.keys() <= _KNOWN:
            raise ValueError("the schema has another keyword")
        if node.get("format") == "regex":
            raise ValueError("compiling a caller's pattern needs a deadline")
        keywords.update(node)
        nodes += 1 + sum(type(choice) is not str for choice in choices(node))  # Strings are found by their hash.
        if nodes > _MAX_NODES:
            raise ValueError("the schema is too large")
        parts = [map_children({key: rule for key, rule in node.items() if key in _RULES}, inlined)]
        if "$ref" in node:
            parts.append(inlined(document.target(node)))
        if "multipleOf" in node:
            parts += [_EVERYDAY_NUMBER, {"multipleOf": node["multipleOf"]}]
        if "pattern" in node:
            parts.append(calling(f"pattern {node['pattern']}", linear_matcher(node["pattern"])))
        if node.get("format") in formats:
            parts.append(calling(f"format {node['format']}", formats[node["format"]]))
        return {"allOf": parts} if len(parts) > 1 else parts[0]

    def calling(name: str, check: Check | None) -> Schema:
        if check is None:
            raise ValueError("the pattern needs a deadline")
        callbacks[name] = check
        return {"format": name}

    try:
        validator = Draft202012Validator(inlined(part), formats=callbacks, validate_formats=True, offline=True)
    except (AttributeError, TypeError, ValueError, RecursionError):  # jsonschema will say what is wrong, if anything.
        return None
    # Here `multipleOf` refuses some numbers that ours takes, and these keywords could turn that no into a yes.
    if "multipleOf" in keywords and not keywords.isdisjoint({"not", "oneOf"}):
        return None
    return partial(_says_yes, validator)


def is_surely_schema(schema: Schema) -> bool:
    """Say yes only if `schema` is a valid one of 2020-12."""
    return _says_yes(_meta_validator(), schema)


@cache
def _meta_validator() -> Any:
    from jsonschema_rs import Draft202012Validator

    meta_schema = {"$ref": "https://json-schema.org/draft/2020-12/schema"}  # The library has its own copy.
    return Draft202012Validator(meta_schema, validate_formats=False, offline=True)


def _says_yes(validator: Any, value: Any) -> bool:
    try:
        return validator.is_valid(value) is True
    except ValueError:  # A schema's own text may have a lone surrogate.
        return False
