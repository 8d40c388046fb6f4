"""Importing CSV and Excel files: Shopify's export, flat sheets, and the ways that people save them."""

import csv
import re
import shlex
import struct
import tracemalloc
import zipfile
from contextlib import closing
from datetime import datetime
from pathlib import Path

import openpyxl
import pytest

from toolhost import ConfigError
from toolhost_shop_analytics.importing.sheets.workbooks import XLS, open_workbook

PLUGIN = Path(__file__).parent.parent
EXPORT = PLUGIN / "examples/orders_export.csv"
NEW_YORK = ("--timezone", "America/New_York")
MARCH = {"first_day": "2026-03-01", "last_day": "2026-03-31"}
SHOPIFY = "Name,Created at,Total,Financial Status,Lineitem name"
HEADER = "No,Day,Item,Qty,Price"
ROW = "1,2026-03-02,Mug,1,50"
MAP = [f"--map={pair}" for pair in ("order=No", "date=Day", "product=Item", "quantity=Qty", "price=Price")]


def sheet(*lines, name="sales.csv", encoding="utf-8"):
    Path(name).write_text("\n".join(lines) + "\n", encoding=encoding)
    return name


def changed_export(old, new, name="changed.csv"):
    assert old in EXPORT.read_text()
    return sheet(EXPORT.read_text().replace(old, new), name=name)


def workbook(**sheets):
    book = openpyxl.Workbook()
    for name, rows in sheets.items():
        page = book.create_sheet(name)
        for row in rows:
            page.append(row)
    book.save("sales.xlsx")
    return "sales.xlsx"


def test_a_shopify_export(imported):
    ask = imported(EXPORT, *NEW_YORK)
    sales = ask("get_sales", **MARCH)
    assert sales["revenue"] == 225.76  # 51.36 + 118.80 - 20 + 75.60
    assert sales["orders"] == 3
    assert sales["currency"] == "USD"
    assert sales["refunds"] == {"count": 2, "amount": 62.72, "rate_pct": 21.7}
    assert sales["tax"] == 17.76
    assert sales["previous"]["revenue"] == 73.44  # 28 February in New York, and 1 March in UTC
    assert ask("get_open_orders")["to_ship"] == {"count": 2, "paid": 1, "unpaid": 1, "oldest": ["#2106", "#2107"]}
    assert ask("get_shop_order", order="2103")["refunded"] == 20
    assert ask("get_product_interest", product="spoon", **MARCH)["units_sold"] == 4
    assert [order["id"] for order in ask("get_recent_orders", period="last_month", limit=1)["orders"]] == ["#2107"]
    for words in ["2026-02-28 to 2026-03-31", "299.20 USD", "dated by their creation (#2102)", 'shop_db = "']:
        assert words in ask.printed
    assert "reconcile" not in ask.printed


def test_an_orders_own_total_is_the_truth(imported):
    ask = imported(changed_export("51.36", "61.36"), *NEW_YORK)
    assert ask("get_sales", **MARCH)["revenue"] == 235.76
    assert "#2107: 61.36 against 48.00" in ask.printed


@pytest.mark.parametrize("newer_first", [True, False])
def test_overlapping_exports_count_an_order_once_as_it_last_was(imported, newer_first):
    files = [EXPORT, changed_export("#2106,pending", "#2106,paid")]
    ask = imported(*(reversed(files) if newer_first else files), *NEW_YORK)
    assert ask("get_sales", **MARCH)["revenue"] == 249.04
    assert ask("get_product_interest", product="spoon", **MARCH)["units_sold"] == 6


@pytest.mark.parametrize("rearrange", [lambda rows: rows[1:] + rows, lambda rows: sorted(rows[1:], key=len)])
def test_an_export_that_was_joined_or_sorted_gives_the_same(imported, rearrange):
    rows = EXPORT.read_text().splitlines()
    ask = imported(sheet(rows[0], *rearrange(rows)), *NEW_YORK)
    assert ask("get_sales", **MARCH)["revenue"] == 225.76
    assert ask("get_product_interest", product="spoon", **MARCH)["units_sold"] == 4


@pytest.mark.parametrize(("old", "new", "revenue"), [("", "", 225.76), ("#2106,pending", "#2106,paid", 249.04)])
def test_exports_that_were_joined_and_sorted_by_name_count_an_order_once(imported, old, new, revenue):
    header, *rows = EXPORT.read_text().splitlines()
    both = sorted([*rows, *(row.replace(old, new) for row in rows)], key=lambda row: row[:5])
    ask = imported(sheet(header, *both), *NEW_YORK)
    assert ask("get_sales", **MARCH)["revenue"] == revenue
    assert "reconcile" not in ask.printed


def test_an_export_with_the_total_on_every_line_counts_it_once(imported):
    ask = imported(sheet(SHOPIFY, "#1,2026-03-02,9,paid,Mug", "#1,2026-03-02,9,paid,Jar"))
    assert ask("get_sales", **MARCH)["revenue"] == 9
    assert ask("get_shop_order", order=1)["items"] == ["Mug", "Jar"]


