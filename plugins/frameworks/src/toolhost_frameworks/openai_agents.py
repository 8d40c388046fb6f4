"""A host's tools in the OpenAI Agents SDK."""

import re
from base64 import b64encode
from collections.abc import Awaitable, Callable, Collection
from contextvars import ContextVar
from dataclasses import replace
from typing import Any
from uuid import uuid4
from weakref import WeakSet

from toolhost import ConfigError, Host, Result
from toolhost.plumbing import GUESSED_SESSION
from toolhost_frameworks._extras import needing
from toolhost_frameworks._inside.held_step import HeldSteps
from toolhost_frameworks._inside.step import Arguments, Step, images_of, key_of, parsed, question_in, yes_of
from toolhost_frameworks._inside.views import Source, aview_of, checked, definitions, in_session, listed_host

with needing("frameworks[openai-agents]"):
    from agents import (
        FunctionSpanData,
        FunctionTool,
        RunContextWrapper,
        RunState,
        Tool,
        ToolApprovalItem,
        ToolOutputImage,
        ToolOutputText,
        get_current_span,
    )
    from agents.result import RunResultBase
    from agents.tool_context import ToolContext

    from toolhost_frameworks._inside import notes

__all__ = ["approve", "pause", "tools"]

_NAME = "openai-agents"
# Some servers only number their calls, as call_0 or functions.search:0, and two conversations would share a session.
_NUMBERED_ID = re.compile(r"(.*[\W_]|.*[Cc]all)\d{0,4}|.{0,7}")  # So short an id can't be random either.
# The runs that are known to have their first note. Reading it for every tool at every turn would be slow.
_BEGUN: WeakSet[RunContextWrapper[Any]] = WeakSet()
# The span of the call for which the SDK has already read `needs_approval` once.
_READ_IN: ContextVar[object] = ContextVar("toolhost_frameworks_read_in", default=None)


def tools(
    source: Host | Callable[[RunContextWrapper[Any]], Host | Awaitable[Host]], /, *, host: Host | None = None
) -> list[Tool]:
    """Make tools for `Agent(tools=...)`, from a host or a function from the `RunContextWrapper` to a view.

    A call that needs approval is one of the run's `interruptions`. With a function, `host` says whose tools to
    list, and each run is offered those that its view allows.
    """
    listed = listed_host(checked(source), host)
    return [_Calls(source, listed, offered["name"]).as_tool(offered) for offered in definitions(listed)]


def pause(run: RunResultBase | RunState[Any, Any], /, interruption: ToolApprovalItem) -> dict[str, Any] | None:
    """Give the pause behind an interruption of a result or a saved state; None if the gate made none."""
    holder = run if isinstance(run, RunState) else run.context_wrapper
    note: dict[str, Any] | None = notes.read(holder, f"pause:{interruption.call_id}")
    return note


def approve(
    state: RunState[Any, Any], interruption: ToolApprovalItem, *, by: str, groups: Collection[str] = ()
) -> None:
    """Do what `state.approve` does, and name the person and their groups, for the log and for a rule's `approvers`."""
    state.approve(interruption)
    notes.write(state, f"by:{interruption.call_id}", by)
    notes.write(state, f"groups:{interruption.call_id}", groups if isinstance(groups, str) else list(groups))


