"""Where pydantic's JSON Schema of a type differs from what the type takes, or from what is sent for it."""

import re
from collections.abc import Callable
from enum import Flag
from functools import cache, reduce
from operator import or_
from typing import Any

from pydantic import PydanticInvalidForJsonSchema
from pydantic.json_schema import GenerateJsonSchema
from pydantic_core import PydanticOmit, SchemaValidator, to_json

from toolhost.schema.document import NUMBER_AS_TEXT, Schema, choices

_DAY = "[0-9]{4}-(0[1-9]|1[0-2])-(0[1-9]|[12][0-9]|3[01])"
_CLOCK = r"([01][0-9]|2[0-3]):[0-5][0-9](:[0-5][0-9](\.[0-9]+)?)?"
_ZONE = "(Z|[+-]([01][0-9]|2[0-3]):[0-5][0-9])"
_INLINE_FLAGS = {re.IGNORECASE: "i", re.MULTILINE: "m", re.DOTALL: "s", re.VERBOSE: "x", re.ASCII: "a"}
_MAX_LISTED_FLAGS = 255


class Unreadable(PydanticInvalidForJsonSchema):
    """No JSON gives a value of this type. The message has the cause and the fix. A union goes on without it."""


@cache
def _method_names() -> dict[str, str]:
    return {kind: method.__name__ for kind, method in GenerateJsonSchema().build_schema_type_to_method().items()}


class _Generator(GenerateJsonSchema):
    ignored_warning_kinds = {"skipped-choice", "non-serializable-default"}  # noqa: RUF012

    def build_schema_type_to_method(self) -> dict[Any, Any]:
        # pydantic would work out the names again for each schema, which takes a third of the time of a small one.
        return {kind: getattr(self, name) for kind, name in _method_names().items()}

    def field_title_should_be_set(self, schema: Any) -> bool:
        return False

    def sort(self, value: Any, parent_key: str | None = None) -> Any:
        return value

    def enum_schema(self, schema: Any) -> Schema:
        generated = super().enum_schema(schema)
        if not issubclass(schema["cls"], Flag):
            return generated
        # Flags combine, and pydantic lists only the single ones.
        every = reduce(or_, choices(generated))
        if every > _MAX_LISTED_FLAGS:
            return {"type": "integer", "minimum": 0, "maximum": every}
        return {**generated, "enum": [number for number in range(every + 1) if number & every == number]}

    def str_schema(self, schema: Any) -> Schema:
        generated = super().str_schema(schema)
        given = getattr(schema.get("pattern"), "flags", 0)
        flags = "".join(letter for flag, letter in _INLINE_FLAGS.items() if given & flag)
        if flags:
            generated["pattern"] = f"(?{flags}){generated['pattern']}"
        return generated


