"""Calling a tool's function with its services open."""

import inspect
import threading
from collections.abc import Callable
from contextvars import copy_context
from functools import partial
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ToolError
from toolhost._execution.failure import Failure, NotJSON
from toolhost._execution.job import Busy, Crashed, Job, NoAnswer
from toolhost._execution.runner import Runner
from toolhost._execution.scope import Scope
from toolhost._execution.supervisor import Supervisor
from toolhost._execution.waiting import run_blocking
from toolhost._results.allowance import OutOfTime
from toolhost._results.attachment import Attachment
from toolhost._results.result import Result, encode
from toolhost._secrets.known import mask_known, mask_known_in_file, suspects_in
from toolhost._tools.call import Call
from toolhost._tools.services import Services
from toolhost._tools.tool import AnyTool, binding_of

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

Finish = Callable[[Any, Call], Any]  # It sees the function's value while the services are still open.
_NOT_AWAITABLE = frozenset({dict, list, str, int, float, bool, type(None)})
_POLL_SECONDS = 0.05


def encoded(value: object, call: Call) -> Result:
    """Encoding is part of the run, since a lazy result needs its services, and a deadline."""
    try:
        result = encode(value, call.remaining)
    except (TypeError, ValueError, RecursionError) as error:
        if isinstance(error, ToolError):
            raise
        raise NotJSON from error
    return _without_secrets(result, set(call._hidden)) if call._hidden else result


def _without_secrets(result: Result, hidden: set[str]) -> Result:
    """Mask what the call was told to hide, before any wrapper or store sees it."""
    files = [
        Attachment(mask_known_in_file(file.data, hidden), file.media_type, mask_known(file.name, hidden))
        for file in result.attachments
    ]
    if suspects_in(result.text, hidden) and (masked := mask_known(result.value, hidden)) != result.value:
        result = encode(masked)
    result.attachments = tuple(files)
    return result


def invoke(
    tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner, finish: Finish = encoded
) -> Any:
    """Run a sync tool on this thread."""
    injected = binding_of(tool).injected
    if not injected:
        value = tool.func(**keywords)
        return finish(value if type(value) in _NOT_AWAITABLE else _resolved(value, call, runner), call)
    with Scope(runner, services, call) as scope:
        value = tool.func(**keywords, **run_blocking(scope.supply(injected)))
        return finish(_resolved(value, call, runner), call)


async def ainvoke(
    tool: AnyTool, keywords: dict[str, Any], call: Call, services: Services, runner: Runner, finish: Finish = encoded
) -> Any:
    """Run an async tool in this task."""
    binding = binding_of(tool)
    func = partial(_through_decorator, tool.func, call, runner) if binding.has_plain_decorator else tool.func
    if not binding.injected:
        return finish(await func(**keywords), call)
    async with Scope(runner, services, call) as scope:
        return finish(await func(**keywords, **await scope.supply(binding.injected)), call)


async def _through_decorator(func: Callable[..., Any], call: Call, runner: Runner, /, **keywords: Any) -> Any:
    """A plain decorator may block, or run the coroutine itself, so its own code gets a thread."""
    import asyncio

    job = Job("thread", partial(func, **keywords), call, copy_context(), runner.quota_in_use(call.tool))
    try:
        value = await _elsewhere(job, runner, asyncio.get_running_loop())
    finally:
        while job.began is not None:  # Nothing can interrupt the thread, and its services must not close under it.
            await asyncio.sleep(_POLL_SECONDS)
    for variable, its_value in job.context.items():
        variable.set(its_value)
    return await value if inspect.isawaitable(value) else value


def _resolved(value: Any, call: Call, runner: Runner) -> Any:
    """What a plain function returns may be awaitable. It then runs where an async tool would."""
    if not inspect.isawaitable(value):
        return value
    job = Job("task", lambda: value, call, copy_context(), runner.quota_in_use(call.tool))
    return run_blocking(_elsewhere(job, runner, None))


async def _elsewhere(job: Job, runner: Runner, loop: "AbstractEventLoop | None") -> Any:
    """Do a part of a tool's run in another place. It looks often at the call, which may be cancelled meanwhile."""

    async def steps() -> Any:
        return await job

    try:
        return await Supervisor(steps(), runner, loop, threading.RLock(), _POLL_SECONDS).run()
    except Crashed as crash:
        error = crash.error
    except Busy:
        is_part_done = job.place == "task" and not job.call.read_only
        error = Failure("busy", f"{job.call.tool} is busy with other calls; try again later", None, is_part_done)
    except NoAnswer:
        error = OutOfTime()
    raise error
