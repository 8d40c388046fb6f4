"""A model's serializer, changed to write bytes as base64. pydantic takes them for UTF-8 text, and fails on the rest.

The model itself is left as it is, so its own serializers and computed fields still get the real bytes.
"""

from collections import deque
from collections.abc import Callable, Iterator
from dataclasses import is_dataclass
from functools import lru_cache, partial
from typing import Any

from pydantic_core import SchemaSerializer, core_schema, to_jsonable_python

from toolhost._base.pydantic_nodes import DATA_KEYS, outermost_class
from toolhost._results.fields import held_by, is_model

_DATA_KEYS = set(DATA_KEYS) - {"definitions"}


class Deferred:
    """A model in an untyped field. pydantic doesn't know this wrapper, and so leaves it to the fallback."""

    def __init__(self, value: Any) -> None:
        self.value = value


@lru_cache(maxsize=1024)
def base64_serializer(kind: Any) -> SchemaSerializer:
    """Make the serializer for a model or a pydantic dataclass. One that sets `ser_json_bytes` keeps its choice."""
    config = getattr(kind, "model_config", None) or getattr(kind, "__pydantic_config__", {})
    settings: Any = {key: value for key, value in config.items() if key.startswith("ser_json_")}
    schema = dict(kind.__pydantic_core_schema__)
    return SchemaSerializer(_changed(schema, settings, schema.get("definitions", [])), settings)


def _changed(part: Any, config: dict[str, Any], definitions: list[Any]) -> Any:
    """Copy a part of a core schema. `config` is that of the model which it belongs to."""
    if isinstance(part, list | tuple):
        return type(part)(_changed(item, config, definitions) for item in part)
    if not isinstance(part, dict):
        return part
    kind = part.get("type")
    if not isinstance(kind, str):  # It maps names to fields, or tags to choices.
        return {key: _changed(item, config, definitions) for key, item in part.items()}
    config = part.get("config", config)
    # What a field's own serializer returns, as that of `Base64Bytes` does, is already in the form that it wants.
    kept = _DATA_KEYS | {"return_schema"} if kind.startswith("function") else _DATA_KEYS
    if kind == "union":  # No value is of a look-alike exactly, so a base class would take its subclass's values.
        part = part | {"choices": sorted(part["choices"], key=partial(_ancestors, definitions), reverse=True)}
    node = {key: item if key in kept else _changed(item, config, definitions) for key, item in part.items()}
    mode, written_as = config.get("ser_json_bytes", "base64"), part.get("serialization", part)["type"]
    if written_as == "any":
        write = partial(_untyped, mode)
        node["serialization"] = core_schema.plain_serializer_function_ser_schema(write, when_used="json")
    elif written_as == "bytes":
        wrap = partial(_typed, mode)
        node["serialization"] = core_schema.wrap_serializer_function_ser_schema(wrap, when_used="json")
    if kind == "model-fields" and config.get("extra_fields_behavior") == "allow":
        node.setdefault("extras_schema", _changed(core_schema.any_schema(), config, definitions))
    if kind in ("model", "dataclass"):
        node["cls"] = _look_alike(node["cls"])
    return node


def _ancestors(definitions: list[Any], choice: Any) -> int:
    return len(outermost_class({"type": "definitions", "schema": choice, "definitions": definitions}).__mro__)


def _typed(mode: Any, value: Any, write_other: Callable[[Any], Any]) -> Any:
    """In a union, a field of bytes is offered the other members' values too."""
    return _untyped(mode, value) if isinstance(value, bytes | bytearray) else write_other(value)


def _untyped(mode: Any, value: Any) -> Any:
    if isinstance(value, bytes | bytearray):
        return to_jsonable_python(value, bytes_mode=mode)
    if is_model(type(value)):
        return Deferred(value)
    if is_dataclass(value):
        return _untyped(mode, held_by(value))
    if isinstance(value, Iterator):  # It is drawn later, since pydantic would reword an error raised here.
        return (_untyped(mode, item) for item in value)
    if isinstance(value, dict):
        return {_untyped(mode, key) if type(key) is bytes else key: _untyped(mode, item) for key, item in value.items()}
    if isinstance(value, list | tuple | set | frozenset | deque):
        return [_untyped(mode, item) for item in value]
    return value


def _look_alike(kind: type) -> type:
    """Make a class with the same instances. Given the real one, pydantic would reuse its finished serializer."""

    class Matching(type):
        def __instancecheck__(cls, value: object) -> bool:
            return isinstance(value, kind)

    return Matching(kind.__name__, (), {})