class InputGenerator(_Generator):
    """Offers what the type takes from JSON. `left_out` has the cause for each optional field that it can't offer."""

    def __init__(self) -> None:
        super().__init__()
        self.left_out: list[str] = []
        self._names: dict[int, str] = {}  # A field's schema does not have its name, so these go by its id.
        self._by_path: set[int] = set()

    # JSON Schema's `time` and `date-time` demand a zone, which these Python types don't.
    def time_schema(self, schema: Any) -> Schema:
        zone = {"naive": "", "aware": _ZONE}.get(schema.get("tz_constraint"), f"{_ZONE}?")
        return {"type": "string", "pattern": f"^{_CLOCK}{zone}$"}

    def datetime_schema(self, schema: Any) -> Schema:
        if schema.get("tz_constraint") == "naive":
            return {"type": "string", "pattern": f"^{_DAY}T{_CLOCK}$"}
        return {"type": "string", "format": "date-time"}

    def decimal_schema(self, schema: Any) -> Schema:
        # By its version, pydantic offers any text here, or refuses an exponent.
        number, _ = super().decimal_schema(schema)["anyOf"]
        pattern = {} if schema.get("allow_inf_nan") else {"pattern": NUMBER_AS_TEXT}
        return {"anyOf": [number, {"type": "string", **pattern}]}

    def literal_schema(self, schema: Any) -> Schema:
        return self._reachable(super().literal_schema(schema), schema)

    def enum_schema(self, schema: Any) -> Schema:
        return self._reachable(super().enum_schema(schema), schema)

    def _reachable(self, generated: Schema, schema: Any) -> Schema:
        """Keep the choices that pydantic can match from JSON. A date or a plain `Enum`'s member equals no string."""
        if not choices(generated):
            return generated
        validator = SchemaValidator(schema)
        reachable = [choice for choice in choices(generated) if _takes(validator, choice)]
        if not reachable:
            raise Unreadable(
                "none of its choices equals a JSON value; use strings, numbers or an enum that extends str"
            )
        return {**generated, "enum": reachable} if "enum" in generated else generated

    def is_subclass_schema(self, schema: Any) -> Schema:
        raise Unreadable("a class can't be sent as JSON; take its name, as a Literal")

    def tagged_union_schema(self, schema: Any) -> Schema:
        generated = super().tagged_union_schema(schema)
        if "discriminator" not in generated:  # A function picks the branch, so a value may fit several.
            generated["anyOf"] = generated.pop("oneOf")
        return generated

    def dict_schema(self, schema: Any) -> Schema:
        generated = super().dict_schema(schema)
        if "patternProperties" in generated:
            generated["additionalProperties"] = False
        keys = self.generate_inner(schema.get("keys_schema", {"type": "any"}))
        if self.resolve_ref_schema(keys).get("type") in ("array", "object"):
            raise Unreadable("a key in JSON is text; take a list of pairs")
        if keys.get("type", "string") != "string":  # `schema_of` words these as text, once it has the definitions.
            generated["propertyNames"] = keys
        return generated

    def field_is_present(self, field: Any) -> bool:
        return field.get("init", True) and super().field_is_present(field)

    def model_schema(self, schema: Any) -> Schema:
        self._note_fields(schema)
        return super().model_schema(schema)

    def dataclass_schema(self, schema: Any) -> Schema:
        self._note_fields(schema)
        return super().dataclass_schema(schema)

    def typed_dict_schema(self, schema: Any) -> Schema:
        self._note_fields(schema)
        return super().typed_dict_schema(schema)

    def _note_fields(self, schema: Any) -> None:
        takes_names = schema.get("config", {}).get("validate_by_name")
        while "schema" in schema:
            schema = schema["schema"]
        fields = schema.get("fields", {})
        named = fields.items() if isinstance(fields, dict) else [(field["name"], field) for field in fields]
        for name, field in named:
            self._names[id(field)] = name
            if not takes_names and _has_only_paths(field.get("validation_alias")):
                self._by_path.add(id(field))

    def model_field_schema(self, schema: Any) -> Schema:
        return self._field(super().model_field_schema, schema)

    def dataclass_field_schema(self, schema: Any) -> Schema:
        return self._field(super().dataclass_field_schema, schema)

    def typed_dict_field_schema(self, schema: Any) -> Schema:
        return self._field(super().typed_dict_field_schema, schema)

    def _field(self, generate: Callable[[Any], Schema], field: Any) -> Schema:
        """Leave out an optional field that no JSON can fill, so that it keeps its default and the tool still works."""
        name = self._names.get(id(field), "")
        try:
            if id(field) in self._by_path:  # The schema would offer its name, whose value is then ignored.
                raise Unreadable(f"field {name} has only an AliasPath, which no schema shows; set validate_by_name")
            return generate(field)
        except Unreadable as error:
            if self.field_is_required(field, total=True) and field["schema"]["type"] != "default":
                raise
            self.left_out.append(f"{name} can't be filled, since {error.message}")
            raise PydanticOmit from None


def _takes(validator: SchemaValidator, value: Any) -> bool:
    try:
        validator.validate_json(to_json(value))
    except ValueError:
        return False
    return True


def _has_only_paths(alias: Any) -> bool:
    if not isinstance(alias, list):
        return False
    paths = alias if isinstance(alias[0], list) else [alias]
    return all(len(path) > 1 for path in paths)


class OutputGenerator(_Generator):
    """Promises only what `encoding` sends. Clients throw away a result that breaks its schema."""

    def float_schema(self, schema: Any) -> Schema:
        generated = super().float_schema(schema)
        if schema.get("allow_inf_nan") is False:
            return generated
        return {"anyOf": [generated, {"enum": ["NaN", "Infinity", "-Infinity"]}]}

    def decimal_schema(self, schema: Any) -> Schema:
        return {"type": "string"}

    def default_schema(self, schema: Any) -> Schema:
        # pydantic does not check a default, so `count: int = None` is sent as null.
        if schema.get("default", ...) is None and schema["schema"]["type"] not in ("nullable", "any"):
            schema = {**schema, "schema": {"type": "nullable", "schema": schema["schema"]}}
        return super().default_schema(schema)

    def datetime_schema(self, schema: Any) -> Schema:
        generated = super().datetime_schema(schema)
        if schema.get("tz_constraint") != "aware":
            generated.pop("format", None)
        return generated

    def tagged_union_schema(self, schema: Any) -> Schema:
        return {"anyOf": super().tagged_union_schema(schema)["oneOf"]}
