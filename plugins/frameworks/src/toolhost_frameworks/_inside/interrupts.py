"""Pausing in LangGraph. Each call runs in a subgraph of its own: call, wait for an answer, call again.

A plain `interrupt` would not do. `ToolNode` runs a reply's calls side by side in one node, where an answer goes to
whichever asks first, and a resume runs the node's finished calls again. A subgraph keeps its own answer and result.
"""

import asyncio
import threading
from base64 import b64encode
from collections import Counter
from collections.abc import Callable
from dataclasses import replace
from typing import Any, TypedDict
from weakref import WeakKeyDictionary

from langchain_core.runnables import RunnableConfig, ensure_config
from langgraph.constants import CONFIG_KEY_CHECKPOINTER, END, START
from langgraph.errors import GraphInterrupt
from langgraph.graph import StateGraph
from langgraph.runtime import get_runtime
from langgraph.types import Command, interrupt

from toolhost import ConfigError, Result
from toolhost.plumbing import install_command
from toolhost_frameworks._inside.decisions import HOW_TO_ANSWER, Rejected, decision_in
from toolhost_frameworks._inside.paused_threads import early_answer
from toolhost_frameworks._inside.step import Pause, Step, images_of, question_in

# LangGraph has no public way to name a subgraph's checkpoints, or to keep an answer from it.
_SCRATCHPAD = "__pregel_scratchpad"
_STEP = "__toolhost_step"
_VERSION = 1

# The async calls that are under way, by their node's task.
_under_way: dict[str, set[asyncio.Future[None]]] = {}
_counts: WeakKeyDictionary[Any, Counter[str]] = WeakKeyDictionary()
_counting = threading.Lock()


class Reply(TypedDict):
    """What the model is told, as data that a checkpoint can hold."""

    text: str
    failed: bool
    images: list[dict[str, str]]


class _State(TypedDict, total=False):
    v: int
    pause: dict[str, Any] | None
    answer: Any
    reply: Reply | None


def in_graph() -> bool:
    """Say whether a graph is running this tool."""
    runtime = get_runtime()
    return runtime is not None and runtime.execution_info is not None


def next_number(call: str) -> int:
    """Number a call that has no id among the equal ones in this run of its node.

    Its turn among all calls would not do: those made side by side may come in another order when the node runs again.
    """
    with _counting:
        # LangGraph makes this function anew whenever it starts a node, so the counts last just as long.
        counts = _counts.setdefault(_scratchpad().get_null_resume, Counter())
        counts[call] += 1
        return counts[call]


def reply_to(result: Result) -> Reply:
    """Word a result for the model."""
    images = [
        {"type": "image", "base64": b64encode(image.data).decode(), "mime_type": image.media_type}
        for image in images_of(result)
    ]
    return Reply(text=result.error.message if result.error else result.text, failed=not result.ok, images=images)


def run_in_subgraph(step: Step) -> Reply:
    """Run a step to its end, or raise its interrupt."""
    saved = _configurable()[CONFIG_KEY_CHECKPOINTER].get_tuple(_checkpoint()) if _has_bare_answer() else None
    reply: Reply = _GRAPH.invoke(_fresh(), _config(step, saved), **_options())["reply"]
    return reply


async def arun_in_subgraph(step: Step) -> Reply:
    """Do what `run_in_subgraph` does, on the caller's loop."""
    node, ended = _configurable()["checkpoint_ns"], asyncio.get_running_loop().create_future()
    siblings = _under_way.setdefault(node, set())
    siblings.add(ended)
    try:
        try:
            saved = (
                await _configurable()[CONFIG_KEY_CHECKPOINTER].aget_tuple(_checkpoint()) if _has_bare_answer() else None
            )
            reply: Reply = (await _ASYNC_GRAPH.ainvoke(_fresh(), _config(step, saved), **_options()))["reply"]
            return reply
        finally:
            siblings.remove(ended)
            ended.set_result(None)
            if not siblings:
                del _under_way[node]
    except GraphInterrupt:
        # `ToolNode` would leave the other calls behind, perhaps in the middle of their work.
        while siblings:
            await asyncio.wait(siblings)
        raise


def _configurable() -> dict[str, Any]:
    configurable: dict[str, Any] = ensure_config()["configurable"]
    return configurable


def _scratchpad() -> Any:
    if _SCRATCHPAD not in _configurable():
        command = install_command("langgraph==1.3.*")
        raise ConfigError(f"calls can't pause safely in this LangGraph; run: {command}")
    return _configurable()[_SCRATCHPAD]


