"""Scores, as `eval` prints them for people."""

from collections.abc import Iterator

from toolhost_agent.comparison import compare, interval
from toolhost_agent.evals import NO_TOOL, Score
from toolhost_agent.masking import call_text


def report(scores: list[Score]) -> Iterator[str]:
    """Give the lines: each miss, the scores side by side, and how each later one compares with the first."""
    for score in scores:
        for miss in score.misses:
            yield f"{score.model}: {miss.question}"
            yield f"  expected  {NO_TOOL if miss.expected[0] == NO_TOOL else call_text(*miss.expected)}"
            yield f"  got       {'; '.join(call_text(*call) for call in miss.got) or NO_TOOL} ({miss.reason})"
            yield ""
    width = max(len("MODEL"), *(len(score.model) for score in scores))
    yield f"{'MODEL':{width}}  ACCURACY  CORRECT  95% INTERVAL  CONFUSED (expected -> got)"
    for score in scores:
        confused = ", ".join(f"{one} -> {other} x{n}" for (one, other), n in score.confusions.most_common()) or "none"
        yield f"{score.model:{width}}  {_share(score.correct, score.total)}  {confused}"
    if any(score.conversations for score in scores):
        yield from _conversations_report([score for score in scores if score.conversations], width)
    for score in scores[1:]:
        yield from _comparison_report(scores[0], score)


def _conversations_report(scores: list[Score], width: int) -> Iterator[str]:
    yield ""
    yield "That was the first reply. Whole conversations:"
    for score in scores:
        for case in score.cases:
            if (found := case.conversation) and not found.correct:
                ending = "an answer" if found.error is None else f"no answer ({found.error})"
                yield f"{score.model}: {case.question}"
                yield f"  {'the right call' if found.right_call else 'not the right call'}, and {ending}"
                yield f"  calls     {'; '.join(call_text(*call) for call in found.calls) or NO_TOOL}"
                yield ""
    yield f"{'MODEL':{width}}  ACCURACY  CORRECT  95% INTERVAL  RIGHT CALL  ANSWERED"
    for score in scores:
        right_calls, answered, correct = score.conversation_counts.values()
        yield f"{score.model:{width}}  {_share(correct, score.total)}  {right_calls:<10}  {answered}"


def _share(correct: int, total: int) -> str:
    count = f"{correct}/{total}"
    likely = "{:.0%} to {:.0%}".format(*interval(correct, total))
    return f"{correct / total:<8.1%}  {count:7}  {likely:12}"


def _comparison_report(first: Score, other: Score) -> Iterator[str]:
    found = compare(first, other)
    left_out = f", leaving out {found.left_out} that only one has" if found.left_out else ""
    yield ""
    yield f"{other.model} against {first.model}, on {found.shared} case(s){left_out}:"
    yield from (f"  gained  {question}" for question in found.gained)
    yield from (f"  lost    {question}" for question in found.lost)
    counts = f"{len(found.gained)} gained, {len(found.lost)} lost"
    if found.noise:
        yield f"{counts}: this may well be noise (p = {found.p_value:.2g})"
    else:
        verdict = "better" if len(found.gained) > len(found.lost) else "worse"
        yield f"{counts}: {other.model} is {verdict}, by more than chance explains (p = {found.p_value:.2g})"
