"""Numbers and dates as people spell them. A spelling has a reading in each notation that it fits."""

import re
import unicodedata
from collections.abc import Callable, Mapping
from datetime import UTC, date, datetime, time, timedelta, timezone
from decimal import Decimal
from functools import lru_cache
from typing import Any, Generic, NamedTuple, TypeVar

from toolhost_shop_analytics.importing.questions import Question
from toolhost_shop_analytics.importing.words import WORDS
from toolhost_shop_analytics.values import as_datetime, read_number, read_time

_Value = TypeVar("_Value")

_AMOUNT = re.compile(
    r"(?P<signs>[-+(]*) ?(?P<before>[^\d\s()+,-]*?) ?(?P<inner>[-(]?)"
    r"(?P<digits>[.,]?\d(?:[\d.,' ]*\d)?(?:[eE][+-]?\d\d?)?)(?:[.,]-)?"
    r"(?P<end>[-)]?) ?(?P<after>[^\d\s()-]*)(?P<last>[-)]?)"
)
_DIGITS = {
    name: re.compile(rf"(\d*|[1-9]\d{{0,2}}([{group}' ]\d{{2,3}})*[{group}' ]\d{{3}})([{mark}]\d+)?([eE][+-]?\d+)?")
    for name, mark, group in (("point", ".", ","), ("comma", ",", "."))
}
_CLOCK = re.compile(
    r"(?P<day>.*?\S)(?:t|,? (?:at |в |- )?)(?P<hour>\d\d?):(?P<minute>\d\d)(?::(?P<second>\d\d)(?:[.,](?P<part>\d+))?)?"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: ?\(?(?P<abbreviation>[a-z]{3,5})\)?)?"
)
_MONTHS = WORDS["months"]
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|г(ода)?\.?$")
_DATE_ORDERS = ("dmy", "mdy", "ymd")
_EXCEL_EPOCH, _EXCEL_DAYS = datetime(1899, 12, 30), range(30_000, 80_000)


class Amount(NamedTuple):
    """A number's readings by decimal mark, and the word or sign beside it, such as €, % or pcs."""

    readings: Mapping[str, Decimal]
    label: str


class Moment(NamedTuple):
    """A date's readings by the order of its parts, and its time of day, which may have an offset or "IST"."""

    readings: Mapping[str, date]
    clock: time
    abbreviation: str = ""


class Notation(Generic[_Value]):
    """One file's way to spell numbers, or dates. All its cells are evidence, and an option overrules them."""

    def __init__(self, option: str, chosen: str | None) -> None:
        self._option, self._chosen = option, chosen
        self._possible: set[str] | None = None
        self._doubt: tuple[str, Mapping[str, _Value]] | None = None

    def observe(self, readings: Mapping[str, _Value], describe: Callable[[], str]) -> None:
        """Take a cell as evidence. `describe` says where it is and what it holds."""
        if readings:
            self._possible = set(readings) if self._possible is None else self._possible & set(readings)
        if self._doubt is None and len(set(readings.values())) > 1:
            self._doubt = describe(), readings

    def settle(self) -> list[Question]:
        """Ask if a cell has two meanings, and the others don't tell which."""
        if self._chosen or not self._doubt:
            return []
        if self._possible is not None and len(self._possible) == 1:
            (self._chosen,) = self._possible
            return []
        cell, readings = self._doubt
        choices = {f"It is {value}": [(self._option, name)] for name, value in readings.items()}
        return [Question(f"{cell} is ambiguous, and the other rows don't settle it.", choices)]

    def pick(self, readings: Mapping[str, _Value]) -> _Value | None:
        """Give a cell's meaning; None if it has none in this notation."""
        return readings.get(self._chosen) if self._chosen else next(iter(readings.values()), None)


