"""One limit, and what it charges a call."""

import re
from decimal import Context, Decimal, InvalidOperation
from typing import TYPE_CHECKING, Any, NamedTuple

from toolhost import Call, ConfigError
from toolhost_policy.limits.rates import Rate, read_rates
from toolhost_policy.settings import LimitSettings
from toolhost_store import row_key

if TYPE_CHECKING:
    from toolhost import Tool
    from toolhost_policy.expressions.facts import Facts, Formula

_ONE = Decimal(1)
_NUMBER = re.compile(r"-?(0|[1-9][0-9]*)(\.[0-9]+)?([eE][+-]?[0-9]{1,3})?")
_MAX_DIGITS = 60  # There are this many at most on either side of the point.


class NoCharge(Exception):
    """A call's cost or key can't be told, for the reason given."""


class Charge(NamedTuple):
    """What one call would add to one `counter`, which must stay within a `rate`. `label` says whose that is."""

    limit: "Limit"
    rate: Rate
    counter: str
    cost: Decimal
    label: str


class Limit:
    """Making one raises a `ConfigError` if it can't work."""

    def __init__(self, settings: LimitSettings) -> None:
        self.settings = settings
        self.name, self.then, self.covers = settings.name, settings.then, settings.covers
        self.per = settings.per or (None if settings.key else "caller")
        try:
            self.rates = read_rates(settings.rate)
            self.cost = None if settings.cost is None else _formula(str(settings.cost), "cost")
            self.key = None if settings.key is None else _formula(settings.key, "key")
            if self.cost is None and any(rate.amount % 1 for rate in self.rates):
                raise ConfigError("calls are counted whole; give the limit a cost, or a whole rate")
            if self.cost and self.cost.type not in ("int", "uint", "double", "dyn"):
                raise ConfigError(f"`cost` must be a number, and its type is {self.cost.type}")
        except ConfigError as error:
            raise ConfigError(f"{self.name}: {error}") from None
        # A counter is named by what it counts, so replicas agree on it, and it outlasts a new name or a new amount.
        what = [sorted(settings.tools), settings.cost, settings.key, self.per]
        self.prefixes = {rate: row_key(*what, rate.span)[:16] for rate in self.rates}
        self.formulas = [formula for formula in (self.cost, self.key) if formula]

    def charges(self, call: "Call | Facts", tool: "Tool[..., Any] | None", caller: object) -> list[Charge]:
        """Give a charge for each rate, or raise `NoCharge`."""
        cost = _as_cost(_value(self.cost, "cost", call, tool)) if self.cost else _ONE
        key = _as_key(_value(self.key, "key", call, tool)) if self.key else None
        subject = row_key({"caller": caller, "tool": call.names[-1], None: None}[self.per], key)
        whose = {"caller": [call.caller or "callers with no name"], "tool": [call.tool], None: []}[self.per]
        label = ", ".join([*whose, *([str(key)] if self.key else [])])
        return [Charge(self, rate, prefix + subject, cost, label) for rate, prefix in self.prefixes.items()]

    def words(self, rate: Rate | None = None) -> str:
        """Say what one of its rates allows, or else what they all do, as that was written."""
        key = self.key.source.removeprefix("arguments.") if self.key else None
        each = f"for each {' and '.join(filter(None, [self.per, key]))}"
        if rate is None:
            return f"{self.settings.rate}{f' of {self.cost.source}' if self.cost else ''} {each}"
        amount = f"a total of {rate.amount}" if self.cost else f"{rate.amount} call{'' if rate.amount == 1 else 's'}"
        return f"{amount} per {rate.period} {each}"

    def summary(self) -> dict[str, Any]:
        """Describe it for a report."""
        return {"name": self.name, "then": self.then, "allows": self.words()}


def _formula(source: str, key: str) -> "Formula":
    from toolhost_policy.expressions.facts import Formula  # A plain rate limit needs no CEL.

    formula = Formula(source, f"`{key}`", is_number=key == "cost")
    if formula.references.touches("lookups") or formula.references.touches("history"):
        raise ConfigError(f"`{key}` can't read lookups or history, which only rules have")
    return formula


def _value(formula: "Formula", label: str, call: "Call | Facts", tool: "Tool[..., Any] | None") -> Any:
    from toolhost_policy.expressions.expression import NoValue
    from toolhost_policy.expressions.shapes import shape_of

    try:
        return formula.value(call, shape_of(tool))
    except NoValue as problem:
        raise NoCharge(f"its {label} can't be evaluated: {problem}") from None


def _as_cost(value: Any) -> Decimal:
    try:
        cost = Decimal(str(value))
    except InvalidOperation:
        raise NoCharge("its cost is not a number") from None
    if not cost.is_finite() or cost.adjusted() >= _MAX_DIGITS or int(cost.as_tuple().exponent) < -_MAX_DIGITS:
        raise NoCharge(f"its cost is not a number of up to {_MAX_DIGITS} digits on either side of the point")
    if cost < 0:
        raise NoCharge("its cost is negative")
    return cost


def _as_key(value: Any) -> Any:
    """A caller must not get a second count by sending 7 as "7" or 7.0."""
    if isinstance(value, list):
        return [_as_key(item) for item in value]
    if isinstance(value, dict):
        return {str(name): _as_key(item) for name, item in value.items()}
    text = str(value)
    if _NUMBER.fullmatch(text):
        return f"{Decimal(text).normalize(Context(prec=len(text))):f}"
    return None if value is None else text
