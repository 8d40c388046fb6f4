"""A call's cost now and at another commit: uv run python benchmarks/against_commit.py [COMMIT]

Two processes, one on each version of the core, take turns at 30 rounds of 300 calls, and report the CPU time of all
their threads. A row has no plugin but the hooks or the wrapper that it names, which do next to nothing. A wrapper is
async, so with a plain tool or a sync caller the call also changes hands between a thread and an event loop.
"""

import asyncio
import json
import os
import subprocess
import sys
import tempfile
import time
from pathlib import Path

from measure import HEADER, Row, interleaved, tell_misses

ROOT = Path(__file__).absolute().parent.parent
CALLS, ROUNDS = 300, 30
RELEASE, PLAIN_TARGET, PLUGIN_TARGET = "aa76094", 0.85, 0.55
SENTENCE = "Please send the green tea to the shop by Friday, and call ahead. "
TEXTS = {
    "numbers": {"a": 2, "b": 3},
    "words": {"a": 2, "b": 3, "order": "DEMO-1001", "note": SENTENCE},
    "prose": {"a": 2, "b": 3, "order": "DEMO-1001", "note": SENTENCE * 150},
}
WORK = {
    "`dispatch`, plain tool": "dispatch add numbers none",
    "`dispatch`, plain tool, arguments as a dict": "dispatch add dict none",
    "`adispatch`, plain tool": "adispatch add numbers none",
    "`adispatch`, async tool": "adispatch add_later numbers none",
    "`dispatch`, auto-approved write": "dispatch write numbers none",
    "`dispatch`, with a sentence": "dispatch annotate words none",
    "`dispatch`, with 10 KB of prose": "dispatch annotate prose none",
    "`dispatch`, `def` hooks before and after": "dispatch add numbers hooks",
    "The same, where the plugin also has `configure`": "dispatch add numbers configured",
    "The same, where the hook reads the arguments": "dispatch add numbers reader",
    "`adispatch`, `def` hooks before and after": "adispatch add numbers hooks",
    "`adispatch`, async tool, async hooks before and after": "adispatch add_later numbers async_hooks",
    "`adispatch`, async tool, one wrapper": "adispatch add_later numbers wrapper",
    "`adispatch`, plain tool, one wrapper": "adispatch add numbers wrapper",
    "`dispatch`, async tool, one wrapper": "dispatch add_later numbers wrapper",
    "`dispatch`, plain tool, one wrapper": "dispatch add numbers wrapper",
}


def annotate(a: int, b: int, order: str, note: str) -> int:
    """Add two numbers, whatever the text says."""
    return a + b


def add(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


async def add_later(a: int, b: int) -> int:
    """Add two numbers."""
    return a + b


def make_plugins():
    """Make each row's plugin, with whichever toolhost this process has."""
    from toolhost import hookimpl

    class Hooks:
        @hookimpl
        def toolhost_before_call(self, call):
            return None if call.tool == "add" else "refused"

        @hookimpl
        def toolhost_after_call(self, call, result):
            assert result.ok

    class Configured(Hooks):
        @hookimpl
        def toolhost_configure(self):
            return None

    class Reader(Configured):
        @hookimpl
        def toolhost_before_call(self, call):
            return None if call.arguments["a"] < 100 else "too much"

    class AsyncHooks:
        @hookimpl
        async def toolhost_before_call(self, call):
            return None if call.tool == "add_later" else "refused"

        @hookimpl
        async def toolhost_after_call(self, call, result):
            assert result.ok

    class Wrapper:
        @hookimpl
        async def toolhost_wrap_call(self, proceed):
            return await proceed()

    kinds = {"hooks": Hooks, "configured": Configured, "reader": Reader, "async_hooks": AsyncHooks, "wrapper": Wrapper}
    return {"none": [], **{name: [kind()] for name, kind in kinds.items()}}


def serve():
    """Time a batch for each line that comes in, and print the CPU seconds of one call."""
    from toolhost import Host, tool

    tools = [*(tool(func, read_only=True) for func in (add, add_later, annotate)), tool(add, name="write")]
    hosts = {
        kind: Host(tools, auto_approve=["write"], log=f"{os.getpid()}.log", plugins=plugins)
        for kind, plugins in make_plugins().items()
    }

    async def batch(host, name, text):
        for _ in range(CALLS):
            assert (await host.adispatch(name, text)).value == 5

    with asyncio.Runner() as runner:
        for way, name, arguments, kind in map(str.split, sys.stdin):
            host, text = hosts[kind], TEXTS["numbers"] if arguments == "dict" else json.dumps(TEXTS[arguments])
            started = time.process_time()
            if way == "adispatch":
                runner.run(batch(host, name, text))
            else:
                for _ in range(CALLS):
                    assert host.dispatch(name, text).value == 5
            print((time.process_time() - started) / CALLS, flush=True)


def main(commit=RELEASE):
    """Print a row for each kind of call. The targets are set against the last release."""
    rows = []
    with (
        tempfile.TemporaryDirectory() as folder,
        start(ROOT, folder) as now,
        start(unpack(commit, folder), folder) as then,
    ):
        print(HEADER)
        for work, line in WORK.items():
            samples = interleaved({"now": timer(now, line), "then": timer(then, line)}, ROUNDS)
            target = PLAIN_TARGET if line.endswith("none") else PLUGIN_TARGET
            rows.append(Row(work, samples["now"], f"at {commit}:", samples["then"], target))
            print(rows[-1], flush=True)
    if commit == RELEASE:
        tell_misses(rows)


def unpack(commit, folder, packages=("core/src",)):
    """Put a commit's packages into a folder, and give its path."""
    archive = subprocess.run(["git", "archive", commit, *packages], cwd=ROOT, capture_output=True, check=True)
    subprocess.run(["tar", "-x", "-C", folder], input=archive.stdout, check=True)
    return Path(folder)


def start(checkout, folder, packages=("core/src",), script=ROOT / "benchmarks/against_commit.py"):
    """Start a process that imports some packages from a checkout."""
    env = {**os.environ, "PYTHONPATH": os.pathsep.join(str(checkout / package) for package in packages)}
    command = [sys.executable, script, "--serve"]
    return subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True, env=env, cwd=folder)


def timer(process, line):
    """Make a function that has the process time one batch."""

    def timed():
        print(line, file=process.stdin, flush=True)
        return float(process.stdout.readline())

    return timed


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
