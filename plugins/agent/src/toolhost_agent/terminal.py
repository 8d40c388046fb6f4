"""What `ask` and `eval` show while they work."""

import itertools
import sys
import threading
import time
from collections.abc import Generator, Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TextIO

import click

from toolhost import Result, safe_text
from toolhost.formats import ToolCall
from toolhost_agent.agent import Agent
from toolhost_agent.event import Event
from toolhost_agent.masking import call_text, masked_call, masked_outcome
from toolhost_agent.models.base import Model
from toolhost_agent.run import Run

_QUIET_SECONDS = 15
_CAUSES = {
    "repeated_call": "the model repeated a call, which is not run again",
    "call_as_text": "the model wrote a call as text, which is never run",
    "invalid_call": "a call was invalid",
    "long_data": "the model wrote data until it was cut off",
}


def say(text: str, limit: int = 1000) -> None:
    """Print one line, whatever is in it."""
    click.echo(safe_text(text if len(text) <= limit else text[: limit - 1] + "…"), err=True)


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


class TextPrinter:
    """Prints a reply's text as it comes, without the blank space around it."""

    def __init__(self, out: TextIO) -> None:
        self._out, self._held_space = out, ""
        self._has_printed = False

    def write(self, piece: str) -> None:
        """Print the next piece. Space at its end waits to see whether more follows."""
        text = self._held_space + piece if self._has_printed else piece.lstrip()
        shown = text.rstrip()
        self._held_space = text[len(shown) :]
        if shown:
            self._has_printed = True
            print(safe_text(shown, multiline=True), end="", file=self._out, flush=True)

    def close(self) -> None:
        """End the reply's line."""
        if self._has_printed:
            print(file=self._out, flush=True)
        self._held_space, self._has_printed = "", False


class WaitingAgent(Agent):
    """An agent that shows its waiting on standard error."""

    def announce_withheld(self) -> None:
        """Tell the user which tools the model does not get."""
        if self.withheld:
            names = ", ".join(self.withheld)
            say(f"withheld from {self.model.label}, which is not local: {names} (see --allow-private)")

    def _sign_of_life(self, model: Model) -> ExitStack:
        sign = ExitStack()
        sign.enter_context(waiting(model.label))
        return sign


class WatchedAgent(WaitingAgent):
    """An agent that shows its calls too."""

    _printer: TextPrinter | None = None

    def print_text(self, events: Generator[Event], out: TextIO) -> Run:
        """Follow a stream to its end, and print what the model says."""
        self._printer = TextPrinter(out)
        with closing(events), closing(self._printer):
            for event in events:
                self._printer.write(event.text)
        return event.run

    def on_call(self, call: ToolCall) -> None:
        """Show a call."""
        self._say(f"-> {call_text(*masked_call(call, self.host))}")

    def on_result(self, call: ToolCall, result: Result) -> None:
        """Show how it ended."""
        self._say(f"<- {call.name} {masked_outcome(call, result, self.host)}")

    def on_retry(self, cause: str) -> None:
        """Show why the model is asked again."""
        self._say(f"{_CAUSES[cause]}; asking again")

    def _say(self, line: str) -> None:
        if self._printer:
            self._printer.close()
        say(line, 200)
