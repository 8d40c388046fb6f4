"""Calling a tool's function with its services open."""

import inspect
import signal
import threading
from collections.abc import Awaitable, Callable
from typing import Any

from toolhost._base.errors import ToolError
from toolhost._execution.blocking import run_blocking
from toolhost._execution.outcome import NotJSON, Outcome, failure
from toolhost._execution.runner import Runner
from toolhost._execution.scope import Scope
from toolhost._results.result import Result, encode
from toolhost._tools.call import CURRENT_CALL, Call
from toolhost._tools.services import Services
from toolhost._tools.tool import AnyTool, binding_of

Finish = Callable[[Any, Call], Any]  # It sees the function's value while the services are still open.
_NOT_AWAITABLE = frozenset({dict, list, str, int, float, bool, type(None)})


def perform(tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner) -> Outcome:
    """Run a sync tool on this thread. Encoding is part of the run: a lazy result needs its services, and a deadline."""
    CURRENT_CALL.set(call)
    try:
        return Outcome(_call_blocking(tool, keywords, call, services, runner, _encode))
    except BaseException as error:
        return failure(call.tool, error)


async def aperform(tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner) -> Outcome:
    """Run an async tool in this task."""
    CURRENT_CALL.set(call)
    try:
        return Outcome(await _call_in_task(tool, keywords, call, services, runner, _encode))
    except BaseException as error:  # This takes sys.exit too, which would stop the caller's event loop.
        if must_propagate(error):
            raise
        return failure(call.tool, error)


def invoke(tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner) -> Any:
    """Give the function's own value, or raise its own exception. An async one is run to its end."""
    if binding_of(tool).is_async:
        return _run_to_end(_call_in_task(tool, keywords, call, services, runner, _unchanged))
    return _call_blocking(tool, keywords, call, services, runner, _unchanged)


def must_propagate(error: BaseException) -> bool:
    """Say whether an exception is the user's Ctrl-C. Under `asyncio.run` it never is; that cancels the main task."""
    if not isinstance(error, KeyboardInterrupt) or threading.current_thread() is not threading.main_thread():
        return False
    return signal.getsignal(signal.SIGINT) is signal.default_int_handler


def _call_blocking(
    tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner, finish: Finish
) -> Any:
    injected = binding_of(tool).injected
    if not injected:
        return finish(_resolved(tool.func(**keywords)), call)
    with Scope(runner, services, call, blocking=True) as scope:
        return finish(_resolved(tool.func(**keywords, **run_blocking(scope.supply(injected)))), call)


async def _call_in_task(
    tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner, finish: Finish
) -> Any:
    injected = binding_of(tool).injected
    if not injected:
        return finish(await tool.func(**keywords), call)
    async with Scope(runner, services, call, blocking=False) as scope:
        return finish(await tool.func(**keywords, **await scope.supply(injected)), call)


def _resolved(value: Any) -> Any:
    """A plain function may return an awaitable, as a decorator around an async one does."""
    return value if type(value) in _NOT_AWAITABLE or not inspect.isawaitable(value) else _run_to_end(value)


def _unchanged(value: object, call: Call) -> object:
    return value


def _encode(value: object, call: Call) -> Result:
    try:
        return encode(value, call.remaining)
    except (TypeError, ValueError, RecursionError) as error:
        if isinstance(error, ToolError):
            raise
        raise NotJSON from error


def _run_to_end(awaitable: Awaitable[Any]) -> Any:
    import asyncio
    from concurrent.futures import ThreadPoolExecutor

    from toolhost._execution.background import running_loop

    async def wait() -> Any:
        return await awaitable

    if running_loop() is None:
        return asyncio.run(wait())
    with ThreadPoolExecutor(1) as thread:  # This thread's loop is taken, as in a notebook.
        return thread.submit(asyncio.run, wait()).result()
