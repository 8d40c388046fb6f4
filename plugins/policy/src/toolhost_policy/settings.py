"""The keys of `[plugins.policy]`."""

from typing import Annotated, Literal

from pydantic import BaseModel, Field

from toolhost.plumbing import tool_matches

Word = Annotated[str, Field(min_length=1)]


class Entry(BaseModel):
    """What a rule, a limit and a redaction all have. An entry with no `name` is named after its place."""

    tools: list[Word] = Field(min_length=1)
    name: str = Field("", max_length=100)

    def covers(self, tool: str, plugin: str | None) -> bool:
        """Say whether the entry is about this tool."""
        return tool_matches(self.tools, tool, plugin)


class RuleSettings(Entry):
    """One `[[plugins.policy.rules]]`."""

    when: Word = "true"
    then: Literal["ask", "deny"]
    reason: str = ""


class LimitSettings(Entry):
    """One `[[plugins.policy.limits]]`."""

    rate: str
    per: Literal["caller", "tool"] = "caller"


class RedactSettings(Entry):
    """One `[[plugins.policy.redact]]`."""

    keys: list[Word] = []
    patterns: list[Word] = []


class PolicySettings(BaseModel):
    """The whole table. `store` is the URL of the Redis that replicas count calls in."""

    rules: list[RuleSettings] = []
    limits: list[LimitSettings] = []
    redact: list[RedactSettings] = []
    store: Word | None = None
