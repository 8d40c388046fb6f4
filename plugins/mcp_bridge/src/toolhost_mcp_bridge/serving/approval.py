"""Asking the client's user for approval, by elicitation, in either protocol style."""

import json
from dataclasses import dataclass
from typing import Any, Literal

import anyio
import anyio.to_thread
from mcp import MCPError, types
from mcp.server import ServerRequestContext
from mcp.types.version import MODERN_PROTOCOL_VERSIONS

from toolhost import Approved, Call, ToolError
from toolhost.plumbing import warn
from toolhost_mcp_bridge.serving.open_questions import SECONDS_TO_ANSWER, OpenQuestions
from toolhost_store import StoreError

_FORM: dict[str, Any] = {"type": "object", "properties": {}}  # accepting the form is the yes
_REQUEST = "approval"


@dataclass
class Question:
    """The approver for one request. Where the question must be returned, not sent, it is left in `to_return`."""

    questions: OpenQuestions
    context: ServerRequestContext[Any]
    params: types.InputResponseRequestParams
    caller: str | None
    to_return: types.InputRequiredResult | None = None

    async def ask(self, call: Call) -> Approved | bool | Literal["pending"]:
        """Ask, or read the answer that came with the request."""
        if call.approvers is not None:  # Only the caller could be asked, and the details are not for them either.
            raise ToolError(
                f"{call.tool} did not run, since one of {', '.join(call.approvers)} must approve it, and nobody "
                """approves their own call; to let it wait, put approver = "approvals" in the server's toolhost.toml"""
            )
        session = self.context.session
        modern = self.context.protocol_version in MODERN_PROTOCOL_VERSIONS
        offered = session.client_capabilities.elicitation if session.client_capabilities else None
        if (
            offered is None
            or (offered.url is not None and offered.form is None)
            or not (modern or session.can_send_request)
        ):
            raise _cannot_ask(call)
        message = f"{call.approval_prompt()}\nRun it?"
        if modern:
            try:
                return await self._by_return(call, message)
            except StoreError as error:  # Its cause is for whoever runs the server.
                warn(str(error))
                raise ToolError(f"the store can't be used, so {call.tool} did not run; try again later") from None
        try:
            with anyio.fail_after(SECONDS_TO_ANSWER):
                answer = await session.elicit_form(message, _FORM, self.context.request_id)
        except MCPError:
            raise _cannot_ask(call) from None
        return answer.action == "accept" and self._yes()

    def _yes(self) -> Approved:
        """The protocol does not name the person, so it is the caller, or else the client that they answered in."""
        return Approved(by=self.caller or "MCP client")

    async def _by_return(self, call: Call, message: str) -> Approved | bool | Literal["pending"]:
        if call.parent_id:  # The answer would come with a second request, which would run the outer tool again.
            raise _cannot_ask(call)
        # A yes answers only what was asked, so a new reason or new details need another.
        asked = [call.fingerprint, self.caller, call.approval_reason, call.approval_details]
        subject = json.dumps(asked, sort_keys=True)
        state, answer = self.params.request_state, (self.params.input_responses or {}).get(_REQUEST)
        if state is not None and isinstance(answer, types.ElicitResult):
            if not await anyio.to_thread.run_sync(self.questions.close, state, subject):
                raise ToolError(
                    f"this approval is not for this call, or is used or expired, so {call.tool} did not run; call it "
                    "again. Replicas must share a store"
                )
            return answer.action == "accept" and self._yes()
        request = types.ElicitRequest(params=types.ElicitRequestFormParams(message=message, requested_schema=_FORM))
        state = await anyio.to_thread.run_sync(self.questions.open, subject)
        self.to_return = types.InputRequiredResult(input_requests={_REQUEST: request}, request_state=state)
        return "pending"


def _cannot_ask(call: Call) -> ToolError:
    if call.approval_reason is not None:  # A hook asked, and auto_approve does not answer that.
        reason = f" ({call.approval_reason})" if call.approval_reason else ""
        return ToolError(f"{call.tool} needs a person's approval{reason}, and this client can't be asked")
    return ToolError(
        f"{call.tool} needs a person's approval, and this client can't be asked; "
        f'to permit it, put auto_approve = ["{call.tool}"] in the server\'s toolhost.toml'
    )
