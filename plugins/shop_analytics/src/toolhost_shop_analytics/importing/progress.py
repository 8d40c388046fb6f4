"""Showing on standard error that an import is alive."""

import sys
from collections.abc import Callable, Iterable, Iterator
from typing import TypeVar

import click

from toolhost import safe_text

Step = TypeVar("Step")


def counted(stage: str, steps: Iterable[Step], size: Callable[[Step], int]) -> Iterator[Step]:
    """Pass steps on, and count them. On a terminal the count changes in place; elsewhere it has a line now and then."""
    is_terminal = sys.stderr.isatty()
    start, every = ("\r", 5_000) if is_terminal else ("", 100_000)
    count = shown = 0
    try:
        for step in steps:
            yield step
            count += size(step)
            if count - shown >= every:
                click.echo(f"{start}{safe_text(stage)}: {count:,}", nl=not is_terminal, err=True)
                shown = count
    finally:
        if count > shown or (is_terminal and shown):
            click.echo(f"{start}{safe_text(stage)}: {count:,}", err=True)
