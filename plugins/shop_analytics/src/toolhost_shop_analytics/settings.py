"""The `[plugins.shop_analytics]` table."""

import os
import re
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, ValidationInfo, WithJsonSchema

from toolhost import Settings
from toolhost_shop_analytics import statuses
from toolhost_shop_analytics.periods import zone_named
from toolhost_shop_analytics.values import as_datetime, read_time

ADDRESS = Path("(a server's address)")
"""Stands in for an address that was given in place of a file, since that may hold a password."""


def is_address(text: str) -> bool:
    """Say whether text is a URL or a connection string, and not a path."""
    return bool(re.search(r"^\s*[a-z][\w+:.-]+:[/\\]|^[^/\\]{2,}:.*@|\b(password|pwd)\s*=", text, re.IGNORECASE))


def _without_address(path: Path) -> Path:
    return ADDRESS if is_address(str(path)) else path


def _zone(name: str) -> str:
    zone_named(name)
    return name


def _moment(value: Any, info: ValidationInfo) -> datetime:
    if (time := read_time(str(value), zone_named(info.data.get("timezone") or "UTC"))) is None:
        raise ValueError("give a date or a time, such as 2026-12-01T09:00:00Z")
    return as_datetime(time)


_File = Annotated[Path, AfterValidator(_without_address), WithJsonSchema({"type": "string", "minLength": 1})]
_Zone = Annotated[str, AfterValidator(_zone)]


class ShopSettings(BaseModel):
    """Where the data is, and how to read it. With no file set, the demo is used."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    shop_db: _File | None = None
    analytics_db: _File | None = None
    views: _File | None = None
    currency: str | None = Field(default=None, min_length=1, max_length=10)
    timezone: _Zone | None = None  # before as_of, which is read in it
    data_timezone: _Zone = "UTC"
    as_of: Annotated[datetime, BeforeValidator(_moment), WithJsonSchema({"type": "string"})] | None = None
    void_statuses: tuple[str, ...] = statuses.VOID
    refunded_statuses: tuple[str, ...] = statuses.REFUNDED
    closed_statuses: tuple[str, ...] = statuses.CLOSED
    shipped_statuses: tuple[str, ...] = statuses.SHIPPED

    @property
    def uses_demo(self) -> bool:
        """Whether the user has named no data of their own."""
        return not (self.shop_db or self.analytics_db or self.views)


def statuses_of(settings: ShopSettings) -> statuses.Statuses:
    """Give the four lists of statuses, in their order of precedence."""
    return statuses.Statuses(
        {
            "refunded": settings.refunded_statuses,
            "void": settings.void_statuses,
            "closed": settings.closed_statuses,
            "shipped": settings.shipped_statuses,
        }
    )


def read_settings(settings: Settings) -> ShopSettings:
    """Check the table, and make its paths absolute. The environment wins over the file."""
    shop = settings.parse(ShopSettings)
    given = {key: getattr(shop, key) for key in ("shop_db", "analytics_db", "views")}
    paths = {key: settings.path(path) for key, path in given.items() if path and path != ADDRESS}
    for key, variable in (("shop_db", "SHOP_DB_PATH"), ("analytics_db", "ANALYTICS_DB_PATH")):
        if text := os.environ.get(variable):
            paths[key] = ADDRESS if is_address(text) else Path(os.path.expanduser(text)).absolute()
    return shop.model_copy(update=paths)
