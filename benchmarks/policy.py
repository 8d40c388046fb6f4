"""What rules, look-ups, totals and histories add to a call: uv run python benchmarks/policy.py [COMMIT]

Contenders take turns in rounds of 100 calls, and the figures are medians.

- Ten different rules cover a tool and none fires, so all are evaluated. The figure is the CPU time of a call with them,
  less that of one without. Today's policy and the commit's each run in a process of their own. A ratio of two
  differences is unsteady, by a tenth or more.
- A rule with a look-up stands beside its two calls, made with no policy, in CPU time. The tools do nothing.
- What a total or a history adds to a call stands beside what an idempotency key adds, on SQLite. These are times by the
  clock, since a commit mostly waits for the disk. `stores.py` times the servers.
"""

import asyncio
import os
import sys
import tempfile
import time
from contextlib import ExitStack
from decimal import Decimal
from importlib.metadata import entry_points
from itertools import count
from pathlib import Path

from against_commit import ROOT, start, timer, unpack
from measure import HEADER, Row, interleaved

from toolhost import Host, tool

SCRIPT = ROOT / "benchmarks/policy.py"
CALLS, ROUNDS = 100, 40
REFUND = '{"order": "A-1001", "amount": "49.90", "quantity": 2}'
# None of these fires for that call, so all ten are evaluated.
CONDITIONS = [
    "arguments.amount > 100",
    "arguments.amount <= 0",
    "arguments.quantity > 20",
    "arguments.amount > 500 && attributes.role != 'manager'",
    "arguments.currency != 'EUR'",
    "!arguments.order.startsWith('A-')",
    "caller in ['intern', 'guest']",
    "!has(attributes.role)",
    "source == 'mcp' && arguments.amount > 50",
    "now < timestamp('2020-01-01T00:00:00Z')",
]
LOOKUP = """[[plugins.policy.rules]]
tools = ["refund{0}"]
lookups.order = {{ tool = "get_order{0}", arguments = {{ id = "arguments.order" }} }}
when = "arguments.amount > lookups.order.total"
then = "deny"
"""
TOTAL = '[[plugins.policy.limits]]\ntools = ["refund"]\nrate = "1000000/day"\ncost = "arguments.amount"'
HISTORY = '[[plugins.policy.rules]]\ntools = ["refund"]\nremember = ["get_order"]\nwhen = "{}"\nthen = "deny"'
STORED = {
    "A total, with 1,000 calls and more in it": TOTAL,
    "A history of 1,000 calls, searched for an argument": HISTORY.format(
        "!history.exists(c, c.tool == 'get_order' && c.arguments.id == arguments.order)"
    ),
    "The same, counted by their times": HISTORY.format("history.filter(c, now - c.time < duration('1h')).size() < 1"),
}


@tool
def refund(order: str, amount: Decimal, quantity: int, currency: str = "EUR") -> Decimal:
    """Pay an order back."""
    return amount * quantity


@tool(read_only=True)
def get_order(id: str) -> dict:
    """Give an order."""
    return {"id": id, "total": 120.5, "status": "paid"}


@tool
async def refund_later(order: str, amount: Decimal, quantity: int) -> Decimal:
    """Pay an order back."""
    return amount * quantity


@tool(read_only=True)
async def get_order_later(id: str) -> dict:
    """Give an order."""
    return {"id": id, "total": 120.5, "status": "paid"}


def batch(view, calls, runner=None, clock=time.process_time, keys=None):
    """Make a contender that gives the seconds of some calls, made one after the other."""

    async def later():
        for name, text in calls * CALLS:
            assert (await view.adispatch(name, text)).ok

    def timed():
        began = clock()
        if runner:
            runner.run(later())
        else:
            for name, text in calls * CALLS:
                assert view.dispatch(name, text, idempotency_key=keys and str(next(keys))).ok
        return (clock() - began) / CALLS

    return timed


