"""What a command gets from `toolhost`: the configured host, settings, and a standard output of its own."""

import os
import sys
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress
from functools import cached_property
from typing import Any, TextIO

from toolhost._call import Call
from toolhost._config import Config, load_config
from toolhost._errors import ToolError
from toolhost._host import Host
from toolhost._plugins import Plugin, discover
from toolhost._settings import Settings


class CommandContext:
    """The object that `click.pass_obj` gives a command. `config`, `allow` and `load` are the global options."""

    def __init__(self, config: str | None = None, allow: Sequence[str] = (), load: Sequence[str] = ()) -> None:
        self.config = config
        self.allow = tuple(allow)
        self.load = tuple(load)
        self._stdout: TextIO | None = None

    @cached_property
    def host(self) -> Host:
        """The configured host, built on first use. On a terminal, it asks there for approval."""
        options: dict[str, Any] = {"allow": self.allow or None, "approver": _ask_on_terminal}
        self._root_host = Host._from_config(self._config, self._plugins, **options)
        return self._root_host.scoped(source="cli")

    def settings(self, plugin: str) -> Settings:
        """Give a plugin's table from the configuration."""
        return self._config.settings(plugin)

    def reserve_stdout(self) -> TextIO:
        """Take standard output for this command alone, before running tools.

        From now on, whatever else prints, a child process included, goes to standard error.
        """
        if self._stdout is None:
            self._stdout = sys.stdout
            if (saved := _divert()) is not None:
                self._stdout = open(saved, "w", encoding=sys.stdout.encoding, errors="backslashreplace")  # noqa: SIM115
            sys.stdout = sys.stderr
        return self._stdout

    @cached_property
    def _config(self) -> Config:
        return load_config(self.config)

    @cached_property
    def _plugins(self) -> list[Plugin]:
        with guarded_streams():
            return discover(self._config, self.load)

    def _close(self) -> None:
        if "host" in vars(self):
            self._root_host.close()
        if self._stdout:
            self._stdout.flush()


def _divert() -> int | None:
    """Point descriptor 1 at standard error, and return a copy of what it was. None if `sys.stdout` is not on it."""
    with suppress(OSError, ValueError, AttributeError):
        if sys.stdout.fileno() == 1:
            sys.stdout.flush()
            saved = os.dup(1)
            os.dup2(2, 1)
            return saved
    return None


@contextmanager
def guarded_streams() -> Iterator[None]:
    """While plugins load, send what they print to standard error, and keep them from reading the command's input."""
    with ExitStack() as stack:
        if (saved := _divert()) is not None:
            stack.callback(_restore, saved, 1)
            stack.callback(sys.stdout.flush)
        with suppress(OSError), open(os.devnull, "rb") as nothing:
            stack.callback(_restore, os.dup(0), 0)
            os.dup2(nothing.fileno(), 0)
        with redirect_stdout(sys.stderr):
            yield


def _restore(saved: int, descriptor: int) -> None:
    os.dup2(saved, descriptor)
    os.close(saved)


def _ask_on_terminal(call: Call) -> bool:
    import click

    if not (sys.stdin and sys.stdin.isatty() and sys.stderr.isatty()):
        raise ToolError(
            f"{call.tool} needs a person's approval, and there is no terminal to ask on; "
            "the user can pass --yes, or list it under auto_approve in toolhost.toml"
        )
    click.echo(f"{call.approval_prompt()}\nRun it? [y/N] ", err=True, nl=False)
    return sys.stdin.readline().strip().lower() in ("y", "yes")
