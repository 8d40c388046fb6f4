"""One of a framework's tool calls, on its way through the gate. It ends in a result or a pause."""

import hashlib
import json
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, Literal, TypedDict

from toolhost import Approved, Attachment, Call, Host, Result, ToolError

Arguments = Mapping[str, Any] | str | None

_MASK = "***"
_IMAGE_TYPES = {"image/png", "image/jpeg", "image/gif", "image/webp"}


class Pause(TypedDict):
    """What a person is asked about. It is JSON data, with secrets masked."""

    tool: str
    arguments: dict[str, Any]
    caller: str | None
    reason: str | None
    details: dict[str, Any]
    approvers: list[str] | None
    ticket: str | None
    idempotency_key: str


def key_of(framework: str, *parts: object) -> str:
    """Make an idempotency key of what tells a step from all others, and stays the same when it is resumed."""
    spelt = json.dumps(parts, sort_keys=True, default=str)
    return f"{framework}:{hashlib.sha256(spelt.encode()).hexdigest()[:32]}"


def question_in(pause: Mapping[str, Any]) -> str:
    """Stand for why a person was asked. It is made of masked data, so it gives no secret away."""
    return key_of("question", pause["reason"], pause.get("details") or {})


def parsed(arguments: object) -> Mapping[str, Any] | None:
    """Read arguments plainly, with no repair. It is None if they are no JSON object."""
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments, parse_constant=int)  # `int` refuses NaN and Infinity.
        except (ValueError, RecursionError):
            return None
    return arguments if isinstance(arguments, Mapping) else None


def yes_of(person: object, arguments: Mapping[str, Any] | None = None) -> Approved:
    """Make the yes of whoever a mapping's `by` and `groups` name."""
    fields = person if isinstance(person, Mapping) else {}
    by, groups = fields.get("by"), fields.get("groups")
    listed = groups if isinstance(groups, list | tuple | set | frozenset) else [groups]
    return Approved(None if by is None else str(by), arguments, [name for name in listed if isinstance(name, str)])


def images_of(result: Result) -> list[Attachment]:
    """List the attachments that providers take as images. The others stay as their summaries in the text."""
    return [file for file in result.attachments if file.media_type in _IMAGE_TYPES and file.data]


