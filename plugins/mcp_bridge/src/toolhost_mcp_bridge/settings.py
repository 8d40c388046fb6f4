"""The `[plugins.mcp_bridge]` table."""

import re
from typing import Self

from pydantic import BaseModel, ConfigDict, Field, model_validator


class _Table(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)


class ServerSettings(_Table):
    """A server to mount: a program, or an address. Values in `env` and `headers` may hold `${VARIABLE}`."""

    command: str = ""
    args: list[str] = []
    env: dict[str, str] = {}
    url: str = Field(default="", pattern="^(https?://.+)?$")
    headers: dict[str, str] = {}
    read_only: list[str] = []
    trust_read_only_hints: bool = False
    private: bool = False
    timeout: float | None = Field(default=None, gt=0)

    @model_validator(mode="after")
    def _one_kind(self) -> Self:
        if bool(self.command) == bool(self.url) or (self.headers if self.command else self.args or self.env):
            raise ValueError("give either command, with args and env, or url, with headers")
        return self


class TokenSettings(_Table):
    """What the bearer of one token may call."""

    allow: list[str] | None = None


class BridgeSettings(_Table):
    """Mounted servers, and who may reach ours over HTTP."""

    servers: dict[str, ServerSettings] = {}
    tokens: dict[str, TokenSettings] = {}
    allowed_hosts: list[str] = []
    allowed_origins: list[str] = []

    @model_validator(mode="after")
    def _usable_names(self) -> Self:
        for name in self.servers:
            if not re.fullmatch(r"[A-Za-z_][A-Za-z0-9_-]{0,31}", name):
                raise ValueError(f"the server name {name} must be up to 32 letters, digits, _ or -, a letter first")
        return self
