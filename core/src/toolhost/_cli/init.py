"""`init`: the two files that a project starts with."""

import os
from pathlib import Path

import click

from toolhost._base.errors import ConfigError
from toolhost._cli.context import CommandContext
from toolhost._config.finding import Search

_CONFIGURATION = """\
# toolhost's settings for this project. Uncomment what you need, and check it with `toolhost doctor`.

# The tools that may be listed and run. Without this key, all of them may.
# allow = ["get_*", "refund_order"]

# A tool that is not read-only waits for a person's approval, unless it is listed here.
# auto_approve = ["refund_order"]

# The seconds that a call may take, and where each call is recorded.
# timeout = 30
# log = "tool_calls.log"

# No call runs while one of these plugins is missing or broken. `toolhost plugins available` lists ours.
# require = ["approvals"]

# Keep calls in a stored queue until someone decides, in place of asking on the terminal.
# approver = "approvals"
"""
_IGNORED = ("tool_calls.log*", "toolhost.db*", ".toolhost/")


@click.command()
@click.pass_obj
def init(context: CommandContext) -> None:
    """Write a toolhost.toml to start from, and keep the log and the store out of git. Nothing is overwritten."""
    out, search = context._output, Search.here(context.config)
    # A file further up is kept too, since a new one here would switch off its rules.
    file = search.file_to_edit()
    ignore = file.with_name(".gitignore")
    try:
        if os.path.lexists(file):
            out.line(f"Kept {file}, which already applies here.")
        else:
            with file.open("x", encoding="utf-8") as stream:
                stream.write(_CONFIGURATION)
            out.line(f"Wrote {file}.")
        added = _ignore(ignore)
    except OSError as error:
        raise ConfigError(f"can't write {error.filename or file.parent}: {error.strerror}") from None
    out.line(f"Added {', '.join(added)} to {ignore}." if added else f"Kept {ignore}, which lacks nothing.")


def _ignore(file: Path) -> list[str]:
    """Append the patterns that the file lacks, and give them. It is read as bytes, since git knows no encoding."""
    old = file.read_bytes() if file.exists() else b""
    present = {line.rstrip() for line in old.split(b"\n")}
    missing = [pattern for pattern in _IGNORED if pattern.encode() not in present]
    if missing:
        newline = "\r\n" if b"\r\n" in old else "\n"
        lines = ["# toolhost's log and store hold calls' arguments and results.", *missing, ""]
        gap = newline * (1 if old.endswith(b"\n") else 2) if old else ""
        with file.open("ab") as stream:
            stream.write((gap + newline.join(lines)).encode())
    return missing
