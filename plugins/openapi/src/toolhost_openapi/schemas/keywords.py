"""The keywords that judge a single value, as documents really write them, made valid JSON Schema."""

import json
import math
import re
from contextlib import suppress
from functools import lru_cache
from typing import Any

from toolhost import Parameters, ToolDefinitionError, ToolValidationError
from toolhost_openapi.reading.document import Json, as_dict, as_list, as_text, is_true
from toolhost_openapi.reading.media_types import is_binary_type

_TYPES = {
    **{name: name for name in ("string", "integer", "number", "boolean", "array", "object", "null")},
    **{"file": "string", "int": "integer", "long": "integer", "float": "number", "double": "number", "bool": "boolean"},
}
_LOWER = ("minimum", "exclusiveMinimum", "minLength", "minItems", "minProperties")
_UPPER = ("maximum", "exclusiveMaximum", "maxLength", "maxItems", "maxProperties")
_OF_NUMBERS = ("minimum", "exclusiveMinimum", "maximum", "exclusiveMaximum", "multipleOf")
_APPLY_TO = {
    "string": ("minLength", "maxLength", "pattern", "format"),
    "number": _OF_NUMBERS,
    "array": ("minItems", "maxItems", "uniqueItems"),
    "object": ("minProperties", "maxProperties"),
}
_DAY = "^[0-9]{4}-[01][0-9]-[0-3][0-9]"
VALUE_KEYWORDS = frozenset(
    {"type", "enum", "const", "nullable", "x-nullable", "contentEncoding", "contentMediaType"}
).union(*_APPLY_TO.values())


def value_rules(parts: list[Json]) -> Json:
    """Join what `parts` say of one value. Where they contradict each other, the later one wins."""
    rules: Json = {}
    for part in parts:
        for key, value in _own_rules(part).items():
            rules[key] = _joined(key, rules[key], value) if key in rules else value
    types = rules.get("type", [])
    if "enum" in rules and "object" not in types and "array" not in types:
        choices = [_as_type(choice, types) for choice in rules["enum"]]
        rules["enum"] = list({json.dumps(choice): choice for choice in choices}.values())
    for kind, keywords in _APPLY_TO.items():
        if types and kind not in types and not (kind == "number" and "integer" in types):
            rules = {key: value for key, value in rules.items() if key not in keywords}
    if any(is_true(part.get("nullable", part.get("x-nullable"))) for part in parts):
        for key, null in (("type", "null"), ("enum", None)):
            if key in rules and null not in rules[key]:
                rules[key] = [*rules[key], null]
    if len(rules.get("type", ())) == 1:
        [rules["type"]] = rules["type"]
    return rules


def notes(parts: list[Json]) -> Json:
    """Collect what `parts` tell a reader. That includes a pattern which can't be enforced."""
    found: Json = {}
    hints = []
    for part in parts:
        if description := as_text(part.get("description")):
            found["description"] = description
        if part.get("default") is not None and _is_json(part["default"]):
            found["default"] = part["default"]
        found |= {key: True for key in ("deprecated", "writeOnly") if is_true(part.get(key))}
        if (pattern := part.get("pattern")) and isinstance(pattern, str) and not _is_usable(pattern):
            hints.append(f"It should match {pattern}.")
        if titled := [choice for choice in constants(part) if as_text(choice.get("title"))]:
            hints.append("; ".join(f"{json.dumps(choice['const'])}: {choice['title']}" for choice in titled) + ".")
    return with_hint(found, " ".join(hints[-1:]))


def with_hint(schema: Json, hint: str) -> Json:
    """Add a sentence to a schema's description."""
    return {**schema, "description": f"{schema.get('description', '')} {hint}".strip()} if hint else schema


def types_of(schema: Json) -> list[str]:
    """List the types that a converted schema names."""
    return [schema["type"]] if isinstance(schema.get("type"), str) else schema.get("type", [])


def broken_by(text: str, schema: Json) -> list[str]:
    """Ask the gate which of a schema's `format` and `pattern` would refuse a text."""
    broken = []
    for key in ("format", "pattern"):
        try:
            if isinstance(schema.get(key), str):
                _with_rule(key, schema[key]).check({"text": text})
        except ToolValidationError:
            broken.append(key)
        except ToolDefinitionError:  # Such a pattern is not enforced.
            continue
    return broken


