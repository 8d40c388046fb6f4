"""One call's arguments, from what the caller sent to what the function receives: read, check, convert."""

from collections.abc import Collection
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


class Arguments:
    """One call's valid arguments: what was `sent`, and the values that the function gets.

    Of what was sent, only `own` is the caller's; the rest are the presets of a reshaped tool.
    Their JSON form and their fingerprint are worked out when first read, since most calls need neither.
    """

    def __init__(self, tool: str, binding: Binding, verdict: Verdict, presets: Collection[str] = ()) -> None:
        """Make the Python values, or raise a `Refusal` with every problem."""
        if verdict.problems:
            raise Refusal("invalid_arguments", *verdict.problems)
        self._tool, self._binding = tool, binding
        self._json: str | dict[str, Any] | None = None
        self._fingerprint: str | None = None
        sent = self.sent = verdict.data
        self.own = {name: value for name, value in sent.items() if name not in presets} if presets else sent
        if binding.fills_defaults:
            self.text = compact_json(binding.validator.with_defaults(sent))
        else:
            self.text = verdict.text or compact_json(sent)
        values = binding.convert(self.text, verdict.secrets)
        self._values = None if binding.is_lazy else values

    def __getstate__(self) -> dict[str, Any]:
        self._work_out()
        return {name: getattr(self, name) for name in ("_json", "_fingerprint", "sent", "own", "text")}

    def as_json(self) -> dict[str, Any]:
        """Give a new copy of the function's values, as JSON data."""
        if self._json is None:
            self._json = self._written()
        copy: dict[str, Any] = from_json(self._json) if isinstance(self._json, str) else self._json.copy()
        return copy

    def _written(self) -> str | dict[str, Any]:
        """Give the form that is quickest to copy: plain scalars as they are, and anything else as JSON text."""
        binding, values = self._binding, self._untouched()
        scalars = binding.scalar_values(values, self.sent)
        if scalars and not binding.hand_written:
            return scalars
        written = scalars or binding.json_values().of_parameters(values, self.sent)
        # What a tool forwards without defaults gets them at the other end, so a guard must see them.
        return compact_json(binding.validator.with_defaults(written) if binding.hand_written else written)

    def fingerprint(self) -> str:
        """Give the digest of the tool and the function's values."""
        if self._fingerprint is None:
            from toolhost._tools.fingerprint import fingerprint

            self._fingerprint = fingerprint(self._tool, self._binding.records, self._untouched(), self.sent)
        return self._fingerprint

    def keywords(self, *, watched: bool) -> dict[str, Any]:
        """Hand the values to the function, which may change them, so a second run gets new ones.

        `watched` says that code outside the gate has a copy of the call, or will have, and so may read it later.
        """
        if watched and not self._binding.converts_alike:
            self._work_out()
        values, self._values = self._values, None
        return self._binding.keywords(self.text, Secrets()) if values is None else self._binding.as_keywords(values)

    def for_another_process(self) -> object:
        """Give the JSON text, from which the same values can be made there, or else the keywords themselves."""
        binding = self._binding
        return self.text if binding.converts_alike or binding.is_lazy else self.keywords(watched=True)

    def _work_out(self) -> None:
        self.as_json()
        self.fingerprint()

    def _untouched(self) -> Any:
        values = self._values
        return self._binding.convert(self.text, Secrets()) if values is None else values


def read(
    given: object, binding: Binding | None, limits: Limits, repair: RepairMode, mask: frozenset[str] = frozenset()
) -> Verdict:
    """Read JSON text or a mapping, undo its aliases, and find its secrets. `binding` is None for an unknown tool."""
    data, repairs = read_object(given, limits, repair, exact=binding is not None and binding.takes_decimals)
    if binding is None:
        return Verdict(data, Secrets(data, mask=mask), repairs)
    if binding.has_aliases:
        data = with_real_names(data, binding.validator.document)
    text = given if type(given) is str and not repairs and not binding.has_aliases else None
    return Verdict(data, binding.secret_fields.find(data, mask, text), repairs, (), text)


def read_object(
    given: object, limits: Limits, repair: RepairMode, *, exact: bool
) -> tuple[dict[str, Any], tuple[str, ...]]:
    """Read JSON text or a mapping as a JSON object, and say what was repaired. With `exact`, no digit may be lost."""
    repairs: tuple[str, ...] = ()
    if isinstance(given, _TEXT):
        if isinstance(given, CustomInput):
            raise Refusal("invalid_arguments", CustomInput.PROBLEM)
        data = None if repair == "all" and not given.strip() else parse_json(given, limits, exact=exact)
        if repair == "all" and type(data) is not dict:
            data, repairs = _read_leniently(data, limits, exact=exact)
    elif isinstance(given, Malformed):
        raise given.error
    else:
        data = {} if given is None else plain_data(given, limits)
    if not isinstance(data, dict):
        raise Refusal("invalid_arguments", f"arguments must be a JSON object; got a JSON {json_type(data)}")
    return data, repairs


def _read_leniently(data: Any, limits: Limits, *, exact: bool) -> tuple[Any, tuple[str, ...]]:
    if data is None:
        return {}, ("arguments: nothing read as object",)
    if isinstance(data, str) and data.lstrip().startswith("{"):
        return parse_json(data, limits, exact=exact), ("arguments: string read as object",)
    return data, ()
