"""JSON Schemas from Python types, by way of pydantic."""

import copy
import json
import typing
from collections.abc import Iterator, Mapping
from functools import lru_cache
from inspect import Parameter
from typing import Annotated, Any, NotRequired

from pydantic import ConfigDict, Field, PydanticUserError, TypeAdapter
from pydantic.fields import FieldInfo
from pydantic_core import to_jsonable_python
from typing_extensions import TypedDict

from toolhost._base.errors import ToolDefinitionError
from toolhost._base.pydantic_nodes import has_loose_serializer
from toolhost._secrets.finding import looks_random
from toolhost._secrets.names import sounds_secret
from toolhost.schema.document import NUMBER_AS_TEXT, Schema, choices, walk
from toolhost.schema.generators import InputGenerator, OutputGenerator, Unreadable

# On a union, or after a validator, pydantic leaves these under its own names.
_BOUNDS = {
    "ge": "minimum",
    "le": "maximum",
    "gt": "exclusiveMinimum",
    "lt": "exclusiveMaximum",
    "multiple_of": "multipleOf",
}
_KEY_PATTERNS = {"integer": "^[+-]?[0-9]+$", "number": NUMBER_AS_TEXT}
# Python's times, durations and URLs can each be written in a way that their format does not admit.
_FORMATS_ALWAYS_KEPT = ("date", "date-time", "uuid", "ipv4", "password")


def schema_of(adapter: TypeAdapter[Any], left_out: list[str] | None = None) -> Schema:
    """Generate the schema of what a type takes. Objects are closed, since pydantic would drop a misspelt field.

    `left_out` gains the cause for each optional field that the schema can't offer.
    """
    generator = InputGenerator()
    schema = _tidied(generator.generate(adapter.core_schema))
    if left_out is not None:
        left_out += generator.left_out
    for node in walk(schema):
        if "properties" in node:
            node.setdefault("additionalProperties", False)
        for name, field in node.get("properties", {}).items():
            if _has_secret_default(name, field):
                del field["default"]  # Python still applies it.
        if isinstance(node.get("propertyNames"), dict):
            node["propertyNames"] = _as_text(node["propertyNames"], schema)
        if "discriminator" in node and "oneOf" in node:
            tag = node["discriminator"]["propertyName"]
            node["oneOf"] = [_with_required_tag(branch, tag, schema) for branch in node["oneOf"]]
    return schema


def _has_secret_default(name: str, field: Any) -> bool:
    """Tell a key, as in `api_key: str = os.environ["KEY"]`, from a default that a model should know."""
    default = field.get("default") if isinstance(field, dict) else None
    if not isinstance(default, str) or not default or choices(field) or "$ref" in field:
        return False
    if any(node.get("writeOnly") for node in walk(field)):
        return True
    return sounds_secret(name, default, frozenset()) and looks_random(default)


def _as_text(keys: Schema, root: Schema) -> Schema:
    """Describe a dict's keys as they stand in JSON, where each is text."""
    target = _definition(keys, root)
    kind = target.get("type")
    if kind == "boolean":
        return {"enum": ["true", "false"]}
    if kind in ("integer", "number"):
        names = [str(choice) for choice in choices(target)]
        return {"enum": names} if names else {"pattern": _KEY_PATTERNS[kind]}
    return keys


def _with_required_tag(branch: Schema, tag: str, root: Schema) -> Schema:
    """A tagged union needs the tag, even where the branch has a default for it."""
    target = _definition(branch, root)
    if "properties" not in target or tag in target.get("required", ()):
        return branch
    return {"allOf": [branch, {"required": [tag]}]}


def result_schema(hint: Any) -> Schema:
    """Generate the schema of a return type, or `{}`. Many tools share a class, so a class's is made once."""
    return copy.deepcopy(_class_schema(hint)) if isinstance(hint, type) else _serialized(hint)


