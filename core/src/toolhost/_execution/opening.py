"""Turning what a service's `open` returns into a context manager, sync or async."""

import inspect
from collections.abc import AsyncIterator, Awaitable
from contextlib import (
    AbstractAsyncContextManager,
    AbstractContextManager,
    asynccontextmanager,
    contextmanager,
    nullcontext,
)
from dataclasses import dataclass
from typing import Any

from toolhost._tools.services import Constant, Service, yields

Manager = AbstractContextManager[Any]


@dataclass(frozen=True, eq=False)
class Async:
    """Marks a manager that is to be entered by `async with`. Some objects can be entered either way."""

    manager: AbstractAsyncContextManager[Any]


def manager_for(service: Service, needs: dict[str, Any]) -> Manager | Async:
    """Call `open`, and give a manager of the value."""
    made = service.open(**needs)
    if isinstance(service.open, Constant) or type(made) is service.type:
        return nullcontext(made)
    if yields(service):
        return contextmanager(lambda: made)() if inspect.isgenerator(made) else made
    if inspect.isasyncgen(made):
        return Async(asynccontextmanager(lambda: made)())
    if inspect.iscoroutine(made):
        return Async(_awaited(made))
    if isinstance(made, AbstractAsyncContextManager):
        if inspect.isasyncgenfunction(inspect.unwrap(service.open)) or not _is_the_value(made, service.type):
            return Async(made)
    elif inspect.isawaitable(made) and not _is_the_value(made, service.type):
        return Async(_awaited(made))
    return nullcontext(made)


def _is_the_value(made: object, kind: Any) -> bool:
    """Tell a client that the tool asked for, or a stand-in with its members, from a manager that gives one."""
    while hasattr(kind, "__supertype__"):
        kind = kind.__supertype__
    kind = getattr(kind, "__origin__", kind)
    if not isinstance(kind, type) or kind in type(made).__mro__:
        return True
    # Where a type has no members to go by, only a mock or a proxy passes, by having any member that is asked for.
    members = [name for name in dir(kind) if not name.startswith("_")] or ["any_member"]
    return all(hasattr(made, name) for name in members)


@asynccontextmanager
async def _awaited(awaitable: Awaitable[Any]) -> AsyncIterator[Any]:
    yield await awaitable


@asynccontextmanager
async def as_async(manager: Manager) -> AsyncIterator[Any]:
    """Let a task hold a sync manager."""
    with manager as value:
        yield value


def exit_arguments(error: BaseException | None) -> tuple[Any, Any, Any]:
    """Give what `__exit__` takes."""
    return (None, None, None) if error is None else (type(error), error, error.__traceback__)
