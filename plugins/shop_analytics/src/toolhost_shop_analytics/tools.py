"""The four tools, as a model sees them."""

from typing import Annotated

from pydantic import Field

from toolhost import Inject, Now, tool
from toolhost_shop_analytics.answers import Interest, OpenOrders, RecentOrders, Sales
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.domain import MOST_ORDERS, Period, capped_limit
from toolhost_shop_analytics.reports import interest, orders, sales

_Period = Annotated[Period, Field(description="day: today, the last 24 hours; week: 7 days; month: 30 days")]
_LIMIT = (
    "How many orders to list. Always give it if the user names a number, even in words such as two or ten; "
    "above 20, give 20"
)


@tool(read_only=True)
def get_open_orders(db: Inject[ShopDB], now: Inject[Now]) -> OpenOrders:
    """Count the shop's unfinished orders by status, and name the 5 oldest with their age in hours.

    Use it for orders that are open, in progress, waiting or stuck right now. For the newest orders, use
    get_recent_orders.
    """
    return orders.open_orders(db, db.clock(now))


@tool(read_only=True)
def get_sales(period: _Period, db: Inject[ShopDB], now: Inject[Now]) -> Sales:
    """Get the shop's revenue, profit, number of paid orders, average check, and best and worst category.

    Use it for any question about money or sales totals; amounts are in the shop's currency, for at most 30 days. To
    list single orders, use get_recent_orders.
    """
    return sales.sales(db, period, db.clock(now))


@tool(read_only=True)
def get_product_interest(
    product: Annotated[str, Field(description="The product's name or SKU, in the user's own words", pattern=r"\S")],
    period: _Period,
    db: Inject[ShopDB],
    now: Inject[Now],
) -> Interest:
    """Count one product's views, cart adds and paid orders, with its cart rate in percent and its peak hour.

    Use it when a product is named; the data covers about 30 days. For the whole shop's money, use get_sales.
    """
    return interest.interest(db, product, period, db.clock(now))


@tool(read_only=True)
def get_recent_orders(
    period: _Period,
    limit: Annotated[int, Field(description=_LIMIT, ge=1, le=MOST_ORDERS)] = 10,
    *,
    db: Inject[ShopDB],
    now: Inject[Now],
) -> RecentOrders:
    """List the latest orders placed in a period, newest first, each with its items and total in the shop's currency.

    Use it to show orders; it lists at most 20. For sums use get_sales, and for unfinished orders use get_open_orders.
    """
    return orders.recent_orders(db, period, capped_limit(limit), db.clock(now))
