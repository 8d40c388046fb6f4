"""`toolhost ask`."""

import json
import shlex
import sys
from collections.abc import Callable
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Any, TextIO

import click

from toolhost import CommandContext, ConfigError, safe_text
from toolhost_agent.errors import AgentError, ApprovalPending
from toolhost_agent.models.script import ScriptedModel
from toolhost_agent.run import Run
from toolhost_agent.terminal import WatchedAgent, say


@click.command()
@click.argument("question", required=False)
@click.option("--model", "-m", metavar="PROVIDER:NAME", help="The provider is ollama, openai, deepseek or anthropic.")
@click.option("--base-url", metavar="URL", help="The server, if it is not the provider's usual one.")
@click.option("--max-steps", type=click.IntRange(1), help="How often the model may be asked.  [default: 4]")
@click.option("--context-size", type=click.IntRange(256), help="Ollama's context, in tokens.  [default: 8192]")
@click.option("--allow-private", is_flag=True, help="Offer private tools to a model that is not local.")
@click.option("--yes", "-y", is_flag=True, help="Approve every call.")
@click.option("--script", type=click.Path(path_type=Path), metavar="FILE", help="Replay these turns, with no model.")
@click.option("--json", "as_json", is_flag=True, help="Print the transcript, with token counts.")
@click.option("--no-stream", is_flag=True, help="Print only the answer, once it is whole.")
@click.option("--resume", metavar="ID", help="Go on with a run that waited for approval.")
@click.option("--caller", metavar="NAME", help="Who is asking, for rules, approvals and the log.")
@click.option("--session", metavar="NAME", help="The conversation, for rules and the log.  [default: the run's id]")
@click.pass_obj
def ask(
    context: CommandContext,
    question: str | None,
    model: str | None,
    base_url: str | None,
    max_steps: int | None,
    context_size: int | None,
    allow_private: bool,
    yes: bool,
    script: Path | None,
    as_json: bool,
    no_stream: bool,
    resume: str | None,
    caller: str | None,
    session: str | None,
) -> None:
    """Let a model answer with the allowed tools. With no question, on a terminal, it is a chat."""
    out = context.reserve_stdout()
    if context_size:
        context.host.settings("agent")["context_size"] = context_size
    if question and resume is not None:
        raise ConfigError("--resume goes on with the run's own question; leave out the new one")
    if not (question or script or resume is not None or sys.stdin.isatty()):
        raise ConfigError('there is no question, and no terminal to chat on; run: toolhost ask "QUESTION"')
    host = context.approving(yes).scoped(caller=caller, session=session)
    chosen = ScriptedModel(script) if script else model
    options: dict[str, Any] = {"base_url": base_url, "max_steps": max_steps}
    if resume is None:
        agent = WatchedAgent(host, chosen, allow_private=allow_private, **options)
    else:
        agent = WatchedAgent._for_saved_run(host, resume, chosen, allow_private=allow_private or None, **options)
    agent.announce_withheld()
    show = partial(_show, agent, out, _resume_command(context, caller), as_json=as_json, stream=not no_stream)
    if resume is not None:
        finished = show(run_id=resume)
    elif question or script:
        finished = show(question or "(scripted)")
    else:
        return _chat(agent, show)
    if not finished:
        sys.exit(ApprovalPending.exit_status)


def _show(
    agent: WatchedAgent,
    out: TextIO,
    resume_command: str,
    question: str = "",
    run_id: str | None = None,
    *,
    as_json: bool,
    stream: bool,
) -> bool:
    """Ask a question or resume a run, and print what came of it. Say whether it finished, rather than waits."""
    try:
        if stream and not as_json:
            run = agent.print_text(agent.stream(question or None, resume=run_id), out)
        else:
            run = agent.ask(question) if run_id is None else agent.resume(run_id)
    except AgentError as error:
        if as_json and error.run:
            _print_transcript(error.run, error, out)
        if not isinstance(error, ApprovalPending):
            raise
        say(f"{error}:")
        say(f"  {resume_command} {error.run.id}", 10_000)
        return False
    if as_json:
        _print_transcript(run, None, out)
    elif not stream:
        print(safe_text(run.answer or "", multiline=True), file=out, flush=True)
    for warning in run.warnings:
        say(f"warning: {warning}")
    say("(1 step)" if run.steps == 1 else f"({run.steps} steps)")
    return True


def _resume_command(context: CommandContext, caller: str | None) -> str:
    """Write the command that goes on with the same host and caller, up to the run's id."""
    words = ["toolhost", *(["--config", context.config] if context.config else [])]
    for option, values in (("--allow", context.allow), ("--load", context.load)):
        words += [word for value in values for word in (option, value)]
    return shlex.join([*words, "ask", *(["--caller", caller] if caller else []), "--resume"])


def _print_transcript(run: Run, error: AgentError | None, out: TextIO) -> None:
    failure = {"error": {"code": error.code, "message": str(error)}} if error else {}
    print(safe_text(json.dumps({"ok": not error, **failure, **asdict(run)}, ensure_ascii=False)), file=out, flush=True)


def _chat(agent: WatchedAgent, show: Callable[[str], bool]) -> None:
    say(f"Chatting with {agent.model.label} and {len(agent.host.offered_tools)} tools. Ctrl-D or exit ends it.")
    while True:
        click.echo("> ", err=True, nl=False)
        line = sys.stdin.readline()
        if not line or line.strip() in ("exit", "quit"):
            return
        try:
            if line.strip():
                show(line.strip())
        except AgentError as error:
            say(f"error: {error}")
        except KeyboardInterrupt:
            say("interrupted")
