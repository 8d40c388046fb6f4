"""`log`: reading the audit log."""

import json
import os
from collections import defaultdict, deque
from collections.abc import Iterable, Iterator
from contextlib import closing
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from toolhost._audit.reader import Event, LogReader, moment
from toolhost._audit.rotated import rotated_names
from toolhost._audit.rotation import kept_files
from toolhost._audit.stats import CallStats
from toolhost._base.errors import EXIT_STATUS, ConfigError, ToolhostError
from toolhost._base.text import safe_text
from toolhost._base.times import read_time
from toolhost._base.tool_patterns import tool_matches
from toolhost._cli.context import CommandContext
from toolhost._cli.output import Output, note
from toolhost._results.encoding import compact_json

_WIDTHS = (19, 21, 17, 6)


def _time(ctx: click.Context, param: click.Parameter, text: str | None) -> datetime | None:
    if text is None:
        return None
    try:
        return read_time(text, ages=True)
    except (ValueError, OverflowError):
        raise click.BadParameter("give an age such as 30m, 2h or 7d, or a time such as 2026-01-31T09:30") from None


def _conditions(ctx: click.Context, param: click.Parameter, texts: tuple[str, ...]) -> list[tuple[str, str]]:
    conditions = []
    for text in texts:
        field, equals, value = text.partition("=")
        if not field.strip() or not equals:
            raise click.BadParameter(f"give FIELD=VALUE, such as caller=alice; got {text!r}")
        conditions.append((field.strip(), value.strip()))
    return conditions


@click.command()
@click.option("--tool", metavar="PATTERN", help="Only tools that match, as in allow. A renamed tool has both names.")
@click.option(
    "--status",
    type=click.Choice(["ok", "error", "unfinished", *EXIT_STATUS]),
    metavar="STATUS",
    help="ok, an error code, error for any of them, or unfinished for tools that started and never ended.",
)
@click.option("--since", metavar="TIME", callback=_time, help="From this age (2h, 7d) or ISO time; UTC without a zone.")
@click.option("--until", metavar="TIME", callback=_time, help="Before this age or time.")
@click.option(
    "--where",
    metavar="FIELD=VALUE",
    multiple=True,
    callback=_conditions,
    help="Only calls with this value, such as caller=alice or arguments.city=Perm. Repeat it to require several.",
)
@click.option("--follow", "-f", is_flag=True, help="Go on showing calls as they end, until Ctrl-C.")
@click.option("--last", "-n", type=click.IntRange(1), help="Only the last N calls.")
@click.option("--stats", is_flag=True, help="Calls, errors, refusals, waits, p50 and p95 for each tool.")
@click.option("--details", is_flag=True, help="Show each failed call's message and traceback.")
@click.option("--json", "as_json", is_flag=True, help="Print JSON: a line for each call, or a list with --stats.")
@click.option(
    "--file",
    "files",
    type=click.Path(path_type=Path),
    multiple=True,
    help="Read this log, such as another replica's. Repeat it to read several, in order of time.",
)
@click.pass_obj
def log(
    context: CommandContext,
    tool: str | None,
    status: str | None,
    since: datetime | None,
    until: datetime | None,
    where: list[tuple[str, str]],
    follow: bool,
    last: int | None,
    stats: bool,
    details: bool,
    as_json: bool,
    files: tuple[Path, ...],
) -> None:
    """Show the calls in the audit log, oldest first."""
    out = context._output
    if follow and (stats or status == "unfinished"):
        raise ConfigError("--follow shows calls as they end, so it can't go with --stats or --status unfinished")
    logs = _open_logs(context, files, follow)
    never_seen = {field for field, _ in where}

    def wanted(event: Event) -> bool:
        never_seen.difference_update([field for field in never_seen if _field(event, field) is not None])
        return (
            (tool is None or tool_matches(tool, _names(event), event.get("plugin")))
            and (status in (None, event["status"]) or (status == "error" and event["status"] != "ok"))
            and (since is None or moment(event) >= since)
            and (until is None or moment(event) < until)
            and all(_is_written_as(_field(event, field), value) for field, value in where)
        )

    with closing(logs):
        calls: Iterable[Event] = filter(wanted, _calls(logs.read(), unfinished=status == "unfinished"))
        calls = deque(calls, last) if last else calls
        if stats:
            _print_stats(out, calls, as_json)
        else:
            if not as_json:
                out.header(["TIME (UTC)", "TOOL", "STATUS", "MS", "ARGUMENTS"], _WIDTHS)
            for event in calls:
                _print_call(out, event, as_json, details)
        for field in sorted(never_seen):  # In an audit, no rows would otherwise read as "nobody did".
            note(f"warning: no call in the log has a field {safe_text(field)}; see the fields with --json")
        if logs.torn:
            note(f"warning: skipped {logs.torn} torn or unreadable line(s), the first at {logs.first_torn}")
        if follow:
            out.flush()
            for event in logs.follow():
                if event["event"] == "tool_call" and wanted(event):
                    _print_call(out, event, as_json, details)
                    out.flush()


