"""Who can do what: each tool as allowed, asked or denied for one caller, whatever its arguments."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from datetime import UTC, datetime
from importlib.util import find_spec
from typing import TYPE_CHECKING, Any

from toolhost import Host, ToolInfo
from toolhost_policy.policy import Policy

if TYPE_CHECKING:
    from toolhost_policy.rules.rule import Rule

Json = dict[str, Any]
_OF_ONE_CALL = ("arguments", "lookups", "history", "now", "session")


@dataclass
class Who:
    """A caller to report on. `allow` is what a token or some scopes narrow them to, and `through` names those."""

    caller: str | None = None
    attributes: Mapping[str, Any] | None = field(default_factory=dict)  # It is None if they could be any.
    source: str | None = None
    allow: list[str] | None = None
    through: str | None = None


def reports(policy: Policy, host: Host, caller: str | None, attributes: Mapping[str, Any] | None) -> list[Json]:
    """Give a report for each of `_callers`."""
    return [
        {"caller": who.caller, "through": who.through, "tools": _access_of(policy, host, who)}
        for who in _callers(host, caller, attributes)
    ]


def _callers(host: Host, caller: str | None, attributes: Mapping[str, Any] | None) -> list[Who]:
    """Give the named caller, as `serve` would narrow them; or else a nameless one, and each token and scope."""
    plain = Who(caller, attributes or {})
    if not find_spec("toolhost_mcp_bridge"):
        return [plain]
    from toolhost_mcp_bridge import grants

    granted = grants(host.settings("mcp_bridge"))
    tokens = {
        name: Who(name, attributes or {}, "mcp", allow, f"token {name}") for name, allow in granted.tokens.items()
    }
    if caller is None and attributes is None:
        scopes = [Who(None, None, "mcp", allow, f"scope {name}") for name, allow in granted.scopes.items()]
        return [plain, *tokens.values(), *scopes]
    if caller in tokens:
        return [tokens[caller]]
    if (
        granted.scopes
        and attributes
        and ((held := granted.scopes_of(attributes)) or {"scope", "scp"} & attributes.keys())
    ):
        allow = [pattern for scope in held for pattern in granted.scopes[scope]]
        return [Who(caller, attributes, "mcp", allow, f"scopes {' '.join(held) or '(none)'}")]
    return [plain]


def _access_of(policy: Policy, host: Host, who: Who) -> list[Json]:
    """Give each tool's `access` and `reason`, with the `rules` that may fire and the `limits` that apply."""
    view, configured = host.scoped(allow=who.allow), host.all_tools
    rows = [_allowed(policy, view, view.tool_info(name), who) for name in view.all_tools]
    for info in view.withheld_tools:
        cause = f"not opened by its {who.through}" if info.tool.name in configured else "kept out by allow or deny"
        rows.append(_row(info, "denied", cause, [], []))
    return sorted(rows, key=lambda row: row["tool"])


def access_lines(rows: list[Json]) -> Iterator[str]:
    """Word a caller's access as a table."""
    width = max((len(row["tool"]) for row in rows), default=0)
    for row in rows:
        notes = [row["reason"]] if row["reason"] else []
        notes += [f"may {rule['then']}: {rule['name']}" for rule in row["rules"] if rule["fires"] == "sometimes"]
        notes += [f"{limit['name']} ({limit['then']}): {limit['allows']}" for limit in row["limits"]]
        yield f"{row['tool']:{width}}  {row['access']:7}  {'; '.join(notes)}".rstrip()


def _allowed(policy: Policy, view: Host, info: ToolInfo, who: Who) -> Json:
    if info.tool.forwards:
        return _row(info, "allowed", "as the tool that it names", [], [])
    rules: list[Json] = []
    denials: list[str] = []
    asks: list[str] = []
    for rule in policy.rulebook.for_tool(info.names, info.plugin, info.whole).rules if policy.rulebook else ():
        fires, problem = _fires(rule, info.names, view, who)
        if problem and rule.then != "log":
            denials.append(f"{rule.name} can't be evaluated: {problem}")
        elif fires and rule.then != "log":
            (denials if rule.then == "deny" else asks).append(rule.name)
        if fires is not False:
            how_often = "always" if fires else "sometimes"
            rules.append({"name": rule.name, "then": rule.then, "when": rule.condition.source, "fires": how_often})
    limits = [limit.summary() for limit in policy.limits if limit.covers(info.names, info.plugin)]
    if denials:
        return _row(info, "denied", denials[0], rules, limits)
    if info.needs_approval:
        asks.append("not under auto_approve")
    private = ["private, so served only with --allow-private"] if info.tool.private and who.source == "mcp" else []
    return _row(info, "asked" if asks else "allowed", ", ".join([*asks, *private]) or None, rules, limits)


def _fires(rule: "Rule", names: tuple[str, ...], view: Host, who: Who) -> tuple[bool | None, str | None]:
    """Say whether a rule fires, or None if that depends on the call; and why it could never be evaluated, if so.

    What is not known is left out, and CEL gives an answer all the same where the rest settles it.
    """
    from toolhost_policy.expressions.expression import NoValue
    from toolhost_policy.expressions.facts import Facts
    from toolhost_policy.expressions.shapes import ANYTHING

    for lookup in rule.lookups:
        if not any(lookup.tool in view.tool_info(name).names for name in view.all_tools):
            return True, f"this caller may not use {lookup.tool}, which it looks up"
    unknown = [*_OF_ONE_CALL, *(["source"] if who.source is None else [])]
    unknown += ["caller", "attributes"] if who.attributes is None else []
    facts = Facts(names[0], {}, datetime.now(UTC), who.caller, dict(who.attributes or {}), None, who.source or "")
    reader = rule.condition.reader
    try:
        known = {name: value for name, value in reader.variables(facts, ANYTHING, {}).items() if name not in unknown}
        return bool(rule.condition.value_in(known, names, twins=True)), None
    except NoValue as problem:
        return (None, None) if any(map(rule.condition.references.touches, unknown)) else (True, str(problem))


def _row(info: ToolInfo, access: str, reason: str | None, rules: list[Json], limits: list[Json]) -> Json:
    return {
        "tool": info.tool.name,
        "plugin": info.plugin,
        "access": access,
        "reason": reason,
        "rules": rules,
        "limits": limits,
    }
