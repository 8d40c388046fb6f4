"""What a request keeps of its tool: a schema that is safe to store, and a digest of the parameters without wording."""

from collections.abc import Collection

from toolhost.schema import Schema, rewritten
from toolhost_approvals.store.columns import digest

_SAMPLES = ("default", "examples", "example")
_WORDING = ("description", "title", "examples", "example", "$comment", "deprecated")


def without_samples(schema: Schema) -> Schema:
    """Drop the defaults and examples, which may be secrets."""
    return _without(_SAMPLES, schema)


def definition_of(schema: Schema) -> str:
    """Stand for a tool's parameters. The defaults count, since the approver saw them."""
    return digest(_without(_WORDING, schema))


def definition_of_stored(schema: Schema) -> str:
    """Stand for the parameters in a request of format 1, which has its defaults among its arguments instead."""
    return f"stored {definition_of(without_samples(schema))}"


def is_defined_by(definition: str | None, schema: Schema) -> bool:
    """Say whether a request was made for these parameters."""
    return definition == definition_of(schema) or definition == definition_of_stored(schema)


def _without(keywords: Collection[str], schema: Schema) -> Schema:
    def trimmed(node: Schema) -> Schema:
        if isinstance(node.get("required"), list):
            node["required"] = sorted(node["required"], key=str)
        return {keyword: held for keyword, held in node.items() if keyword not in keywords}

    return rewritten(schema, trimmed)
