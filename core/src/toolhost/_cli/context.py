"""What a command gets from `toolhost`: the configured host, settings, and a standard output of its own."""

import sys
from collections.abc import Sequence
from functools import cached_property
from pathlib import Path
from typing import TYPE_CHECKING, Any, TextIO

from toolhost._audit.file import write_problem
from toolhost._base.answers import Approved
from toolhost._base.errors import EXIT_STATUS, ToolError
from toolhost._base.login import login_name
from toolhost._base.text import warn
from toolhost._cli.pairs import with_pairs
from toolhost._cli.streams import confirm, divert_stdout, guarded_streams
from toolhost._config.finding import Search
from toolhost._config.settings import Settings
from toolhost._gate.setup_checks import catalog_of, diagnoses, missing_services, setup_problems
from toolhost._host import HOST_SERVICE, Host, installation_for
from toolhost._plugins.loading import Plugin
from toolhost._results.result import Result
from toolhost._tools.call import Call

if TYPE_CHECKING:
    import click

    from toolhost._cli.output import Output


class CommandContext:
    """The object that `click.pass_obj` gives a command. `config`, `allow` and `load` are the global options."""

    def __init__(self, config: str | None = None, allow: Sequence[str] = (), load: Sequence[str] = ()) -> None:
        self.config = config
        self.allow = tuple(allow)
        self.load = tuple(load)
        self._installation = installation_for({"allow": self.allow or None}, Search.here(config), load)
        self._installation.approver = self._ask
        self._stdout: TextIO | None = None
        self._yes = False

    @cached_property
    def host(self) -> Host:
        """The configured host, built on first use. Unless `approver` names a plugin, it asks on the terminal."""
        self._load_plugins()
        self._root_host = Host._of(self._installation)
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
        if not self._installation.config.get("approver"):
            with guarded_streams():
                self._installation = self._installation.asking(plugin)
        return self.host

    def dry_host(self) -> Host:
        """Give a host for reading and checking the configured tools. It has no hooks, and runs nothing.

        So it needs none of the secrets or servers that a guard would.
        """
        for plugin in self._load_plugins():
            if plugin.settings_error and plugin.implements("toolhost_register_tools"):
                warn(f"the tools of {plugin.name} are left out: {plugin.settings_error}")
        return Host._of(self._installation.tools_alone()).scoped(source="cli", before_run=_run_nothing)

    def doctor(self) -> list[str]:
        """Give the problems that `toolhost doctor` reports, for the configuration and plugins as they were loaded."""
        from toolhost._cli.requirements import unmet_requirements

        problems, path = [], self._installation.config.log_file().path
        if path and (failure := write_problem(path)):
            problems.append(f"the log {path} can't be written ({failure.strerror}); set `log` or TOOLHOST_LOG")
        plugins = self._installation.plugins
        problems += unmet_requirements(each.entry_point for each in plugins if each.entry_point and not each.disabled)
        catalog = catalog_of(self._installation)
        problems += map(str, setup_problems(self._installation, catalog))
        return [*problems, *missing_services(catalog, plugins, HOST_SERVICE), *diagnoses(plugins)]

    def lint(self) -> list[dict[str, str]]:
        """Apply the lint rules to the allowed tools. Each finding has a `rule`, `tool`, `message` and `fix`.

        Without the devkit plugin, it raises `ConfigError` with the command that installs it.
        """
        from toolhost._lint import lint_tools

        tools = self.host.tools
        hidden = tools.keys() - self.host.offered_tools.keys()
        return lint_tools(tools.values(), self._installation.config.ignored_lint(), hidden)

    def settings(self, plugin: str) -> Settings:
        """Give a plugin's table from the configuration."""
        return self._installation.settings(plugin)

    def source_files(self) -> list[Path]:
        """List the files to watch for a reload: each place of the configuration, and the files that it now loads."""
        return self._installation.sources()

    def read_arguments(self, tool: str, pairs: Sequence[str]) -> dict[str, Any]:
        """Read KEY=VALUE words as `toolhost call` does, each by its parameter's type. They are not validated."""
        return with_pairs({}, pairs, self.host, tool)

    def report(self, result: Result, *, as_json: bool = False) -> int:
        """Print a result as `toolhost call` does, and give the exit status that goes with it."""
        self._output.result(result, as_json=as_json)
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

    @cached_property
    def _output(self) -> "Output":
        from toolhost._cli.output import Output

        return Output(self.reserve_stdout())

    def _load_plugins(self) -> list[Plugin]:
        """Give every plugin, disabled and broken ones too. This works where no host can be built."""
        with guarded_streams():
            return self._installation.plugins

    def _ask(self, call: Call) -> Approved | bool:
        return self._yes or _ask_on_terminal(call)

    def _close(self) -> None:
        if "host" in vars(self):
            self._root_host.close()
        if self._stdout:
            self._stdout.flush()


def context_of(ctx: "click.Context") -> CommandContext:
    """Give the run's context. Finding a plugin's command needs it before the group's own function runs."""
    root = ctx.find_root()
    if root.obj is None:
        config, allow, load = (root.params.get(name) for name in ("config", "allow", "load"))
        root.obj = CommandContext(config if isinstance(config, str) else None, _listed(allow), _listed(load))
        root.call_on_close(root.obj._close)
    context: CommandContext = root.obj
    return context


def _run_nothing(call: Call) -> None:
    raise ToolError(f"{call.tool} did not run, since this host is only for checking")


def _listed(value: Any) -> tuple[str, ...]:
    return value if isinstance(value, tuple) else ()


def _ask_on_terminal(call: Call) -> Approved | bool:
    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        reason = f" ({call.approval_reason})" if call.approval_reason else ""
        # auto_approve does not answer a hook that asks.
        other_way = ", or list it under auto_approve in toolhost.toml" if call.approval_reason is None else ""
        raise ToolError(
            f"{call.tool} needs a person's approval{reason}, and there is no terminal to ask on; "
            f"the user can pass --yes{other_way}"
        )
    return confirm(f"{call.approval_prompt()}\nRun it?") and Approved(by=login_name() or "terminal")
