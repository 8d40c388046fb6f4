"""What the tools return."""

from datetime import datetime

from pydantic import BaseModel, ConfigDict, Field

from toolhost_shop_analytics.arguments import Direction, Grouping, Measure

_NOTE = "Caveats: demo data, data that covers part of the period, and money that was left out"


class _Answer(BaseModel):
    model_config = ConfigDict(defer_build=True)  # built on first use, to keep start-up quick


class _ForPeriod(_Answer):
    period: str | None = Field(description="The period that was asked for; null for first_day and last_day")
    date_from: datetime = Field(description="The start of the range that was used, included")
    date_to: datetime = Field(description="Its end, excluded")


class OpenOrder(_Answer):
    """An unfinished order."""

    id: int | str = Field(description="The order's id")
    status: str = Field(description="Its status, in lower case")
    created_at: datetime = Field(description="When it was placed")
    age_hours: float = Field(description="Hours since then")


class ToShip(_Answer):
    """The open orders that have not been shipped."""

    count: int = Field(description="How many")
    paid: int = Field(description="How many of them are paid")
    unpaid: int = Field(description="How many await payment too")
    oldest: list[int | str] = Field(description="The ids of the oldest five, oldest first")


class OpenOrders(_Answer):
    """The orders that are not closed."""

    as_of: datetime = Field(description="The moment that ages are measured at")
    total_count: int = Field(description="How many orders are open")
    by_status: dict[str, int] = Field(description="How many have each status")
    to_ship: ToShip | None = Field(description="What still has to be shipped; null if the data doesn't tell")
    oldest: list[OpenOrder] = Field(description="The oldest five, oldest first")
    note: str | None = Field(description=_NOTE)


class Category(_Answer):
    """A category's sales."""

    category: str = Field(description="Its name")
    revenue: float = Field(description="Its items' amounts, before discounts and delivery")
    orders: int | None = Field(description="How many orders have an item of it")


class Refunds(_Answer):
    """Orders refunded in full, partial refunds and credit notes. None of it is in revenue."""

    count: int = Field(description="How many")
    amount: float = Field(description="Their sum")
    rate_pct: float | None = Field(description="That sum in percent of revenue before refunds")


class Accounts(_Answer):
    """The accountant's lines: gross - discounts + shipping + tax_charged + other - refunds = net."""

    gross: float = Field(description="The goods sold, before discounts and refunds, and without any known tax")
    discounts: float | None = Field(description="The discounts given; null if the source has none")
    shipping: float | None = Field(description="What was charged for delivery; null if the source has none")
    tax_charged: float | None = Field(description="The tax charged, before refunds; null if the source has none")
    other: float = Field(description="What order totals hold beyond those, such as tips and duties")
    refunds: float = Field(description="What was given back, with its shipping and tax")
    net: float = Field(description="What is left, which is revenue")


class Previous(_Answer):
    """The like period before. Of a period that is still running, only the same part is taken."""

    date_from: datetime = Field(description="Its start, included")
    date_to: datetime = Field(description="Its end, excluded")
    revenue: float = Field(description="Its revenue")
    profit: float | None = Field(description="Its profit")
    orders: int | None = Field(description="Its orders")
    avg_check: float | None = Field(description="Its revenue for each order")
    revenue_change_pct: float | None = Field(description="The change in revenue since then; null from 0")
    profit_change_pct: float | None = Field(description="The change in profit")
    orders_change_pct: float | None = Field(description="The change in orders")
    avg_check_change_pct: float | None = Field(description="The change in the average check")


