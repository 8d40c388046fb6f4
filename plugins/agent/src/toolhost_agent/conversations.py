"""A case's whole conversation, for `eval --run`. Only read-only tools run."""

from typing import Any

from toolhost import Call, Host, ToolError
from toolhost.formats import Reply, ToolCall
from toolhost_agent.errors import NO_ANSWER, AgentError
from toolhost_agent.evals import Case, Conversation, call_fault
from toolhost_agent.masking import masked_call
from toolhost_agent.models.base import Json
from toolhost_agent.terminal import WaitingAgent


class Examined(WaitingAgent):
    """An agent that is offered every tool, and can change nothing. Nobody is asked for approval."""

    def __init__(self, host: Host, model: str | None, **options: Any) -> None:
        super().__init__(host.scoped(approver=lambda call: False, before_run=_refuse_writes), model, **options)
        self._replies: list[Reply] = []
        self._calls: list[ToolCall] = []

    def converse(self, case: Case) -> tuple[Reply, Conversation]:
        """Ask a case's question afresh. Give the first reply, and how the whole conversation went."""
        self.messages, self._replies, self._calls, self._today = [], [], [], case.today
        try:
            answer, error = self.ask(case.question).answer, None
        except AgentError as failure:
            if failure.code not in NO_ANSWER or not self._replies:
                raise
            answer, error = None, failure.code
        is_right = any(call_fault(case, call, self.host) is None for call in self._calls)
        calls = [masked_call(call, self.host) for call in self._calls]
        right_call = is_right if case.tool else not calls
        return self._replies[0], Conversation(right_call, calls, len(self._replies), answer, error)

    def on_call(self, call: ToolCall) -> None:
        """Note a call, unless its reply was cut off."""
        if not self._replies[-1].cut_off:
            self._calls.append(call)

    def _read(self, response: object, messages: list[Json]) -> Reply:
        self._replies.append(super()._read(response, messages))
        return self._replies[-1]


def _refuse_writes(call: Call) -> None:
    if not call.read_only:
        raise ToolError(f"{call.tool} changes things, so it does not run in an evaluation")