def serve():
    """For each line that comes in, print what ten rules add to a call, with whichever toolhost this process has."""
    os.chdir(tempfile.mkdtemp(dir="."))
    # The other plugins are today's, and would not fit an earlier core.
    others = f"disable = {[entry.name for entry in entry_points(group='toolhost') if entry.name != 'policy']}"
    rules = [f'[[plugins.policy.rules]]\ntools = ["refund"]\nwhen = "{when}"\nthen = "deny"' for when in CONDITIONS]
    Path("ruled.toml").write_text("\n".join([others, 'require = ["policy"]', *rules]))
    Path("plain.toml").write_text(others)
    hosts = [Host.from_plugins(f"{name}.toml", tools=[refund], auto_approve=["refund"]) for name in ("ruled", "plain")]
    views = [host.scoped(caller="ann", attributes={"role": "support"}) for host in hosts]
    assert not views[0].dispatch("refund", REFUND.replace("49.90", "149.90")).ok
    with asyncio.Runner() as runner:
        for way in sys.stdin:
            ruled, plain = (
                batch(view, [("refund", REFUND)], runner if "adispatch" in way else None)() for view in views
            )
            print(ruled - plain, flush=True)


def ten_rules(commit, folder):
    """Yield a row for sync callers, and one for async ones."""
    packages = ["core/src", "plugins/policy/src"]
    earlier = unpack(commit, folder, packages)
    with start(ROOT, folder, packages, SCRIPT) as now, start(earlier, folder, packages, SCRIPT) as then:
        for way in ("dispatch", "adispatch"):
            samples = interleaved({"now": timer(now, way), "then": timer(then, way)}, ROUNDS)
            yield Row(f"What ten rules add to `{way}`", samples["now"], f"at {commit}:", samples["then"], 1)


def view_under(policy, stack):
    """Give a caller's view of a new project."""
    os.chdir(tempfile.mkdtemp(dir="."))
    Path("toolhost.toml").write_text(f'require = ["policy"]\n{policy}' if "plugins.policy" in policy else policy)
    tools = [refund, get_order, refund_later, get_order_later]
    host = stack.enter_context(Host.from_plugins("toolhost.toml", tools=tools, auto_approve=["refund*"]))
    return host.scoped(caller="ann", session="1")


def lookups(stack):
    """Yield a row for each way of calling."""
    runner = stack.enter_context(asyncio.Runner())
    plain, ruled = view_under("", stack), view_under(LOOKUP.format("") + LOOKUP.format("_later"), stack)
    for way, end, loop in (("`dispatch`", "", None), ("`adispatch`", "", runner), ("async tools", "_later", runner)):
        calls = [(f"get_order{end}", '{"id": "A-1001"}'), (f"refund{end}", REFUND)]
        samples = interleaved({"ruled": batch(ruled, calls[1:], loop), "alone": batch(plain, calls, loop)}, ROUNDS)
        yield Row(f"A rule with one look-up, {way}", samples["ruled"], "its two calls", samples["alone"], 1.5)


def stored(stack):
    """Yield what each of the stored things adds, beside what a key adds."""
    call, clock, plain = [("refund", REFUND)], time.perf_counter, view_under("", stack)
    contenders = {"plain": batch(plain, call, clock=clock), "keyed": batch(plain, call, clock=clock, keys=count())}
    for work, policy in STORED.items():
        view = view_under(policy, stack)
        for number in range(1000):  # The order that is wanted comes last.
            assert view.dispatch(*(call[0] if policy == TOTAL else ("get_order", {"id": f"A-{number + 2}"}))).ok
        contenders[work] = batch(view, call, clock=clock)
    samples = interleaved(contenders, ROUNDS // 2)
    added = {name: [a - b for a, b in zip(times, samples["plain"], strict=True)] for name, times in samples.items()}
    return [Row(f"{work}: added", added[work], "by a key", added["keyed"], 1) for work in STORED]


def main(commit="aa76094"):
    """Print the table, and exit with 1 if a row is above its target."""
    with ExitStack() as stack:
        folder = stack.enter_context(tempfile.TemporaryDirectory())
        os.chdir(folder)
        rows = [*ten_rules(commit, folder), *lookups(stack), *stored(stack)]
    print(HEADER, *rows, sep="\n")
    sys.exit(any(row.ratio > row.target for row in rows))


if __name__ == "__main__":
    serve() if sys.argv[1:] == ["--serve"] else main(*sys.argv[1:])
