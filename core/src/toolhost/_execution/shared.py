"""The services that a host opens once, for all its calls."""

import threading
from collections import defaultdict
from collections.abc import Callable, Collection
from contextvars import Context
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any

from toolhost._base.errors import ToolDefinitionError
from toolhost._base.text import warn
from toolhost._execution.opening import Async, Manager, as_async, manager_for
from toolhost._tools.call import Call
from toolhost._tools.services import Service, Services, needs_of

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolhost._execution.held_service import HeldService

FindLoop = Callable[[], "AbstractEventLoop"]


@dataclass(eq=False)
class _Entry:
    """An open service: a `value` with its `manager`, or one that is `held` on a loop.

    `owner` is the service itself or, if that is one for each call, the host's service that it was opened for.
    """

    service: Service
    owner: Service
    needs: "tuple[_Entry, ...]"
    value: Any = None
    manager: Manager | None = None
    held: "HeldService | None" = None

    def uses(self, services: Collection[Service]) -> bool:
        return self.service in services or self.owner in services or any(need.uses(services) for need in self.needs)


class SharedServices:
    """Each is known by its `Service` and by what it was made of, so a reload keeps those that did not change.

    One that is async, or is made of one, belongs to an event loop, and another loop gets its own. `aborts` has a
    function for each running call, which closes that call's own services.
    """

    def __init__(self) -> None:
        self.aborts: set[Callable[[], object]] = set()
        self._entries: dict[tuple[Any, ...], _Entry] = {}
        self._on_a_loop: set[Service] = set()
        self._locks: defaultdict[Any, threading.RLock] = defaultdict(threading.RLock)

    async def get(self, service: Service, table: Services, find_loop: FindLoop, *, blocking: bool) -> Any:
        """Give a service's value, opening it first if need be. A caller that is a thread is `blocking`."""
        _, value = await self._supply(service, table, service, find_loop, blocking)
        return value

    async def close(self, loop: "AbstractEventLoop | None", only: Collection[Service] | None = None) -> None:
        """Close everything, the newest first; or `only` some services, with whatever was made of them."""
        aborts = self.aborts.copy() if only is None else set()
        for abort in aborts:
            try:
                abort()
            except Exception as error:
                warn(f"a service failed to close: {type(error).__name__}")
        for key, entry in reversed(self._entries.copy().items()):
            if (only is not None and not entry.uses(only)) or self._entries.pop(key, None) is None:
                continue
            try:
                if entry.held:
                    await entry.held.close(loop)
                elif entry.manager:
                    entry.manager.__exit__(None, None, None)
            except Exception as error:
                warn(f"a service failed to close: {type(error).__name__}")

    async def _supply(
        self, service: Service, table: Services, owner: Service, find_loop: FindLoop, blocking: bool
    ) -> tuple[_Entry, Any]:
        entries, values = [], {}
        for name, kind in needs_of(service).items():
            if kind is Call:
                raise ToolDefinitionError('a per="host" service outlives a call, so it cannot inject Call or Host')
            need, its_table = table.find(kind)
            its_owner = need if need.per == "host" else owner
            entry, values[name] = await self._supply(need, its_table, its_owner, find_loop, blocking)
            entries.append(entry)
        entry = self._find_or_open(_Entry(service, owner, tuple(entries)), values, find_loop)
        if entry.held is None:
            return entry, entry.value
        return entry, await entry.held.value(blocking=blocking)

    def _find_or_open(self, new: _Entry, needs: dict[str, Any], find_loop: FindLoop) -> _Entry:
        service = new.service
        key = (service, new.owner, new.needs)
        with self._locks[service.type]:
            found = self._entries.get(key)
            if found is None and service in self._on_a_loop:
                found = self._entries.get((*key, find_loop()))
            if found and not (found.held and found.held.given_up):
                return found
            manager = manager_for(service, needs)
            bound = [need.held for need in new.needs if need.held]
            if not isinstance(manager, Async) and not bound:
                new.value, new.manager = manager.__enter__(), manager
                self._entries[key] = new
                return new
            from toolhost._execution.held_service import HeldService

            opener = manager.manager if isinstance(manager, Async) else as_async(manager)
            # It outlives the call that opens it, so it gets none of that call's context variables.
            held = new.held = HeldService(opener, find_loop(), Context(), shared=True)
            for need in bound:
                need.dependents.append(held)
            self._on_a_loop.add(service)
            self._entries[*key, held.loop] = new
            held.closed.add_done_callback(lambda _: self._forget((*key, held.loop), new))
            return new

    def _forget(self, key: tuple[Any, ...], entry: _Entry) -> None:
        if self._entries.get(key) is entry:
            self._entries.pop(key, None)
