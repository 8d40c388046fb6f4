"""Calling the function, and turning whatever happens into an outcome."""

import signal
import threading
import time
import traceback
from dataclasses import dataclass, field
from typing import Any

from toolhost._call import Call
from toolhost._errors import ToolDefinitionError, ToolError
from toolhost._registry import invoke
from toolhost._results import Result, encode
from toolhost._services import Services
from toolhost._tool import AnyTool


@dataclass(slots=True)
class Outcome:
    """A result, or an error whose texts are not yet scrubbed of secrets. `exception` is for the log alone."""

    result: Result | None = None
    code: str = "ok"
    message: str = ""
    exception: str | None = None
    ended: float = field(default_factory=time.monotonic)


class _NotJSON(Exception):
    pass


def perform(tool: AnyTool, keywords: dict[str, Any], services: Services, call: Call) -> Outcome:
    """Run a tool on this thread. Encoding is part of the run: a lazy result needs its services, and a deadline."""
    try:
        return Outcome(invoke(tool, keywords, services, call, _encode))
    except BaseException as error:
        return failure(call.tool, error)


async def aperform(tool: AnyTool, keywords: dict[str, Any], services: Services, call: Call) -> Outcome:
    """Run an async tool in this task."""
    try:
        with services.scope(call) as scope:
            result = _encode(await tool.func(**keywords, **scope.supply(tool._binding.injected)))
        return Outcome(result)
    except BaseException as error:  # sys.exit too, which would otherwise stop the caller's event loop
        if isinstance(error, KeyboardInterrupt) and _hears_ctrl_c():
            raise
        return failure(call.tool, error)


def _hears_ctrl_c() -> bool:
    """Say whether Ctrl-C is raised in this thread. Under `asyncio.run` it is not; that cancels the main task."""
    main = threading.current_thread() is threading.main_thread()
    return main and signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _encode(value: object) -> Result:
    try:
        return encode(value)
    except (TypeError, ValueError, RecursionError) as error:
        if isinstance(error, ToolError):
            raise
        raise _NotJSON from error


def failure(name: str, error: BaseException) -> Outcome:
    """Word an exception. Only a `ToolError`'s own text is for the model."""
    if isinstance(error, ToolError):
        return Outcome(code="tool_error", message=str(error) or f"{name} failed")
    if isinstance(error, ToolDefinitionError):
        message = str(error)
    elif isinstance(error, _NotJSON):
        message = f"{name} ran, but its result has no JSON form; the log has the details"
    elif isinstance(error, MemoryError):
        message = f"{name} ran out of memory"
    else:
        message = f"{name} failed unexpectedly; the log has the details"
    cause = error.__cause__ if isinstance(error, _NotJSON) and error.__cause__ else error
    return Outcome(
        code="internal_error", message=message, exception="".join(traceback.format_exception(cause, limit=-8))
    )
