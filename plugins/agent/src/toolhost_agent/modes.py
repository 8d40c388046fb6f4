"""The two ways to wait. The loop is written once, as an async generator, and waits only through a mode.

`Blocking` never suspends it, so a sync caller can drive it with no event loop.
"""

from collections.abc import AsyncGenerator, Awaitable, Callable, Generator
from contextlib import closing
from typing import Any, TypeVar

from toolhost import Host
from toolhost.formats import Reply
from toolhost_agent.models.base import Json, Model

T = TypeVar("T")


class Blocking:
    """Waits on the caller's thread."""

    async def complete(self, model: Model, *prompt: Any) -> Json:
        """Give the model's whole response."""
        return model.complete(*prompt)

    async def stream(self, model: Model, *prompt: Any) -> AsyncGenerator[str | Json]:
        """Yield the model's text in pieces, and last its response."""
        with closing(model.stream(*prompt)) as pieces:
            for piece in pieces:
                yield piece

    async def respond(self, host: Host, reply: Reply, format: str, **options: Any) -> None:
        """Run a reply's calls."""
        host.respond(reply, format, **options)

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that may block."""
        return function(*arguments)


class Awaiting:
    """Waits on the caller's event loop."""

    async def complete(self, model: Model, *prompt: Any) -> Json:
        """Give the model's whole response."""
        return await model.acomplete(*prompt)

    def stream(self, model: Model, *prompt: Any) -> AsyncGenerator[str | Json]:
        """Yield the model's text in pieces, and last its response."""
        return model.astream(*prompt)

    async def respond(self, host: Host, reply: Reply, format: str, **options: Any) -> None:
        """Run a reply's calls."""
        await host.arespond(reply, format, **options)

    async def call(self, function: Callable[..., T], *arguments: Any) -> T:
        """Call a function that may block."""
        import asyncio

        return await asyncio.to_thread(function, *arguments)


Mode = Blocking | Awaiting


def iterate(items: AsyncGenerator[T]) -> Generator[T]:
    """Drive a generator that waits only through `Blocking`."""
    try:
        while True:
            yield finish(anext(items))
    except StopAsyncIteration:
        return
    finally:
        finish(items.aclose())


def finish(step: Awaitable[T]) -> T:
    """Drive a coroutine that waits only through `Blocking`."""
    try:
        next(step.__await__())
    except StopIteration as end:
        value: T = end.value
        return value
    raise RuntimeError("a blocking run waited for an event loop")
