"""The one currency of a copy. A mark is a code such as EUR, or a sign that several currencies share, such as $."""

import re
import unicodedata
from collections.abc import Iterable
from functools import lru_cache

from toolhost import ConfigError

_SIGNS = {
    **{"€": "EUR", "euro": "EUR", "£": "GBP", "₴": "UAH", "грн": "UAH", "₸": "KZT", "₹": "INR", "₺": "TRY"},
    **{"₪": "ILS", "₩": "KRW", "zł": "PLN", "kč": "CZK", "r$": "BRL", "us$": "USD", "ca$": "CAD", "a$": "AUD"},
    **dict.fromkeys(("₽", "руб", "р", "rur"), "RUB"),
}
_SHARED_SIGNS = {"$": r"..D|MXN|ARS|CLP|COP|BRL|UYU", "¥": r"JPY|CNY", "kr": r"SEK|NOK|DKK|ISK"}
# In a column's name, three capitals may as well be VAT or QTY.
_CODES_IN_HEADERS = "USD EUR GBP RUB CAD AUD NZD CHF JPY CNY INR PLN CZK SEK NOK DKK UAH KZT BYN BRL MXN AED"


@lru_cache(maxsize=256)
def mark_of(text: str) -> str | None:
    """Read a currency's sign or code. None if it is neither."""
    sign = unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()
    if sign in _SHARED_SIGNS:
        return sign
    return _SIGNS.get(sign) or (sign.upper() if re.fullmatch(r"[a-z]{3}", sign) else None)


def mark_in_header(name: str) -> str | None:
    """Find the currency in a column's name, such as "Price (€)" or "Цена, руб."."""
    for word in re.findall(r"[^\s,()\[\]/_]+", name):
        mark = mark_of(word)
        if mark and (mark in _SIGNS.values() or mark in _SHARED_SIGNS or mark in _CODES_IN_HEADERS.split()):
            return mark
    return None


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
