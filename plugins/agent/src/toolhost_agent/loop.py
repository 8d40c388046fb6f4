"""The loop: model, tools, results, model."""

import uuid
from collections.abc import AsyncGenerator, Callable, Generator
from contextlib import AsyncExitStack, ExitStack, aclosing
from dataclasses import replace
from datetime import date
from typing import TYPE_CHECKING, Any, Self

from toolhost import ConfigError, Host, Result, Tool
from toolhost.formats import Reply, ToolCall, UnreadableReply, read_reply
from toolhost_agent.amounts import amounts_warning
from toolhost_agent.answers import call_as_text_warning, not_an_answer
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.errors import NO_ANSWER, AgentError, ApprovalPending
from toolhost_agent.event import Event
from toolhost_agent.made_calls import is_invalid
from toolhost_agent.models import configured_model
from toolhost_agent.models.base import Json, Model, Prompt
from toolhost_agent.modes import Awaiting, Blocking, Mode, finish, iterate
from toolhost_agent.recovery import Step, after_failed, after_text
from toolhost_agent.run import Run
from toolhost_agent.saving.checkpoints import Checkpoints
from toolhost_agent.saving.record import Progress
from toolhost_agent.saving.resuming import why_not_resumable
from toolhost_agent.session import Session
from toolhost_agent.settings import AgentSettings
from toolhost_agent.today import time_zone, with_today
from toolhost_agent.turn import REPEAT, Turn
from toolhost_agent.written_calls import ProseFilter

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
                async with aclosing(self._loop(progress, mode, checkpoints, stream)) as events:
                    async for event in events:
                        yield event
            except AgentError as error:
                error.run, overflowed = run, error.code == "context_overflow"
                raise
            finally:
                self._session.end(progress, known, overflowed=overflowed)
        yield Event("end", run)

    async def _loop(
        self, progress: Progress, mode: Mode, checkpoints: Checkpoints, stream: bool
    ) -> AsyncGenerator[Event]:
        run = progress.run
        last_step = run.steps + self._max_steps
        while run.answer is None:
            if progress.turn:
                steps = self._run_turn(progress, progress.turn, mode, checkpoints)
            elif run.steps < last_step:
                step = replace(progress.next_step, is_last=run.steps + 1 == last_step)
                steps = self._take_step(progress, step, mode, checkpoints, stream)
            else:
                limit = self._max_steps
                raise AgentError(f"no answer within {limit} step(s); raise --max-steps, or ask less", "step_limit")
            async with aclosing(steps):
                async for event in steps:
                    yield event

    async def _take_step(
        self, progress: Progress, step: Step, mode: Mode, checkpoints: Checkpoints, stream: bool
    ) -> AsyncGenerator[Event]:
        """Get one whole reply, which becomes the open turn, the answer, or the reason to ask again."""
        run, prose = progress.run, ProseFilter()
        if step.cause:
            run.retries.append({"step": run.steps, "cause": step.cause})
            self.on_retry(step.cause)
        model, prompt = self._request(progress.messages, step, self._today)
        with self._sign_of_life(model) as sign:
            if stream:
                response = None
                async with aclosing(mode.stream(model, *prompt)) as pieces:
                    async for piece in pieces:
                        if not isinstance(piece, str):
                            response = piece
                        elif text := prose.feed(piece):
                            sign.close()
                            yield Event("text", run, text)
            else:
                response = await mode.complete(model, *prompt)
        reply = self._read(response, progress.messages)
        run.steps += 1
        run.input_tokens += reply.input_tokens
        run.output_tokens += reply.output_tokens
        await mode.call(self._take_reply, reply, step, progress)
        if run.answer is not None:
            await checkpoints.save(progress)
        is_answer = run.answer is not None
        if (is_answer or progress.turn) and (text := prose.rest(reply.text, is_answer=is_answer)):
            yield Event("text", run, text)

    def _take_reply(self, reply: Reply, step: Step, progress: Progress) -> None:
        """Decide what a reply is. Nothing runs at the last step, since the model could not hear what came of it."""
        run, made = progress.run, progress.made
        progress.next_step = Step()
        if not reply.calls:
            if retry := after_text(reply, step, made, self.host):
                progress.next_step = retry
            else:
                self._accept(reply, progress)
            return
        calls = [CheckedCall.of(call, self.host) for call in reply.calls]
        runnable = [] if reply.cut_off else calls
        repeats = made.repeated_writes(runnable)
        run.warnings += [f"the model repeated a call of {each.call.name}, which did not run again" for each in repeats]
        if made.are_repeats(runnable):
            progress.messages += reply.with_results([REPEAT] * len(calls))
            progress.next_step = Step("repeated_call")
        elif not step.is_last:
            made.add([call for call in runnable if call not in repeats])
            progress.turn = Turn.of(reply, f"{run.id}:{run.steps}", calls, repeats)

    async def _run_turn(
        self, progress: Progress, turn: Turn, mode: Mode, checkpoints: Checkpoints
    ) -> AsyncGenerator[Event]:
        """Run the calls that have yet to run. The turn stays open while one of them waits."""
        run, batches = progress.run, turn.batches()
        host = self.host.scoped(session=progress.session or run.id, log_fields={"run_id": run.id})
        run.tickets = turn.tickets

        def record(call: ToolCall, result: Result) -> None:
            turn.results[call.id] = result
            progress.made.note(turn.checked[call.id], result)
            status = result.error.code if result.error else "ok"
            run.calls.append({"step": run.steps, "tool": call.name, "call_id": result.call_id, "status": status})
            self.on_result(call, result)

        for call in (call for batch in batches for call in batch):
            self.on_call(call)
            yield Event("call", run, call=call)
        if not turn.results:  # Should the process die in these calls, no later one may make them again.
            await checkpoints.save(progress)
        for batch in batches:
            part, key = replace(turn.reply, calls=batch), turn.keys[batch[0].id]
            await mode.respond(host, part, self.model.format, on_result=record, idempotency_key=key)
            run.tickets = turn.tickets
            await checkpoints.save(progress)
            for call in batch:
                yield Event("result", run, call=call, result=turn.result(call))
        if turn.waiting:
            if await checkpoints.missed_a_decision(run.id, turn):
                return
            waits = ", ".join(f"{call.name} (ticket {turn.ticket(call)})" for call in turn.waiting)
            raise ApprovalPending(f"run {run.id} waits for a person to approve {waits}; resume it after the decision")
        progress.messages += turn.messages()
        progress.turn = None
        if invalid := [turn.checked[call.id] for call in turn.reply.calls if is_invalid(turn.result(call))]:
            progress.made.note_failed(invalid)
            progress.next_step = after_failed("invalid_call", invalid)
        if turn.reply.cut_off:
            self._accept(turn.reply, progress)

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
        system, tools = with_today(self._system, self._zone, today), [] if step.wants_answer else self._tools
        return model, (system, messages + step.aside(), tools)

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

    def _accept(self, reply: Reply, progress: Progress) -> None:
        if error := not_an_answer(reply):
            raise error
        system, messages = with_today(self._system, self._zone, self._today), progress.messages
        warnings = [call_as_text_warning(reply), amounts_warning(reply.text, system, messages, progress.start)]
        progress.run.warnings += [*filter(None, warnings), *progress.made.warnings()]
        messages += reply.messages
        progress.run.answer = reply.text.strip()
