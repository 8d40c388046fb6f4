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


_SALE = Verdict("sale")


class Rules:
    """Judges rows, and remembers the cells that leave a row in doubt. `columns` are those that rules name."""

    def __init__(self, recipe: Recipe, statuses: Statuses) -> None:
        self._statuses = statuses
        self._for_flat_sheets = ", or --refunds; --ignore passes a column over" if recipe.columns else ""
        self._ruled: dict[tuple[str, str], Meaning] = {}
        self._only: defaultdict[str, set[str]] = defaultdict(set)
        self._doubts: defaultdict[tuple[str, str, Meaning], Decimal] = defaultdict(Decimal)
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
        return min(verdicts, key=lambda verdict: _PRECEDENCE.index(verdict.meaning), default=_SALE)

    def doubt(self, column: str, value: str, amount: Decimal | None, guess: Meaning | None = None) -> None:
        """Stop the import for a row, unless a rule says what this cell of it means. `guess` is by its words."""
        doubt = column, value, guess or sounds_like(value)
        has_room = doubt in self._doubts or len(self._doubts) < _MAX_ASKED  # the next run asks about the rest
        if has_room and not self._judge_cell(column, value, True).is_ruled:
            self._doubts[doubt] += amount or 0

    def questions(self) -> list[Question]:
        """Ask about the rows in doubt."""
        if not self._doubts:
            return []
        choices = {
            "Leave them out": [("skip", f"{column}={value}") for column, value, _ in self._doubts],
            "Count them as they stand": [("sales", f"{column}={value}") for column, value, _ in self._doubts],
        }
        for meaning, options in (
            ("Go by their words; a return is a sale that went back, and comes to 0", self._by_words("returned")),
            ("Go by their words; a return undoes a sale on another row", self._by_words("refunds")),
        ):
            if options not in choices.values():
                has_returns = any(name in ("returned", "refunds") for name, _ in options)
                choices[meaning if has_returns else "Go by their words"] = options
        listed = ", ".join(f'{column} "{value[:60]}" ({net:.2f})' for (column, value, _), net in self._doubts.items())
        own = f"Each may have its own --sales, --skip or --returned{self._for_flat_sheets}."
        return [Question(f"It is not known how these rows count: {listed}. {own}", choices)]

    def _by_words(self, for_returns: str) -> Options:
        options = []
        for (column, value, guess), amount in self._doubts.items():
            if amount < 0:
                option = "refunds" if guess == "returned" else "skip"
            else:
                option = for_returns if guess == "returned" else _OPTIONS[guess]
            options.append((option, f"{column}={value}"))
        return options

    def _judge_cell_afresh(self, column: str, value: str, is_status: bool) -> Verdict:
        key, spellings = column_key(column), [plain(value), ANY] if value else [""]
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
