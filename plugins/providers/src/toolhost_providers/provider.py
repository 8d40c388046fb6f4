"""What the providers' formats have in common."""

import json
from typing import Any, ClassVar, NamedTuple
from weakref import WeakKeyDictionary

from toolhost import Parameters, Result, Tool, ToolDefinitionError
from toolhost.formats import Format, ToolCall
from toolhost.schema import Schema
from toolhost_providers.schemas.dialects import Dialect
from toolhost_providers.schemas.translate import Translation

Json = dict[str, Any]
AnyTool = Tool[..., Any]
Answered = list[tuple[ToolCall, Result]]
_ARGUMENTS_AS_TEXT = {"type": "string", "description": "That tool's arguments: a JSON object, written as text."}


class Fitted(NamedTuple):
    """A tool's description and schema, as a provider takes them."""

    description: str
    schema: Schema


class Provider(Format):
    """A format whose server takes only a part of JSON Schema, and may take a smaller part in strict mode."""

    dialect: ClassVar[Dialect]
    strict_dialect: ClassVar[Dialect | None] = None

    def __init__(self, name: str) -> None:
        super().__init__(name)
        # Programs list their tools for every request. A schema is kept as text, so that each gets a copy to edit.
        self._known: WeakKeyDictionary[AnyTool, dict[tuple[str, bool], tuple[str, str]]] = WeakKeyDictionary()

    def translate(self, tool: AnyTool, strict: bool) -> Fitted:
        """Fit one tool's schema to the provider, or raise `ToolDefinitionError` with the cause."""
        known, key = self._known.setdefault(tool, {}), (tool.description, strict)
        if key in known:
            description, text = known[key]
            return Fitted(description, json.loads(text))
        fitted = self._translation(tool, strict)
        known[key] = fitted.description, json.dumps(fitted.schema)
        return Fitted(fitted.description, fitted.schema)

    def _translation(self, tool: AnyTool, strict: bool) -> Translation:
        dialect = (strict and self.strict_dialect) or self.dialect
        needs_named_keys = dialect.strict or not dialect.free_objects
        parameters = Parameters(_with_arguments_as_text(tool.schema) if tool.forwards and needs_named_keys else tool)
        fitted = Translation(tool.description, parameters, dialect)
        if fitted.narrowed:
            raise ToolDefinitionError(fitted.narrowed[0])
        return fitted

    def error_text(self, data: Any) -> str:
        """Give the server's error, which every provider puts under `error`."""
        return error_text(data)


def _with_arguments_as_text(forwarder: Schema) -> Schema:
    return {**forwarder, "properties": {**forwarder["properties"], "arguments": _ARGUMENTS_AS_TEXT}}


def error_text(holder: Any) -> str:
    """Read what a server put under `error`, which is a sentence or an object that has one."""
    error = as_object(holder).get("error") or ""
    return str(as_object(error).get("message") or error)


def count(usage: Any, *keys: str) -> int:
    """Add up token counts, any of which a server may have left out."""
    values = (as_object(usage).get(key) for key in keys)
    return sum(value for value in values if isinstance(value, int))


def as_object(value: Any) -> Json:
    """Give `value` if it is a JSON object, and otherwise an empty one."""
    return value if isinstance(value, dict) else {}
