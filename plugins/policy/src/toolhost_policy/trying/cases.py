"""Running a case. Its look-ups and earlier calls are given, so nothing runs and no store is opened."""

from dataclasses import dataclass, field, replace
from functools import reduce
from typing import Any

from toolhost import Host, Tool
from toolhost.plumbing import read_json_text, read_time, suggestion
from toolhost_policy.expressions.facts import Facts
from toolhost_policy.expressions.shapes import shape_of
from toolhost_policy.history.calls import Earlier, History
from toolhost_policy.limits.counting import EXACT
from toolhost_policy.limits.limit import Limit, NoCharge
from toolhost_policy.policy import Policy
from toolhost_policy.rules.hearing import Hearing
from toolhost_policy.rules.rulebook import Rulebook
from toolhost_policy.trying.case_file import Case

_STRICTEST_FIRST = ("deny", "ask", "log")


class BadCase(Exception):
    """A case can't be run, for the reason given."""


@dataclass
class _Made:
    """A case's call, or an earlier one. `tool` is None if only the program that uses the policy has it."""

    facts: Facts
    tool: Tool[..., Any] | None = None
    plugin: str | None = None
    needs_approval: bool = False


@dataclass
class Outcome:
    """The rules and limits that `fired`, and the `verdicts` that the call got, each with its reason."""

    fired: list[str] = field(default_factory=list)
    verdicts: dict[str, str] = field(default_factory=dict)

    def miss(self, case: Case) -> str | None:
        """Say how this is not what a case expects, if it is not. A call that is only logged is also allowed."""
        verdict = next((each for each in _STRICTEST_FIRST if each in self.verdicts), "allow")
        if case.expect != verdict and (case.expect, verdict) != ("allow", "log"):
            because = f": {self.verdicts[verdict]}" if verdict in self.verdicts else ""
            return f"expected {case.expect}, got {verdict}{because}"
        if case.rule is not None and case.rule not in self.fired:
            return f"{case.rule} did not fire; {self.verdicts.get(verdict, 'nothing did')}"
        return None

    def note(self, case: Case) -> str:
        """Warn of a denial that may be the right verdict for a wrong reason."""
        cause = self.verdicts.get("deny", "")
        return f" (but only since {cause})" if "can't be evaluated" in cause and not case.failed_lookups else ""


def run_case(case: Case, policy: Policy, host: Host) -> Outcome:
    """Judge a case's call, or raise `BadCase`."""
    names = [check.name for check in (*policy.table.rules, *policy.table.limits)]
    if case.rule is not None and case.rule not in names:
        raise BadCase(f"there is no rule or limit named {case.rule}; {suggestion(case.rule, names, 'there are')}")
    if any(case.tool in info.names for info in host.withheld_tools):
        return Outcome(verdicts={"deny": f"{case.tool} is kept out by allow or deny"})
    facts = Facts(case.tool, case.arguments, case.moment, case.caller, case.attributes, case.session, case.source)
    made, earlier = _made(facts, policy, host), []
    for call in case.earlier:
        started = read_time(call.at) if call.at else facts.started
        earlier.append(_made(replace(facts, tool=call.tool, arguments=call.arguments, started=started), policy, host))
    outcome = Outcome()
    if policy.rulebook:
        _hear_rules(outcome, case, policy.rulebook, made, History([_remembered(call, host) for call in earlier]))
    for limit in policy.limits:
        try:
            if limit.covers(made.facts.names, made.plugin) and _goes_over(limit, made, earlier):
                outcome.fired.append(limit.name)
                outcome.verdicts.setdefault(limit.then, f"{limit.name} allows {limit.words()}")
        except NoCharge as problem:
            outcome.verdicts.setdefault("log" if limit.then == "log" else "deny", f"{limit.name}: {problem}")
    if made.needs_approval:
        outcome.verdicts.setdefault("ask", f"{made.facts.tool} is not under auto_approve")
    return outcome


def _made(facts: Facts, policy: Policy, host: Host) -> _Made:
    allowed = host.all_tools
    name = next((name for name in allowed if facts.tool in host.tool_info(name).names), facts.tool)
    is_covered = any(check.covers((name,), None) for check in (*policy.table.rules, *policy.table.limits))
    if name not in allowed and (is_covered or (policy.rulebook and policy.rulebook.remembers((name,), None))):
        return _Made(facts)
    view = host.scoped(caller=facts.caller or None, attributes=facts.attributes, session=facts.session or None)
    checked = view.check(name, facts.arguments)
    if checked.error:
        raise BadCase(f"the call of {name} is refused before any rule ({checked.error.code}): {checked.error.message}")
    info = host.tool_info(checked.meta["tool"])
    converted = replace(
        facts, tool=info.tool.name, arguments=checked.value, original_name=next(iter(info.names[1:]), None)
    )
    return _Made(converted, info.whole, info.plugin, info.needs_approval)


def _remembered(call: _Made, host: Host) -> Earlier:
    masked = host.masked(call.facts.arguments, call.tool)
    return Earlier.of(call.facts, call.plugin, masked, shape_of(call.tool))


def _hear_rules(outcome: Outcome, case: Case, rulebook: Rulebook, made: _Made, history: History) -> None:
    facts = made.facts
    hearing = Hearing(rulebook.for_tool(facts.names, made.plugin, made.tool), facts, history)
    lookups = [(rule, lookup) for rule in hearing.rules.rules for lookup in rule.lookups]
    names = [lookup.name for _, lookup in lookups]
    for name in [*case.lookups, *case.failed_lookups]:
        if name not in names:
            raise BadCase(f"no rule of {facts.tool} looks up {name}; {suggestion(name, names, 'they look up')}")
    for rule, lookup in lookups:
        if lookup.name in case.failed_lookups:
            hearing.fail(rule, lookup, "the case says so")
        elif lookup.name in case.lookups:
            hearing.looked_up[rule][lookup.name] = read_json_text(case.lookups[lookup.name])
        elif rule not in hearing.answers:
            raise BadCase(f"{rule.name} looks up {lookup.name}; give the result, as lookups.{lookup.name} = {{...}}")
    hearing.wanted()
    outcome.fired += [rule.name for rule in hearing.fired()]
    if decision := hearing.decide():
        rule, undecided = decision.rules[0], hearing.undecided()
        cause = f"can't be evaluated: {undecided[rule].cause}" if rule in undecided else "fires"
        outcome.verdicts[decision.then] = f"{rule.name} {cause}"


def _goes_over(limit: Limit, made: _Made, earlier: list[_Made]) -> bool:
    used = [
        charge
        for call in earlier
        if limit.covers(call.facts.names, call.plugin)
        for charge in limit.charges(call.facts, call.tool, call.facts.caller)
        if charge.rate.end(call.facts.started.timestamp()) > made.facts.started.timestamp()
    ]
    for charge in limit.charges(made.facts, made.tool, made.facts.caller):
        costs = [each.cost for each in used if (each.counter, each.rate) == (charge.counter, charge.rate)]
        if charge.cost and reduce(EXACT.add, costs, charge.cost) > charge.rate.amount:
            return True
    return False
