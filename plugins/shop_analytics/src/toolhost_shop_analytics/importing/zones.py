"""The shop's zone, from the offsets or the abbreviations that its times have."""

from collections.abc import Collection
from datetime import datetime, timezone
from zoneinfo import ZoneInfo, available_timezones

from toolhost_shop_analytics.database.copy import zone_of
from toolhost_shop_analytics.importing.draft import Draft

# Zones that fit the same times give them the same days, so this only picks the name that people know.
_BEST_KNOWN = "New_York Chicago Denver Los_Angeles Halifax London Berlin Athens Moscow Kolkata Sydney Auckland"
_DOUBT = "The times don't tell the shop's zone, which decides each sale's day. Any IANA name will do as --timezone."


def set_zone(draft: Draft, name: str) -> None:
    """Take the zone that the source tells."""
    draft.zone, draft.origin.timezone = zone_of(name), name
    draft.origin.remarks.append(f"Days are those of {name}, as the source has it; --timezone names another.")


def ask_for_zone(draft: Draft, zones: Collection[str] = ()) -> None:
    """Stop the import, and offer the likeliest zones."""
    offered = zones or [str(draft.data_zone or "UTC")]
    draft.questions[_DOUBT] = {f"Days start at midnight in {zone}": [("timezone", zone)] for zone in offered}


def settle_zone(draft: Draft, times: Collection[tuple[datetime, str]], *, are_local: bool) -> None:
    """Set the zone, or ask for it. Each time has an offset or an abbreviation. `are_local` says that even UTC is."""
    offsets = {time.utcoffset() for time, _ in times}
    if draft.data_zone or not (are_local or any(offsets) or None in offsets):
        ask_for_zone(draft)
    elif len(offsets) == 1 and (offset := next(iter(offsets))) is not None:
        set_zone(draft, str(timezone(offset)))
    elif (zones := _fitting(times)) and None not in offsets:
        set_zone(draft, zones[0])
    else:
        ask_for_zone(draft, zones[:3])  # IST is Indian, Irish and Israeli


def _fitting(times: Collection[tuple[datetime, str]]) -> list[str]:
    def fits(zone: ZoneInfo, time: datetime, abbreviation: str) -> bool:
        if abbreviation:
            return abbreviation in (time.replace(tzinfo=zone, fold=fold).tzname() for fold in (0, 1))
        return time.astimezone(zone).utcoffset() == time.utcoffset()

    names = [name for name in available_timezones() if "/" in name and all(fits(ZoneInfo(name), *t) for t in times)]
    return sorted(names, key=lambda name: (name.partition("/")[2] not in _BEST_KNOWN.split(), name))
