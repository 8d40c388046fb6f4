"""Trying the rules on calls that the log has recorded."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any, Literal

from toolhost import Host
from toolhost.plumbing import read_time
from toolhost_policy.rules.references import Reference
from toolhost_policy.rules.rulebook import Facts, Rulebook

# Calls that ended so were refused before any rule could see them.
_NOT_ADMITTED = ("invalid_arguments", "too_large", "cut_off", "unknown_tool", "not_allowed")
_LOG_MASK, _LOG_CUT = "***", "…"

Outcome = Literal["deny", "ask", "unknown", "pass", "skipped"]


@dataclass(frozen=True)
class Finding:
    """What the rules would make of one logged call, which of them say so, and why."""

    outcome: Outcome
    rules: tuple[str, ...] = ()
    reason: str = ""


def replay_line(line: dict[str, Any], rulebook: Rulebook, host: Host) -> Finding:
    """Judge a `tool_call` line. A rule that reads what the log has not kept is never guessed at."""
    name, sent = line.get("tool"), line.get("original_arguments", line.get("arguments"))
    was_admitted = line.get("status") not in _NOT_ADMITTED or "original_arguments" in line
    if not (was_admitted and isinstance(name, str) and isinstance(sent, dict)):
        return Finding("skipped")
    try:
        info = host.tool_info(name)
        rules = rulebook.for_tool(name, info.plugin, info.tool)
    except KeyError:
        rules = rulebook.for_tool(name, str(line.get("plugin")), None)
    if not rules.rules:
        return Finding("pass")
    gaps: dict[Reference, str] = {("attributes", None): "attributes are not logged"}
    if rules.tool is None:
        gaps["arguments", None] = f"this host has no tool {name}, so its arguments' types and defaults are unknown"
    arguments = _arguments(name, sent, host, gaps) if rules.tool else {}
    facts = Facts(name, arguments, line.get("caller"), {}, line.get("source", ""), _started(line, gaps))
    causes = [rule.gap(gaps) for rule in rules.rules]
    known = [False if cause else answer for cause, answer in zip(causes, rules.answers(facts), strict=True)]
    decision = rules.decide(known)
    # An unknown rule could turn any answer but a denial into one, if only by failing to evaluate.
    if any(causes) and not (decision and decision.then == "deny"):
        unknown = {rule.name: cause for rule, cause in zip(rules.rules, causes, strict=True) if cause}
        at_least = [f"{', '.join(decision.rules)} would ask, unless it is denied"] if decision else []
        return Finding("unknown", tuple(unknown), "; ".join([*dict.fromkeys(unknown.values()), *at_least]))
    return Finding(decision.then, tuple(decision.rules), decision.reason) if decision else Finding("pass")


def _arguments(name: str, sent: dict[str, Any], host: Host, gaps: dict[Reference, str]) -> dict[str, Any]:
    """Give what the function would get for what the log says was sent. What can't be known goes into `gaps`."""
    if any(map(_is_altered, sent)):
        gaps["arguments", None] = "some arguments are missing from the log"
        return {}
    altered = [key for key, value in sent.items() if _is_altered(value)]
    for key in altered:
        gaps["arguments", key] = f"arguments.{key} is masked or cut in the log"
    # What is left of an argument may not be valid, and the others can often be converted without it.
    for arguments in (sent, {key: value for key, value in sent.items() if key not in altered}):
        checked = host.check(name, arguments)
        if checked.ok:
            return dict(checked.value)
    gaps["arguments", None] = (
        f"the arguments can't be converted without {altered[0]}, which is masked or cut in the log"
        if altered
        else f"{name} no longer takes these arguments"
    )
    return {}


def _is_altered(value: Any) -> bool:
    if isinstance(value, dict):
        return any(map(_is_altered, [*value, *value.values()]))
    if isinstance(value, list):
        return any(map(_is_altered, value))
    return isinstance(value, str) and (_LOG_MASK in value or value.startswith(_LOG_CUT) or value.endswith(_LOG_CUT))


def _started(line: dict[str, Any], gaps: dict[Reference, str]) -> datetime:
    try:
        return read_time(line["timestamp"]) - timedelta(milliseconds=line["duration_ms"])
    except (KeyError, TypeError, ValueError, OverflowError):
        gaps["now", None] = "the line has no time"
        return datetime.now().astimezone()
