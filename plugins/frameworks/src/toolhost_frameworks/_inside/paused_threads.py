"""Going on with a LangGraph thread once the approvals queue has decided."""

from collections.abc import Mapping
from datetime import UTC, datetime, timedelta
from typing import Any

from langchain_core.runnables import RunnableConfig
from langgraph.types import Command, StateSnapshot

from toolhost import ConfigError, Host, ToolhostError
from toolhost_approvals import Request, Waiters

_KIND = "langgraph"
# LangGraph copies a run's metadata to its checkpoints, which tells a resume that died from a run that is under way.
_RESUMED_FOR = "toolhost_ticket"
_TIME_TO_PAUSE = timedelta(minutes=5)
_EXPIRED = {"type": "reject", "by": "the approvals queue", "message": "its request for approval expired"}


def early_answer(view: Host, ticket: str | None, thread: object) -> object:
    """Let a ticket's decision find its thread. If it came too early for that, give the pause's answer; else None."""
    if ticket is None or thread is None or not Waiters.are_kept_by(view):
        return None
    waiters = Waiters(view, _KIND)
    return _answer(waiters.status(ticket)) if waiters.add(ticket, str(thread)) else None


def threads_that_waited(host: Host, request: Request, config: RunnableConfig | None) -> list["PausedThread"]:
    """Give the threads that a decision is for."""
    waiters = Waiters(host, _KIND)
    return [PausedThread(waiters, request, thread, config or {}) for thread in waiters.of(request.id)]


class PausedThread:
    """It says what to invoke next, and leaves the graph to its caller, which may be sync or async. Methods block."""

    def __init__(self, waiters: Waiters, request: Request, thread: str, config: RunnableConfig) -> None:
        self._waiters, self._request, self._thread = waiters, request, thread
        self._answered: set[tuple[str, str]] = set()
        self.config: RunnableConfig = {
            **config,
            "configurable": {**config.get("configurable", {}), "thread_id": thread},
            "metadata": {**config.get("metadata", {}), _RESUMED_FOR: request.id},
        }

    def lock(self) -> None:
        """Keep every other process from going on with the thread, since LangGraph does not."""
        lease = self._waiters.lease(self._thread)
        if lease is None:
            raise self._busy()
        self._lease = lease

    def unlock(self) -> None:
        """Let others go on with it."""
        self._lease.release()

    def answers(self, state: StateSnapshot) -> Command[Any] | None:
        """Answer every decided pause. A node shows one at a time, so a decision may have come before its turn."""
        answers = {}
        for id, pause in _pauses(state).items():
            status = self._waiters.status(pause["ticket"])
            if status == "running":  # The model would be told that the outcome is unknown.
                raise self._busy()
            if status == "pending":
                continue
            if (pause["idempotency_key"], pause["ticket"]) in self._answered:
                raise ConfigError(pause.get("problem") or f"thread {self._thread} paused again for a decided request")
            self._answered.add((pause["idempotency_key"], pause["ticket"]))
            answers[id] = _answer(status)
        return Command(resume=answers) if answers else None

    def was_cut_short(self, state: StateSnapshot, as_saved: StateSnapshot) -> bool:
        """Say whether an earlier resume left work undone. `as_saved` still has the pauses that were answered."""
        if not state.tasks or state.interrupts:
            return False
        if self._is_ours(state) or _pauses(as_saved):
            return True
        decided_at = self._request.decided_at
        if decided_at and datetime.now(UTC) - decided_at < _TIME_TO_PAUSE:  # It may be about to save its pause.
            raise self._busy()
        return False

    def has_ended(self, state: StateSnapshot) -> bool:
        """Say whether this decision brought the thread to its end, now or at an earlier try."""
        return not state.tasks and self._is_ours(state)

    def _is_ours(self, state: StateSnapshot) -> bool:
        return dict(state.metadata or {}).get(_RESUMED_FOR) == self._request.id

    def _busy(self) -> ToolhostError:
        return ToolhostError(f"thread {self._thread} is going on elsewhere; resume it again later")


def _answer(status: str) -> object:
    """A yes only repeats the call, and the queue answers that. An expired call would get a new ticket, for ever."""
    return _EXPIRED if status == "expired" else True


def _pauses(state: StateSnapshot) -> dict[str, Mapping[str, Any]]:
    """Give our interrupts that have a ticket, by their ids."""
    values = {each.id: each.value for each in state.interrupts if isinstance(each.value, Mapping)}
    return {id: value for id, value in values.items() if "idempotency_key" in value and value.get("ticket")}
