"""Finding what would make a model misuse a tool."""

from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from fnmatch import fnmatchcase

from toolhost import ConfigError, ToolDefinitionError, ToolRegistry
from toolhost.plumbing import suggestion
from toolhost_devkit.lint.set_rules import SET_RULES
from toolhost_devkit.lint.tool_rules import TOOL_RULES, AnyTool, Subject

RULES = [*TOOL_RULES, *SET_RULES]


@dataclass(frozen=True)
class Finding:
    """One rule that one tool breaks. `tool` is "*" where the whole set does."""

    rule: str
    tool: str
    message: str
    fix: str


def lint_tools(
    tools: Sequence[AnyTool], ignore: Mapping[str, Collection[str]] | None = None, hidden: Collection[str] = ()
) -> list[Finding]:
    """Apply every rule. `ignore` names the rules to switch off, by a tool's name or a pattern.

    `hidden` names the tools that are not in the definitions, which the rules about the whole set pass over.
    """
    off = [*(ignore or {}).items(), *((str(tool.name), tool.lint_ignore) for tool in tools if tool.lint_ignore)]
    if unknown := [(name, rule) for name, rules in off for rule in rules if rule not in RULES]:
        name, rule = unknown[0]
        raise ConfigError(f"{name} ignores {rule}, which is not a lint rule; {suggestion(rule, RULES, 'rules')}")

    def is_off(rule: str, name: str) -> bool:
        return any(rule in rules and fnmatchcase(name, pattern) for pattern, rules in off)

    findings = _findings(tools, hidden)
    return [found for found, involved in findings if not any(is_off(found.rule, name) for name in involved)]


def _findings(tools: Sequence[AnyTool], hidden: Collection[str]) -> Iterator[tuple[Finding, list[str]]]:
    subjects = []
    for tool in tools:
        try:
            ToolRegistry().register(tool)
            subject = Subject(tool)
        except ToolDefinitionError as error:
            yield Finding("invalid-definition", str(tool.name), str(error), "Mend it as the message says."), []
            continue
        if tool.name not in hidden:
            subjects.append(subject)
        for rule, check in TOOL_RULES.items():
            yield from ((Finding(rule, tool.name, *fault), [tool.name]) for fault in check(subject))
    for rule, check_set in SET_RULES.items():
        yield from ((Finding(rule, names[0], message, fix), names) for names, message, fix in check_set(subjects))
