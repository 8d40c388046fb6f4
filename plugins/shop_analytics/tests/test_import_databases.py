"""Importing databases. The servers' tests need `source .ci/servers`, or those two variables set for spare servers."""

import os
import re
import secrets
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path
from types import SimpleNamespace
from urllib.parse import parse_qsl, quote, urlsplit

import pytest

from toolhost import ConfigError, ToolError
from toolhost_shop_analytics import demo
from toolhost_shop_analytics.importing.databases import connections

PLUGIN = Path(__file__).parent.parent
MARCH = {"first_day": "2026-03-01", "last_day": "2026-03-31"}
PASSWORD = "hunter2/@ё"
WOOCOMMERCE = """
CREATE TABLE my_wc_orders(id bigint unsigned, type varchar(20), parent_order_id bigint unsigned, status varchar(20),
    date_created_gmt datetime, total_amount decimal(26,8), tax_amount decimal(26,8),
    currency varchar(10) DEFAULT 'EUR', billing_email varchar(320) DEFAULT 'z@zzyzx.example');
INSERT INTO my_wc_orders(id, type, parent_order_id, status, date_created_gmt, total_amount, tax_amount) VALUES
    (21, 'shop_order', 0, 'wc-completed', '2026-02-28 23:30', 54, 8),
    (22, 'shop_order_refund', 21, 'wc-completed', '2026-04-02 10:00', -24, -4),
    (23, 'shop_order', 0, 'wc-processing', '2026-03-05 10:00', 30, 0),
    (24, 'shop_order', 0, 'wc-processing', '2026-03-06 10:00', 25, 0),
    (25, 'shop_order', 0, 'wc-refunded', '2026-03-07 10:00', 25, 0),
    (26, 'shop_order_refund', 25, 'wc-completed', '2026-03-08 10:00', -25, 0),
    (27, 'shop_order', 0, 'trash', '2026-03-09 10:00', 99, 0),
    (28, 'shop_order', 0, 'wc-checkout-draft', '2026-03-09 10:00', 99, 0),
    (29, 'shop_subscription', 21, 'wc-active', '2026-03-09 10:00', 99, 0);
CREATE TABLE my_wc_order_operational_data(order_id bigint unsigned, date_paid_gmt datetime,
    shipping_total_amount decimal(26,8), shipping_tax_amount decimal(26,8), discount_total_amount decimal(26,8));
INSERT INTO my_wc_order_operational_data VALUES (21, '2026-02-28 23:31', 5, 1, 10), (22, NULL, 0, 0, 0),
    (23, '2026-03-05 10:01', 0, 0, 0), (24, NULL, 0, 0, 0), (25, '2026-03-07 10:01', 0, 0, 0),
    (27, '2026-03-09 10:01', 0, 0, 0), (29, '2026-03-09 10:01', 0, 0, 0);
CREATE TABLE my_wc_order_product_lookup(order_id bigint unsigned, product_id bigint unsigned, product_qty int,
    product_net_revenue double, coupon_amount double);
INSERT INTO my_wc_order_product_lookup VALUES
    (21, 1, 2, 40, 10), (22, 1, -1, -20, 0), (23, 2, 1, 30, 0), (24, 1, 1, 25, 0), (25, 1, 1, 25, 0), (27, 1, 4, 99, 0);
CREATE TABLE my_posts(ID bigint unsigned, post_title text, post_type varchar(20), post_status varchar(20));
INSERT INTO my_posts VALUES (1, 'Apron', 'product', 'publish'), (3, 'Zzyzx', 'page', 'publish');
CREATE TABLE my_wc_product_meta_lookup AS SELECT 1 AS product_id, 'APR' AS sku;
CREATE TABLE my_term_relationships AS SELECT 1 AS object_id, 7 AS term_taxonomy_id;
CREATE TABLE my_term_taxonomy AS SELECT 7 AS term_taxonomy_id, 8 AS term_id, 'product_cat' AS taxonomy;
CREATE TABLE my_terms AS SELECT 8 AS term_id, 'Home &amp; garden' AS name;
CREATE TABLE payments(of_another_program int);
CREATE TABLE my_options(option_name varchar(191), option_value longtext);
INSERT INTO my_options VALUES ('timezone_string', 'Europe/Berlin')
"""
SALES_TABLE = "CREATE TABLE sales(no int, sold {time}, price decimal(9,2), buyer text)"
QUERIES = """-- One table; a % and a ; are only text.
CREATE TEMP VIEW products AS
SELECT 1 AS id, 'A%' AS sku, 'Apron' AS name, NULL AS category, 'pcs' AS unit, true AS is_active;
CREATE TEMP VIEW order_items AS
SELECT no AS order_id, 1 AS product_id, 2 AS quantity, price AS unit_price, 1 AS unit_cost FROM sales;
CREATE TEMP VIEW orders AS SELECT sales.*, no AS id, 'paid' AS status, sold AS created_at, sold AS paid_at,
    NULL AS discount, {delivery} AS delivery_cost, 'gbp' AS currency, 3 AS refunded FROM sales -- the end
"""


