"""Periods on the shop's calendar, as pure functions. Each starts at an included moment, and ends at an excluded one."""

from collections.abc import Callable
from datetime import UTC, date, datetime, time, tzinfo
from typing import NamedTuple

from toolhost_shop_analytics.domain import period_bounds
from toolhost_shop_analytics.period_names import (
    FORMS,
    Days,
    days_of,
    first_of_month,
    is_all,
    rolling_unit,
    run_of_days,
)
from toolhost_shop_analytics.values import as_datetime, milliseconds


class Span(NamedTuple):
    """A stretch of time, in Unix milliseconds."""

    start: int
    end: int


class Window(NamedTuple):
    """What was asked for, up to the clock `now`, and the like stretch before it."""

    period: str | None
    span: Span
    previous: Span
    now: int


def zone_named(name: str) -> tzinfo:
    """Find a zone by its IANA name. Raise `ValueError` if there is none."""
    if name == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    try:
        return ZoneInfo(name)
    except (KeyError, ValueError, OSError):
        raise ValueError(f"{name[:60]!r} is not a time zone; give an IANA name, such as Europe/Moscow") from None


def check_choice(period: str | None, first_day: date | None, last_day: date | None) -> None:
    """Raise `ValueError` unless there is either a period or two days in order."""
    if period and (first_day or last_day):
        raise ValueError("give period, or first_day and last_day, but not both")
    if first_day and last_day:
        run_of_days(first_day, last_day)
    elif first_day or last_day:
        raise ValueError("give period, or both first_day and last_day")
    elif not period:
        raise ValueError(f"period is required: {FORMS}")


def window(
    period: str | None,
    first_day: date | None,
    last_day: date | None,
    now: datetime,
    zone: tzinfo,
    data_start: Callable[[], int | None],
) -> Window:
    """Work out a period, or a run of days. `data_start` gives the data's first moment, which only `all` needs."""
    check_choice(period, first_day, last_day)
    clock = milliseconds(now)
    if first_day and last_day:
        return _on_the_calendar(None, run_of_days(first_day, last_day), now, zone)
    assert period
    if unit := rolling_unit(period):
        start = milliseconds(period_bounds(unit, now)[0])
        return Window(period, Span(start, clock), Span(start - (clock - start), start), clock)
    if is_all(period):
        first = as_datetime(min(data_start() or clock, clock))
        start = _moment(first.astimezone(zone).date(), time(), zone)
        return Window(period, Span(start, clock), Span(start, start), clock)
    return _on_the_calendar(period, days_of(period, now.astimezone(zone).date()), now, zone)


def _on_the_calendar(period: str | None, days: Days, now: datetime, zone: tzinfo) -> Window:
    """A period that is still running is set against the same part of the one before."""
    first, after = days
    clock, local = milliseconds(now), now.astimezone(zone)
    start, end = _moment(first, time(), zone), _moment(after, time(), zone)
    months = _whole_months(first, after)

    def earlier(day: date) -> date | None:
        return _months_before(day, months) if months else day - (after - first)

    previous_end = start
    previous_start = _moment(earlier(first) or first, time(), zone)
    if clock <= start:
        end, previous_end = start, previous_start
    elif clock < end:
        end = clock
        if same_day := earlier(local.date()):
            previous_end = min(start, _moment(same_day, local.time(), zone))
        else:  # a 31st, say, is set against the whole of a shorter month
            previous_end = _moment(first_of_month(local.date(), 1 - months), time(), zone)
    return Window(period, Span(start, end), Span(previous_start, previous_end), clock)


def _whole_months(first: date, after: date) -> int:
    """Count the calendar months in a run of days; 0 unless it is made of whole ones."""
    if first.day != 1 or after.day != 1:
        return 0
    return (after.year - first.year) * 12 + after.month - first.month


def _months_before(day: date, months: int) -> date | None:
    """Give the same day of an earlier month; None if that month is too short."""
    try:
        return first_of_month(day, -months).replace(day=day.day)
    except ValueError:
        return None


def _moment(day: date, on_the_clock: time, zone: tzinfo) -> int:
    """A midnight that a change of clocks skips comes out as the moment of the change, which is when the day starts."""
    return milliseconds(datetime.combine(day, on_the_clock, zone))
