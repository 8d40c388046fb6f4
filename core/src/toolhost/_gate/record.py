"""Everything that the gate knows of one call."""

import time
from _thread import RLock
from collections import Counter
from collections.abc import Callable, Collection, Iterator
from contextvars import ContextVar, copy_context
from typing import TYPE_CHECKING, Any

from toolhost._base.answers import Ask
from toolhost._base.text import clip
from toolhost._execution.failure import Failure
from toolhost._execution.quota import Quota
from toolhost._gate.gate import Gate
from toolhost._gate.view import View
from toolhost._plugins.hooks import Hook
from toolhost._results.result import Result
from toolhost._secrets.secrets import Secrets
from toolhost._tools.binding import Binding
from toolhost._tools.call import Call, copy_of, new_call
from toolhost._tools.tool_info import ToolInfo
from toolhost._validation.repair import RepairMode
from toolhost._validation.validator import Verdict
from toolhost.once import Effect, Entry

if TYPE_CHECKING:
    from asyncio import AbstractEventLoop

MAX_NESTING = 32
_MAX_MESSAGE_CHARS, _MAX_NAME_CHARS = 3000, 100
CURRENT: "ContextVar[Record | None]" = ContextVar("toolhost_call", default=None)
"""The call whose tool or hook is running, by which a nested call finds its parent."""


