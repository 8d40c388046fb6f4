"""How a run ended, in words for the model and for the log."""

import time
import traceback
from dataclasses import dataclass, field, replace
from typing import Any

from toolhost._base.errors import Refusal, ToolDefinitionError, ToolError
from toolhost._results.allowance import OutOfTime
from toolhost._results.result import Result


@dataclass(slots=True)
class Outcome:
    """A result, or an error whose texts are not yet scrubbed of secrets. `exception` is for the log alone.

    A message that is already `masked` is left as it is. `meta` is for the result that an error becomes. A hook's job
    has the `answer` that it returned, or what it `raised`.
    """

    result: Result | None = None
    code: str = "ok"
    message: str = ""
    exception: str | None = None
    out_of_memory: bool = False
    masked: bool = False
    answer: Any = None
    raised: BaseException | None = None
    meta: dict[str, Any] | None = None
    ended: float = field(default_factory=time.monotonic)


def unsure(outcome: Outcome) -> Outcome:
    """Add to a failure that the call may have taken effect: in words for the model, and in `meta` for plugins."""
    message = f"{outcome.message}; outcome unknown: it may have taken effect, so check before repeating it"
    return replace(outcome, message=message, meta={"outcome_unknown": True})


def never_ran(name: str) -> Refusal:
    """End a call that was given up before its tool started."""
    return Refusal("cancelled", f"{name} was cancelled before it ran")


def refused(refusal: Refusal) -> Outcome:
    """Make the outcome of a refusal. Validation has masked the values that it quotes, and must stay readable."""
    cause = refusal.__cause__
    exception = failure("", cause).exception if cause else None
    return Outcome(None, refusal.code, str(refusal), exception, masked=refusal.code == "invalid_arguments")


class NotJSON(Exception):
    """The tool ran, but its result has no JSON form."""


def failure(name: str, error: BaseException) -> Outcome:
    """Word an exception. Only a `ToolError`'s own text is for the model."""
    if isinstance(error, ToolError):
        outcome = Outcome(code="tool_error", message=str(error) or f"{name} failed")
        return unsure(outcome) if error.outcome_unknown else outcome
    if isinstance(error, OutOfTime):
        return Outcome(code="timeout")
    if isinstance(error, ToolDefinitionError):
        message = str(error)
    elif isinstance(error, NotJSON):
        message = f"{name} ran, but its result has no JSON form; the log has the details"
    elif isinstance(error, MemoryError):
        message = f"{name} ran out of memory"
    else:
        message = f"{name} failed unexpectedly; the log has the details"
    cause = error.__cause__ if isinstance(error, NotJSON) and error.__cause__ else error
    trace = "".join(traceback.format_exception(cause, limit=-8))
    return Outcome(code="internal_error", message=message, exception=trace, out_of_memory=_ran_out_of_memory(error))


def _ran_out_of_memory(error: BaseException | None) -> bool:
    seen = set()
    while error is not None and id(error) not in seen and not isinstance(error, MemoryError):
        seen.add(id(error))
        error = error.__cause__ or error.__context__
    return isinstance(error, MemoryError)