def test_an_order_of_downloads_is_not_to_be_shipped(imported):
    lines = ["#1,2026-03-02,9,paid,Book,,FALSE", "#2,2026-03-02,9,paid,Book,,false", "#2,,,,Mug,,true"]
    ask = imported(sheet(f"{SHOPIFY},Fulfillment Status,Lineitem requires shipping", *lines))
    assert ask("get_open_orders")["to_ship"]["oldest"] == ["#2"]


def test_two_shops_orders_of_one_day_are_not_taken_for_one(imported):
    one, other = "#1,2026-03-02 10:00,9,paid,Mug", "#1,2026-03-02 15:12,70,paid,Jar"
    with pytest.raises(ConfigError, match="different orders are named #1"):
        imported(sheet(SHOPIFY, one, name="a.csv"), sheet(SHOPIFY, other, name="b.csv"))


@pytest.mark.parametrize(
    ("header", "row", "options"), [(SHOPIFY, "#{0},2026-{0},9,paid,Mug", []), (HEADER, "{0},2026-{0},Mug,1,9", MAP)]
)
def test_days_between_two_files_are_not_taken_for_days_without_sales(imported, header, row, options):
    winter = sheet(header, row.format("01-01"), row.format("01-20"), row.format("02-28"), name="a.csv")
    spring = sheet(header, row.format("03-21"), row.format("04-15"), name="b.csv")
    ask = imported(spring, winter, *options)
    assert "placed from 2026-03-01 to 2026-03-20" in ask.printed
    assert "2026-03-01 to 2026-03-20, so the period" in ask("get_sales", **MARCH)["note"]
    assert "so the previous period" in ask("get_sales", period="this_month")["note"]
    assert "No imported file" not in ask("get_sales", first_day="2026-02-01", last_day="2026-02-28")["note"]


def test_a_late_payment_does_not_make_an_export_reach_further(imported):
    ask = imported(sheet(f"{SHOPIFY},Paid at", "#1,2026-02-27,9,paid,Mug,2026-04-10"))
    assert "placed from 2026-02-28 to 2026-04-09" in ask("get_sales", **MARCH)["note"]


def test_two_shops_exports_are_not_taken_for_one(imported):
    with pytest.raises(ConfigError, match="different orders are named #2101"):
        imported(EXPORT, changed_export("2026-", "2025-"))


@pytest.mark.parametrize(
    ("old", "new", "revenue", "words"),
    [
        ("APRON,,0.00\n#2107", "APRON,2026-04-01,0.00\n#2107", 225.76, "cancelled order(s) that were paid"),
        ("APRON,,0.00\n#2107", "APRON,N/A,0.00\n#2107", 225.76, "paid: 1 order(s), sales"),
        ("APRON,,42.72", "APRON,,40.00", 228.48, "partially_refunded: 1 order(s), sales"),
        ("BOARD,,20.00", "BOARD,,118.80", 126.96, "refunded: 2 order(s)"),
        ("51.36", "#REF!", 174.4, "2 row(s) left out for an unreadable Total (line 2)"),
        ("3.36", "#REF!", 225.76, "an unreadable Taxes, taken as empty (line 2)"),
        ("34.00,APRON,,0.00\n#2107", "?,APRON,,0.00\n#2107", 225.76, "unreadable Lineitem price"),
    ],
)
def test_odd_shopify_orders(imported, old, new, revenue, words):
    ask = imported(changed_export(old, new), *NEW_YORK)
    assert ask("get_sales", **MARCH)["revenue"] == revenue
    assert words in ask.printed


def test_an_export_with_few_columns_says_what_it_cannot_tell(imported):
    ask = imported(
        sheet("Name,Created at,Total,Financial Status,Lineitem name", "#1,2026-03-02,9.5,paid,Mug", "#1,,,,Jar")
    )
    assert ask("get_sales", **MARCH)["revenue"] == 9.5
    assert "have no prices" in ask("rank_products", by="revenue", **MARCH)["note"]
    assert ask("get_product_interest", product="jar", **MARCH)["units_sold"] is None
    assert ask("get_open_orders")["to_ship"] is None


@pytest.mark.parametrize(
    ("times", "zone"),
    [
        (["2026-03-31 22:00:00 -0700"], "UTC-07:00"),
        (["2026-03-31 22:00:00 -0700", "2026-03-01 23:00:00 -0800"], "America/Los_Angeles"),
        (["2026-03-01 00:10:00 +0530"], "UTC+05:30"),
    ],
)
def test_an_exports_offsets_give_the_shops_own_days(imported, times, zone):
    ask = imported(sheet(SHOPIFY, *(f"#{n},{time},100,paid,Mug" for n, time in enumerate(times))))
    assert ask("get_sales", **MARCH)["revenue"] == 100 * len(times)
    assert zone in ask.printed


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get_sales", {}),
        ("get_sales_breakdown", {"by": "day"}),
        ("rank_products", {"by": "units"}),
        ("get_product_interest", {"product": "spoon"}),
    ],
)
def test_every_answer_names_the_unpaid_money_of_its_period(imported, tool, arguments):
    ask = imported(EXPORT)
    assert "left out 1 unpaid order(s), worth 23.28" in ask(tool, **arguments, **MARCH)["note"]
    assert "unpaid" not in str(ask(tool, **arguments, first_day="2026-03-01", last_day="2026-03-10")["note"])


