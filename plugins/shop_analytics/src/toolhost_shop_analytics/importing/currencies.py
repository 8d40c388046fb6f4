"""The one currency of a copy. A mark is a code such as EUR, or a sign that several currencies share, such as $."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from toolhost import ConfigError
from toolhost_shop_analytics.importing.words import WORDS

_SIGNS = {sign: code for code, signs in WORDS["currencies"]["signs"].items() for sign in signs}
_SHARED_SIGNS = WORDS["currencies"]["shared_signs"]
_IN_HEADERS = {*_SIGNS.values(), *_SHARED_SIGNS, *WORDS["currencies"]["in_headers"].split()}


@lru_cache(maxsize=256)
def mark_of(text: str) -> str | None:
    """Read a currency's sign or code. None if it is neither."""
    sign = unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()
    if sign in _SHARED_SIGNS:
        return sign
    return _SIGNS.get(sign) or (sign.upper() if re.fullmatch(r"[a-z]{3}", sign) else None)


def mark_in_header(name: str) -> str | None:
    """Find the currency in a column's name, such as "Price (€)" or "Цена, руб."."""
    marks = map(mark_of, re.findall(r"[^\s,()\[\]/_]+", name))
    return next((mark for mark in marks if mark in _IN_HEADERS), None)


class Currencies:
    """Collects a source's marks. `chosen` is `--currency`."""

    def __init__(self, chosen: str | None) -> None:
        self._chosen = chosen
        self._seen: set[str] = set()

    def accepts(self, marks: Iterable[str]) -> bool:
        """Note a row's marks, and say whether the row belongs in the copy."""
        self._seen.update(marks)
        return self._chosen is None or all(_fits(mark, self._chosen) for mark in marks)

    def rivals(self) -> list[str]:
        """List the currencies, if there are several and none was chosen. They can't be added up."""
        return [] if self.label() else sorted(self._seen)[:10]

    def label(self) -> str | None:
        """Give the copy's currency; None if nothing tells it."""
        seen = ", ".join(sorted(self._seen)[:10])
        if self._chosen and self._seen and not any(_fits(mark, self._chosen) for mark in self._seen):
            raise ConfigError(
                f"--currency is {self._chosen}, but the source's amounts are in {seen}; none is converted"
            )
        fitting = (label for label in self._seen if all(_fits(mark, label) for mark in self._seen))
        return self._chosen or next(fitting, None)


def _fits(mark: str, code: str) -> bool:
    return mark == code or (mark in _SHARED_SIGNS and bool(re.fullmatch(_SHARED_SIGNS[mark], code)))
