"""The `import` command."""

import os
import shlex
from pathlib import Path

import click

from toolhost import CommandContext, ToolhostError, safe_text


@click.command("import")
@click.argument("file", type=click.Path(path_type=Path))
@click.pass_obj
def import_servers(context: CommandContext, file: Path) -> None:
    """Add the servers of Claude Desktop, Claude Code, Cursor or VS Code to toolhost.toml. Nothing is started."""
    from toolhost_mcp_bridge.importing.client_file import ClientFile
    from toolhost_mcp_bridge.importing.plan import Plan

    settings = context.settings("mcp_bridge")
    target = settings.file or settings.path("toolhost.toml")
    folder = target.parent.resolve()
    source = ClientFile.read(Path(os.path.expanduser(file)), folder)
    plan = Plan(source, settings, folder)
    if plan.tables:
        settings.save("servers", plan.tables)
    for line in plan.report:
        _say(line)
    if not plan.tables and not plan.already_there:
        raise ToolhostError(f"no server of {file} could be taken")
    _say(f"\n{len(plan.tables)} of {len(source.servers)} servers were added to {target}.")
    if plan.to_set:
        _say("\nSet these variables, here and in the client's entry for toolhost:")
    for variable, meaning in plan.to_set.items():
        _say(f"  {variable}: {meaning}")
    toolhost = ["toolhost", *(["--config", context.config] if context.config else []), "mcp"]
    options = ["--client", source.client] if source.client else []
    options += [word for variable in plan.to_set for word in ("--env", variable)]
    _say("\nNext, review the servers, and then print the one entry that replaces them in your client:")
    _say(f"  {shlex.join([*toolhost, 'trust', '--all'])}")
    _say(f"  {shlex.join([*toolhost, 'config', *options])}")


def _say(text: str) -> None:
    if text.startswith("\n"):
        click.echo()
    click.echo(safe_text(text.removeprefix("\n")))
