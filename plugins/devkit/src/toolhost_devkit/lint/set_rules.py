"""Rules about tools that a model is offered together. Each yields the tools involved, a message and a fix."""

from collections import Counter
from collections.abc import Callable, Iterator
from itertools import combinations

from toolhost_devkit.lint.language import stems
from toolhost_devkit.lint.tool_rules import Subject
from toolhost_providers.limits import MAX_TOOLS

Faults = Iterator[tuple[list[str], str, str]]
_MAX_CHARACTERS = 20_000
_MAX_LOOKALIKES = 5  # A thousand generated tools could otherwise make half a million findings.


def _similar_tools(subjects: list[Subject]) -> Faults:
    profiles = [(subject.tool, stems(subject.tool.name), stems(subject.tool.description)) for subject in subjects]
    found: Counter[str] = Counter()
    for (one, one_name, one_text), (other, other_name, other_text) in combinations(profiles, 2):
        if found[one.name] == _MAX_LOOKALIKES:
            continue
        if one.name in other.description or other.name in one.description:
            continue  # One of them says when to use the other.
        # Words that only one name has tell them apart, if that tool's description bears them out.
        apart = (one_name - other_name) & (one_text - other_text), (other_name - one_name) & (other_text - one_text)
        text = _overlap(one_text, other_text)
        if not all(apart) and (text >= 0.8 or (text >= 0.5 and _overlap(one_name, other_name) >= 0.65)):
            found[one.name] += 1
            message = f"It reads almost the same as {other.name}."
            yield [one.name, other.name], message, "Merge them, or say in each when to use the other, by name."


def _overlap(one: set[str], other: set[str]) -> float:
    return len(one & other) / len(one | other) if one and other else 0.0


def _large_set(subjects: list[Subject]) -> Faults:
    fix = "Offer fewer at once with `allow`, or shorten the largest."
    if (size := sum(subject.size for subject in subjects)) > _MAX_CHARACTERS:
        yield ["*"], f"The definitions are {size} characters in all, over {_MAX_CHARACTERS}.", fix
    for provider, limit in MAX_TOOLS.items():
        if len(subjects) > limit:
            yield ["*"], f"There are {len(subjects)} tools, and {provider} takes {limit}.", fix


SET_RULES: dict[str, Callable[[list[Subject]], Faults]] = {"similar-tools": _similar_tools, "large-set": _large_set}