class Sales(_ForPeriod):
    """The orders paid in a period, without cancelled and refunded ones."""

    currency: str = Field(description="The currency of every amount")
    revenue: float = Field(description="The sum of order totals, less refunds")
    profit: float | None = Field(description="Before real delivery expenses; null if no item has a cost")
    orders: int | None = Field(description="How many orders; null if the source has no order numbers")
    avg_check: float | None = Field(description="Revenue for each order; null with no orders")
    refunds: Refunds = Field(description="What was given back")
    tax: float | None = Field(description="The tax within revenue; null if the data has none")
    accounts: Accounts | None = Field(description="From gross to net; null if the source has only its orders' totals")
    previous: Previous = Field(description="The period before, and the change")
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
    busiest_hour: int | None = Field(description="The hour of the day, 0 to 23 in the shop's zone, with the most views")
    orders: int | None = Field(description="How many paid orders have it")
    units_sold: int | float | None = Field(description="How much of it they have, less returns; null if unknown")
    unit: str | None = Field(description="What that is counted in: pcs, or g for grams; null if the data doesn't say")
    revenue: float | None = Field(description="Its items' amounts less returns, before discounts; null if unknown")
    currency: str = Field(description="The currency of revenue")
    data_available_from: datetime | None = Field(description="When the analytics data starts")
    note: str | None = Field(description=_NOTE)


class RecentOrder(_Answer):
    """An order, put together from its items."""

    id: int | str = Field(description="The order's id")
    created_at: datetime = Field(description="When it was placed")
    status: str = Field(description="Its status, in lower case")
    items: list[str] = Field(description="Each item's name and quantity; after eight, a count of the rest")
    total: float = Field(description="Its own total, or else goods - discount + delivery; before refunds")


class RecentOrders(_ForPeriod):
    """The latest orders placed in a period, whatever their status."""

    currency: str = Field(description="The currency of the totals")
    orders: list[RecentOrder] = Field(description="Newest first")
    total_count: int = Field(description="How many orders the period has")
    truncated: bool = Field(description="Whether it has more than are listed")
    note: str | None = Field(description=_NOTE)


class ShopOrder(_Answer):
    """One order, or word that there is none."""

    order: str = Field(description="Its number")
    found: bool = Field(description="Whether there is such an order; if not, the rest is null")
    status: str | None = Field(default=None, description="Its status, in lower case")
    created_at: datetime | None = Field(default=None, description="When it was placed")
    paid_at: datetime | None = Field(default=None, description="When it was paid; null if it was not")
    items: list[str] | None = Field(default=None, description="Each item's name and quantity; after 30, a count")
    currency: str | None = Field(default=None, description="The currency of every amount")
    discount: float | None = Field(default=None, description="Its discount")
    delivery: float | None = Field(default=None, description="What was charged for delivery")
    tax: float | None = Field(default=None, description="The tax within the total, where known")
    total: float | None = Field(default=None, description="Its total, before refunds")
    refunded: float | None = Field(default=None, description="How much of that was given back")
    note: str | None = Field(description=_NOTE)


class RankedProduct(_Answer):
    """A product's place in a ranking."""

    product: str = Field(description="Its name")
    sku: str = Field(description="Its SKU")
    value: int | float = Field(description="The figure that it is ranked by; for viewed_not_bought, its views")
    unit: str | None = Field(description="What the value is in: a currency, pcs, g or views; null if unknown")
    orders: int | None = Field(description="How many paid orders have it")


class Ranking(_ForPeriod):
    """The products at one end of a ranking, from that end."""

    by: Measure = Field(description="What they are ranked by")
    direction: Direction = Field(description="Which end")
    products: list[RankedProduct] = Field(description="The products; by units, only those sold in one unit")
    in_other_units: list[RankedProduct] = Field(description="By units, a separate ranking for each other unit")
    total_count: int = Field(description="How many products were ranked")
    note: str | None = Field(description=_NOTE)


class BreakdownRow(_Answer):
    """One part of the sales."""

    key: str = Field(description="A day, a week's Monday, a month, a category, a weekday or an hour")
    revenue: float = Field(description="Its revenue; for a category, its items' amounts")
    orders: int | None = Field(description="Its orders; an order counts in each of its categories")


class Breakdown(_ForPeriod):
    """A period's sales in parts, which add up to its revenue."""

    by: Grouping = Field(description="What each row is")
    currency: str = Field(description="The currency of every amount")
    revenue: float = Field(description="The whole period's revenue, as get_sales gives it")
    best: BreakdownRow | None = Field(description="The row with the most revenue, even if it is merged in rows")
    rows: list[BreakdownRow] = Field(description="In order of time; categories by revenue")
    note: str | None = Field(description=_NOTE)
