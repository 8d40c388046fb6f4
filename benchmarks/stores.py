"""Stored work on PostgreSQL and Redis, beside SQLite: source .ci/servers; uv run python benchmarks/stores.py

It takes the servers of TOOLHOST_TEST_POSTGRES and TOOLHOST_TEST_REDIS, and leaves its rows in them. Contenders take
turns for 20 rounds of 100 calls, and the figures are medians by the clock. The servers of `.ci/servers` are on this
machine and sync nothing to the disk, so a real one adds its network and its disk to each commit.
"""

import os
import tempfile
import time
from contextlib import ExitStack
from itertools import count

from measure import HEADER, Row, interleaved
from policy import REFUND, STORED, TOTAL, batch, view_under

ROUNDS = 20
CALL = [("refund", REFUND)]
POSTGRES = '\n[plugins.store]\nurl = "${TOOLHOST_TEST_POSTGRES}"'
REDIS = '\n[plugins.policy]\nstore = "${TOOLHOST_TEST_REDIS}"'
HISTORY = STORED["A history of 1,000 calls, searched for an argument"]


def contender(policy, stack, keys=None):
    """Time a write in a new project, by a new caller whose order is the last of 1,000 that were looked up."""
    view = view_under(policy, stack).scoped(caller=os.urandom(8).hex())
    for number in range(1000):
        assert view.dispatch("get_order", {"id": f"A-{number + 2}"}).ok
    return batch(view, CALL, clock=time.perf_counter, keys=keys)


def main():
    """Print the table."""
    print(HEADER)
    with ExitStack() as stack:
        os.chdir(stack.enter_context(tempfile.TemporaryDirectory()))
        for work, policy, server, keys in (
            ("A keyed write on PostgreSQL", "", POSTGRES, count()),
            ("A write under a total on PostgreSQL", TOTAL, POSTGRES, None),
            ("A write under a total on Redis", TOTAL, REDIS, None),
            ("A write under a history of 1,000 calls on PostgreSQL", HISTORY, POSTGRES, None),
        ):
            stores = {"server": contender(policy + server, stack, keys), "sqlite": contender(policy, stack, keys)}
            samples = interleaved(stores, ROUNDS)
            print(Row(work, samples["server"], "on SQLite:", samples["sqlite"]), flush=True)


if __name__ == "__main__":
    main()
