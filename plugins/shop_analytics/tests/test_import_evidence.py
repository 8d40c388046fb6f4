"""A flat sheet is imported rightly, or the import stops and gives its choices."""

import csv
import json
import os
import random
import re
import shlex
import shutil
import subprocess
from decimal import Decimal
from pathlib import Path

import pytest

from toolhost import ConfigError

MARCH = {"first_day": "2026-03-01", "last_day": "2026-03-31"}
DAY = "2026-03-02"


def sheet(header, *rows, name="sales.csv", encoding="utf-8"):
    """Write a sheet whose first column is the date."""
    Path(name).write_text("\n".join([f"Date,{header}", *(f"{DAY},{row}" for row in rows)]), encoding=encoding)
    return name


def mapped(**columns):
    return [f"--map={field}={column}" for field, column in {"date": "Date", **columns}.items()]


def choices_in(message):
    """Give each choice's options, and the revenue that it promises."""
    return {options: float(revenue) for revenue, options in re.findall(r"revenue of (\S+):\n +(.*)", message)}


@pytest.fixture
def refusal(command):
    def run(*arguments):
        with pytest.raises(ConfigError) as error:
            command("import", *arguments, "--out", "copy.db")
        assert not Path("copy.db").exists()
        return str(error.value)

    return run


@pytest.fixture
def suggested(refusal):
    """Give the arguments of the suggested command, as a shell would read them."""
    return lambda *arguments: shlex.split(refusal(*arguments).splitlines()[-1])[3:]


MARKED = {"returned": 100, "refunds": 70, "skip": 100, "sales": 130}
LEDGER = ["1,{},Mug,1,1000,1000", "1,{},Mug,1,1000,-80", "1,{},Mug,1,1000,-150"]
BY_COUNT = {"--map price=Bruto --map quantity=BTW": 2541}
LINES = {"order": "No", "product": "Item", "quantity": "Qty", "price": "Price"}