def server_url(variable):
    if not os.environ.get(variable):
        pytest.skip(f"{variable} is not set; source .ci/servers")
    return urlsplit(os.environ[variable])


def own_url(admin, name):
    """Give the address of a test's own database, with its own user and a password."""
    return f"{admin.scheme}://{name}:{quote(PASSWORD, safe='')}@{admin.netloc.rpartition('@')[2]}/{name}?{admin.query}"


@pytest.fixture
def postgres():
    url, name = server_url("TOOLHOST_TEST_POSTGRES"), f"shop_{secrets.token_hex(4)}"
    import psycopg

    with psycopg.connect(os.environ["TOOLHOST_TEST_POSTGRES"], autocommit=True) as admin:
        admin.execute(f"CREATE USER {name} PASSWORD '{PASSWORD}'")
        admin.execute(f"CREATE DATABASE {name} OWNER {name}")
        with psycopg.connect(own_url(url, name), autocommit=True) as owner:
            yield SimpleNamespace(url=own_url(url, name), cursor=owner.cursor(), time="timestamptz")
        admin.execute(f"DROP DATABASE {name} WITH (FORCE)")
        admin.execute(f"DROP USER {name}")


@pytest.fixture
def mysql():
    url, name = server_url("TOOLHOST_TEST_MYSQL"), f"shop_{secrets.token_hex(4)}"
    import pymysql

    place = {"host": url.hostname, "port": url.port or 3306, **dict(parse_qsl(url.query))}
    many = pymysql.constants.CLIENT.MULTI_STATEMENTS
    with pymysql.connect(user=url.username, password=url.password or "", client_flag=many, **place) as admin:
        admin.autocommit(True)
        cursor = admin.cursor()
        cursor.execute(f"CREATE DATABASE {name} CHARACTER SET utf8mb4; USE {name}; SET time_zone = '+00:00'")
        cursor.execute(f"CREATE USER {name}@localhost IDENTIFIED BY '{PASSWORD}'")
        cursor.execute(f"GRANT ALL ON {name}.* TO {name}@localhost")

        def script(sql):
            cursor.execute(sql)
            while cursor.nextset():
                pass

        yield SimpleNamespace(url=own_url(url, name), cursor=cursor, time="timestamp", script=script)
        script(f"DROP DATABASE {name}; DROP USER {name}@localhost")


@pytest.fixture(params=["postgres", "mysql"])
def server(request):
    """Either server, with one sale in a table of the owner's own."""
    server = request.getfixturevalue(request.param)
    server.cursor.execute(SALES_TABLE.format(time=server.time))
    if request.param == "postgres":
        server.cursor.execute("SET TIME ZONE 'UTC'")
    server.cursor.execute("INSERT INTO sales VALUES (7, '2026-03-02 10:00:00', 10.25, 'Zzyzx')")
    Path("shop.sql").write_text(QUERIES.format(delivery=0))
    return server


