"""How a call failed, in words for the model and for the log."""

import traceback

from toolhost._base.errors import Refusal, ToolDefinitionError, ToolError
from toolhost._results.allowance import OutOfTime


class NotJSON(Exception):
    """The tool ran, but its result has no JSON form."""


class Failure(Exception):
    """An error code and a message, not yet scrubbed of secrets. `trace` is for the log alone.

    `outcome_unknown` says that the call may have taken effect all the same, and `no_effect` that it surely has not.
    """

    def __init__(
        self, code: str, message: str, trace: str | None = None, outcome_unknown: bool = False, no_effect: bool = False
    ) -> None:
        super().__init__(code, message, trace, outcome_unknown, no_effect)
        self.code = code
        self.message = message
        self.trace = trace
        self.outcome_unknown = outcome_unknown
        self.no_effect = no_effect

    @classmethod
    def of(cls, name: str, error: BaseException) -> "Failure":
        """Word what the tool of that name raised. Only a `ToolError`'s own text is for the model."""
        if isinstance(error, Failure):
            return error
        if isinstance(error, Refusal):
            return cls(error.code, str(error), trace_of(error.__cause__) if error.__cause__ else None)
        if isinstance(error, ToolError):
            return cls("tool_error", str(error) or f"{name} failed", None, error.outcome_unknown, error.no_effect)
        if isinstance(error, OutOfTime):
            return cls("timeout", f"{name} timed out")
        if isinstance(error, NotJSON):
            message = f"{name} ran, but its result has no JSON form; the log has the details"
            return cls("internal_error", message, trace_of(error.__cause__ or error))
        if isinstance(error, ToolDefinitionError):
            message = str(error)
        elif isinstance(error, MemoryError):
            message = f"{name} ran out of memory"
        else:
            message = f"{name} failed unexpectedly; the log has the details"
        return cls("internal_error", message, trace_of(error))


def trace_of(error: BaseException) -> str:
    """Write the end of an exception's traceback."""
    return "".join(traceback.format_exception(error, limit=-8))
