"""`serve --reload`: following the files, and telling clients that the tools have changed."""

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import Any
from weakref import WeakValueDictionary

import anyio.to_thread
import click
from mcp import types
from mcp.server import NotificationOptions, Server, ServerRequestContext
from mcp.server.subscriptions import InMemorySubscriptionBus, ListenHandler, ToolsListChanged

from toolhost import safe_text
from toolhost_mcp_bridge.serving.server import sender_of

_POLL_SECONDS = 0.25


class Reloader:
    """Watches files from the moment that it is made, so make it before they are first read.

    `list_files` is asked again after each change, since the configuration itself names some of them.
    """

    def __init__(self, list_files: Callable[[], list[Path]]) -> None:
        self._list_files = list_files
        self._files = list_files()
        self._loaded = self._stamps()
        self._bus = InMemorySubscriptionBus()
        self._listeners: WeakValueDictionary[str | None, ListenHandler] = WeakValueDictionary()

    def announce_on(self, server: Server[Any], *, sessions: bool = True) -> None:
        """Have a server tell its clients. Those of the handshake revisions can be told only in `sessions`."""
        server.add_request_handler("subscriptions/listen", types.SubscriptionsListenRequestParams, self._listen)
        if sessions:
            server.add_notification_handler("notifications/initialized", types.NotificationParams, self._tell_session)
            # The SDK's HTTP manager takes no options, but asks the server for them.
            options = server.create_initialization_options(NotificationOptions(tools_changed=True))
            server.create_initialization_options = lambda *_, **__: options  # type: ignore[method-assign]

    def end_subscriptions(self) -> None:
        """End the streams on which clients of 2026-07-28 wait for news."""
        for listener in list(self._listeners.values()):
            listener.close()

    @asynccontextmanager
    async def following(self, reload: Callable[[], None]) -> AsyncIterator[None]:
        """Call `reload`, on a thread, after each change."""
        task = asyncio.create_task(self._follow(reload))
        try:
            yield
        finally:
            task.cancel()

    async def _follow(self, reload: Callable[[], None]) -> None:
        now = self._loaded
        while True:
            await asyncio.sleep(_POLL_SECONDS)
            before, now = now, self._stamps()
            # A file must have settled, since half of a configuration may allow more than the whole.
            if now == self._loaded or now != before:
                continue
            self._files = self._list_files()
            self._loaded = now = self._stamps()
            try:
                await anyio.to_thread.run_sync(reload, abandon_on_cancel=True)
            except Exception as error:
                click.echo(safe_text(f"Not reloaded, so the old tools stay: {error}"), err=True)
            else:
                click.echo("Reloaded", err=True)
                await self._bus.publish(ToolsListChanged())

    async def _listen(
        self, context: ServerRequestContext[Any], params: types.SubscriptionsListenRequestParams
    ) -> types.SubscriptionsListenResult:
        """A handler takes only so many subscriptions, so each caller has one for as long as they listen."""
        sender = sender_of(context)
        listener = self._listeners.setdefault(sender.name if sender else None, ListenHandler(self._bus))
        return await listener(context, params)

    async def _tell_session(self, context: ServerRequestContext[Any], params: object) -> None:
        """Wait for changes until the session ends, which cancels this."""
        changed = asyncio.Event()
        unsubscribe = self._bus.subscribe(lambda event: changed.set())
        try:
            while await changed.wait():
                changed.clear()
                await context.session.send_tool_list_changed()
        finally:
            unsubscribe()

    def _stamps(self) -> dict[Path, tuple[int, ...]]:
        stamps: dict[Path, tuple[int, ...]] = {}
        for file in self._files:
            with suppress(OSError):
                status = os.stat(file)
                stamps[file] = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
        return stamps
