"""Showing on standard error that an import is alive."""

import sys

import click

from toolhost import safe_text

_TERMINAL_STEP, _LOG_STEP = 5_000, 100_000


class Progress:
    """One stage of an import. On a terminal its count changes in place; elsewhere it gets a line now and then."""

    def __init__(self, stage: str, *, is_quiet: bool = False) -> None:
        self._stage = safe_text(stage)
        self._is_terminal = sys.stderr.isatty()
        self._count = self._shown = 0
        self._is_quiet = is_quiet

    def __enter__(self) -> "Progress":
        return self

    def __exit__(self, failure: object, *details: object) -> None:
        if not failure:
            self._show()
        if self._is_terminal and self._shown:
            click.echo(err=True)

    def advance(self, count: int = 1) -> None:
        """Count some more rows or orders."""
        self._count += count
        if self._count - self._shown >= (_TERMINAL_STEP if self._is_terminal else _LOG_STEP):
            self._show()

    def _show(self) -> None:
        if self._count > self._shown and not self._is_quiet:
            line = f"{self._stage}: {self._count:,}"
            click.echo(f"\r{line}" if self._is_terminal else f"{line}\n", nl=False, err=True)
            self._shown = self._count
