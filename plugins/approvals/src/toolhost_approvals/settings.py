"""The `[plugins.approvals]` table."""

import ipaddress
import os
import re

from pydantic import BaseModel, Field

from toolhost import Settings

_TEN_YEARS_IN_DAYS = 3650
_DAY = 24 * 60 * 60


class ApprovalSettings(BaseModel):
    """Times are in seconds. `store` and `webhook` may hold `${VARIABLE}`."""

    store: str | None = Field(default=None, min_length=1, repr=False)
    approvers: list[str] | None = Field(default=None, min_length=1)
    expire_after: float = Field(default=_DAY, gt=0, le=_TEN_YEARS_IN_DAYS * _DAY)
    wait: float = Field(default=0, ge=0, le=_DAY)
    max_pending: int = Field(default=250, ge=1)
    keep_days: float = Field(default=30, gt=0, le=_TEN_YEARS_IN_DAYS)
    webhook: str | None = Field(default=None, min_length=1, repr=False)

    @property
    def keep_seconds(self) -> float:
        """How long a request is kept once it has ended."""
        return self.keep_days * _DAY


def expanded(settings: Settings, key: str, text: str) -> str:
    """Put in the environment's variables. A missing one is an error, or each replica would use its own store."""

    def value(match: re.Match[str]) -> str:
        if found := os.environ.get(match[1], "").strip():
            return found
        raise settings.error(f"{key} needs the environment variable {match[1]}; set it")

    if re.search(r"\$\{(?!\w+\})", text):
        raise settings.error(f"{key} takes a variable only as ${{NAME}}, with no default; write it so")
    return re.sub(r"\$\{(\w+)\}", value, text).strip()


def is_loopback(host: str) -> bool:
    """Say whether a name or an address is this machine's own. No name is looked up."""
    try:
        return host == "localhost" or ipaddress.ip_address(host).is_loopback
    except ValueError:
        return False


def refuse_if_only_found(settings: Settings, key: str) -> None:
    """Refuse an address beyond loopback in a file that may be a stranger's."""
    if not settings.explicit:
        raise settings.error(
            f"{key} is not on this machine, and this file was only found; "
            "if it is yours, name it with --config or TOOLHOST_CONFIG"
        )
