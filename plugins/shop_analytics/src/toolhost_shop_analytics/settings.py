"""The `[plugins.shop_analytics]` table."""

import os
from datetime import datetime
from pathlib import Path
from typing import Annotated, Any

from pydantic import BaseModel, BeforeValidator, ConfigDict, Field, WithJsonSchema

from toolhost import Settings
from toolhost_shop_analytics.values import as_datetime, read_time

_File = Annotated[Path, WithJsonSchema({"type": "string", "minLength": 1})]


def _moment(value: Any) -> datetime:
    if (time := read_time(str(value))) is None:
        raise ValueError("give a date or a time, such as 2026-12-01T09:00:00Z")
    return as_datetime(time)


class ShopSettings(BaseModel):
    """Where the data is, and how to read it. With no file set, the demo is used."""

    model_config = ConfigDict(extra="forbid", frozen=True, defer_build=True)

    shop_db: _File | None = None
    analytics_db: _File | None = None
    views: _File | None = None
    currency: str = Field(default="RUB", min_length=1, max_length=10)
    as_of: Annotated[datetime, BeforeValidator(_moment), WithJsonSchema({"type": "string"})] | None = None
    closed_statuses: tuple[str, ...] = ("delivered", "completed", "cancelled", "refunded")

    @property
    def uses_demo(self) -> bool:
        """Whether the user has named no data of their own."""
        return not (self.shop_db or self.analytics_db or self.views)


def read_settings(settings: Settings) -> ShopSettings:
    """Check the table, and make its paths absolute. The environment wins over the file."""
    shop = settings.parse(ShopSettings)
    paths = {key: settings.path(path) for key in ("shop_db", "analytics_db", "views") if (path := getattr(shop, key))}
    for key, variable in (("shop_db", "SHOP_DB_PATH"), ("analytics_db", "ANALYTICS_DB_PATH")):
        if path := os.environ.get(variable):
            paths[key] = Path(os.path.expanduser(path)).absolute()
    return shop.model_copy(update=paths)
