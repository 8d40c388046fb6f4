"""Calendar periods, rankings, breakdowns and single orders: by example, and against a naive calculation."""

from collections import Counter
from datetime import UTC, date, datetime, timedelta
from functools import partial
from pathlib import Path
from zoneinfo import ZoneInfo, available_timezones

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from toolhost_shop_analytics import (
    ShopSettings,
    demo,
    get_product_interest,
    get_sales,
    get_sales_breakdown,
    rank_products,
)
from toolhost_shop_analytics.importing import Recipe, make_copy

WEEK = {"period": "week"}


@pytest.mark.parametrize(
    ("now", "zone", "period", "ranges"),
    [
        # The clocks go forward, so this day has 23 hours.
        (
            "2026-03-30T08:00Z",
            "Europe/Berlin",
            "yesterday",
            "03-29T00:00+01 03-30T00:00+02 03-28T00:00+01 03-29T00:00+01",
        ),
        (
            "2026-03-31T08:00Z",
            "Europe/Berlin",
            "this_week",
            "03-30T00:00+02 03-31T10:00+02 03-23T00:00+01 03-24T10:00+01",
        ),
        (
            "2026-03-31T22:00Z",
            "Europe/Moscow",
            "last_month",
            "03-01T00:00+03 04-01T00:00+03 02-01T00:00+03 03-01T00:00+03",
        ),
        # February has no 30th.
        (
            "2026-03-30T08:00Z",
            "Asia/Tokyo",
            "this_month",
            "03-01T00:00+09 03-30T17:00+09 02-01T00:00+09 03-01T00:00+09",
        ),
        # This day has no midnight.
        ("2026-03-08T16:00Z", "America/Havana", "today", "03-08T01:00-04 03-08T12:00-04 03-07T00:00-05 03-07T12:00-05"),
    ],
)
def test_a_period_and_the_one_before_follow_the_shops_clocks(shop, now, zone, period, ranges):
    sales = shop(as_of=now, timezone=zone).dispatch("get_sales", {"period": period}).value
    times = [part[end] for part in (sales, sales["previous"]) for end in ("date_from", "date_to")]
    assert [time[5:16] + time[19:22] for time in times] == ranges.split()


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({}, "period is required"),
        ({"first_day": "2026-03-01"}, "give period, or both"),
        ({**WEEK, "first_day": "2026-03-01", "last_day": "2026-03-02"}, "not both"),
        ({"first_day": "2026-03-02", "last_day": "2026-03-01"}, "swap them"),
        ({"first_day": "0001-01-01", "last_day": "9999-12-31"}, "1900 to 2200"),
    ],
)
def test_a_muddled_period_is_refused(shop, arguments, words):
    assert words in shop().dispatch("get_sales", arguments).error.message


def test_grams_and_pieces_are_ranked_apart(shop):
    ranking = shop().dispatch("rank_products", {"by": "units", **WEEK}).value
    assert [(row["sku"], row["value"], row["unit"]) for row in ranking["products"]] == [
        ("MUG-NORTH", 3, "pcs"),
        ("TIN", 1, "pcs"),
    ]
    assert [(row["sku"], row["value"], row["unit"]) for row in ranking["in_other_units"]] == [("TEA-1", 250, "g")]


@pytest.mark.parametrize(
    ("arguments", "rows"),
    [
        ({"by": "viewed_not_bought"}, [("MUG-SOUTH", 7), ("MUG-NORTH", 30)]),
        ({"by": "views", "limit": 1}, [("MUG-NORTH", 30)]),
        ({"by": "profit"}, [("MUG-NORTH", 900), ("TEA-1", 850)]),
        ({"by": "revenue", "direction": "bottom", "limit": 3}, [("MUG-SOUTH", 0), ("TEA-2", 0), ("TIN", 150)]),
    ],
)
def test_rankings(shop, arguments, rows):
    ranking = shop().dispatch("rank_products", {**arguments, **WEEK}).value
    assert [(row["sku"], row["value"]) for row in ranking["products"]] == rows


