"""One rule, compiled."""

import json
from functools import cached_property
from graphlib import CycleError, TopologicalSorter

from toolhost import ConfigError
from toolhost.plumbing import suggestion, tool_matches
from toolhost_policy.expressions.facts import Formula
from toolhost_policy.expressions.trend import Trend
from toolhost_policy.settings import LookupSettings, RuleSettings

_VERBS = {"ask": "asks about", "deny": "denies", "log": "notes"}


class Lookup:
    """A call that a rule makes. It `needs` the look-ups that its arguments read."""

    def __init__(self, name: str, settings: LookupSettings) -> None:
        self.name, self.tool = name, settings.tool
        self.arguments = {
            key: Formula(value if isinstance(value, str) else json.dumps(value), f"lookups.{name}.arguments.{key}")
            for key, value in sorted(settings.arguments.items())
        }
        self.needs = {key for formula in self.arguments.values() for key in formula.references.keys_in("lookups")}


class Rule:
    """Making one raises a `ConfigError` if it can't work with any tool. `formulas` are all its expressions."""

    def __init__(self, settings: RuleSettings) -> None:
        self.name, self.then, self.covers = settings.name, settings.then, settings.covers
        self.tools, self.approvers, self.remember = settings.tools, settings.approvers, settings.remember
        self.reason = settings.reason or f"the policy {_VERBS[self.then]} this call ({self.name})"
        try:
            self.condition = Formula(settings.when, "`when`")
            self.lookups = [Lookup(name, lookup) for name, lookup in settings.lookups.items()]
            self.formulas = [self.condition, *(each for lookup in self.lookups for each in lookup.arguments.values())]
            self._check_condition()
            self._put_lookups_in_order()
        except ConfigError as error:
            raise ConfigError(f"{self.name}: {error}") from None

    @cached_property
    def trend(self) -> Trend:
        """Which way its answer can turn as `history` grows. A look-up that depends on that could give anything."""
        looks_up_by_it = any(formula.references.touches("history") for formula in self.formulas[1:])
        return "any" if looks_up_by_it else self.condition.trend

    def reads(self, *path: str) -> bool:
        """Say whether any of its expressions reads a value."""
        return any(formula.references.touches(*path) for formula in self.formulas)

    def remembers(self, names: tuple[str, ...], plugin: str | None) -> bool:
        """Say whether a tool's calls are in its `history`."""
        return tool_matches(self.remember, names, plugin)

    def _check_condition(self) -> None:
        if self.condition.type not in ("bool", "dyn"):
            kind = self.condition.type
            raise ConfigError(f"`when` must be true or false, and its type is {kind}; compare it with something")
        if self.reads("history") and not self.remember:
            raise ConfigError('it reads history, which would be empty; list the tools to keep, as remember = ["NAME"]')
        if self.remember and not self.reads("history"):
            raise ConfigError("it has remember, but never reads history; test that in `when`, or remove remember")
        if self.reads("lookups") and not self.lookups:
            raise ConfigError('it reads lookups, and has none; add one, as lookups.NAME = { tool = "NAME" }')

    def _put_lookups_in_order(self) -> None:
        by_name = {lookup.name: lookup for lookup in self.lookups}
        for formula in self.formulas:
            for name in formula.references.keys_in("lookups"):
                if name not in by_name:
                    raise ConfigError(f"it has no look-up named {name}; {suggestion(name, by_name, 'it has')}")
            if formula is not self.condition and formula.references.takes_all_of("lookups"):
                raise ConfigError("a look-up's arguments must name each look-up that they read, as lookups.NAME")
        try:
            order = TopologicalSorter({name: lookup.needs for name, lookup in by_name.items()}).static_order()
            self.lookups = [by_name[name] for name in order]
        except CycleError as circle:
            raise ConfigError(f"its look-ups need each other in a circle: {', '.join(circle.args[1])}") from None
