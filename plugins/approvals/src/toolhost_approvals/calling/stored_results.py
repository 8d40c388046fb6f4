"""A result as the store keeps it, and what a repeat is told."""

import json
from base64 import b64decode, b64encode

from toolhost import Attachment, Call, Result
from toolhost_approvals.store.record import Record


def to_text(result: Result, call: Call, *, has_secrets: bool) -> str | None:
    """Write a result down. If the tool gave a secret argument back, that is masked; the gate has done so for errors.

    A mask would spoil a file, so a result is not kept at all if one of its files holds a secret.
    """
    if result.error:
        return json.dumps({"error": [result.error.code, result.error.message], "meta": result.meta})
    kept = {"value": result.value, "meta": result.meta}
    if has_secrets:
        if any(_holds_secret(file, call) for file in result.attachments):
            return None
        kept = {part: call.scrub(data) for part, data in kept.items()}
    files = [[b64encode(file.data).decode(), file.media_type, file.name] for file in result.attachments]
    return json.dumps({**kept, "attachments": files})


def _holds_secret(file: Attachment, call: Call) -> bool:
    texts = [file.name or "", file.data.decode(errors="replace")]
    return any(call.scrub(text) != text for text in texts)


def answer_to_repeat(record: Record, text: str | None) -> Result:
    """Give the stored result, or say why there is none."""
    status, earlier = record.current_status(), f"an earlier call of {record.tool} (ticket {record.id})"
    if status == "running":
        return Result.failure("outcome_unknown", f"outcome unknown: {earlier} has not ended yet; ask again later")
    if status != "done":
        return Result.failure(
            "outcome_unknown",
            f"outcome unknown: {earlier} was cut short, and may have taken effect; it was not run again. "
            "A person must check and settle it, so do not try variations",
        )
    if text is None:
        ended = f" (it ended as {record.outcome})" if record.outcome and not record.settled_by else ""
        message = f"{earlier} has run{ended}, so this one did not; its result is not at hand, but do not repeat it"
        return Result.failure("already_ran", message)
    kept = json.loads(text)
    if "error" in kept:
        result = Result.failure(*kept["error"])
    else:
        result = Result.success(kept["value"])
        result.attachments = tuple(Attachment(b64decode(data), kind, name) for data, kind, name in kept["attachments"])
    edits = {"edits": record.edits} if record.edits else {}  # Format 1 had them only in the request.
    result.meta = {**edits, **kept["meta"], "repeat_of": record.call_id}
    return result
