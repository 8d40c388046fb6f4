"""Trying a value that is no call's arguments, such as a result, on a schema."""

from typing import Any

from toolhost._validation.budget import time_budget
from toolhost._validation.shortcut import Check, compile_shortcut
from toolhost.schema.dialects import document_of
from toolhost.schema.document import Schema


def schema_check(schema: Schema) -> Check:
    """Give a function that says whether JSON data fits a schema as it is. Nothing is repaired, and no format checked.

    This or that function raises if the schema can't be applied, or takes too long.
    """
    document = document_of(schema)
    shortcut, engine = compile_shortcut(document, {}, document.root), None

    def fits(value: Any) -> bool:
        nonlocal engine
        if shortcut and shortcut(value):
            return True
        from toolhost._validation.engine import Engine  # It imports jsonschema.

        engine = engine or Engine(document, {})
        with time_budget():
            return not engine.errors(value, most=1)

    return fits
