"""Runs of format 1, which knew a repeat by its arguments, or not at all."""

from toolhost import Host
from toolhost.formats import ToolCall
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.models.base import Json


def upgraded(data: Json, host: Host) -> Json:
    """Give a run's data with a fingerprint for each call that it is known to have made."""
    made = data.get("made", {})
    waiting = [call for call in data["turn"]["calls"] if call["ticket"]] if data["turn"] else []
    calls = [_made(host, **each["meaning"], outdated=False) | _flags(each) for each in made.get("calls", ())]
    calls += [_made(host, **meaning, outdated=True) for meaning in made.get("outdated", ())]
    calls += [_made(host, **meaning, outdated=False) for meaning in made.get("current", ())]
    known = {call["fingerprint"] for call in calls}
    unlisted = [_made(host, call["name"], call["arguments"], outdated=False) for call in waiting]
    calls += [call for call in unlisted if call["fingerprint"] not in known]
    return {**data, "made": {"calls": calls, "unmade": made.get("unmade", {})}}


def _made(host: Host, tool: str, arguments: object, *, outdated: bool) -> Json:
    checked = CheckedCall.of(ToolCall("", tool, arguments), host)
    return {"fingerprint": checked.fingerprint, "final": checked.is_write, "outdated": outdated}


def _flags(made: Json) -> Json:
    return {"final": made["final"], "outdated": made["outdated"]}
