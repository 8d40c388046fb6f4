"""One call's way through the gate: admit, approve, run, settle. Sync and async callers share these coroutines."""

import json
import math
import os
import time
from contextvars import copy_context
from typing import TYPE_CHECKING, Any

from toolhost._base.answers import Ask
from toolhost._base.errors import Refusal
from toolhost._base.json_data import copied
from toolhost._base.text import clip
from toolhost._execution.outcome import Outcome, failure, never_ran, refused
from toolhost._execution.runner import GRACE_SECONDS
from toolhost._gate import approval
from toolhost._gate.admission import is_large, read_for_log, resolve, validate, validate_on_thread
from toolhost._gate.audit_line import Record, result_fields
from toolhost._gate.before_and_after import after_call, before_call, call_arrived
from toolhost._gate.edits import edited_arguments, without_defaults
from toolhost._gate.forwarding import named_call
from toolhost._gate.hook_runner import HookRunner
from toolhost._gate.reply_keys import ReplyKeys
from toolhost._gate.results import result_of, with_edits_told
from toolhost._gate.state import Gate, View
from toolhost._gate.tool_run import ToolRun
from toolhost._results.encoding import capped
from toolhost._results.result import Result, encode
from toolhost._tools.arguments import Accepted, Malformed
from toolhost._tools.call import CURRENT_CALL, Call, OnProgress, state_of
from toolhost._tools.tool import binding_of
from toolhost._tools.tool_info import ToolInfo
from toolhost._validation.repair import RepairMode

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

    from toolhost._gate.wrapping import Wrapping

_MAX_NESTING = 32


