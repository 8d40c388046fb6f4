"""What a column's name or a cell tells, by the word lists in `words.toml`."""

import re
import tomllib
from functools import lru_cache
from pathlib import Path

WORDS = tomllib.loads(Path(__file__).with_name("words.toml").read_text(encoding="utf-8"))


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


def _parted(text: str) -> str:
    """Spell OrderID, order_id and "Order ID" alike, and drop a currency in brackets."""
    parted = re.sub(r"(?<=[a-zа-я])(?=[A-ZА-Я])|[_.-]", " ", re.sub(r"\((\W|[A-Z]{3})\)", "", text))
    return " ".join(parted.casefold().split())
