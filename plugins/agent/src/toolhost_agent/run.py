"""The record of one question."""

from dataclasses import dataclass, field
from typing import Any


@dataclass
class Run:
    """One question, and what came of it. `messages` is the whole conversation, in the model's format.

    `tickets` are those of the calls that the run is waiting for. `retries` has the `step` and the `cause` of each reply
    that led nowhere.
    """

    id: str
    model: str
    answer: str | None = None
    steps: int = 0
    input_tokens: int = 0
    output_tokens: int = 0
    calls: list[dict[str, Any]] = field(default_factory=list)
    withheld: list[str] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)
    messages: list[dict[str, Any]] = field(default_factory=list)
    tickets: list[str] = field(default_factory=list)
    retries: list[dict[str, Any]] = field(default_factory=list)
