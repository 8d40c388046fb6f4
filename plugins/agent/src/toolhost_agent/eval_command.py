"""`toolhost eval`."""

import json
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import click

from toolhost import CommandContext, ConfigError, Host, safe_text
from toolhost_agent.comparison import compare
from toolhost_agent.conversations import Examined
from toolhost_agent.eval_report import report
from toolhost_agent.evals import Case, Score, judge, read_cases
from toolhost_agent.score_files import read_scores, scores_as_data
from toolhost_agent.terminal import say


def _share(ctx: click.Context, param: click.Parameter, text: str | None) -> float:
    try:
        share = float((text or "0").removesuffix("%")) / (100 if text and text.endswith("%") else 1)
    except ValueError:
        share = -1
    if not 0 <= share <= 1:
        raise click.BadParameter("give a share such as 0.9, or a percentage such as 90%")
    return share


@click.command("eval")
@click.argument("files", nargs=-1, required=True, type=click.Path(path_type=Path), metavar="CASES.jsonl...")
@click.option("--model", "-m", "models", multiple=True, metavar="PROVIDER:NAME", help="Repeat it to compare models.")
@click.option("--base-url", metavar="URL", help="The server, if it is not the provider's usual one.")
@click.option("--allow-private", is_flag=True, help="Offer private tools to a model that is not local.")
@click.option("--run", is_flag=True, help="Score whole conversations too. Read-only tools then run.")
@click.option("--max-steps", type=click.IntRange(2), help="With --run, how often the model may be asked.  [default: 4]")
@click.option("--min-accuracy", metavar="SHARE", callback=_share, help="Exit with 1 if a model is below 0.9, or 90%.")
@click.option("--json", "as_json", is_flag=True, help="Print the scores and misses as JSON.")
@click.option("--compare", "saved", is_flag=True, help="Ask no model: the files are what --json printed earlier.")
@click.pass_context
def evaluate(
    ctx: click.Context,
    files: tuple[Path, ...],
    models: tuple[str, ...],
    base_url: str | None,
    allow_private: bool,
    run: bool,
    max_steps: int | None,
    min_accuracy: float,
    as_json: bool,
    saved: bool,
) -> None:
    """Score how well models choose tools and arguments. Without --run, no tool runs."""
    context: CommandContext = ctx.obj
    out, scores = context.reserve_stdout(), []
    if saved and (models or run):
        raise ConfigError("--compare reads saved scores, and asks no model; leave out --model and --run")
    if max_steps and not run:
        raise ConfigError("--max-steps is for whole conversations; add --run")
    options = {"base_url": base_url, "allow_private": allow_private, "max_steps": max_steps}
    try:
        for score in _saved_scores(files) if saved else _new_scores(context.host, files, models, run, options):
            scores.append(score)
    finally:  # A later model's failure must not lose the scores before it.
        if scores:
            lines = [json.dumps(scores_as_data(scores), ensure_ascii=False)] if as_json else report(scores)
            print("\n".join(map(safe_text, lines)), file=out, flush=True)
    if low := [score.model for score in scores if score.accuracy < min_accuracy - 1e-9]:
        say(f"error: below {min_accuracy:.0%}: {', '.join(low)}")
        ctx.exit(1)


def _saved_scores(files: tuple[Path, ...]) -> list[Score]:
    scores = [score for file in files for score in read_scores(file)]
    if len(scores) < 2:
        raise ConfigError("there is only one score; name two files: toolhost eval --compare OLD.json NEW.json")
    for score in scores[1:]:
        if not compare(scores[0], score).shared:
            raise ConfigError(f"{scores[0].model} and {score.model} have no case in common; score the same cases")
    return scores


def _new_scores(
    host: Host, files: tuple[Path, ...], models: tuple[str, ...], run: bool, options: dict[str, Any]
) -> Iterator[Score]:
    cases = read_cases(files, host, run=run)
    agents = [Examined(host, model, **options) for model in models or [None]]
    for agent in agents:
        agent.announce_withheld()
        if needed := [case.tool for case in cases if case.tool in agent.withheld]:
            raise ConfigError(
                f"the cases need the private tool {needed[0]}; pass --allow-private, or use a local model"
            )
    return (_score(agent, cases, run) for agent in agents)


def _score(agent: Examined, cases: list[Case], run: bool) -> Score:
    score = Score(agent.model.label)
    for case in cases:
        if run:
            reply, conversation = agent.converse(case)
        else:
            reply, conversation = agent.reply_to([{"role": "user", "content": case.question}], today=case.today), None
        miss = judge(case, reply, agent.host)
        score.add(case, miss, conversation)
        is_right = conversation.correct if conversation else miss is None
        say(f"[{score.total}/{len(cases)}] {score.model} {'ok  ' if is_right else 'MISS'} {case.question}", 160)
    return score