def test_the_demo_through_postgresql(postgres, imported, make_host):
    types = {"id": "int", "unit_price": "numeric", "unit_cost": "float8", "paid_at": "timestamp", "time": "bigint"}
    for path in demo.cached():
        with closing(sqlite3.connect(path)) as source:
            for (table,) in source.execute("SELECT name FROM sqlite_master WHERE type = 'table'").fetchall():
                rows = source.execute(f"SELECT * FROM {table}")
                columns = ", ".join(f"{name} {types.get(name, 'text')}" for name, *_ in rows.description)
                postgres.cursor.execute(f"CREATE TABLE {table}({columns})")
                with postgres.cursor.copy(f"COPY {table} FROM STDIN") as copy:
                    for row in rows:
                        copy.write_row(row)
    ask, direct = (
        imported(postgres.url, "--currency", "RUB", "--timezone", "UTC", now=demo.CLOCK),
        make_host(plugin="shop_analytics"),
    )
    for tool, arguments in [
        ("get_sales", {"period": "month"}),
        ("get_open_orders", {}),
        ("get_product_interest", {"product": "MUG-NORTH", "period": "last_week"}),
        ("rank_products", {"by": "viewed_not_bought", "period": "week"}),
    ]:
        assert {**ask(tool, **arguments), "note": ""} == {**direct.dispatch(tool, arguments).value, "note": ""}


def test_woocommerce(mysql, imported):
    mysql.script(WOOCOMMERCE)
    ask = imported(mysql.url, "--preset", "woocommerce")
    march = ask("get_sales", **MARCH)  # order 21 was paid on 1 March in Berlin, and 24 is cash on delivery
    assert (march["orders"], march["revenue"], march["tax"], march["currency"]) == (2, 84, 9, "EUR")
    assert march["refunds"]["amount"] == 25
    assert march["best"] == {"category": "Home & garden", "revenue": 50, "orders": 1}
    assert ask("get_sales", period="this_month")["revenue"] == -24
    assert ask("get_product_interest", product="APR", period="this_year")["units_sold"] == 1
    assert ask("get_shop_order", order="21")["refunded"] == 24
    assert ask("get_shop_order", order="23")["items"] == ["deleted product 2 x1"]
    assert ask("get_open_orders")["to_ship"] == {"count": 2, "paid": 1, "unpaid": 1, "oldest": [23, 24]}
    assert "Could not read" not in ask.printed
    assert "reconcile" not in ask.printed
    assert b"zzyzx" not in Path("copy.db").read_bytes().lower()


def test_a_woocommerce_test_order_is_left_out_with_its_refunds(mysql, imported):
    meta = "CREATE TABLE my_wc_orders_meta AS SELECT 21 AS order_id, '_wcpay_mode' AS meta_key, 'test' AS meta_value"
    mysql.script(f"{WOOCOMMERCE}; {meta} UNION SELECT 23, '_wcpay_mode', 'prod'")
    sales = imported(mysql.url, "--preset", "woocommerce")("get_sales", period="this_year")
    assert (sales["revenue"], sales["refunds"]["amount"]) == (30, 25)
    assert "test order(s) and their refunds, worth 30.00" in sales["note"]


def test_a_woocommerce_return_takes_its_coupon_with_it(mysql, imported):
    mysql.script(WOOCOMMERCE)  # two aprons of 25 were sold for 20 each, and one came back
    ask = imported(mysql.url, "--preset", "woocommerce")
    assert ask("get_product_interest", product="APR", period="this_year")["revenue"] == 25


@pytest.mark.parametrize(("hours", "paid_at"), [("10", "09:31:00+10:00"), ("5.75", "05:16:00+05:45")])
def test_wordpress_may_have_only_an_offset(mysql, imported, hours, paid_at):
    options = f"UPDATE my_options SET option_value = ''; INSERT INTO my_options VALUES ('gmt_offset', '{hours}')"
    mysql.script(f"{WOOCOMMERCE}; {options}")
    order = imported(mysql.url, "--preset", "woocommerce")("get_shop_order", order="21")
    assert order["paid_at"] == f"2026-03-01T{paid_at}"


def test_a_database_is_asked_for_its_zone_if_that_decides_a_day(shop, imported):
    assert imported(shop().files["shop_db"])("get_sales", **MARCH)["revenue"] == 4450  # its times are as written
    path = shop("UPDATE orders SET paid_at = '2026-03-31T23:00:00Z' WHERE id = 3").files["shop_db"]
    with pytest.raises(ConfigError, match="--timezone UTC"):
        imported(path)
    assert imported(path, "--timezone", "Asia/Tokyo")("get_sales", **MARCH)["revenue"] == 4300


