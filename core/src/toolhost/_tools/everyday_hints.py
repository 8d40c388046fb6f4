"""Signatures that can't fail to give a schema. Making one is most of a tool's cost, so theirs wait for first use."""

from dataclasses import astuple
from functools import lru_cache
from inspect import Parameter
from types import NoneType, UnionType
from typing import Annotated, Any, Literal, Union, get_args, get_origin

from toolhost._tools.signature import EMPTY, Signature
from toolhost._validation.validator import Validator

_SCALARS = (str, int, float, bool, NoneType)
_LIMITS = {int: ("Ge", "Gt", "Le", "Lt"), float: ("Ge", "Gt", "Le", "Lt"), str: ("MinLen", "MaxLen")}
_MAX_LIMIT = 2**53


def is_surely_usable(signature: Signature) -> bool:
    """Say yes only if the signature gives a schema with no error or warning."""
    return signature.extra_hint is Any and all(
        (parameter.default is EMPTY or type(parameter.default) in _SCALARS) and _is_everyday(parameter.annotation)
        for parameter in signature.parameters.values()
    )


def _is_everyday(hint: Any) -> bool:
    origin, parts = get_origin(hint), get_args(hint)
    if origin is None:
        return hint is Any or hint in _SCALARS or (isinstance(hint, type) and _is_usable_class(hint))
    if origin is Literal:
        return all(type(choice) is str and choice.isprintable() for choice in parts)
    if origin is Annotated:
        return len(parts) == 2 and _only_describes_or_limits(*parts) and _is_everyday(parts[0])
    if origin is dict:
        return len(parts) == 2 and parts[0] is str and _is_everyday(parts[1])
    is_list = origin is list and len(parts) == 1
    return (is_list or origin in (Union, UnionType)) and all(map(_is_everyday, parts))


def _only_describes_or_limits(hint: Any, mark: Any) -> bool:
    """Say whether `mark` is a `Field` with no more than a description, and small whole limits that suit the type."""
    if type(mark).__name__ != "FieldInfo":  # Importing pydantic for this would undo the gain.
        return False
    given = mark.asdict()
    attributes = {name for name, value in given["attributes"].items() if value is not None}
    if not attributes <= {"default", "description", "repr"} or not mark.is_required():
        return False
    for limit in given["metadata"]:
        if type(limit).__name__ not in (_LIMITS[hint] if hint in (int, float, str) else ()):
            return False
        [number] = astuple(limit)
        if type(number) is not int or not 0 <= number < _MAX_LIMIT:
            return False
    return True


@lru_cache(maxsize=1024)
def _is_usable_class(hint: type) -> bool:
    """Try a class once, for all the tools that share it."""
    from toolhost.schema.generate import parameters_adapter, schema_of

    left_out: list[str] = []
    parameter = Parameter("value", Parameter.KEYWORD_ONLY, annotation=hint)
    try:
        Validator(schema_of(parameters_adapter({"value": parameter}, declares_schema=True), left_out), generated=True)
    except Exception:  # Building the tool will word it.
        return False
    return not left_out
