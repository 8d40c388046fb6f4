"""`call`: one call from the shell."""

import os
import sys
from contextlib import suppress
from typing import Any

import click

from toolhost._base.errors import ConfigError, Refusal, ToolhostError
from toolhost._base.text import decode_text
from toolhost._cli.context import CommandContext, context_of
from toolhost._cli.pairs import as_utf8, with_pairs
from toolhost._cli.tools import complete_tool
from toolhost._host import Host
from toolhost._tools.arguments import Malformed
from toolhost._tools.tool import validator_of
from toolhost._validation.parsing import parse_json


def _complete_key(ctx: click.Context, param: click.Parameter, incomplete: str) -> list[str]:
    with suppress(ToolhostError, KeyError):
        names = validator_of(context_of(ctx).host.tools[ctx.params["name"]]).properties
        return [f"{name}=" for name in names if name.startswith(incomplete)]
    return []


@click.command()
@click.argument("name", shell_complete=complete_tool)
@click.argument("pairs", nargs=-1, metavar="[KEY=VALUE]...", shell_complete=_complete_key)
@click.option(
    "--args", "source", metavar="JSON|@FILE|-", help="The arguments as JSON: inline, a file or standard input."
)
@click.option("--yes", "-y", is_flag=True, help="Approve this call.")
@click.option("--json", "as_json", is_flag=True, help='Print {"ok": ..., "value" or "error": ...}.')
@click.option("--caller", type=as_utf8, metavar="NAME", help="Who calls, for hooks and the log.")
@click.option(
    "--session", type=as_utf8, metavar="NAME", help="The conversation or run that it belongs to, for hooks and the log."
)
@click.option(
    "--idempotency-key",
    type=as_utf8,
    metavar="KEY",
    help="Names the request, so that a write runs only once.",
)
@click.pass_obj
def call(context: CommandContext, /, name: str, pairs: tuple[str, ...], source: str | None, **options: Any) -> None:
    """Run a tool, and print its result as JSON.

    Each VALUE is read as its parameter's type. The exit status is 1 if the tool failed, 2 if the call is malformed,
    and 3 if the gate refused it.
    """
    context.reserve_stdout()
    host = context.approving(options["yes"]).scoped(caller=options["caller"], session=options["session"])
    try:
        arguments = _arguments(host, name, pairs, source)
    except Refusal as refusal:
        arguments = Malformed(refusal)
    except ConfigError as error:
        arguments = Malformed(Refusal("invalid_arguments", str(error)))
    result = host.dispatch(name, arguments, idempotency_key=options["idempotency_key"])
    sys.exit(context.report(result, as_json=options["as_json"]))


def _arguments(host: Host, name: str, pairs: tuple[str, ...], source: str | None) -> Any:
    limits = host._current.gate.limits
    text = None if source is None else _read(source, limits.max_argument_bytes)
    if not pairs:
        return text
    try:
        arguments = parse_json(text, limits) if text and text.strip() else {}
    except Refusal:
        return text  # The gate refuses and logs it.
    if not isinstance(arguments, dict):
        return text
    return with_pairs(arguments, pairs, host, name)


def _read(source: str, max_bytes: int) -> str:
    if source != "-" and not source.startswith("@"):
        return as_utf8(source)
    label = "standard input" if source == "-" else source[1:]
    try:
        with click.open_file("-" if source == "-" else os.path.abspath(os.path.expanduser(label)), "rb") as file:
            data = file.read(4 * max_bytes + 4)  # UTF-16 with CRLF takes four bytes for one.
    except OSError as error:
        raise ConfigError(f"can't read {label}: {error.strerror}") from None
    if len(data) > 4 * max_bytes:
        raise Refusal("too_large", f"{label} is larger than {max_bytes} bytes; send less")
    return decode_text(data, label)
