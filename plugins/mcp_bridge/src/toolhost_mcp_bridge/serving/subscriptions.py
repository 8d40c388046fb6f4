"""Telling clients of changes: to a resource, to a server's list of them, and to our own lists after a reload."""

import asyncio
from collections import Counter
from collections.abc import Callable
from concurrent.futures import Future
from contextlib import ExitStack, suppress
from functools import partial
from typing import Any

from mcp import MCPError, types
from mcp.server.subscriptions import (
    InMemorySubscriptionBus,
    ListenHandler,
    PromptsListChanged,
    ResourcesListChanged,
    ResourceUpdated,
    ServerEvent,
    ToolsListChanged,
)

from toolhost_mcp_bridge.passing import Json, Watch
from toolhost_mcp_bridge.serving.beyond_tools import answer_with, beside, offered, resource_at
from toolhost_mcp_bridge.serving.outbox import Outbox
from toolhost_mcp_bridge.serving.requester import CALLER_KEY, Context, Requester, connection_of, view_for

_MAX_STREAMS_OF_ONE = _MAX_ADDRESSES = 1000


class Subscriptions:
    """Those of one server. If it `reloads`, its lists may change. Handshake clients are told only in `sessions`."""

    def __init__(self, *, reloads: bool = False, sessions: bool = True) -> None:
        self.reloads, self.sessions = reloads, sessions
        self._on_reload: set[Callable[[], None]] = set()
        self._handlers: set[ListenHandler] = set()
        self._streams: Counter[str | None] = Counter()

    def tell_of_reload(self) -> None:
        """Tell every client that the lists have changed."""
        for tell in self._on_reload:
            tell()

    def end_streams(self) -> None:
        """End the streams on which clients of 2026-07-28 wait for news."""
        for handler in self._handlers:
            handler.close()

    async def listen(self, requester: Requester, params: types.SubscriptionsListenRequestParams) -> Any:
        """Answer `subscriptions/listen`. Each stream has a bus of its own, so it hears nothing of another's."""
        caller, wanted = requester.caller, params.notifications
        uris = list(dict.fromkeys(wanted.resource_subscriptions or ()))
        if self._streams[caller] >= _MAX_STREAMS_OF_ONE or len(uris) > _MAX_ADDRESSES:
            raise MCPError(code=types.INTERNAL_ERROR, message="Subscription limit reached")
        bus, outbox = InMemorySubscriptionBus(), Outbox(asyncio.get_running_loop())
        handler = ListenHandler(bus)

        def tell(*events: ServerEvent) -> None:
            for event in events:
                outbox.post(partial(bus.publish, event))

        with ExitStack() as stack:
            self._streams += Counter([caller])
            stack.callback(self._streams.subtract, [caller])
            _add_until_closed(stack, self._handlers, handler)
            everything = ToolsListChanged(), PromptsListChanged(), ResourcesListChanged()
            _add_until_closed(stack, self._on_reload, partial(tell, *everything))
            served, context, accepted = requester.served, requester.context, []
            for uri in uris:
                with suppress(MCPError):  # The acknowledgement says which of them hold.
                    await _subscribe(
                        Requester(served, context), uri, _watch(stack, partial(tell, ResourceUpdated(uri)))
                    )
                    accepted.append(uri)
            for name in offered(requester.host, "resources/list") if wanted.resources_list_changed else ():
                each = Requester(served, context)
                each.watch = _watch(stack, partial(tell, ResourcesListChanged()))
                listing = asyncio.create_task(each.dispatch(name, {}))  # A slow server must not hold up the stream.
                stack.callback(listing.cancel)
            wanted.resource_subscriptions = accepted
            return await handler(context, params)

    async def subscribe(self, requester: Requester, params: types.SubscribeRequestParams) -> Json:
        """Answer a handshake client's `resources/subscribe`."""
        held = _held(requester.context)
        if not self.sessions:
            raise MCPError(code=types.METHOD_NOT_FOUND, message="this server keeps no sessions, so it can't tell you")
        if len(held) >= _MAX_ADDRESSES:
            raise MCPError(code=types.INTERNAL_ERROR, message="Subscription limit reached")
        with ExitStack() as stack:
            tell = partial(requester.notify, "notifications/resources/updated", {"uri": params.uri})
            await _subscribe(requester, params.uri, _watch(stack, tell))
            held.pop(params.uri, ExitStack()).close()
            held[params.uri] = stack.pop_all()
        return {}

    async def unsubscribe(self, requester: Requester, params: types.UnsubscribeRequestParams) -> Json:
        """Answer a handshake client's `resources/unsubscribe`."""
        _held(requester.context).pop(params.uri, ExitStack()).close()
        return {}

    def watch_lists(self, requester: Requester) -> Watch | None:
        """Give the watch by which a handshake client that has listed the resources hears of changes to that list."""
        if requester.is_modern or not self.sessions:
            return None
        state = connection_of(requester.context).state
        if "lists" not in state:
            tell = partial(
                Outbox(asyncio.get_running_loop()).post, requester.context.session.send_resource_list_changed
            )
            state["lists"] = _watch(connection_of(requester.context).exit_stack, tell)
        watch: Watch = state["lists"]
        return watch

    async def greet(self, requester: Requester, params: object) -> None:
        """Have a handshake client told of each reload, until its session ends."""
        session, outbox = requester.context.session, Outbox(asyncio.get_running_loop())
        had_more = bool(requester.host.unlisted_tools)

        def tell() -> None:
            nonlocal had_more
            outbox.post(session.send_tool_list_changed)
            if had_more := had_more or bool(requester.host.unlisted_tools):
                outbox.post(session.send_prompt_list_changed)
                outbox.post(session.send_resource_list_changed)

        if self.reloads and self.sessions:
            _add_until_closed(connection_of(requester.context).exit_stack, self._on_reload, tell)


async def _subscribe(requester: Requester, uri: str, watch: Watch) -> None:
    """Take a subscription through the gate. It falls silent if a reload or a new token takes it from the caller."""
    reading, address = resource_at(requester.served.host, requester.host, uri)
    name = beside(reading, "resources/subscribe")

    def tell() -> None:
        listener = connection_of(requester.context).state.get(CALLER_KEY)
        if name in (view_for(listener, requester.served.host) if listener else requester.host).unlisted_tools:
            watch.tell()

    requester.watch = Watch(tell, watch.ended)
    try:
        answer_with(types.Result, requester, await requester.dispatch(name, {"uri": address}), uri)
    except MCPError:
        watch.ended.cancel()
        raise


def _watch(stack: Any, tell: Callable[[], None]) -> Watch:
    watch = Watch(tell, Future())
    stack.callback(watch.ended.cancel)
    return watch


def _held(context: Context) -> dict[str, ExitStack]:
    """Give a session's subscriptions, which end with it."""
    connection = connection_of(context)
    if "subscriptions" not in connection.state:
        held = connection.state["subscriptions"] = dict[str, ExitStack]()

        @connection.exit_stack.callback
        def end_all() -> None:
            for subscription in held.values():
                subscription.close()

    subscriptions: dict[str, ExitStack] = connection.state["subscriptions"]
    return subscriptions


def _add_until_closed(stack: Any, items: set[Any], item: object) -> None:
    items.add(item)
    stack.callback(items.discard, item)
