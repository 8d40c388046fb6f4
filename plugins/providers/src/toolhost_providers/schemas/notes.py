"""Sentences for a description, which say the rules that a provider would drop or refuse."""

from toolhost.plumbing import clip, compact_json
from toolhost.schema import Document, Schema, describe_limits, describe_value

# These rules have no short wording, so their JSON is quoted.
QUOTED = {
    *("not", "if", "then", "else", "contains", "minContains", "maxContains", "anyOf", "oneOf", "enum", "const"),
    *("patternProperties", "propertyNames", "dependentSchemas", "unevaluatedItems"),
}


def notes_on(lost: Schema, document: Document) -> list[str]:
    """Word the keywords that were taken out of a schema."""
    notes = [lost.get("title", "")]
    if "format" in lost:
        text = {"type": "string", "format": lost["format"]}
        notes.append(f"Give {describe_value(text, document)}.")
    if phrases := describe_limits(lost):
        verb = "have" if phrases[0].startswith("with ") else "be"
        demand = ", ".join(phrase.removeprefix("of ") for phrase in phrases).removeprefix("with ")
        notes.append(f"Must {verb} {demand}.")
    values = lost.get("additionalProperties")
    if values and isinstance(values, dict):
        notes.append(f"Any keys; each value is {describe_value(values, document)}.")
    for name, others in lost.get("dependentRequired", {}).items():
        notes.append(f"With {name}, also give {', '.join(others)}.")
    if rules := {key: value for key, value in lost.items() if key in QUOTED}:
        notes.append(f"Must also meet {clip(compact_json(rules), 300)}.")
    # `examples` are not worded: a small model copies one in place of the user's value, and the gate can't tell.
    if "default" in lost:
        notes.append(f"Default: {clip(compact_json(lost['default']), 60)}.")
    return notes


def with_notes(description: str, notes: list[str]) -> str:
    """Add sentences to a description."""
    notes = [note for note in notes if note]
    if notes and description and description[-1] not in ".!?":
        description += "."
    return " ".join([description, *notes]).strip()