class Dispatch:
    """However `run` ends, the call is settled: one result, one audit line.

    `loop` is the caller's, if the caller is async. `host` is the caller's view, which hooks and tools are given.
    """

    __slots__ = (
        "_began",
        "_hooks",
        "_host",
        "_loop",
        "_record",
        "_repair",
        "_reply_keys",
        "_run",
        "_state",
        "_unedited",
        "call",
        "gate",
        "result",
        "view",
    )

    def __init__(
        self,
        host: Any,
        gate: Gate,
        view: View,
        loop: "AbstractEventLoop | None",
        name: object,
        given: object,
        repair: RepairMode,
        on_progress: OnProgress | None = None,
        idempotency_key: str | None = None,
        reply_keys: ReplyKeys | None = None,
    ) -> None:
        self._host, self.gate, self.view, self._loop, self._repair = host, gate, view, loop, repair
        self._began, self._reply_keys = time.monotonic(), reply_keys
        self._hooks: HookRunner | None = None
        self._run: ToolRun | Wrapping | None = None
        self._unedited: dict[str, Any] | None = None
        self.result: Result | None = None
        if not isinstance(name, str):
            name = f"({type(name).__name__})"
        call = self.call = Call(os.urandom(8).hex(), clip(name, 100), None, view.source)
        call._on_progress, call.idempotency_key = on_progress, idempotency_key
        state = self._state = state_of(call)
        state.make_view, state.loop = host._for_tool, loop
        self._record = Record(call, given, view.log_fields, gate.mask)
        self._identify()
        info = gate.catalog.allowed.get(call.tool)
        if info and info.tool.forwards and view.may(info, gate.catalog):
            self._forward()

    async def run(self, refusal: Refusal | None = None) -> Result:
        """Take the call through the gate, or end it with `refusal`. Only Ctrl-C and cancellation are raised."""
        gate, error = self.gate, None
        try:
            gate.runner.notice_fork()
            gate.runner.users[self] = gate.services
            if gate.arrival_hooks:
                call_arrived(gate.arrival_hooks, self.hooks)
            gate.log.prepare()
            info = self._resolve(refusal or self._refusal())
            if self._loop and is_large(self._record.given):
                arguments = self._accept(await validate_on_thread(info, gate, self._repair, self._record))
            else:
                arguments = self._validate(info)
            self._admit(info)
            asks = await before_call(gate.before_hooks, self.hooks) if gate.before_hooks else []
            if asks or info.needs_approval:
                arguments = await self._approve(info, arguments, asks)
            elif not info.tool.read_only:
                self._record.note_approval("auto", None)
            for last_check in self.view.before_run:
                await approval.wait_for(last_check, self.call, self.hooks)
            self._run = self._prepare_run(info)
            await self._run.run(arguments, self._hooks.context.copy() if self._hooks else copy_context())
        except BaseException as raised:
            error = raised
        interrupted = error is not None and not isinstance(error, Exception)
        try:
            result = self._settle_once(error)
            if gate.after_hooks and not isinstance(error, GeneratorExit):
                await self.tell_hooks(time.monotonic() + GRACE_SECONDS if interrupted else math.inf)
        finally:
            self._state.ended = True
            gate.runner.users.pop(self, None)
        if error is not None and interrupted:
            raise error
        return result

    def check(self) -> Result:
        """Try the call against the allowlist and the schema alone."""
        try:
            info = self._resolve(None)
            self._validate(info)
            self._admit(info)
        except Exception as error:
            result = result_of(self._outcome(error), self._record)
            if isinstance(error, Refusal) and error.code == "invalid_arguments":
                result.meta["problems"] = list(error.problems)
            return result
        return encode(self.call.arguments)

    def cancel(self) -> None:
        """Settle a call that never got its turn."""
        call_arrived(self.gate.arrival_hooks, self.hooks)
        read_for_log(self._record.given, self.gate, self._record)
        self._settle_once(never_ran(self.call.tool))

    def _settle_once(self, error: BaseException | None) -> Result:
        """Make the result and write the audit line, given the exception that ended the steps, if any."""
        try:
            return self._settle(error)
        except KeyboardInterrupt:
            if self.result is None:  # It came while the line was being made.
                self._settle(error)
            raise

    async def tell_hooks(self, wait_until: float) -> None:
        """Show the result to the `after_call` hooks. The line is written first, so that they can't lose it."""
        assert self.result is not None
        # A hook that makes a call about each failure would otherwise answer the nesting limit with one more.
        if self._state.depth <= _MAX_NESTING:
            await after_call(self.gate.after_hooks, self.hooks, self.result, wait_until)

    @property
    def hooks(self) -> HookRunner:
        """What calls this call's hooks and approver. A call with none never makes it."""
        self._hooks = self._hooks or HookRunner(self.gate, self._host, self.call, self._loop)
        return self._hooks

    def _identify(self) -> None:
        """Say who is calling, and from within which call."""
        call, view, record = self.call, self.view, self._record
        if view.caller is not None:
            call.caller = view.caller
            record.note(caller=view.caller)
        if view.attributes:
            call.attributes = copied(view.attributes)
        if isinstance(call.idempotency_key, str):
            record.note(idempotency_key=call.idempotency_key)
        parent = view.parent or CURRENT_CALL.get()
        if parent is None:
            return
        call.parent_id = parent.id
        record.note(parent_id=parent.id)
        if not state_of(parent).ended:  # A task that a tool left behind starts a new count.
            self._state.outer, self._state.depth = state_of(parent), state_of(parent).depth + 1
        # If an async caller called a sync tool, the async work of that tool's own calls belongs on the caller's loop.
        if view.parent and not self._loop and state_of(parent).loop:
            from toolhost._execution.background import running_loop

            # Async code that calls `dispatch` blocks its own loop, which is then of no use to anyone further down.
            self._state.loop = None if running_loop() else state_of(parent).loop

    def _forward(self) -> None:
        """Become the call that a forwarder names. It happens first, so that a batch knows which calls only read."""
        call, record = self.call, self._record
        try:
            name, record.given = named_call(record.given, self.gate, self.view, self._repair)
        except Exception as error:  # It is raised again at admission, where it gets its result and its line.
            record.given = Malformed(error)
            return
        record.note(forwarded_by=call.tool)
        call.tool = clip(name, 100)

    def _refusal(self) -> Refusal | None:
        """Find what rules the call out, whatever its tool and arguments."""
        call, key = self.call, self.call.idempotency_key
        if self.gate.missing_plugins:
            return Refusal("denied", f"no tool can run, since {'; and '.join(self.gate.missing_plugins)}")
        if self.view.parent and self.view.parent.cancelled:
            return never_ran(call.tool)
        if self._state.depth > _MAX_NESTING:
            return Refusal("denied", f"{call.tool} did not run: calls are nested more than {_MAX_NESTING} deep")
        if key is not None and not (isinstance(key, str) and key):
            return Refusal("invalid_arguments", "idempotency_key must be a string that is not empty, or None")
        return None

    def _resolve(self, refusal: Refusal | None) -> ToolInfo:
        call, gate = self.call, self.gate
        try:
            if refusal:
                raise refusal
            info = resolve(call.tool, gate, self.view)
        except Refusal:
            read_for_log(self._record.given, gate, self._record)
            raise
        call.plugin, call.read_only = info.plugin, info.tool.read_only
        return info

    def _admit(self, info: ToolInfo) -> None:
        """Give a valid call its key, and refuse it if its tool is stuck."""
        call, gate = self.call, self.gate
        # The log keeps the reply's key, since a digest of the arguments would let a short secret be guessed.
        if self._reply_keys:
            call.idempotency_key = self._reply_keys.derive(call, takes_decimals=binding_of(info.tool).takes_decimals)
        if len(gate.runner.lanes[call.tool].hung) >= gate.limits.max_threads:
            raise Refusal("busy", f"{call.tool} is stuck on earlier calls and did not run; try again later")

    def _validate(self, info: ToolInfo) -> Accepted:
        return self._accept(validate(self._record.given, info, self.gate, self._repair, self._record))

    def _accept(self, arguments: Accepted) -> Accepted:
        record = self._record
        record.accepted(arguments.text)
        self.call._arguments, self._state.secrets = arguments.with_defaults, record.secrets
        return arguments

    async def _approve(self, info: ToolInfo, arguments: Accepted, asks: list[Ask]) -> Accepted:
        """Ask the approver, and give the arguments that it approved."""
        call, gate, record = self.call, self.gate, self._record
        if asks:
            call.approval_reason = "; ".join(dict.fromkeys(str(ask.reason) for ask in asks if ask.reason))
        handed_out = self._state.handed_out = []
        try:
            approved = await approval.ask(self.view.approver or gate.approver, call, self.hooks)
        finally:
            self._state.handed_out = None
        edited = edited_arguments(approved.arguments, call, handed_out)
        record.note_approval("asked", approved.by)
        if edited is None:
            return arguments
        self._unedited = call.arguments
        if not info.tool.fill_defaults:
            edited = without_defaults(edited, self._unedited, json.loads(arguments.text))
        record.replace_arguments(edited)
        call._arguments = "{}"
        try:
            arguments = self._validate(info)
        except Refusal as refusal:
            raise Refusal(
                refusal.code, "the approver changed the arguments, and they are refused", *refusal.problems
            ) from None
        await before_call(gate.before_hooks, self.hooks)  # A refusal still holds; an `Ask` has had its answer.
        return arguments

    def _prepare_run(self, info: ToolInfo) -> "ToolRun | Wrapping":
        if not self.gate.wrappers:
            return ToolRun(self.gate, self.view, info, self._record, self.call, self._loop)
        from toolhost._gate.wrapping import Wrapping

        return Wrapping(self.gate, self.view, info, self._record, self._host, self._loop)

    def _settle(self, error: BaseException | None) -> Result:
        record, max_chars = self._record, self.gate.limits.max_result_chars
        outcome = self._outcome(error)
        result = result_of(outcome, record)
        fields = record.fields()
        fields["status"] = outcome.code
        fields["duration_ms"] = int((outcome.ended - self._began) * 1e6) / 1000
        fields |= result_fields(outcome, result, record, max_chars)
        if result.error is None and len(result.text) > max_chars:
            result.text = capped(result.text, max_chars)
        if self._unedited is not None and self._run:
            result = with_edits_told(result, self._unedited, record, max_chars)
        self.gate.log.write("tool_call", fields)
        self.result = result
        return result

    def _outcome(self, error: BaseException | None) -> Outcome:
        if self._run and not isinstance(error, Refusal):
            return self._run.outcome(cancelled=error is not None)
        if isinstance(error, approval.StillPending) and error.ticket:
            self._record.note(ticket=error.ticket)
            return Outcome(code=error.code, message=str(error), meta={"approval": error.ticket})
        if isinstance(error, Refusal):
            return refused(error)
        if isinstance(error, Exception):
            return failure(self.call.tool, error)
        return refused(never_ran(self.call.tool))
