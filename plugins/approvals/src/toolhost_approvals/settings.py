"""The `[plugins.approvals]` table."""

from pydantic import BaseModel, Field

_TEN_YEARS_IN_DAYS = 3650
_DAY = 24 * 60 * 60


class ApprovalSettings(BaseModel):
    """Times are in seconds. `store`, `webhook`, `webhook_secret` and `console_url` may hold `${VARIABLE}`."""

    store: str | None = Field(default=None, min_length=1, repr=False)
    approvers: list[str] | None = Field(default=None, min_length=1)
    groups: dict[str, list[str]] = {}
    caller_attributes: list[str] = []
    expire_after: float = Field(default=_DAY, gt=0, le=_TEN_YEARS_IN_DAYS * _DAY)
    wait: float = Field(default=0, ge=0, le=_DAY)
    max_pending: int = Field(default=250, ge=1)
    keep_days: float = Field(default=30, gt=0, le=_TEN_YEARS_IN_DAYS)
    webhook: str | None = Field(default=None, min_length=1, repr=False)
    webhook_secret: str | None = Field(default=None, min_length=1, repr=False)
    console_url: str | None = Field(default=None, min_length=1)

    @property
    def keep_seconds(self) -> float:
        """How long a request is kept once it has ended."""
        return self.keep_days * _DAY
