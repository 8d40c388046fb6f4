"""A user's own files: views, odd cells, faults, and `shop check`."""

import re
import shutil
import sqlite3
from contextlib import closing
from pathlib import Path, PureWindowsPath

import pytest

from toolhost import ConfigError, Host
from toolhost_shop_analytics import ShopSettings, open_shop
from toolhost_shop_analytics.database.files import file_uri
from toolhost_shop_analytics.values import fold, read_time

PLUGIN = Path(__file__).parent.parent
WEEK = {"period": "week"}


def test_the_files_are_read_only_and_the_tools_private(shop):
    host = shop()
    assert all(tool.private and tool.read_only for tool in host.tools.values())
    with open_shop(ShopSettings(**host.files)) as db:
        db.attach_analytics()
        for table in ("orders", "product_stats"):
            with pytest.raises(sqlite3.OperationalError, match="readonly"):
                db.execute(f"INSERT INTO {table} DEFAULT VALUES")


def test_the_environment_names_the_files_too(shop, make_host, monkeypatch):
    monkeypatch.setenv("SHOP_DB_PATH", str(shop().files["shop_db"]))
    host = make_host(plugin="shop_analytics", settings={"as_of": "2026-03-31T15:00:00+03:00", "currency": "EUR"})
    sales = host.dispatch("get_sales", WEEK).value
    assert (sales["revenue"], sales["currency"], host.tools["get_sales"].private) == (3450, "EUR", True)


@pytest.mark.parametrize(
    ("settings", "words"), [({"shopdb": "a"}, "did you mean shop_db"), ({"as_of": "01/02/2026"}, "as_of: give a date")]
)
def test_wrong_settings_are_named(make_host, settings, words):
    with pytest.raises(ConfigError, match=words):
        make_host(plugin="shop_analytics", settings=settings)


@pytest.mark.parametrize(
    "change",
    [
        "UPDATE orders SET status = upper(status); UPDATE payments SET status = ' Succeeded' WHERE fee < 99",
        "UPDATE products SET unit = upper(unit), is_active = CASE is_active WHEN 1 THEN 'true' ELSE 'false' END",
        "UPDATE orders SET paid_at = '2026-03-28' WHERE id = 3; UPDATE orders SET paid_at = '' WHERE id = 5",
        "UPDATE orders SET discount = coalesce(discount || '', ''); UPDATE order_items SET quantity = quantity || ''",
        "UPDATE orders SET status = 'wc-refunded' WHERE id = 4",
        "UPDATE orders SET discount = '0E-8' WHERE id = 3",
    ],
)
def test_other_spellings_change_nothing(shop, change):
    expected = shop().dispatch("get_sales", WEEK).value
    assert shop(change).dispatch("get_sales", WEEK).value == expected


@pytest.mark.parametrize(
    ("change", "revenue", "words"),
    [
        *(
            (
                f"UPDATE orders SET paid_at = {date} WHERE id = 3",
                3300,
                "1 order(s) left out for an unreadable paid_at (order 3",
            )
            for date in ("'28.03.2026'", "'2026-02-30 10:00:00'", "20260328", "'now'", "'10:00'")
        ),
        ("UPDATE products SET unit = 'kg' WHERE id = 4", 3450, "1 item(s) in an unknown unit"),
        ("DELETE FROM products WHERE id = 4", 3450, "1 item(s) without their product"),
        ("UPDATE order_items SET unit_price = '150,00' WHERE order_id = 3", 3300, "unreadable quantity or price"),
        ("UPDATE order_items SET quantity = NULL WHERE order_id = 3", 3300, "unreadable quantity or price"),
        ("UPDATE order_items SET unit_cost = 'n/a' WHERE order_id = 3", 3450, "unreadable cost"),
        ("UPDATE orders SET discount = '10%' WHERE id = 1", 3550, "unreadable discount, taken as 0 (order 1: '10%')"),
        ("UPDATE payments SET fee = '5 RUB' WHERE order_id = 1", 3450, "unreadable fee"),
        ("DROP TABLE payments", 3450, "no payments table"),
    ],
)
def test_what_cannot_be_read_is_counted_and_named(shop, change, revenue, words):
    sales = shop(change).dispatch("get_sales", WEEK).value
    assert sales["revenue"] == revenue
    assert words in sales["note"]


