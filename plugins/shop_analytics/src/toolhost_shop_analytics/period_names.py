"""Reading a period's name as days of the calendar, so that a model passes words on and works out no dates."""

import re
from datetime import date, timedelta
from typing import NamedTuple

FORMS = (
    "a month by name, such as March; a day, such as March 8 or 2026-03-08; days, such as March 1..March 8; "
    "2026-Q1; 2026; or today, yesterday, this_week, last_week, this_month, last_month, this_year, last_year, "
    "last_24_hours, last_7_days, last_30_days, all"
)
DAY = timedelta(days=1)
_FIRST_YEAR, _LAST_YEAR = 1900, 2200
_COMMON_YEAR = 2001
_ROLLING = {"last24hours": "day", "last7days": "week", "last30days": "month"}
_MONTHS = (
    "jan(uary)?|январ[ьяе]",
    "feb(ruary)?|феврал[ьяе]",
    "mar(ch)?|март[ае]?",
    "apr(il)?|апрел[ьяе]",
    "may|ма[йяе]",
    "june?|июн[ьяе]",
    "july?|июл[ьяе]",
    "aug(ust)?|август[ае]?",
    "sep(t|tember)?|сентябр[ьяе]",
    "oct(ober)?|октябр[ьяе]",
    "nov(ember)?|ноябр[ьяе]",
    "dec(ember)?|декабр[ьяе]",
)


class Days(NamedTuple):
    """A run of days: the first, and the day after the last."""

    first: date
    after: date


def rolling_unit(period: str) -> str | None:
    """Give day, week or month, if the period is that long and ends at the clock."""
    name = _plain(period)
    return name if name in _ROLLING.values() else _ROLLING.get(name)


def is_all(period: str) -> bool:
    """Say whether the period is all the time that the data covers."""
    return _plain(period) == "all"


def check_period(period: str) -> str:
    """Give the period back, or raise `ValueError` if it can't be read. That does not depend on the date."""
    if not (rolling_unit(period) or is_all(period)):
        days_of(period, today=date(2000, 1, 1))
    return period


def days_of(period: str, today: date) -> Days:
    """Read a period of the calendar. Raise `ValueError`, with the forms that work, for anything else."""
    name = _plain(period)
    first, dots, last = name.partition("..")
    days = _between(first, last, today) if dots else _around(today).get(name) or _dated(name) or _latest(name, today)
    if days is None:
        raise ValueError(f"give {FORMS}")
    return days


def run_of_days(first: date, last: date) -> Days:
    """Give the days from one to another, both included. Raise `ValueError` unless they are in order."""
    if first > last:
        raise ValueError(f"the first day, {first}, is after the last, {last}; swap them")
    _check_year(first.year)
    _check_year(last.year)
    return Days(first, last + DAY)


def monday_of(day: date) -> date:
    """Give the first day of a day's week."""
    return day - day.weekday() * DAY


def first_of_month(day: date, months_later: int) -> date:
    """Give the first day of a month, counted from a day's own."""
    year, month = divmod(day.year * 12 + day.month - 1 + months_later, 12)
    return date(year, month + 1, 1)


def _plain(period: str) -> str:
    return re.sub(r"[\s_]", "", period.casefold())


def _around(today: date) -> dict[str, Days]:
    monday, new_year = monday_of(today), today.replace(month=1, day=1)
    return {
        "today": Days(today, today + DAY),
        "yesterday": Days(today - DAY, today),
        "thisweek": Days(monday, monday + 7 * DAY),
        "lastweek": Days(monday - 7 * DAY, monday),
        "thismonth": _months(first_of_month(today, 0), 1),
        "lastmonth": _months(first_of_month(today, -1), 1),
        "thisyear": _months(new_year, 12),
        "lastyear": _months(first_of_month(new_year, -12), 12),
    }


def _between(first: str, last: str, today: date) -> Days | None:
    """Read FIRST..LAST. An end with no year is taken to be within a year of the other."""
    if end := _dated(last):
        start = _dated(first) or _latest(first, end.after - DAY)
    elif start := _dated(first) or _latest(first, today):
        end = _latest(last, first_of_month(start.first, 12) - DAY)
    return run_of_days(start.first, end.after - DAY) if start and end else None


def _latest(name: str, today: date) -> Days | None:
    """Read a month or a day that has no year, as the latest one that has begun."""
    # Most years have no 29 February, so that day needs its year.
    if days := _named(name, _COMMON_YEAR):
        has_begun = (days.first.month, days.first.day) <= (today.month, today.day)
        return _named(name, today.year if has_begun else today.year - 1)
    return None


def _named(name: str, year: int) -> Days | None:
    """Read "october", "october5" or "5октября" in a year."""
    found = re.fullmatch(r"([0-9]{0,2})([^0-9]+)([0-9]{0,2})", name)
    if not (found and (month := _month_number(found[2]))) or (found[1] and found[3]):
        return None
    if day := found[1] or found[3]:
        return _day(_date(year, month, day))
    return _months(_date(year, month, 1), 1)


def _dated(name: str) -> Days | None:
    """Read a day, a month, a quarter or a year that says which year it is."""
    if found := re.fullmatch(r"([0-9]{4})-([0-9]{2})-([0-9]{2})", name):
        return _day(_date(found[1], found[2], found[3]))
    if found := re.fullmatch(r"([0-9]{4})-([0-9]{2})", name):
        return _months(_date(found[1], found[2], 1), 1)
    if found := re.fullmatch(r"([0-9]{4})-?q([1-4])", name):
        return _months(_date(found[1], 3 * int(found[2]) - 2, 1), 3)
    if re.fullmatch(r"[0-9]{4}", name):
        return _months(_date(name, 1, 1), 12)
    found = re.fullmatch(r"(.{3,12}?),?([0-9]{4})(года?|г\.?)?", name)
    return _named(found[1], int(found[2])) if found else None


def _month_number(name: str) -> int | None:
    return next((number for number, pattern in enumerate(_MONTHS, 1) if re.fullmatch(pattern, name)), None)


def _day(day: date) -> Days:
    return Days(day, day + DAY)


def _months(first: date, count: int) -> Days:
    return Days(first, first_of_month(first, count))


def _date(year: int | str, month: int | str, day: int | str) -> date:
    _check_year(int(year))
    try:
        return date(int(year), int(month), int(day))
    except ValueError:
        raise ValueError(f"no such date, or not in every year; give {FORMS}") from None


def _check_year(year: int) -> None:
    if not _FIRST_YEAR <= year <= _LAST_YEAR:
        raise ValueError(f"give a date in the years {_FIRST_YEAR} to {_LAST_YEAR}")
