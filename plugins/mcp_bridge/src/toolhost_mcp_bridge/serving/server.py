"""The SDK's low-level server, with every request going through the host."""

import asyncio
import gc
from collections.abc import Awaitable, Callable, Coroutine
from contextlib import suppress
from functools import cached_property, partial
from importlib.metadata import version
from typing import Any
from weakref import WeakKeyDictionary

from mcp import MCPError, types
from mcp.server import Server
from mcp.server.context import CallNext, HandlerResult, ServerMiddleware
from mcp.shared.inbound import x_mcp_header_map

from toolhost import Host, Tool, ToolhostError
from toolhost_mcp_bridge.passing import SERVING_LOOPS, Json
from toolhost_mcp_bridge.serving import beyond_tools
from toolhost_mcp_bridge.serving.definitions import capabilities, instructions
from toolhost_mcp_bridge.serving.open_questions import OpenQuestions
from toolhost_mcp_bridge.serving.paused_calls import Handler, PausedCalls
from toolhost_mcp_bridge.serving.requester import Context, Requester, Served, connection_of
from toolhost_mcp_bridge.serving.results import call_result, raise_if_a_capability_lacks
from toolhost_mcp_bridge.serving.subscriptions import Subscriptions
from toolhost_mcp_bridge.tracing import is_traced

_LARGE_RESULT_CHARS = 10_000
_LAST_SECONDS = 1
_HAS_HEADERS: WeakKeyDictionary[Tool[..., Any], bool] = WeakKeyDictionary()


class _Server(Server[Any]):
    @cached_property
    def server_info_stamp(self) -> Json:
        """The SDK would copy this for each answer, though nothing here changes it."""
        return super().server_info_stamp


def build_server(host: Host, caller: str | None = None, subscriptions: Subscriptions | None = None) -> Server[Any]:
    """Serve a host. An HTTP request says who sent it; `caller` stands for those that don't."""
    host = host.scoped(source="mcp", caller=caller)
    served, news = Served(host, OpenQuestions(host)), subscriptions or Subscriptions()
    paused = PausedCalls(served)

    def plain(handler: Handler) -> Callable[[Context, Any], Coroutine[Any, Any, Any]]:
        return lambda context, params: handler(Requester(served, context), params)

    def listing(result: type[types.Result], entries: Callable[[Host], Json]) -> Any:
        async def answer(context: Context, params: types.PaginatedRequestParams | None) -> types.Result:
            _refuse_a_cursor(params)
            return result.model_validate(entries(Requester(served, context).host))

        return answer

    async def list_resources(requester: Requester, params: types.PaginatedRequestParams | None) -> types.Result:
        _refuse_a_cursor(params)
        names = beyond_tools.offered(requester.host, "resources/list")
        requesters = {name: Requester(served, requester.context) for name in names}
        for each in requesters.values():
            each.watch = news.watch_lists(requester)
        return await beyond_tools.list_resources(requesters)

    def input_schema(name: str) -> Json | None:
        with suppress(KeyError, ToolhostError):
            return _schema_with_headers(host.tool_info(name).tool)
        return None

    async def introduce(ctx: Context, call_next: CallNext) -> HandlerResult:
        """The SDK's instructions and capabilities are fixed, while ours depend on the caller, and on a reload."""
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover") or not isinstance(result, dict):
            return result
        view, can_tell = Requester(served, ctx).host, news.sessions or ctx.method == "server/discover"
        result = {**result, "capabilities": capabilities(view, reloads=news.reloads, can_tell=can_tell)}
        return {**result, "instructions": text} if (text := instructions(view)) else result

    server = _Server(
        "toolhost",
        version=version("toolhost-mcp-bridge"),
        get_tool_input_schema=input_schema,
        on_list_tools=listing(types.ListToolsResult, lambda view: {"tools": view.tool_definitions("mcp")}),
        on_call_tool=paused.around(_call_tool),
        on_list_resources=plain(list_resources),
        on_list_resource_templates=listing(types.ListResourceTemplatesResult, beyond_tools.list_templates),
        on_read_resource=paused.around(beyond_tools.read_resource),
        on_subscribe_resource=plain(news.subscribe),
        on_unsubscribe_resource=plain(news.unsubscribe),
        on_subscriptions_listen=plain(news.listen),
        on_list_prompts=listing(types.ListPromptsResult, beyond_tools.list_prompts),
        on_get_prompt=paused.around(beyond_tools.get_prompt),
        on_completion=plain(beyond_tools.complete),
    )
    # As arguments, the first two would have the SDK warn that the newest revision deprecates them.
    server.add_request_handler("logging/setLevel", types.SetLevelRequestParams, _set_log_level)
    server.add_notification_handler("notifications/roots/list_changed", types.NotificationParams, _note_new_roots)
    server.add_notification_handler("notifications/initialized", types.NotificationParams, plain(news.greet))
    tracing: list[Any] = [partial(_if_traced, make_span) for make_span in server.middleware]
    server.middleware = [*tracing, introduce]
    return server