def test_the_order_tools_name_oddities_too(shop):
    host = shop(
        "UPDATE orders SET created_at = 'x' WHERE id = 5; UPDATE orders SET discount = '?' WHERE id = 1;"
        "UPDATE order_items SET quantity = 'two' WHERE order_id = 3"
    )
    opened = host.dispatch("get_open_orders").value
    assert (opened["total_count"], len(opened["oldest"]), "order 5: 'x'" in opened["note"]) == (2, 1, True)
    note = host.dispatch("get_recent_orders", WEEK).value["note"]
    assert all(words in note for words in ("unreadable created_at", "unreadable discount", "unreadable quantity"))


def test_real_and_demo_data_never_mix(shop, command):
    arguments = {**WEEK, "product": "MUG-NORTH"}
    value = shop(analytics_db=None).dispatch("get_product_interest", arguments).value
    assert (value["views"], value["orders"], "no analytics_db" in value["note"]) == (None, 2, True)
    assert "never mixed" in shop(shop_db=None).dispatch("get_product_interest", arguments).text
    command("make-demo")
    assert (
        "demo data" in shop(analytics_db="demo_analytics.db").dispatch("get_product_interest", arguments).error.message
    )


def test_faulty_files_give_clear_errors(shop, monkeypatch):
    monkeypatch.setattr("toolhost_shop_analytics.database.files._LOCK_SECONDS", 0.05)

    def error(host):
        result = host.dispatch("get_sales", WEEK)
        assert result.error.code == "tool_error"
        return result.error.message

    assert "there is no file" in error(shop(shop_db="gone.db"))
    assert not Path("gone.db").exists()
    assert "no column discount in orders" in error(shop("ALTER TABLE orders DROP discount"))
    host = shop()
    path = host.files["shop_db"]
    with closing(sqlite3.connect(path)) as writer:
        writer.execute("BEGIN EXCLUSIVE")
        assert "is locked" in error(host)
    path.write_bytes(path.read_bytes()[:4096].ljust(path.stat().st_size, b"\xff"))
    assert "is damaged" in error(host)
    path.write_text("id;status\n" * 99)
    assert "not an SQLite database" in error(host)


@pytest.mark.parametrize(
    "sql",
    [
        "DELETE FROM orders",
        "ATTACH 'other.db' AS other",
        "VACUUM INTO 'other.db'",
        "PRAGMA writable_schema = ON",
        "CREATE TEMP TABLE t(a)",
        "CREATE VIEW v AS SELECT 1",
    ],
)
def test_a_views_file_can_only_create_views(shop, sql):
    Path("views.sql").write_text(f"CREATE TEMP VIEW a AS SELECT ';';\n\n{sql};")
    message = shop(views="views.sql").dispatch("get_sales", WEEK).error.message
    assert message == "views.sql, in the statement at line 3: only CREATE TEMP VIEW is allowed"
    assert not Path("other.db").exists()


@pytest.mark.parametrize(("encoding", "works"), [("utf-8-sig", True), ("utf-16", True), ("cp1251", False)])
def test_views_as_windows_saves_them(shop, encoding, works):
    sql = "-- Заказы\n\nCREATE TEMP VIEW orders AS SELECT * FROM заказы;\n-- the end\n"
    Path("views.sql").write_text(sql, encoding=encoding, newline="\r\n")
    result = shop("ALTER TABLE orders RENAME TO заказы", views="views.sql").dispatch("get_sales", WEEK)
    assert result.value["revenue"] == 3450 if works else "UTF-8" in result.error.message