def _serialized(hint: Any) -> Schema:
    adapter: TypeAdapter[Any] = TypeAdapter(hint)
    if has_loose_serializer(adapter.core_schema):
        return {}
    schema = _tidied(adapter.json_schema(mode="serialization", schema_generator=OutputGenerator))
    for node in walk(schema):
        if node.get("format") not in _FORMATS_ALWAYS_KEPT:
            node.pop("format", None)
        node.pop("propertyNames", None)  # It may name numbers, which are sent as text.
        if node.get("additionalProperties") is False:  # A subclass is sent with its own fields too.
            del node["additionalProperties"]
    return schema


_class_schema = lru_cache(maxsize=128)(_serialized)


def _tidied(schema: Schema) -> Schema:
    if "$ref" in schema:  # A model refers to itself, and the root must still be an object.
        schema = {**_definition(schema, schema), "$defs": schema["$defs"]}
    for node in walk(schema):
        node.pop("title", None)
        if "default" in node and not _is_json(node["default"]):
            del node["default"]  # It is infinity or the like, and Python still applies it.
        for name, keyword in _BOUNDS.items():
            bound = node.pop(name, None)
            if type(bound) in (int, float) and _is_json(bound):
                node.setdefault(keyword, bound)
    schema.pop("description", None)
    return schema


def _definition(node: Schema, root: Schema) -> Schema:
    definition: Schema = root.get("$defs", {}).get(node.get("$ref", "").rpartition("/")[2], node)
    return definition


def _is_json(value: Any) -> bool:
    try:
        json.dumps(value, allow_nan=False)
    except (TypeError, ValueError):
        return False
    return True


def parameters_adapter(
    parameters: Mapping[str, Parameter], extra_hint: Any = Any, *, declares_schema: bool
) -> TypeAdapter[Any]:
    """Build what turns JSON arguments into keyword arguments. It is a TypedDict, since a model reserves some names."""
    fields = {name: _field(parameter, declares_schema) for name, parameter in parameters.items()}
    extra = {} if extra_hint is Any else {"extra_items": extra_hint}
    arguments = TypedDict("Arguments", fields, **extra)  # type: ignore[misc]
    is_closed = declares_schema and not extra
    arguments.__pydantic_config__ = ConfigDict(extra="forbid" if is_closed else "allow")  # type: ignore[attr-defined]
    return TypeAdapter(arguments)


def _field(parameter: Parameter, declares_schema: bool) -> Any:
    hint, default = parameter.annotation, parameter.default
    if isinstance(default, FieldInfo):
        return Annotated[hint, default]
    if default is Parameter.empty:
        return hint
    if declares_schema:
        # The default is shown in the schema, but the function applies it: its own object, not a copy.
        return NotRequired[Annotated[hint, Field(json_schema_extra=_shown_default(default))]]
    return NotRequired[typing.Optional[hint] if default is None else hint]  # noqa: UP045


def _shown_default(default: Any) -> Schema:
    if hasattr(default, "get_secret_value") or isinstance(default, Iterator):
        return {}
    try:
        shown = to_jsonable_python(default)
    except ValueError:
        return {}
    # A set's order differs from process to process, and a tool's definition must not.
    return {"default": sorted(shown, key=repr) if isinstance(default, set | frozenset) else shown}


def has_schema(hint: Any) -> bool:
    """Say whether a type has a JSON form."""
    try:
        schema_of(TypeAdapter(hint))
    except (PydanticUserError, NameError):
        return False
    return True


def blame(parameters: Mapping[str, Parameter], error: Exception) -> ToolDefinitionError:
    """Find the parameter whose type pydantic could not handle."""
    for name, parameter in parameters.items():
        try:
            schema_of(parameters_adapter({name: parameter}, declares_schema=True))
        except (PydanticUserError, NameError) as own_error:
            return ToolDefinitionError(f"parameter {name} {_fault(parameter.annotation, own_error)}")
    return ToolDefinitionError(f"no schema can be made for it: {str(error).splitlines()[0]}")


def _fault(hint: Any, error: Exception) -> str:
    is_unknown = getattr(error, "code", None) in ("schema-for-unknown-type", "invalid-for-json-schema")
    if isinstance(error, Unreadable) or not is_unknown:
        return f"has an unusable type ({hint}): {str(error).splitlines()[0]}"
    return (
        f"has a type with no JSON form ({hint}); "
        "use a JSON type or a pydantic model, or Inject[...] if the host supplies it"
    )
