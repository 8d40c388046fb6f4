"""The core's side of lint. The rules come in a package of their own."""

from collections.abc import Collection, Iterable, Mapping
from dataclasses import asdict

from toolhost._base.optional import load_part
from toolhost._tools.tool import AnyTool

Finding = dict[str, str]  # Its keys are rule, tool, message and fix.


def lint_tools(
    tools: Iterable[AnyTool], ignore: Mapping[str, Collection[str]] | None = None, hidden: Collection[str] = ()
) -> list[Finding]:
    """Apply the rules that `ignore` leaves on."""
    apply_rules = load_part("lint", plugin="devkit", needed_by="lint")
    return [asdict(finding) for finding in apply_rules(list(tools), ignore, hidden)]