@pytest.mark.parametrize(
    ("header", "rows", "columns", "choices"),
    [
        (
            "No,What,Item,Qty,Price,Amount",
            list(map(str.format, LEDGER, ["Ware", "Porto", "Porto"])),
            LINES,
            {"--skip What=Porto": 1000, "--map amount=Amount --ignore Price": 770, "--ignore Amount": 3000},
        ),
        (
            "No,Operation,Item,Qty,Price,Amount",
            list(map(str.format, LEDGER, ["Sale", "Fee", "Fee"])),
            LINES,
            {"--skip Operation=Fee": 1000, "--sales Operation=Fee": 770},
        ),
        (
            "Item,Amount",
            ["Mug,100", "Listing fee,-3"],
            {"product": "Item", "amount": "Amount"},
            {"--skip 'Item=Listing fee'": 100, "--sales 'Item=Listing fee'": 97},
        ),
        (
            "Status,Amount",
            ["Shipped,1", "Отменен покупателем,20", "Shipped - Returned to Seller,300", "Handed over,4000"],
            {"amount": "Amount"},
            {
                "--skip 'Status=Отменен покупателем' --skip 'Status=Shipped - Returned to Seller' "
                "--skip 'Status=Handed over'": 1,
                "--sales 'Status=Отменен покупателем' --sales 'Status=Shipped - Returned to Seller' "
                "--sales 'Status=Handed over'": 4321,
                "--skip 'Status=Отменен покупателем' --returned 'Status=Shipped - Returned to Seller' "
                "--sales 'Status=Handed over'": 4001,
                "--skip 'Status=Отменен покупателем' --refunds 'Status=Shipped - Returned to Seller' "
                "--sales 'Status=Handed over'": 3701,
            },
        ),
        (
            "No,Item,Total",
            ["1,Mug,15", "1,Jar,15", "2,Mug,7"],
            {"order": "No", "product": "Item", "amount": "Total"},
            {"--per-order Total": 22, "--per-line Total": 37},
        ),
        (
            "No,Item,Qty,Price,Discount",
            ["1,Mug,2,10,15"],
            LINES,
            {"--map discount_amount=Discount": 5, "--map discount_percent=Discount": 17, "--ignore Discount": 20},
        ),
        (
            "Amount,Discount",
            ["20,2"],
            {"amount": "Amount"},
            {"--map discount=Discount": 20, "--map discount=Discount --map gross=Amount": 18, "--ignore Discount": 20},
        ),
        (
            "Sum,VAT",
            ["120,20"],
            {"amount": "Sum", "tax": "VAT"},
            {"--map tax_added=VAT": 140, "--map tax_included=VAT": 120},
        ),
        ("Gross,Net", ["100,90"], {}, {"--map amount=Gross": 100, "--map amount=Net": 90}),
        (
            "No,Item,Qty,Price,List price,Discount %",
            ["1,Mug,1,600,1000,40%"],
            {**LINES, "discount": "Discount %"},
            {"--ignore 'Discount %'": 600, "--ignore 'List price'": 360},
        ),
        (
            "Amount,Returned",
            ["100,no", "30,yes"],
            {"amount": "Amount"},
            {f"--{option} Returned=yes": revenue for option, revenue in MARKED.items()},
        ),
        (
            "Amount,Status,Courier status",
            ["100,paid,Delivered", "30,paid,Returned", "9,cancelled,Cancelled"],
            {"amount": "Amount"},
            {f"--{option} 'Courier status=Returned'": revenue for option, revenue in MARKED.items()},
        ),
        *(
            (
                f"Item,Qty,{name}",
                rows,
                {"quantity": "Qty"},
                {f"--map amount={name}": 74, f"--map price={name} --map quantity=Qty": 182},
            )
            for name, rows in [("item-price", ["Mug,1,20", "Jar,3,54"]), ("Price", ["Mug,1,20", "Mug,3,54"])]
        ),
        (
            "Qty,Price,Netto,BTW,Bruto",
            ["2,50,100,21,121"],
            {"quantity": "Qty", "price": "Price"},
            {
                "--map amount=Netto --ignore Price": 100,
                "--map amount=Bruto --ignore Price": 121,
                "--ignore Netto --ignore Bruto": 100,
            },
        ),
        *(
            (
                f"{name},Amount",
                ["Sales,100", "Expense,30"],
                {"category": name, "amount": "Amount"},
                {f"--skip {name}=Expense": 100, f"--sales {name}=Expense": 130},
            )
            for name in ("Category", "Kind")
        ),
        (
            "Type,Item,Qty,Amount",
            ["Sale,Mug,3,60", "Refund,Mug,1,-20", "Refund,Total refunds,,-20"],
            {"product": "Item", "quantity": "Qty", "amount": "Amount"},
            {"--skip 'Item=Total refunds'": 40, "--sales 'Item=Total refunds'": 20},
        ),
        ("Net,BTW,Bruto", ["100,21,121"], {}, {"--map amount=Net": 100, "--map amount=Bruto": 121} | BY_COUNT),
        ("Weight,Price", ["2.5,4"], {}, {"--map amount=Price": 4, "--map price=Price --map quantity=Weight": 10}),
        (
            "Qty,Price,Upust",
            ["2,10,25%"],
            {"quantity": "Qty", "price": "Price"},
            {"--map discount_amount=Upust": 15, "--map discount_percent=Upust": 15, "--ignore Upust": 20},
        ),
        *(
            (f"{name},Amount", rows, {"amount": "Amount"}, {f"--skip {rule}": 100, f"--sales {rule}": 200})
            for name, rows, rule in [
                ("Item", ["Mug,20", "Jar,40", "Week 1,60", "Mug,10", "Pot,30", "Week 2,40"], "'Item=Week *'"),
                ("Nature", ["Savons,100", "Total novembre,100"], "'Nature=Total novembre'"),
                ("Details", ["Opening balance,100", "Cakes,100"], "'Details=Opening balance'"),
                ("Date paid", ["2026-03-09,100", ",100"], "'Date paid='"),
                ("Notes", ["gift wrap,100", "2 boxes in total,100"], "'Notes=2 boxes in total'"),
                ("Pagado", ["Sí,100", "No,100"], "Pagado=No"),
            ]
        ),
        ("Price,n", ["10,3"], {}, {"--map amount=Price": 10, "--map price=Price --map quantity=n": 30}),
        (
            "No,Item,Qty,Price,Off,Sum",
            ["1,Mug,1,10,1,9", "2,Mug,1,10,2,10"],
            {**LINES, "discount": "Off"},
            {"--map amount=Sum --ignore Price": 19, "--ignore Sum": 17},
        ),
        (
            "No,Amount,Status",
            ["1,100,paid", "2,30,refunded", "C2,-30,paid"],
            {"order": "No", "amount": "Amount"},
            {f"--{option} Status=refunded": revenue - 30 for option, revenue in MARKED.items()},
        ),
        *(
            (header, rows, {"amount": "Amount"}, {f"--{option} {rule}": revenue for option, revenue in MARKED.items()})
            for header, rows, rule in [
                ("Amount,Sens", ["100,Vente", "30,Avoir"], "Sens=Avoir"),
                ("Amount,Refund date", ["100,", "30,2026-03-09"], "'Refund date=*'"),
                ("Amount,Return reason", ["100,", "30,Broken"], "'Return reason=Broken'"),
            ]
        ),
        *(
            (header, rows, {"amount": "Amount"}, {f"--skip {rule}": 100, f"--sales {rule}": 130})
            for header, rows, rule in [
                ("Amount,Paid", ["100,yes", "30,no"], "Paid=no"),
                ("Amount,Cancelled at", ["100,", "30,2026-03-09 10:00"], "'Cancelled at=*'"),
                ("Amount,Income/Expense", ["100,Income", "30,Expense"], "Income/Expense=Expense"),
            ]
        ),
        (
            "Item,Amount",
            ["Mug,100", "Refund of a mug,30"],
            {"product": "Item", "amount": "Amount"},
            {f"--{option} 'Item=Refund of a mug'": revenue for option, revenue in MARKED.items()},
        ),
        *(
            (
                "Item,Amount",
                ["Mug,5", "Jar,3", f"{name},8"],
                {"product": "Item", "amount": "Amount"},
                {f"--skip 'Item={name}'": 8, f"--sales 'Item={name}'": 16},
            )
            for name in ("Day total", "Week 1 total", "Итог недели", "Zwischensumme KW1")
        ),
        (
            "Item,Amount",
            ["Mug,100", "Mug,-10", "Rent,-50"],
            {"product": "Item", "amount": "Amount"},
            {"--skip Item=Rent": 90, "--sales Item=Rent": 40},
        ),
        *(
            (
                "Invoice,Amount",
                ["1001,100", "CN-7,30"],
                {"amount": "Amount", **order},
                {f"--{option} 'Invoice=CN-*'": revenue for option, revenue in MARKED.items()},
            )
            for order in ({"order": "Invoice"}, {})
        ),
        ("Item,Amount", ["Mug,-100", "Jar,-30"], {"amount": "Amount"}, {"--sales 'Amount=*'": -130}),
        ("Item,Amount", ["Mug,-100", "Mug,30"], {"amount": "Amount"}, {"--sales 'Amount=*'": -70}),
        (
            "Order,Item,Total",
            ["1,Mug,15", "2,Mug,15", "1,Jar,15"],
            {"product": "Item", "amount": "Total"},
            {"--per-order Total": 30, "--per-line Total": 45},
        ),
        (
            "Item,Total",
            ["Mug,15", "Jar,15", "Mug,7", "Pot,15", "Lid,15"],
            {"product": "Item", "amount": "Total"},
            {"--per-order Total": 37, "--per-line Total": 67},
        ),
        ("Net amount,Fee", ["80,20"], {"amount": "Net amount"}, {"--ignore Fee": 80}),
        ("Type,Amount", ["S,100", "R,30"], {"amount": "Amount"}, {"--sales Type=S --sales Type=R": 130}),
        (
            "No,Total",
            ["1,15", "1,15", "2,7", "2,7", "3,1", "3,2"],
            {"order": "No", "amount": "Total"},
            {"--per-order Total": 25, "--per-line Total": 47},
        ),
        (
            "No,Item,Amount,Refunded",
            ["1,Mug,100,20", "1,Jar,50,20"],
            {"order": "No", "product": "Item", "amount": "Amount"},
            {"--per-order Refunded": 130, "--per-line Refunded": 110},
        ),
        (
            "No,Item,Subtotal,Postage,Total",
            ["1,Mug,30,5,35", "1,Jar,30,5,35"],
            {"order": "No", "product": "Item", "gross": "Subtotal", "shipping": "Postage", "amount": "Total"},
            {
                "--per-order Subtotal --per-order Total --per-order Postage": 35,
                "--per-line Subtotal --per-line Total --per-line Postage": 70,
            },
        ),
    ],
)
def test_a_doubt_stops_the_import_with_the_revenue_of_each_choice(refusal, header, rows, columns, choices):
    assert choices_in(refusal(sheet(header, *rows), *mapped(**columns))) == choices


