"""What a request keeps of its tool: a schema that is safe to store, and a digest of the parameters without wording."""

from collections.abc import Collection
from typing import Any

from toolhost_approvals.store.columns import digest

_SAMPLES = ("default", "examples", "example")
_WORDING = ("description", "title", "examples", "example", "$comment", "deprecated")
_DATA = ("const", "enum", "default", "dependentRequired")
_TABLES = ("properties", "patternProperties", "dependentSchemas", "dependencies", "$defs", "definitions")


def without_samples(schema: dict[str, Any]) -> Any:
    """Drop the defaults and examples, which may be secrets."""
    return _without(_SAMPLES, schema)


def definition_of(schema: dict[str, Any]) -> str:
    """Stand for a tool's parameters. The defaults count, since the approver saw them."""
    return digest(_without(_WORDING, schema))


def definition_of_stored(schema: dict[str, Any]) -> str:
    """Stand for the parameters in a request of format 1, which has its defaults among its arguments instead."""
    return f"stored {definition_of(without_samples(schema))}"


def is_defined_by(definition: str | None, schema: dict[str, Any]) -> bool:
    """Say whether a request was made for these parameters."""
    return definition == definition_of(schema) or definition == definition_of_stored(schema)


def _without(keywords: Collection[str], node: Any) -> Any:
    """A property that has a keyword's name stays."""
    if isinstance(node, list):
        return [_without(keywords, item) for item in node]
    if not isinstance(node, dict):
        return node
    kept: dict[str, Any] = {}
    for keyword, held in node.items():
        if keyword in _TABLES and isinstance(held, dict):
            kept[keyword] = {name: _without(keywords, schema) for name, schema in held.items()}
        elif keyword == "required" and isinstance(held, list):
            kept[keyword] = sorted(held, key=str)
        elif keyword not in keywords:
            kept[keyword] = held if keyword in _DATA else _without(keywords, held)
    return kept