def test_views_are_not_ranked_without_analytics(shop):
    ranking = shop(analytics_db=None).dispatch("rank_products", {"by": "viewed_not_bought", **WEEK}).value
    assert ranking["products"] == []
    assert "no analytics_db" in ranking["note"]


def test_categories_add_up_with_a_row_for_the_rest(shop):
    rows = shop().dispatch("get_sales_breakdown", {"by": "category", **WEEK}).value["rows"]
    assert {row["key"]: row["revenue"] for row in rows} == {"Tea": 1600, "Mugs": 1500, "Tins": 150, "(not goods)": 200}


def test_a_long_breakdown_is_bounded_and_still_adds_up(shop):
    host = shop("UPDATE orders SET paid_at = '2026-01-02' WHERE id = 6")
    answer = host.dispatch("get_sales_breakdown", {"by": "day", "period": "this_year"}).value
    assert len(answer["rows"]) == 62
    assert answer["rows"][0] == {"key": "(earlier)", "revenue": 500, "orders": 1}
    assert sum(row["revenue"] for row in answer["rows"]) == answer["revenue"]


@pytest.mark.parametrize("number", [1, "1", "#1", " № 1"])
def test_an_order_is_found_however_its_number_is_typed(shop, number):
    order = shop().dispatch("get_shop_order", {"order": number}).value
    assert order["items"] == ["Чай зелёный, 250 g", "Кружка «Север» x2"]
    assert order["total"] == 2800


@pytest.mark.parametrize("number", ["99", "1 OR 1=1", "%", "9" * 500])
def test_an_unknown_order_is_not_found(shop, number):
    assert shop().dispatch("get_shop_order", {"order": number}).value["found"] is False


def test_a_shipped_order_is_open_but_not_to_be_shipped(shop):
    assert shop().dispatch("get_open_orders").value["to_ship"] == {"count": 1, "paid": 0, "unpaid": 1, "oldest": [5]}


def test_yesterday_on_the_demo_is_not_the_last_24_hours(make_host):
    host = make_host(plugin="shop_analytics")
    assert host.dispatch("get_sales", {"period": "yesterday"}).value["revenue"] == 14105  # orders 1190 to 1197
    assert host.dispatch("get_sales", {"period": "day"}).value["revenue"] == 19220


def test_a_copy_of_the_demo_answers_as_the_demo_does(imported, make_host):
    direct = make_host(plugin="shop_analytics")
    ask = imported(demo.cached()[0], "--currency", "RUB", now=demo.CLOCK)
    for tool, arguments in [
        ("get_open_orders", {}),
        ("get_sales", {"period": "this_week"}),
        ("get_recent_orders", WEEK),
        ("rank_products", {"by": "profit", "period": "last_month"}),
        ("get_sales_breakdown", {"by": "category", **WEEK}),
        ("get_shop_order", {"order": "1042"}),
    ]:
        assert {**ask(tool, **arguments), "note": ""} == {**direct.dispatch(tool, arguments).value, "note": ""}


def days_of(period, today):
    """List a calendar period's days, by asking each day near today whether it belongs."""
    unit = period.partition("_")[2] or "day"
    name = {"day": date.toordinal, "week": lambda d: d.isocalendar()[:2], "month": lambda d: (d.year, d.month)}.get(
        unit, lambda d: d.year
    )
    days = [today - timedelta(days=n) for n in range(800)]
    names = list(dict.fromkeys(map(name, days)))
    wanted = names[0 if period.startswith(("this", "today")) else 1]
    return {day for day in days if name(day) == wanted}


