"""When a run is saved: from the moment that a call waits, and then at every step, under the run's lock."""

from contextlib import AsyncExitStack
from functools import cached_property
from typing import TYPE_CHECKING

from toolhost import Host
from toolhost_agent.errors import AgentError
from toolhost_agent.models.base import Model
from toolhost_agent.modes import Mode
from toolhost_agent.saving.record import Progress
from toolhost_agent.turn import Turn

if TYPE_CHECKING:
    from toolhost_agent.saving.runs import SavedRuns


class Checkpoints:
    """One run's dealings with the store. A run in which nothing waits has none. `locks` ends with the run."""

    def __init__(self, host: Host, model: Model, mode: Mode, locks: AsyncExitStack) -> None:
        self._host, self._model, self._mode, self._locks = host, model, mode, locks
        self._is_locked = False

    async def take_up(self, run_id: str) -> Progress:
        """Lock a saved run and give it. It is read first, so that another caller can't even hold its lock."""
        await self._mode.call(self._store.load, run_id)
        await self._lock(run_id)
        return await self._mode.call(self._store.load, run_id)

    async def save(self, progress: Progress) -> None:
        """Save the run, if it waits or has waited."""
        tickets = progress.run.tickets
        if not (tickets or self._is_locked):
            return
        from toolhost_agent.saving.connection import connection_of

        progress.connection = connection_of(self._model)
        try:
            await self._lock(progress.run.id)
            await self._mode.call(self._store.save, progress)
        except AgentError as error:
            if not tickets:
                raise
            raise AgentError(f"{error}. It was waiting for ticket {', '.join(tickets)}", error.code) from None

    async def missed_a_decision(self, run_id: str, turn: Turn) -> bool:
        """Let decisions find the saved run, and say whether one came too early for that."""
        from toolhost_agent.saving.tickets import missed_a_decision

        return await self._mode.call(missed_a_decision, self._host, run_id, turn)

    @cached_property
    def _store(self) -> "SavedRuns":
        from toolhost_agent.saving.runs import SavedRuns

        return SavedRuns(self._host)

    async def _lock(self, run_id: str) -> None:
        if not self._is_locked:
            await self._mode.call(self._store.lock, run_id)
            self._locks.push_async_callback(self._mode.call, self._store.unlock)
            self._is_locked = True
