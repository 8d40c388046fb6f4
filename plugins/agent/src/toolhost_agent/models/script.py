"""A stand-in for a model, which replays turns from a file."""

from pathlib import Path
from typing import Any

from pydantic import BaseModel, ConfigDict

from toolhost_agent.errors import AgentError
from toolhost_agent.jsonl import read_records
from toolhost_agent.models.base import Json, Model
from toolhost_agent.written_calls import is_calls


class _Call(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    name: str
    arguments: dict[str, Any] | str = {}


class _Turn(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)

    content: str = ""
    tool_calls: list[_Call] = []


class ScriptedModel(Model):
    """Each line of the file is a turn: `{"tool_calls": [{"name", "arguments"}]}`, or `{"content": ...}`."""

    format = "openai"

    def __init__(self, path: Path) -> None:
        self.label, self.path = path.name, path.resolve()
        self._turns = [turn for _, turn in read_records(path, _Turn)]
        self._next: int | None = None

    def is_local(self) -> bool:
        """Nothing leaves the process."""
        return True

    def complete(self, system: str, messages: list[Json], tools: list[Json]) -> Json:
        """Give the next turn."""
        if self._next is None:
            self._next = self._already_played(messages)
        if self._next == len(self._turns):
            raise AgentError(f'{self.label} has no more turns; end it with a line like {{"content": "Done."}}')
        turn = self._turns[self._next]
        self._next += 1
        calls = [{"function": call.model_dump()} for call in turn.tool_calls]
        return {"role": "assistant", "content": turn.content, "tool_calls": calls}

    def _already_played(self, messages: list[Json]) -> int:
        """Count the turns to skip. A resumed run may have begun with this script, or with another."""
        replies = [message for message in messages if message["role"] == "assistant"]
        played = [(reply.get("content"), len(reply.get("tool_calls", ()))) for reply in replies]
        # A turn that only writes calls as text is not kept in the history.
        kept = [(n, turn) for n, turn in enumerate(self._turns, 1) if turn.tool_calls or not is_calls(turn.content)]
        written = [(turn.content, len(turn.tool_calls)) for _, turn in kept]
        return kept[len(played) - 1][0] if played and written[: len(played)] == played else 0
