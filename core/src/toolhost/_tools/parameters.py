"""A schema of arguments as the gate reads it, for plugins that translate, review or try one without making a call."""

from collections.abc import Mapping
from typing import Any

from toolhost._base.errors import Refusal, ToolDefinitionError, ToolValidationError
from toolhost._base.json_data import json_object
from toolhost._tools.aliases import aliases_of
from toolhost._tools.tool import Tool, as_offered, validator_of
from toolhost._validation.validator import Validator
from toolhost.schema.document import Document, Schema


class Parameters:
    """A schema of named arguments, as the gate reads it. For a tool, that is the schema that models are shown.

    Raises `ToolDefinitionError` if the gate could not enforce it.

    Attributes:
        document: The schema as 2020-12, with its references resolved. Don't change it.
        properties: The subschema of each argument, in whichever branch it is declared.
        required: The names of the arguments that every call must have.
        takes_extra: Whether it provides for arguments that it does not name.
        generated: Whether it was made from Python types, and not written by hand.
    """

    def __init__(self, source: Tool[..., Any] | Schema) -> None:
        if isinstance(source, Tool):
            self._validator = validator_of(as_offered(source))
        else:
            self._validator = _validator_for(source)
        self.document: Document = self._validator.document
        self.properties: Schema = self._validator.properties
        self.required: frozenset[str] = self._validator.required
        self.takes_extra: bool = self._validator.takes_extra
        self.generated: bool = self._validator.generated

    @property
    def aliases(self) -> Mapping[str, str]:
        """A plain name for each field whose own is not plain, such as `filter[id]`. The gate takes either."""
        return aliases_of(self.document)

    def has_usable_default(self, node: Any) -> bool:
        """Say whether a subschema of `document` has a default that it accepts itself."""
        return self._validator.has_usable_default(node)

    def check(self, arguments: Mapping[str, Any]) -> dict[str, Any]:
        """Give the arguments repaired and with their defaults, or raise `ToolValidationError` with each problem."""
        try:
            verdict = self._validator.check(arguments, "all")
        except Refusal as refusal:
            raise ToolValidationError("arguments", refusal.problems) from None
        return self._validator.with_defaults(verdict.data)

    def masked(self, arguments: dict[str, Any]) -> dict[str, Any]:
        """Copy JSON arguments, with a mask for each that is a secret by its name or by the schema."""
        masked: dict[str, Any] = self._validator.secrets(arguments).masked_whole(arguments)
        return masked


def _validator_for(schema: Schema) -> Validator:
    schema = json_object(schema, "a schema", ToolDefinitionError)
    try:
        return Validator(schema)
    except ToolDefinitionError:
        raise
    except Exception as error:  # A schema may be of any shape, and it is respelt before it is checked.
        raise ToolDefinitionError(f"its schema is invalid: {type(error).__name__}: {error}") from error
