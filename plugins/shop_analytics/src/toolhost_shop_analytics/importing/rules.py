"""What each row is: by the owner's rules, such as `--skip Type=Fee`, and else by the words that are known."""

from collections import defaultdict
from collections.abc import Iterable
from decimal import Decimal
from functools import lru_cache
from typing import NamedTuple, get_args

from toolhost import ConfigError
from toolhost_shop_analytics.importing.questions import Question
from toolhost_shop_analytics.importing.recipe import Options, Recipe, column_key, pair
from toolhost_shop_analytics.statuses import RETURNED, SETTLED, Meaning, Statuses, plain, sounds_like

_OPTIONS: dict[Meaning, str] = {"sale": "sales", "returned": "returned", "refund": "refunds", "skip": "skip"}
_PRECEDENCE = get_args(Meaning)
_MAX_UNKNOWN = 60


class Verdict(NamedTuple):
    """What a row is, and the cell that says so. `status` is what a copy calls it."""

    meaning: Meaning
    column: str = ""
    value: str = ""
    status: str = ""
    is_ruled: bool = False


class Rules:
    """Judges rows, and remembers the statuses that it could not judge. `columns` are those that rules name."""

    def __init__(self, recipe: Recipe, statuses: Statuses) -> None:
        self._statuses = statuses
        self._ruled: dict[tuple[str, str], Meaning] = {}
        self._only: defaultdict[str, set[str]] = defaultdict(set)
        self._unknown: defaultdict[Verdict, Decimal] = defaultdict(Decimal)
        self.columns: list[str] = []
        for column, value in map(pair, recipe.only):
            self._only[column_key(column)].add(plain(value))
            self.columns.append(column)
        for meaning, option in _OPTIONS.items():
            for column, value in map(pair, getattr(recipe, option)):
                if self._ruled.setdefault((column_key(column), plain(value)), meaning) != meaning:
                    raise ConfigError(f"two options say what {column}={value} means; keep one")
                self.columns.append(column)
        self.columns = list(dict.fromkeys(self.columns))
        self._judge_cell = lru_cache(maxsize=1024)(self._judge_cell_afresh)

    def judge(self, statuses: Iterable[tuple[str, str]], others: Iterable[tuple[str, str]] = ()) -> Verdict:
        """Judge a row by its cells, each a column and a value. The one that least makes it a sale decides."""
        verdicts = [self._judge_cell(*cell, True) for cell in statuses]
        verdicts += [self._judge_cell(*cell, False) for cell in others]
        return min(verdicts, key=lambda verdict: _PRECEDENCE.index(verdict.meaning), default=Verdict("sale"))

    def doubt(self, verdict: Verdict, amount: Decimal | None) -> None:
        """Remember a row that is not counted, since nothing says what it is."""
        self._unknown[verdict] += amount or 0
        if len(self._unknown) > _MAX_UNKNOWN:
            raise ConfigError(
                f"{verdict.column} has over {_MAX_UNKNOWN} unknown values; if it is no status, name it with --ignore"
            )

    def questions(self) -> list[Question]:
        """Ask about the unknown statuses."""
        if not self._unknown:
            return []

        def taken_as(meaning: Meaning | None) -> Options:
            return [(_OPTIONS[meaning or sounds_like(v.value)], f"{v.column}={v.value}") for v in self._unknown]

        choices = {"Keep only the known sales and refunds": taken_as("skip"), "Count all as sales": taken_as("sale")}
        if taken_as(None) not in choices.values() and all(amount >= 0 for amount in self._unknown.values()):
            choices["Go by their words"] = taken_as(None)
        listed = ", ".join(f'{v.column} "{v.value[:60]}" ({amount:.2f})' for v, amount in self._unknown.items())
        return [Question(f"These are not known to be sales: {listed}. Each may have its own option.", choices)]

    def _judge_cell_afresh(self, column: str, value: str, is_status: bool) -> Verdict:
        key = column_key(column)
        known = self._statuses.meaning(value) if is_status else "sale"
        ruled = self._ruled.get((key, plain(value)))
        if ruled is None and key in self._only and plain(value) not in self._only[key]:
            ruled = "skip"
        elif ruled is None and key in self._only and known in ("unknown", "new"):
            ruled = "sale"
        status = value if is_status else ""
        if ruled == "returned" and known != "returned":
            status = RETURNED
        elif ruled and ruled != "returned" and known in ("void", "returned"):
            status = SETTLED
        return Verdict(ruled or known, column, value, status, ruled is not None)
