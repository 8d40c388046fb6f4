"""Compiling and evaluating expressions."""

import re
from collections.abc import Mapping, Sequence
from functools import cache, cached_property
from typing import Any

from cel_expr_python import cel
from cel_expr_python.ext import ext_strings

from toolhost import ConfigError
from toolhost_policy.expressions.arithmetic import make_decimal, number_functions
from toolhost_policy.expressions.references import References
from toolhost_policy.expressions.syntax import Node, Packed, count_in_place
from toolhost_policy.expressions.trend import Trend, trend_of
from toolhost_policy.expressions.twins import twin_functions, with_twins

_TYPES = cel.Type
_OBJECT = _TYPES.Map(_TYPES.STRING, _TYPES.DYN)
VARIABLES = {
    "tool": _TYPES.STRING,
    "arguments": _OBJECT,
    "caller": _TYPES.DYN,  # It is null for a caller with no name.
    "attributes": _OBJECT,
    "session": _TYPES.DYN,
    "source": _TYPES.STRING,
    "now": _TYPES.TIMESTAMP,
    "lookups": _OBJECT,
    "history": _TYPES.List(_OBJECT),
}
_MAX_PROBLEM_CHARS = 200
_HINTS = {
    "to Duration conversion": "its longest unit is the hour, so 30 days are duration('720h')",
    "to Timestamp conversion": "it needs a time and a zone, as in timestamp(day + 'T00:00:00Z')",
}


class NoValue(Exception):
    """An expression can't be evaluated, for the reason given."""


class Expression:
    """One expression. Making it raises a `ConfigError` that begins with `label`, if it doesn't compile."""

    def __init__(self, source: str, label: str, *, is_number: bool = False) -> None:
        self.source = source
        try:
            self.type = _environment(for_checking=True).compile(source).return_type().name().lower()
            self.tree = _parsed(source)
            self.references = References(self.tree.parsed.root, is_number=is_number)
            for node in self.references.times.values():  # They are given as text, which the library takes sooner.
                conversion = _root("timestamp(TEXT)")
                conversion.call.operands[0].CopyFrom(node)
                node.CopyFrom(conversion)
            count_in_place(self.tree.parsed.root)
            make_decimal(self.tree.parsed.root)
            self._program = _program(self.tree)
        except RuntimeError as error:
            raise ConfigError(f"{label} doesn't compile: {_compile_problem(error)}") from None
        for trial, text in self.references.trials:  # The library would look at these only when a call comes.
            tried = _program(_parsed(trial)).eval(data={"source": text})
            if tried.type() == _TYPES.ERROR:
                raise ConfigError(f"{label} doesn't compile: {_plain(tried.value())}")
        self.tests_equality = self._twin_tree != self.tree

    @cached_property
    def trend(self) -> Trend:
        """Which way it can turn as `history` grows."""
        return trend_of(_root(self.source))

    @cached_property
    def _twin_tree(self) -> Node:
        tree = Packed.FromString(self.tree.SerializeToString())
        with_twins(tree.parsed.root, _root)
        return tree

    @cached_property
    def _twin_program(self) -> cel.Expression:
        return _program(self._twin_tree)

    def evaluate(self, variables: Mapping[str, Any], *, twins: bool = False) -> Any:
        """Give its value, or raise `NoValue`. With `twins`, a number equals its text."""
        try:
            answer = (self._twin_program if twins else self._program).eval(data=variables)
            value = answer.plain_value()
            if type(value) is str and answer.type() == _TYPES.ERROR:
                raise NoValue(_plain(value))
            return value
        except RuntimeError as error:
            raise NoValue(_plain(str(error))) from None


class Together:
    """Conditions that are evaluated as one, since entering the library costs more than a comparison does."""

    def __init__(self, conditions: Sequence[Expression]) -> None:
        tree = _parsed("false")
        tree.parsed.root.CopyFrom(_any_of([condition.tree.parsed.root for condition in conditions] or [_root("false")]))
        self._program = _program(tree)

    def are_all_false(self, variables: Mapping[str, Any]) -> bool:
        """Say whether each of them can be evaluated, and is false."""
        try:
            return self._program.eval(data=variables).value() is False
        except RuntimeError:
            return False


@cache
def _environment(*, for_checking: bool) -> cel.Env:
    ours = cel.CelExtension(
        "ours", number_functions(for_checking=for_checking) + ([] if for_checking else twin_functions())
    )
    return cel.NewEnv(variables=VARIABLES, extensions=[ext_strings.ExtStrings(), ours])


def _parsed(source: str) -> Node:
    return Packed.FromString(_environment(for_checking=False).compile(source, disable_check=True).serialize())


def _root(source: str) -> Node:
    return _parsed(source).parsed.root


def _any_of(nodes: list[Node]) -> Node:
    """Join conditions by `||`, in halves, since the library limits a tree's depth."""
    if len(nodes) == 1:
        return nodes[0]
    either, middle = _root("LEFT || RIGHT"), len(nodes) // 2
    for operand, half in zip(either.call.operands, (nodes[:middle], nodes[middle:]), strict=True):
        operand.CopyFrom(_any_of(half))
    return either


def _program(tree: Node) -> cel.Expression:
    return _environment(for_checking=False).deserialize(tree.SerializeToString())


def _compile_problem(error: RuntimeError) -> str:
    problem = re.sub(r"ERROR: <input>:(\d+):(\d+):", r"at line \1, column \2:", _plain(str(error)))
    if "undeclared reference" in problem:
        return f"{problem.partition(' (in container')[0]}; the variables are {', '.join(VARIABLES)}"
    if "Syntax error" in problem:
        return f"{problem}; CEL has ==, &&, || and !, and its text goes in quotes"
    return problem


def _plain(message: str) -> str:
    """Keep the first line of the library's message, without its status codes, and add any advice."""
    line = re.sub(r"^[A-Z_]+: | \[[A-Z_]+]$", "", message.partition("\n")[0])[:_MAX_PROBLEM_CHARS]
    return next((f"{line}; {hint}" for sign, hint in _HINTS.items() if sign in line), line)
