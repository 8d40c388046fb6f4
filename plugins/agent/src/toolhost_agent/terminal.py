"""What `ask` and `eval` show while they work, on standard error."""

import itertools
import json
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import contextmanager

import click

from toolhost import Result, safe_text
from toolhost.formats import Reply, ToolCall
from toolhost_agent.loop import Agent
from toolhost_agent.models.base import Json

_QUIET_SECONDS = 15


def say(text: str, limit: int = 1000) -> None:
    """Print one line, whatever is in it."""
    click.echo(safe_text(text if len(text) <= limit else text[: limit - 1] + "…"), err=True)


def call_text(name: str, arguments: object) -> str:
    """Write a call on one line."""
    return f"{name} {arguments if isinstance(arguments, str) else json.dumps(arguments, ensure_ascii=False)}"


@contextmanager
def waiting(label: str) -> Iterator[None]:
    """Show a sign of life: a spinner on a terminal, and elsewhere a line now and then."""
    done, started, terminal = threading.Event(), time.monotonic(), sys.stderr.isatty()

    def tick() -> None:
        for mark in itertools.cycle("|/-\\"):
            if done.wait(0.2 if terminal else _QUIET_SECONDS):
                return
            line = safe_text(f"waiting for {label}, {time.monotonic() - started:.0f} s")
            click.echo(f"\r{mark} {line}" if terminal else line, err=True, nl=not terminal)

    thread = threading.Thread(target=tick, daemon=True)
    thread.start()
    try:
        yield
    finally:
        done.set()
        thread.join()
        if terminal:
            click.echo(f"\r{' ' * (len(label) + 24)}\r", err=True, nl=False)


class WatchedAgent(Agent):
    """An agent that shows its waiting and its calls."""

    def announce_withheld(self) -> None:
        """Tell the user which tools the model does not get."""
        if self.withheld:
            names = ", ".join(self.withheld)
            say(f"withheld from {self.model.label}, which is not local: {names} (see --allow-private)")

    def reply_to(self, messages: list[Json]) -> Reply:
        """Ask the model, with a sign of life."""
        with waiting(self.model.label):
            return super().reply_to(messages)

    def on_call(self, call: ToolCall) -> None:
        """Show a call."""
        say(f"-> {call_text(call.name, call.arguments)}", 200)

    def on_result(self, call: ToolCall, result: Result) -> None:
        """Show how it ended."""
        say(f"<- {call.name} {f'{result.error.code}: {result.error.message}' if result.error else result.text}", 200)