def test_cash_on_delivery_can_be_counted(imported):
    assert imported(EXPORT, "--sales", "Financial Status=pending")("get_sales", **MARCH)["revenue"] == 249.04


@pytest.mark.parametrize("status", ["paid", "partially_refunded", "refunded"])
def test_a_cancelled_order_keeps_what_was_not_refunded(imported, status):
    row = f"#1,2026-03-02,100,{status},Mug,2026-03-03,80,unfulfilled"
    ask = imported(sheet(f"{SHOPIFY},Cancelled at,Refunded Amount,Fulfillment Status", row))
    sales = ask("get_sales", **MARCH)
    assert (sales["revenue"], sales["refunds"]["amount"]) == (20, 80)
    assert ask("get_open_orders")["total_count"] == 0


@pytest.mark.parametrize(
    ("sold", "revenue", "words"),
    [
        (["#1,2026-03-02,50,paid,Gift Card - $50,50,"], 50, "gift cards, which count when spent, worth 50.00"),
        (["#1,2026-03-02,59,paid,Jar,9,", "#1,,,,Gift card,50,"], 59, "count when spent, worth 50.00"),
        (["#1,2026-03-02,50,paid,A present,50,"], 100, "paid by gift card, whose own sale may count too, worth 50"),
    ],
)
def test_a_gift_card_counts_once_or_the_answer_says_why_not(imported, sold, revenue, words):
    spent = "#2,2026-03-09,50,paid,Mug,50,gift_card"
    sales = imported(sheet(f"{SHOPIFY},Lineitem price,Payment Method", *sold, spent))("get_sales", **MARCH)
    assert sales["revenue"] == revenue
    assert words in sales["note"]


@pytest.mark.parametrize(
    ("total", "gross", "other"), [("51.36", 265, 0), ("56.36", 265, 5)], ids=["as it is", "with a tip"]
)
def test_the_accountants_lines_add_up(imported, total, gross, other):
    sales = imported(changed_export("51.36", total), *NEW_YORK)("get_sales", **MARCH)
    assert sales["accounts"] == {
        **{"gross": gross, "discounts": 9, "shipping": 12, "tax_charged": 20.48},  # gross is 42 + 34 + 110 + 79
        **{"other": other, "refunds": 62.72, "net": 225.76 + other},
    }


def test_tax_within_prices_comes_out_of_gross(imported):
    ask = imported(sheet(f"{SHOPIFY},Lineitem price,Taxes", "#1,2026-03-02,120,paid,Mug,120,20"))
    accounts = ask("get_sales", **MARCH)["accounts"]
    assert (accounts["gross"], accounts["tax_charged"], accounts["other"], accounts["shipping"]) == (100, 20, 0, None)


def test_nothing_about_a_customer_is_copied(imported):
    header, *rows = EXPORT.read_text().splitlines()
    shifted = "#9,paid,,,USD,1,0,0,Zzyzx Road,0,2026-03-03,1,Jar,1,,,0"
    imported(
        sheet(f"{header},Email,Billing Name,Notes", *(f"{row},z@zzyzx.example,Zzyzx,zzyzx" for row in rows), shifted)
    )
    assert b"zzyzx" not in Path("copy.db").read_bytes().lower()


def test_a_flat_sheet_with_credit_notes(imported):
    lines = ["1,2026-03-02,Mug,2,10", "2,2026-03-03,Jar,1,5", "1,2026-03-02,Jar,1,5"]
    ask = imported(sheet(HEADER, *lines, "C1,2026-03-09,mug,-1,10", "2,2026-04-01,Jar,-1,5"), *MAP)
    sales = ask("get_sales", **MARCH)
    assert (sales["orders"], sales["revenue"], sales["refunds"]["amount"]) == (2, 20, 10)
    assert sales["currency"] == "unknown"
    assert ask("get_sales", period="this_month")["revenue"] == -5
    assert ask("get_product_interest", product="Mug", **MARCH)["units_sold"] == 1
    assert "credit note" in ask("get_shop_order", order="c1")["note"]


def test_a_flat_sheets_optional_fields(imported):
    file = sheet(
        f"{HEADER},Code,Kind,Cost,State,Off",
        "1,2026-03-02,Mug,2,10,M,Mugs,4,Delivered,10%",
        "1,2026-03-02,Jar,1,5,J,Jars,1,Cancelled,",
        "2,2026-03-03,Big mug,1,10,m,,4,Paid,1",
        "3,2026-03-04,Jar,1,5,J,Jars,1,Pending,",
    )
    more = [f"--map={pair}" for pair in ("sku=Code", "category=Kind", "cost=Cost", "status=State", "discount=Off")]
    ask = imported(file, *MAP, *more)
    sales = ask("get_sales", **MARCH)
    assert (sales["orders"], sales["revenue"], sales["profit"]) == (2, 27, 15)
    assert sales["best"] == {"category": "Mugs", "revenue": 30, "orders": 2}
    assert ask("get_open_orders")["to_ship"]["oldest"] == [2, 3]


