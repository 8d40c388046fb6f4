"""How much a score means, and whether two differ by more than chance."""

import math
from collections import defaultdict, deque
from dataclasses import dataclass
from statistics import NormalDist

from toolhost_agent.evals import Outcome, Score

_SIGNIFICANCE = 0.05


@dataclass
class Comparison:
    """A score against another, on the `shared` cases. `gained` and `lost` are the questions on which they differ."""

    against: str
    shared: int
    left_out: int
    gained: list[str]
    lost: list[str]
    p_value: float
    noise: bool


def interval(correct: int, total: int) -> tuple[float, float]:
    """Give Wilson's 95% interval, which holds for few cases and for a perfect score too."""
    z = NormalDist().inv_cdf(1 - _SIGNIFICANCE / 2)
    middle = (correct + z**2 / 2) / (total + z**2)
    half = z * math.sqrt(correct * (total - correct) / total + z**2 / 4) / (total + z**2)
    return 0.0 if correct == 0 else middle - half, 1.0 if correct == total else middle + half


def compare(first: Score, other: Score) -> Comparison:
    """Pair the cases, in whatever order they were asked, and apply McNemar's exact test.

    Conversations are compared if both scores have them, and otherwise first replies.
    """
    is_run = bool(first.conversations and other.conversations)

    def is_right(case: Outcome) -> bool:
        return case.conversation.correct if is_run and case.conversation else case.correct

    earlier: defaultdict[str, deque[bool]] = defaultdict(deque)
    for case in first.cases:
        earlier[case.id].append(is_right(case))
    pairs = [(earlier[case.id].popleft(), case) for case in other.cases if earlier[case.id]]
    gained = [case.question for was_correct, case in pairs if is_right(case) and not was_correct]
    lost = [case.question for was_correct, case in pairs if was_correct and not is_right(case)]
    p_value = _chance_of_split(len(gained), len(lost))
    left_out = len(first.cases) + len(other.cases) - 2 * len(pairs)
    return Comparison(first.model, len(pairs), left_out, gained, lost, p_value, p_value >= _SIGNIFICANCE)


def _chance_of_split(heads: int, tails: int) -> float:
    """Give the chance that a fair coin's tosses fall at least this unevenly, either way."""
    tosses, ways, as_uneven = heads + tails, 1, 0
    for fewer in range(min(heads, tails) + 1):
        as_uneven += ways
        ways = ways * (tosses - fewer) // (fewer + 1)
    return min(1.0, 2 * as_uneven / (1 << tosses))
