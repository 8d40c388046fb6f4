"""A model's reply, the same for every format: its text, its calls and how it ended."""

import hashlib
import os
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from toolhost._base.errors import Refusal, ToolhostError
from toolhost._base.limits import Limits
from toolhost._base.text import clip
from toolhost._results.result import Result
from toolhost._tools.arguments import CustomInput
from toolhost._validation.parsing import parse_json, plain_data

Json = dict[str, Any]
Ending = Literal["complete", "length", "refused", "unfinished"]
"""How a reply ended. Its calls run only if it is complete."""

# These are wider than a host's usual limits, since a host may have raised its own and run the call.
_LIMITS = Limits(max_argument_bytes=16_000_000, max_argument_depth=100)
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

    def arguments_object(self) -> dict[str, Any]:
        """Copy the arguments as a JSON object that a server takes back. It is empty if they are anything else."""
        given = self.arguments
        try:
            data = parse_json(given, _LIMITS) if isinstance(given, str) else plain_data(given, _LIMITS)
        except Refusal:
            return {}
        return data if isinstance(data, dict) else {}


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
        stamp: What the provider marked the response with, such as its id and time. It is empty for a bare message.
        taken_ids: The ids in the history and in the reply so far, none of which a call may have again.
    """

    _write_results: Callable[[list[tuple[ToolCall, Result]]], list[Json]] = field(repr=False, compare=False)
    messages: list[Json]
    text: str = ""
    cut_off: bool = False
    input_tokens: int = 0
    output_tokens: int = 0
    calls: list[ToolCall] = field(default_factory=list)
    ending: Ending = "complete"
    stop_reason: str | None = None
    stop_detail: str = ""
    taken_ids: set[str] = field(default_factory=set, repr=False, compare=False)
    stamp: list[object] = field(default_factory=list, repr=False, compare=False)

    def with_results(self, results: Sequence[Result]) -> list[Json]:
        """Give the messages to append: the reply's own, then one result for each call."""
        answered = list(zip(self.calls, results, strict=True))
        return [*self.messages, *(self._write_results(answered) if answered else ())]

    def _own_key(self) -> str | None:
        """Make a key that only this very reply has. An id alone won't do, since some have only three digits."""
        if not self.stamp:
            return None
        marks = [self.stamp, self.text, self.input_tokens, self.output_tokens]
        return f"reply-{hashlib.sha256(ascii(marks).encode()).hexdigest()[:32]}"

    def _refusal(self, call: ToolCall | None = None) -> Refusal | None:
        """Say why `call` may not run. Without one, say why none may, if the reply ended so."""
        if call and isinstance(call.arguments, CustomInput):
            return Refusal("invalid_arguments", CustomInput.PROBLEM)
        if not self.cut_off:
            return None
        words = _WHY_NOT_RUN.get(self.ending, _WHY_NOT_RUN["length"])
        reason = f" ({clip(self.stop_reason, 60)})" if self.stop_reason else ""
        return Refusal("cut_off", words.format(reason=reason))

    def note_ending(self, reason: object, endings: Mapping[str, Ending], detail: object = None) -> None:
        """For a format: note a sign of how the reply ended. The first that is not complete stays.

        `endings` has the provider's words in lower case. A word that it lacks means "unfinished".
        """
        if self.cut_off or reason is None or reason == "":
            return
        self.stop_reason = str(reason)
        self.ending = endings.get(self.stop_reason.lower(), "unfinished")
        self.cut_off = self.ending != "complete"
        if self.cut_off and isinstance(detail, str):
            self.stop_detail = detail

    def add_call(self, given_id: object, name: object, arguments: Any) -> ToolCall:
        """For a format: note a call, under a new id if its own is missing or taken."""
        call_id = given_id if isinstance(given_id, str) else ""
        if self.stamp:  # A format's own ids are of a subclass, and new at each reading.
            self.stamp.append([call_id if type(call_id) is str else "", name])
        if not call_id or call_id in self.taken_ids:
            call_id = f"call_{os.urandom(8).hex()}"
        self.taken_ids.add(call_id)
        self.calls.append(ToolCall(call_id, name if isinstance(name, str) else "", arguments))
        return self.calls[-1]
