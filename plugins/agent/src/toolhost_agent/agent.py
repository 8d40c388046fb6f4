"""An agent: its model, the tools that it offers, and the ways to begin or resume a run."""

import uuid
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AsyncExitStack, ExitStack, aclosing
from datetime import date
from typing import TYPE_CHECKING, Any, Self

from toolhost import ConfigError, Host, Result, Tool
from toolhost.formats import Reply, ToolCall, UnreadableReply, read_reply
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.errors import NO_ANSWER, AgentError, ApprovalPending
from toolhost_agent.event import Event
from toolhost_agent.loop import Loop
from toolhost_agent.models import configured_model
from toolhost_agent.models.base import Json, Model, Prompt
from toolhost_agent.modes import Awaiting, Blocking, Mode, finish, iterate
from toolhost_agent.recovery import Step
from toolhost_agent.run import Run
from toolhost_agent.saving.checkpoints import Checkpoints
from toolhost_agent.saving.record import Progress
from toolhost_agent.saving.resuming import why_not_resumable
from toolhost_agent.session import Session
from toolhost_agent.settings import AgentSettings
from toolhost_agent.today import time_zone, with_today
from toolhost_agent.turn import Turn

if TYPE_CHECKING:
    from toolhost_approvals import Request


class Agent:
    """A conversation between a model and a host's tools. Override the `on_` methods to watch it.

    A private tool is offered to, and run for, a local model only, unless `allow_private` is set. What is not
    given comes from the host's `[plugins.agent]`.
    """

    def __init__(
        self,
        host: Host,
        model: Model | str | None = None,
        *,
        base_url: str | None = None,
        max_steps: int | None = None,
        allow_private: bool = False,
        system: str | None = None,
        timezone: str | None = None,
    ) -> None:
        table = host.settings("agent")
        settings = table.parse(AgentSettings)
        self.model = model if isinstance(model, Model) else configured_model(table, model, base_url)
        self._whole_host = host
        self._may_use_private: bool | None = True if allow_private else None
        self._offered: dict[str, Tool[..., Any]] | None = None
        self._session = Session()
        self._options = {"max_steps": max_steps, "allow_private": allow_private, "system": system, "timezone": timezone}
        self._max_steps = settings.max_steps if max_steps is None else max_steps
        self._system = settings.system if system is None else system
        self._zone = time_zone(timezone or settings.timezone)
        self._today: date | None = None
        self._follow_reload()

    @property
    def messages(self) -> list[Json]:
        """The conversation so far, in the model's format."""
        return self._session.messages

    @messages.setter
    def messages(self, messages: list[Json]) -> None:
        self._session.messages = messages

    def ask(self, question: str) -> Run:
        """Run the loop until the model answers. If it doesn't, raise `AgentError`, which may be `ApprovalPending`."""
        return list(iterate(self._events(Blocking(), question, None)))[-1].run

    async def aask(self, question: str) -> Run:
        """Do what `ask` does, on the caller's event loop, where async tools then run too."""
        return [event async for event in self._events(Awaiting(), question, None)][-1].run

    def resume(self, run_id: str) -> Run:
        """Go on with a saved run of this caller's, whose conversation becomes this agent's. It ends as `ask` does."""
        return list(iterate(self._events(Blocking(), None, run_id)))[-1].run

    async def aresume(self, run_id: str) -> Run:
        """Do what `resume` does, on the caller's event loop."""
        return [event async for event in self._events(Awaiting(), None, run_id)][-1].run

    def resume_after(self, request: "Request") -> list[Run]:
        """Go on with the runs that waited for a decision of the approvals queue, and give those that have ended.

        A run that waits again is left out, and one whose model gave no answer has None for it. It is safe to repeat,
        and an `AgentError` means that it should be.
        """
        return finish(self._resume_after(Blocking(), request))

    async def aresume_after(self, request: "Request") -> list[Run]:
        """Do what `resume_after` does, on the caller's event loop."""
        return await self._resume_after(Awaiting(), request)

    def stream(self, question: str | None = None, *, resume: str | None = None) -> Generator[Event]:
        """Ask a question, or resume a run by its id, and yield what happens. It raises what `ask` does."""
        return iterate(self._events(Blocking(), question, resume, stream=True))

    def astream(self, question: str | None = None, *, resume: str | None = None) -> AsyncGenerator[Event]:
        """Do what `stream` does, on the caller's event loop."""
        return self._events(Awaiting(), question, resume, stream=True)

    def reply_to(self, messages: list[Json], *, today: date | None = None) -> Reply:
        """Ask the model once. Nothing runs. It is told that the date is `today`, if that is given."""
        model, prompt = self._request(messages, Step(), today)
        with self._sign_of_life(model):
            return self._read(model.complete(*prompt), messages)

    def on_call(self, call: ToolCall) -> None:
        """Hear of a call that the model made, before it goes to the gate."""

    def on_result(self, call: ToolCall, result: Result) -> None:
        """Hear how a call ended."""

    def on_retry(self, cause: str) -> None:
        """Hear why the model is asked again: `repeated_call`, `call_as_text`, `invalid_call` or `long_data`."""

    @classmethod
    def _for_saved_run(cls, host: Host, run_id: str, model: Model | str | None, **given: Any) -> Self:
        """Make an agent like the one that saved a run, but for what is `given`."""
        from toolhost_agent.saving.connection import reconnect
        from toolhost_agent.saving.runs import SavedRuns

        saved = SavedRuns(host).load(run_id)
        options = {**saved.options, "allow_private": False}
        if model is None or model == saved.connection.get("model"):
            model = reconnect(saved, host.settings("agent"), given.get("base_url"))
            # Leave to use private tools was given for that model at that address.
            options["allow_private"] = saved.options["allow_private"] and not given.get("base_url")
        return cls(host, model, **options | {name: value for name, value in given.items() if value is not None})

    async def _resume_after(self, mode: Mode, request: "Request") -> list[Run]:
        from toolhost_agent.saving.tickets import end_expired_calls, runs_that_waited

        ended = []
        for run_id in await mode.call(runs_that_waited, self._whole_host, request):
            try:
                events = [event async for event in self._events(mode, None, run_id, prepare=end_expired_calls)]
                ended.append(events[-1].run)
            except ApprovalPending:
                continue
            except AgentError as error:
                if error.code not in NO_ANSWER or error.run is None:
                    raise
                ended.append(error.run)
        return ended

    async def _events(
        self,
        mode: Mode,
        question: str | None,
        run_id: str | None,
        *,
        stream: bool = False,
        prepare: Callable[[Host, Turn], None] | None = None,
    ) -> AsyncGenerator[Event]:
        """Begin a run or take one up, and leave the conversation whole however it ends.

        `prepare` may change the open turn of a run that is taken up.
        """
        if (question is None) == (run_id is None):
            raise ConfigError("give either a question or the id of a run to resume")
        self._follow_reload()
        async with AsyncExitStack() as locks:
            checkpoints = Checkpoints(self._whole_host, self.model, mode, locks)
            if run_id is None:
                progress = self._begin(question, mode)
            else:
                progress = await checkpoints.take_up(run_id)
                await mode.call(self._adopt, progress)
                if prepare and progress.turn:
                    await mode.call(prepare, self._whole_host, progress.turn)
            run, overflowed = progress.run, False
            known = progress.start if run_id is None else len(progress.messages)
            try:
                if run.answer is not None:
                    yield Event("text", run, run.answer)
                async with aclosing(Loop(self, progress, mode, checkpoints, stream).events()) as events:
                    async for event in events:
                        yield event
            except AgentError as error:
                error.run, overflowed = run, error.code == "context_overflow"
                raise
            finally:
                self._session.end(progress, known, overflowed=overflowed)
        yield Event("end", run)

    def _begin(self, question: str | None, mode: Mode) -> Progress:
        run = Run(uuid.uuid4().hex[:16], self.model.label, withheld=self.withheld)
        messages = self._session.begin(run, question, may_overlap=isinstance(mode, Awaiting))
        caller, approver = self.host.caller, self.host.approver_plugin
        start, private = len(messages) - 1, self._offers_private()
        session = self.host.session or self._session.id
        return Progress(
            run, messages, start, self.model.format, caller, approver, private, session, options=self._options
        )

    def _adopt(self, saved: Progress) -> None:
        """Make a saved run this agent's, if it may go on here."""
        run = saved.run
        if saved.turn:
            saved.turn.checked = {call.id: CheckedCall.of(call, self.host) for call in saved.turn.reply.calls}
        if problem := why_not_resumable(saved, self.host, self.model, self._private_allowed):
            raise AgentError(f"run {run.id} can't go on here, and is kept as it was: {problem}", "not_resumable")
        run.model, run.withheld, saved.options = self.model.label, self.withheld, self._options
        saved.session = self.host.session or saved.session
        saved.has_private |= self._offers_private()
        self._session.adopt(saved)

    def _offers_private(self) -> bool:
        return any(tool.private for tool in self.host.tools.values())

    def _private_allowed(self) -> bool:
        if self._may_use_private is None:
            self._may_use_private = self.model.is_local()
        return self._may_use_private

    def _follow_reload(self) -> None:
        """Offer the host's tools as they are now. Until the model is known to be local, no private one can run."""
        tools = self._whole_host.tools
        if tools == self._offered:
            return
        private = [name for name, tool in tools.items() if tool.private]
        self.withheld = private if private and not self._private_allowed() else []
        self.host = self._whole_host.scoped(private=bool(self._may_use_private), source="agent")
        self._tools, self._offered = self.model.definitions(self.host), tools

    def _request(self, messages: list[Json], step: Step, today: date | None) -> tuple[Model, Prompt]:
        self._follow_reload()
        model = self._held(step) if step.wants_call else self.model
        tools = [] if step.wants_answer else self._tools
        return model, (self._system_prompt(today), messages + step.aside(), tools)

    def _system_prompt(self, today: date | None) -> str:
        return with_today(self._system, self._zone, today)

    def _held(self, step: Step) -> Model:
        """A model that must make a call can make only a read."""
        if step.may_answer:
            return self.model.held_to(self._tools, may_answer=True)
        reads = self.host.scoped(allow=[name for name, tool in self.host.tools.items() if tool.read_only])
        return self.model.held_to(self.model.definitions(reads), may_answer=False)

    def _sign_of_life(self, model: Model) -> ExitStack:
        """Begin to show that the model is being waited for. Closing it ends that."""
        return ExitStack()

    def _read(self, response: object, messages: list[Json]) -> Reply:
        try:
            return read_reply(response, self.model.format, history=messages)
        except UnreadableReply:
            raise AgentError(f"the reply is not in {self.model.format}'s format; check --base-url") from None
