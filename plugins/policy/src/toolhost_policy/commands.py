"""`toolhost policy`: trying the rules, and reporting on them."""

import json
import sys
from collections import Counter
from datetime import UTC, datetime
from pathlib import Path
from typing import TYPE_CHECKING, Any

import click

from toolhost import CommandContext, ConfigError, Host, Now, ToolInfo, read_log, safe_text
from toolhost.plumbing import GUESSED_SESSION, read_time, warn

if TYPE_CHECKING:
    from toolhost_policy.policy import Policy

_TOTALS = {
    "deny": "would be denied",
    "ask": "would be asked about",
    "log": "would be noted in the log",
    "unknown": "can't be told",
    "pass": "would pass",
    "skipped": "never reached the rules",
}
_FILE = click.Path(exists=True, dir_okay=False, path_type=Path)
_caller = click.option("--caller", metavar="NAME", help="Who calls.")
_attributes = click.option("--attributes", metavar="JSON", help='The caller\'s attributes, as {"role": "support"}.')
_session = click.option("--session", metavar="NAME", help="The conversation or run.")


@click.group()
def policy() -> None:
    """Try the policy on a call, on cases or on the log, and see who can do what and how much is used."""


@policy.command()
@click.argument("name")
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...")
@_caller
@_attributes
@_session
@click.option("--source", default="cli", show_default=True, help="Where the call comes from, such as mcp.")
@click.option("--at", metavar="TIME", help="When, as an ISO time, which is UTC without a zone.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def explain(context: CommandContext, /, name: str, pairs: tuple[str, ...], as_json: bool, **who: str | None) -> None:
    """Say what the rules, limits and other hooks make of a call. Only its look-ups run, and it is not counted."""
    from toolhost_policy.policy import Policy
    from toolhost_policy.trying.explain import explain_call, explanation_lines

    out = context.reserve_stdout()
    view = context.host.scoped(
        caller=who["caller"] or None,
        attributes=_json_object(who["attributes"]),
        session=who["session"] or None,
        source=who["source"],
        services={Now: _time(who["at"])} if who["at"] else None,
    )
    found = explain_call(Policy(context.settings("policy")), view, name, context.read_arguments(name, pairs))
    for line in _json_lines(found) if as_json else explanation_lines(found):
        click.echo(safe_text(line), out)


@policy.command()
@click.argument("file", type=_FILE)
@click.pass_obj
def test(context: CommandContext, file: Path) -> None:
    """Run a file's cases, and exit with 1 if one does not end as expected. No tool runs, and no store is needed."""
    from toolhost_policy.trying.case_file import read_cases
    from toolhost_policy.trying.cases import BadCase, run_case

    cases, (rules, host) = read_cases(file), _dry(context)
    names = [check.name for check in (*rules.table.rules, *rules.table.limits)]
    if not names:
        raise ConfigError("there are no rules or limits to test; name their configuration with --config")
    named = {case.tool for case in cases} | {call.tool for case in cases for call in case.earlier}
    if absent := sorted(named - {name for info in _all_tools(host) for name in info.names}):
        warn(f"this host lacks {', '.join(absent)}, so their arguments are judged as written; --load FILE adds tools")
    fired, missed = set[str](), 0
    for case in cases:
        try:
            outcome = run_case(case, rules, host)
            fired.update(outcome.fired)
            miss, note = outcome.miss(case), outcome.note(case)
        except BadCase as problem:
            miss, note = str(problem), ""
        missed += miss is not None
        click.echo(safe_text(f"MISS  {case.name}: {miss}" if miss else f"ok    {case.name}{note}"))
    if idle := [name for name in names if name not in fired]:
        click.echo(safe_text(f"No case fired: {', '.join(idle)}"))
    click.echo(f"{len(cases) - missed} of {len(cases)} case(s) ended as expected.")
    if missed:
        sys.exit(1)


@policy.command()
@_caller
@_attributes
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def access(context: CommandContext, caller: str | None, attributes: str | None, as_json: bool) -> None:
    """Give each tool as allowed, asked or denied: for one caller, or else for each token and scope too."""
    from toolhost_policy.trying.access import access_lines, reports

    found = reports(*_dry(context), caller or None, _json_object(attributes))
    lines = _json_lines(found) if as_json else []
    for report in [] if as_json else found:
        title = report["through"] or report["caller"] or "a caller with no name"
        lines += [*([""] if lines else []), f"For {title}:", *(f"  {line}" for line in access_lines(report["tools"]))]
    for line in lines:
        click.echo(safe_text(line))


@policy.command()
@click.option("--file", type=_FILE, help="Another log.")
@click.option("--json", "as_json", is_flag=True, help="Print a line of JSON for each call that would not just pass.")
@click.pass_obj
def replay(context: CommandContext, file: Path | None, as_json: bool) -> None:
    """Try the rules on the log: which calls they would ask about or deny, and for which there is no telling."""
    from toolhost_policy.trying.replay import Replay

    rules, host = _dry(context)
    path = file or host.log_path
    if rules.rulebook is None:
        raise ConfigError("there are no rules to try; add [[plugins.policy.rules]] to the configuration")
    if path is None:
        raise ConfigError("the log goes to standard error; name a saved one with --file")
    totals: Counter[str] = Counter()
    judge = Replay(rules.rulebook, host).judge
    for line in read_log(path, rotated=True):
        finding = judge(line)
        totals[finding.outcome] += 1
        if finding.rules:
            call = {key: line.get(key) for key in ("timestamp", "call_id", "tool", "caller", "arguments", "status")}
            row = call | vars(finding)
            click.echo(safe_text(json.dumps(row, ensure_ascii=False) if as_json else _row(row)))
    counts = ", ".join(f"{totals[outcome]} {words}" for outcome, words in _TOTALS.items() if totals[outcome])
    summary = f"Of {totals.total()} logged call(s), {counts}." if totals else f"{path} has no calls."
    click.echo(safe_text(summary), err=as_json)


@policy.command()
@click.option("--most", type=click.IntRange(1, 100_000), default=10, show_default=True, help="Counts for each rate.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON.")
@click.pass_obj
def counts(context: CommandContext, most: int, as_json: bool) -> None:
    """Give the fullest counts of each limit: the id, how much is used, and whose it is."""
    from toolhost_policy.trying.usage import usage_lines, usage_of

    found = usage_of(*_limited(context), most)
    for line in _json_lines(found) if as_json else usage_lines(found):
        click.echo(safe_text(line))


@policy.command()
@click.argument("id")
@click.pass_obj
def reset(context: CommandContext, id: str) -> None:
    """Empty the count that `counts` lists under ID, as when a killed process has left its reservation there."""
    from toolhost_policy.trying.usage import reset_count

    limit, used = reset_count(*_limited(context), id)
    context.host.write_log("count_reset", limit=limit, count=id, used=f"{used:f}")
    click.echo(safe_text(f"That count of {limit} was {used:f}, and is now 0."))


@policy.command()
@_caller
@_attributes
@_session
@click.pass_obj
def forget(context: CommandContext, caller: str | None, attributes: str | None, session: str | None) -> None:
    """Delete one session's history, as when it has been cut. Without --session, that of the calls which have none."""
    from toolhost_policy.expressions.facts import Facts, is_guessed
    from toolhost_policy.history.keeper import forget_session

    who = Facts("", {}, datetime.now(UTC), caller or None, _json_object(attributes) or {}, session or None)
    if not forget_session(who, context.host):
        raise ConfigError("that caller has no such history; check --caller, --session, and any issuer in --attributes")
    context.host.write_log("history_forgotten", caller=who.caller, session=who.session)
    click.echo("The history is forgotten.")
    if is_guessed(session) and session != GUESSED_SESSION:
        click.echo(f"Its calls still count among all guessed ones; --session {GUESSED_SESSION} forgets those.")


def _dry(context: CommandContext) -> "tuple[Policy, Host]":
    """Give the policy and the tools, with no need of a store or a secret."""
    from toolhost_policy.policy import Policy

    rules, host = Policy(context.settings("policy")), context.dry_host()
    rules.check_fit(_all_tools(host), [info.tool.name for info in host.withheld_tools], are_all=False)
    return rules, host


def _limited(context: CommandContext) -> "tuple[Policy, Host]":
    from toolhost_policy.policy import Policy

    rules = Policy(context.settings("policy"))
    if not rules.limits:
        raise ConfigError("there are no limits, and so no counts; name their configuration with --config")
    return rules, context.host


def _all_tools(host: Host) -> list[ToolInfo]:
    return [*map(host.tool_info, host.all_tools), *host.withheld_tools]


def _json_lines(data: object) -> list[str]:
    return json.dumps(data, ensure_ascii=False, indent=2).split("\n")


def _row(row: dict[str, Any]) -> str:
    by = f" by {row['caller']}" if row["caller"] else ""
    call = f"{str(row['timestamp'])[:19]}  {row['call_id']}  {row['tool']}{by}"
    return f"{row['outcome']:7}  {call}  {', '.join(row['rules'])}: {row['reason']}"


def _json_object(text: str | None) -> dict[str, Any] | None:
    if text is None:
        return None
    try:
        data = json.loads(text)
    except (ValueError, RecursionError):
        data = None
    if not isinstance(data, dict):
        raise ConfigError("""--attributes must be a JSON object, as in '{"role": "support"}'""")
    return data


def _time(text: str) -> datetime:
    try:
        return read_time(text)
    except ValueError:
        raise ConfigError(f"--at must be an ISO time, as in 2026-01-15T18:30; got {text}") from None
