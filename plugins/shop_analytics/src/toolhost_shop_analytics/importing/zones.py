"""The shop's zone, from the offsets that its times have."""

from collections.abc import Collection
from datetime import datetime, timedelta, timezone
from zoneinfo import ZoneInfo, available_timezones

from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.values import as_datetime

# Zones that fit the same times give them the same days, so this only picks the name that people know.
_BEST_KNOWN = "New_York Chicago Denver Los_Angeles Halifax London Berlin Athens Moscow Kolkata Sydney Auckland"


def settle_zone(draft: Draft, times: Collection[tuple[datetime, str]], *, are_local: bool) -> None:
    """Set the zone, or ask for it. Each time has an offset or an abbreviation. `are_local` says that even UTC is."""
    offsets = {time.utcoffset() for time, _ in times}
    if draft.origin.timezone or not (times or draft.knows_data_zone):
        return
    if draft.knows_data_zone or not (are_local or any(offsets) or None in offsets):
        zones = [str(draft.data_zone)]
    elif None in offsets:
        zones = _fitting(times)[:3]  # IST is Indian, Irish and Israeli
    elif len(offsets) == 1:
        return draft.set_zone(str(timezone(next(offset for offset in offsets if offset is not None))))
    elif zones := _fitting(times):
        return draft.set_zone(zones[0])
    ask_for_zone(draft, zones)


def depends_on_zone(time: int) -> bool:
    """Say whether a moment falls on different days in Honolulu and in Auckland's summer."""
    return (as_datetime(time) - timedelta(hours=10)).date() != (as_datetime(time) + timedelta(hours=13)).date()


def ask_for_zone(draft: Draft, zones: list[str]) -> None:
    """Stop the import, and offer the likeliest zones."""
    doubt = "The times don't tell the shop's zone, which decides each sale's day. Any IANA name will do as --timezone."
    draft.ask(doubt, {f"Days start at midnight in {zone}": [("timezone", zone)] for zone in zones or ["UTC"]})


def _fitting(times: Collection[tuple[datetime, str]]) -> list[str]:
    def fits(zone: ZoneInfo, time: datetime, abbreviation: str) -> bool:
        if abbreviation:
            return abbreviation in (time.replace(tzinfo=zone, fold=fold).tzname() for fold in (0, 1))
        return time.astimezone(zone).utcoffset() == time.utcoffset()

    names = [name for name in available_timezones() if "/" in name and all(fits(ZoneInfo(name), *t) for t in times)]
    return sorted(names, key=lambda name: (name.partition("/")[2] not in _BEST_KNOWN.split(), name))
