"""Notes that an openai-agents run carries through `RunState`, and so through a restart.

The SDK gives a run no id, and a pause no metadata. What it does save is each decision's message, so a note is the
standing rejection of a tool that can't exist: no tool's name has a colon. The `v1` in that name is the format.
"""

import json
from typing import Any

from agents import Agent, RunContextWrapper, RunState, ToolApprovalItem

from toolhost import ConfigError
from toolhost.plumbing import install_command

Run = RunContextWrapper[Any] | RunState[Any, Any]

_NOBODY: Agent[Any] = Agent(name="toolhost")


def write(run: Run, topic: str, note: object) -> None:
    """Keep JSON data, other than None, with the run."""
    item = ToolApprovalItem(agent=_NOBODY, raw_item={"type": "toolhost_note"}, tool_name=_name(topic))
    _context(run).reject_tool(item, always_reject=True, rejection_message=json.dumps(note))
    # If a run's id were lost, the calls of different runs would share idempotency keys.
    if read(run, topic) is None:
        command = install_command("openai-agents==0.28.*")
        raise ConfigError(f"calls can't pause safely in this Agents SDK; run: {command}")


def read(run: Run, topic: str) -> Any:
    """Give a note, or None."""
    return json.loads(_context(run).get_rejection_message(_name(topic), "note") or "null")


def _context(run: Run) -> RunContextWrapper[Any]:
    context = run._context if isinstance(run, RunState) else run  # A state has no public way to read a decision.
    assert context is not None
    return context


def _name(topic: str) -> str:
    return f"toolhost:v1:{topic}"
