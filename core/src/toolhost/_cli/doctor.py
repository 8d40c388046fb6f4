"""`doctor`: what is in use, and what is wrong with it."""

import sys

import click

from toolhost._base.errors import ConfigError
from toolhost._cli.context import CoreContext
from toolhost._cli.output import Output
from toolhost._cli.plugins import summary
from toolhost._cli.problems import log_problems, plugin_problems

_ON_A_CALL = (
    "toolhost_call_arrived",
    "toolhost_before_call",
    "toolhost_approve",
    "toolhost_wrap_call",
    "toolhost_after_call",
)


@click.command()
@click.pass_context
def doctor(ctx: click.Context) -> None:
    """Check the configuration, the log, and plugins with their requirements. It exits with 1 on a problem."""
    context: CoreContext = ctx.obj
    out, problems = Output(context), []
    out.line(f"Python         {sys.version.split()[0]} at {sys.executable}")
    try:
        out.line(f"Configuration  {context.configuration.file or 'none; the defaults apply'}")
    except ConfigError as error:
        out.line("Configuration  unusable; the checks below assume the defaults")
        problems.append(str(error))
        context.assume_defaults()
    config = context.configuration
    path = config.log_file().path
    failure = log_problems(config)
    out.line(f"Log            {path or 'standard error'} ({'not writable' if failure else 'writable'})\n")
    problems += failure
    try:
        plugins = context.plugins
    except ConfigError as error:
        plugins = []
        problems.append(str(error))
    rows = [(summary(plugin), f"{plugin.load_seconds * 1000:.0f} ms") for plugin in plugins]
    out.table(
        ["PLUGIN", "VERSION", "STATUS", "LOAD TIME", "TOOLS"],
        [(row["name"], row["version"] or "-", row["status"], time, len(row["tools"])) for row, time in rows],
    )
    for plugin in plugins:
        if hooks := [name.removeprefix("toolhost_") for name in _ON_A_CALL if plugin.implements(name)]:
            out.line(f"{plugin.name} takes part in calls by {', '.join(hooks)}")
    problems += plugin_problems(config, plugins, context.allow)
    out.line(f"\n{len(problems)} problem(s):" if problems else "\nNo problems.", bold=True)
    for problem in problems:
        out.paragraph(f"- {problem}")
    ctx.exit(1 if problems else 0)
