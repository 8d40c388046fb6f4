"""Reading what a LangGraph run is resumed with. The forms are those of LangChain's own human-in-the-loop."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from toolhost import Approved
from toolhost_frameworks._inside.step import yes_of

HOW_TO_ANSWER = (
    'resume with True, False, {"type": "approve"}, {"type": "reject", "message": ...} or '
    '{"type": "edit", "edited_action": {"args": {...}}}; an edit can\'t name another tool'
)


@dataclass(frozen=True)
class Rejected:
    """A person's no."""

    by: str | None = None
    reason: str | None = None


def decision_in(answer: object, tool: str) -> Approved | Rejected | None:
    """Give the decision, or None for anything that is not plainly one."""
    match answer:
        case True:
            return Approved()
        case False:
            return Rejected()
        case {"decisions": [only]}:
            return decision_in(only, tool)
        case {"type": "reject", **rest}:
            return Rejected(_text(rest, "by"), _text(rest, "message"))
        case {"type": "approve", **rest} if not rest.keys() & {"args", "edited_action"}:
            return yes_of(rest)
        case {"type": "edit", "edited_action": {"args": Mapping() as edited, **action}, **rest}:
            return yes_of(rest, edited) if action.get("name", tool) == tool else None
    return None


def _text(fields: Mapping[Any, object], name: str) -> str | None:
    return None if fields.get(name) is None else str(fields[name])
