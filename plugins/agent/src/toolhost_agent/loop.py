"""The loop: model, tools, results, model."""

from collections.abc import AsyncGenerator
from contextlib import aclosing
from dataclasses import dataclass, replace
from typing import TYPE_CHECKING

from toolhost import Result
from toolhost.formats import Reply, ToolCall
from toolhost_agent.amounts import amounts_warning
from toolhost_agent.answers import call_as_text_warning, not_an_answer
from toolhost_agent.checked_call import CheckedCall
from toolhost_agent.errors import AgentError, ApprovalPending
from toolhost_agent.event import Event
from toolhost_agent.made_calls import is_invalid
from toolhost_agent.modes import Mode
from toolhost_agent.recovery import Step, after_failed, after_text
from toolhost_agent.saving.checkpoints import Checkpoints
from toolhost_agent.saving.record import Progress
from toolhost_agent.turn import REPEAT, Turn
from toolhost_agent.written_calls import ProseFilter

if TYPE_CHECKING:
    from toolhost_agent.agent import Agent


@dataclass
class Loop:
    """The steps of one run. The agent says what the model is sent, and hears what happens."""

    agent: "Agent"
    progress: Progress
    mode: Mode
    checkpoints: Checkpoints
    is_streamed: bool

    async def events(self) -> AsyncGenerator[Event]:
        """Go on until there is an answer, or raise `AgentError`."""
        agent, progress = self.agent, self.progress
        run = progress.run
        last_step = run.steps + agent._max_steps
        while run.answer is None:
            if progress.turn:
                steps = self._run_turn(progress.turn)
            elif run.steps < last_step:
                step = replace(progress.next_step, is_last=run.steps + 1 == last_step)
                steps = self._take_step(step)
            else:
                limit = agent._max_steps
                raise AgentError(f"no answer within {limit} step(s); raise --max-steps, or ask less", "step_limit")
            async with aclosing(steps):
                async for event in steps:
                    yield event

    async def _take_step(self, step: Step) -> AsyncGenerator[Event]:
        """Get one whole reply, which becomes the open turn, the answer, or the reason to ask again."""
        agent, progress = self.agent, self.progress
        run, prose = progress.run, ProseFilter()
        if step.cause:
            run.retries.append({"step": run.steps, "cause": step.cause})
            agent.on_retry(step.cause)
        model, prompt = agent._request(progress.messages, step, agent._today)
        with agent._sign_of_life(model) as sign:
            if self.is_streamed:
                response = None
                async with aclosing(self.mode.stream(model, *prompt)) as pieces:
                    async for piece in pieces:
                        if not isinstance(piece, str):
                            response = piece
                        elif text := prose.feed(piece):
                            sign.close()
                            yield Event("text", run, text)
            else:
                response = await self.mode.complete(model, *prompt)
        reply = agent._read(response, progress.messages)
        run.steps += 1
        run.input_tokens += reply.input_tokens
        run.output_tokens += reply.output_tokens
        await self.mode.call(self._take_reply, reply, step)
        if run.answer is not None:
            await self.checkpoints.save(progress)
        is_answer = run.answer is not None
        if (is_answer or progress.turn) and (text := prose.rest(reply.text, is_answer=is_answer)):
            yield Event("text", run, text)

    def _take_reply(self, reply: Reply, step: Step) -> None:
        """Decide what a reply is. Nothing runs at the last step, since the model could not hear what came of it."""
        agent, progress = self.agent, self.progress
        run, made = progress.run, progress.made
        progress.next_step = Step()
        if not reply.calls:
            if retry := after_text(reply, step, made, agent.host):
                progress.next_step = retry
            else:
                self._accept(reply)
            return
        calls = [CheckedCall.of(call, agent.host) for call in reply.calls]
        runnable = [] if reply.cut_off else calls
        repeats = made.repeated_writes(runnable)
        run.warnings += [f"the model repeated a call of {each.call.name}, which did not run again" for each in repeats]
        if made.are_repeats(runnable):
            progress.messages += reply.with_results([REPEAT] * len(calls))
            progress.next_step = Step("repeated_call")
        elif not step.is_last:
            made.add([call for call in runnable if call not in repeats])
            progress.turn = Turn.of(reply, f"{run.id}:{run.steps}", calls, repeats)

    async def _run_turn(self, turn: Turn) -> AsyncGenerator[Event]:
        """Run the calls that have yet to run. The turn stays open while one of them waits."""
        agent, progress = self.agent, self.progress
        run, batches = progress.run, turn.batches()
        host = agent.host.scoped(session=progress.session or run.id, log_fields={"run_id": run.id})
        run.tickets = turn.tickets

        def record(call: ToolCall, result: Result) -> None:
            turn.results[call.id] = result
            progress.made.note(turn.checked[call.id], result)
            status = result.error.code if result.error else "ok"
            run.calls.append({"step": run.steps, "tool": call.name, "call_id": result.call_id, "status": status})
            agent.on_result(call, result)

        for call in (call for batch in batches for call in batch):
            agent.on_call(call)
            yield Event("call", run, call=call)
        if not turn.results:  # Should the process die in these calls, no later one may make them again.
            await self.checkpoints.save(progress)
        for batch in batches:
            part, key = replace(turn.reply, calls=batch), turn.keys[batch[0].id]
            await self.mode.respond(host, part, agent.model.format, on_result=record, idempotency_key=key)
            run.tickets = turn.tickets
            await self.checkpoints.save(progress)
            for call in batch:
                yield Event("result", run, call=call, result=turn.result(call))
        if turn.waiting:
            if await self.checkpoints.missed_a_decision(run.id, turn):
                return
            waits = ", ".join(f"{call.name} (ticket {turn.ticket(call)})" for call in turn.waiting)
            raise ApprovalPending(f"run {run.id} waits for a person to approve {waits}; resume it after the decision")
        progress.messages += turn.messages()
        progress.turn = None
        if invalid := [turn.checked[call.id] for call in turn.reply.calls if is_invalid(turn.result(call))]:
            progress.made.note_failed(invalid)
            progress.next_step = after_failed("invalid_call", invalid)
        if turn.reply.cut_off:
            self._accept(turn.reply)

    def _accept(self, reply: Reply) -> None:
        if error := not_an_answer(reply):
            raise error
        agent, progress = self.agent, self.progress
        system, messages = agent._system_prompt(agent._today), progress.messages
        warnings = [call_as_text_warning(reply), amounts_warning(reply.text, system, messages, progress.start)]
        progress.run.warnings += [*filter(None, warnings), *progress.made.warnings()]
        messages += reply.messages
        progress.run.answer = reply.text.strip()