def spelt_like(schema: Json, example: str) -> Json:
    """Put an example in the place of a format or pattern that would refuse it. Of a date, the day is still enforced."""
    broken = broken_by(example, schema)
    loose = {key: value for key, value in schema.items() if key not in broken}
    if "format" in broken and schema["format"] in ("date", "date-time") and re.match(_DAY, example):
        loose.setdefault("pattern", _DAY)
    return loose | {"examples": [example]}


def constants(part: Json) -> list[Json]:
    """Give the alternatives of a union that is only an `enum` with titles."""
    branches = as_list(part.get("oneOf") or part.get("anyOf"))
    return branches if all("const" in as_dict(branch) for branch in branches) else []


def _own_rules(part: Json) -> Json:
    rules: Json = {}
    written = part["type"] if isinstance(part.get("type"), list) else [part.get("type", "")]
    names = ["null" if name is None else as_text(name).lower() for name in written]
    if "type" in part and part["type"] is not None and names and all(name in _TYPES for name in names):
        rules["type"] = list(dict.fromkeys(_TYPES[name] for name in names))
    choices = [part["const"]] if "const" in part else as_list(part.get("enum"))
    choices = choices or [branch["const"] for branch in constants(part)]
    if choices and _is_json(choices):
        rules["enum"] = choices
    rules |= _bounds(part)
    if is_true(part.get("uniqueItems")):
        rules["uniqueItems"] = True
    if (pattern := part.get("pattern")) and isinstance(pattern, str) and _is_usable(pattern):
        rules["pattern"] = pattern
    if format := "binary" if "file" in names else _format(part):
        rules["format"] = format
    if media_type := as_text(part.get("contentMediaType")):
        rules["contentMediaType"] = media_type
    return rules


def _format(part: Json) -> str:
    """OpenAPI 3.1 has other words for `binary` and `byte`."""
    if part.get("contentEncoding") in ("base64", "base64url"):
        return "byte"
    if part.get("contentEncoding") == "binary" or is_binary_type(as_text(part.get("contentMediaType"))):
        return "binary"
    return as_text(part.get("format"))


def _bounds(part: Json) -> Json:
    bounds = {}
    for key in (*_LOWER, *_UPPER, "multipleOf"):
        number = _number(part[key]) if key in part else None
        if number is None or (key == "multipleOf" and number <= 0):
            continue
        if key in _OF_NUMBERS:
            bounds[key] = number
        elif number >= 0:
            bounds[key] = int(number)
    for exclusive, inclusive in (("exclusiveMinimum", "minimum"), ("exclusiveMaximum", "maximum")):
        if part.get(exclusive) is True and inclusive in bounds:
            bounds[exclusive] = bounds.pop(inclusive)
    return bounds


def _number(value: Any) -> float | None:
    number = _as_type(value, ["number"])
    return number if type(number) is int or (type(number) is float and math.isfinite(number)) else None


def _joined(key: str, earlier: Any, later: Any) -> Any:
    if key in _LOWER:
        return max(earlier, later)
    if key in _UPPER:
        return min(earlier, later)
    if key == "type" and "integer" in earlier and "number" in later:
        later = [*later, "integer"]
    if key in ("type", "enum"):
        return [each for each in later if each in earlier] or later
    return later


def _as_type(value: Any, types: list[str]) -> Any:
    """Mend a choice that lost or gained its quotes, as in `type: string, enum: [1, 2]`."""
    if types and set(types) <= {"string", "null"} and isinstance(value, bool | int | float):
        return json.dumps(value)
    if types and "string" not in types and isinstance(value, str):
        with suppress(ValueError):
            return decoded if _is_json(decoded := json.loads(value)) else value
    return value


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except ValueError:
        return False
    return True


@lru_cache(maxsize=256)
def _with_rule(keyword: str, rule: str) -> Parameters:
    return Parameters({"type": "object", "properties": {"text": {"type": "string", keyword: rule}}})


@lru_cache(maxsize=4096)
def _is_usable(pattern: str) -> bool:
    """Ask the gate whether it can compile a pattern. One that is written as `/^a$/i` would compile, and never match."""
    if re.fullmatch(r"/(\^.*/[a-z]*|.*(\$/[a-z]*|[]+*})]/[gimsu]*))", pattern):
        return False
    try:
        _with_rule("pattern", pattern)
    except ToolDefinitionError:
        return False
    return True
