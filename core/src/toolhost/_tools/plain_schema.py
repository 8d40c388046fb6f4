"""The quick way to a schema: most parameters have one of a few plain hints, and pydantic describes each only once."""

import math
from types import NoneType, UnionType
from typing import Any, Literal, Union, get_args, get_origin

from toolhost._base.json_data import copied
from toolhost._secrets.names import sounds_secret
from toolhost._tools.signature import EMPTY, Signature
from toolhost.schema.document import Schema

_PLAIN = (str, int, float, bool, NoneType, Any)
_HOLDERS = (list, dict, Union, UnionType)
_MAX_KNOWN = 1024
# These go by a hint's text, since `int | str` equals `str | int`, whose schema has another order.
_known: dict[str, Schema] = {}


def plain_schema(signature: Signature) -> Schema | None:
    """Give what `schema_of` would for a signature that `is_surely_usable`. None if it has a class or a `Field`."""
    parameters = signature.parameters
    if not all(_is_plain(parameter.annotation) for parameter in parameters.values()):
        return None
    properties = {name: copied(_schema_of_hint(parameter.annotation)) for name, parameter in parameters.items()}
    required = []
    for name, parameter in parameters.items():
        default = parameter.default
        if default is EMPTY:
            required.append(name)
        elif _may_stay_hidden(name, default):
            return None
        else:
            properties[name]["default"] = default
    schema: Schema = {"type": "object", "properties": properties}
    return schema | ({"required": required} if required else {}) | {"additionalProperties": False}


def _is_plain(hint: Any) -> bool:
    origin = get_origin(hint)
    return hint in _PLAIN or origin is Literal or (origin in _HOLDERS and all(map(_is_plain, get_args(hint))))


def _may_stay_hidden(name: str, default: object) -> bool:
    """A schema shows neither a key nor what JSON can't spell."""
    if isinstance(default, str):
        return not default.isprintable() or sounds_secret(name, default, frozenset())
    return isinstance(default, float) and not math.isfinite(default)


def _schema_of_hint(hint: Any) -> Schema:
    if (schema := _known.get(text := repr(hint))) is None:
        from pydantic import TypeAdapter

        from toolhost.schema.generate import schema_of

        schema = schema_of(TypeAdapter(hint))
        if len(_known) < _MAX_KNOWN:
            _known[text] = schema
    return schema
