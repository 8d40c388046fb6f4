"""A schema in plain words, for error messages, `show`, and providers that drop keywords."""

from typing import Any

from toolhost._base.text import clip
from toolhost._results.encoding import compact_json
from toolhost.schema.document import NUMBER_AS_TEXT, Document, Schema, branches, choices, own_types

_NOUNS = {
    "string": "a string",
    "integer": "an integer",
    "number": "a number",
    "boolean": "true or false",
    "array": "a list",
    "object": "an object",
    "null": "null",
}
_FORMATS = {
    "date": "a real date as YYYY-MM-DD",
    "date-time": "a date and time with a zone, like 2026-01-31T09:30:00Z",
    "time": "a time with a zone, like 09:30:00Z",
    "duration": "an ISO 8601 duration, like P1DT2H",
    "email": "an email address",
    "hostname": "a host name",
    "ipv4": "an IPv4 address",
    "ipv6": "an IPv6 address",
    "uri": "an absolute URI",
    "uuid": "a UUID",
    "regex": "a regular expression",
}
_PATTERNS = {r"\S": "with more than spaces", NUMBER_AS_TEXT: "of digits, with a point before any decimals"}
# Keywords that `describe_limits` can put into words.
WORDED = {
    *("minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "multipleOf", "pattern", "uniqueItems"),
    *("minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"),
}


def describe_value(node: Any, document: Document, depth: int = 0) -> str:
    """Say what `node` admits, such as "an integer from 1 to 20"."""
    if node is False:
        return "left out"
    node = document.merged(node)
    if options := choices(node):
        listed = clip(", ".join(map(compact_json, options)), 300)
        return f"one of {listed}" if len(options) > 1 else listed
    types = own_types(node)
    if not types and branches(node) and depth < 3:
        return " or ".join(dict.fromkeys(describe_value(branch, document, depth + 1) for branch in branches(node)[:8]))
    nouns = [_format_words(node) if name == "string" else _NOUNS[name] for name in types if name != "null"]
    if types == ["null"]:
        return "null"
    words = " ".join([" or ".join(nouns) or "a value", ", ".join(describe_limits(node))]).strip()
    if "array" in types and node.get("items") and isinstance(node["items"], dict) and depth < 3:
        words += f", each item {describe_value(node['items'], document, depth + 1)}"
    if "object" in types and node.get("required"):
        words += f" with {clip(', '.join(node['required']), 100)}"
    return f"{words} or null" if "null" in types else words


def _format_words(node: Schema) -> str:
    """Name the kind of string that `format` asks for."""
    name = node.get("format", "password")
    return "a string" if name == "password" else _FORMATS.get(name, f"a string in {name} format")


def describe_limits(node: Schema) -> list[str]:
    """List the bounds that `node` sets, each as a phrase that can follow a noun."""
    phrases = []
    if "minimum" in node and "maximum" in node:
        phrases.append(f"from {_number(node['minimum'])} to {_number(node['maximum'])}")
    elif "minimum" in node:
        phrases.append(f"of at least {_number(node['minimum'])}")
    elif "maximum" in node:
        phrases.append(f"of at most {_number(node['maximum'])}")
    for keyword, words in [
        ("exclusiveMinimum", "greater than"),
        ("exclusiveMaximum", "less than"),
        ("multipleOf", "divisible by"),
    ]:
        if keyword in node:
            phrases.append(f"{words} {_number(node[keyword])}")
    for suffix, unit in [("Length", "character"), ("Items", "item"), ("Properties", "field")]:
        if size := _size(node.get(f"min{suffix}"), node.get(f"max{suffix}"), unit):
            phrases.append(size)
    if node.get("uniqueItems"):
        phrases.append("with no repeats")
    if "pattern" in node:
        phrases.append(_PATTERNS.get(node["pattern"]) or f"matching /{clip(node['pattern'], 200)}/")
    return phrases


def describe_required(node: Schema) -> str | None:
    """Word a union that only chooses among required fields, such as "city, or lat and lon"."""
    options = branches(node)
    if not options or not all(isinstance(option, dict) and option.get("required") for option in options):
        return None
    sets = dict.fromkeys(" and ".join(option["required"]) for option in options)
    return ", or ".join(sets) + (" (only one of these)" if "oneOf" in node else "")


def _size(minimum: int | None, maximum: int | None, unit: str) -> str | None:
    if maximum is None:
        return f"of at least {_count(minimum, unit)}" if minimum else None
    if minimum == maximum:
        return f"of {_count(maximum, unit)}"
    return f"of {minimum} to {_count(maximum, unit)}" if minimum else f"of at most {_count(maximum, unit)}"


def _count(number: int, unit: str) -> str:
    return f"1 {unit}" if number == 1 else f"{number} {unit}s"


def _number(value: float) -> str:
    return str(int(value)) if abs(value) < 1e15 and value == int(value) else str(value)
