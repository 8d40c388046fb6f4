"""What the tools return."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from toolhost_shop_analytics.domain import Period

_NOTE = "What to tell the user: demo data, missing data, and rows that could not be read"


class _Answer(BaseModel):
    model_config = ConfigDict(defer_build=True)  # built on first use, to keep start-up quick


class _ForPeriod(_Answer):
    period: Period = Field(description="The period that was asked for")
    date_from: datetime = Field(description="Its start, included")
    date_to: datetime = Field(description="Its end, excluded")


class OpenOrder(_Answer):
    """An unfinished order."""

    id: int | str = Field(description="The order's id")
    status: str = Field(description="Its status, in lower case")
    created_at: datetime = Field(description="When it was placed")
    age_hours: float = Field(description="Hours since then")


class OpenOrders(_Answer):
    """The orders that are not closed."""

    as_of: datetime = Field(description="The moment that ages are measured at")
    total_count: int = Field(description="How many orders are open")
    by_status: dict[str, int] = Field(description="How many have each status")
    oldest: list[OpenOrder] = Field(description="The oldest five, oldest first")
    note: str | None = Field(description=_NOTE)


class Category(_Answer):
    """A category's sales."""

    category: str = Field(description="Its name")
    revenue: float = Field(description="Its items' amounts, before discounts and delivery")
    orders: int = Field(description="How many orders have an item of it")


class Sales(_ForPeriod):
    """The orders paid in a period, without cancelled and refunded ones."""

    currency: str = Field(description="The currency of every amount")
    revenue: float = Field(description="The sum of order totals: goods - discount + delivery")
    profit: float | None = Field(description="Before real delivery expenses; null if no item has a cost")
    orders: int = Field(description="How many orders")
    avg_check: float | None = Field(description="Revenue for each order; null with no orders")
    best: Category | None = Field(description="The category with the most revenue")
    worst: Category | None = Field(description="The category with the least revenue, of those that sold")
    skipped_items: int = Field(description="Items with no cost, which add nothing to profit")
    orders_without_payment: int | None = Field(description="Orders with no succeeded payment; null with no payments")
    orders_with_several_payments: int | None = Field(description="Orders with more than one; each counts once")
    note: str | None = Field(description=_NOTE)


class Interest(_ForPeriod):
    """How shoppers treated one product. The analytics figures are null where there is no analytics data."""

    product: str = Field(description="The name of the product that was matched")
    sku: str = Field(description="Its SKU")
    buckets: int | None = Field(description="How many hours of the period have data for it")
    views: int | None = Field(description="How often it was viewed")
    cart_adds: int | None = Field(description="How often it was added to a cart")
    cart_rate_pct: float | None = Field(description="Cart adds for each 100 views")
    peak_hour: datetime | None = Field(description="The start of the hour with the most views")
    orders: int = Field(description="How many paid orders have it")
    data_available_from: datetime | None = Field(description="When the analytics data starts")
    note: str | None = Field(description=_NOTE)


class RecentOrder(_Answer):
    """An order, put together from its items."""

    id: int | str = Field(description="The order's id")
    created_at: datetime = Field(description="When it was placed")
    status: str = Field(description="Its status, in lower case")
    items: list[str] = Field(description="Each item's name and quantity; after eight, a count of the rest")
    total: float = Field(description="Goods - discount + delivery")


class RecentOrders(_ForPeriod):
    """The latest orders placed in a period, whatever their status."""

    currency: str = Field(description="The currency of the totals")
    orders: list[RecentOrder] = Field(description="Newest first")
    total_count: int = Field(description="How many orders the period has")
    truncated: bool = Field(description="Whether it has more than are listed")
    note: str | None = Field(description=_NOTE)