def _has_bare_answer() -> bool:
    """Say whether the run was resumed with an answer that names no interrupt."""
    return _scratchpad().get_null_resume(False) is not None


def _checkpoint() -> RunnableConfig:
    """Address the outermost graph's checkpoint, which holds the interrupts that the user was shown."""
    thread = str(_configurable()["thread_id"])  # A program may give a number or a UUID, which is stored as text.
    checkpoint = _configurable()["checkpoint_map"][""]
    return {"configurable": {"thread_id": thread, "checkpoint_ns": "", "checkpoint_id": checkpoint}}


def _was_shown(step: Step, saved: Any) -> bool:
    """Of a node's interrupts, the user sees one. A bare answer is for that call alone."""
    writes = saved.pending_writes if saved else ()
    shown = [each.value for _, channel, raised in writes if channel == "__interrupt__" for each in raised]
    return any(isinstance(value, dict) and value.get("idempotency_key") == step.key for value in shown)


def _config(step: Step, saved: Any) -> RunnableConfig:
    outer = _configurable()
    scratchpad = replace(_scratchpad(), subgraph_counter=lambda: 0)
    if not _was_shown(step, saved):
        scratchpad = replace(scratchpad, get_null_resume=lambda consume=False: None)
    namespace = f"{outer['checkpoint_ns']}|toolhost:{step.key.partition(':')[2]}"
    return {
        "configurable": {**outer, "checkpoint_ns": namespace, _SCRATCHPAD: scratchpad, _STEP: step},
        "recursion_limit": 25,
    }


def _fresh() -> _State:
    return _State(v=_VERSION, pause=None, answer=None, reply=None)


def _options() -> dict[str, Any]:
    """Under "exit", a subgraph that has ended saves nothing. Without a checkpointer, LangGraph warns of the option."""
    return {"durability": "async"} if _configurable().get(CONFIG_KEY_CHECKPOINTER) else {}


def _call(state: _State, config: RunnableConfig) -> Command[str]:
    step = _answered(state, config["configurable"][_STEP])
    return _going_on(_ending(step.run()) if isinstance(step, Step) else step)


async def _acall(state: _State, config: RunnableConfig) -> Command[str]:
    step = _answered(state, config["configurable"][_STEP])
    return _going_on(_ending(await step.arun()) if isinstance(step, Step) else step)


def _answered(state: _State, step: Step) -> Step | _State:
    """Give the step to run, or the new state if the answer lets nothing run."""
    if not (pause := state["pause"]):
        return step
    decision = decision_in(state["answer"], pause["tool"])
    if isinstance(decision, Rejected):
        return _State(reply=reply_to(step.denied(pause, decision.by, decision.reason)))
    if problem := step.other_caller(pause["caller"]):
        return _State(pause={**pause, "problem": problem})
    if decision is None and not step.view.has_approver:
        return _State(pause={**pause, "problem": f"that is no decision; {HOW_TO_ANSWER}"})
    return replace(step, yes=decision, answered=question_in(pause))


def _ending(outcome: Result | Pause) -> _State:
    return _State(reply=reply_to(outcome)) if isinstance(outcome, Result) else _State(pause=dict(outcome))


def _going_on(update: _State) -> Command[str]:
    """A conditional edge would do, but it costs every call a runnable and a trip to a thread."""
    return Command(update=update, goto=END if update.get("reply") else "note")


def _note(state: _State, config: RunnableConfig) -> _State:
    """Let the queue's decision find this thread. If that came too early, nobody else will answer the pause."""
    configurable, pause = config["configurable"], state["pause"]
    assert pause is not None
    return _State(answer=early_answer(configurable[_STEP].view, pause["ticket"], configurable.get("thread_id")))


def _wait(state: _State) -> _State:
    return _State(answer=interrupt(state["pause"]))


def _build(call: Callable[..., Any]) -> Any:
    graph = StateGraph(_State)
    graph.add_node("call", call)
    graph.add_node("note", _note)
    graph.add_node("wait", _wait)
    graph.add_edge(START, "call")
    graph.add_conditional_edges("note", lambda state: "wait" if state["answer"] is None else "call")
    graph.add_edge("wait", "call")
    return graph.compile(name="toolhost")


_GRAPH, _ASYNC_GRAPH = _build(_call), _build(_acall)
