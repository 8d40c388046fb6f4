"""The keys of `toolhost.toml`. They have a module of their own, so that pydantic loads only when there is a file."""

from dataclasses import fields
from typing import Annotated, Any

from pydantic import BaseModel, Field, create_model

from toolhost._base.limits import Limits


class LintKeys(BaseModel):
    """The `[lint]` table."""

    ignore: dict[str, list[str]] = {}


class _KeysBesideLimits(BaseModel):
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
    repair: bool = True
    lint: LintKeys = LintKeys()
    plugins: dict[str, dict[str, Any]] = {}


_LIMITS: dict[str, Any] = {limit.name: (limit.type, Field(limit.default, **limit.metadata)) for limit in fields(Limits)}
ConfigKeys = create_model("ConfigKeys", __base__=_KeysBesideLimits, **_LIMITS)
