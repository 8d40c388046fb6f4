"""A host's tools in LangChain and LangGraph."""

import asyncio
from collections.abc import Awaitable, Callable, Mapping
from typing import Annotated, Any

from toolhost import Host
from toolhost_approvals import Request
from toolhost_frameworks._extras import needing
from toolhost_frameworks._inside.step import Step, key_of
from toolhost_frameworks._inside.views import aview_of, checked, definitions, in_session, listed_host, view_of

with needing("frameworks[langchain]"):
    from langchain_core.messages import AIMessage
    from langchain_core.runnables import RunnableConfig, ensure_config
    from langchain_core.tools import BaseTool, InjectedToolArg, ToolException
    from langgraph.prebuilt import ToolRuntime
    from langgraph.pregel import Pregel
    from langgraph.runtime import Runtime, get_runtime
    from pydantic import Field

    from toolhost_frameworks._inside.interrupts import (
        Reply,
        arun_in_subgraph,
        in_graph,
        next_number,
        reply_to,
        run_in_subgraph,
    )
    from toolhost_frameworks._inside.paused_threads import threads_that_waited

__all__ = ["aresume_after", "resume_after", "tools"]

_NAME = "langgraph"
_RUNTIME = "toolhost_runtime"
# The mark keeps the runtime, with its state and context, out of what callbacks and traces get as the tool's input.
_Injected = Annotated[ToolRuntime[Any, Any] | None, InjectedToolArg]
_Graph = Pregel[Any, Any, Any, Any]


def tools(
    source: Host | Callable[[ToolRuntime[Any, Any]], Host | Awaitable[Host]], /, *, host: Host | None = None
) -> list[BaseTool]:
    """Make tools for `create_agent` or `ToolNode`, from a host or a function from the `ToolRuntime` to a view.

    A call that needs approval is an `interrupt`, whose value is the pause. With a function, `host` says whose
    tools to list.
    """
    return [
        _Tool(
            name=offered["name"], description=offered["description"], args_schema=offered["parameters"], source=source
        )
        for offered in definitions(listed_host(checked(source), host))
    ]


def resume_after(
    graph: _Graph, request: Request, *, host: Host, context: Any = None, config: RunnableConfig | None = None
) -> list[Any]:
    """Go on with the threads that waited for a decision of the queue, and give the states of those that ended.

    `context` must be the caller's, and `config` needs no thread. It is safe to repeat, and an error means that it
    should be.
    """
    ended = []
    for thread in threads_that_waited(host, request, config):
        thread.lock()
        try:
            while True:
                state = graph.get_state(thread.config)
                answers = thread.answers(state)
                if not (answers or thread.was_cut_short(state, graph.get_state(state.config))):
                    break
                graph.invoke(answers, thread.config, context=context, durability="sync")
        finally:
            thread.unlock()
        if thread.has_ended(state):
            ended.append(state.values)
    return ended


async def aresume_after(
    graph: _Graph, request: Request, *, host: Host, context: Any = None, config: RunnableConfig | None = None
) -> list[Any]:
    """Do what `resume_after` does, on the caller's event loop."""
    ended = []
    for thread in await asyncio.to_thread(threads_that_waited, host, request, config):
        await asyncio.to_thread(thread.lock)
        try:
            while True:
                state = await graph.aget_state(thread.config)
                answers = await asyncio.to_thread(thread.answers, state)
                if not (answers or thread.was_cut_short(state, await graph.aget_state(state.config))):
                    break
                await graph.ainvoke(answers, thread.config, context=context, durability="sync")
        finally:
            await asyncio.to_thread(thread.unlock)
        if thread.has_ended(state):
            ended.append(state.values)
    return ended


class _Tool(BaseTool):
    """Its schema is a dict, which LangChain leaves unchecked, so the gate gets the arguments as they came."""

    source: Any = Field(exclude=True, repr=False)
    handle_tool_error: Any = True

    @property
    def func(self) -> Callable[..., Any]:
        """`ToolNode` reads here that it is to inject the runtime."""
        return self._run

    def _to_args_and_kwargs(self, tool_input: Any, tool_call_id: str | None) -> tuple[tuple[Any, ...], dict[str, Any]]:
        # As keywords, a model's `config` or `self` would be taken for LangChain's own.
        if isinstance(tool_input, dict) and isinstance(tool_input.get(_RUNTIME), ToolRuntime):
            arguments = {name: value for name, value in tool_input.items() if name != _RUNTIME}
            return (arguments, tool_call_id, tool_input[_RUNTIME]), {}
        return (tool_input, tool_call_id), {}

    def _run(self, arguments: Any, call_id: str | None, toolhost_runtime: _Injected = None) -> Any:
        runtime = toolhost_runtime or _runtime_by_hand(call_id)
        view = in_session(view_of(self.source, runtime), _thread(runtime))
        if not in_graph():  # Nothing can pause, and nothing is replayed.
            return _content(reply_to(view.dispatch(self.name, arguments)))
        return _content(run_in_subgraph(Step(_NAME, view, self.name, arguments, _key(runtime, self.name, arguments))))

    async def _arun(self, arguments: Any, call_id: str | None, toolhost_runtime: _Injected = None) -> Any:
        runtime = toolhost_runtime or _runtime_by_hand(call_id)
        view = in_session(await aview_of(self.source, runtime), _thread(runtime))
        if not in_graph():
            return _content(reply_to(await view.adispatch(self.name, arguments)))
        step = Step(_NAME, view, self.name, arguments, _key(runtime, self.name, arguments))
        return _content(await arun_in_subgraph(step))


def _runtime_by_hand(call_id: str | None) -> ToolRuntime[Any, Any]:
    """Make what `ToolNode` would inject, for a tool that a program invokes itself."""
    graph: Runtime[Any] = get_runtime() if in_graph() else Runtime()
    return ToolRuntime(
        state=None,
        context=graph.context,
        config=ensure_config(),
        stream_writer=graph.stream_writer,
        tool_call_id=call_id,
        store=graph.store,
        execution_info=graph.execution_info,
    )


def _thread(runtime: ToolRuntime[Any, Any]) -> object:
    return runtime.config.get("configurable", {}).get("thread_id")


def _key(runtime: ToolRuntime[Any, Any], name: str, arguments: object) -> str:
    task = runtime.execution_info
    assert task is not None
    call_id = runtime.tool_call_id or next_number(key_of(_NAME, task.node_attempt, name, arguments))
    # A replay from an earlier checkpoint is a new task, but the model's message is the same.
    message = _message_with(call_id, runtime.state) if task.thread_id else None
    return key_of(_NAME, str(task.thread_id), message or task.task_id, call_id, name, arguments)


def _message_with(call_id: object, state: object) -> tuple[int, str] | None:
    """Give the number of earlier messages with the same id, and the id, of the message that made a call.

    Some providers reuse a message's id. Its place would not do, since the history may be trimmed while a call waits.
    """
    messages = state.get("messages") if isinstance(state, Mapping) else getattr(state, "messages", state)
    replies = [each for each in messages if isinstance(each, AIMessage)] if isinstance(messages, list) else []
    while replies:
        reply = replies.pop()
        if any(call["id"] == call_id for call in reply.tool_calls):
            return (sum(earlier.id == reply.id for earlier in replies), reply.id) if reply.id else None
    return None


def _content(reply: Reply) -> str | list[dict[str, Any]]:
    if reply["failed"]:
        raise ToolException(reply["text"])
    return [{"type": "text", "text": reply["text"]}, *reply["images"]] if reply["images"] else reply["text"]
