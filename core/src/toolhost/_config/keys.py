"""The keys of `toolhost.toml`. They have a module of their own, so that pydantic loads only when there is a file."""

from typing import Annotated, Any

from pydantic import BaseModel, Field

from toolhost._audit.rotation import DEFAULT_KEEP
from toolhost._base.limits import Limits


class LintKeys(BaseModel):
    """The `[lint]` table."""

    ignore: dict[str, list[str]] = {}


class ConfigKeys(BaseModel):
    """The top level."""

    allow: list[str] = ["*"]
    deny: list[str] = []
    auto_approve: list[str] = []
    isolate: list[str] = []
    disable: list[str] = []
    load: list[Annotated[str, Field(min_length=1)]] = []
    require: list[str] = []
    approver: str | None = Field(None, min_length=1)
    mask: list[Annotated[str, Field(min_length=1)]] = []
    log: str = Field("tool_calls.log", min_length=1)
    log_max_bytes: int | None = Field(None, ge=1)
    log_keep: int = Field(DEFAULT_KEEP, ge=1)
    repair: bool = True
    timeout: float = Field(Limits.timeout, gt=0)
    hook_timeout: float = Field(Limits.hook_timeout, gt=0)
    max_result_chars: int = Field(Limits.max_result_chars, ge=100)
    max_argument_bytes: int = Field(Limits.max_argument_bytes, ge=1)
    max_argument_depth: int = Field(Limits.max_argument_depth, ge=1, le=150)
    max_threads: int = Field(Limits.max_threads, ge=1)
    memory_limit_mb: int = Field(Limits.memory_limit_mb, ge=64)
    lint: LintKeys = LintKeys()
    plugins: dict[str, dict[str, Any]] = {}
