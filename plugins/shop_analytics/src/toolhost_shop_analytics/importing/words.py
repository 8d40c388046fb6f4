"""What a column's name or a cell tells, by the word lists in `words.toml`."""

import re
import tomllib
import unicodedata
from functools import lru_cache
from pathlib import Path

WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))
_SIGNS = {sign: code for code, signs in WORDS["currencies"]["signs"].items() for sign in signs}
_SHARED_SIGNS = WORDS["currencies"]["shared_signs"]
_IN_HEADERS = {*_SIGNS.values(), *_SHARED_SIGNS, *WORDS["currencies"]["in_headers"].split()}


@lru_cache(maxsize=4096)
def says(text: str, hint: str) -> bool:
    """Say whether some text has the words of one of the hints."""
    return bool(re.search(WORDS["hints"][hint], _parted(text)))


def role_of(name: str) -> str:
    """Give the role that a column's name suggests; empty if it has none."""
    role = next((role for role, words in WORDS["roles"] if re.search(words, _parted(name))), "")
    if role == "plain":
        return "price" if says(name, "a price") else "amount"
    return role


@lru_cache(maxsize=256)
def currency_of(text: str) -> str | None:
    """Read a currency, as a code such as EUR, or as a sign that several share, such as $. None if it is neither."""
    sign = unicodedata.normalize("NFKC", text).strip().rstrip(".").casefold()
    if sign in _SHARED_SIGNS:
        return sign
    return _SIGNS.get(sign) or (sign.upper() if re.fullmatch(r"[a-z]{3}", sign) else None)


def currencies_in(header: str) -> set[str]:
    """Find the currencies in columns' names, such as "Price (€)" or "Цена, руб."."""
    return _IN_HEADERS.intersection(map(currency_of, re.findall(r"[^\s,()\[\]/_]+", header)))


@lru_cache(maxsize=256)
def currencies_in_format(code: str) -> set[str]:
    """Find the currencies that a cell's format shows, as `[$€-407]0` and `0 "USD"` do. `_€` is only a space."""
    shown = re.sub(r'\[[^\]]*\]|[_*].|["#\d?;@-]', " ", code).replace("\\", "")
    return currencies_in(shown) | {currency_of(sign) or sign for sign in re.findall(r"\[\$([^]-]+)", code)}


def may_be(currency: str, code: str) -> bool:
    """Say whether a code or a sign may stand for a code."""
    return currency == code or (currency in _SHARED_SIGNS and bool(re.fullmatch(_SHARED_SIGNS[currency], code)))


def _parted(text: str) -> str:
    """Spell OrderID, order_id and "Order ID" alike, and drop a currency in brackets."""
    parted = re.sub(r"(?<=[a-zа-я])(?=[A-ZА-Я])|[_.-]", " ", re.sub(r"\((\W|[A-Z]{3})\)", "", text))
    return " ".join(parted.casefold().split())
