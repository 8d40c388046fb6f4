"""Keeping a command's standard streams from the plugins and tools that it runs."""

import os
import sys
from collections.abc import Iterator
from contextlib import ExitStack, contextmanager, redirect_stdout, suppress


def divert_stdout() -> int | None:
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
        if (saved := divert_stdout()) is not None:
            stack.callback(_restore, saved, 1)
            stack.callback(sys.stdout.flush)
        with suppress(OSError), open(os.devnull, "rb") as nothing:
            stack.callback(_restore, os.dup(0), 0)
            os.dup2(nothing.fileno(), 0)
        with redirect_stdout(sys.stderr):
            yield


def confirm(question: str) -> bool:
    """Ask on standard error. Anything but a yes, such as the end of the input, is a no."""
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    return sys.stdin.readline().strip().lower() in ("y", "yes")


def _restore(saved: int, descriptor: int) -> None:
    os.dup2(saved, descriptor)
    os.close(saved)
