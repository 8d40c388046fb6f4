"""The first step, which needs no plugin: the allowlist, the limits, parsing, repair, the schema and conversion."""

import math
from contextlib import suppress
from functools import partial
from typing import Any

from toolhost._base.errors import Refusal, ToolDefinitionError
from toolhost._base.text import nearest, suggestion
from toolhost._execution.job import Crashed, Job, NoAnswer
from toolhost._gate.record import MAX_NESTING, Record
from toolhost._gate.reshaping import check_presets, with_presets
from toolhost._tools.arguments import Arguments, read
from toolhost._tools.tool import binding_of

# Below these, checking takes about a millisecond, and a thread would add half as much again.
_LARGE_VALUES, _LARGE_CHARS = 2000, 20_000
_MAX_PROCESSES = 8


async def admit(record: Record, refusal: Refusal | None) -> Arguments:
    """Give the call's valid arguments, or raise a `Refusal`. Large ones are checked off an async caller's loop."""
    refusal = refusal or _ruled_out(record)
    if refusal:
        _read_for_log(record)
        raise refusal
    if not (record.loop and _is_large(record.given)):
        return admit_now(record)
    quota = record.gate.runner.quota("large arguments", record.gate.limits.max_threads)
    try:
        arguments: Arguments = await Job(
            "thread", partial(admit_now, record), record.call_for(math.inf), record.context.copy(), quota
        )
    except Crashed as crash:
        error = crash.error
    except NoAnswer as silence:
        error = Refusal("busy", f"{record.call.tool} did not run, since {silence}; try again later")
    else:
        return arguments
    raise error


def admit_now(record: Record) -> Arguments:
    """Do the checks on this thread."""
    call, gate, view = record.call, record.gate, record.view
    info = view.find(call.tool, gate.catalog, listed_only=record.listed_only)
    if info is None:
        _read_for_log(record)
        raise _not_found(record)
    tool = info.tool
    call.plugin, call.read_only, call.idempotent = info.plugin, tool.read_only, tool.idempotent
    if call.is_lookup:
        info = gate.catalog.for_lookups(info, gate.limits.hook_timeout)
    record.info, record.binding = info, binding_of(info.original or tool)
    if info.original:
        record.selects = info.select is not None and not call.is_lookup
        if info.names[1:]:
            call.original_name = record.facts["original_name"] = info.original.name
    if call.is_lookup and not tool.read_only:
        _read_for_log(record)
        raise Refusal("denied", f"{call.tool} did not run, since a look-up may only read")
    arguments = validate(record)
    if record.twins is not None:
        # A provider's ids are no use as keys, since some reuse them. The log keeps the reply's own key, since a
        # fingerprint would let a short secret be guessed.
        fingerprint = arguments.fingerprint()[:32]
        record.twins[fingerprint] += 1
        call.idempotency_key = f"{call.idempotency_key}:{fingerprint}:{record.twins[fingerprint]}"
    threads = gate.limits.max_threads
    record.quota = gate.runner.quota(call.tool, min(threads, _MAX_PROCESSES) if info.isolated else threads)
    if record.quota.is_stuck:  # Nobody is asked to approve what can't run.
        raise Refusal("busy", f"{call.tool} is stuck on earlier calls and did not run; try again later")
    return arguments


def validate(record: Record) -> Arguments:
    """Make what was given the call's arguments."""
    call, gate, binding = record.call, record.gate, record.binding
    received = record.received = read(record.given, binding, gate.limits, record.repair, gate.mask)
    info = record.info
    if info.presets:
        received = record.received = with_presets(record, received)
    verdict = record.received = binding.validator.judge(received, gate.limits, record.repair)
    call._secrets = verdict.secrets
    try:
        # The fingerprint has the original name, so that a new one lets no call run again.
        arguments = call._arguments = Arguments(call.original_name or call.tool, binding, verdict, info.presets)
    except Refusal as refusal:
        check_presets(record, verdict, refusal.problems)
        raise
    if info.presets:
        check_presets(record, verdict, ())
    if verdict.secrets.found:  # An error may quote a secret as the function got it, trimmed or decoded.
        verdict.secrets = verdict.secrets.including(arguments.as_json())
    if verdict.secrets.found or record.original:
        call._secrets = record.secrets
    return arguments


def never_ran(name: str) -> Refusal:
    """End a call that was given up before its tool started."""
    return Refusal("cancelled", f"{name} was cancelled before it ran")


def _ruled_out(record: Record) -> Refusal | None:
    """Find what stops the call, whatever its tool and arguments."""
    call, key, parent = record.call, record.call.idempotency_key, record.view.parent_call
    if record.gate.missing_plugins:
        return Refusal("denied", f"no tool can run, since {'; and '.join(record.gate.missing_plugins)}")
    if parent and parent.cancelled:
        return never_ran(call.tool)
    if record.depth > MAX_NESTING:
        return Refusal("denied", f"{call.tool} did not run: calls are nested more than {MAX_NESTING} deep")
    if key is not None and not (isinstance(key, str) and key):
        return Refusal("invalid_arguments", "idempotency_key must be a string that is not empty, or None")
    return None


def _not_found(record: Record) -> Refusal:
    """Say why this caller can't have the tool."""
    name, catalog = record.call.tool, record.gate.catalog
    if name in catalog.allowed or (name in catalog.withheld and name not in catalog.problems):
        return Refusal("not_allowed", f"{name} is not allowed here")
    if name in catalog.problems:
        return Refusal("unknown_tool", catalog.problems[name])
    hint = suggestion(name, record.view.listed(catalog), "tools")
    return Refusal("unknown_tool", f"there is no tool named {name}; {hint}")


def _read_for_log(record: Record) -> None:
    """Read the arguments of a call that ends before they are checked, only so that the log can show them."""
    name, gate = record.call.tool, record.gate
    known = gate.catalog.withheld | gate.catalog.allowed
    if name in known:
        record.call.plugin = known[name].plugin
    # The tool that was meant says which fields are secret. In a clash there is no telling which tool that is.
    meant = known.get(gate.catalog.renamed.get(name, name)) or known.get(nearest(name, known) or "")
    # A forwarder's arguments hold another tool's, whose secrets it can't tell.
    if name not in gate.catalog.problems and not (meant and meant.tool.forwards):
        with suppress(Refusal, ToolDefinitionError):
            binding = binding_of(meant.whole) if meant else None
            record.received = read(record.given, binding, gate.limits, "none", gate.mask)


def _is_large(given: object) -> bool:
    """Say whether checking some arguments could hold up an event loop. It looks at no more of them than it must."""
    if isinstance(given, (str, bytes)):
        return len(given) > _LARGE_VALUES * 5  # A value takes about so many characters.
    values: list[Any] = [given]
    chars = 0
    for value in values:  # The list grows as it is walked.
        if type(value) is str:
            chars += len(value)
        elif isinstance(value, (dict, list)):
            if len(values) + len(value) > _LARGE_VALUES:
                return True
            values += value.values() if isinstance(value, dict) else value
    return chars > _LARGE_CHARS