def test_an_answer_names_an_order_whose_discount_cannot_be_read(shop, imported):
    ask = imported(shop("UPDATE orders SET discount = '10%' WHERE id = 1").files["shop_db"])
    assert "an unreadable figure, taken as empty, worth 2900.00" in ask("get_sales", **MARCH)["note"]


def test_a_databases_paid_refund_is_no_sale(shop, imported):
    with pytest.raises(ConfigError, match=r"4300.00:\s+--returned status=refund"):
        imported(shop("UPDATE orders SET status = 'refund' WHERE id = 3").files["shop_db"])


def test_a_databases_unknown_status_is_asked_about(shop, imported):
    path = shop("UPDATE orders SET status = 'Отменен покупателем' WHERE id = 3").files["shop_db"]
    with pytest.raises(ConfigError, match=r"4300.00:\s+--skip 'status=отменен покупателем'"):
        imported(path)
    assert imported(path, "--returned", "status=отменен покупателем")("get_sales", **MARCH)["refunds"]["amount"] == 650


@pytest.mark.parametrize(
    ("change", "words"),
    [
        ("CREATE TABLE wp_wc_orders(id int)", "--table-prefix; the database has my_, wp_"),
        ("DROP TABLE my_wc_orders", "High-performance order storage"),
        ("DROP TABLE my_wc_order_product_lookup", "no table my_wc_order_product_lookup"),
        ("INSERT INTO my_options VALUES ('woocommerce_custom_orders_table_enabled', 'no')", "out of date"),
        ("UPDATE my_wc_orders SET currency = 'USD' WHERE id = 23", "several currencies: EUR, USD"),
    ],
)
def test_a_woocommerce_shop_that_cannot_be_read_rightly_is_refused(mysql, imported, change, words):
    mysql.script(f"{WOOCOMMERCE}; {change}")
    with pytest.raises(ConfigError, match=words):
        imported(mysql.url, "--preset", "woocommerce")


def test_the_outside_woocommerce_sample(mysql, imported):
    path = PLUGIN.parents[2] / "shared/data/shops/woocommerce_invented.sql"
    if not path.exists():
        pytest.skip("the outside data in ../shared is absent")
    mysql.script(path.read_text())
    sales = imported(mysql.url, "--preset", "woocommerce")("get_sales", first_day="2025-11-01", last_day="2025-11-30")
    assert (sales["orders"], sales["revenue"], sales["currency"]) == (2, 135, "EUR")


def test_the_owners_selects_and_a_refresh_through_a_variable(server, imported, command, monkeypatch):
    monkeypatch.setenv("SHOP_URL", server.url)
    ask = imported("env:SHOP_URL", "--queries", "shop.sql", "--timezone", "Asia/Tokyo")
    sales = ask("get_sales", **MARCH)
    assert (sales["revenue"], sales["profit"], sales["currency"]) == (17.5, 15.5, "GBP")
    assert ask("get_shop_order", order="7")["paid_at"] == "2026-03-02T19:00:00+09:00"
    assert b"zzyzx" not in Path("copy.db").read_bytes().lower()
    server.cursor.execute("UPDATE sales SET price = 20")
    assert "37.00 GBP" in command("refresh", "copy.db")


def test_a_password_is_never_kept_or_shown(server, imported, command):
    assert "hunter2" not in imported(server.url, "--queries", "shop.sql").printed
    assert b"hunter2" not in Path("copy.db").read_bytes()
    with pytest.raises(ToolError, match="A copy keeps no password"):
        command("refresh", "copy.db")
    with pytest.raises(ToolError, match=r"authentication failed|Access denied") as refusal:
        imported(server.url.replace("hunter2", "hunter3"))
    assert "hunter" not in str(refusal.value)


def test_a_select_cannot_write(server, imported):
    server.cursor.execute("CREATE SEQUENCE counter")
    call = "nextval('counter')" if server.time == "timestamptz" else "nextval(counter)"
    Path("shop.sql").write_text(QUERIES.format(delivery=call))
    with pytest.raises((ToolError, ConfigError), match=r"(?i)read.only transaction"):
        imported(server.url, "--queries", "shop.sql")


