"""Printing for people and for pipes."""

import json
import os
import textwrap
from collections.abc import Sequence
from typing import Any, TextIO

import click

from toolhost._base.text import clip, safe_text
from toolhost._results.result import Result


class Output:
    """A command's standard output: aligned on a terminal, tab-separated in a pipe, never restyled by its content."""

    def __init__(self, stream: TextIO) -> None:
        self._stream = stream
        self.terminal = self._stream.isatty()

    def line(self, text: str = "", *, bold: bool = False) -> None:
        """Print one line."""
        text = safe_text(text, multiline=True)
        styled = bold and self.terminal and not os.environ.get("NO_COLOR")
        self._stream.write((click.style(text, bold=True) if styled else text) + "\n")

    def paragraph(self, text: str, indent: str = "") -> None:
        """Print prose, wrapped on a terminal."""
        for line in text.splitlines():
            width = min(self._columns(), 100) if self.terminal else len(indent + line) + 1
            self.line(textwrap.fill(line, width, initial_indent=indent, subsequent_indent=indent))

    def json(self, data: Any, *, one_line: bool = False) -> None:
        """Print JSON, indented on a terminal."""
        self.line(json.dumps(data, ensure_ascii=False, indent=2 if self.terminal and not one_line else None))

    def result(self, result: Result, *, as_json: bool) -> None:
        """Print a call's value, or its error."""
        if result.error is None:
            self.json({"ok": True, "value": result.value} if as_json else result.value)
            if "edits" in result.meta:
                self.flush()
                note(f"The approver changed the arguments: {json.dumps(result.meta['edits'], ensure_ascii=False)}")
        elif as_json:
            self.json({"ok": False, "error": {"code": result.error.code, "message": result.error.message}})
        else:
            note(f"error ({result.error.code}): {safe_text(result.error.message)}")
            if result.error.code == "internal_error":
                note("For the cause, run: toolhost log --last 1 --details")

    def table(self, header: Sequence[str], rows: Sequence[Sequence[object]]) -> None:
        """Print rows. A pipe gets no header, and nothing cut."""
        cells = [[safe_text(str(cell)) for cell in row] for row in rows]
        widths = [max(len(row[column]) for row in [header, *cells]) for column in range(len(header) - 1)]
        self.header(header, widths)
        for row in cells:
            self.row(row, widths)

    def header(self, cells: Sequence[str], widths: Sequence[int]) -> None:
        """Print the columns' names, on a terminal only."""
        if self.terminal:
            self.row(cells, widths, bold=True)

    def row(self, cells: Sequence[str], widths: Sequence[int], *, bold: bool = False) -> None:
        """Print one row, with all but the last cell padded to `widths`."""
        cells = [safe_text(cell) for cell in cells]
        if not self.terminal:
            self.line("\t".join(cells))
            return
        start = "".join(f"{cell:{width}}  " for cell, width in zip(cells, widths, strict=False))
        self.line((start + clip(cells[-1], max(9, self._columns() - len(start)))).rstrip(), bold=bold)

    def flush(self) -> None:
        """Send what is printed so far, as before a note that must come after it."""
        self._stream.flush()

    def _columns(self) -> int:
        return os.get_terminal_size(self._stream.fileno()).columns or 100


def note(text: str) -> None:
    """Tell the person something, on standard error."""
    click.echo(safe_text(text, multiline=True), err=True)