def test_a_query_stops_at_the_deadline(shop):
    Path("views.sql").write_text(
        "CREATE TEMP VIEW orders AS WITH RECURSIVE n(i) AS (SELECT 1 UNION ALL SELECT i + 1 FROM n) "
        "SELECT o.* FROM n, main.orders AS o WHERE i < 0"
    )
    host = shop(views="views.sql", timeout=0.3)
    assert host.dispatch("get_sales", WEEK).error.code == "timeout"
    with closing(sqlite3.connect(host.files["shop_db"], timeout=20)) as writer:
        writer.execute("BEGIN EXCLUSIVE")  # granted only once the reader has gone


def test_check_reports_oddities_ranges_and_indexes(shop, cli, monkeypatch):
    change = """UPDATE orders SET discount = -5, created_at = 'soon' WHERE id = 1; ALTER TABLE payments DROP fee;
        UPDATE products SET unit = 'kg' WHERE id = 1; DELETE FROM products WHERE id = 4"""
    monkeypatch.setenv("SHOP_DB_PATH", str(shop(change).files["shop_db"]))
    done = cli("shop", "check")
    assert done.returncode == 1
    for words in [
        "payments has no column fee",
        "product_stats: absent",
        "1 unreadable date(s) in orders.created_at (id 1: 'soon')",
        "negative discount (id 1: -5)",
        "unknown unit (id 1: 'kg')",
        "1 item(s) without their product (order_id 3: 4)",
        "orders.paid_at: from 2026-03-24 11:59 to 2026-03-31 12:00 UTC",
        "ON order_items(order_id)",
    ]:
        assert words in done.stdout


def test_northwind(command):
    northwind = PLUGIN.parents[2] / "shared/data/northwind/northwind.db"
    if not northwind.exists():
        pytest.skip("the outside data in ../shared is absent")
    Path("toolhost.toml").write_text(
        f"[plugins.shop_analytics]\nshop_db = '{northwind}'\nviews = '{PLUGIN / 'examples/northwind.sql'}'\n"
        "as_of = 1998-05-01T00:00:00Z\n"
    )
    with Host.from_plugins() as host:
        sales = host.dispatch("get_sales", {"period": "month"}).value
    assert (sales["orders"], sales["revenue"], sales["profit"]) == (74, 130192.25, None)
    assert (sales["best"]["category"], sales["worst"]["category"]) == ("Dairy Products", "Grains/Cereals")
    assert "No problems" in command("check")


UNKEYED = "ALTER TABLE orders RENAME TO old; CREATE TABLE orders AS SELECT * FROM old;"


@pytest.mark.parametrize(
    ("change", "words"),
    [
        (UNKEYED + "INSERT INTO orders SELECT * FROM old WHERE id = 1", "1 order id(s) on several rows"),
        ("INSERT INTO products VALUES (2, 'X', 'Beans', 'Tea', 'g', 1)", "2 item(s) whose id several products have"),
        ("DELETE FROM order_items", "No item of these orders could be read"),
        ("UPDATE payments SET status = 'paid'", "No payment of these orders has the status succeeded"),
    ],
)
def test_what_makes_the_figures_wrong_is_in_the_note_and_fails_the_check(shop, command, monkeypatch, change, words):
    host = shop(change)
    assert words in host.dispatch("get_sales", WEEK).value["note"]
    monkeypatch.setenv("SHOP_DB_PATH", str(host.files["shop_db"]))
    assert "\nProblems\n" in command("check")


@pytest.mark.parametrize("change", ["order_items SET product_id = '' || product_id", "products SET id = '' || id"])
def test_an_id_kept_as_text_meets_its_number(shop, change):
    interest = shop(f"UPDATE {change}").dispatch("get_product_interest", {"product": "MUG-NORTH", **WEEK}).value
    assert (interest["views"], interest["orders"]) == (30, 2)


def test_an_english_plural_finds_its_product(shop):
    host = shop("UPDATE products SET name = 'Kettle' WHERE id = 2")
    assert host.dispatch("get_product_interest", {"product": "kettles", **WEEK}).value["sku"] == "MUG-NORTH"


