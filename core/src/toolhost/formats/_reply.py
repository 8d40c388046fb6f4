"""A model's reply, the same for every format: its text, its calls and how it ended."""

import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from toolhost._base.errors import Refusal, ToolhostError
from toolhost._base.text import clip
from toolhost._results.result import Result
from toolhost._tools.arguments import CustomInput

Json = dict[str, Any]
Ending = Literal["complete", "length", "refused", "unfinished"]

_WHY_NOT_RUN = {
    "length": "the reply was cut off{reason}, so this call did not run; send it again",
    "refused": "the reply was refused{reason}, so this call did not run",
    "unfinished": "the reply did not finish{reason}, so this call did not run; send it again",
}


class UnreadableReply(ToolhostError, ValueError):
    """What was given is not a reply in the format that was named."""


@dataclass(frozen=True)
class ToolCall:
    """A call as the model wrote it. `arguments` is JSON text or data, and has not been checked."""

    id: str
    name: str
    arguments: Any


Answered = list[tuple[ToolCall, Result]]


@dataclass
class Reply:
    """A model's reply.

    Attributes:
        messages: Its own part of the history, in a form that the server takes back. It is empty if nothing was said.
        text: What the model said. If the reply is `cut_off`, this is a fragment.
        cut_off: The `ending` is not "complete", so none of the calls may run.
        input_tokens: The whole prompt, with its cached part.
        output_tokens: All that the model wrote, with its thinking.
        calls: The calls, each with an id of its own.
        ending: "complete"; "length" at a token limit; "refused" by the model or a filter; otherwise "unfinished".
        stop_reason: The provider's own word for the ending, if it gave one.
        stop_detail: The provider's explanation of an ending that is not complete, if it gave one.
    """

    _write_results: Callable[[Answered], list[Json]] = field(repr=False, compare=False)
    messages: list[Json]
    text: str = ""
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    calls: list[ToolCall] = field(default_factory=list)
    ending: Ending = "complete"
    stop_reason: str | None = None
    stop_detail: str = ""
    _taken_ids: set[str] = field(default_factory=set, repr=False, compare=False)

    def with_results(self, results: Sequence[Result]) -> list[Json]:
        """Give the messages to append: the reply's own, then one result for each call."""
        answered = list(zip(self.calls, results, strict=True))
        return [*self.messages, *(self._write_results(answered) if answered else ())]

    def _refusal(self, call: ToolCall | None = None) -> Refusal | None:
        """Say why `call` may not run. Without one, say why none may, if the reply ended so."""
        if call and isinstance(call.arguments, CustomInput):
            return Refusal("invalid_arguments", CustomInput.PROBLEM)
        if not self.cut_off:
            return None
        words = _WHY_NOT_RUN.get(self.ending, _WHY_NOT_RUN["length"])
        reason = f" ({clip(self.stop_reason, 60)})" if self.stop_reason else ""
        return Refusal("cut_off", words.format(reason=reason))

    def _note_ending(self, reason: object, endings: Mapping[str, Ending], detail: object = None) -> None:
        """Note a sign of how the reply ended. One that `endings` lacks is bad, and the first bad one stays."""
        if self.cut_off or reason is None or reason == "":
            return
        self.stop_reason = str(reason)
        self.ending = endings.get(self.stop_reason.lower(), "unfinished")
        self.cut_off = self.ending != "complete"
        if self.cut_off and isinstance(detail, str):
            self.stop_detail = detail

    def _add_call(self, given_id: object, name: object, arguments: Any) -> ToolCall:
        """Note a call, under a new id if its own is missing or taken."""
        call_id = given_id if isinstance(given_id, str) else ""
        if not call_id or call_id in self._taken_ids:
            call_id = new_call_id()
        self._taken_ids.add(call_id)
        self.calls.append(ToolCall(call_id, name if isinstance(name, str) else "", arguments))
        return self.calls[-1]


def new_call_id() -> str:
    """Make an id that no other call has, and that every server takes."""
    return f"call_{os.urandom(8).hex()}"
