"""What each row is: by the owner's rules, such as `--skip Type=Fee`, and else by the words that are known."""

import re
from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, get_args

from toolhost import ConfigError
from toolhost_shop_analytics.importing.recipe import Choices, Options, Recipe, column_key
from toolhost_shop_analytics.statuses import RETURNED, SETTLED, Meaning, Statuses, plain, sounds_like

ANY = "*"  # as a rule's value, it stands for every cell that is not empty
_OPTIONS: dict[Meaning, str] = {"sale": "sales", "returned": "returned", "refund": "refunds", "skip": "skip"}
_PRECEDENCE = get_args(Meaning)
_MAX_ASKED = 60


class Verdict(NamedTuple):
    """What a row is, and the cell that says so. `status` is what a copy calls it."""

    meaning: Meaning
    column: str = ""
    value: str = ""
    status: str = ""
    is_ruled: bool = False


class Rules:
    """Judges rows, and remembers the cells that leave a row in doubt. `columns` are those that rules name."""

    def __init__(self, recipe: Recipe, statuses: Statuses) -> None:
        self._statuses = statuses
        self._ruled: dict[tuple[str, str], Meaning] = {}
        self._only: defaultdict[str, set[str]] = defaultdict(set)
        self._doubts: defaultdict[tuple[str, str, Meaning], Decimal] = defaultdict(Decimal)
        self._judge_cell = lru_cache(maxsize=1024)(self._judge_cell_afresh)
        rules = recipe.only + recipe.skip + recipe.sales + recipe.refunds + recipe.returned
        self.columns = sorted({column for column, _ in map(_pair, rules)})
        for column, value in map(_pair, recipe.only):
            self._only[column_key(column)].add(plain(value))
        for meaning, option in _OPTIONS.items():
            for column, value in map(_pair, getattr(recipe, option)):
                if self._ruled.setdefault((column_key(column), plain(value)), meaning) != meaning:
                    raise ConfigError(f"two options say what {column}={value} means; keep one")

    def judge(self, statuses: Iterable[tuple[str, str]], others: Iterable[tuple[str, str]] = ()) -> Verdict:
        """Judge a row by its cells, each a column and a value. The one that least makes it a sale decides."""
        verdicts = [self._judge_cell(*cell, True) for cell in statuses]
        verdicts += [self._judge_cell(*cell, False) for cell in others]
        return min(verdicts or [Verdict("sale")], key=lambda verdict: _PRECEDENCE.index(verdict.meaning))

    def doubt(self, column: str, value: str, amount: Decimal | None, guess: Meaning | None = None) -> None:
        """Stop the import for a row, unless a rule says what this cell of it means. `guess` is by its words."""
        doubt = column, value, guess or sounds_like(value)
        has_room = doubt in self._doubts or len(self._doubts) < _MAX_ASKED  # the next run asks about the rest
        if has_room and not self._judge_cell(column, value, True).is_ruled:
            self._doubts[doubt] += amount or 0

    def questions(self) -> dict[str, Choices]:
        """Ask about the rows in doubt."""
        choices = {
            "Leave them out": [("skip", f"{column}={value}") for column, value, _ in self._doubts],
            "Count them as they stand": [("sales", f"{column}={value}") for column, value, _ in self._doubts],
        }
        for returns, meaning in ("returned", "is a sale that came to 0"), ("refunds", "undoes a sale on another row"):
            if (options := self._by_words(returns)) not in choices.values():
                choices["Go by their words" + (f"; a return {meaning}" if returns in dict(options) else "")] = options
        listed = ", ".join(f'{column} "{value[:60]}" ({net:.2f})' for (column, value, _), net in self._doubts.items())
        own = "Each may have its own --sales, --skip or --returned, and in a flat sheet --refunds or --ignore."
        return {f"It is not known how these rows count: {listed}. {own}": choices} if listed else {}

    def _by_words(self, returns: str) -> Options:
        options = []
        for (column, value, guess), amount in self._doubts.items():
            if amount < 0:
                option = "refunds" if guess == "returned" else "skip"
            else:
                option = returns if guess == "returned" else _OPTIONS[guess]
            options.append((option, f"{column}={value}"))
        return options

    def _judge_cell_afresh(self, column: str, value: str, is_status: bool) -> Verdict:
        key, spellings = column_key(column), list(map(plain, spellings_of(value)))
        known = self._statuses.meaning(value) if is_status else "sale"
        ruled = next((self._ruled[key, each] for each in spellings if (key, each) in self._ruled), None)
        if ruled is None and key in self._only and self._only[key].isdisjoint(spellings):
            ruled = "skip"
        elif ruled is None and key in self._only and known in ("unknown", "new"):
            ruled = "sale"
        status = value if is_status else ""
        if ruled == "returned" and known != "returned":
            status = RETURNED
        elif ruled and ruled != "returned" and known in ("void", "returned"):
            status = SETTLED
        return Verdict(ruled or known, column, value, status, ruled is not None)


def spellings_of(value: str) -> list[str]:
    """Give the values by which a rule may name a cell, the narrowest first."""
    return [value, series_of(value), ANY] if value else [""]


def series_of(number: str) -> str:
    """Give CN-* for CN-1042. As a rule's value, that stands for every number that starts so."""
    return re.sub(r"\d.*", ANY, number)


def _pair(rule: str) -> tuple[str, str]:
    column, sign, value = map(str.strip, rule.partition("="))
    if not (column and sign):
        raise ConfigError(f"name rows as COLUMN=VALUE, such as Type=Fee; got {rule}")
    return column, value
