"""The fields of a call's audit lines."""

from collections.abc import Mapping
from typing import Any

from toolhost._base.text import clip
from toolhost._execution.outcome import Outcome
from toolhost._results.result import Result
from toolhost._secrets.secrets import Secrets, cut_down
from toolhost._tools.arguments import Received
from toolhost._tools.call import Call, state_of
from toolhost._validation.validator import Verdict

_MAX_MESSAGE_CHARS, _MAX_TRACEBACK_CHARS, _MAX_REPAIRS = 500, 3000, 20
_MAX_UNCUT_CHARS, _MAX_NAME_CHARS = 500, 300


class Record:
    """What the log will say of a call, gathered as it goes.

    `arguments` are as far as they could be read, and `original` is what an approver replaced. They are `short` if they
    need no cutting.
    """

    __slots__ = ("_facts", "_log_fields", "_mask", "arguments", "call", "given", "original", "short")

    def __init__(self, call: Call, given: object, log_fields: Mapping[str, Any], mask: frozenset[str]) -> None:
        self.call, self.given, self._log_fields, self._mask = call, given, log_fields, mask
        self.arguments: Received | Verdict | None = None
        self.original: Received | Verdict | None = None
        self.short = False
        self._facts: dict[str, Any] = {}

    @property
    def secrets(self) -> Secrets:
        """The secrets among the arguments, and among those that they replaced."""
        if self.arguments and self.original:
            return self.arguments.secrets.including(self.original.data)
        known = self.arguments or self.original
        return known.secrets if known else Secrets(mask=self._mask)

    def accepted(self, text: str) -> None:
        """Note that the arguments are valid, and that `text` is their JSON."""
        self.short = len(text) <= _MAX_UNCUT_CHARS

    def replace_arguments(self, given: object) -> None:
        """Note that an approver gave other arguments, which are yet to be read."""
        self.original, self.arguments, self.given, self.short = self.arguments, None, given, False

    def note(self, **facts: str | int | None) -> None:
        """Add some of the host's own fields."""
        for name, fact in facts.items():
            self._facts[name] = clip(fact, _MAX_NAME_CHARS) if isinstance(fact, str) else fact

    def note_approval(self, how: str, by: str | None) -> None:
        """Say how the call was approved, and by which person if any."""
        self._facts["approval"] = how
        self._facts["approved_by"] = None if by is None else clip(str(by), _MAX_NAME_CHARS)

    def fields(self) -> dict[str, Any]:
        """Give what both of a call's lines say: which call it is, who made it, and with what."""
        call, secrets = self.call, self.secrets
        fields = {
            "call_id": call.id,
            "tool": call.tool,
            "plugin": call.plugin,
            "source": call.source,
            **self._log_fields,
        }
        if added := state_of(call).log_fields.copy():
            fields |= secrets.beside(added).masked(added)
        fields |= self._facts
        if call.approval_reason:
            fields["approval_reason"] = clip(secrets.scrub(call.approval_reason), _MAX_MESSAGE_CHARS)
        fields |= self._argument_fields(secrets)
        return fields

    def _argument_fields(self, secrets: Secrets) -> dict[str, Any]:
        seen = self.arguments
        fields: dict[str, Any] = {}
        if seen is None:  # Unreadable arguments are only measured, since their secrets can't be told apart.
            size = f" of length {len(self.given)}" if isinstance(self.given, str | bytes) else ""
            fields["arguments"] = f"(unreadable {type(self.given).__name__[:40]}{size})"
        elif secrets.found:
            fields["arguments"] = secrets.masked(seen.data)
        else:
            fields["arguments"] = seen.data if self.short else cut_down(seen.data)
        if seen and seen.repairs:
            fields["repairs"] = [secrets.scrub(note) for note in seen.repairs[:_MAX_REPAIRS]]
        if self.original:
            fields["original_arguments"] = secrets.masked(self.original.data)
        return fields


def result_fields(outcome: Outcome, result: Result, record: Record, max_chars: int) -> dict[str, Any]:
    """Say what came of the call. A result's content is never logged."""
    fields: dict[str, Any] = {}
    if result.error:
        fields["error"] = clip(result.error.message, _MAX_MESSAGE_CHARS)
        if outcome.exception:
            fields["exception"] = _both_ends(record.secrets.scrub(outcome.exception), _MAX_TRACEBACK_CHARS)
        return fields
    fields["result_chars"] = len(result.text)
    if len(result.text) > max_chars:
        fields["truncated"] = True
    if result.attachments:
        fields["attachment_bytes"] = sum(len(attachment.data) for attachment in result.attachments)
    return fields


def _both_ends(text: str, limit: int) -> str:
    return text if len(text) <= limit else f"{text[: limit // 2]}…{text[-limit // 2 :]}"
