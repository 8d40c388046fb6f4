"""Whole processes: the command line with all plugins installed, beside `llm tools list`.

A time is a process's user and system CPU time, from its start to its exit, in eleven rounds. Our bytecode is compiled
first, as an installer would have done.
"""

import compileall
import importlib.util
import json
import os
import subprocess
import sys
from functools import partial
from importlib.metadata import entry_points
from pathlib import Path

from measure import Row, interleaved

ROUNDS, ITEMS = 11, 10_000
SERVERS = Path(__file__).absolute().with_name("servers.py")


def timed(expected, program, *arguments, env=None):
    """Run a command of this environment, and give its CPU seconds."""
    command = [Path(sys.executable).with_name(program), *arguments]
    with subprocess.Popen(command, stdin=subprocess.DEVNULL, stdout=subprocess.PIPE, text=True, env=env) as process:
        assert expected in process.stdout.read()
        usage = os.wait4(process.pid, 0)[2]
    return usage.ru_utime + usage.ru_stime


def compile_packages():
    """Write our packages' bytecode, as an installer would. It matters where PYTHONDONTWRITEBYTECODE is set."""
    for package in ["toolhost", *(entry.module for entry in entry_points(group="toolhost"))]:
        compileall.compile_dir(Path(importlib.util.find_spec(package).origin).parent, quiet=1)


def restock(count):
    """Make a contender that sends so many records in a file, and gets four times as many."""
    file = Path(f"items-{count}.json")
    file.write_text(json.dumps({"items": [{"name": f"item {n}", "count": n, "price": 1.5} for n in range(count)]}))
    env = os.environ | {"BENCH_TOOLS": "1", "BENCH_LARGE": "1"}
    return partial(timed, "item 0", "toolhost", "--load", SERVERS, "call", "restock", "--args", f"@{file}", env=env)


def rows():
    """Measure `list`, and a small `call` and a large one."""
    compile_packages()
    times = interleaved(
        {
            "list": partial(timed, "get_sales", "toolhost", "list"),
            "call": partial(timed, "2490", "toolhost", "call", "lookup_order", "order_id=DEMO-1001"),
            "llm": partial(timed, "llm_time", "llm", "tools", "list"),
            "one": restock(1),
            "many": restock(ITEMS),
        },
        ROUNDS,
    )
    yield Row("`toolhost list`", times["list"], "`llm tools list`", times["llm"], 0.2)
    yield Row("`toolhost call lookup_order`", times["call"], "`llm tools list`", times["llm"], 0.28)
    yield Row(
        f"`toolhost call`, {ITEMS:,} records in and four times as many out", times["many"], "with one:", times["one"]
    )