@pytest.mark.parametrize(
    ("lines", "revenue", "refunded"),
    [
        (["1,2026-03-02,Mug,3,10,paid", "1,2026-03-05,Mug,-1,10,refunded"], 20, 10),
        (["1,2026-03-02,Mug,3,10,refunded", "1,2026-03-05,Mug,-1,10,refunded"], 20, 10),
        (["1,2026-03-02,Mug,3,10,paid", "C1,2026-03-05,Mug,1,10,Credit note"], 20, 10),
        (["1,2026-03-02,Mug,3,10,paid", "1,2026-03-05,Mug,-1,-10,paid"], 20, 10),
        (["1,2026-03-02,Mug,3,10,refunded"], 0, 30),
    ],
)
def test_a_refund_is_taken_off_once(imported, lines, revenue, refunded):
    sales = imported(sheet(f"{HEADER},State", *lines), *MAP, "--map=status=State")("get_sales", **MARCH)
    assert (sales["revenue"], sales["refunds"]["amount"]) == (revenue, refunded)


@pytest.mark.parametrize(
    ("cells", "fields", "revenue"),
    [
        ("20,", ["amount=Sum"], 20),
        ("20,2", ["amount=Sum", "discount=Off"], 20),
        ("20,2", ["gross=Sum", "discount=Off"], 18),
        ("18,2", ["quantity=Qty", "price=Price", "amount=Sum", "discount=Off"], 18),
        ("20,2", ["quantity=Qty", "price=Price", "amount=Sum", "discount=Off"], 18),
        ("16,2", ["quantity=Qty", "price=Price", "amount=Sum", "discount=Off"], 16),
        (",0.1", ["quantity=Qty", "price=Price", "discount_rate=Off"], 18),
        (",10", ["quantity=Qty", "price=Price", "discount_percent=Off"], 18),
    ],
)
def test_amounts_and_discounts(imported, cells, fields, revenue):
    file = sheet(f"{HEADER},Sum,Off", f"1,2026-03-02,Mug,2,10,{cells}")
    assert imported(file, *MAP[:3], *(f"--map={field}" for field in fields))("get_sales", **MARCH)["revenue"] == revenue


def test_overlapping_flat_sheets_keep_each_order_once_and_its_repeated_lines(imported):
    twice = ["1,2026-03-02,Mug,1,10"] * 2
    files = sheet(HEADER, *twice, name="a.csv"), sheet(HEADER, *twice, "2,2026-03-03,Mug,1,1", name="b.csv")
    assert imported(*files, *MAP)("get_sales", **MARCH)["revenue"] == 21


def test_joined_flat_sheets_count_a_line_once_and_a_new_page_loses_none(imported):
    jar = "2,2026-03-02,Jar,1,5"
    file = sheet(HEADER, "1,2026-03-02,Mug,1,10", HEADER, "1,2026-03-02,Pot,1,100", jar, jar, HEADER, jar, jar)
    assert imported(file, *MAP)("get_sales", **MARCH)["revenue"] == 120


def test_a_line_that_is_lost_to_another_files_order_is_named(imported):
    files = sheet(HEADER, "1,2026-03-02,Mug,1,10", name="a.csv"), sheet(HEADER, "1,2026-03-02,Jar,1,9", name="b.csv")
    ask = imported(*files, *MAP)
    assert "(line 2 of a.csv)" in ask.printed
    assert "left out 1 row" in ask("get_sales", **MARCH)["note"]


def test_a_line_without_its_sku_goes_to_the_only_product_of_its_name(imported):
    lines = ["mug,1,5,", "Mug,2,5,M", "Jar,1,5,", "Jar,2,5,J1", "Jar,3,5,J2"]
    ask = imported(sheet(f"{HEADER},Code", *(f"1,2026-03-02,{line}" for line in lines)), *MAP, "--map=sku=Code")
    ranked = ask("rank_products", by="units", **MARCH)["products"]
    assert {row["sku"]: row["value"] for row in ranked} == {"M": 3, "J2": 3, "J1": 2, "": 1}


@pytest.mark.parametrize(("time", "is_said"), [("", True), (" 14:00", False)])
def test_dates_without_times_are_not_taken_for_sales_at_midnight(imported, time, is_said):
    ask = imported(sheet(HEADER, f"1,2026-03-02{time},Mug,1,5"), *MAP, *NEW_YORK)
    assert ("no times of day" in ask("get_sales_breakdown", by="hour", **MARCH)["note"]) == is_said