async def _call_tool(
    requester: Requester, params: types.CallToolRequestParams
) -> types.CallToolResult | types.InputRequiredResult:
    info = None
    with suppress(KeyError):
        info = requester.host.tool_info(params.name)
    if info and not info.tool.listed:  # To a model it is no tool, so the gate is made to refuse it.
        info, requester.host = None, requester.host.scoped(allow=[])
    result = await requester.dispatch(params.name, params.arguments, params)
    reply = requester.replies.pop(result.call_id, None)
    requester.replies.clear()
    if reply and reply.text_chars > requester.host.max_result_chars:
        reply = None  # Its blocks would get round the cap, so they are made from the result.
    if result.error and info is None:
        raise MCPError(code=types.INVALID_PARAMS, message=result.error.message)
    if requester.own_question:
        return requester.own_question
    raise_if_a_capability_lacks(requester, result)
    # Checking a large result would hold up the other requests. The text of one that was cut nearly fills the cap.
    if len(result.text) > min(_LARGE_RESULT_CHARS, requester.host.max_result_chars // 2):
        return await asyncio.to_thread(call_result, result, info, reply)
    return call_result(result, info, reply)


def _schema_with_headers(tool: Tool[..., Any]) -> Json | None:
    """Give a tool's schema if it has arguments that go in headers too. Few do, and each call would search it again."""
    if (has_headers := _HAS_HEADERS.get(tool)) is None:
        has_headers = _HAS_HEADERS[tool] = bool(x_mcp_header_map(tool.schema))
    return tool.schema if has_headers else None


def _if_traced(make_span: ServerMiddleware[Any], context: Context, call_next: CallNext) -> Awaitable[HandlerResult]:
    is_wanted = "traceparent" in (context.meta or ()) or is_traced()
    return make_span(context, call_next) if is_wanted else call_next(context)


def _refuse_a_cursor(params: types.PaginatedRequestParams | None) -> None:
    if params and params.cursor:
        raise MCPError(code=types.INVALID_PARAMS, message="this server gave no such cursor; list without one")


async def _set_log_level(context: Context, params: types.SetLevelRequestParams) -> Json:
    connection_of(context).state["log_level"] = params.level
    return {}


async def _note_new_roots(context: Context, params: object) -> None:
    connection_of(context).state["roots"] = object()


def run(main: Coroutine[Any, Any, None]) -> None:
    """Run a server. Unlike `asyncio.run`, this outlives `sys.exit` in a tool's subtask, and waits for no hung tool."""
    gc.freeze()  # The SDK's many classes are here to stay, so later collections need not walk them.
    gc.enable()
    # uvloop would save a tenth of the time, but a subprocess that a tool starts on it can't open /dev/stdout.
    loop = asyncio.new_event_loop()
    SERVING_LOOPS.add(loop)
    task = loop.create_task(main)
    while not task.done():
        try:
            with suppress(SystemExit, asyncio.CancelledError):
                loop.run_until_complete(task)
        except KeyboardInterrupt:
            task.cancel()
    for left_over in asyncio.all_tasks(loop):
        left_over.cancel()  # so that the calls in flight are logged
    deadline = loop.time() + _LAST_SECONDS
    while (left := asyncio.all_tasks(loop)) and loop.time() < deadline:
        with suppress(SystemExit, KeyboardInterrupt):
            loop.run_until_complete(asyncio.wait(left, timeout=deadline - loop.time()))
    if not task.cancelled() and not isinstance(task.exception(), KeyboardInterrupt):
        task.result()