def _open_logs(context: CommandContext, files: tuple[Path, ...], follow: bool) -> LogReader:
    paths = files or [context._installation.config.log_file().path]
    for path in paths:
        if path is None:
            raise ConfigError("the log goes to standard error; name a saved copy with --file")
        if not os.path.exists(path) and not kept_files(path) and not rotated_names(path):
            if files and not follow:
                raise ToolhostError(f"can't read {path}: No such file or directory")
            note(f"No calls yet: {path} does not exist.")
    return LogReader(filter(None, paths), follow=follow, rotated=True)


def _calls(events: Iterable[Event], *, unfinished: bool) -> Iterator[Event]:
    started: dict[str, Event] = {}
    for event in events:
        if event["event"] == "tool_started":
            started[str(event.get("call_id"))] = event
        elif event["event"] == "tool_call":
            started.pop(str(event.get("call_id")), None)
            yield event
    if unfinished:
        yield from ({**event, "status": "unfinished", "duration_ms": 0} for event in started.values())
    elif started:
        note(f"warning: {len(started)} call(s) started and have not ended; see them with --status unfinished")


def _names(event: Event) -> tuple[str, str]:
    return event["tool"], str(event.get("original_name") or event["tool"])


def _field(data: Any, name: str) -> Any:
    """Look up a field, or give None. A dot leads into an object, unless it is part of a key."""
    if not isinstance(data, dict):
        return None
    if name in data:
        return data[name]
    outer, _, inner = name.partition(".")
    return _field(data.get(outer), inner)


def _is_written_as(value: Any, text: str) -> bool:
    """Say whether `text` is `value`: a string as it stands, or any value as JSON."""
    if value == text:
        return True
    try:
        parsed = json.loads(text)
    except ValueError:
        return False
    return bool(parsed == value) and isinstance(parsed, bool) == isinstance(value, bool)


def _print_call(out: Output, event: Event, as_json: bool, details: bool) -> None:
    if as_json:
        out.json(event, one_line=True)
        return
    time = moment(event).astimezone(UTC).strftime("%Y-%m-%d %H:%M:%S")
    arguments = compact_json(event.get("arguments"))
    people = [f"{key}={event[key]}" for key in ("caller", "approved_by") if event.get(key) is not None]
    # A terminal cuts the end of a row, while a script counts on the first five columns.
    rest = [" ".join([*people, arguments])] if out.terminal else [arguments, *people]
    out.row([time, event["tool"], event["status"], f"{event['duration_ms']:.1f}", *rest], _WIDTHS)
    if details:
        for key in ("error", "exception"):
            for line in str(event.get(key, "")).splitlines():
                out.line(f"    {line}")


def _print_stats(out: Output, calls: Iterable[Event], as_json: bool) -> None:
    by_tool: defaultdict[str, CallStats] = defaultdict(CallStats)
    for event in calls:
        by_tool[CallStats.row_of(event)].add(event)
    rows = [_figures(name, stats) for name, stats in sorted(by_tool.items())]
    if as_json:
        out.json(rows)
        return
    header = ["TOOL", "CALLS", "ERRORS", "ERROR RATE", "P50 MS", "P95 MS", "REFUSALS", "WAITS"]
    for row in rows:
        row.update(error_rate=f"{row['error_rate']:.1%}", p50_ms=f"{row['p50_ms']:g}", p95_ms=f"{row['p95_ms']:g}")
    out.table(header, [list(row.values()) for row in rows])


def _figures(name: str, stats: CallStats) -> dict[str, Any]:
    return {
        "tool": name,
        "calls": stats.calls,
        "errors": stats.errors,
        "error_rate": round(stats.error_rate, 4),
        "p50_ms": stats.percentile(50),
        "p95_ms": stats.percentile(95),
        "refusals": stats.refusals,
        "waits": stats.waits,
    }
