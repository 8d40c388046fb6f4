"""The `[plugins.store]` table."""

from pydantic import BaseModel, Field


class StoreSettings(BaseModel):
    """`url` is a SQLite file's path or a PostgreSQL URL, and may hold `${VARIABLE}`."""

    url: str | None = Field(default=None, min_length=1, repr=False)
