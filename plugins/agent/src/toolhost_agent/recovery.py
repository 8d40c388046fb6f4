"""What to ask of a model whose last reply led nowhere."""

from dataclasses import dataclass
from typing import Literal

from toolhost import Host
from toolhost.formats import Reply
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.made_calls import MadeCalls
from toolhost_agent.models.base import Json
from toolhost_agent.written_calls import is_calls, is_data, read_calls

Cause = Literal["repeated_call", "call_as_text", "invalid_call", "long_data"]

_AS_TEXT = "That call was written as text, so it did not run."
_MAKE_IT = "If a tool is needed, make a real call, with arguments that fit its schema."
_ANSWER = "No tool can be called now. Answer from the results above, and say what could not be done."


@dataclass(frozen=True)
class Step:
    """How the model is asked next.

    Attributes:
        cause: What was wrong with the last reply, if anything was.
        written: That reply, if it had a new call as text. It is shown to the model once, and kept out of the history.
        may_answer: It need not call again. Forced to repeat a write, a model would invent what the user left out.
        is_last: No step follows this one.
    """

    cause: Cause | None = None
    written: Reply | None = None
    may_answer: bool = True
    is_last: bool = False

    @property
    def wants_answer(self) -> bool:
        """Whether no tools are offered."""
        return self.is_last or self.cause in ("repeated_call", "long_data")

    @property
    def wants_call(self) -> bool:
        """Whether the reply is held to the tools' schemas, where the server can do that."""
        return self.cause is not None and not self.wants_answer

    def aside(self) -> list[Json]:
        """Say what was wrong with a written call. An invalid one has that in its result."""
        if self.written is None:
            return []
        advice = _ANSWER if self.wants_answer else _MAKE_IT
        return [*self.written.messages, {"role": "user", "content": f"{_AS_TEXT} {advice}"}]


def after_text(reply: Reply, step: Step, made: MadeCalls, host: Host) -> Step | None:
    """Give the step that follows a reply with no calls. None if it is the answer, or a failure that stands."""
    if step.is_last or reply.ending not in ("complete", "length"):
        return None
    if is_calls(reply.text):
        written = [CheckedCall.of(call, host) for call in read_calls(reply.text)]
        if made.are_repeats(written):
            return Step("repeated_call")
        made.note_failed(written)
        return after_failed("call_as_text", written, reply)
    if reply.cut_off and is_data(reply.text) and made.calls and not step.wants_answer:
        return Step("long_data")
    return None


def after_failed(cause: Cause, calls: list[CheckedCall], written: Reply | None = None) -> Step:
    """Give the step that follows some calls which did not get through."""
    only_reads = bool(calls) and all(call.read_only for call in calls)
    return Step(cause, written, may_answer=not only_reads)
