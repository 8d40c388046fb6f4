"""One client's request on its way through the gate, and all that goes back to that client meanwhile."""

import asyncio
import math
import os
from collections.abc import Awaitable, Callable, Mapping
from dataclasses import dataclass, field
from functools import cached_property, partial
from hashlib import sha256
from typing import Any

from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.server.connection import Connection
from mcp.shared.message import ServerMessageMetadata
from mcp.types.version import MODERN_PROTOCOL_VERSIONS
from pydantic import RootModel, ValidationError

from toolhost import Host, Result, ToolError
from toolhost_identity import collected_links
from toolhost_mcp_bridge.passing import PEER, QUESTION_KINDS, Json, Reply, Watch, passable_meta
from toolhost_mcp_bridge.serving.approval import Question
from toolhost_mcp_bridge.serving.caller import Caller
from toolhost_mcp_bridge.serving.linking import ask_to_connect
from toolhost_mcp_bridge.serving.open_questions import OpenQuestions
from toolhost_mcp_bridge.serving.outbox import Outbox

Context = ServerRequestContext[Any]
CALLER_KEY = "toolhost.caller"  # Its place in a request's ASGI scope, and in the state of a session with a stream.
_IDEMPOTENCY_KEY, _SESSION = "toolhost/idempotency_key", "toolhost/session"
_NO_ANSWERS = types.InputResponseRequestParams()


def view_for(caller: Caller, host: Host) -> Host:
    """Narrow a host to one caller."""
    return host.scoped(caller=caller.name, attributes=caller.attributes, allow=caller.allow, services=caller.services)


def connection_of(context: Context) -> Connection:
    """Give what lasts as long as a handshake client's session. In the newest revision, each request has its own."""
    return context.session._connection  # The SDK's context does not offer it.


@dataclass
class Served:
    """What one server's requests share."""

    host: Host
    questions: OpenQuestions
    stdio_session: str = field(default_factory=lambda: os.urandom(8).hex())