@pytest.mark.parametrize(
    ("header", "rows", "fields", "revenue"),
    [
        ("Sales,Quantity", ["300,3"], {"amount=Sales"}, 300),
        ("Sales,Quantity,Discount", ["80,1,0.2"], {"amount=Sales", "discount_rate=Discount"}, 80),
        ("Gross Sales,Discount", ["80,5"], {"discount=Discount"}, 75),
        ("Order Shipping,Order ID,Item Total", ["5,1001,20"], {"order=Order ID", "shipping=Order Shipping"}, 25),
        ("Order,Amount", ["1001.0,20"], {"order=Order"}, 20),
        ("Заказчик,Заказ,Сумма", ["Иванов,17,20"], {"order=Заказ"}, 20),
        ("shipping_total,item_total", ["5,20"], {"amount=item_total", "shipping=shipping_total"}, 25),
        ("Тип документа,Сумма", ["Продажа,1000", "Продажа,1000", "Возврат,1000"], {"type=Тип документа"}, 1000),
        ("Item,Qty,Price", ["Mug,1,10", "Mug,3,30"], {"amount=Price"}, 40),
        ("Item,Qty,Value", ["Mug,1,10", "Mug,3,10"], {"price=Value"}, 40),
        ("a,b,c", ["2,7.5,15", "3,1.5,4.5"], {"quantity=a", "price=b", "amount=c"}, 19.5),
        ("Menge,Preis,Netto,MwSt,Brutto", ["2,50,100,19,119"], {"tax=MwSt", "amount=Brutto"}, 119),
        ("Qty,Price,Shipping Weight", ["2,10,500"], {"price=Price"}, 20),
        ("Menge,Gesamtpreis inkl. MwSt", ["2,20"], {"amount=Gesamtpreis inkl. MwSt"}, 20),
        ("Qty,Price,Total,Tendered,Change", ["2,6,12,20,8"], {"amount=Total"}, 12),
        ("Qty,Price,ABV,Total", ["2,6,5%,12"], {"amount=Total"}, 12),
        ("Item,Category,Qty,Price", ["Colgate Total,Sale,2,3", "Soap,Bath,1,4"], {"category=Category"}, 10),
        ("Artikel,Umsatz inkl. USt,MwSt-Satz", ["Krug,119,19%"], {"amount=Umsatz inkl. USt"}, 119),
        ("Item,Amount", ["Mug,5", "Mug,5", "Jar,10", "Jar,10", "Jar,10", "Pot,20", "Pot,20"], {"amount=Amount"}, 80),
        ("Item,Qty,Price", ["Mug,1,10", "Mug,5,9"], {"price=Price"}, 55),
        ("Item,Qty,Item unit price", ["Mug,2,10"], {"price=Item unit price"}, 20),
        ("Qty,Price,Tax,Total", ["2,10,4,24"], {"tax=Tax", "amount=Total"}, 24),
        ("Order,Item,Qty,Price,Total", ["1,Mug,2,10,25", "1,Jar,1,5,25"], {"price=Price"}, 25),
        ("Amount,Refunded Amount", ["100,30", "5,"], {"refunded=Refunded Amount"}, 75),
        ("Amount,Status,Payment status", ["9,shipped,paid", "5,shipped,refunded"], {"status=Status"}, 9),
        ("Order,Item,Amount,Returnable", ["1,Mug,5,in a month", "2,Jar,3,in a month"], {"amount=Amount"}, 8),
        ("Item,Qty,Price", ["Mug,1,10", "Jar,-1,3"], {"price=Price"}, 7),
        ("Item's $(name),Amount", ["Mug,5"], {"product=Item's $(name)"}, 5),
    ],
)
def test_a_suggestion_runs_as_printed(suggested, imported, header, rows, fields, revenue):
    arguments = suggested(sheet(header, *rows))
    assert fields <= set(arguments)
    assert imported(*arguments)("get_sales", **MARCH)["revenue"] == revenue


