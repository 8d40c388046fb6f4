"""One call's arguments, from what the caller sent to what the function receives: read, judge, accept."""

from dataclasses import dataclass
from typing import Any

from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._results.encoding import compact_json
from toolhost._secrets.secrets import Secrets
from toolhost._tools.aliases import with_real_names
from toolhost._tools.binding import Binding
from toolhost._validation.parsing import parse_json, plain_data
from toolhost._validation.repair import RepairMode
from toolhost._validation.validator import Verdict
from toolhost.schema.document import json_type

_TEXT = (str, bytes)


@dataclass(frozen=True)
class Malformed:
    """Stands for arguments that the caller could not put together, so that the gate refuses and logs the call."""

    error: Exception


class CustomInput(str):
    """The free text that a model sends to one of OpenAI's custom tools. It is never read as a function's arguments."""

    PROBLEM = "this is a custom tool call, and only function calls with JSON arguments run here"


@dataclass(slots=True)
class Received:
    """Arguments as a JSON object that is within the limits, and has not been judged."""

    data: dict[str, Any]
    secrets: Secrets
    repairs: tuple[str, ...] = ()


@dataclass(slots=True)
class Accepted:
    """Valid arguments. `text` is the JSON that `keywords` were made of; hooks and approvers see `with_defaults`."""

    text: str
    with_defaults: str
    keywords: dict[str, Any]


def read(
    given: object, binding: Binding | None, limits: Limits, repair: RepairMode, mask: frozenset[str] = frozenset()
) -> Received:
    """Read JSON text or a mapping, undo its aliases, and find its secrets. `binding` is None for an unknown tool."""
    data, repairs = read_object(given, limits, repair, exact=binding is not None and binding.takes_decimals)
    if binding is None:
        return Received(data, Secrets(data, mask=mask), repairs)
    if binding.has_aliases:
        data = with_real_names(data, binding.validator.document)
    return Received(data, binding.secrets(data, mask), repairs)


def read_object(
    given: object, limits: Limits, repair: RepairMode, *, exact: bool
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Read JSON text or a mapping as a JSON object, and say what was repaired. With `exact`, no digit may be lost."""
    repairs: tuple[str, ...] = ()
    if isinstance(given, CustomInput):
        raise Refusal("invalid_arguments", CustomInput.PROBLEM)
    if isinstance(given, _TEXT):
        data, repairs = _read_text(given, limits, exact=exact, lenient=repair == "all")
    elif isinstance(given, Malformed):
        raise given.error
    else:
        data = {} if given is None else plain_data(given, limits)
    if not isinstance(data, dict):
        raise Refusal("invalid_arguments", f"arguments must be a JSON object; got a JSON {json_type(data)}")
    return data, repairs


def _read_text(text: str | bytes, limits: Limits, *, exact: bool, lenient: bool) -> tuple[Any, tuple[str, ...]]:
    data = None if lenient and not text.strip() else parse_json(text, limits, exact=exact)
    if lenient and data is None:
        return {}, ("arguments: nothing read as object",)
    if lenient and isinstance(data, str) and data.lstrip().startswith("{"):
        return parse_json(data, limits, exact=exact), ("arguments: string read as object",)
    return data, ()


def judge(received: Received, binding: Binding, limits: Limits, repair: RepairMode) -> Verdict:
    """Repair the arguments, and check them against the schema."""
    verdict = binding.validator.judge(received.data, received.secrets, limits, repair)
    if not received.repairs:
        return verdict
    return Verdict(verdict.data, verdict.secrets, [*received.repairs, *verdict.repairs], verdict.problems)


def accept(verdict: Verdict, binding: Binding) -> Accepted:
    """Fill in the defaults and make the Python values, or raise a `Refusal` with every problem."""
    if verdict.problems:
        raise Refusal("invalid_arguments", *verdict.problems)
    filled = binding.validator.with_defaults(verdict.data)
    with_defaults = compact_json(filled)
    text = with_defaults if binding.fills_defaults or filled is verdict.data else compact_json(verdict.data)
    return Accepted(text, with_defaults, binding.to_python(text, verdict.secrets))
