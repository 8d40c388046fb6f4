"""The `before_call` hooks, which may refuse a call or ask about it, and the hooks that only watch it come and go."""

from dataclasses import replace

from toolhost._base.answers import Ask
from toolhost._base.errors import Refusal, ToolError
from toolhost._base.json_data import copied
from toolhost._base.text import warn
from toolhost._gate.hook_runner import HookRunner, NoAnswer
from toolhost._plugins.hooks import Hook
from toolhost._results.result import Result


def call_arrived(hooks: list[Hook], runner: HookRunner) -> None:
    """Tell the hooks of a call that nothing has checked yet."""
    for hook in hooks:
        try:
            runner.tell(hook)
        except NoAnswer as silence:
            _warn_of(hook, silence)


async def before_call(hooks: list[Hook], runner: HookRunner) -> list[Ask]:
    """Give the hooks' `Ask`s, or raise the first refusal. A hook that can't decide refuses."""
    asks = []
    for hook in hooks:
        try:
            answer = await runner.call(hook)
        except NoAnswer as silence:
            if not isinstance(silence.crash, ToolError):
                message = f"plugin {hook.plugin} could not check this call ({silence}), so it was refused"
                raise Refusal("denied", message) from silence.crash
            answer = str(silence.crash)
        if isinstance(answer, Ask):
            asks.append(answer)
        elif answer is not None:
            raise Refusal("denied", _reason(answer, hook))
    return asks


def _reason(answer: object, hook: Hook) -> str:
    if not isinstance(answer, str):
        kind = type(answer).__name__
        warn(f"plugin {hook.plugin}: toolhost_before_call returned a {kind}, which refuses; only None lets a call pass")
    return answer if answer and isinstance(answer, str) else f"plugin {hook.plugin} refused this call"


async def after_call(hooks: list[Hook], runner: HookRunner, result: Result, wait_until: float) -> None:
    """Show each hook a copy of the result. Past `wait_until`, or once the caller gives up, they are only started."""
    interruption = None
    for hook in hooks:
        copy = replace(result, value=copied(result.value), meta=copied(result.meta))
        try:
            await runner.call(hook, wait_until=wait_until, result=copy)
        except NoAnswer as silence:
            _warn_of(hook, silence)
        except GeneratorExit:
            raise
        except BaseException as error:
            interruption, wait_until = error, 0
    if interruption:
        raise interruption


def _warn_of(hook: Hook, silence: NoAnswer) -> None:
    problem = f"raised {type(silence.crash).__name__}" if silence.crash else f"was given up, since {silence}"
    warn(f"plugin {hook.plugin}: {hook.name} {problem}")
