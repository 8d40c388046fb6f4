"""The rules, and what they say about a call."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from toolhost import Call, ConfigError, Tool, ToolDefinitionError, ToolInfo
from toolhost.plumbing import suggestion
from toolhost_policy.rules.conditions import VARIABLES, Answer, Condition, Conditions
from toolhost_policy.rules.references import Reference
from toolhost_policy.rules.shapes import ANYTHING, Shape
from toolhost_policy.rules.values import Unreadable, for_cel, readable
from toolhost_policy.settings import RuleSettings


@dataclass(slots=True)
class Facts:
    """A call that is not being made, with those members of `Call` that rules read."""

    tool: str
    arguments: dict[str, Any]
    caller: str | None
    attributes: dict[str, Any]
    source: str
    started: datetime


@dataclass(frozen=True, slots=True)
class Decision:
    """What the rules make of a call: the `rules` that decided, by name, and the `reason` for the model or a person."""

    then: Literal["ask", "deny"]
    rules: list[str]
    reason: str


class Rule:
    """One rule, compiled."""

    def __init__(self, settings: RuleSettings) -> None:
        self.name, self.then, self.covers = settings.name, settings.then, settings.covers
        verb = "asks about" if self.then == "ask" else "denies"
        self.reason = settings.reason or f"the policy {verb} this call ({self.name})"
        try:
            self.condition = Condition(settings.when)
        except ConfigError as error:
            raise ConfigError(f"{self.name}: {error}") from None

    def gap(self, gaps: Mapping[Reference, str]) -> str | None:
        """Given why some values are not to be had, give the cause for one that this rule reads, if it reads any."""
        for (variable, key), cause in gaps.items():
            for read_variable, read_key in self.condition.references.reads:
                if read_variable == variable and (key is None or read_key in (key, None)):
                    return cause
        return None


class ToolRules:
    """The rules that cover one tool, ready for its calls."""

    def __init__(self, rules: list[Rule], tool: Tool[..., Any] | None) -> None:
        self.rules, self.tool = rules, tool
        self._shape = Shape.of(tool.schema) if tool and rules else ANYTHING
        self._conditions = Conditions([rule.condition for rule in rules])
        reads = {read for rule in rules for read in rule.condition.references.reads}
        # For each variable that is read: the keys that are, or None if it is read whole.
        self._keys = {
            variable: None if (variable, None) in reads else [key for name, key in reads if key and name == variable]
            for variable, _ in reads
            if variable in VARIABLES
        }

    def answers(self, facts: Call | Facts) -> list[Answer]:
        """Evaluate each rule's condition."""
        gaps: dict[Reference, str] = {}
        answers = self._conditions.evaluate(self._values(facts, gaps))
        if not gaps:
            return answers
        return [rule.gap(gaps) or answer for rule, answer in zip(self.rules, answers, strict=True)]

    def decide(self, answers: Sequence[Answer]) -> Decision | None:
        """A rule that denies wins. Next is one that could not be evaluated, which denies too; then those that ask."""
        if not any(answers):
            return None
        pairs = list(zip(self.rules, answers, strict=True))
        fired = [rule for rule, answer in pairs if answer is True]
        for rule in fired:
            if rule.then == "deny":
                return Decision("deny", [rule.name], rule.reason)
        for rule, answer in pairs:
            if isinstance(answer, str):
                reason = f"the policy could not check this call, so it was refused ({rule.name}: {answer})"
                return Decision("deny", [rule.name], reason)
        return Decision("ask", [rule.name for rule in fired], "; ".join(dict.fromkeys(rule.reason for rule in fired)))

    def _values(self, facts: Call | Facts, gaps: dict[Reference, str]) -> dict[str, Any]:
        """Give the variables that some rule reads. Why one can't be given goes into `gaps`."""
        values: dict[str, Any] = {}
        for variable in self._keys:
            if variable == "now":
                values[variable] = facts.started
            elif variable == "arguments":
                values[variable] = self._fields(variable, facts.arguments, self._shape, gaps)
            elif variable == "attributes":
                values[variable] = self._fields(variable, facts.attributes, ANYTHING, gaps)
            else:
                try:
                    values[variable] = for_cel(getattr(facts, variable), ANYTHING)
                except Unreadable as problem:
                    gaps[variable, None] = f"{variable} {problem}"
        return values

    def _fields(self, variable: str, data: dict[str, Any], shape: Shape, gaps: dict[Reference, str]) -> dict[str, Any]:
        """Only what is read is copied, so that a large argument costs nothing unless a rule is about it."""
        fields = {}
        for key in self._keys[variable] or data:
            if key in data:
                try:
                    fields[readable(key)] = for_cel(data[key], shape.fields.get(key) or shape.other_fields)
                except Unreadable as problem:
                    gaps[variable, key] = f"{variable}.{key[:100]} {problem}"
        return fields


class Rulebook:
    """All the rules."""

    def __init__(self, entries: Sequence[RuleSettings]) -> None:
        self.rules = [Rule(entry) for entry in entries]
        self._by_tool: dict[tuple[str, str | None], ToolRules] = {}

    def for_tool(self, name: str, plugin: str | None, tool: Tool[..., Any] | None) -> ToolRules:
        """Give the rules that cover a tool. `tool` is None for one that the log names, and the host does not have."""
        known = self._by_tool.get((name, plugin))
        if known is None or known.tool is not tool:  # A reload may have changed its schema.
            covering = [rule for rule in self.rules if rule.covers(name, plugin)]
            known = self._by_tool[name, plugin] = ToolRules(covering, tool)
        return known

    def misfits(self, tools: Sequence[ToolInfo]) -> list[str]:
        """Word each argument that a rule names, and that none of its tools has, or has with such a type."""
        problems = []
        for rule in self.rules:
            covered = [info.tool for info in tools if rule.covers(info.tool.name, info.plugin)]
            if not covered:
                continue
            for name in rule.condition.references.arguments:
                if not any(_may_have(tool, name) for tool in covered):
                    known = sorted({field for tool in covered for field in Shape.of(tool.schema).fields})
                    hint = suggestion(name, known, "they have")
                    problems.append(f"{rule.name} reads arguments.{name}, which none of its tools has; {hint}")
            # To CEL "42" and 42 are just unequal, so such a rule would silently never fire.
            for name, kind in sorted(rule.condition.references.compared):
                if not any(_may_have(tool, name, kind) for tool in covered):
                    fix = "remove the quotes" if kind == "string" else "put the value in quotes, if it is text"
                    problems.append(f"{rule.name} compares arguments.{name} with a {kind}, which it never is; {fix}")
        return problems


def _may_have(tool: Tool[..., Any], name: str, json_type: str | None = None) -> bool:
    try:
        shape = Shape.of(tool.schema)
    except ToolDefinitionError:  # The tool can't run, and the fault is not the rule's.
        return True
    field = shape.fields.get(name) or shape.other_fields
    return shape.may_have(name) and (json_type is None or field.may_be(json_type))