PERIODS = ["today", "yesterday", *(f"{when}_{unit}" for when in ("this", "last") for unit in ("week", "month", "year"))]
ODD_ZONES = ["America/Havana", "America/Santiago", "Asia/Kathmandu", "Australia/Lord_Howe", "Europe/Berlin"]
CLOCK_CHANGES = [datetime(2026, month, day) for month, day in [(3, 8), (3, 29), (4, 5), (9, 6), (10, 25), (11, 1)]]
KEYS = {
    "day": lambda time: f"{time:%F}",
    "week": lambda time: f"{date.fromisocalendar(*time.isocalendar()[:2], 1)}",
    "month": lambda time: f"{time:%Y-%m}",
    "weekday": lambda time: f"{time:%A}",
    "hour": lambda time: f"{time:%H}:00",
}
ages = st.one_of(*(st.integers(-60, days * 1440) for days in (2, 14, 62, 730)))
lines = st.lists(st.tuples(st.integers(0, 3), st.integers(1, 9), st.integers(1, 99)), min_size=1, max_size=3)


@settings(derandomize=True, deadline=None, database=None, max_examples=60, suppress_health_check=list(HealthCheck))
@given(
    zone=st.sampled_from(ODD_ZONES) | st.sampled_from(sorted(available_timezones() - {"localtime"})),
    now=st.builds(lambda day, n: day + timedelta(minutes=n), st.sampled_from(CLOCK_CHANGES), st.integers(0, 4000))
    | st.datetimes(datetime(2024, 1, 1), datetime(2027, 1, 1)),
    period=st.sampled_from(PERIODS),
    by=st.sampled_from(sorted(KEYS)),
    orders=st.lists(st.tuples(ages, st.sampled_from(["paid", "paid", "refunded", "voided"]), lines), min_size=8),
    is_copy=st.booleans(),
)
def test_random_shops_in_random_zones_agree_with_a_naive_calculation(
    database, answer_of, zone, now, period, by, orders, is_copy
):
    now = now.replace(microsecond=0, tzinfo=UTC)
    dated = [(now - timedelta(minutes=age), status, items) for age, status, items in orders]
    tables = {
        "products(id, sku, name, category, unit, is_active)": [(n, f"S{n}", f"P{n}", "C", "pcs", 1) for n in range(4)],
        "orders(id, status, created_at, paid_at, discount, delivery_cost)": [
            (n, status, time.isoformat(), time.isoformat(), 0, 5) for n, (time, status, _) in enumerate(dated)
        ],
        "order_items(order_id, product_id, quantity, unit_price, unit_cost)": [
            (n, *item, 1) for n, (_, _, items) in enumerate(dated) for item in items
        ],
    }
    path = database("random.db", tables)
    if is_copy:
        make_copy(Recipe(sources=[str(path)], timezone=zone), Path("copy.db"), ShopSettings())
        path = Path("copy.db")
    ask = partial(answer_of, settings={"shop_db": path, "timezone": zone}, now=now, period=period)
    days = days_of(period, now.astimezone(ZoneInfo(zone)).date())
    sales = ask(get_sales)
    by_days = ask(get_sales, period=None, first_day=min(days), last_day=max(days))
    rows = ask(get_sales_breakdown, by=by)["rows"]
    ranked = ask(rank_products, by="revenue")["products"]
    interest = ask(get_product_interest, product="S1")

    start, end = (datetime.fromisoformat(sales["previous"][field]) for field in ("date_from", "date_to"))
    parts, products, refunded, units, before = Counter(), Counter(), 0, 0, 0
    for time, status, items in dated:
        total, local = 5 + sum(count * price for _, count, price in items), time.astimezone(ZoneInfo(zone))
        before += total if status == "paid" and start <= time < end else 0
        if time < now and local.date() in days and status == "refunded":
            refunded += total
        elif time < now and local.date() in days and status == "paid":
            parts[KEYS[by](local)] += total
            units += sum(count for product, count, _ in items if product == 1)
            for product, count, price in items:
                products[f"S{product}"] += count * price
    assert sales["revenue"] == by_days["revenue"] == sum(row["revenue"] for row in rows) == parts.total()
    assert sales["refunds"]["amount"] == refunded
    assert sales["previous"]["revenue"] == before
    assert all(row["revenue"] == parts[row["key"]] for row in rows if row["key"] != "(earlier)")
    assert [(row["sku"], row["value"]) for row in ranked] == sorted(products.items(), key=lambda p: (-p[1], p[0]))
    assert interest["units_sold"] == units