class _Calls:
    """The calls of one tool. The SDK asks `needs_approval`, unless a person has answered, and then calls `invoke`."""

    def __init__(self, source: Source, listed: Host, name: str) -> None:
        self._source, self._listed, self._name = source, listed, name
        self._held = HeldSteps()

    def as_tool(self, offered: dict[str, Any]) -> FunctionTool:
        return _Tool(
            name=self._name,
            description=offered["description"],
            params_json_schema=offered["parameters"],
            on_invoke_tool=self.invoke,
            strict_json_schema=False,
            is_enabled=self.is_enabled,
            needs_approval=self.needs_approval,
        )

    async def is_enabled(self, context: RunContextWrapper[Any], agent: object) -> bool:
        view = await aview_of(self._source, context)
        if context not in _BEGUN and notes.read(context, "begun") is None:
            notes.write(context, "begun", {"caller": view.caller})
        _BEGUN.add(context)
        try:
            view.tool_info(self._name)
        except KeyError:
            return False
        return True

    async def needs_approval(self, context: RunContextWrapper[Any], arguments: dict[str, Any], call_id: str) -> bool:
        text = _text_of_call(self._name)
        given = text if text is not None and (parsed(text) or {}) == arguments else arguments
        paused = await self._held.begin(await self._step(context, given, call_id))
        if paused:
            notes.write(context, f"pause:{call_id}", paused)
        return paused is not None

    async def invoke(self, context: ToolContext[Any], arguments: str) -> Any:
        step = await self._step(context, arguments, context.tool_call_id)
        if context.is_tool_approved(context.qualified_tool_name, context.tool_call_id):
            step = self._approved(step, context)
        outcome = await self._held.finish(step)
        if not isinstance(outcome, Result):  # It is too late to pause.
            ticket = f" (ticket {outcome['ticket']})" if outcome["ticket"] else ""
            waiting = f"{outcome['tool']} has not run; it is waiting for a person's approval{ticket}"
            return Result.failure("approval_pending", f"{waiting}. Repeat exactly this call once it is approved").text
        images = [
            ToolOutputImage(image_url=f"data:{image.media_type};base64,{b64encode(image.data).decode()}")
            for image in images_of(outcome)
        ]
        return [ToolOutputText(text=outcome.text), *images] if images else outcome.text

    def _approved(self, step: Step, context: ToolContext[Any]) -> Step:
        """Give the step its yes. `always_approve` answers neither another rule, nor for a forwarder's many tools."""
        shown = notes.read(context, f"pause:{context.tool_call_id}")
        # If the SDK paused without asking the gate, only the caller that the run began with is known.
        asked = shown or (notes.read(context, "begun") if parsed(step.arguments) is None else None)
        if asked and (problem := step.other_caller(asked["caller"])):
            raise ConfigError(problem)
        person = {field: notes.read(context, f"{field}:{context.tool_call_id}") for field in ("by", "groups")}
        step = replace(step, yes=yes_of(person), answered=question_in(shown) if shown else None)
        is_always = context.is_tool_approved(context.qualified_tool_name, "any later call")
        if not is_always:
            return step
        if shown:
            notes.write(context, f"always:{self._name}", shown)
            return step
        reasons = (None, (notes.read(context, f"always:{self._name}") or {}).get("reason"))
        return replace(step, covers=lambda call: call.tool == self._name and call.approval_reason in reasons)

    async def _step(self, context: RunContextWrapper[Any], arguments: Arguments, call_id: str) -> Step:
        if notes.read(context, "run") is None:
            notes.write(context, "run", uuid4().hex)
        # Within a run, the SDK refuses a second call with the same id.
        run = notes.read(context, "run")
        key = key_of(_NAME, run, call_id, self._name, parsed(arguments))
        if notes.read(context, "session") is None:
            notes.write(context, "session", _conversation(context, self._listed, call_id, run))
        # Only now may it wait, or a reply's later call might overtake the first, and name the session.
        view = await aview_of(self._source, context)
        return Step(_NAME, in_session(view, notes.read(context, "session")), self._name, arguments, key)


def _conversation(context: RunContextWrapper[Any], listed: Host, call_id: str, run: str) -> str:
    """The SDK tells a tool of no conversation, so one is named after its first call of our tools.

    Those are the listed ones, since a view may allow others from one turn to the next. It is only a guess: with
    `previous_response_id`, `conversation_id` or a trimmed history, a later turn looks like a first one.
    """
    ours = listed.tools
    calls: list[Any] = [
        item for item in context.turn_input if isinstance(item, dict) and item.get("type") == "function_call"
    ]
    first: str = next((call["call_id"] for call in calls if call["name"] in ours), call_id)
    return GUESSED_SESSION + (run if _NUMBERED_ID.fullmatch(first) else key_of(_NAME, first))


class _Tool(FunctionTool):
    """While `needs_approval` is a function, the SDK pauses for arguments that are no JSON object, and asks nobody.

    It reads the attribute twice: to see whether it is a function, and then to ask it. So for such a call the first
    reading is False, and the gate is asked after all. An SDK that read it only once would not pause, and the gate would
    still hold the call back.
    """

    @property
    def needs_approval(self) -> Any:
        text, span = _text_of_call(self.name), get_current_span()
        is_ours = isinstance(getattr(self._needs_approval, "__self__", None), _Calls)
        if is_ours and text is not None and parsed(text) is None and _READ_IN.get() is not span:
            _READ_IN.set(span)
            return False
        return self._needs_approval

    @needs_approval.setter
    def needs_approval(self, value: Any) -> None:
        self._needs_approval = value


def _text_of_call(name: str) -> str | None:
    """Give the arguments as the model wrote them. Before `invoke` only the call's span has them, traced or not."""
    span = get_current_span()
    if span and isinstance(span.span_data, FunctionSpanData) and span.span_data.name == name:
        text: str | None = span.span_data.input
        return text
    return None
