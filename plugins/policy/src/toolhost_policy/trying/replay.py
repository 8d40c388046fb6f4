"""Trying the rules on calls that the log has recorded."""

from collections import defaultdict
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any, Literal

from toolhost import Host
from toolhost.plumbing import read_time
from toolhost_policy.expressions.facts import Facts
from toolhost_policy.expressions.shapes import shape_of
from toolhost_policy.history.calls import Earlier, History, bounded, kept_under
from toolhost_policy.rules.hearing import Hearing
from toolhost_policy.rules.rule import Rule
from toolhost_policy.rules.rulebook import Rulebook
from toolhost_store import row_key

# Calls that ended so were refused before any rule could see them.
_NOT_ADMITTED = ("invalid_arguments", "too_large", "cut_off", "unknown_tool", "not_allowed")
_LOG_MASK, _LOG_CUT = "***", "…"

Outcome = Literal["deny", "ask", "log", "unknown", "pass", "skipped"]
_Line = dict[str, Any]
_Gaps = dict[tuple[str, ...], str]
"""Why each of some values is not to be had."""


@dataclass(frozen=True)
class Finding:
    """What the rules would make of one logged call, which of them say so, and why."""

    outcome: Outcome
    rules: tuple[str, ...] = ()
    reason: str = ""


class Replay:
    """Judges a log's `tool_call` lines, in order. A rule that reads what the log has not kept is never guessed at."""

    def __init__(self, rulebook: Rulebook, host: Host) -> None:
        self._rulebook, self._host = rulebook, host
        allowed = map(host.tool_info, host.all_tools)
        self._tools = {name: info for info in allowed for name in info.names}
        self._sessions: defaultdict[str, History] = defaultdict(History)

    def judge(self, line: _Line) -> Finding:
        """Judge the next line."""
        name, sent = line.get("tool"), line.get("original_arguments", line.get("arguments"))
        was_admitted = line.get("status") not in _NOT_ADMITTED or "original_arguments" in line
        if not (was_admitted and isinstance(name, str) and isinstance(sent, dict)):
            return Finding("skipped")
        info = self._tools.get(name)
        names, plugin, tool = (
            (info.names, info.plugin, info.whole) if info else ((name,), str(line.get("plugin")), None)
        )
        rules, finding = self._rulebook.for_tool(names, plugin, tool), Finding("pass")
        sessions = [row_key(line.get("caller"), name) for name in kept_under(line.get("session"))]
        if rules.rules and "repeat_of" not in line:  # A repeat is answered before any rule.
            facts, gaps = self._facts(line, names, sent)
            history = bounded(*(self._sessions.get(session) or History() for session in sessions))
            finding = _finding(Hearing(rules, facts, history), line, gaps)
        was_made = line.get("status") == "ok" and not line.get("is_lookup") and "repeat_of" not in line
        if was_made and finding.outcome != "deny" and self._rulebook.remembers(names, plugin):
            facts, gaps = self._facts(line, names, line["arguments"])
            call = Earlier.of(facts, plugin, facts.arguments, shape_of(tool))
            lost = [path[1] if len(path) > 1 else "*" for path in gaps if path[0] == "arguments"]
            for session in sessions:
                self._sessions[session].calls.append(replace(call, left_out=[*call.left_out, *lost]))
        return finding

    def _facts(self, line: _Line, names: tuple[str, ...], sent: dict[str, Any]) -> tuple[Facts, _Gaps]:
        gaps: _Gaps = {}
        attributes = line["attributes"] if isinstance(line.get("attributes"), dict) else {}
        caller, session, arguments = line.get("caller"), line.get("session"), {}
        if info := self._tools.get(names[0]):
            view = (
                self._host.scoped(caller=caller, session=session, attributes=attributes) if info.presets else self._host
            )
            arguments = _arguments(names[0], {key: sent[key] for key in sent if key not in info.presets}, view, gaps)
        else:
            gaps["arguments",] = f"this host has no tool {names[0]}, so its arguments' types and defaults are unknown"
        who = caller, attributes, session, line.get("source", "")
        return Facts(names[0], arguments, _started(line, gaps), *who, *names[1:]), gaps


def _finding(hearing: Hearing, line: _Line, gaps: _Gaps) -> Finding:
    unknown = {rule: cause for rule in hearing.rules.rules if (cause := _gap(rule, hearing.facts, line, gaps))}
    hearing.answers |= dict.fromkeys(unknown, False)
    hearing.wanted()
    for rule, answer in hearing.undecided().items():
        if answer.is_for_history:  # The log keeps less of a call than a history does.
            unknown[rule], hearing.answers[rule] = answer.cause, False
        elif rule.then == "log":  # It would deny, once it is enforced.
            unknown[rule] = f"it can't be evaluated: {answer.cause}"
    decision = hearing.decide()
    names = tuple(rule.name for rule in decision.rules) if decision else ()
    # An unknown rule could turn any answer but a denial into one, if only by failing to evaluate.
    if unknown and not (decision and decision.then == "deny"):
        at_least = [f"{', '.join(names)} would {decision.then}, unless it is denied"] if decision else []
        reason = "; ".join([*dict.fromkeys(unknown.values()), *at_least])
        return Finding("unknown", tuple(rule.name for rule in unknown), reason)
    return Finding(decision.then, names, decision.reason) if decision else Finding("pass")


def _gap(rule: Rule, facts: Facts, line: _Line, gaps: _Gaps) -> str | None:
    """Say why a value that a rule reads is not to be had, if one is not."""
    if rule.lookups:
        return "the results of look-ups are not logged"
    absent, references = line.get("attributes_absent", ()), rule.condition.references
    names = references.keys_in("attributes")
    if references.takes_all_of("attributes") and ("*" not in absent or _is_altered(facts.attributes)):
        return "not all attributes were logged"
    for name in names:
        if _is_altered(facts.attributes.get(name)):
            return f"attributes.{name} is masked or cut in the log"
        if name not in facts.attributes and name not in absent and "*" not in absent:
            return f"attributes.{name} was not logged, since no rule read it then"
    return next((cause for path, cause in gaps.items() if rule.reads(*path)), None)


def _arguments(name: str, sent: dict[str, Any], host: Host, gaps: _Gaps) -> dict[str, Any]:
    """Give what the function would get for what the log says was sent. What can't be known goes into `gaps`."""
    if any(map(_is_altered, sent)):
        gaps["arguments",] = "some arguments are missing from the log"
        return {}
    altered = [key for key, value in sent.items() if _is_altered(value)]
    for key in altered:
        gaps["arguments", key] = f"arguments.{key} is masked or cut in the log"
    # What is left of an argument may not be valid, and the others can often be converted without it.
    for arguments in (sent, {key: value for key, value in sent.items() if key not in altered}):
        checked = host.check(name, arguments)
        if checked.ok:
            return dict(checked.value)
    gaps["arguments",] = (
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


def _started(line: _Line, gaps: _Gaps) -> datetime:
    try:
        return read_time(line["timestamp"]) - timedelta(milliseconds=line["duration_ms"])
    except (KeyError, TypeError, ValueError, OverflowError):
        gaps["now",] = "the line has no time"
        return datetime.now().astimezone()
