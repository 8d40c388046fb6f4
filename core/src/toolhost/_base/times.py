"""Times as people and the log write them."""

import re
from datetime import UTC, datetime, timedelta

_UNITS = {"s": "seconds", "m": "minutes", "h": "hours", "d": "days", "w": "weeks"}


def read_time(text: str, *, ages: bool = False) -> datetime:
    """Read an ISO time, which is UTC without a zone. With `ages`, `30m` or `7d` is that long ago.

    Raises `ValueError`, or `OverflowError` for an age that no calendar reaches.
    """
    if ages and (age := re.fullmatch(r"(\d+)([smhdw])", text)):
        return datetime.now(UTC) - timedelta(**{_UNITS[age[2]]: int(age[1])})
    time = datetime.fromisoformat(text)
    return time if time.tzinfo else time.replace(tzinfo=UTC)
