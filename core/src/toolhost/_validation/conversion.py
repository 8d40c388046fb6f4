"""From valid JSON to Python values, with pydantic's refusals worded like the schema's."""

import json
from contextlib import suppress
from decimal import Decimal
from typing import TYPE_CHECKING, Any

from pydantic_core import SchemaValidator, ValidationError

from toolhost._base.errors import Refusal
from toolhost._base.pydantic_nodes import without_float_steps
from toolhost._base.text import clip
from toolhost._secrets.secrets import Secrets
from toolhost._validation.explain import field_name, first_problems, shown

if TYPE_CHECKING:
    from pydantic import TypeAdapter


def convert(adapter: "TypeAdapter[Any]", text: str, secrets: Secrets) -> Any:
    """Build the Python value of JSON `text`. A broken pydantic validator is a `Refusal`."""
    try:
        return adapter.validator.validate_json(text)
    except ValidationError as error:
        faults = error.errors(include_url=False)
    # To JSON Schema, 2.0 and 1e20 are integers. pydantic takes the first only in lax mode, and the second never.
    if any(fault["type"] in ("int_type", "int_parsing_size") and _is_whole_float(fault["input"]) for fault in faults):
        respelt = json.dumps(json.loads(text, parse_float=_whole_as_int))
        if respelt != text:
            return convert(adapter, respelt, secrets)
    # pydantic divides in binary, and so refuses about one in ten amounts above ten million as no multiple of 0.01.
    if all(map(_is_true_multiple, faults)):
        with suppress(ValidationError):
            return SchemaValidator(without_float_steps(adapter.core_schema)).validate_json(text)
    raise Refusal("invalid_arguments", *first_problems(_worded(fault, secrets) for fault in faults))


def _is_true_multiple(fault: Any) -> bool:
    if fault["type"] != "multiple_of" or type(fault["input"]) not in (int, float):
        return False
    quotient = Decimal(str(fault["input"])) / Decimal(str(fault["ctx"]["multiple_of"]))
    return quotient.is_finite() and quotient == quotient.to_integral_value()


def _is_whole_float(value: object) -> bool:
    return isinstance(value, float) and value.is_integer()


def _whole_as_int(literal: str) -> float:
    return int(Decimal(literal)) if float(literal).is_integer() else float(literal)


def _worded(fault: Any, secrets: Secrets) -> str:
    path = [step for step in fault["loc"] if "[" not in str(step)]  # Such a step names a union's branch.
    message = fault["msg"].removeprefix("Value error, ").removeprefix("Assertion failed, ")
    message = clip(secrets.scrub(message), 300)
    if not path:
        return message
    _, should, rule = message.partition(" should ")
    rule = f" must {rule}" if should and fault["type"] not in ("value_error", "assertion_error") else f": {message}"
    return f"{field_name(path)}{rule}; got {shown(fault['input'], path, secrets)}"
