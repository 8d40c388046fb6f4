"""What is known of a call, and evaluating an expression on it."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any, NamedTuple

from toolhost import Call
from toolhost.plumbing import GUESSED_SESSION
from toolhost_policy.expressions.expression import VARIABLES, Expression, NoValue
from toolhost_policy.expressions.references import spelt
from toolhost_policy.expressions.shapes import ANYTHING, Shape
from toolhost_policy.expressions.twins import holds_number_text
from toolhost_policy.expressions.values import Selection, Unreadable, for_cel


@dataclass(slots=True)
class Facts:
    """The members of a `Call` that expressions read. The call may be one that is only tried."""

    tool: str
    arguments: dict[str, Any]
    started: datetime
    caller: str | None = None
    attributes: dict[str, Any] = field(default_factory=dict)
    session: str | None = None
    source: str = "python"
    original_name: str | None = None

    @property
    def names(self) -> tuple[str, ...]:
        """As for a call."""
        return (self.tool,) if self.original_name is None else (self.tool, self.original_name)

    @classmethod
    def of(cls, call: Call) -> "Facts":
        """Read a call once, since each look at its arguments copies them."""
        who = call.caller, call.attributes, call.session, call.source
        return cls(call.tool, call.arguments, call.started, *who, call.original_name)


def is_guessed(session: str | None) -> bool:
    """Say whether a session may continue another of its caller's."""
    return session is not None and session.startswith(GUESSED_SESSION)


class Rows(NamedTuple):
    """What an expression sees of the first `length` calls of a history."""

    length: int
    rows: list[dict[str, Any]]
    has_number_text: bool


class Reader:
    """Gives some expressions the variables that they read."""

    def __init__(self, expressions: Sequence[Expression]) -> None:
        references = [expression.references for expression in expressions]
        self.selection = Selection.of(references)
        self._tests_equality = any(expression.tests_equality for expression in expressions)
        self._has_number_text = any(holds_number_text(list(each.texts)) for each in references)
        parts = self.selection.parts
        self._parts = [(name, parts[name]) for name in VARIABLES if name in parts and name != "history"]

    def variables(self, facts: Call | Facts, shape: Shape, lookups: Mapping[str, Any] | None = None) -> dict[str, Any]:
        """Give all but `history`, or raise `NoValue`. `shape` is that of the arguments."""
        variables = {}
        for name, selection in self._parts:
            if name == "now":
                variables[name] = facts.started
                continue
            value = lookups if name == "lookups" else getattr(facts, name)
            if name == "session" and is_guessed(facts.session):
                value = GUESSED_SESSION + (facts.caller or "")  # Otherwise each turn could start a new count.
            try:
                variables[name] = for_cel(value, shape if name == "arguments" else ANYTHING, selection)
            except Unreadable as problem:
                raise NoValue(f"{name}{problem}") from None
        return variables

    def needs_twins(self, variables: dict[str, Any]) -> bool:
        """Say whether a number could meet its own text in these variables."""
        return self._tests_equality and (self._has_number_text or holds_number_text(variables))


class Formula(Expression):
    """An expression that is evaluated alone."""

    def __init__(self, source: str, label: str, *, is_number: bool = False) -> None:
        super().__init__(source, label, is_number=is_number)
        self.reader = Reader([self])

    def names_for(self, names: Sequence[str]) -> Sequence[str]:
        """Of a renamed tool's names, give the one that the expression is written for, or all if it has none of them."""
        return [name for name in names if name in self.references.texts][:1] or names

    def value(
        self, facts: Call | Facts, shape: Shape, lookups: Mapping[str, Any] | None = None, history: Rows | None = None
    ) -> Any:
        """Give its value, or raise `NoValue`. One that only names an argument or a look-up gives that, to the digit."""
        path = self.references.only
        if path and path[0] in ("arguments", "lookups"):
            value: Any = facts.arguments if path[0] == "arguments" else lookups
            for step in path[1:]:
                if not (isinstance(value, dict) and step in value):
                    raise NoValue(f"there is no {spelt(path)}")
                value = value[step]
            return value
        variables = self.reader.variables(facts, shape, lookups)
        twins = self.reader.needs_twins(variables)
        if history is not None:
            variables["history"], twins = history.rows, twins or history.has_number_text
        return self.value_in(variables, facts.names, twins=twins)

    def value_in(self, variables: dict[str, Any], names: Sequence[str], *, twins: bool) -> Any:
        """Evaluate it. A condition holds for a renamed tool if it does under either name."""
        if len(names) == 1 or "tool" not in variables:
            return self.evaluate(variables, twins=twins)
        values = [self.evaluate(variables | {"tool": name}, twins=twins) for name in self.names_for(names)]
        return True if any(value is True for value in values) else values[-1]
