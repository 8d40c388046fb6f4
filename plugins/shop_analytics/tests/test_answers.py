"""The tools on the small shop in conftest.py, whose figures are worked out there."""

from datetime import UTC, datetime, timedelta
from fractions import Fraction
from math import floor

import pytest
from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

from toolhost.testing import check_plugin
from toolhost_shop_analytics import ShopSettings, get_recent_orders, get_sales, open_shop

WEEK = {"period": "week"}


def test_contract():
    check_plugin("shop_analytics")


@pytest.mark.parametrize("isolate", [(), ["*"]])
def test_sales(shop, isolate):
    assert shop(isolate=isolate).dispatch("get_sales", WEEK).value == {
        "period": "week",
        "date_from": "2026-03-24T12:00:00Z",
        "date_to": "2026-03-31T12:00:00Z",
        "currency": "unknown",
        "revenue": 3450,  # 2800 + 500 + 150
        "profit": 1580,  # 1300 + 280 + 0
        "orders": 3,
        "avg_check": 1150,
        "refunds": {"count": 1, "amount": 500, "rate_pct": 12.7},  # of 3450 + 500
        "tax": None,
        "accounts": {
            **{"gross": 3750, "discounts": 100, "shipping": 300, "tax_charged": None},
            **{"other": 0, "refunds": 500, "net": 3450},
        },
        "previous": {
            "date_from": "2026-03-17T12:00:00Z",
            "date_to": "2026-03-24T12:00:00Z",
            **{"revenue": 500, "profit": 300, "orders": 1, "avg_check": 500},
            **{"revenue_change_pct": 590, "profit_change_pct": 426.7},
            **{"orders_change_pct": 200, "avg_check_change_pct": 130},
        },
        "best": {"category": "Tea", "revenue": 1600, "orders": 1},
        "worst": {"category": "Tins", "revenue": 150, "orders": 1},
        "skipped_items": 1,
        "orders_without_payment": 1,
        "orders_with_several_payments": 1,
        "note": "The data covers only part of the previous period. "
        "Profit is before real delivery expenses. 1 item(s) have no cost and add nothing to profit.",
    }


def test_a_month_adds_the_order_before_the_boundary(shop):
    month = shop().dispatch("get_sales", {"period": "month"}).value
    assert (month["revenue"], month["profit"], month["best"]) == (
        3950,
        1880,
        {"category": "Mugs", "revenue": 2000, "orders": 3},
    )


def test_profit_is_null_without_any_cost(shop):
    sales = shop("UPDATE order_items SET unit_cost = NULL").dispatch("get_sales", WEEK).value
    assert (sales["revenue"], sales["profit"], sales["skipped_items"]) == (3450, None, 4)


def test_an_empty_previous_period_has_no_profit_either_without_any_cost(shop):
    month = {"period": "month"}
    before = shop("UPDATE order_items SET unit_cost = NULL").dispatch("get_sales", month).value["previous"]
    assert (before["orders"], before["profit"]) == (0, None)


@pytest.mark.parametrize("tool", ["get_sales", "get_recent_orders", "get_product_interest"])
def test_an_empty_period_says_that_the_data_ended(shop, tool):
    arguments = {**WEEK, "product": "MUG-NORTH"} if "product" in tool else WEEK
    value = shop(as_of="2027-01-01").dispatch(tool, arguments).value
    assert not value["orders"]
    assert "before the period starts" in value["note"]
    assert "data ends" not in shop(as_of="2020-01-01").dispatch(tool, arguments).value["note"]


def test_a_breakdown_names_its_best_row_though_it_was_merged(shop):
    host = shop("UPDATE orders SET paid_at = '2026-01-02' WHERE id = 1")
    answer = host.dispatch("get_sales_breakdown", {"by": "day", "period": "this_year"}).value
    assert answer["best"] == {"key": "2026-01-02", "revenue": 2800, "orders": 1}
    assert "2026-01-02" not in [row["key"] for row in answer["rows"]]


