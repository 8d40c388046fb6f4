"""200,000 mixed calls from 32 threads and 32 tasks: uv run python benchmarks/soak.py [CALLS]. Linux only."""

import asyncio
import json
import os
import sys
import tempfile
import threading
import time
from collections import Counter
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

from toolhost import Host, ToolError, tool

WORKERS, STAGES = 32, 5


@tool(read_only=True)
def add(a: int, b: int) -> int:
    """Succeed."""
    return a + b


@tool
async def change(fail: bool = False) -> None:
    """Change something, or fail in the proper way."""
    if fail:
        raise ToolError("no")


@tool(read_only=True)
def crash(password: str) -> None:
    """Raise."""
    raise RuntimeError(password)


@tool(read_only=True, timeout=0.02)
def slow() -> None:
    """Outlast the deadline on a thread."""
    time.sleep(0.1)


@tool(read_only=True, timeout=0.02)
async def slow_async() -> None:
    """Outlast the deadline in a task."""
    await asyncio.sleep(60)


MIX = [
    *[("add", '{"a": 1, "b": 2}')] * 10,
    *[("add", '{"a": "1", "b": 2}'), ("add", '{"a": "x"}'), ("add", "{"), ("ad", "{}")],
    *[("change", "{}"), ("change", '{"fail": true}'), ("crash", '{"password": "hunter2"}'), ("crash", "{}")],
    *[("slow", "{}"), ("slow_async", "{}")],
]


async def stage(host, each):
    """Make `each` calls from every thread and every task, and count how they end."""

    def from_thread(start):
        return Counter(status(host.dispatch(*MIX[n % len(MIX)])) for n in range(start, start + each))

    async def from_task(start):
        return Counter([status(await host.adispatch(*MIX[n % len(MIX)])) for n in range(start, start + each)])

    with ThreadPoolExecutor(WORKERS) as pool:
        threads = [asyncio.wrap_future(pool.submit(from_thread, start)) for start in range(WORKERS)]
        return sum(await asyncio.gather(*threads, *map(from_task, range(WORKERS))), Counter())


def status(result):
    """Name a result's status."""
    return result.error.code if result.error else "ok"


def main(calls=200_000):
    """Print the process's size after each fifth, then compare the results with the log."""
    returned = Counter()
    print("| Calls | Memory | Threads | Open files |\n|---|---|---|---|")
    with tempfile.TemporaryDirectory() as folder:
        with Host([add, change, crash, slow, slow_async], log=Path(folder, "log"), auto_approve=["change"]) as host:
            for _ in range(STAGES):
                returned += asyncio.run(stage(host, int(calls) // (STAGES * 2 * WORKERS)))
                time.sleep(0.5)
                megabytes = int(Path("/proc/self/statm").read_text().split()[1]) * os.sysconf("SC_PAGESIZE") / 2**20
                files = len(os.listdir("/proc/self/fd"))
                print(
                    f"| {returned.total():,} | {megabytes:.1f} MB | {threading.active_count()} | {files} |", flush=True
                )
        with host.log_path.open() as lines:
            logged = Counter(line["status"] for line in map(json.loads, lines) if line["event"] == "tool_call")
    print(f"\n{returned.total():,} calls, {logged.total():,} audit lines: {dict(logged.most_common())}")
    assert logged == returned


if __name__ == "__main__":
    main(*sys.argv[1:])
