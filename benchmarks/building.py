"""Building a host of many tools, now and at the first release.

A time is the CPU time in a new process, from the functions to the first call's result, in three rounds. Imports are
paid before it starts. No two signatures or docstrings are the same. An everyday tool's schema waits for its first use,
so one row also asks for all the definitions.
"""

import os
import subprocess
import sys
import tempfile
import time
from functools import partial
from pathlib import Path

from against_commit import ROOT, unpack
from measure import Row, interleaved

ROUNDS, RELEASE = 3, "3340ea8"
IMPORTS = """
from datetime import date
from typing import Annotated, Literal
from pydantic import BaseModel, Field

class Address(BaseModel):
    city: str
    code: str = Field(pattern="^[0-9]{5}$")
"""
DOCSTRING = '''
    """Find the orders of shop {n}.

    Args:
        query_{n}: Words to look for.
    """
    return {n}
'''
SIGNATURES = {
    "plain hints": "query_{n}: str, limit: int = {n}, tags: list[str] | None = None, by: Literal['a', 'b{n}'] = 'a'",
    "limits and a model": "query_{n}: str, limit: Annotated[int, Field(le={n})] = 0, to: Address | None = None",
}


def build(kind, count, goal):
    """Print the CPU seconds that it takes to make the tools and the host, and to make a call or the definitions."""
    from toolhost import Host, tool

    names = {}
    source = "".join(f"def find_{{n}}({SIGNATURES[kind]}) -> int:{DOCSTRING}".format(n=n) for n in range(count + 1))
    exec(IMPORTS + source, names)
    warm_up = Host([tool(names[f"find_{count}"], read_only=True)])  # This pays for the imports.
    warm_up.dispatch(f"find_{count}", {f"query_{count}": ""})
    warm_up.tool_definitions("anthropic")
    started = time.process_time()
    host = Host([tool(names[f"find_{n}"], read_only=True) for n in range(count)])
    if goal == "call":
        assert host.dispatch("find_7", {"query_7": "tea"}).value == 7
    else:
        assert len(host.tool_definitions("anthropic")) == count
    print(time.process_time() - started)


def timed(kind, checkout, count, goal):
    """Build a host with the core of a checkout, and give the seconds."""
    env = {**os.environ, "PYTHONPATH": str(checkout / "core/src")}
    command = [sys.executable, Path(__file__).absolute(), kind, str(count), goal]
    return float(subprocess.run(command, env=env, stdout=subprocess.PIPE, check=True).stdout)


def rows():
    """Measure each kind of signature; and, for the first, ten times the tools and all the definitions."""
    with tempfile.TemporaryDirectory() as folder:
        then = unpack(RELEASE, folder)

        def measured(kind, **builds):
            return interleaved({name: partial(timed, kind, *build) for name, build in builds.items()}, ROUNDS)

        plain, richer = SIGNATURES
        both = {"now": (ROOT, 1000, "call"), "then": (then, 1000, "call")}
        times = measured(plain, **both, more=(ROOT, 10_000, "call"))
        yield Row(f"1,000 tools with {plain}", times["now"], f"at {RELEASE}:", times["then"], 0.3)
        yield Row(f"10,000 tools with {plain}", times["more"], "1,000:", times["now"], 12)
        times = measured(richer, **both)
        yield Row(f"1,000 tools with {richer}", times["now"], f"at {RELEASE}:", times["then"], 0.3)
        times = measured(plain, now=(ROOT, 1000, "definitions"), then=(then, 1000, "definitions"))
        yield Row(f"1,000 tools with {plain}, and their definitions", times["now"], f"at {RELEASE}:", times["then"])


if __name__ == "__main__":
    build(sys.argv[1], int(sys.argv[2]), sys.argv[3])