def test_dates_without_times_have_no_best_hour(imported):
    ask = imported(sheet(HEADER, "1,2026-03-02,Mug,1,5"), *MAP, *NEW_YORK)
    assert ask("get_sales_breakdown", by="hour", **MARCH)["best"] is None


def test_an_absurd_amount_is_no_crash(imported):
    ask = imported(sheet(HEADER, "1,2026-02-02,Mug,1,0.01", "2,2026-03-02,Mug,1E14,1E14"), *MAP)
    assert ask("get_sales", **MARCH)["revenue"] == pytest.approx(1e28)


def test_returns_may_come_in_a_file_of_their_own(imported):
    files = sheet(HEADER, "1,2026-03-02,Mug,3,10", name="a.csv"), sheet(HEADER, "1,2026-03-02,Mug,-1,10", name="b.csv")
    assert imported(*files, *MAP)("get_sales", **MARCH)["revenue"] == 20


def test_the_suggested_command_runs(command):
    file = sheet("Дата заказа;Номер заказа;Имя клиента;Товар;Кол-во;Цена, руб.", "15.03.2026;1;А;Мёд;2;1 200,50")
    with pytest.raises(ConfigError, match="its columns are: Дата заказа, Номер") as refusal:
        command("import", file, "--out", "shop.db")
    assert "2401.00 RUB" in command(*shlex.split(str(refusal.value).splitlines()[-1])[2:])


@pytest.mark.parametrize(
    "lines",
    [
        ["\ufeffno;DAY; Item ;qty;PRICE", "1;13.03.2026 15:04;Mug;2;1.234,50 €"],
        ['Sales, "March', "", HEADER, ",,,,", "", '1,3/13/26 3:04 PM,Mug,2,"$1,234.50"', "Total,,,2,2469"],
        ["sep=;", HEADER.replace(",", ";"), "1;13 марта 2026 г., 15:04;Mug;2 шт.;1\u00a0234,5 руб."],
        [HEADER.replace(",", "\t"), "1\tFri, 13th Mar 2026 15:04:00 GMT\tMug\t2.0\tCHF 1'234.50"],
        [HEADER, '1,"March 13, 2026 at 3:04 p.m.",Mug,2,1.2345E3'],
        [HEADER, "1,2026/03/13 18:04:00 +03:00,Mug,2,1234.5"],
        [HEADER, "1,46094.627777778,Mug,2,1234.5"],
        [HEADER, "1,1773414240,Mug,2,1234.5"],
    ],
)
def test_a_sheet_as_people_save_it(imported, lines):
    ask = imported(sheet(*lines), *MAP, "--timezone=UTC")
    order = ask("get_shop_order", order="1")
    assert (order["total"], order["paid_at"]) == (2469, "2026-03-13T15:04:00Z")
    assert "Could not read" not in ask.printed


@pytest.mark.parametrize("price", ["-5", "−5", "(5.00)", "5-", "-$5", "$-5", "($5)", "'-5"])
def test_a_minus_as_people_write_it(imported, price):
    file = sheet(HEADER, "1,20260202,Mug,1,50", f"2,20260302,Mug,1,{price}")
    assert imported(file, *MAP)("get_sales", **MARCH)["revenue"] == -5


@pytest.mark.parametrize(
    ("line", "option", "value", "settling_line", "revenue"),
    [
        ("1,02/03/2026,Mug,1,5", "--date-order", "dmy", "2,13/01/2026,Mug,1,1", 5),
        ("1,03.02.2026,Mug,1,5", "--date-order", "mdy", "2,01.13.2026,Mug,1,1", 5),
        ('1,2026-03-02,Mug,1,"1,234"', "--decimal", "point", "2,2026-01-02,Mug,1,1.5", 1234),
        ("1,2026-03-02,Mug,1,1.234", "--decimal", "comma", '2,2026-01-02,Mug,1,"1,5"', 1234),
    ],
)
def test_what_is_ambiguous_is_settled_by_an_option_or_another_row(
    imported, line, option, value, settling_line, revenue
):
    with pytest.raises(ConfigError, match=f"(?s)line 2 of sales.csv is ambiguous.*{option} {value}"):
        imported(sheet(HEADER, line), *MAP)
    assert imported("sales.csv", *MAP, option, value)("get_sales", **MARCH)["revenue"] == revenue
    assert imported(sheet(HEADER, line, settling_line), *MAP)("get_sales", **MARCH)["revenue"] == revenue


def test_rows_that_disagree_settle_nothing(imported):
    with pytest.raises(ConfigError, match="--date-order"):
        imported(sheet(HEADER, *(f"1,{day}/2026,Mug,1,5" for day in ("13/01", "01/13", "02/03"))), *MAP)


