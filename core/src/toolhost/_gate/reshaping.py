"""What a reshaped tool adds to a call's path: its presets before validation, and its selection at the very end."""

import re
from collections.abc import Sequence
from functools import partial

from toolhost._base.errors import Refusal, ToolError
from toolhost._execution.job import Job, NoAnswer
from toolhost._gate.record import Record
from toolhost._gate.settle import with_edits_told
from toolhost._results.result import Result
from toolhost._validation.explain import unknown_field
from toolhost._validation.validator import Verdict


def with_presets(record: Record, received: Verdict) -> Verdict:
    """Add the arguments that the host sets. A caller who sends one is refused, however it is spelt."""
    presets, name = record.info.presets, record.call.tool
    validator, taken = record.binding.validator, record.binding.keys_that_set(presets)
    spellings = set(map(_folded, taken))  # Some servers ignore a key's case.
    for key in received.data:
        is_declared = key in validator.properties
        if key in taken or (not is_declared and _folded(key) in spellings):
            raise Refusal("invalid_arguments", f"{key} is not for a caller to set; leave it out")
        if not (is_declared or validator.takes_extra):
            offered = {field: node for field, node in validator.properties.items() if field not in taken}
            raise Refusal("invalid_arguments", unknown_field([], key, offered))
    record.has_presets = True
    call = record.call_for(record.gate.limits.hook_timeout)
    try:
        data = received.data | {key: preset(call) for key, preset in presets.items()}
    except ToolError as error:
        raise Refusal("denied", f"{name} did not run, since {error}") from None
    return Verdict(data, record.binding.secret_fields.find(data, record.gate.mask), received.repairs)


def check_presets(record: Record, verdict: Verdict, problems: Sequence[str]) -> None:
    """Deny a call whose preset is wrong, since its caller can neither mend that nor see the value."""
    for name in record.info.presets:
        is_named = any(re.match(rf"{re.escape(name)}[ .:\[]", problem) for problem in problems)
        if is_named or verdict.data.get(name) is None:  # A repair may have read the text "null" as null.
            problem = f"the value that the host has for {name} does not fit the tool"
            raise Refusal("denied", f"{record.call.tool} did not run, since {problem}")


async def selected(record: Record, result: Result) -> Result:
    """Give the caller its part of a result. The ledger keeps the whole, so a later redaction can still screen it."""
    limits, name = record.gate.limits, record.call.tool
    quota = record.gate.runner.quota((name, "select"), limits.max_threads)
    job = Job(
        "thread", partial(_select, record, result), record.call_for(limits.hook_timeout), record.context.copy(), quota
    )
    job.watches = True  # The call has had its effect, so its line must say so even if the caller gives up.
    try:
        chosen: Result = await job
    except NoAnswer as silence:
        cause = silence.error if isinstance(silence.error, ToolError) else type(silence.error or silence).__name__
        done = "" if record.call.read_only else "; the call has taken effect, so do not repeat it"
        chosen = Result.failure("internal_error", f"{name} ran, but its result can't be given ({cause}){done}")
        chosen.call_id, chosen.meta = result.call_id, result.meta
    return chosen


def _select(record: Record, result: Result) -> Result:
    assert record.info.select is not None
    chosen = result.with_value(record.info.select(result.value))
    edits = chosen.meta.get("edits") if "repeat_of" in chosen.meta else None
    return with_edits_told(chosen, edits) if edits else chosen


def _folded(key: str) -> str:
    return re.sub(r"[\s_-]", "", key).casefold()
