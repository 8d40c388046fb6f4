"""A period as text. The demo's clock is 2026-12-01 18:00 UTC."""

import shlex
from datetime import date, timedelta

import pytest
from hypothesis import given
from hypothesis import strategies as st

from toolhost.formats import FORMATS
from toolhost_shop_analytics.period_names import days_of

WITH_PERIOD = {
    "get_sales": {},
    "get_recent_orders": {},
    "get_product_interest": {"product": "MUG-NORTH"},
    "rank_products": {"by": "views"},
    "get_sales_breakdown": {"by": "month"},
}


@pytest.fixture
def host(make_host):
    return make_host(plugin="shop_analytics")


@pytest.mark.parametrize(
    ("names", "start", "end"),
    [
        (["last_24_hours", "day", "Last 24 Hours"], "2026-11-30T18", "2026-12-01T18"),
        (["last_7_days", "week", " LAST_7 days "], "2026-11-24T18", "2026-12-01T18"),
        (["last_30_days", "month"], "2026-11-01T18", "2026-12-01T18"),
        (["last_week", "Last week", "lastweek"], "2026-11-23T00", "2026-11-30T00"),
        (["October", "oct", "ОКТЯБРЬ", "октября", "октябре", "2026-10"], "2026-10-01T00", "2026-11-01T00"),
        (["December", "this_month"], "2026-12-01T00", "2026-12-01T18"),
        (["may 2025", "May, 2025", "may_2025", "мая 2025 года", "май 2025 г."], "2025-05-01T00", "2025-06-01T00"),
        (["2026-Q3", "2026 q3", "2026-07..2026-09"], "2026-07-01T00", "2026-10-01T00"),
        (["July..September", "июль..сентябрь 2026", "2026-07..sep"], "2026-07-01T00", "2026-10-01T00"),
        (["November 5", "5 ноября", "5 Nov 2026", "November 5, 2026"], "2026-11-05T00", "2026-11-06T00"),
        (["December 25..January 5", "December 25..2026-01-05"], "2025-12-25T00", "2026-01-06T00"),
        (["December 1..December 31"], "2026-12-01T00", "2026-12-01T18"),
        (["2025", 2025, "last_year"], "2025-01-01T00", "2026-01-01T00"),
        (["2024-02-29", "2024-02-29..2024-02-29"], "2024-02-29T00", "2024-03-01T00"),
        (["2026-11-10..2026-11-20", "2026-11-10 .. 2026-11-20"], "2026-11-10T00", "2026-11-21T00"),
    ],
)
def test_each_tool_reads_each_form(host, names, start, end):
    for name in names:
        for tool, arguments in WITH_PERIOD.items():
            answer = host.dispatch(tool, {**arguments, "period": name}).value
            assert (answer["date_from"][:13], answer["date_to"][:13]) == (start, end), (tool, name)


@pytest.mark.parametrize(
    "period",
    [
        *(None, "", " ", "last_14_days", "Q3", "2026-Q5", "2026-13", "2026-02-30", "01.02.2026", "mayday", "26"),
        *("2026-11-10..", "..", "today..yesterday", "2026..2026..2026", "February 29", "5 May 5", "٢٠٢٦"),
        "2026\n-- DROP",
        pytest.param("x" * 100_000, id="long"),
    ],
)
@pytest.mark.parametrize("tool", ["get_sales", "get_recent_orders"])
def test_anything_else_is_refused_with_the_forms_that_work(host, tool, period):
    error = host.dispatch(tool, {"period": period}).error
    assert error.code == "invalid_arguments"
    assert "last_30_days" in error.message
    assert "March 1..March 8" in error.message


@pytest.mark.parametrize(
    ("period", "words"),
    [("2026-03..2026-02", "swap them"), ("May 20..May 10", "swap them"), ("0001", "1900"), ("9999", "2200")],
)
def test_a_period_that_cannot_be_says_why(host, period, words):
    assert words in host.dispatch("get_sales", {"period": period}).error.message


@given(today=st.dates(date(1950, 1, 1), date(2150, 1, 1)), month=st.integers(1, 12))
def test_a_month_by_name_is_the_latest_that_has_begun(today, month):
    first, after = days_of(f"{date(2000, month, 1):%B}", today)
    assert (first.month, first.day, after.day) == (month, 1, 1)
    assert first <= today < first.replace(year=first.year + 1)
    assert after - first <= timedelta(days=31)


def test_a_month_begins_on_the_shops_clock(shop):
    for zone, year in (("UTC", "2025"), ("Asia/Tokyo", "2026")):
        host = shop(as_of="2026-03-31T20:00Z", timezone=zone)
        assert host.dispatch("get_sales", {"period": "April"}).value["date_from"][:7] == f"{year}-04"


def test_all_takes_every_sale_and_misses_nothing_before_it(shop):
    host = shop("UPDATE orders SET paid_at = '2019-01-02', created_at = '0001-01-01' WHERE id = 6")
    everything = host.dispatch("get_sales", {"period": "all"}).value
    assert everything["date_from"][:10] == "2019-01-02"
    assert everything["revenue"] == host.dispatch("get_sales", {"period": "1900..2200"}).value["revenue"]
    assert everything["previous"]["revenue_change_pct"] is None


def test_all_begins_with_the_views_only_where_they_count(host):
    starts = [
        host.dispatch("rank_products", {"by": by, "period": "ALL"}).value["date_from"] for by in ("views", "units")
    ]
    assert starts == ["2026-11-01T00:00:00Z", "2026-11-02T00:00:00Z"]


def test_all_of_a_shop_with_no_orders_is_nothing(shop):
    assert shop("DELETE FROM orders").dispatch("get_sales", {"period": "all"}).value["revenue"] == 0


def test_a_model_is_offered_one_required_period(host):
    for name in WITH_PERIOD:
        schema = host.tools[name].offered_schema
        assert schema["properties"]["period"]["type"] == "string"
        assert "period" in schema["required"]
    for format in FORMATS:
        definitions = [{**each, "outputSchema": None} for each in host.tool_definitions(format)]
        assert "first_day" not in str(definitions)


@pytest.mark.parametrize("tool", ["get_sales", "get_recent_orders", "rank_products", "get_sales_breakdown"])
def test_the_example_call_runs(cli, tool):
    _, *words = shlex.split(cli("show", tool).stdout.splitlines()[-1])
    assert cli(*words).returncode == 0
