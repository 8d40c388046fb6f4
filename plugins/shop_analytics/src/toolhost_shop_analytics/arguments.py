"""What the tools take. Every word here goes to the model with each request, so there are few."""

from datetime import date
from typing import Annotated, Any, Literal, Self

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field, model_validator

from toolhost_shop_analytics.domain import MOST_ORDERS
from toolhost_shop_analytics.period_names import FORMS, check_period
from toolhost_shop_analytics.periods import check_choice

Measure = Literal["revenue", "units", "profit", "views", "viewed_not_bought"]
Direction = Literal["top", "bottom"]
Grouping = Literal["day", "week", "month", "category", "weekday", "hour"]
MAX_RANKED = 20

_YearAsText = BeforeValidator(lambda given: str(given) if isinstance(given, int) else given, str | int)
_Period = Annotated[str, _YearAsText, AfterValidator(check_period)]
_PERIOD = FORMS[0].upper() + FORMS[1:]
_EXAMPLES = ["last_week"]


class _Arguments(BaseModel):
    model_config = ConfigDict(extra="forbid", defer_build=True)  # built on first use, to keep start-up quick


class PeriodArguments(_Arguments):
    """A period, or a run of days."""

    period: _Period | None = Field(default=None, description=_PERIOD, examples=_EXAMPLES)
    first_day: date | None = Field(default=None, description="With last_day, in place of period")
    last_day: date | None = Field(default=None, description="Included")

    @model_validator(mode="after")
    def _one_or_the_other(self) -> Self:
        check_choice(self.period, self.first_day, self.last_day)
        return self


class InterestArguments(PeriodArguments):
    """Which product, and when."""

    product: str = Field(description="Its name or SKU", pattern=r"\S")


class RankingArguments(PeriodArguments):
    """What to rank by, and when."""

    by: Measure = Field(description="The measure that the question names")
    direction: Direction = Field(default="top", description="top for the most, bottom for the least")
    limit: int = Field(default=5, description="How many", ge=1, le=MAX_RANKED)


class BreakdownArguments(PeriodArguments):
    """What to split by, and when."""

    by: Grouping = Field(description="What to split by")


class RecentArguments(_Arguments):
    """How many orders, and of when."""

    period: _Period | None = Field(default=None, description=_PERIOD, examples=_EXAMPLES)
    limit: int = Field(default=10, description="How many to list", ge=1, le=MOST_ORDERS)

    @model_validator(mode="after")
    def _has_period(self) -> Self:
        # The schema could require it, but its refusal would not name the forms that work.
        check_choice(self.period, None, None)
        return self


OrderNumber = Annotated[int | Annotated[str, Field(pattern=r"\S")], Field(description="Its number")]


def for_models(schema: dict[str, Any]) -> dict[str, Any]:
    """Offer one way to say when, since given two a model sends both or neither. It also skips an optional count."""
    properties = {name: node for name, node in schema["properties"].items() if name not in ("first_day", "last_day")}
    properties["period"] = {"type": "string", "description": _PERIOD, "examples": _EXAMPLES}
    required = {*schema.get("required", ()), "period", "limit"}
    return {**schema, "properties": properties, "required": [name for name in properties if name in required]}
