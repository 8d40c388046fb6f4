"""Numbers and dates as people spell them. A spelling has a reading in each notation that it fits."""

import re
import unicodedata
from collections.abc import Mapping
from datetime import date, datetime, time, timedelta
from decimal import Decimal
from functools import lru_cache
from typing import Any, NamedTuple

from toolhost_shop_analytics.importing.words import WORDS
from toolhost_shop_analytics.values import as_datetime, read_number, read_time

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
    r"(?P<day>.*?\S)(?:t|,? (?:at |в |- )?)(?P<hour>\d\d?)(?P<rest>:\d\d(?::\d\d(?:[.,]\d+)?)?)"
    r" ?(?P<half>[ap]\.?m\.?)? ?(?P<utc>z|utc|gmt)? ?(?:(?P<sign>[+-])(?P<hours>\d\d?):?(?P<minutes>\d\d)?)?"
    r"(?: ?\(?(?P<abbreviation>[a-z]{3,5})\)?)?"
)
_FILLER = re.compile(r"^(mon|tue|wed|thu|fri|sat|sun)[a-z]*|(?<=\d)(st|nd|rd|th)\b|\b(of|de)\b|г(ода)?\.?$")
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


@lru_cache(maxsize=16384)
def read_amount(cell: Any) -> Amount:
    """Read a cell such as "1 234,50 ₽", "($5.00)" or 12.5."""
    if not isinstance(cell, str):
        number = read_number(cell)
        return Amount({} if number is None else dict.fromkeys(_DIGITS, number), "")
    match = _AMOUNT.fullmatch(_tidy(cell))
    signs = "".join(match.group("signs", "inner", "end", "last")) if match else ""
    if not match or (match["before"] and match["after"]) or signs not in ("", "+", "-", "()"):
        return Amount({}, "")
    readings = {}
    for name, pattern in _DIGITS.items():
        digits = re.sub("[,' ]" if name == "point" else "[.' ]", "", match["digits"]).replace(",", ".")
        if pattern.fullmatch(match["digits"]) and (number := read_number(digits)) is not None:
            readings[name] = -number if signs in ("-", "()") else number
    return Amount(readings, match["before"] or match["after"])


@lru_cache(maxsize=16384)
def read_moment(cell: Any) -> Moment:
    """Read a cell such as "2025-04-08 15:55:28 -0700", "4/8/25 3:55 PM", "8 апреля 2025" or Excel's 45755.66."""
    text = re.sub(r"^(\d{4})(\d\d)(\d\d)(\.0)?$", r"\1-\2-\3", _tidy(str(cell)).casefold())
    if re.fullmatch(r"\d+([.,]\d+)?", text):
        number = float(text.replace(",", "."))
        if int(number) in _EXCEL_DAYS:
            text = str(_EXCEL_EPOCH + timedelta(seconds=round(number * 86400)))
        elif (unix := read_time(number)) is not None:
            text = str(as_datetime(unix))
    if not (match := _CLOCK.fullmatch(text)):
        return Moment(_days(text), time())
    try:
        clock = _clock(match)
    except ValueError:
        return Moment({}, time())
    return Moment(_days(match["day"]), clock, "" if clock.tzinfo else (match["abbreviation"] or "").upper())


def _tidy(text: str) -> str:
    # A spreadsheet puts an apostrophe before text that looks like a formula. No number or date is this long.
    plain = unicodedata.normalize("NFKC", text[:100]).replace("−", "-").replace("–", "-").replace("’", "'")
    return " ".join(plain.split()).lstrip("'")


def _clock(match: re.Match[str]) -> time:
    hour, half = int(match["hour"]), match["half"]
    if half and hour <= 12:
        hour = hour % 12 + (12 if half.startswith("p") else 0)
    offset = f"{match['sign']}{match['hours']:0>2}:{match['minutes'] or '00'}" if match["sign"] else ""
    return time.fromisoformat(f"{hour:02}{match['rest']}{offset or ('Z' if match['utc'] else '')}")


@lru_cache(maxsize=4096)
def _days(text: str) -> Mapping[str, date]:
    parts = re.findall(r"\d+|[^\W\d]+", _FILLER.sub(" ", text))
    words = [part for part in parts if not part.isdecimal()]
    if len(parts) != 3 or len(words) > 1:
        return {}
    evident = ("mdy" if parts[0] in words else "dmy") if words else None
    if len(parts[0]) == 4 and parts[0].isdecimal():
        evident = "ymd"
    days = {order: _day(**dict(zip(evident or order, parts, strict=True))) for order in ("dmy", "mdy", "ymd")}
    return {order: day for order, day in days.items() if day}


def _day(d: str, m: str, y: str) -> date | None:
    months = [m] if m.isdecimal() else [n for n, names in enumerate(WORDS["months"], 1) if f" {m}" in f" {names}"]
    try:
        [month] = months
        day = datetime.strptime(f"{d} {month} {y}", "%d %m %y" if len(y) == 2 else "%d %m %Y").date()
    except ValueError:
        return None
    # No order is from years ahead, so 30/11/25 is not in 2030.
    return None if len(y) == 2 and day.year > date.today().year + 1 else day