def test_a_date_at_the_calendars_edge_is_no_crash(shop):
    host = shop("UPDATE orders SET created_at = '0001-01-01T00:00:00+03:00' WHERE id = 5")
    assert host.dispatch("get_open_orders").value["oldest"][0]["created_at"] == "0001-01-01T00:00:00Z"


def test_doctor_finds_a_missing_file(cli, monkeypatch):
    monkeypatch.setenv("SHOP_DB_PATH", "gone.db")
    done = cli("doctor")
    assert (done.returncode, "gone.db, and there is no such file" in done.stdout) == (1, True)


def test_a_paid_order_with_no_time_of_payment_is_counted_and_named(shop):
    sales = shop("UPDATE orders SET status = 'paid', paid_at = '' WHERE id = 3").dispatch("get_sales", WEEK).value
    assert "1 order(s) left out for an empty paid_at, though their status implies payment (order 3" in sales["note"]


@pytest.mark.parametrize("status", ["Отменён", "ОТМЕНЕН", "canceled", "wc-refunded", "wc-cancelled", "voided"])
def test_a_void_status_is_no_sale_and_check_says_so(shop, command, monkeypatch, status):
    host = shop(f"UPDATE orders SET status = '{status}' WHERE id = 3")
    assert host.dispatch("get_sales", WEEK).value["revenue"] == 3300
    monkeypatch.setenv("SHOP_DB_PATH", str(host.files["shop_db"]))
    assert re.search(rf"{fold(status)}: 1 order\(s\), (refunds, )?not sales", command("check"))


@pytest.mark.parametrize(
    ("status", "revenue", "words"),
    [
        ("Отменен покупателем", 3300, "Left out: 1 paid order(s) with an unknown status (отменен покупателем)"),
        ("Shipped - Returned to Seller", 3300, "Left out: 1 paid order(s)"),
        ("refund", 3300, "Left out: 1 paid order(s)"),
        ("pending pickup", 3450, "Counted: 1 paid order(s) with an unknown status (pending pickup)"),
    ],
)
def test_a_paid_order_of_an_unknown_status_is_named_with_its_amount(shop, status, revenue, words):
    change = f"UPDATE orders SET status = '{status}' WHERE id = 3"
    sales = shop(change).dispatch("get_sales", WEEK).value
    assert sales["revenue"] == revenue
    assert words in sales["note"]
    assert "worth 150.00" in sales["note"]
    assert "worth 150.00" in shop(change).dispatch("rank_products", {"by": "units", **WEEK}).value["note"]
    settled = shop(change, closed_statuses=[status]).dispatch("get_sales", WEEK).value
    assert settled["revenue"] == 3450
    assert "unknown status" not in settled["note"]


def test_an_order_cancelled_under_an_unknown_status_is_not_to_be_shipped(shop, command, monkeypatch):
    host = shop("UPDATE orders SET status = 'Cancelled by buyer' WHERE id = 5")
    answer = host.dispatch("get_open_orders").value
    assert answer["to_ship"]["count"] == 0
    assert "(cancelled by buyer)" in answer["note"]
    monkeypatch.setenv("SHOP_DB_PATH", str(host.files["shop_db"]))
    assert "cancelled by buyer: 1 order(s), not sales, by the words" in command("check")


def test_void_statuses_are_a_setting(shop):
    assert shop(void_statuses=["Completed"]).dispatch("get_sales", WEEK).value["revenue"] == 3300


def test_local_times_are_named_until_their_zone_is_set(shop):
    change = "UPDATE orders SET paid_at = '2026-03-31 14:00:00' WHERE id = 3"
    note = shop(change).dispatch("get_sales", WEEK).value["note"]
    assert "1 order(s) are dated after the clock" in note
    assert "data_timezone" in note
    moscow = shop(change, data_timezone="Europe/Moscow").dispatch("get_sales", {"period": "today"}).value
    assert moscow["revenue"] == 650  # orders 3 and 7


def test_data_that_ends_within_the_period_says_so(shop):
    note = shop(as_of="2026-04-27").dispatch("get_sales", {"period": "month"}).value["note"]
    assert "The data ends on 2026-03-31, so it covers only part of the period." in note


