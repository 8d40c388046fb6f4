"""Checking that what a program hands over is JSON data."""

import json
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from pydantic_core import from_json


def json_object(value: object, label: str, error_class: type[Exception]) -> dict[str, Any]:
    """Copy a mapping as a JSON object; None is an empty one. Anything else raises `error_class`, naming `label`."""
    if value is None:
        return {}
    if not isinstance(value, Mapping):
        raise error_class(f"{label} must be a dict of JSON data, not a {type(value).__name__}")
    try:
        copy: dict[str, Any] = json.loads(json.dumps(dict(value), allow_nan=False))
    except (TypeError, ValueError, RecursionError) as error:
        raise error_class(f"{label} must be a dict of JSON data: {error}") from None
    return copy


def copied(data: Any) -> Any:
    """Copy the dicts and lists in some data, and share the rest. For JSON data that is `deepcopy`, but far quicker."""
    if isinstance(data, dict):
        copy = dict(data)
        for key, value in data.items():
            if type(value) is not str:  # Most values are, and a call for each would take most of the time.
                copy[key] = copied(value)
        return copy
    return [copied(item) for item in data] if isinstance(data, list) else data


def with_whole_numbers(data: Any) -> Any:
    """Copy JSON data with 5.0 as 5, so that equal numbers are spelt alike."""
    return json.loads(json.dumps(data), parse_float=_whole_as_int)


def _whole_as_int(literal: str) -> float:
    number = float(literal)
    return int(number) if number.is_integer() else number


def read_json_text(value: Any) -> Any:
    """Read a result's value as JSON, if it is JSON text. An MCP server wraps that as `{"result": text}`."""
    text = value
    if isinstance(value, dict) and len(value) == 1 and str(value.get("result")).startswith(("{", "[")):
        text = value["result"]
    if isinstance(text, str):
        with suppress(ValueError):
            return from_json(text, allow_inf_nan=False)
    return value
