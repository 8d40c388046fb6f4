"""`lint`: how well the tools are described."""

import click

from toolhost._base.errors import ConfigError
from toolhost._base.text import suggestion
from toolhost._cli.context import CoreContext
from toolhost._cli.output import Output, note
from toolhost._cli.problems import catalog_of
from toolhost._lint import Finding, lint_tools


@click.command()
@click.option("--plugin", "name", metavar="NAME", help="Only this plugin's tools, allowed or not.")
@click.option("--json", "as_json", is_flag=True, help="Print the findings as a JSON list.")
@click.pass_context
def lint(ctx: click.Context, name: str | None, as_json: bool) -> None:
    """Find what would make a model misuse the tools. The exit status is 1 if there are findings."""
    context: CoreContext = ctx.obj
    out = Output(context)
    plugins = [
        plugin
        for plugin in context.plugins
        if name is None or plugin.name == name.replace("-", "_") or plugin.name == name
    ]
    hidden: set[str] = set()
    if name is None:
        tools, problems = list(context.host.tools.values()), catalog_of(context.configuration, plugins).problems
        hidden = context.host.tools.keys() - context.host.offered_tools.keys()
    elif not plugins or plugins[0].disabled:
        active = [plugin.name for plugin in context.plugins if not plugin.disabled]
        raise ConfigError(f"no plugin named {name} is installed and enabled; {suggestion(name, active, 'plugins')}")
    else:
        tools, problems = [tool for plugin in plugins for tool in plugin.tools], {}
    findings = [
        Finding(rule="broken-plugin", tool=plugin.name, message=str(error), fix="Mend it, or disable the plugin.")
        for plugin in plugins
        if (error := plugin.error or plugin.settings_error)
    ]
    findings += [
        Finding(rule="invalid-definition", tool=tool, message=problem, fix="Mend it as the message says.")
        for tool, problem in problems.items()
    ]
    findings += lint_tools(tools, context.configuration.options.get("lint", {}).get("ignore", {}), hidden)
    if as_json:
        out.json(findings)
    else:
        for finding in findings:
            out.line(f"{finding['tool']}: {finding['rule']}", bold=True)
            out.paragraph(f"{finding['message']}\nFix: {finding['fix']}", "  ")
    context.reserve_stdout().flush()
    note(f"{len(tools)} tool(s) checked, {len(findings) or 'no'} finding(s)")
    ctx.exit(1 if findings else 0)