def test_the_best_category_is_never_the_row_for_delivery(shop):
    host = shop("UPDATE orders SET delivery_cost = 9000")
    assert host.dispatch("get_sales_breakdown", {"by": "category", **WEEK}).value["best"]["key"] == "Tea"


def test_open_orders(shop):
    value = shop().dispatch("get_open_orders").value
    assert (value["total_count"], value["by_status"]) == (2, {"shipped": 1, "new": 1})
    assert [(order["id"], order["age_hours"]) for order in value["oldest"]] == [(2, 169), (5, 6)]
    russian = shop("UPDATE orders SET status = 'ЗАКРЫТ' WHERE id > 1", closed_statuses=["закрыт"])
    assert russian.dispatch("get_open_orders").value["by_status"] == {"delivered": 1}


def test_recent_orders(shop):
    value = shop().dispatch("get_recent_orders", {**WEEK, "limit": 2}).value
    assert ([order["id"] for order in value["orders"]], value["total_count"], value["truncated"]) == ([5, 1], 4, True)
    assert value["orders"][1] == {
        "id": 1,
        "created_at": "2026-03-30T09:00:00Z",
        "status": "delivered",
        "items": ["Чай зелёный, 250 g", "Кружка «Север» x2"],
        "total": 2800,
    }


def test_the_limit_holds_at_the_gate_and_in_the_function(shop):
    refusal = shop().dispatch("get_recent_orders", {**WEEK, "limit": 500}).error
    assert refusal.message == "limit must be an integer from 1 to 20; got 500"
    with open_shop(ShopSettings()) as db:
        assert [len(get_recent_orders("month", n, db=db, now=datetime.now(UTC)).orders) for n in (500, -1)] == [20, 1]


def test_interest(shop):
    value = shop().dispatch("get_product_interest", {**WEEK, "product": "mug-north"}).value
    del value["date_from"], value["date_to"]
    assert value == {
        **{
            "period": "week",
            "product": "Кружка «Север»",
            "sku": "MUG-NORTH",
            "buckets": 2,
            "views": 30,
            "cart_adds": 4,
        },
        **{"cart_rate_pct": 13.3, "peak_hour": "2026-03-30T10:00:00Z", "orders": 2},
        **{"busiest_hour": 10, "units_sold": 3, "unit": "pcs", "data_available_from": "2026-03-10T09:00:00Z"},
        **{"revenue": 1500, "currency": "unknown"},
        "note": "The analytics data ends on 2026-03-30, so it covers only part of the period.",
    }


@pytest.mark.parametrize(
    ("query", "sku"),
    [
        ('КРУЖКА "север"', "MUG-NORTH"),
        ("кружку Север", "MUG-NORTH"),
        ("кружек «Север»", "MUG-NORTH"),
        ("юг", "MUG-SOUTH"),
        ("чай зеленый", "TEA-1"),
    ],
)
def test_a_product_is_found_however_it_is_typed(shop, query, sku):
    assert shop().dispatch("get_product_interest", {**WEEK, "product": query}).value["sku"] == sku


@pytest.mark.parametrize(
    ("query", "words"),
    [
        ("кружка", "several products match: Кружка «Север» (MUG-NORTH), Кружка «Юг» (MUG-SOUTH)"),
        ("кружка Сивер", "The nearest: Кружка «Север» (MUG-NORTH)"),
        ("TIN", "discontinued"),
        ("%", "no active product"),
        ("'; DROP TABLE orders; --", "no active product"),
        ("«»", "product is empty"),
    ],
)
def test_a_product_is_never_guessed(shop, query, words):
    assert words in shop().dispatch("get_product_interest", {**WEEK, "product": query}).error.message


