"""Made-up weather, the same for the same city and date."""

import datetime
import zlib
from typing import Any

from toolhost import tool

_CONDITIONS = ("clear", "partly cloudy", "overcast", "rain", "fog", "windy")
_SCHEMA = {
    "type": "object",
    "properties": {
        "city": {
            "type": "string",
            "description": "The city's name, as the user wrote it.",
            "pattern": r"\S",
            "maxLength": 100,
            "examples": ["Lisbon"],
        },
        "date": {
            "type": ["string", "null"],
            "format": "date",
            "description": "The day. Leave it out for the current weather.",
        },
    },
    "required": ["city"],
    "additionalProperties": False,
}


@tool(schema=_SCHEMA, read_only=True)
def get_weather(city: str, date: datetime.date | None = None) -> dict[str, Any]:
    """Get the weather in a city, now or on a given date. The figures are simulated, not a real forecast."""
    seed = zlib.crc32(f"{city.strip().casefold()}|{date}".encode())
    return {
        "city": city,
        "date": date and str(date),
        "temperature_c": seed % 31,
        "conditions": _CONDITIONS[(seed >> 8) % len(_CONDITIONS)],
        "humidity_pct": 30 + (seed >> 16) % 66,
        "simulated": True,
    }
