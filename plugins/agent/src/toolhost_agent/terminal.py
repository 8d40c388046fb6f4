"""What `ask` and `eval` show while they work."""

import itertools
import sys
import threading
import time
from collections.abc import Iterator
from contextlib import ExitStack, closing, contextmanager
from typing import TextIO

import click

from toolhost import Result, safe_text
from toolhost.formats import ToolCall
from toolhost_agent.calls import masked_call, masked_outcome
from toolhost_agent.loop import Agent
from toolhost_agent.models.base import Json, Model, Prompt
from toolhost_agent.written_calls import ProseFilter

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
        self.has_printed = False

    def write(self, piece: str) -> None:
        """Print the next piece. Space at its end waits to see whether more follows."""
        text = self._held_space + piece if self.has_printed else piece.lstrip()
        shown = text.rstrip()
        self._held_space = text[len(shown) :]
        if shown:
            self.has_printed = True
            print(safe_text(shown, multiline=True), end="", file=self._out, flush=True)

    def close(self) -> None:
        """End the line."""
        if self.has_printed:
            print(file=self._out, flush=True)


class WaitingAgent(Agent):
    """An agent that shows its waiting on standard error, and the model's text on `stream_to`."""

    stream_to: TextIO | None = None
    printed_last_reply = False

    def announce_withheld(self) -> None:
        """Tell the user which tools the model does not get."""
        if self.withheld:
            names = ", ".join(self.withheld)
            say(f"withheld from {self.model.label}, which is not local: {names} (see --allow-private)")

    def _complete(self, model: Model, prompt: Prompt) -> Json:
        """Ask the model, with a sign of life until its text begins."""
        with ExitStack() as spinner:
            spinner.enter_context(waiting(model.label))
            if self.stream_to is None:
                return model.complete(*prompt)
            prose = ProseFilter()
            with closing(model.stream(*prompt)) as pieces, closing(TextPrinter(self.stream_to)) as printer:
                for piece in pieces:
                    if not isinstance(piece, str):
                        response = piece
                    elif text := prose.feed(piece):
                        spinner.close()
                        printer.write(text)
            self.printed_last_reply = printer.has_printed
            return response


class WatchedAgent(WaitingAgent):
    """An agent that shows its calls too."""

    def on_call(self, call: ToolCall) -> None:
        """Show a call."""
        say(f"-> {masked_call(call, self.host)}", 200)

    def on_result(self, call: ToolCall, result: Result) -> None:
        """Show how it ended."""
        say(f"<- {call.name} {masked_outcome(call, result, self.host)}", 200)

    def on_retry(self, cause: str) -> None:
        """Show why the model is asked again."""
        say(f"{_CAUSES[cause]}; asking again")
