"""Rules that can't work with a host's tools. Each would refuse every call, or silently never fire."""

from collections.abc import Collection, Iterator, Sequence
from graphlib import CycleError, TopologicalSorter
from typing import Any

from toolhost import Tool, ToolDefinitionError, ToolInfo
from toolhost.plumbing import compact_json, suggestion, warn
from toolhost.schema import document_of
from toolhost_policy.expressions.choices import choices_without
from toolhost_policy.expressions.expression import Expression
from toolhost_policy.expressions.references import EACH, Path, spelt
from toolhost_policy.expressions.shapes import shape_of
from toolhost_policy.history.calls import FIELDS
from toolhost_policy.rules.rule import Lookup, Rule

_JSON_TYPES = {bool: "boolean", int: "number", float: "number", str: "string"}
_Tools = Sequence[Tool[..., Any]]


def misfits(
    rules: Sequence[Rule], tools: Sequence[ToolInfo], withheld: Collection[str], *, are_all: bool
) -> Iterator[str]:
    """Word each problem. Unless the tools `are_all` that there will be, a look-up may name another."""
    by_name = {name: info for info in tools for name in info.names}
    for rule in rules:
        covered = [info for info in tools if rule.covers(info.names, info.plugin)]
        remembered = [info for info in tools if rule.remembers(info.names, info.plugin)]
        is_in_use = any(info.tool.name not in withheld for info in covered)
        for lookup in rule.lookups:
            if lookup.tool not in by_name and not are_all:
                if covered:
                    warn(f"{rule.name} looks up {lookup.tool}, which this host lacks")
            elif problem := _lookup_problem(lookup, by_name, withheld if is_in_use else ()):
                yield f"{rule.name}: the look-up {lookup.name} {problem}"
        for formula in rule.formulas:
            yield from (
                f"{rule.name} {problem}" for problem in argument_problems(formula, [info.whole for info in covered])
            )
            yield from (f"{rule.name} {problem}" for problem in _history_problems(formula, rule, remembered))
    yield from _circles(rules, by_name)


def argument_problems(expression: Expression, tools: _Tools, path: Path = ("arguments",)) -> Iterator[str]:
    """Word each argument that an expression names, and that none of the tools has, or has with such a value."""
    if not tools:
        return
    for name in expression.references.keys_in(*path):
        if not any(_may_have(tool, name) for tool in tools):
            hint = suggestion(name, sorted({field for tool in tools for field in shape_of(tool).fields}), "they have")
            yield f"reads {spelt((*path, name))}, which none of its tools has; {hint}"
    for compared, other in expression.references.compared:
        if compared[:-1] == path and isinstance(argument := compared[-1], str):
            kind = _JSON_TYPES[type(other)]
            if not any(_may_have(tool, argument, kind) for tool in tools):
                fix = "remove the quotes" if kind == "string" else "put the value in quotes, if it is text"
                yield f"compares {spelt(compared)} with a {kind}, which it never is; {fix}"
        if compared[: len(path)] == path and (values := _choices_without(other, tools, compared[len(path) :])):
            spellings = dict.fromkeys(map(compact_json, values))
            hint = suggestion(compact_json(other), spellings, "it may be")
            yield f"compares {spelt(compared)} with {compact_json(other)}, which it never is; {hint}"


def _history_problems(expression: Expression, rule: Rule, remembered: Sequence[ToolInfo]) -> Iterator[str]:
    for name in expression.references.keys_in("history", EACH):
        if name not in FIELDS:
            yield f"reads {name} of a call in history, which has only {', '.join(FIELDS)}"
    yield from argument_problems(expression, [info.whole for info in remembered], ("history", EACH, "arguments"))
    names = [name for info in remembered for name in info.names]
    for path, other in expression.references.compared:
        if path == ("history", EACH, "tool"):
            name = str(other)
            if name not in names and not rule.remembers((name,), None):
                hint = suggestion(name, names, "it remembers")
                yield f"looks for {name} in history, but does not remember it; {hint}"


def _lookup_problem(lookup: Lookup, tools: dict[str, ToolInfo], withheld: Collection[str]) -> str | None:
    if lookup.tool not in tools:
        return f"names no tool; there is no {lookup.tool}; {suggestion(lookup.tool, tools, 'the tools are')}"
    tool = tools[lookup.tool].tool
    if not tool.read_only:
        return f"calls {tool.name}, which is not read-only; a look-up must change nothing"
    if tool.name in withheld:
        return f"calls {tool.name}, which allow or deny keeps out; a look-up takes the gate, so allow it"
    for name in lookup.arguments:
        if not _may_have(tool, name):
            return f"gives {name}, which {tool.name} lacks; {suggestion(name, shape_of(tool).fields, 'it has')}"
    missing = [name for name in tool.schema.get("required", ()) if name not in lookup.arguments]
    return f'lacks {missing[0]}, which {tool.name} needs; add arguments.{missing[0]} = "..."' if missing else None


def _circles(rules: Sequence[Rule], tools: dict[str, ToolInfo]) -> Iterator[str]:
    """A look-up takes the gate, so the rules of its own tool make their look-ups too."""
    looked_up = [tools[lookup.tool] for rule in rules for lookup in rule.lookups if lookup.tool in tools]
    graph = {
        info.tool.name: {
            tools[lookup.tool].tool.name
            for rule in rules
            if rule.covers(info.names, info.plugin)
            for lookup in rule.lookups
            if lookup.tool in tools
        }
        for info in looked_up
    }
    try:
        TopologicalSorter(graph).prepare()
    except CycleError as error:
        circle = " looks up ".join(reversed(error.args[1]))
        yield f"the rules' look-ups go in a circle: {circle}; narrow the rules' tools, so that one of these has none"


def _choices_without(literal: Any, tools: _Tools, path: Path) -> list[Any]:
    try:
        return choices_without(literal, [document_of(tool.schema) for tool in tools], path)
    except ToolDefinitionError:
        return []


def _may_have(tool: Tool[..., Any], name: str, json_type: str | None = None) -> bool:
    try:
        shape = shape_of(tool)
    except ToolDefinitionError:  # The tool can't run, and the fault is not the rule's.
        return True
    return shape.may_have(name) and (json_type is None or shape.field(name).may_be(json_type))