class Requester:
    """The `Peer` of the calls that a request makes. A client that answers a question does so in a new `context`.

    In the newest revision a question is returned, not sent; `return_questions` then sees to that.
    """

    def __init__(self, served: Served, context: Context) -> None:
        sender = None if context.request is None else context.request.scope.get(CALLER_KEY)
        self.host = view_for(sender, served.host) if sender else served.host
        self.caller = self.host.caller
        self.served, self.context = served, context
        self.is_modern = context.protocol_version in MODERN_PROTOCOL_VERSIONS
        self.connection: object = served.stdio_session if context.request is None else connection_of(context)
        self.meta = passable_meta(context.params or {})
        self.watch: Watch | None = None
        self.replies: dict[str, Reply] = {}
        self.failure: types.ErrorData | None = None
        self.return_questions: Callable[[dict[str, Json]], Awaitable[dict[str, Json]]] | None = None
        self.own_question: types.InputRequiredResult | None = None
        self._loop = asyncio.get_running_loop()
        self._outbox = Outbox(self._loop)
        self._furthest = -math.inf
        self._has_ended = False

    @cached_property
    def capabilities(self) -> Json:
        """The questions that the client takes."""
        declared = self.context.session.client_capabilities
        if not (declared and (declared.elicitation or declared.sampling or declared.roots)):
            return {}
        return declared.model_dump(mode="json", by_alias=True, exclude_none=True, include=set(QUESTION_KINDS))

    @property
    def roots(self) -> object:
        """What stays equal for as long as the client's roots are known to."""
        return self._session(), connection_of(self.context).state.get("roots")

    async def dispatch(
        self, name: str, arguments: Json | None, params: types.InputResponseRequestParams = _NO_ANSWERS
    ) -> Result:
        """Make a call. If we must ask the client first, that is left as `own_question`; its answer is in `params`."""
        host, context, meta = self.host, self.context, self.context.meta or {}
        # A hook may ask about any call, so even a read-only one has its question ready.
        question = Question(self.served.questions, context, params, self.caller)
        view = host.scoped(session=self._session(), approver=None if host.approver_plugin else question.ask)
        key: Any = meta.get(_IDEMPOTENCY_KEY)  # The gate refuses one that is not a string.
        report = None if meta.get("progress_token") is None else self._report
        token = PEER.set(self)  # type: ignore[arg-type]
        try:
            with collected_links() as links:
                result = await view.adispatch(name, arguments, on_progress=report, idempotency_key=key)
            await self._outbox.flush()
        finally:
            PEER.reset(token)
            self._has_ended = True
        self.own_question = question.to_return
        if result.error and result.call_id in links and not self.own_question:
            self.own_question = ask_to_connect(context, params, name, *links[result.call_id])
        return result

    def log_level(self, name: str) -> str | None:
        """A handshake client that has chosen no level gets all, as it would from the server itself."""
        if self.is_modern:
            meta: Mapping[str, Any] = self.context.meta or {}
            level: str | None = meta.get(types.LOG_LEVEL_META_KEY)
        else:
            level = connection_of(self.context).state.get("log_level", "debug")
        return level if level and name in self.host.unlisted_tools else None

    def notify(self, method: str, params: Json) -> None:
        """Send a notification with the request or, once that has ended, by itself."""

        async def send() -> None:
            if not (self._has_ended and self.is_modern):
                notification: Any = types.Notification[Json, str](method=method, params=params)
                related = None if self._has_ended else self.context.request_id
                await self.context.session.send_notification(notification, related)

        self._outbox.post(send)

    async def ask(self, questions: dict[str, Json]) -> dict[str, Json]:
        """Have the client answer a server's questions."""
        for question in questions.values():
            if not self.context.session.check_client_capability(_needed_for(question)):
                raise ToolError(f"this client does not take {question['method']} of that kind")
        if self._has_ended or not (self.return_questions or self.context.session.can_send_request):
            raise ToolError("this client can't be asked")
        asking: Any = (self.return_questions or self._send_questions)(questions)
        return await asyncio.wrap_future(asyncio.run_coroutine_threadsafe(asking, self._loop))

    async def _send_questions(self, questions: dict[str, Json]) -> dict[str, Json]:
        answers, related = {}, ServerMessageMetadata(related_request_id=self.context.request_id)
        for key, question in questions.items():
            if question["params"].get("mode") == "url":  # Only the handshake revisions have an id.
                question["params"].setdefault("elicitationId", os.urandom(8).hex())
            request: Any = types.Request[Json, str](**question)
            try:
                answers[key] = (
                    await self.context.session.send_request(request, RootModel[Json], metadata=related)
                ).root
            except MCPError as error:
                raise ToolError(f"the client refused ({error.message})") from None
            except ValidationError:
                raise ToolError("the client's answer is not valid MCP") from None
        return answers

    def _report(self, done: float, total: float | None, message: str | None) -> None:
        """The protocol wants each report to be beyond the last, and JSON has only finite numbers."""
        if self._furthest < done < math.inf and not self._has_ended:
            self._furthest = done
            known = total if total is not None and math.isfinite(total) else None
            self._outbox.post(partial(self.context.session.report_progress, done, known, message))

    def _session(self) -> str | None:
        """Give the session that a request names, in its `_meta` or by MCP's header."""
        context = self.context
        meta: Mapping[str, Any] = context.meta or {}
        if (named := meta.get(_SESSION)) is not None:
            if not (isinstance(named, str) and named):
                raise MCPError(code=types.INVALID_PARAMS, message=f"{_SESSION} must be a string that is not empty")
            return named
        if context.request is None:
            return self.served.stdio_session
        header = context.request.headers.get("mcp-session-id")
        # Whoever has the id can use the session, so the log and the store get only a digest.
        return sha256(header.encode()).hexdigest()[:16] if header else None


def _needed_for(question: Json) -> types.ClientCapabilities:
    params = question["params"]
    needed: Json = {"roots": {}}
    if question["method"] == "elicitation/create":
        needed = {"elicitation": {params.get("mode", "form"): {}}}
    elif question["method"] == "sampling/createMessage":
        needed = {"sampling": {"tools": {}} if params.keys() & {"tools", "toolChoice"} else {}}
    return types.ClientCapabilities.model_validate(needed)
