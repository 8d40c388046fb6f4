"""A session's earlier calls, as they are kept and as rules see them."""

import json
from collections.abc import Callable, Collection
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from typing import Any

from google.protobuf import json_format
from google.protobuf.timestamp_pb2 import Timestamp

from toolhost.plumbing import GUESSED_SESSION
from toolhost_policy.expressions.expression import NoValue
from toolhost_policy.expressions.facts import Facts, Formula, Rows, is_guessed
from toolhost_policy.expressions.references import EACH
from toolhost_policy.expressions.shapes import ANYTHING, Shape
from toolhost_policy.expressions.twins import holds_number_text
from toolhost_policy.expressions.values import Unreadable, for_cel

FIELDS = ("tool", "arguments", "time")
Remembers = Callable[[tuple[str, ...], str | None], bool]
_MAX_ARGUMENT_CHARS = 4000
_MASK = "***"


class Incomplete(NoValue):
    """A history lacks something that an expression reads."""


@dataclass(frozen=True, slots=True)
class Earlier:
    """One successful call. `left_out` names the arguments that were not kept, or is `*`. The `masked` had a secret."""

    names: tuple[str, ...]
    plugin: str | None
    time: float
    arguments: dict[str, Any]
    left_out: list[str]
    masked: list[str]

    @classmethod
    def of(cls, call: Facts, plugin: str | None, shown: dict[str, Any], shape: Shape) -> "Earlier":
        """Keep the arguments that may be `shown` as rules see them, from the shortest on, while there is room."""
        kept: dict[str, Any] = {}
        room = _MAX_ARGUMENT_CHARS
        sizes = {name: len(name) + len(json.dumps(value, ensure_ascii=False)) for name, value in shown.items()}
        for name in sorted(sizes, key=sizes.__getitem__):
            room -= sizes[name]
            try:
                if room >= 0:
                    kept |= for_cel({name: shown[name]}, shape)
            except Unreadable:
                continue
        left_out = [name for name in shown if name not in kept]
        left_out = left_out if sum(map(len, left_out)) <= _MAX_ARGUMENT_CHARS else ["*"]
        masked = [name for name in kept if shown[name] != call.arguments.get(name)]
        return cls(call.names, plugin, call.started.timestamp(), kept, left_out, masked)

    @classmethod
    def from_text(cls, text: str) -> "Earlier":
        """Read what `to_text` gave."""
        names, *rest = json.loads(text)
        return cls(tuple(names), *rest)

    def to_text(self) -> str:
        """Write it down for the store."""
        return json.dumps([self.names, self.plugin, self.time, self.arguments, self.left_out, self.masked])

    def as_read(self, formula: Formula) -> dict[str, Any]:
        """Give the fields that an expression reads, or raise `Incomplete`."""
        fields, tool = formula.reader.selection.parts["history"].part(EACH), formula.names_for(self.names)[0]
        needed = [name for name, _ in fields.part("arguments").of_fields(dict.fromkeys(self.left_out))]
        if any(name in self.left_out or "*" in self.left_out for name in needed):
            raise Incomplete(f"it reads an argument of an earlier {self.names[0]} that could not be kept")
        time: object = datetime.fromtimestamp(self.time, UTC).isoformat()
        if fields.is_whole:  # The expression may then reach the time in a way that does not convert it.
            time = json_format.Parse(json.dumps(time), Timestamp())
        row: dict[str, Any] = for_cel({"tool": tool, "arguments": self.arguments, "time": time}, ANYTHING, fields)
        for name in self.masked:  # A mask would equal no real value, so the rule would silently never fire.
            if _MASK in str(row.get("arguments", {}).get(name)):
                raise Incomplete(f"it reads {name} of an earlier {self.names[0]}, which is a secret and is not kept")
        return row


@dataclass(frozen=True, slots=True)
class History:
    """The `calls`, oldest first. `cut` has the names and the plugin of each tool of which not all calls were kept.

    `problem` says why none of it is to be had. `read` has what each expression has seen of it; a longer history of the
    same session can share that. If the session is a guess, `at_most` has the calls of all its caller's guessed ones.
    """

    calls: list[Earlier] = field(default_factory=list)
    cut: Collection[tuple[tuple[str, ...], str | None]] = ()
    problem: str | None = None
    read: dict[Formula, Rows] = field(default_factory=dict)
    at_most: "History | None" = None

    def as_read(self, remembers: Remembers, formula: Formula) -> Rows:
        """Give one expression's `history`, or raise `Incomplete` if something that it reads is missing."""
        self._check_whole(remembers)
        seen = self.read.get(formula) or Rows(0, [], False)
        if later := self.calls[seen.length :]:
            new = [call.as_read(formula) for call in later if remembers(call.names, call.plugin)]
            has_number_text = seen.has_number_text or holds_number_text(new)
            seen = self.read[formula] = Rows(seen.length + len(later), seen.rows + new, has_number_text)
        return seen

    def count(self, remembers: Remembers) -> int:
        """Count some tools' calls, or raise `Incomplete`."""
        self._check_whole(remembers)
        return sum(remembers(call.names, call.plugin) for call in self.calls)

    def _check_whole(self, remembers: Remembers) -> None:
        if self.problem:
            raise Incomplete(self.problem)
        for names, plugin in self.cut:
            if remembers(names, plugin):
                raise Incomplete(f"this session has more calls of {names[0]} than its history keeps; begin a new one")


def kept_under(session: str | None) -> list[str | None]:
    """Give the names that a session's calls are kept under: its own, and for a guess, one that all guesses share."""
    return [session, GUESSED_SESSION] if is_guessed(session) else [session]


def bounded(own: History, at_most: History | None = None) -> History:
    """Join the histories of those names."""
    return own if at_most is None else replace(own, at_most=at_most)