def test_a_suggestion_keeps_the_options_that_were_given(suggested, imported):
    file = sheet("Товар,Сумма", "Мёд,5", name="my sales.csv", encoding="cp1251")
    arguments = suggested(file, "--encoding", "cp1251", "--currency", "rub", "--timezone", "Asia/Tokyo")
    assert "5.00 RUB" in imported(*arguments).printed
    assert "Asia/Tokyo" in arguments


@pytest.mark.parametrize("more", [{}, {"status": "Тип документа"}])
def test_a_document_of_return_is_a_refund(imported, more):
    file = sheet("No,Тип документа,Сумма", "1,Продажа,1000", "2,Продажа,1000", "3,Возврат,1000")
    assert imported(file, *mapped(order="No", amount="Сумма", **more))("get_sales", **MARCH)["revenue"] == 1000


@pytest.mark.parametrize(
    ("column", "cell"), [("ref", "1001"), ("List price", "6"), ("Stock status", "In stock"), ("Total orders", "7")]
)
def test_a_column_that_cannot_change_the_revenue_stops_nothing(imported, column, cell):
    ask = imported(sheet(f"{column},n,per piece", f"{cell},2,5"), *mapped(quantity="n", price="per piece"))
    assert ask("get_sales", **MARCH)["revenue"] == 10


def test_a_status_far_down_the_file_is_seen(refusal):
    file = sheet("Amount,Note", *["1,"] * 5100, "70,Storniert")
    assert choices_in(refusal(file, *mapped(amount="Amount")))["--skip Note=Storniert"] == 5100


def test_a_name_that_only_mentions_a_tax_is_no_amount(refusal):
    choices = choices_in(refusal(sheet("Menge,EK ohne MwSt,VK", "2,4,10")))
    assert choices["--map price=VK --map quantity=Menge"] == 20


def test_a_total_far_down_an_unread_column_is_seen(refusal):
    file = sheet("Nature,Amount", "Total mai,0", *(f"Panier {n},1" for n in range(300)), "Total juin,300")
    assert choices_in(refusal(file, *mapped(amount="Amount")))["--skip 'Nature=Total juin'"] == 300


def test_a_return_that_only_a_later_file_has_is_seen(imported):
    files = sheet("K,Amount", "Sale,100", name="a.csv"), sheet("Amount,K", "30,Refund", name="b.csv")
    assert imported(*files, *mapped(amount="Amount"))("get_sales", **MARCH)["revenue"] == 70


def test_a_discount_among_dashes_is_seen(refusal):
    file = sheet("No,Item,Qty,Price,Discount", "1,Mug,1,10,-", "2,Mug,1,10,n/a", "3,Mug,1,10,4")
    assert choices_in(refusal(file, *mapped(**LINES)))["--map discount_amount=Discount"] == 26


@pytest.mark.skipif(not shutil.which("bash"), reason="it needs bash")
def test_a_choice_with_unprintable_text_reaches_the_import_through_a_shell(refusal):
    status = "it's \\ $(done)\x1b[0m"
    options = next(iter(choices_in(refusal(sheet("Amount,Status", "5,paid", f"7,{status}"), *mapped(amount="Amount")))))
    assert subprocess.check_output(["bash", "-c", f"printf '%s ' {options}"], text=True) == f"--skip Status={status} "