@pytest.mark.parametrize("address", ["mysql://root:hunter2@db/shop", "host=db password=hunter2", "root:hunter2@db/x"])
def test_an_address_in_place_of_a_file_shows_no_password(cli, address):
    Path("toolhost.toml").write_text(f"[plugins.shop_analytics]\nshop_db = '{address}'\n")
    done = cli("call", "get_sales", "period=week")
    assert "toolhost shop import" in done.stderr
    assert "hunter2" not in done.stdout + done.stderr + Path("tool_calls.log").read_text()


def test_a_csv_file_in_place_of_a_database_names_the_import(shop):
    host = shop(shop_db=PLUGIN / "examples/orders_export.csv")
    assert "toolhost shop import" in host.dispatch("get_sales", WEEK).error.message


def test_an_idle_wal_database_gets_no_files_beside_it_and_a_busy_one_is_read_whole(shop):
    host = shop("PRAGMA journal_mode = WAL")
    path = host.files["shop_db"]
    assert host.dispatch("get_sales", WEEK).value["revenue"] == 3450
    assert list(path.parent.glob("*.db-*")) == []
    with closing(sqlite3.connect(path, isolation_level=None)) as owner:
        owner.execute("UPDATE orders SET discount = 0")
        assert host.dispatch("get_sales", WEEK).value["revenue"] == 3550
    assert list(path.parent.glob("*.db-*")) == []


def test_a_hot_journal_is_explained(shop):
    path = shop().files["shop_db"]
    with closing(sqlite3.connect(path, isolation_level=None)) as owner:
        owner.executescript("PRAGMA cache_size = 1; BEGIN; CREATE TABLE big AS SELECT zeroblob(500000)")
        for suffix in ("", "-journal"):
            shutil.copy(f"{path}{suffix}", f"crashed.db{suffix}")
    assert "hot journal" in shop(shop_db="crashed.db").dispatch("get_sales", WEEK).error.message


@pytest.mark.parametrize(
    ("path", "uri"),
    [(r"\\nas\shop\a #1.db", "file:////nas/shop/a%20%231.db"), (r"C:\shop\a.db", "file:///C:/shop/a.db")],
)
def test_a_windows_path_has_no_host_in_its_uri(path, uri):
    assert file_uri(PureWindowsPath(path)) == uri


@pytest.mark.parametrize(
    ("arguments", "words"),
    [
        ({"first_day": "2026-03-28", "last_day": "2026-03-28"}, ""),
        ({"first_day": "2026-03-25", "last_day": "2026-03-28"}, "The data covers only part of the previous period. "),
        ({"first_day": "2026-04-03", "last_day": "2026-04-03"}, "The data ends on 2026-03-31, before the period"),
    ],
)
def test_the_datas_reach_is_known_though_its_dates_are_read_once(shop, arguments, words):
    note = shop(as_of="2026-05-01").dispatch("get_sales", arguments).value["note"]
    assert note.startswith(words or "Profit")


def test_an_answer_reads_each_date_once(shop, monkeypatch):
    readings = []

    def counted(value, zone):
        readings.append(value)
        return read_time(value, zone)

    monkeypatch.setattr("toolhost_shop_analytics.database.shop.read_time", counted)
    assert shop(data_timezone="Europe/Moscow").dispatch("get_sales", {"period": "week"}).ok
    assert readings.count("2026-03-30 09:05:00") == 1


def test_an_id_that_is_kept_as_text_stays_text(shop):
    columns = "CAST(id AS TEXT) AS id, status, created_at, paid_at, discount, delivery_cost"
    host = shop(f"ALTER TABLE orders RENAME TO old; CREATE TABLE orders AS SELECT {columns} FROM old")
    assert host.dispatch("get_open_orders").value["oldest"][0]["id"] == "2"
    assert host.dispatch("get_recent_orders", {"period": "day"}).value["orders"][0]["id"] == "5"
