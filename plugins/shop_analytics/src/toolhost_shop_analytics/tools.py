"""The seven tools, as a model sees them. Each loads its report on first use, since every command imports this."""

from datetime import date
from typing import ParamSpec, TypeVar

from toolhost import Inject, Now, Tool, tool
from toolhost_shop_analytics.answers import Breakdown, Interest, OpenOrders, Ranking, RecentOrders, Sales, ShopOrder
from toolhost_shop_analytics.arguments import (
    MAX_RANKED,
    BreakdownArguments,
    Direction,
    Grouping,
    InterestArguments,
    Measure,
    OrderNumber,
    PeriodArguments,
    RankingArguments,
    RecentArguments,
    for_models,
)
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.domain import capped_limit
from toolhost_shop_analytics.periods import Window, window

P = ParamSpec("P")
R = TypeVar("R")


def _as_offered(whole: Tool[P, R]) -> Tool[P, R]:
    return whole.replace(offered_schema=lambda: for_models(whole.schema))


@tool(read_only=True)
def get_open_orders(db: Inject[ShopDB], now: Inject[Now]) -> OpenOrders:
    """Count the shop's unfinished orders by status, and those still to be shipped. It names the 5 oldest."""
    from toolhost_shop_analytics.reports.open_orders import open_orders

    return open_orders(db, db.clock(now))


@_as_offered
@tool(args=PeriodArguments, read_only=True)
def get_sales(
    period: str | None,
    db: Inject[ShopDB],
    now: Inject[Now],
    *,
    first_day: date | None = None,
    last_day: date | None = None,
) -> Sales:
    """Get the shop's revenue, profit, paid orders, average check, refunds, tax, and best and worst category.

    It also gives the previous period, with the change in percent.
    """
    from toolhost_shop_analytics.reports.sales import sales

    return sales(db, _window(db, now, period, first_day, last_day))


@_as_offered
@tool(args=InterestArguments, read_only=True)
def get_product_interest(
    product: str,
    period: str | None,
    db: Inject[ShopDB],
    now: Inject[Now],
    *,
    first_day: date | None = None,
    last_day: date | None = None,
) -> Interest:
    """Count one product's units sold, revenue, paid orders, views and cart adds.

    It names the busiest hour of the day.
    """
    from toolhost_shop_analytics.reports.interest import interest

    return interest(db, product, _window(db, now, period, first_day, last_day, with_views=True))


@_as_offered
@tool(args=RecentArguments, read_only=True)
def get_recent_orders(period: str, limit: int = 10, *, db: Inject[ShopDB], now: Inject[Now]) -> RecentOrders:
    """List the shop's latest orders, newest first, with items and totals. To count or sum orders use get_sales."""
    from toolhost_shop_analytics.reports.orders import recent_orders

    return recent_orders(db, _window(db, now, period), capped_limit(limit))


@_as_offered
@tool(args=RankingArguments, read_only=True)
def rank_products(
    by: Measure,
    period: str | None = None,
    limit: int = 5,
    *,
    direction: Direction = "top",
    first_day: date | None = None,
    last_day: date | None = None,
    db: Inject[ShopDB],
    now: Inject[Now],
) -> Ranking:
    """Find which products are best or worst by revenue, units sold, profit or views.

    It also finds those viewed but not bought.
    """
    from toolhost_shop_analytics.reports.ranking import ranking

    asked = _window(db, now, period, first_day, last_day, with_views=by in ("views", "viewed_not_bought"))
    return ranking(db, by, direction, max(1, min(limit, MAX_RANKED)), asked)


@_as_offered
@tool(args=BreakdownArguments, read_only=True)
def get_sales_breakdown(
    by: Grouping,
    period: str | None = None,
    *,
    first_day: date | None = None,
    last_day: date | None = None,
    db: Inject[ShopDB],
    now: Inject[Now],
) -> Breakdown:
    """Split the shop's revenue and orders by day, week, month, weekday, hour or category.

    For totals use get_sales.
    """
    from toolhost_shop_analytics.reports.breakdown import breakdown

    return breakdown(db, by, _window(db, now, period, first_day, last_day))


@tool(read_only=True)
def get_shop_order(order: OrderNumber, *, db: Inject[ShopDB]) -> ShopOrder:
    """Get one of the shop's orders by number. It has the status, items, total and refunds."""
    from toolhost_shop_analytics.reports.orders import shop_order

    return shop_order(db, str(order))


def _window(
    db: ShopDB,
    now: Now,
    period: str | None,
    first_day: date | None = None,
    last_day: date | None = None,
    *,
    with_views: bool = False,
) -> Window:
    from toolhost_shop_analytics.reports.start import data_start

    return window(period, first_day, last_day, db.clock(now), db.zone, lambda: data_start(db, with_views=with_views))