@dataclass
class Step:
    """One try at a call. `yes` is the framework's approval, which counts only where the user chose no approver.

    `answered` is the `question_in` the pause that the yes is for. `covers` limits a yes that was given for earlier
    calls. `hold` is awaited once the call is sure to run.
    """

    framework: str
    view: Host
    tool: str
    arguments: Arguments
    key: str
    yes: Approved | None = None
    answered: str | None = None
    covers: Callable[[Call], bool] | None = None
    hold: Callable[[], Awaitable[None]] | None = None
    _asked: Call | None = field(default=None, init=False)

    @cached_property
    def checked(self) -> Result:
        """What the gate makes of the call, before any hook."""
        return self.view.check(self.tool, self.arguments)

    @property
    def target(self) -> str:
        """The tool that would run: this step's, or the one that a forwarder names. Edits are of its arguments."""
        target: str = self.checked.meta["tool"]
        return target

    def run(self) -> Result | Pause:
        """Take the call through the gate."""
        if self._edits is None or not self.view.has_approver:
            result = self._gate().dispatch(self.tool, self.arguments, idempotency_key=self.key)
            if self._edits is None or self._asked:
                return self._outcome(result)
        edited = self._edited()
        return edited.run() if isinstance(edited, Step) else edited

    async def arun(self) -> Result | Pause:
        """Do what `run` does, on the caller's loop."""
        if self._edits is None or not self.view.has_approver:
            result = await self._gate().adispatch(self.tool, self.arguments, idempotency_key=self.key)
            if self._edits is None or self._asked:
                return self._outcome(result)
        edited = self._edited()
        return await edited.arun() if isinstance(edited, Step) else edited

    def other_caller(self, paused_for: str | None) -> str | None:
        """Say what is wrong if a run is resumed as someone else, such as its approver. A yes is for one caller."""
        if self.view.caller == paused_for:
            return None
        return (
            f"{self.target} was paused for the caller {paused_for!r}, but the run was resumed for "
            f"{self.view.caller!r}; resume it with the context that it began with"
        )

    def denied(self, pause: Mapping[str, Any], by: str | None, reason: str | None) -> Result:
        """Log a person's no, and word it for the model."""
        who = {"denied_by": by or self.framework, "denial_reason": reason, "framework": self.framework}
        facts = {"tool": pause["tool"], "caller": self.view.caller, "idempotency_key": self.key, **who}
        self.view.write_log("approval_denied", **{name: fact for name, fact in facts.items() if fact is not None})
        why = f": {reason}" if reason else ""
        return Result.failure("not_approved", f"{pause['tool']} did not run, since {by or 'the user'} denied it{why}")

    def _gate(self) -> Host:
        approver = None if self.view.has_approver else self._approve
        before_run = self._before_run if self.hold or self._edits is not None else None
        return self.view.scoped(approver=approver, before_run=before_run, log_fields={"framework": self.framework})

    def _approve(self, call: Call) -> Approved | Literal["pending"]:
        # A resume runs the whole step again, so only the step's own call can wait. One yes is for one call.
        is_own = call.idempotency_key == self.key and (call.parent_id is None or call.tool == self.target)
        if self._asked or not is_own:
            raise ToolError(
                f"{call.tool} needs a person's approval, and a run can't pause inside another tool; call it directly"
            )
        self._asked = call
        if self.yes is None or self._asks_anew(call):
            return "pending"
        if self.covers and not self.covers(call):
            why = f" ({call.approval_reason})" if call.approval_reason else ""
            raise ToolError(f"{call.tool} needs an approval of its own{why}, which this run can no longer ask for")
        return replace(self.yes, by=self.yes.by or self.framework)

    def _asks_anew(self, call: Call) -> bool:
        """A new reason or new details need a new decision."""
        if self.answered is None or not (call.approval_reason or call.approval_details):
            return False
        return question_in(self._pause(None)) != self.answered

    def _before_run(self, call: Call) -> Awaitable[None] | None:
        if self._edits is not None and not self._asked:
            raise ToolError(f"{call.tool} did not run with these arguments, since a person changed them")
        return self.hold() if self.hold else None

    @property
    def _edits(self) -> Mapping[str, Any] | None:
        return self.yes.arguments if self.yes else None

    def _edited(self) -> "Step | Result":
        """The gate hears of an edit only when it asks us. Otherwise the edit takes the gate as a call of its own."""
        assert self.yes is not None
        arguments = self._edits
        if self.checked.ok:  # The person may have edited converted values, which can't be sent as they are.
            edited = self.view.check(self.tool, self.arguments, edit=arguments)
            if edited.error:
                return edited
            arguments = edited.meta["sent_arguments"]
        if _MASK in repr(arguments) and _MASK not in repr(self.arguments):
            return Result.failure("not_approved", f"{self.tool} did not run: a person's edit holds a masked value")
        return Step(self.framework, self.view, self.target, arguments, self.key, replace(self.yes, arguments=None))

    def _outcome(self, result: Result) -> Result | Pause:
        if result.error is None or result.error.code != "approval_pending":
            return result
        return self._pause(result.meta.get("approval"))

    def _pause(self, ticket: str | None) -> Pause:
        call = self._asked  # A host's own approver was asked in our place, and has the reason and the details.
        return Pause(
            tool=call.tool if call else self.target,
            arguments=call.masked_arguments if call else self._masked_arguments(),
            caller=self.view.caller,
            reason=call.scrub(call.approval_reason) if call and call.approval_reason else None,
            details=call.scrub(self.view.masked(call.approval_details)) if call else {},
            approvers=call.approvers if call else None,
            ticket=ticket,
            idempotency_key=self.key,
        )

    def _masked_arguments(self) -> dict[str, Any]:
        return self.view.masked(self.checked.value, self.view.tools.get(self.target)) if self.checked.ok else {}