@pytest.mark.parametrize(
    ("header", "euros", "dollars"), [(HEADER, "5 €", "$7"), (f"{HEADER},Currency", "5,eur", "7,USD")]
)
def test_currencies_are_never_added_or_relabelled(imported, header, euros, dollars):
    file = sheet(header, f"1,2026-03-02,Mug,1,{euros}", f"2,2026-03-02,Mug,1,{dollars}")
    with pytest.raises(ConfigError, match=r"several currencies.*--currency"):
        imported(file, *MAP)
    with pytest.raises(ConfigError, match="--currency is RUB, but"):
        imported(file, *MAP, "--currency", "RUB")
    sales = imported(file, *MAP, "--currency", "usd", currency="RUB")("get_sales", **MARCH)
    assert (sales["revenue"], sales["currency"]) == (7, "USD")
    assert "left out 1 row" in sales["note"]


@pytest.mark.parametrize("encoding", ["cp1251", "utf-16"])
def test_another_encoding_needs_its_name(imported, encoding):
    file = sheet(HEADER, "1,2026-03-02,Мёд,1,5", encoding=encoding)
    with pytest.raises(ConfigError, match="--encoding"):
        imported(file, *MAP)
    assert imported(file, *MAP, "--encoding", encoding)("get_shop_order", order="1")["items"] == ["Мёд x1"]


@pytest.mark.parametrize(
    ("line", "words"),
    [
        ("9,2026-02-30,Mug,1,5", "an unreadable Day (line 4)"),
        ("9,2026-03-02 10:00 EST,Mug,1,5", "a time in EST, which UTC is not; name its zone as --data-timezone"),
        ("9,1900-01-01,Mug,1,5", "an unreadable Day"),
        ("9,2026-03-02,Mug,250 g,5", "an unreadable Qty"),
        ("9,2026-03-02,Mug,1,5k", "an unreadable Price"),
        ("9,2026-03-02,Mug,1,1.2.3", "an unreadable Price"),
        ("9,2026-03-02,Mug,1,NaN", "an unreadable Price"),
        ("9,2026-03-02,Mug,1", "an empty Price"),
        ("9,2026-03-02,Mug,1,5,50", "having more cells than the header"),
        (",2026-03-02,Mug,1,5", "having no order number"),
    ],
)
def test_an_unreadable_row_is_left_out_and_named(imported, command, monkeypatch, line, words):
    ask = imported(sheet(HEADER, "1,2026-03-02,Mug,1,10", "2,2026-03-02,Mug,1,10", line), *MAP, "--timezone=UTC")
    sales = ask("get_sales", **MARCH)
    assert sales["revenue"] == 20
    assert "left out 1 row" in sales["note"]
    assert f"1 row(s) left out for {words}" in ask.printed
    monkeypatch.setenv("SHOP_DB_PATH", "copy.db")
    assert words in command("check")


@pytest.mark.parametrize(
    ("lines", "options", "words"),
    [
        ([], MAP, "is empty"),
        ([HEADER], MAP, "has no orders"),
        ([HEADER, "1,soon,Mug,1,5"], MAP, "most of the source can't be read"),
        ([HEADER, '1,2026-03-02,"Mug,1,5', "2,2026-03-02,Mug,1,5"], MAP, "not sound CSV from line 2"),
        ([HEADER, "5.3E+11,2026-03-02,Mug,1,5"], MAP, "a spreadsheet has rounded it"),
        ([f"{HEADER},price", f"{ROW},5"], MAP, "2 columns named"),
        ([f"{HEADER},Currency code", f"{ROW},EUR", f"{ROW},USD"], MAP, "several currencies"),
        (["No,Day,Item,Qty"], MAP, "has no column Price; its columns are: No, Day"),
        (["Name,Created at,Total,Lineitem name"], [], "has no column Financial Status"),
        ([HEADER, ROW], MAP[:4], "add --map price=COLUMN"),
        ([HEADER, ROW], [*MAP, "--map=email=Item"], "no field email"),
        ([HEADER], [*MAP, "--map=sku"], "takes FIELD=COLUMN"),
        ([f"{HEADER},Off %", f"{ROW},10"], [*MAP, "--map=discount=Off %"], "discount_percent"),
        ([HEADER], [*MAP, "--timezone=Moscow"], "IANA"),
        ([HEADER], [*MAP, "--currency=$"], "three letters"),
        ([HEADER], [*MAP, "--encoding=hex"], "no encoding hex"),
        ([HEADER], [*MAP, "--preset=shopify"], "is not for Shopify's export"),
        ([HEADER], ["--preset=woocommerce"], "not for a CSV"),
        ([HEADER], [*MAP, "--queries=a.sql"], "not for a CSV"),
        (["PK\x03\x04"], MAP, "can't be read as a workbook"),
    ],
)
def test_what_cannot_be_imported_is_refused_with_its_cause(imported, lines, options, words):
    with pytest.raises(ConfigError, match=re.escape(words)):
        imported(sheet(*lines), *options)
    assert not Path("copy.db").exists()


