"""A host's tools in pydantic-ai."""

from collections.abc import Awaitable, Callable, Mapping
from dataclasses import replace
from typing import Any

from toolhost import ConfigError, Host, Result
from toolhost_frameworks._extras import needing
from toolhost_frameworks._inside.step import Arguments, Step, images_of, key_of, parsed, question_in, yes_of
from toolhost_frameworks._inside.views import Source, aview_of, checked, definitions, in_session

with needing("frameworks[pydantic-ai]"):
    from pydantic_ai import ApprovalRequired, BinaryContent, ModelRetry, RunContext, ToolDefinition
    from pydantic_ai.exceptions import ToolFailed
    from pydantic_ai.messages import ModelResponse
    from pydantic_ai.toolsets import AbstractToolset, ToolsetTool

__all__ = ["toolset"]

_NAME = "pydantic-ai"
# Under these keys, a reply's metadata says for whom each of its calls was paused, and over what.
_CALLERS, _QUESTIONS = "toolhost:v1:callers", "toolhost:v1:questions"


def toolset(
    source: Host | Callable[[RunContext[Any]], Host | Awaitable[Host]], /, *, id: str | None = None
) -> AbstractToolset[Any]:
    """Make a toolset for `Agent(toolsets=[...])`, from a host or a function from the `RunContext` to a view.

    A call that needs approval raises `ApprovalRequired`, whose metadata is the pause. `id` is the toolset's.
    """
    return _Toolset(checked(source), id)


class _Toolset(AbstractToolset[Any]):
    def __init__(self, source: Source, id: str | None) -> None:
        self._source, self._id = source, id

    @property
    def id(self) -> str | None:
        return self._id

    async def get_tools(self, ctx: RunContext[Any]) -> dict[str, ToolsetTool[Any]]:
        view, tools = await aview_of(self._source, ctx), {}
        for offered in definitions(view):
            name = offered["name"]
            definition = ToolDefinition(
                name=name,
                description=offered["description"],
                parameters_json_schema=offered["parameters"],
                strict=False,
                sequential=not view.tool_info(name).tool.read_only,
            )
            tools[name] = ToolsetTool(
                toolset=self, tool_def=definition, max_retries=ctx.max_retries, args_validator=_NoValidation()
            )
        return tools

    async def call_tool(
        self, name: str, tool_args: dict[str, Any], ctx: RunContext[Any], tool: ToolsetTool[Any]
    ) -> Any:
        given = tool_args.as_sent() if isinstance(tool_args, _Parsed) else tool_args
        reply = next((message for message in reversed(ctx.messages) if isinstance(message, ModelResponse)), None)
        noted = (reply.metadata or {}) if reply else {}
        callers, questions = noted.get(_CALLERS, {}), noted.get(_QUESTIONS, {})
        key, original = _origin(ctx, reply, name, given)
        view = in_session(await aview_of(self._source, ctx), ctx.conversation_id)
        step = Step(_NAME, view, name, given, key)
        if ctx.tool_call_approved:
            if ctx.tool_call_id in callers and (problem := step.other_caller(callers[ctx.tool_call_id])):
                raise ConfigError(problem)
            as_asked = replace(step, arguments=original)
            edits = None if _is_unchanged(as_asked, step) else _edits(as_asked, step)
            step = replace(
                as_asked, yes=yes_of(ctx.tool_call_metadata, edits), answered=questions.get(ctx.tool_call_id)
            )
        outcome = await step.arun()
        if not isinstance(outcome, Result):
            if reply:
                reply.metadata = reply.metadata or {}
                reply.metadata.setdefault(_CALLERS, {})[ctx.tool_call_id] = outcome["caller"]
                reply.metadata.setdefault(_QUESTIONS, {})[ctx.tool_call_id] = question_in(outcome)
            raise ApprovalRequired(metadata=dict(outcome))
        if outcome.error is None:
            images = [BinaryContent(image.data, media_type=image.media_type) for image in images_of(outcome)]
            return [outcome.text, *images] if images else outcome.text
        # A retry beyond the agent's budget would end the run, and the model would never hear of the refusal.
        if outcome.error.code == "invalid_arguments" and ctx.retry < ctx.max_retries:
            raise ModelRetry(outcome.error.message)
        raise ToolFailed(outcome.error.message)


def _origin(ctx: RunContext[Any], reply: ModelResponse | None, name: str, given: Arguments) -> tuple[str, Arguments]:
    """Give the call's key, and its arguments as the model wrote them. A resumed run has a new id; its reply has not."""
    for call in reply.tool_calls if reply else ():
        if reply and call.tool_call_id == ctx.tool_call_id:
            return key_of(_NAME, reply.run_id, reply.timestamp.timestamp(), call.tool_call_id, name), call.args
    return key_of(_NAME, ctx.run_id, ctx.run_step, ctx.tool_call_id, name, given), given


def _is_unchanged(original: Step, resumed: Step) -> bool:
    """Only the fingerprint tells 1 from True, and only the spelling tells a default from a field that was left out."""
    one, other = (step.checked.meta.get("fingerprint") for step in (original, resumed))
    return one == other and _as_dict(original.arguments) == _as_dict(resumed.arguments)


def _edits(original: Step, edited: Step) -> Mapping[str, Any]:
    """Give the edited arguments of the tool that would run. Those of a forwarder's call stand one level down."""
    given = _as_dict(edited.arguments)
    edits = given if original.target == original.tool else parsed(given.get("arguments", {}))
    if edits is None or edited.target != original.target:
        raise ToolFailed(f"{original.target} did not run: an edit may change only that tool's arguments")
    return edits


def _as_dict(arguments: Arguments) -> Mapping[str, Any]:
    """Make the dict that pydantic-ai wants of any arguments, in its own form for those that are no JSON object."""
    readable = parsed(arguments or {})
    return {"INVALID_JSON": arguments} if readable is None else readable


class _Parsed(dict[str, Any]):
    """Arguments that remember their text, which is what the gate judges unless a hook has changed them."""

    text = ""

    def as_sent(self) -> Arguments:
        return self.text if self == _as_dict(self.text) else dict(self)


class _NoValidation:
    """Leaves all judging to the gate, so that each refusal has the gate's words and an audit line."""

    def validate_json(self, input: str | bytes | bytearray, **options: Any) -> _Parsed:
        text = input if isinstance(input, str) else input.decode(errors="replace")
        arguments = _Parsed(_as_dict(text))
        arguments.text = text
        return arguments

    def validate_python(self, input: Any, **options: Any) -> Any:
        return input