def test_an_answer_names_what_a_filter_left_out_of_its_period(imported):
    ask = imported(sheet("Kind,Amount", "A,100", "B,30"), *mapped(amount="Amount"), "--only", "kind=a")
    assert "left out 1 row(s) by its filter, worth 30.00" in ask("get_sales", **MARCH)["note"]
    april = ask("get_sales", period="this_month")["note"]
    assert "by its filter" not in april
    assert "The previous period leaves out 30.00" in april


def test_fees_that_were_left_out_hide_no_income(imported):
    file = sheet("Kind,Amount", "A,100", "B,30", "C,-30")
    note = imported(file, *mapped(amount="Amount"), "--only", "kind=a")("get_sales", **MARCH)["note"]
    assert "1 row(s) by its filter, worth 30.00" in note
    assert "1 negative row(s) by its filter, worth -30.00" in note


def test_other_currencies_are_not_added_up_and_keep_a_note_short(imported):
    codes = "USD USD EUR GBP CAD AUD NZD CHF JPY CNY INR PLN CZK SEK NOK DKK UAH KZT BRL MXN"
    file = sheet("Currency,Amount", *(f"{code},5" for code in codes.split()))
    ask = imported(file, *mapped(amount="Amount"), "--currency", "CAD")
    sales = ask("get_sales", **MARCH)
    assert "2 row(s) in USD, worth 10.00" in sales["note"]
    assert "15 row(s) in other currencies." in sales["note"]
    assert len(json.dumps(sales)) < 2000
    assert "previous period leaves out rows in other currencies." in ask("get_sales", period="this_month")["note"]


def test_a_flag_far_down_the_file_is_not_taken_for_money(refusal):
    file = sheet("Amount,Refunded", *["1,0"] * 300, "70,1")
    assert choices_in(refusal(file, *mapped(amount="Amount")))["--returned Refunded=1"] == 300


def test_a_choice_that_contradicts_an_earlier_one_is_not_offered(refusal):
    file = sheet("No,Kind,Item,Qty,Price,Amount", *map(str.format, LEDGER, ["Sale", "Fee", "Fee"]))
    assert "--skip Kind" not in refusal(file, *mapped(**LINES), "--sales", "Kind=Fee")


def test_an_orders_later_lines_may_have_no_date(imported):
    Path("sales.csv").write_text(f"Date,No,Item,Qty,Price\n{DAY},1,Mug,1,10\n,1,Jar,1,5")
    assert imported("sales.csv", *mapped(**LINES))("get_sales", **MARCH)["revenue"] == 15


@pytest.mark.parametrize("rows", [",,Jar,45", ",1,,45", ",,,20\n,,,25"])
def test_a_row_that_is_taken_for_a_total_with_no_word_for_it_is_named(imported, rows):
    Path("sales.csv").write_text(f"Date,No,What,Amount\n{DAY},1,Mug,45\n{rows}\nTotal,,,45")
    sales = imported("sales.csv", *mapped(order="No", amount="Amount"))("get_sales", **MARCH)
    assert sales["revenue"] == 45
    assert "taken for totals, worth 45.00" in sales["note"]


def test_a_suggestion_that_would_be_refused_promises_no_revenue(refusal):
    message = refusal(sheet("Item,Qty,Price", "Mug,1,5", "Jar,,3", "Pot,,4"))
    assert "2 row(s) left out for an empty Qty" in message
    assert "revenue of" not in message


@pytest.mark.parametrize("name", ["Amount", "Gross"])
def test_a_refund_with_no_quantity_counts_by_its_amount(imported, name):
    file = sheet(f"Type,Item,Qty,{name}", "Sale,Mug,3,60", "Refund,Mug,,-20")
    sales = imported(file, *mapped(product="Item", quantity="Qty", amount=name))("get_sales", **MARCH)
    assert (sales["revenue"], sales["refunds"]["amount"]) == (40, 20)
    assert "no quantity" in sales["note"]


def test_a_row_with_no_quantity_or_kind_is_left_out_with_its_gross(imported):
    file = sheet("Item,Qty,Gross", "Mug,3,60", "Week 1,,25")
    sales = imported(file, *mapped(product="Item", quantity="Qty", gross="Gross"))("get_sales", **MARCH)
    assert sales["revenue"] == 60
    assert "25.00" in sales["note"]


def test_no_revenue_is_promised_while_rows_are_in_doubt(refusal):
    message = refusal(sheet("Type,Gross,Net", "Payment,100,90", "Refund,-10,-10"))
    assert "It is Gross, and then say which rows count:" in message
    assert not choices_in(message)


def test_figures_of_whole_orders_give_the_accountants_lines(imported):
    file = sheet("No,Item,Subtotal,Postage,Total", "1,Mug,30,5,35", "1,Jar,30,5,35")
    columns = mapped(order="No", product="Item", gross="Subtotal", shipping="Postage", amount="Total")
    once = [f"--per-order={name}" for name in ("Subtotal", "Postage", "Total")]
    accounts = imported(file, *columns, *once)("get_sales", **MARCH)["accounts"]
    assert (accounts["gross"], accounts["shipping"], accounts["other"], accounts["net"]) == (30, 5, 0, 35)


