"""The settings, checked and made into rules, limits and redactions, and the hooks that enforce them."""

from collections import Counter
from collections.abc import Sequence
from importlib.util import find_spec
from typing import TYPE_CHECKING

from toolhost import ConfigError, Settings, ToolInfo, hookimpl
from toolhost.plumbing import suggestion, tool_matches
from toolhost_policy.settings import Entry, PolicySettings

if TYPE_CHECKING:
    from toolhost_policy.rules.rulebook import Rulebook


class Policy:
    """One host's policy. Each part is imported only if it is configured, since each stands on a heavy library."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.table = table = settings.parse(PolicySettings)
        self._entries: list[Entry] = [*table.rules, *table.limits, *table.redact]
        self.parts: list[object] = []  # Only these have hooks on a call's path, since each one costs time.
        self.rulebook: Rulebook | None = None
        _name("rule", table.rules)
        _name("limit", table.limits)
        _name("redaction", table.redact)
        if table.limits:
            from toolhost_policy.limit_store import open_store

            self._store = open_store(table.store, settings)
        try:
            self._build()
        except ConfigError as error:
            raise settings.error(str(error)) from None

    @hookimpl
    def toolhost_check_setup(self, tools: list[ToolInfo], required: bool) -> list[str]:
        """Refuse a policy that could lapse unnoticed or can't fit its tools, and warn of patterns that do nothing."""
        if self._entries and not required:
            raise self._settings.error(
                'add require = ["policy"] above the first table, so that no call runs if this plugin is ever missing'
            )
        if required and not self._entries:
            raise self._settings.error(
                "policy is required, but has no rule, limit or redaction, as if the file were cut short; add one, or "
                "take policy off require"
            )
        if self.rulebook and (problems := self.rulebook.misfits(tools)):
            raise self._settings.error(problems[0])
        return [
            f"{entry.name}: the pattern {pattern} {problem}"
            for entry in self._entries
            for pattern in entry.tools
            if pattern != "*" and (problem := _why_idle(pattern, tools))
        ]

    def _build(self) -> None:
        table = self.table
        for name, count in Counter(entry.name for entry in self._entries).items():
            if count > 1:
                raise ConfigError(f"{count} entries are named {name}; rename one, so that the log can tell them apart")
        if table.rules:
            if not find_spec("cel_expr_python"):
                raise ConfigError(
                    "rules need cel-expr-python, which is missing; install toolhost on Python 3.11 to 3.14"
                )
            from toolhost_policy.rules.guard import RuleGuard
            from toolhost_policy.rules.rulebook import Rulebook

            self.rulebook = Rulebook(table.rules)
            self.parts.append(RuleGuard(self.rulebook))
        if table.limits:
            from toolhost_policy.rate_limits import RateLimits

            self.parts.append(RateLimits(table.limits, self._store))
        if table.redact:
            from toolhost_policy.redaction import Redaction

            self.parts.append(Redaction(table.redact))


def _name(kind: str, entries: Sequence[Entry]) -> None:
    for number, entry in enumerate(entries, 1):
        entry.name = entry.name or f"{kind} {number}"


def _why_idle(pattern: str, tools: Sequence[ToolInfo]) -> str | None:
    """Say why no call will ever match a pattern, if none will."""
    matched = [info.tool for info in tools if tool_matches(pattern, info.tool.name, info.plugin)]
    if not matched:
        return f"matches no tool; {suggestion(pattern, [info.tool.name for info in tools], 'the tools are')}"
    if all(tool.forwards for tool in matched):
        return f"matches only {matched[0].name}, whose calls count as those of the tools that it names; list those"
    return None
