"""The `[plugins.agent]` table."""

from pydantic import BaseModel, ConfigDict, Field

_SYSTEM = (
    "Call a tool for each thing that is asked. Then answer briefly from the results, and make nothing up. "
    "Always reply in the language that the user wrote in."
)


class AgentSettings(BaseModel):
    """Defaults for `ask` and `eval`."""

    model_config = ConfigDict(extra="forbid", defer_build=True)

    model: str | None = None
    base_url: str | None = None
    max_steps: int = Field(default=4, ge=1)
    system: str = _SYSTEM
    context_size: int = Field(default=8192, ge=256)
    max_tokens: int | None = Field(default=None, ge=1)
    timeout: float = Field(default=600, gt=0, le=86_400)
    retries: int = Field(default=2, ge=0)
    timezone: str | None = None
    store: str | None = Field(default=None, min_length=1, repr=False)
    runs: str | None = Field(default=None, min_length=1)
    keep_days: float = Field(default=30, gt=0)