def test_a_number_that_comes_again_on_another_day_has_its_own_date_and_total(imported):
    Path("sales.csv").write_text(f"Date,No,Item,Total\n2026-02-02,1,Mug,15\n,1,Jar,15\n{DAY},1,Mug,15\n,1,Pot,15")
    ask = imported("sales.csv", *mapped(order="No", product="Item", amount="Total"), "--per-order", "Total")
    sales = ask("get_sales", **MARCH)
    assert (sales["revenue"], sales["previous"]["revenue"]) == (15, 15)
    assert ask("get_product_interest", product="pot", **MARCH)["orders"] == 1


def test_a_header_may_say_that_times_are_in_utc(imported, refusal):
    Path("sales.csv").write_text("Created (UTC),Amount\n2026-02-28 23:30,5")
    arguments = "sales.csv", *mapped(date="Created (UTC)", amount="Amount")
    assert "--timezone" in refusal(*arguments)
    assert imported(*arguments, "--timezone", "Asia/Tokyo")("get_sales", **MARCH)["revenue"] == 5


def test_an_order_that_is_not_found_may_have_been_left_out(imported):
    ask = imported(sheet("No,Amount", "1,100", "2,30"), *mapped(order="No", amount="Amount"), "--skip", "No=2")
    assert "by its filter, worth 30.00" in ask("get_shop_order", order="2")["note"]


def test_an_answer_names_the_amounts_that_were_taken_as_after_their_discounts(imported):
    file = sheet("Sales,Discount", "80,0.2")
    sales = imported(file, *mapped(amount="Sales", discount_rate="Discount"))("get_sales", **MARCH)
    assert (sales["revenue"], sales["accounts"]["gross"], sales["accounts"]["discounts"]) == (80, 100, 20)
    assert "taken as after their discounts, worth 80.00" in sales["note"]


def test_a_return_at_the_discounted_price_leaves_its_product_nothing(imported):
    file = sheet("No,Item,Qty,Sales,Off", "1,Mug,1,25,25", "1,Mug,-1,-25,")
    ask = imported(file, *mapped(order="No", product="Item", quantity="Qty", amount="Sales", discount="Off"))
    assert ask("get_product_interest", product="mug", **MARCH)["revenue"] == 0


@pytest.mark.parametrize("product", ["Latte", ""])
def test_each_line_keeps_its_own_category(imported, product):
    file = sheet("No,Item,Category,Amount", f"1,{product},Hot,5", f"2,{product},Iced,60")
    ask = imported(file, *mapped(order="No", product="Item", category="Category", amount="Amount"))
    rows = ask("get_sales_breakdown", by="category", **MARCH)["rows"]
    assert rows == [{"key": "Iced", "revenue": 60, "orders": 1}, {"key": "Hot", "revenue": 5, "orders": 1}]


def test_a_till_has_no_count_of_orders(suggested, imported):
    ask = imported(*suggested(sheet("Item,Amount", "Tea,2", "Tea,2", "Bun,3")))
    sales = ask("get_sales", **MARCH)
    assert (sales["revenue"], sales["orders"], sales["avg_check"], sales["previous"]["orders"]) == (7, None, None, None)
    assert ask("rank_products", by="revenue", **MARCH)["products"][0]["orders"] is None


def test_a_tills_products_may_have_one_price(imported):
    file = sheet("Item,Amount", *["Tea,2", "Bun,2"] * 10)
    assert imported(file, *mapped(product="Item", amount="Amount"))("get_sales", **MARCH)["revenue"] == 40


def test_a_series_that_every_order_has_is_not_one_of_credit_notes(imported):
    file = sheet("No,Amount", "R-1,100", "R-2,30")
    assert imported(file, *mapped(order="No", amount="Amount"))("get_sales", **MARCH)["revenue"] == 130


def test_dates_that_a_spreadsheet_converted_in_part_are_pointed_out(imported):
    Path("sales.csv").write_text("Date,Amount\n2026-02-03,5\n13/03/2026,7")
    assert "dates of two kinds" in imported("sales.csv", *mapped(amount="Amount")).printed


def test_a_tills_overlapping_files_are_refused(refusal):
    files = [sheet("Item,Amount", "Tea,2", name=name) for name in ("a.csv", "b.csv")]
    assert "export each day once" in refusal(*files, *mapped(product="Item", amount="Amount"))


def test_no_unit_is_invented(imported):
    ask = imported(sheet("No,Item,Qty,Price", "1,Cheese,2.5,4"), *mapped(**LINES))
    interest = ask("get_product_interest", product="cheese", **MARCH)
    assert (interest["units_sold"], interest["unit"], interest["revenue"]) == (2.5, None, 10)
    assert "unknown unit" not in interest["note"]


def timed(time):
    Path("till.csv").write_text(f'Date,No,Amount\n"{time}",1,5\n')
    return ["till.csv", *mapped(order="No", amount="Amount")]


