"""`toolhost policy`: trying the rules without running anything."""

import json
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolhost import CommandContext, ConfigError, read_log, safe_text
from toolhost.plumbing import read_time

if TYPE_CHECKING:
    from toolhost_policy.policy import Policy

_TOTALS = {
    "deny": "would be denied",
    "ask": "would be asked about",
    "unknown": "can't be told",
    "pass": "would pass",
    "skipped": "never reached the rules",
}


@click.group()
def policy() -> None:
    """Try the policy's rules on a call, or on the log."""


@policy.command()
@click.argument("name")
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@click.option("--caller", metavar="NAME", help="Who calls.")
@click.option("--attributes", default="{}", metavar="JSON", help='The caller\'s attributes, as {"role": "support"}.')
@click.option("--source", default="cli", show_default=True, help="Where the call comes from, such as mcp.")
@click.option("--at", metavar="TIME", help="When, as an ISO time, which is UTC without a zone.  [default: now]")
@click.pass_obj
def explain(
    context: CommandContext,
    name: str,
    pairs: tuple[str, ...],
    caller: str | None,
    attributes: str,
    source: str,
    at: str | None,
) -> None:
    """Say which rules a call would fire. Nothing runs, and nothing is counted or logged."""
    from toolhost_policy.explain import explanation
    from toolhost_policy.rules.rulebook import Facts

    checked = context.host.check(name, context.read_arguments(name, pairs))
    if checked.error:
        raise ConfigError(f"this call would not reach the rules ({checked.error.code}): {checked.error.message}")
    facts = Facts(name, checked.value, caller or None, _json_object(attributes), source, _time(at))
    for line in explanation(_policy(context), context.host.tool_info(name), facts):
        click.echo(safe_text(line))


@policy.command()
@click.option("--file", type=click.Path(exists=True, dir_okay=False, path_type=Path), help="Another log.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each call that would not just pass.")
@click.pass_obj
def replay(context: CommandContext, file: Path | None, as_json: bool) -> None:
    """Try the rules on the log: which calls they would ask about or deny, and for which there is no telling."""
    from toolhost_policy.replay import replay_line

    path, rulebook = file or context.host.log_path, _policy(context).rulebook
    if rulebook is None:
        raise ConfigError("there are no rules to try; add [[plugins.policy.rules]] to the configuration")
    if path is None:
        raise ConfigError("the log goes to standard error; name a saved one with --file")
    totals: Counter[str] = Counter()
    for line in read_log(path):
        finding = replay_line(line, rulebook, context.host)
        totals[finding.outcome] += 1
        if finding.rules:
            call = {key: line.get(key) for key in ("timestamp", "call_id", "tool", "caller", "arguments", "status")}
            row = call | vars(finding)
            click.echo(safe_text(json.dumps(row, ensure_ascii=False) if as_json else _row(row)))
    counts = ", ".join(f"{totals[outcome]} {words}" for outcome, words in _TOTALS.items() if totals[outcome])
    summary = f"Of {totals.total()} logged call(s), {counts}." if totals else f"{path} has no calls."
    click.echo(safe_text(summary), err=as_json)


def _policy(context: CommandContext) -> "Policy":
    from toolhost_policy.policy import Policy

    return Policy(context.settings("policy"))


def _row(row: dict[str, Any]) -> str:
    by = f" by {row['caller']}" if row["caller"] else ""
    call = f"{str(row['timestamp'])[:19]}  {row['call_id']}  {row['tool']}{by}"
    return f"{row['outcome']:7}  {call}  {', '.join(row['rules'])}: {row['reason']}"


def _json_object(text: str) -> dict[str, Any]:
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise ConfigError("""--attributes must be a JSON object, as in '{"role": "support"}'""")
    return data


def _time(text: str | None) -> datetime:
    try:
        return datetime.now(UTC) if text is None else read_time(text)
    except ValueError:
        raise ConfigError(f"--at must be an ISO time, as in 2026-01-15T18:30; got {text}") from None
