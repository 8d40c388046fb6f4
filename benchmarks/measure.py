"""Taking turns, medians and ratios.

A machine's speed drifts within minutes, so contenders take turns in short rounds. A time is the median of the rounds,
and a ratio is the median of the rounds' own ratios; below 1, toolhost is quicker. Ratios move by about a tenth from run
to run, and by more on a busy machine.
"""

import statistics
import sys
import time
from dataclasses import dataclass

HEADER = "| Work | toolhost | Beside | Ratio |\n|---|---|---|---|"


def interleaved(contenders, rounds):
    """Call each contender once a round, in a rotating order, after a round of warm-up. Each returns its seconds."""
    names = list(contenders)
    samples = {name: [] for name in names}
    for number in range(rounds + 1):
        turn = number % len(names)
        for name in names[turn:] + names[:turn]:
            samples[name].append(contenders[name]())
    return {name: seconds[1:] for name, seconds in samples.items()}


def cpu_of(pid):
    """Give the CPU seconds that another process has used, on all its threads."""
    return time.clock_gettime((~pid << 3) | 2)  # Linux's id for a process's CPU clock


@dataclass
class Row:
    """One comparison. `ours` and `theirs` have a sample for each round. `target` is the highest ratio wanted.

    A `peer` that ends in a colon is toolhost itself, at another size or commit.
    """

    work: str
    ours: list[float]
    peer: str
    theirs: list[float]
    target: float | None = None

    @property
    def ratio(self):
        """The median of each round's ratio, which a machine's changing speed disturbs least."""
        return statistics.median(a / b for a, b in zip(self.ours, self.theirs, strict=True))

    def __str__(self):
        return f"| {self.work} | {_time(self.ours)} | {self.peer} {_time(self.theirs)} | {self.ratio:.2f} |"


def tell_misses(rows):
    """Name on stderr each row that is above its target."""
    for row in rows:
        if row.target and row.ratio > row.target:
            print(f"Above its target of {row.target:g}: {row}", file=sys.stderr)


def _time(samples):
    seconds = statistics.median(samples)
    return f"{seconds * 1e6:,.0f} µs" if seconds < 0.01 else f"{seconds * 1e3:,.0f} ms"
