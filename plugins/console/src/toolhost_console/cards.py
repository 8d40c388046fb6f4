"""A request as one person sees it."""

import hashlib
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from toolhost_approvals import Request
from toolhost_console.access.people import Person
from toolhost_console.rendering import as_json

_GIST_CHARS = 200
_AROUND_CHARS = 30


@dataclass(frozen=True)
class Gist:
    """Some arguments, short enough for a row of a list. `is_whole` says that nothing was left out."""

    parts: list[tuple[str, str]]
    is_whole: bool

    @classmethod
    def of(cls, arguments: dict[str, Any]) -> "Gist":
        """Put the empty values last, and before them the long ones, so that no text crowds out an amount."""
        texts = {name: _in_a_line(value) for name, value in arguments.items()}
        order = sorted(texts, key=lambda name: (arguments[name] in (None, "", [], {}), len(texts[name]) > 60))
        parts: list[tuple[str, str]] = []
        room = _GIST_CHARS
        for name in order:
            room -= len(name)
            if len(texts[name]) > room:
                return cls([*parts, (name, texts[name][:room])] if room > 0 else parts, False)
            parts.append((name, texts[name]))
            room -= len(texts[name])
        return cls(parts, True)


@dataclass(frozen=True)
class Card:
    """`equal_run` is an equal call that ran lately, if this one is still to be decided."""

    request: Request
    person: Person
    equal_run: Request | None = None

    @cached_property
    def version(self) -> str:
        """A digest of all that is shown. A decision carries it back, and counts only if it still holds."""
        shown = (self.request, self.equal_run and self.equal_run.id)
        return hashlib.sha256(ascii(shown).encode()).hexdigest()[:32]

    @property
    def is_undecided(self) -> bool:
        """Whether it is pending, or has an approval that the gate refused, which may be given anew."""
        request = self.request
        return request.status == "pending" or (request.status == "approved" and request.note is not None)

    @property
    def state(self) -> str:
        """A run that failed is named by its error, since a green "ran" would say that it took effect."""
        request = self.request
        if request.status != "done":
            return "edit_refused" if self.is_undecided and request.status == "approved" else request.status
        return request.outcome if request.outcome and request.outcome != "ok" and not request.settled_by else "ran"

    @property
    def arguments(self) -> dict[str, Any]:
        """What an approval would let run or, once there is one, what it lets run."""
        return self.request.arguments | ({} if self.is_undecided else self.request.edits)

    @cached_property
    def gist(self) -> Gist:
        """The `arguments` in short."""
        return Gist.of(self.arguments)

    @property
    def replaced(self) -> dict[str, Any]:
        """What the caller had sent in place of the edits."""
        return {name: self.request.arguments.get(name) for name in self.request.edits}

    @property
    def changes(self) -> dict[str, tuple[str, str]]:
        """Each edit's old and new value, cut down to where they differ."""
        return {name: _contrast(as_json(old), as_json(self.request.edits[name])) for name, old in self.replaced.items()}

    @cached_property
    def is_own(self) -> bool:
        """Whether this person made it, under any name that their provider has for them. Another must approve it."""
        return any(map(self.request.is_made_by, self.person.names))

    @property
    def doubt(self) -> str | None:
        """Why it may be their own all the same. A provider's name for somebody may be any id, unlike their token's."""
        name = self.person.name
        if self.person.other_names is not None or "iss" not in self.request.attributes:
            return None
        return (
            f"its caller signed in at a provider, and might be {name}; in [plugins.console], set "
            f"tokens.{name}.other_names to the names that {name} has there, or to [] for none"
        )

    @property
    def can_run(self) -> bool:
        """Only one's own call from the console is run from here. Any other is for its caller to repeat."""
        made_here = self.request.source == "console" and self.request.caller == self.person.caller
        made_here = made_here and self.request.attributes.get("iss") == self.person.attributes.get("iss")
        return self.request.status == "approved" and made_here and self.person.may("run")


def _contrast(old: str, new: str) -> tuple[str, str]:
    """Keep what is near the first difference and the last."""
    same_start = _shared_length(old, new)
    same_end = _shared_length(old[same_start:][::-1], new[same_start:][::-1])

    def excerpt(text: str) -> str:
        start, end = max(0, same_start - _AROUND_CHARS), len(text) - same_end + _AROUND_CHARS
        kept, half = text[start:end], 2 * _AROUND_CHARS
        if len(kept) > 2 * half:
            kept = f"{kept[:half]}…{kept[-half:]}"
        return ("…" if start else "") + kept + ("…" if end < len(text) else "")

    return excerpt(old), excerpt(new)


def _shared_length(one: str, other: str) -> int:
    shorter = min(len(one), len(other))
    return next((place for place in range(shorter) if one[place] != other[place]), shorter)


def _in_a_line(value: object) -> str:
    """Text whose spaces or type a row would hide is written as JSON."""
    if isinstance(value, str) and value == " ".join(value.split()) and value not in ("", "true", "false", "null"):
        return value
    return as_json(value)
