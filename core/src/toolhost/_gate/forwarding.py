"""Reading a forwarder's call as the call that it names, so that there is one call and one way through the gate."""

from contextlib import suppress
from dataclasses import replace
from typing import Any

from toolhost._base.errors import Refusal, ToolDefinitionError
from toolhost._base.text import clip
from toolhost._gate.gate import Gate
from toolhost._gate.record import Record
from toolhost._gate.view import View
from toolhost._tools.arguments import Malformed, read_object
from toolhost._tools.tool import binding_of
from toolhost._validation.repair import RepairMode


def follow_forwarder(record: Record) -> None:
    """Turn a forwarder's call into the one that it names. It comes first, so that a batch knows which calls read."""
    call, gate = record.call, record.gate
    if record.view.find(call.tool, gate.catalog, listed_only=record.listed_only):
        try:
            name, record.given = _named_call(record.given, gate, record.view, record.repair)
        except Exception as error:  # It is raised again at admission, where it gets its result and its line.
            record.given = Malformed(error)
        else:
            record.facts["forwarded_by"], call.tool = call.tool, clip(name, 100)
            record.listed_only = True


def _named_call(given: object, gate: Gate, view: View, repair: RepairMode) -> tuple[str, Any]:
    """Give the name and the arguments that a forwarder was sent, or raise a `Refusal` that quotes no value."""
    # The arguments stand one level down.
    limits = replace(gate.limits, max_argument_depth=gate.limits.max_argument_depth + 1)
    sent, _ = read_object(given, limits, repair, exact=False)
    name = sent.get("name")
    if not isinstance(name, str) or not name:
        raise Refusal("invalid_arguments", "name must be the name of the tool to call, as a string")
    if stray := sent.keys() - {"name", "arguments"}:
        problem = f"{clip(min(stray), 60)} is not a field here; put what {clip(name, 64)} takes inside arguments"
        raise Refusal("invalid_arguments", problem)
    target = view.find(name, gate.catalog, listed_only=True)
    if target is None:
        return name, sent.get("arguments")  # The gate refuses it, as it would a direct call.
    if target.tool.forwards:
        raise Refusal("invalid_arguments", f"{name} only passes a call on; name the tool that does the work")
    with suppress(ToolDefinitionError):  # The gate reports an unusable tool under that tool's own name.
        if binding_of(target.whole).takes_decimals:
            sent, _ = read_object(given, limits, repair, exact=True)
    return name, sent.get("arguments")
