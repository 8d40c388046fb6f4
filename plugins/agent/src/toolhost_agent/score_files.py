"""Scores as `eval --json` prints them, and as `eval --compare` reads them back."""

import json
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any

from pydantic import TypeAdapter

from toolhost import ConfigError, read_text
from toolhost_agent.comparison import compare, interval
from toolhost_agent.evals import Score

_VERSION = 1


def scores_as_data(scores: list[Score]) -> list[dict[str, Any]]:
    """Write the scores. Each after the first has its comparison with the first."""
    first, *others = scores
    return [_as_data(first), *({**_as_data(score), "comparison": asdict(compare(first, score))} for score in others)]


def read_scores(path: Path) -> list[Score]:
    """Read saved scores. Each is named after the file too, since two files may be of one model."""
    remedy = "save scores with: toolhost eval CASES.jsonl --json > SCORES.json"
    text = read_text(path)
    try:
        saved = json.loads(text)
        scores = TypeAdapter(list[Score]).validate_python(saved)
    except (ValueError, RecursionError):
        saved, scores = [], []
    if not scores:
        raise ConfigError(f"{path} does not hold scores; {remedy}")
    for data, score in zip(saved, scores, strict=True):
        if data.get("v", _VERSION) != _VERSION:
            raise ConfigError(f"{path} has format version {data['v']!r}, and this toolhost reads only {_VERSION}")
        if not score.cases or len(score.cases) != score.total:
            raise ConfigError(f"{path} does not list its cases, so they can't be paired; {remedy}")
    return [replace(score, model=f"{score.model} ({path})") for score in scores]


def _as_data(score: Score) -> dict[str, Any]:
    confusions = [{"expected": one, "got": other, "count": n} for (one, other), n in score.confusions.most_common()]
    return {
        "v": _VERSION,
        **asdict(score),
        "correct": score.correct,
        "accuracy": score.correct / score.total,
        "interval": interval(score.correct, score.total),
        "confusions": confusions,
        **({"conversations": _conversations(score)} if score.conversations else {}),
    }


def _conversations(score: Score) -> dict[str, Any]:
    counts = score.conversation_counts
    return {**counts, "accuracy": score.accuracy, "interval": interval(counts["correct"], score.total)}
