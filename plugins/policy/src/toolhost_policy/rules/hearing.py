"""The rules' work on one call: its look-ups, each rule's answer, and the decision."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Literal

from toolhost import Result
from toolhost.plumbing import UNKNOWN_SESSION, read_json_text
from toolhost_policy.expressions.expression import NoValue
from toolhost_policy.expressions.facts import Facts, Formula
from toolhost_policy.history.calls import History, Incomplete
from toolhost_policy.rules.rule import Lookup, Rule
from toolhost_policy.rules.rulebook import ToolRules

_MAX_RESULT_CHARS = 1_000_000
_NAME_IT = "its conversation is not known; the program must name it with scoped(session=...)"
_CallKey = tuple[str, str]


@dataclass(frozen=True, slots=True)
class Undecided:
    """Why a rule could not be evaluated. A model is `told` nothing that may have come from a look-up."""

    cause: str
    told: str
    is_for_history: bool = False


Answer = bool | Undecided


@dataclass(frozen=True, slots=True)
class Decision:
    """What the rules make of a call: the `rules` that decided, and the `reason` for the model or a person."""

    then: Literal["ask", "deny", "log"]
    rules: list[Rule]
    reason: str


class Hearing:
    """Make the calls that `wanted` gives, and hand their results to `take`, until it gives none. Then `decide`.

    Attributes:
        answers: Each rule's answer, once it has one. Whoever knows better may put one here beforehand.
        looked_up: For each rule, the values of its look-ups so far, by name.
        shown: The same, as an approver may see them.
    """

    def __init__(self, rules: ToolRules, facts: Facts, history: History | None = None) -> None:
        self.rules, self.facts, self._history = rules, facts, history
        self.answers: dict[Rule, Answer] = {}
        self.looked_up: dict[Rule, dict[str, Any]] = defaultdict(dict)
        self.shown: dict[Rule, dict[str, Any]] = defaultdict(dict)
        self._results: dict[_CallKey, tuple[Result, Result]] = {}
        self._waiting: dict[_CallKey, list[tuple[Rule, Lookup]]] = {}

    def wanted(self) -> list[tuple[str, dict[str, Any]]]:
        """Answer each rule that has all it needs, and list the look-ups that the others can make now, each once."""
        calls = []
        for rule in self.rules.rules:
            known = self.looked_up[rule]
            for lookup in rule.lookups:
                if lookup.name in known or rule in self.answers or (lookup.needs and not lookup.needs <= known.keys()):
                    continue
                arguments = {}
                try:
                    for name, formula in lookup.arguments.items():
                        arguments[name] = self._value(rule, formula, self._history)
                except NoValue as problem:
                    self.fail(rule, lookup, str(problem))
                    continue
                key = lookup.tool, repr(arguments)
                if key in self._results:
                    self._note(rule, lookup, *self._results[key])
                elif key in self._waiting:
                    self._waiting[key].append((rule, lookup))
                else:
                    self._waiting[key] = [(rule, lookup)]
                    calls.append((lookup.tool, arguments))
            if rule not in self.answers and len(known) == len(rule.lookups):
                self.answers[rule] = self._answer(rule)
        return calls

    def take(self, results: list[Result], unmasked: Mapping[str, Result]) -> None:
        """Take the results of what was wanted. `unmasked` has, by its call's id, each that a redaction changed."""
        for place, (key, users) in enumerate(self._waiting.items()):
            masked = results[place]
            whole = unmasked.get(masked.call_id, masked)
            self._results[key] = whole, masked
            for rule, lookup in users:
                self._note(rule, lookup, whole, masked)
        self._waiting = {}

    def fail(self, rule: Rule, lookup: Lookup, cause: str) -> None:
        """Note that a look-up has no value."""
        told = f"its look-up {lookup.name} failed"
        self.answers.setdefault(rule, Undecided(f"{told}: {cause}", told))

    def decide(self) -> Decision | None:
        """A rule that denies wins. Next is one that could not be evaluated, which denies too; then those that ask."""
        for rule in self.fired("deny"):
            return Decision("deny", [rule], rule.reason)
        for rule, answer in self.undecided().items():
            if rule.then != "log":
                reason = f"the policy could not check this call, so it was refused ({rule.name}: {answer.told})"
                return Decision("deny", [rule], reason)
        for then in ("ask", "log"):
            if rules := self.fired(then):
                return Decision(then, rules, "; ".join(dict.fromkeys(rule.reason for rule in rules)))
        return None

    def fired(self, then: str | None = None) -> list[Rule]:
        """List the rules whose condition holds; perhaps only those of one kind."""
        return [rule for rule in self.rules.rules if self.answers.get(rule) is True and then in (rule.then, None)]

    def undecided(self) -> dict[Rule, Undecided]:
        """Give the rules that could not be evaluated."""
        return {rule: answer for rule in self.rules.rules if isinstance(answer := self.answers.get(rule), Undecided)}

    def _note(self, rule: Rule, lookup: Lookup, whole: Result, masked: Result) -> None:
        if masked.error:
            self.fail(rule, lookup, f"{masked.error.code}: {masked.error.message}")
        elif len(whole.text) > _MAX_RESULT_CHARS:
            self.fail(rule, lookup, f"its result has over {_MAX_RESULT_CHARS:,} characters")
        else:
            value = self.looked_up[rule][lookup.name] = read_json_text(whole.value)
            self.shown[rule][lookup.name] = value if masked is whole else read_json_text(masked.value)

    def _answer(self, rule: Rule) -> Answer:
        try:
            value = self._value(rule, rule.condition, self._history)
            if value is False and self._history and self._may_hold(rule, self._history):
                if rule.then != "ask":
                    raise Incomplete(_NAME_IT)
                value = True
        except Incomplete as problem:
            return Undecided(str(problem), str(problem), is_for_history=True)
        except NoValue as problem:
            if not rule.condition.references.touches("lookups"):
                return Undecided(str(problem), str(problem))
            cause, _, key = str(problem).partition(" : ")  # A key that the rule does not spell is a looked-up value.
            is_own = key.strip('"') in rule.condition.source or "overloads" in cause
            return Undecided(str(problem) if is_own else cause, "it can't be evaluated on what it looked up")
        cause = "its value is neither true nor false"
        return value if isinstance(value, bool) else Undecided(cause, cause)

    def _may_hold(self, rule: Rule, history: History) -> bool:
        """Say whether calls of other guessed sessions, which may be of this conversation, could make a rule fire."""
        at_most = history.at_most
        if at_most is None or rule.trend in ("steady", "falls"):
            return False
        try:
            if rule.trend == "rises":
                return self._value(rule, rule.condition, at_most) is not False
            return at_most.count(rule.remembers) != history.count(rule.remembers)
        except NoValue:  # Its cause may quote another conversation.
            return True

    def _value(self, rule: Rule, formula: Formula, history: History | None) -> Any:
        rows = None
        if history is not None and "history" in formula.reader.selection.parts:
            if (self.facts.session or "").startswith(UNKNOWN_SESSION):
                raise Incomplete(_NAME_IT)
            rows = history.as_read(rule.remembers, formula)
        return formula.value(self.facts, self.rules.shape, self.looked_up[rule], rows)