def test_a_workbook_with_a_title_and_other_sheets(imported):
    rows = [[], [None, "Sales"], [None, *HEADER.split(",")], [None, 7, datetime(2026, 3, 2, 1), "Mug", 2, 1.234]]
    ask = imported(
        workbook(Notes=[["Read me"]], March=[*rows, [None, 8, "?", "Mug", 1, 1]]), *MAP, "--timezone=Asia/Tokyo"
    )
    order = ask("get_shop_order", order="7")
    assert (order["total"], order["paid_at"]) == (2.47, "2026-03-02T01:00:00+09:00")
    assert "(line 5)" in ask.printed


@pytest.mark.parametrize("epoch", [datetime(1899, 12, 30), datetime(1904, 1, 1)])
def test_a_workbooks_cells_are_read_by_their_formats(imported, epoch):
    book = openpyxl.Workbook()
    book.epoch = epoch
    page = book.active
    page.append(HEADER.split(","))
    for price in (10, 20, datetime(2026, 5, 12), "#REF!"):  # a spreadsheet takes 12.05 for a date
        page.append([1, datetime(2026, 3, 2, 9, 30), "Mug", 1, price])
    page["E2"].number_format = '#,##0.00\\ "USD";[Red]-0.00'
    page["G2"] = page["XFD1048576"] = "a note"
    book.save("sales.xlsx")
    ask = imported("sales.xlsx", *MAP)
    order = ask("get_shop_order", order="1")
    assert order["total"] == 30
    assert order["paid_at"] == "2026-03-02T09:30:00Z"
    assert "2 row(s) left out for an unreadable Price (line 4; line 5)" in ask.printed


def priced(*formats, header=HEADER, more=((), ())):
    """Write two orders, of 5 and of 7, whose prices have these formats."""
    book = openpyxl.Workbook()
    book.active.append(header.split(","))
    for line, price, code, cells in zip((2, 3), (5, 7), formats, more, strict=True):
        book.active.append([line, "2026-03-02", "Mug", 1, price, *cells])
        book.active[f"E{line}"].number_format = code
    book.save("sales.xlsx")
    return "sales.xlsx"


EUROS = "#,##0.00\\ [$€-407]"


@pytest.mark.parametrize("other", ['"$"#,##0.00', "[$$-409]0", '0 "USD"', "\\£0;\\-\\£0", "0\\ [$Ft-40E]", '0"р."'])
def test_currencies_that_only_formats_show_are_never_added(imported, other):
    with pytest.raises(ConfigError, match=r"several currencies.*--map currency"):
        imported(priced(EUROS, other), *MAP)


@pytest.mark.parametrize("other", ["0.00€", '0 "EUR"', "[$-409]0.00", "[Red]0.00_р_.", "General"])
def test_formats_of_one_currency_name_it(imported, other):
    sales = imported(priced(EUROS, other), *MAP)("get_sales", **MARCH)
    assert (sales["revenue"], sales["currency"]) == (12, "EUR")


def test_a_column_parts_the_currencies_that_formats_mix(imported):
    file = priced(EUROS, '"$"0', header=f"{HEADER},Currency", more=[["EUR"], ["USD"]])
    assert imported(file, *MAP, "--map=currency=Currency", "--currency", "usd")("get_sales", **MARCH)["revenue"] == 7


def packed(name, parts):
    with zipfile.ZipFile(name, "w", zipfile.ZIP_DEFLATED, compresslevel=1) as archive:
        for part, text in parts.items():
            archive.writestr(part, text)
    return Path(name)


def xlsx_of_text(rows, ending="</sheetData></worksheet>"):
    """Write a workbook as 1C does: shared text in runs, under a name in another case, and cells with no place."""
    texts = "".join(f"<si><r><t>{n}</t></r><r><t>_x0020_{'x' * 5000}</t></r><rPh><t>?</t></rPh></si>" for n in rows)
    cells = "".join(f'<row ht="9"><c t="s"><v>{n}</v></c></row>' for n in rows)
    relations = (
        '<Relationship Id="a" Type="x/worksheet" Target="/xl/1.xml"/>'
        '<Relationship Id="b" Type="x/sharedStrings" Target="sharedStrings.xml"/>'
    )
    parts = {
        "xl/workbook.xml": '<workbook><sheets><sheet name="Sales" id="a"/></sheets></workbook>',
        "xl/_rels/workbook.xml.rels": f"<Relationships>{relations}</Relationships>",
        "xl/SharedStrings.xml": f"<sst>{texts}</sst>",
        "xl/1.xml": f"<worksheet><sheetData>{cells}{ending}",
    }
    return packed("text.xlsx", parts)


def test_a_workbook_is_not_held_in_memory():
    path = xlsx_of_text(range(1000))  # 5 MB of text
    tracemalloc.start()
    with closing(open_workbook(path)) as book:
        assert all(cells == [f"{line - 1} {'x' * 5000}"] for line, cells in book.rows("Sales"))
    _, peak = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert peak < 3_000_000


def test_a_workbook_that_breaks_off_is_refused(imported):
    with pytest.raises(ConfigError, match="can't be read as a workbook"):
        imported(xlsx_of_text(range(3), ending="<row>"), *MAP)


