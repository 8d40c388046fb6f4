"""Whole processes: the command line with all plugins installed, beside `llm tools list`.

A time is a process's user and system CPU time, from its start to its exit, in eleven rounds. Our bytecode is compiled
first, as an installer would have done.
"""

import compileall
import importlib.util
import os
import subprocess
import sys
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from measure import Row, interleaved

ROUNDS = 11


def timed(expected, program, *arguments):
    """Run a command of this environment, and give its CPU seconds."""
    command = [Path(sys.executable).with_name(program), *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True) as process:
        assert expected in process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def compile_packages():
    """Write our packages' bytecode, as an installer would. It matters where PYTHONDONTWRITEBYTECODE is set."""
    for package in ["toolhost", *(entry.module for entry in entry_points(group="toolhost"))]:
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=1)


def rows():
    """Measure `list` and `call`."""
    compile_packages()
    times = interleaved(
        {
            "list": partial(timed, "get_sales", "toolhost", "list"),
            "call": partial(timed, "2490", "toolhost", "call", "lookup_order", "order_id=DEMO-1001"),
            "llm": partial(timed, "llm_time", "llm", "tools", "list"),
        },
        ROUNDS,
    )
    yield Row("`toolhost list`", times["list"], "`llm tools list`", times["llm"], 0.2)
    yield Row("`toolhost call lookup_order`", times["call"], "`llm tools list`", times["llm"], 0.28)