@lru_cache(maxsize=16384)
def read_amount(cell: Any) -> Amount:
    """Read a cell such as "1 234,50 ₽", "($5.00)" or 12.5."""
    if not isinstance(cell, str):
        number = read_number(cell)
        return Amount({} if number is None else dict.fromkeys(_DIGITS, number), "")
    match = _AMOUNT.fullmatch(_tidy(cell).replace("’", "'"))
    if not match or (match["before"] and match["after"]):
        return Amount({}, "")
    signs = "".join(match.group("signs", "inner", "end", "last"))
    if signs not in ("", "+", "-", "()"):
        return Amount({}, "")
    readings = {}
    for name, pattern in _DIGITS.items():
        if pattern.fullmatch(match["digits"]):
            digits = re.sub("[,' ]" if name == "point" else "[.' ]", "", match["digits"]).replace(",", ".")
            if (number := read_number(digits)) is not None:
                readings[name] = -number if signs in ("-", "()") else number
    return Amount(readings, match["before"] or match["after"])


@lru_cache(maxsize=16384)
def read_moment(cell: Any) -> Moment:
    """Read a cell such as "2025-04-08 15:55:28 -0700", "4/8/25 3:55 PM", "8 апреля 2025" or Excel's 45755.66."""
    text = _tidy(str(cell)).casefold()
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        return _from_number(text.replace(",", "."))
    match = _CLOCK.fullmatch(text)
    try:
        if not match:
            return Moment(_days(text), time())
        clock = _clock(match)
        return Moment(_days(match["day"]), clock, "" if clock.tzinfo else (match["abbreviation"] or "").upper())
    except ValueError:
        return Moment({}, time())


def _tidy(text: str) -> str:
    # A spreadsheet puts an apostrophe before text that looks like a formula. No number or date is this long.
    plain = unicodedata.normalize("NFKC", text[:100]).replace("−", "-").replace("–", "-")
    return " ".join(plain.split()).lstrip("'")


def _from_number(text: str) -> Moment:
    if len(text) == 8 and text.isdigit():
        return Moment(_days(f"{text[:4]}-{text[4:6]}-{text[6:]}"), time())
    if re.fullmatch(r"\d{8}\.0", text):
        return _from_number(text[:8])
    if int(float(text)) in _EXCEL_DAYS:
        moment = _EXCEL_EPOCH + timedelta(seconds=round(float(text) * 86400))
    elif (unix := read_time(text)) is not None:
        moment = as_datetime(unix)
    else:
        return Moment({}, time())
    return Moment(dict.fromkeys(_DATE_ORDERS, moment.date()), moment.timetz())


def _clock(match: re.Match[str]) -> time:
    hour = int(match["hour"])
    if match["half"]:
        if hour > 12:
            raise ValueError(hour)
        hour = hour % 12 + (12 if match["half"].startswith("p") else 0)
    zone = UTC if match["utc"] else None
    if match["sign"]:
        offset = timedelta(hours=int(match["hours"]), minutes=int(match["minutes"] or 0))
        zone = timezone(-offset if match["sign"] == "-" else offset)
    microsecond = int((match["part"] or "").ljust(6, "0")[:6])
    return time(hour, int(match["minute"]), int(match["second"] or 0), microsecond, zone)


@lru_cache(maxsize=4096)
def _days(text: str) -> Mapping[str, date]:
    parts = re.findall(r"\d+|[^\W\d]+", _FILLER.sub(" ", text))
    words = [part for part in parts if not part.isdecimal()]
    if len(parts) != 3 or len(words) > 1:
        return {}
    if len(parts[0]) == 4 and parts[0].isdecimal():
        orders = dict.fromkeys(_DATE_ORDERS, "ymd")
    elif words:
        orders = dict.fromkeys(_DATE_ORDERS, "mdy" if parts[0] in words else "dmy")
    else:
        orders = {order: order for order in _DATE_ORDERS}
    days = {name: _day(**dict(zip(order, parts, strict=True))) for name, order in orders.items()}
    return {name: day for name, day in days.items() if day}


def _day(d: str, m: str, y: str) -> date | None:
    months = [int(m)] if m.isdecimal() else [n for n, names in enumerate(_MONTHS, 1) if f" {m}" in f" {names}"]
    if len(months) != 1 or len(y) not in (2, 4) or len(d) > 2:
        return None
    try:
        year = int(y)
        if len(y) == 2:
            year += 1900 if year >= 70 else 2000
        # No order is from years ahead, so 30/11/25 is not in 2030.
        return None if len(y) == 2 and year > date.today().year + 1 else date(year, months[0], int(d))
    except (ValueError, OverflowError):
        return None
