"""What a source leaves open. Any question stops an import, and each answer is priced by importing with it."""

import shlex
from collections.abc import Callable, Sequence
from decimal import Decimal
from typing import NamedTuple

from toolhost import safe_text
from toolhost_shop_analytics.importing.recipe import Options

_MAX_ASKED = 3  # each choice reads the source again


class Question(NamedTuple):
    """A doubt, and its choices: what each one means, and the options that say so."""

    doubt: str
    choices: dict[str, Options]


def quoted(text: str) -> str:
    """Spell text for a shell. A character that is not safe to print goes as an escape, which bash and zsh read."""
    if safe_text(text) == text:
        return shlex.quote(text)
    escaped = safe_text(text.replace("\\", "\\\\").replace("'", "\\'"))
    return f"$'{escaped}'"


def as_typed(options: Options) -> str:
    """Spell options for a shell."""
    return " ".join(f"--{name} {quoted(value)}" for name, value in options)


def word(questions: Sequence[Question], revenue_with: Callable[[Options], Decimal | None]) -> list[str]:
    """Give the lines that ask the first few questions. A choice that imports nothing is not offered beside others."""
    lines = []
    for doubt, choices in questions[:_MAX_ASKED]:
        lines.append(f"{doubt} Add one of these:" if choices else doubt)
        revenues = {meaning: revenue_with(options) for meaning, options in choices.items()}
        working = {meaning: revenue for meaning, revenue in revenues.items() if revenue is not None}
        for meaning, revenue in (working or revenues).items():
            lines.append(f"  {meaning}" + ("" if revenue is None else f", for a revenue of {revenue:.2f}") + ":")
            lines.append(f"    {as_typed(choices[meaning])}")
    if len(questions) > 1:
        lines.append(f"There are {len(questions)} questions, and each revenue answers only its own.")
    return list(map(safe_text, lines))
