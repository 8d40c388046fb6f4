"""The step in which the `before_call` hooks may refuse a call, or ask about it."""

from toolhost._base.answers import Ask
from toolhost._base.errors import Refusal, ToolError
from toolhost._base.text import warn
from toolhost._execution.job import NoAnswer
from toolhost._gate.hook_calls import call_hook
from toolhost._gate.record import Record
from toolhost._plugins.hooks import Hook


async def judge(record: Record) -> list[Ask]:
    """Give the hooks' `Ask`s, or raise the first refusal. A hook that can't decide refuses."""
    asks = []
    for hook in record.gate.before_hooks:
        try:
            answer = await call_hook(record, hook)
        except NoAnswer as silence:
            if not isinstance(silence.error, ToolError):
                message = f"plugin {hook.plugin} could not check this call ({silence}), so it was refused"
                raise Refusal("denied", message) from silence.error
            answer = str(silence.error)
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
