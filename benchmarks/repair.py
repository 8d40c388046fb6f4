"""A megabyte of arguments in which every row needs repair, beside the same rows sent rightly.

A time is the CPU time of one `dispatch`, in five rounds. Run this section alone: with the peers imported, the garbage
collector's passes hide the difference.
"""

import json
import time
from functools import partial
from typing import Literal

from measure import Row, interleaved
from pydantic import BaseModel

from toolhost import Host, tool

ROUNDS, LINES = 5, 17_000


class Line(BaseModel):
    """One line of an order."""

    sku: str
    quantity: int
    size: Literal["small", "large"]


def count_items(lines: list[Line]) -> int:
    """Add up the quantities."""
    return sum(line.quantity for line in lines)


def timed(host, text):
    """Give the seconds for one call."""
    started = time.process_time()
    assert host.dispatch("count_items", text).value == 3 * LINES
    return time.process_time() - started


def rows():
    """Measure rows with a number as a string, and a choice in the wrong case."""
    host, timers = Host([tool(count_items, read_only=True)]), {}
    for name, fields in {
        "wrong": {"quantity": "3", "size": "Small"},
        "right": {"quantity": 3, "size": "small"},
    }.items():
        text = json.dumps({"lines": [{"sku": f"TEA-{n:05}", **fields} for n in range(LINES)]})
        timers[name] = partial(timed, host, text)
    times = interleaved(timers, ROUNDS)
    yield Row(
        f"1 MB of arguments, with two repairs in each of {LINES:,} rows", times["wrong"], "valid:", times["right"]
    )