END = datetime(2026, 3, 31, 12, tzinfo=UTC)
FORMS = [
    lambda time: f"{time:%Y-%m-%d %H:%M:%S.%f}",
    lambda time: f"{time:%Y-%m-%dT%H:%M:%S}Z",
    lambda time: f"{time + timedelta(hours=3):%Y-%m-%dT%H:%M:%S.%f}+03:00",
    lambda time: f"{time - timedelta(hours=5):%Y-%m-%d %H:%M:%S}-05",
    lambda time: f"{time + timedelta(hours=2):%Y-%m-%d %H:%M:%S} +0200",
    lambda time: int(time.timestamp()),
    lambda time: str(int(time.timestamp())),
    lambda time: int(time.timestamp() * 1000),
    datetime.timestamp,
]
cents = st.integers(0, 99_999).map(lambda n: Fraction(n, 100))
orders = st.fixed_dictionaries(
    {
        "status": st.sampled_from(["new", "Delivered", "cancelled", "REFUNDED "]),
        "age": st.none() | st.sampled_from([0, 0.0001, 604_800, 604_800.0001]) | st.integers(-9000, 800_000),
        "form": st.sampled_from(FORMS),
        "discount": st.none() | cents,
        "delivery": st.none() | cents,
        "items": st.lists(st.tuples(st.integers(0, 3), st.integers(1, 999), cents, st.none() | cents), max_size=3),
        "payments": st.lists(st.tuples(st.sampled_from(["Succeeded", "failed"]), st.none() | cents), max_size=3),
    }
)


@settings(derandomize=True, deadline=None, database=None, max_examples=120, suppress_health_check=list(HealthCheck))
@given(st.lists(orders, max_size=8))
def test_random_shops_agree_with_a_naive_calculation(database, answer_of, shop_orders):
    def real(number):
        return None if number is None else float(number)

    def rounded(amount):
        return floor(abs(amount) * 100 + Fraction(1, 2)) / 100 * (-1 if amount < 0 else 1)

    numbered = list(enumerate(shop_orders))
    paid_at = [None if o["age"] is None else o["form"](END - timedelta(seconds=o["age"])) for o in shop_orders]
    tables = {
        "products(id, sku, name, category, unit, is_active)": [
            (n, n, n, "abca"[n], "g" if n % 2 else "pcs", n) for n in range(4)
        ],
        "orders(id, status, created_at, paid_at, discount, delivery_cost)": [
            (n, o["status"], None, paid_at[n], real(o["discount"]), real(o["delivery"])) for n, o in numbered
        ],
        "order_items(order_id, product_id, quantity, unit_price, unit_cost)": [
            (n, product, count, real(price), real(cost))
            for n, o in numbered
            for product, count, price, cost in o["items"]
        ],
        "payments(order_id, status, fee)": [(n, state, real(fee)) for n, o in numbered for state, fee in o["payments"]],
    }
    answer = answer_of(get_sales, {"shop_db": database("random.db", tables)}, END, **WEEK)

    sold = [o for o in shop_orders if o["status"] in ("new", "Delivered") and o["age"] and 0 < o["age"] <= 604_800]
    revenue = profit = 0
    costs, categories, buyers = [], {}, {}
    for n, order in enumerate(sold):
        revenue += (order["delivery"] or 0) - (order["discount"] or 0)
        profit -= (order["discount"] or 0) + sum(fee or 0 for state, fee in order["payments"] if state != "failed")
        for product, count, price, cost in order["items"]:
            share, category = Fraction(count, 100 if product % 2 else 1), "abca"[product]
            revenue += share * price
            profit += 0 if cost is None else share * (price - cost)
            costs.append(cost)
            categories[category] = categories.get(category, 0) + share * price
            buyers.setdefault(category, set()).add(n)
    assert (answer["orders"], answer["revenue"], answer["skipped_items"]) == (
        len(sold),
        rounded(revenue),
        costs.count(None),
    )
    assert answer["profit"] == (None if sold and costs.count(None) == len(costs) else rounded(profit))
    for key, pick in [("best", max), ("worst", min)] if categories else []:
        assert answer[key]["revenue"] == rounded(pick(categories.values()))
        assert answer[key]["orders"] == len(buyers[answer[key]["category"]])
