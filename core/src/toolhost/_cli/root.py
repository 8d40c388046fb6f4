"""The command group: global options, plugins' commands, and errors without tracebacks."""

import importlib
import io
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any

import click

from toolhost._base.errors import ToolhostError
from toolhost._base.optional import install_command
from toolhost._base.own_plugins import OWN_COMMANDS, OWN_PLUGINS
from toolhost._base.text import safe_text, warn
from toolhost._cli.context import context_of
from toolhost._cli.streams import guarded_streams
from toolhost._plugins.loading import describe_failure
from toolhost._plugins.problems import out_of_order, what_to_try

# Each command's module loads only when it runs.
_BUILT_IN = {
    "init": "init:init",
    "list": "tools:list_tools",
    "show": "tools:show",
    "call": "call:call",
    "export": "tools:export",
    "log": "log:log",
    "lint": "lint:lint",
    "doctor": "doctor:doctor",
    "plugins": "plugins:plugins",
}


class _Commands(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        with suppress(ToolhostError):  # Help must work with a broken configuration.
            return [*_BUILT_IN, *sorted(_plugin_commands(ctx))]
        return list(_BUILT_IN)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in _BUILT_IN:
            return _plugin_commands(ctx).get(cmd_name)
        module, _, name = _BUILT_IN[cmd_name].partition(":")
        command: click.Command = getattr(importlib.import_module(f"toolhost._cli.{module}"), name)
        return command

    def resolve_command(self, ctx: click.Context, args: list[str]) -> Any:
        if not ctx.resilient_parsing and not args[0].startswith("-") and self.get_command(ctx, args[0]) is None:
            for plugin in context_of(ctx)._load_plugins():
                if plugin.error:
                    warn(f"plugin {plugin.name} was skipped: {plugin.error}")
            owner = OWN_COMMANDS.get(args[0])
            if owner and (cause := out_of_order(owner, context_of(ctx)._load_plugins())):
                ctx.fail(f"there is no command {args[0]}, since the plugin {owner} {cause}")
            hint = what_to_try(args[0], self.list_commands(ctx), "commands")
            ctx.fail(safe_text(f"there is no command {args[0]}; {hint}"))
        return super().resolve_command(ctx, args)

    def invoke(self, ctx: click.Context) -> Any:
        try:
            return super().invoke(ctx)
        except ToolhostError as error:
            click.echo(f"error: {safe_text(str(error), multiline=True)}", err=True)
            ctx.exit(error.exit_status)
        except ModuleNotFoundError as error:  # Commands import their libraries only when they run.
            problem = f"this command needs {error.name or error}, which is not installed"
            plugin = (error.name or "").removeprefix("toolhost_")
            is_ours = plugin != error.name and plugin in OWN_PLUGINS
            hint = f"run: {install_command(plugin)}" if is_ours else "toolhost doctor says what to install"
            click.echo(safe_text(f"error: {problem}; {hint}"), err=True)
            ctx.exit(1)
        except click.NoSuchOption as error:
            if any(error.option_name in parameter.opts for parameter in self.params):
                ctx.fail(f"{error.option_name} goes before the command: toolhost {error.option_name} ... COMMAND")
            raise
        except KeyboardInterrupt:
            click.echo("\ninterrupted", err=True)
            ctx.exit(130)


def _plugin_commands(ctx: click.Context) -> dict[str, click.Command]:
    if "toolhost.commands" not in ctx.meta:
        commands: dict[str, click.Command] = {}
        owners = dict.fromkeys(_BUILT_IN, "the core")
        for plugin in context_of(ctx)._load_plugins():
            try:
                with guarded_streams():
                    offered = plugin.collect("toolhost_register_commands", click.Command)
            except (Exception, SystemExit) as error:
                warn(f"the commands of plugin {plugin.name} were skipped: {describe_failure(error)}")
                continue
            for command in offered:
                if owners.setdefault(command.name, plugin.name) == plugin.name:
                    commands[command.name] = command
                else:
                    commands.pop(command.name, None)
                    both = f"{owners[command.name]} and {plugin.name}"
                    warn(f"{both} both have a command {command.name}; rename it, or disable a plugin")
        ctx.meta["toolhost.commands"] = commands
    found: dict[str, click.Command] = ctx.meta["toolhost.commands"]
    return found


@click.group(cls=_Commands, context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100})
@click.option(
    "--config", type=click.Path(), metavar="FILE", help="Use this file in place of the nearest toolhost.toml."
)
@click.option("--allow", multiple=True, metavar="PATTERN", help="Narrow the allowed tools. May be repeated.")
@click.option("--load", multiple=True, type=click.Path(), metavar="FILE.py", help="Add the tools that a file defines.")
@click.version_option(package_name="toolhost-core", prog_name="toolhost", message="%(prog)s %(version)s")
@click.pass_context
def cli(ctx: click.Context, /, **options: Any) -> None:
    """Run tools through one gate: allowlist, validation, approval, a deadline and an audit line."""
    context_of(ctx)


def run() -> None:
    """Set up the process for the command line, and run it."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper):
            stream.reconfigure(encoding=stream.encoding if stream.isatty() else "utf-8", errors="backslashreplace")
    logger, handler = logging.getLogger("toolhost"), logging.StreamHandler()
    handler.setFormatter(logging.Formatter("warning: %(message)s"))
    logger.addHandler(handler)
    logger.propagate = False
    signal.signal(signal.SIGTERM, signal.default_int_handler)  # A terminated call is then logged, as with Ctrl-C.
    try:
        cli(prog_name="toolhost")
    except SystemExit as done:
        # Python would wait for ever for a thread that a timed-out tool left behind.
        if sum(not thread.name.startswith("toolhost-") for thread in threading.enumerate()) > 1:
            watchdog = threading.Timer(2, os._exit, [done.code if isinstance(done.code, int) else 1])
            watchdog.daemon = True
            watchdog.start()
        raise