def test_an_interrupted_import_lets_go_of_the_server_quietly(server):
    for _ in range(9):
        server.cursor.execute("INSERT INTO sales SELECT * FROM sales")
    squared = QUERIES.format(delivery=0).replace("-- the end", "CROSS JOIN (SELECT 1 AS one FROM sales) AS again")
    Path("shop.sql").write_text(squared)
    arguments = ["-m", "toolhost", "shop", "import", server.url, "--queries", "shop.sql", "--out", "copy.db"]
    with subprocess.Popen([sys.executable, *arguments], stderr=subprocess.PIPE, text=True) as process:
        assert "Rows of orders: 100,000\n" in process.stderr
        process.terminate()
        rest = process.stderr.read()
    assert "interrupted" in rest
    assert "Traceback" not in rest


def test_a_faulty_select_is_named(server, imported):
    Path("shop.sql").write_text(QUERIES.format(delivery="postage"))
    with pytest.raises(ConfigError, match=r"the SELECT for orders fails.*postage"):
        imported(server.url, "--queries", "shop.sql")


@pytest.mark.parametrize(
    "source",
    [
        "mysql://root:hunter2/x@localhost/shop",
        "mysql://root:12/hunter2@localhost/shop",
        "mysql://root:12#hunter2@localhost/shop",
        "postgresql://root:[hunter2@localhost/shop",
        "postgresql://root:hunter2/shop",
        "postgresql://localhost/shop?password=a&hunter2",
        "oracle://root:hunter2@localhost/shop",
        "host=localhost password=hunter2",
        "env:mysql://root:hunter2@localhost/shop",
        "env:SECRET",
    ],
)
def test_an_address_that_cannot_be_read_is_not_quoted(imported, monkeypatch, source):
    monkeypatch.setenv("SECRET", "hunter2")
    with pytest.raises(ConfigError) as refusal:
        imported(source)
    assert "hunter2" not in str(refusal.value)


def test_a_missing_driver_gives_the_command(imported, monkeypatch):
    monkeypatch.setattr(connections, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"toolhost plugins install 'shop_analytics\[postgres\]'"):
        imported("postgresql://localhost/shop")


@pytest.mark.parametrize(
    ("change", "revenue", "words"),
    [
        ("UPDATE orders SET paid_at = '28.03.2026' WHERE id = 3", 4300, "an unreadable paid_at (order 3)"),
        ("UPDATE orders SET paid_at = '' WHERE id = 3", 4300, "their status implies payment (order 3)"),
        ("UPDATE orders SET created_at = 'x' WHERE id = 3", 4450, "unreadable created_at, taken as their paid_at"),
        ("UPDATE orders SET discount = '10%' WHERE id = 1", 4550, "unreadable discount"),
        ("UPDATE order_items SET unit_price = '1,5' WHERE order_id = 3", 4300, "unreadable quantity or price"),
        ("DELETE FROM products WHERE id = 4", 4450, "without their product"),
        ("DELETE FROM orders WHERE id = 3", 4300, "their order is not there"),
        ("UPDATE products SET unit = 'kg' WHERE id = 4", 4450, "unknown unit"),
        ("ALTER TABLE orders ADD total DEFAULT 1", 4450, "Wrote"),
    ],
)
def test_an_sqlite_files_odd_cells_are_named(shop, imported, change, revenue, words):
    ask = imported(shop(change).files["shop_db"])
    assert ask("get_sales", **MARCH)["revenue"] == revenue
    assert words in ask.printed


@pytest.mark.parametrize(
    ("change", "queries", "words"),
    [
        ("DROP TABLE orders", "", "has no table orders(id, status"),
        ("ALTER TABLE orders DROP discount", "", "orders has no column discount"),
        ("", "\n\nDELETE FROM orders;", "line 3: write CREATE TEMP VIEW"),
    ],
)
def test_a_database_of_another_shape_is_refused(shop, imported, change, queries, words):
    Path("shop.sql").write_text(queries)
    with pytest.raises(ConfigError, match=re.escape(words)):
        imported(shop(change).files["shop_db"], "--queries", "shop.sql")