class Record:
    """The steps of the gate read and fill it. Code that is not the gate's gets only copies of its `call`.

    Attributes:
        host: The caller's view of the host, which hooks are given.
        loop: The caller's event loop, if the caller is async.
        info: The tool, once it is found. So are its `binding`, and its `quota` of threads.
        listed_only: A model has named the tool, and may have guessed one that is not listed.
        given: The arguments as they came, from the caller or, after an edit, from the approver.
        received: Those arguments as far as they could be read, since a refusal is logged too.
        original: What an approver's edit replaced.
        twins: For the calls of a reply that has a key, how many have had each fingerprint.
        outer: The running call that made this one.
        context: The context variables of the `def` hooks. The tool gets a copy.
        facts: The host's own fields for the audit lines.
        was_shown: Whether a copy of the call has been made.
        tries: How often the tool was to run. `runs` counts the times that it did start.
        tool_status: How its last run ended.
        wrote: Whether this call, or one that it made, has begun to change things.
        trace: A traceback for the log.
        result: The call's end, once its line is written.
        entry: The call's place in the ledger, if it must run once. `is_recorded` says that the ledger may want its end.
        entered_as: Its `identity` as it got that place, which is before any edit.
        open_question: What a hook once asked about a call with this key, if that still awaits or has its decision.
        runs_of_reply: The runs that have answered the earlier calls of its reply.
        is_in_doubt: A run failed, but may have taken effect.
        waits_for: The fingerprints of the nested calls that wait for a person.
        has_nested_effect: A nested write has run, and nothing would keep it from running again.
        has_presets: The host has set some of the arguments. With `selects`, the caller gets only a part of the result.
        reservations: What the `reserve` hooks want called at its end. It is None before and after their time.
        tool_result: What the tool gave, however late. `on_tool_result` are told of it, once the call has ended.
    """

    info: ToolInfo
    binding: Binding
    quota: Quota
    # Few calls need these, so no call pays for setting them.
    entry: Entry | None = None
    entered_as: tuple[str | None, str | None] | None = None
    open_question: Ask | None = None
    runs_of_reply: Collection[str] = ()
    is_recorded = is_in_doubt = has_nested_effect = has_presets = selects = listed_only = False
    waits_for: frozenset[str | None] = frozenset()
    reservations: list[tuple[Hook, Callable[[Result, Effect], object]]] | None = None
    tool_result: Result | None = None
    on_tool_result: tuple[Callable[[Result], object], ...] = ()

    def __init__(
        self,
        host: Any,
        gate: Gate,
        view: View,
        loop: "AbstractEventLoop | None",
        name: object,
        given: object,
        repair: RepairMode,
        key: str | None = None,
        parent: "Record | None" = None,
    ) -> None:
        self.host = host
        self.gate = gate
        self.view = view
        self.loop = loop
        self.began = time.monotonic()
        self.lock = RLock()
        self.context = copy_context()

        self.given, self.repair = given, repair
        if type(name) is not str or len(name) > _MAX_NAME_CHARS:
            name = clip(name, _MAX_NAME_CHARS) if isinstance(name, str) else f"({type(name).__name__})"
        call = self.call = new_call(name)
        call.source, call.attributes, call._loop = view.source, view.attributes, loop
        self.facts: dict[str, Any] = {}
        self.received: Verdict | None = None
        self.original: Verdict | None = None
        self.twins: Counter[str] | None = None
        self.outer: Record | None = None
        self.depth = self.tries = self.runs = 0
        self.was_shown = self.wrote = self.ended = False
        self.tool_status: str | None = None
        self.trace: str | None = None
        self.result: Result | None = None

        if view.now or gate.now:
            call._arrived = view.now or gate.now or 0
        if view.caller:
            call.caller = self.facts["caller"] = view.caller
        if view.session:
            call.session = self.facts["session"] = view.session
        if key is not None:
            call.idempotency_key = key
            self.facts |= {"idempotency_key": key} if isinstance(key, str) else {}
        if parent := parent or view.parent or CURRENT.get():
            self._nest_in(parent)

    @property
    def secrets(self) -> Secrets:
        """The secrets among the arguments and among those that they replaced, with what the call was told to hide."""
        received, original = self.received, self.original
        if received:
            found = received.secrets.including(original.data) if original else received.secrets
        else:
            found = original.secrets if original else Secrets(mask=self.gate.mask)
        return found.knowing(self.call._hidden)

    @property
    def identity(self) -> tuple[str | None, str | None]:
        """What equal calls of one caller share."""
        return self.call.caller, self.call.fingerprint

    def enter(self, entry: Entry | None) -> None:
        """Give the call its place in the ledger, or none."""
        self.entry, self.is_recorded = entry, entry is not None
        self.entered_as = self.identity

    def mark_as_lookup(self) -> None:
        """Note that a hook wants this call's result, and the caller does not."""
        self.call.is_lookup = self.facts["is_lookup"] = True

    def outer_calls(self) -> Iterator["Record"]:
        """Give the running calls that this one is nested in."""
        outer = self.outer
        while outer:
            yield outer
            outer = outer.outer

    def note_wait(self, *, is_waiting: bool) -> None:
        """Tell the calls around this one whether it waits for a person, in which case their work is not done."""
        for outer in self.outer_calls():
            own = {self.call.fingerprint}
            with outer.lock:
                outer.waits_for = outer.waits_for | own if is_waiting else outer.waits_for - own

    def call_for(self, seconds: float) -> Call:
        """Copy the call for a job that has so many seconds."""
        call = copy_of(self.call, seconds)
        call._host_for, self.was_shown = self._host_for, True
        return call

    def failed(self, failure: Failure, *, scrub: bool = True) -> Result:
        """Make a failure's result, with the secrets masked, and keep its traceback for the log."""
        message = self.secrets.scrub(failure.message) if scrub else failure.message
        if failure.outcome_unknown:
            message += "; outcome unknown: it may have taken effect, so check before repeating it"
        result = Result.failure(failure.code, clip(message, _MAX_MESSAGE_CHARS))
        result.call_id = self.call.id
        if failure.outcome_unknown:
            self.is_in_doubt = result.meta["outcome_unknown"] = True
        elif failure.no_effect:
            result.meta["no_effect"] = True
        self.trace = failure.trace or self.trace
        return result

    def cut_short(self, code: str, message: str) -> Result:
        """Make the result of a call that ends without its tool's own, and say what is known of the tool's effect."""
        if self.call.read_only or not self.runs:
            return self.failed(Failure(code, message))
        if self.tool_status == "ok":
            return self.failed(Failure(code, f"{message}; the call has taken effect, so do not repeat it"))
        return self.failed(Failure(code, message, outcome_unknown=True))

    def _nest_in(self, parent: "Record") -> None:
        self.call.parent_id = self.facts["parent_id"] = parent.call.id
        self.call._hidden |= parent.call._hidden  # A tool may pass its token on as an argument.
        if not parent.ended:  # A task that a tool left behind starts a new count.
            self.outer, self.depth = parent, parent.depth + 1
            if parent.call.is_lookup:
                self.mark_as_lookup()
        # If an async caller called a sync tool, the async work of that tool's own calls belongs on the caller's loop.
        if self.view.parent and not self.loop and parent.call._loop:
            from toolhost._execution.background import running_loop

            # Async code that calls `dispatch` blocks its own loop, which is then of no use to anyone further down.
            self.call._loop = None if running_loop() else parent.call._loop

    def _host_for(self, call: Call) -> Any:
        return self.host._with(self.view.changed(parent=self, parent_call=call))