@pytest.mark.parametrize(
    ("time", "zone", "paid_at"),
    [
        ("Sat, 14 Mar, 2026, 9:05 pm IST", "Asia/Kolkata", "2026-03-14T21:05:00+05:30"),
        ("Nov 2, 2025 1:30:00 AM PST", "America/Los_Angeles", "2025-11-02T01:30:00-08:00"),
    ],
)
def test_a_zones_own_abbreviation_is_read(imported, time, zone, paid_at):
    assert imported(*timed(time), "--timezone", zone)("get_shop_order", order="1")["paid_at"] == paid_at


@pytest.mark.parametrize(("time", "zone"), [("14 Mar 2026 9:05 pm IST", "Asia/Kolkata"), ("2026-03-14T23:00Z", "UTC")])
def test_a_zone_that_is_not_known_is_asked_for(refusal, time, zone):
    assert choices_in(refusal(*timed(time)))[f"--timezone {zone}"] == 5


def test_an_unreadable_value_is_quoted(refusal):
    assert 'Date has "Pi day\\u001b[31m"' in refusal(*timed("Pi day\x1b[31m"))


def test_a_quoted_value_is_not_kept(imported):
    ask = imported(sheet("Amount", "5", "6", "Zzyzx Road"), *mapped(amount="Amount"))
    assert '"Zzyzx Road"' in ask.printed
    assert b"Zzyzx" not in Path("copy.db").read_bytes()


@pytest.mark.parametrize(
    ("lines", "accounts"),
    [
        (
            [
                "ID начисления;Дата начисления;Тип начисления;Артикул;Количество;Цена продавца;Сумма итого, руб.",
                "1-1;02.03.2026;Выручка;A;1;1200;1 000,00",
                "1-1;02.03.2026;Логистика;A;1;1200;-80,00",
                ";03.03.2026;Трафареты;;0;0;-500,00",
                "1-2;05.03.2026;Возврат выручки;A;1;300;-300,00",
            ],
            {"gross": 1000, "refunds": 300, "net": 700},
        ),
        (
            [
                "Номер заказа;Принят в обработку;Статус;Наименование товара;Ваша цена;Количество;Скидка %",
                "1-1;2026-03-02 10:00:00;Доставлен;Кружка;600.00;2;40%",
                "1-2;2026-03-02 11:00:00;Отменён;Кружка;600.00;1;40%",
            ],
            {"gross": 1200, "net": 1200},
        ),
        (
            [
                "Sale Date,Item Name,Quantity,Price,Discount Amount,Order Shipping,Order Sales Tax,Item Total,Order ID",
                "03/02/26,Pin,1,4,5,4.5,1,4,3001",
                "03/02/26,Mug,2,23,0,0,0,46,3001",
                "03/03/26,Pin,1,4,0,3,0,4,3002",
                "03/03/26,Mug,1,23,0,3,0,23,3002",
            ],
            {"gross": 77, "discounts": 5, "shipping": 7.5, "tax_charged": 1, "refunds": 0, "net": 80.5},
        ),
    ],
    ids=["Ozon's accruals", "Ozon's orders", "Etsy"],
)
def test_a_shipped_mapping_is_recognised_by_its_header(imported, lines, accounts):
    Path("export.csv").write_text("\n".join(lines), encoding="utf-8")
    ask = imported("export.csv")
    assert accounts.items() <= ask("get_sales", **MARCH)["accounts"].items()
    assert "not a live account" in ask.printed


MAPPING = 'format = 1\n[columns]\ndate = "Date"\namount = "Paid"\n[refunds]\nK = "R"\n'


def test_a_refresh_reads_the_mapping_file_again(imported, command):
    Path("till.toml").write_text(MAPPING)
    assert "revenue  70.00" in imported(sheet("K,Paid", "S,100", "R,30"), "--mapping", "till.toml").printed
    Path("till.toml").write_text(MAPPING.replace("refunds", "skip"))
    assert "revenue  100.00" in command("refresh", "copy.db")


@pytest.mark.parametrize(
    ("old", "new", "words"),
    [
        ("format = 1", "format = 2", "at format"),
        ("[refunds]", "[refund]", "at refund: Extra"),
        ('"Paid"', "Paid", "is not TOML"),
        ('"Paid"', '"Sum"', "has no column Sum"),
        ("amount", "amunt", "no field amunt"),
        ("K =", "Kind =", "has no column Kind"),
    ],
)
def test_a_faulty_mapping_file_is_refused(refusal, old, new, words):
    Path("till.toml").write_text(MAPPING.replace(old, new))
    assert words in refusal(sheet("K,Paid", "S,100"), "--mapping", "till.toml")


NAMES = {
    "order": ["Order ID", "InvoiceNo", "Номер заказа", "ref"],
    "date": ["Date", "order_date", "Дата", "when"],
    "product": ["Item", "Product Name", "Товар", "what"],
    "quantity": ["Qty", "QUANTITY", "Кол-во", "n"],
    "price": ["Price", "UnitPrice", "Цена, руб.", "per piece"],
    "discount": ["Discount", "Скидка", "promo_off"],
    "amount": ["Amount", "Line total", "Сумма", "col 7"],
    "kind": ["Type", "Тип документа", "Operation", "flag"],
    "shipping": ["Order Shipping", "shipping_total", "Доставка"],
    "buyer": ["Заказчик", "Customer No", "Buyer total orders"],
}
KINDS = [("Sale", "Refund", "Fee"), ("Продажа", "Возврат", "Логистика"), ("Verkauf", "Retoure", "Provision")]


