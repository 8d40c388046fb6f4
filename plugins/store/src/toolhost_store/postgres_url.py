"""Reading a PostgreSQL URL."""

import os
from typing import Any

import psycopg
from psycopg.conninfo import conninfo_to_dict

from toolhost import Settings
from toolhost.plumbing import is_loopback


def read_url(url: str, settings: Settings, key: str) -> dict[str, Any]:
    """Give libpq's options. No error shows the URL, since an unescaped password may be in any part of it."""
    problem = f"{key} is not a valid PostgreSQL URL; in a password, write @ as %40, / as %2F and % as %25"
    try:
        options: dict[str, Any] = conninfo_to_dict(url)
    except (psycopg.Error, ValueError):
        raise settings.error(problem) from None
    if "@" in options.get("host", "") + options.get("dbname", "") or options.get("port", "").strip("0123456789,"):
        raise settings.error(problem)
    if not _is_local(options):
        settings.require_named(f"{key} is not on this machine")
    return options


def _is_local(options: dict[str, Any]) -> bool:
    """Say whether each place that libpq might try is a socket or on loopback. It also reads the environment."""

    def option(name: str) -> str:
        return str(options.get(name) or os.environ.get(f"PG{name.upper()}", ""))

    places = f"{option('host')},{option('hostaddr')}".split(",")
    return not option("service") and all(not place or place.startswith("/") or is_loopback(place) for place in places)
