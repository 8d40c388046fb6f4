"""One call's arguments, from what the caller sent to what the function receives: read, check, convert."""

from dataclasses import dataclass
from typing import Any

from pydantic_core import from_json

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
    """Arguments as a JSON object that is within the limits, and has not been checked."""

    data: dict[str, Any]
    secrets: Secrets
    repairs: tuple[str, ...] = ()


class Arguments:
    """One call's valid arguments: what was `sent`, and the values that the function gets.

    Their JSON form and their fingerprint are worked out when first read, since most calls need neither.
    """

    __slots__ = ("_binding", "_fingerprint", "_json", "_tool", "_values", "sent", "text")

    def __init__(self, tool: str, binding: Binding, sent: dict[str, Any], secrets: Secrets) -> None:
        self._tool, self._binding, self.sent = tool, binding, sent
        self.text = compact_json(binding.validator.with_defaults(sent) if binding.fills_defaults else sent)
        values = binding.convert(self.text, secrets)
        self._values = None if binding.is_lazy else values
        self._json: str | None = None
        self._fingerprint: str | None = None

    def __getstate__(self) -> tuple[None, dict[str, Any]]:
        self._work_out()
        return None, {name: getattr(self, name) for name in ("_json", "_fingerprint", "sent", "text")}

    def as_json(self) -> dict[str, Any]:
        """Give a new copy of the function's values, as JSON data."""
        if self._json is None:
            from toolhost._tools.values import JsonValues

            binding = self._binding
            written = JsonValues(binding.records, binding.secret_names).of_parameters(self._untouched(), self.sent)
            # What a tool forwards without defaults gets them at the other end, so a guard must see them.
            self._json = compact_json(binding.validator.with_defaults(written) if binding.hand_written else written)
        copy: dict[str, Any] = from_json(self._json)
        return copy

    def fingerprint(self) -> str:
        """Give the digest of the tool and the function's values."""
        if self._fingerprint is None:
            from toolhost._tools.fingerprint import fingerprint

            self._fingerprint = fingerprint(self._tool, self._binding.records, self._untouched(), self.sent)
        return self._fingerprint

    def keywords(self, *, watched: bool) -> dict[str, Any]:
        """Hand the values to the function, which may change them, so a second run gets new ones.

        `watched` says that something may read the call after that.
        """
        if watched and self._binding.runs_own_validators:
            self._work_out()
        values, self._values = self._untouched(), None
        return self._binding.as_keywords(values)

    def for_another_process(self) -> object:
        """Give the JSON text, from which the same values can be made there, or else the keywords themselves."""
        return self.keywords(watched=True) if self._binding.runs_own_validators else self.text

    def _work_out(self) -> None:
        self.as_json()
        self.fingerprint()

    def _untouched(self) -> Any:
        values = self._values
        return self._binding.convert(self.text, Secrets()) if values is None else values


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


def check_schema(received: Received, binding: Binding, limits: Limits, repair: RepairMode) -> Verdict:
    """Repair the arguments, and check them against the schema."""
    verdict = binding.validator.judge(received.data, received.secrets, limits, repair)
    if not received.repairs:
        return verdict
    return Verdict(verdict.data, verdict.secrets, [*received.repairs, *verdict.repairs], verdict.problems)


def accept(verdict: Verdict, tool: str, binding: Binding) -> Arguments:
    """Make the Python values, or raise a `Refusal` with every problem."""
    if verdict.problems:
        raise Refusal("invalid_arguments", *verdict.problems)
    return Arguments(tool, binding, verdict.data, verdict.secrets)
