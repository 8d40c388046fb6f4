"""What a command gets from `toolhost`: the configured host, settings, and a standard output of its own."""

import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from toolhost._base.answers import Approved
from toolhost._base.errors import EXIT_STATUS, ToolError
from toolhost._base.text import warn
from toolhost._cli.pairs import with_pairs
from toolhost._cli.streams import divert_stdout, guarded_streams
from toolhost._config.loading import Config
from toolhost._config.settings import Settings
from toolhost._host import Host, installed_host
from toolhost._plugins.installation import Installation
from toolhost._plugins.loading import Plugin
from toolhost._results.result import Result
from toolhost._tools.call import Call

if TYPE_CHECKING:
    import click


class CommandContext:
    """The object that `click.pass_obj` gives a command. `config`, `allow` and `load` are the global options."""

    def __init__(self, config: str | None = None, allow: Sequence[str] = (), load: Sequence[str] = ()) -> None:
        self.config = config
        self.allow = tuple(allow)
        self.load = tuple(load)
        self._installation = Installation(config, load)
        self._stdout: TextIO | None = None
        self._yes = False
        self._approver: str | None = None

    @cached_property
    def host(self) -> Host:
        """The configured host, built on first use. Unless `approver` names a plugin, it asks on the terminal."""
        self._load_plugins()
        approver = self._approver or self._ask
        self._root_host = installed_host(Host, self._installation, {"allow": self.allow or None}, approver)
        return self._root_host.scoped(source="cli")

    def approving(self, yes: bool) -> Host:
        """Give the host for a command that has `--yes`. That answers in place of the terminal, but not of a plugin."""
        self._yes = yes
        if yes and (plugin := self.host.approver_plugin):
            warn(f"--yes has no effect, since the configuration has the plugin {plugin} approve calls")
        return self.host

    def asking(self, plugin: str) -> Host:
        """Give the host for a command that has no terminal to ask on. It asks `plugin`, unless `approver` is set."""
        if "host" in vars(self):
            raise RuntimeError("the host is already built; call asking before anything uses it")
        if not self._installation.config.options.get("approver"):
            self._load_plugins()
            with guarded_streams():
                self._installation, self._approver = self._installation.relying_on(plugin), plugin
        return self.host

    def doctor(self) -> list[str]:
        """Give the problems that `toolhost doctor` reports, for the configuration and plugins as they were loaded."""
        from toolhost._cli.problems import log_problems, plugin_problems

        config = self._installation.config
        return log_problems(config) + plugin_problems(config, self._installation.plugins, self.allow)

    def lint(self) -> list[dict[str, str]]:
        """Apply the lint rules to the allowed tools. Each finding has a `rule`, `tool`, `message` and `fix`.

        Without the devkit plugin, it raises `ConfigError` with the command that installs it.
        """
        from toolhost._lint import lint_tools

        ignored = self._installation.config.options.get("lint", {}).get("ignore", {})
        tools = self.host.tools
        hidden = tools.keys() - self.host.offered_tools.keys()
        return lint_tools(tools.values(), ignored, hidden)

    def settings(self, plugin: str) -> Settings:
        """Give a plugin's table from the configuration."""
        return self._installation.config.settings(plugin)

    def source_files(self) -> list[Path]:
        """List the files to watch for a reload: each place of the configuration, and the files that it now loads."""
        return self._installation.sources()

    def read_arguments(self, tool: str, pairs: Sequence[str]) -> dict[str, Any]:
        """Read KEY=VALUE words as `toolhost call` does, each by its parameter's type. They are not validated."""
        return with_pairs({}, pairs, self.host, tool, self._installation.config.limits())

    def report(self, result: Result, *, as_json: bool = False) -> int:
        """Print a result as `toolhost call` does, and give the exit status that goes with it."""
        from toolhost._cli.output import Output

        Output(self).result(result, as_json=as_json)
        return EXIT_STATUS.get(result.error.code, 1) if result.error else 0

    def reserve_stdout(self) -> TextIO:
        """Take standard output for this command alone, before running tools.

        From now on, whatever else prints, a child process included, goes to standard error.
        """
        if self._stdout is None:
            self._stdout = sys.stdout
            if (saved := divert_stdout()) is not None:
                self._stdout = open(saved, "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
            sys.stdout = sys.stderr
        return self._stdout

    def _ask(self, call: Call) -> Approved | bool:
        return self._yes or _ask_on_terminal(call)

    def _load_plugins(self) -> list[Plugin]:
        with guarded_streams():
            return self._installation.plugins


class CoreContext(CommandContext):
    """The context as the core's own commands see it. `doctor` and `plugins` must work where no host can be built."""

    @property
    def configuration(self) -> Config:
        """The checked configuration."""
        return self._installation.config

    @property
    def plugins(self) -> list[Plugin]:
        """Every plugin, disabled and broken ones too."""
        return self._load_plugins()

    def assume_defaults(self) -> None:
        """Go on without the configuration file, which is unusable."""
        self._installation.config = Config(Settings())

    def close(self) -> None:
        """Close the host, if one was built."""
        if "host" in vars(self):
            self._root_host.close()
        if self._stdout:
            self._stdout.flush()


def context_of(ctx: "click.Context") -> CoreContext:
    """Give the run's context. Finding a plugin's command needs it before the group's own function runs."""
    root = ctx.find_root()
    if root.obj is None:
        config, allow, load = (root.params.get(name) for name in ("config", "allow", "load"))
        root.obj = CoreContext(config if isinstance(config, str) else None, _listed(allow), _listed(load))
        root.call_on_close(root.obj.close)
    context: CoreContext = root.obj
    return context


def _listed(value: Any) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else ()


def _ask_on_terminal(call: Call) -> Approved | bool:
    import click

    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        reason = f" ({call.approval_reason})" if call.approval_reason else ""
        # auto_approve does not answer a hook that asks.
        other_way = ", or list it under auto_approve in toolhost.toml" if call.approval_reason is None else ""
        raise ToolError(
            f"{call.tool} needs a person's approval{reason}, and there is no terminal to ask on; "
            f"the user can pass --yes{other_way}"
        )
    click.echo(f"{call.approval_prompt()}\nRun it? [y/N] ", err=True, nl=False)
    if sys.stdin.readline().strip().lower() not in ("y", "yes"):
        return False
    return Approved(by=_login_name())


def _login_name() -> str:
    import getpass

    try:
        return getpass.getuser()
    except (KeyError, OSError):  # A container's user may have no name.
        return "terminal"