@pytest.fixture(params=["xls", "ods"])
def saved(request):
    """A workbook that LibreOffice wrote. It has a title, a comment, a hidden sheet, and a formula that failed."""
    return PLUGIN / f"tests/libreoffice/sales.{request.param}"


SAVED_MAP = ["--map=order=Order", "--map=date=Date", "--map=product=Product"]


def test_a_saved_workbook_gives_its_cells_and_lines(saved):
    with closing(open_workbook(saved)) as book:
        rows = dict(book.rows("Sales"))
        assert book.sheets == {"Sales": True, "Kinds": False}
    assert [rows[5][0], rows[5][1].replace("T", " ")] == [1, "2026-03-02 14:30:00"]
    assert rows[5][2:] == ["Mug  big", 1, 50, 50, 50, "#DIV/0!"]
    assert rows[6][2] == "Кружка\nмалая"


def test_a_saved_workbooks_formats_name_its_currency(imported, saved):
    sales = imported(saved, *SAVED_MAP, "--map=amount=Euros")("get_sales", **MARCH)
    assert (sales["revenue"], sales["currency"]) == (59, "EUR")


@pytest.mark.parametrize("column", ["Mixed", "Literal"])
def test_a_saved_workbooks_currencies_are_never_added(imported, saved, column):
    with pytest.raises(ConfigError, match="several currencies"):
        imported(saved, *SAVED_MAP, f"--map=amount={column}")


def test_a_saved_workbooks_error_is_no_zero(imported, saved):
    sales = imported(saved, *SAVED_MAP, "--map=gross=Euros", "--map=discount_amount=Off")("get_sales", **MARCH)
    assert sales["revenue"] == 8
    assert "left out" in sales["note"]


def test_a_saved_workbook_that_is_cut_short_is_refused(imported, saved):
    Path("cut").write_bytes(saved.read_bytes()[:3000])
    with pytest.raises(ConfigError, match="can't be read as a workbook"):
        imported("cut", *MAP)


def test_an_xls_file_whose_sectors_form_a_circle_is_refused(imported):
    data = (PLUGIN / "tests/libreoffice/sales.xls").read_bytes()
    Path("circle.xls").write_bytes(data.replace(struct.pack("<4i", 1, 2, 3, 4), struct.pack("<4i", 1, 2, 1, 4)))
    with pytest.raises(ConfigError, match="it is damaged"):
        imported("circle.xls", *MAP)


def test_an_ods_file_that_repeats_without_end_is_refused(imported):
    with zipfile.ZipFile(PLUGIN / "tests/libreoffice/sales.ods") as archive:
        text = archive.read("content.xml").decode()
    cell = '<table:table-cell table:number-columns-repeated="9999999999"><text:p>x</text:p></table:table-cell>'
    row = f'<table:table-row table:number-rows-repeated="9999999999">{cell}</table:table-row>'
    with pytest.raises(ConfigError, match="repeats over 20,000,000 cells"):
        imported(
            packed("a.ods", {"content.xml": text.replace("</table:table>", f"{row}</table:table>", 1)}),
            *SAVED_MAP,
            "--map=amount=Euros",
        )


def test_a_workbook_that_could_hide_errors_or_fill_memory_is_refused(imported):
    Path("big.xls").write_bytes(XLS + bytes(20 * 2**20))
    for file in (packed("sales.xlsb", {"xl/workbook.bin": ""}), "big.xls"):
        with pytest.raises(ConfigError, match="save it as xlsx"):
            imported(file, *MAP)


def test_several_sheets_with_orders_need_a_choice(imported):
    with EXPORT.open() as file:
        rows = list(csv.reader(file))
    file = workbook(All=rows, Some=rows[:2])
    with pytest.raises(ConfigError, match="--sheet: All, Some"):
        imported(file)
    assert imported(file, "--sheet", "all", *NEW_YORK)("get_sales", **MARCH)["revenue"] == 225.76


@pytest.mark.parametrize(
    ("file", "options", "days", "figures"),
    [
        ("shopify_invented.csv", NEW_YORK, ("2025-11-01", "2025-11-30"), (5, 240.5, 2, 60)),
        ("shopify_few_columns.csv", (), ("2025-03-01", "2025-03-31"), (18, 1811, 0, 0)),
        (
            "online_retail.csv",
            [
                *("--map=order=InvoiceNo", "--map=date=InvoiceDate", "--map=product=Description"),
                *("--map=quantity=Quantity", "--map=price=UnitPrice"),
            ],
            ("2010-12-01", "2010-12-03"),
            (382, 150463.3, 36, 3189.58),
        ),
    ],
)
def test_outside_samples(imported, file, options, days, figures):
    path = PLUGIN.parents[2] / "shared/data/shops" / file
    if not path.exists():
        pytest.skip("the outside data in ../shared is absent")
    sales = imported(path, *options)("get_sales", first_day=days[0], last_day=days[1])
    assert (sales["orders"], sales["revenue"], sales["refunds"]["count"], sales["refunds"]["amount"]) == figures