def write_random_sheet(pick):
    """Write a sheet. Give its true revenue, and the options that its owner would call true."""
    has_fees, has_returns, has_discounts, has_shipping, is_gross, is_signed = (pick.random() < 0.35 for _ in range(6))
    fields = ["date", "product", *pick.choice([["amount"], ["quantity", "price"], ["quantity", "price", "amount"]])]
    fields += [field for field in ("order", "buyer") if pick.random() < 0.7]
    fields += ["discount"] * has_discounts + ["shipping"] * has_shipping
    has_fees &= "amount" in fields
    if has_fees or (has_returns and not is_signed) or pick.random() < 0.2:
        fields.append("kind")
    pick.shuffle(fields)
    sale, refund, fee = pick.choice(KINDS)
    form = pick.choice(["money", "rate", "percent"])
    prices = {name: Decimal(pick.randint(200, 9000)) / 100 for name in ("Mug", "Jar", "Мёд", "Tea, black")}
    rows, revenue = [], Decimal(0)
    for n in range(pick.randint(4, 14)):
        name, quantity = pick.choice(list(prices)), pick.randint(1, 4)
        share = Decimal(pick.choice([0, 10, 25])) / 100 * has_discounts
        goods = quantity * prices[name]
        off, shipping = round(goods * share, 2), Decimal(pick.choice([0, 3, 5])) * has_shipping
        row = {"order": 1000 + n, "date": f"2026-03-{n + 1:02}", "product": name, "buyer": n, "kind": sale}
        row |= {"quantity": quantity, "price": prices[name], "amount": goods if is_gross else goods - off}
        row |= {"discount": {"money": off, "rate": share, "percent": f"{share:.0%}"}[form], "shipping": shipping}
        rows.append(row)
        revenue += goods - off + shipping
        if has_fees:
            rows.append({**row, "kind": fee, "amount": -round(goods / 7, 2), "shipping": 0})
        if has_returns and pick.random() < 0.3:
            sign = -1 if is_signed else 1
            back = {"kind": refund, "quantity": sign * quantity, "amount": sign * row["amount"], "shipping": 0}
            rows.append({**row, **back, "date": "2026-03-20"})
            revenue -= goods - off
    names = {field: pick.choices(NAMES[field], [3, 3, 3, 1][: len(NAMES[field])])[0] for field in fields}
    with open("random.csv", "w", newline="", encoding="utf-8") as file:
        writer = csv.writer(file, delimiter=pick.choice(",;\t"))
        writer.writerow(names.values())
        writer.writerows([row[field] for field in fields] for row in rows)
    amount = "gross" if is_gross and has_discounts else "amount"
    discount = {"money": "discount_amount", "rate": "discount_rate", "percent": "discount_percent"}[form]
    meant = {amount: "amount", discount: "discount", "shipping_added": "shipping"}
    meant |= {field: field for field in ("date", "quantity", "price", "discount")}
    truths = {f"--map {field}={names[column]}" for field, column in meant.items() if column in names}
    kinds = {"--sales": sale, "--refunds": refund, "--skip": fee}
    truths |= {f"{option} {names.get('kind')}={kind}" for option, kind in kinds.items()}
    return float(revenue), truths


def honest_answer(message, truths):
    """Give the first choice that says only what is true; an empty one if there is none."""
    is_gross = any(truth.startswith("--map gross=") for truth in truths)
    for meaning, typed in re.findall(r"^  (\S.*):\n    (--.*)", message, re.MULTILINE):
        choice = shlex.split(typed)
        claims = {f"{option} {value}" for option, value in zip(choice[::2], choice[1::2], strict=True)}
        if claims <= truths and not (is_gross and "is after it" in meaning):
            return choice
    return []


def follow_messages(command, truths):
    """Paste each suggested command, with an honest answer. Give the revenue; None if nothing was imported."""
    arguments = ["import", "random.csv", "--out", "copy.db"]
    for _ in range(5):
        try:
            return float(re.search(r"revenue +(\S+)", command(*arguments))[1])
        except ConfigError as refusal:
            message = str(refusal)
        assert not Path("copy.db").exists()
        if suggestion := re.search(r"^  toolhost shop (.*)", message, re.MULTILINE):
            arguments = shlex.split(suggestion[1])
        arguments += honest_answer(message, truths)
    return None


def test_following_the_messages_gives_the_right_revenue_or_no_copy(command):
    sheets, imports = 200 if os.environ.get("TOOLHOST_TEST_FULL") else 50, 0
    for seed in range(sheets):
        revenue, truths = write_random_sheet(random.Random(seed))
        if (found := follow_messages(command, truths)) is not None:
            assert found == pytest.approx(revenue, abs=0.05), f"seed {seed}"
            Path("copy.db").unlink()
            imports += 1
    assert imports > sheets * 0.95
