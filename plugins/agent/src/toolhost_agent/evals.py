"""Does a model choose the right tool and arguments? Nothing here runs a tool."""

import hashlib
import json
from collections import Counter
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import date
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field

from toolhost import ConfigError, Host
from toolhost.formats import Reply, ToolCall
from toolhost_agent.answers import not_an_answer
from toolhost_agent.jsonl import read_records
from toolhost_agent.masking import masked_call

NO_TOOL = "no tool"


class Case(BaseModel):
    """A question and the one call that it should lead to. `tool` is null where none should be made.

    An argument that `arguments` leaves out must be left out or have its default. `also` gives other right values for
    an argument, and `ignore` names arguments that are not compared. `today` is the date that the model is told.
    """

    model_config = ConfigDict(extra="forbid", defer_build=True)

    question: str = Field(min_length=1)
    tool: str | None
    arguments: dict[str, Any] = {}
    also: dict[str, list[Any]] = {}
    ignore: list[str] = []
    today: Annotated[date, BeforeValidator(lambda text: date.fromisoformat(str(text)))] | None = None

    @property
    def digest(self) -> str:
        """What stands for the case in a saved score. A case whose label has changed is another case."""
        written = json.dumps(self.model_dump(mode="json", exclude_defaults=True), sort_keys=True)
        return hashlib.sha256(written.encode()).hexdigest()[:16]


@dataclass
class Conversation:
    """How a case went when it was run to its end. Without an `answer`, `error` has the code of the cause."""

    right_call: bool
    calls: list[tuple[str, Any]]
    steps: int
    answer: str | None
    error: str | None

    @property
    def correct(self) -> bool:
        """Whether the right call was made within the steps, and the run ended in an answer."""
        return self.right_call and self.answer is not None


@dataclass
class Outcome:
    """Whether a model's first reply to one case was right, and how the conversation went, if it was run."""

    id: str
    question: str
    correct: bool
    conversation: Conversation | None = None


@dataclass
class Miss:
    """A case that a model got wrong. A call is written as its tool and its arguments, with secrets masked."""

    question: str
    expected: tuple[str, Any]
    got: list[tuple[str, Any]]
    reason: str


@dataclass
class Score:
    """How one model did."""

    model: str
    total: int = 0
    misses: list[Miss] = field(default_factory=list)
    cases: list[Outcome] = field(default_factory=list)

    def add(self, case: Case, miss: Miss | None, conversation: Conversation | None = None) -> None:
        """Count one more case."""
        self.total += 1
        self.cases.append(Outcome(case.digest, case.question, miss is None, conversation))
        if miss:
            self.misses.append(miss)

    @property
    def correct(self) -> int:
        """How many first replies it got right."""
        return self.total - len(self.misses)

    @property
    def conversations(self) -> list[Conversation]:
        """The cases' conversations, if they were run."""
        return [case.conversation for case in self.cases if case.conversation]

    @property
    def conversation_counts(self) -> dict[str, int]:
        """How many conversations made the `right_call`, how many `answered`, and how many did both."""
        return {
            "right_call": sum(each.right_call for each in self.conversations),
            "answered": sum(each.answer is not None for each in self.conversations),
            "correct": sum(each.correct for each in self.conversations),
        }

    @property
    def accuracy(self) -> float:
        """The share of conversations that were right if they were run, and otherwise of first replies."""
        return (self.conversation_counts["correct"] if self.conversations else self.correct) / self.total

    @property
    def confusions(self) -> Counter[tuple[str, str]]:
        """How often each expected tool was passed over for another."""
        pairs = ((miss.expected[0], miss.got[0][0] if miss.got else NO_TOOL) for miss in self.misses)
        return Counter(pair for pair in pairs if pair[0] != pair[1])


def read_cases(paths: Iterable[Path], host: Host, *, run: bool = False) -> list[Case]:
    """Read cases, and make sure that the gate would take each expected call: else no model could pass."""
    cases = []
    for place, case in (record for path in paths for record in read_records(path, Case)):
        if case.tool is not None and (error := host.check(case.tool, case.arguments).error):
            raise ConfigError(f"{place}: the expected call would be refused: {error.message}")
        if case.tool is not None and case.tool not in host.offered_tools and not run:
            raise ConfigError(
                f"{place}: another tool stands for {case.tool}, so no first reply can call it; "
                "pass --run, or run eval with a configuration that does not defer it"
            )
        cases.append(case)
    return cases


def judge(case: Case, reply: Reply, host: Host) -> Miss | None:
    """Compare a reply with what the case expects."""
    reason = _fault(case, reply, host)
    if reason is None:
        return None
    expected = masked_call(ToolCall("", case.tool, case.arguments), host) if case.tool else (NO_TOOL, {})
    return Miss(case.question, expected, [masked_call(call, host) for call in reply.calls], reason)


def _fault(case: Case, reply: Reply, host: Host) -> str | None:
    if reply.ending == "length":
        # An answer that ran long still shows that the model chose no tool.
        answered = case.tool is None and not reply.calls and reply.text.strip()
        return None if answered else "the reply was cut off"
    if reply.cut_off:
        return f"the reply was {reply.ending} ({reply.stop_reason})"
    error = None if reply.calls else not_an_answer(reply)
    if error:
        return error.code.replace("_", " ")
    if case.tool is None:
        return "no tool was needed" if reply.calls else None
    if not reply.calls or reply.calls[0].name != case.tool:
        return "wrong tool" if reply.calls else "no tool was called"
    if len(reply.calls) > 1:
        return "more than one call"
    return call_fault(case, reply.calls[0], host)


def call_fault(case: Case, call: ToolCall, host: Host) -> str | None:
    """Say why a call is not the one that a case expects, if it is not."""
    checked = host.check(call.name, call.arguments)
    if case.tool is None or checked.meta["tool"] != case.tool:
        return "wrong tool"
    if checked.error:
        return f"refused: {checked.error.message}"
    expected = host.check(case.tool, case.arguments)
    if checked.meta["fingerprint"] == expected.meta["fingerprint"]:
        return None
    wrong = []
    for name in {**expected.value, **checked.value}:
        right = [expected.value.get(name), *_other_values(case, case.tool, name, host)]
        if name not in case.ignore and _comparable(checked.value.get(name)) not in map(_comparable, right):
            wrong.append(name)
    return f"wrong {', '.join(wrong)}" if wrong else None


def _other_values(case: Case, tool: str, name: str, host: Host) -> Iterator[Any]:
    """Give the values under `also` as the function would get them, since that is what they are compared with."""
    for value in case.also.get(name, ()):
        checked = host.check(tool, {**case.arguments, name: value})
        yield checked.value.get(name) if checked.ok else value


def _comparable(value: Any) -> Any:
    """Make letter case, spacing, underscores and quote marks in a string count for nothing."""
    if isinstance(value, str):
        return "".join(letter for letter in value.casefold() if not letter.isspace() and letter not in "_\"'«»“”")
    # To Python, True equals 1, so a boolean gets a form that equals no number.
    return [json.dumps(value)] if isinstance(value, bool) else value
