"""`toolhost serve`. The SDK loads only once it runs."""

import gc
from typing import TYPE_CHECKING

import click

from toolhost import CommandContext, ConfigError, Settings, safe_text
from toolhost_mcp_bridge.mounting.lock import lock_file
from toolhost_mcp_bridge.mounting.trust import records_folder

if TYPE_CHECKING:
    from toolhost_mcp_bridge.serving.reloading import Reloader

allow_private_option = click.option(
    "--allow-private", is_flag=True, help="Offer private tools too, whatever the model."
)


@click.command()
@click.option("--http", is_flag=True, help="Listen on HTTP, at /mcp, in place of stdio.")
@click.option("--host", "address", metavar="ADDRESS", help="Any but loopback needs tokens.  [default: 127.0.0.1]")
@click.option("--port", type=click.IntRange(0, 65535), help="0 picks a free one.  [default: 8000]")
@click.option("--stateless", is_flag=True, help="Keep no sessions, for replicas behind a load balancer.")
@click.option("--reload", is_flag=True, help="Follow changes to the configuration and the loaded files.")
@click.option("--caller", metavar="NAME", help="Who calls on stdio, for hooks, credentials and the log.")
@allow_private_option
@click.pass_obj
def serve(
    context: CommandContext,
    http: bool,
    address: str | None,
    port: int | None,
    stateless: bool,
    reload: bool,
    caller: str | None,
    allow_private: bool,
) -> None:
    """Offer the allowed tools to MCP clients."""
    out = context.reserve_stdout()
    if not http and (address or port is not None or stateless):
        raise ConfigError("--host, --port and --stateless go with --http")
    if http and caller is not None:
        raise ConfigError("--caller goes with stdio; over HTTP, each client's token says who calls")
    gc.disable()  # A start makes many objects and little garbage. The collector is on again before the first request.
    click.get_current_context().call_on_close(gc.enable)
    reloader = _reloader(context) if reload else None
    host = context.host.scoped(private=allow_private, caller=caller)
    if withheld := context.host.tools.keys() - host.tools.keys():
        click.echo(safe_text(f"withheld as private: {', '.join(sorted(withheld))} (see --allow-private)"), err=True)
    if withheld := {info.tool.name for info in context.host.withheld_tools if not info.tool.listed}:
        advice = "allow opens these only by a pattern with a slash, such as */*"
        click.echo(safe_text(f"withheld by allow or deny: {', '.join(sorted(withheld))} ({advice})"), err=True)
    if not http:
        from toolhost_mcp_bridge.serving.transport.stdio import serve_stdio

        return serve_stdio(host, out, reloader)
    from toolhost_mcp_bridge.serving.listener import serve_http

    def read_settings() -> Settings:
        return CommandContext(context.config).settings("mcp_bridge")

    port = 8000 if port is None else port
    serve_http(host, read_settings, address or "127.0.0.1", port, stateless=stateless, reloader=reloader)


def _reloader(context: CommandContext) -> "Reloader":
    from toolhost_mcp_bridge.serving.reloading import Reloader

    lock = lock_file(context.settings("mcp_bridge"))
    return Reloader(lambda: [*context.source_files(), records_folder(), lock])
