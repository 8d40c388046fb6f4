"""The `toolhost` command."""

from toolhost._cli.root import main

__all__ = ["main"]
