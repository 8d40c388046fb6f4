"""An imported copy as a file: privacy, replacement, refreshing and its format."""

import os
import shlex
import shutil
import sqlite3
import subprocess
import sys
from contextlib import closing
from pathlib import Path

import pytest

from toolhost import ConfigError, ToolError

EXPORT = Path(__file__).parent.parent / "examples/orders_export.csv"
FORMAT_1 = Path(__file__).parent / "format_1"
MARCH = {"first_day": "2026-03-01", "last_day": "2026-03-31"}
YEAR = {"period": "this_year"}


@pytest.fixture
def ask(imported):
    shutil.copy(EXPORT, "orders.csv")
    return imported("orders.csv", "--timezone", "America/New_York")


@pytest.mark.skipif(os.name != "posix", reason="it needs POSIX permissions")
def test_a_copy_is_private(ask):
    assert Path("copy.db").stat().st_mode & 0o777 == 0o600


def test_refresh_reads_the_source_again_from_any_folder(ask, command, monkeypatch, tmp_path):
    Path("orders.csv").write_text(EXPORT.read_text().replace("pending", "paid"))
    Path("toolhost.toml").write_text("[plugins.shop_analytics]\nshop_db = 'copy.db'\n")
    assert "America/New_York" in command("refresh")
    assert ask("get_sales", **YEAR)["revenue"] == 322.48
    monkeypatch.chdir(Path.cwd().anchor)
    assert "322.48 USD" in command("refresh", tmp_path / "copy.db")


def test_a_failed_import_leaves_the_old_copy_whole(ask, command, monkeypatch):
    before = Path("copy.db").read_bytes()

    def full(*arguments):
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.raises(ToolError, match="No space left"):
        patch.setattr(os, "fsync", full)
        command("refresh", "copy.db")
    Path("orders.csv").write_text(EXPORT.read_text().replace("USD", "EUR", 1))
    with pytest.raises(ConfigError, match="several currencies"):
        command("refresh", "copy.db")
    assert Path("copy.db").read_bytes() == before
    assert list(Path().glob(".copy*")) == []


def test_a_killed_import_leaves_the_old_copy_whole_and_nothing_else(ask):
    header, row = EXPORT.read_text().splitlines()[:2]
    Path("orders.csv").write_text("\n".join([header, *(row.replace("2107", str(n)) for n in range(10_000))]))
    before = {path: path.read_bytes() for path in Path().glob("*copy*")}
    refresh = [sys.executable, "-m", "toolhost", "shop", "refresh", "copy.db"]
    with subprocess.Popen(refresh, stderr=subprocess.PIPE, text=True) as process:
        assert process.stderr.readline() == "Rows of orders.csv: 10,000\n"
        process.kill()
    assert {path: path.read_bytes() for path in Path().glob("*copy*")} == before


@pytest.mark.parametrize(
    ("out", "words"), [("orders.csv", "the source itself"), ("own.db", "not an imported copy"), ("a/b.db", "make that")]
)
def test_nothing_but_a_copy_is_overwritten(ask, command, out, words):
    with closing(sqlite3.connect("own.db")) as own:
        own.execute("CREATE TABLE orders(id)")
    with pytest.raises(ConfigError, match=words):
        command("import", "orders.csv", "--out", out)


@pytest.mark.parametrize(
    ("arguments", "words"),
    [([], "shop_db is not set"), (["gone.db"], "no file gone.db"), (["demo_shop.db"], "no source to refresh")],
)
def test_only_a_copy_is_refreshed(command, arguments, words):
    command("make-demo")
    with pytest.raises(ConfigError, match=words):
        command("refresh", *arguments)


def test_a_configuration_that_was_only_found_reads_no_variable(imported, command, monkeypatch):
    monkeypatch.setenv("SHOP_SOURCE", str(EXPORT))
    imported("env:SHOP_SOURCE")
    Path("toolhost.toml").write_text("[plugins.shop_analytics]\nshop_db = 'copy.db'\n")
    with pytest.raises(ConfigError, match="name the copy"):
        command("refresh")
    assert "299.20 USD" in command("refresh", "copy.db")


def test_a_later_format_is_refused(ask, make_host):
    with closing(sqlite3.connect("copy.db")) as copy:
        copy.execute("PRAGMA user_version = 3")
    host = make_host(plugin="shop_analytics", settings={"shop_db": "copy.db"})
    assert "has format 3" in host.dispatch("get_sales", YEAR).error.message


@pytest.fixture
def first_format(make_host):
    """Restore a copy that aa76094 made, beside its source."""

    def restore(name):
        for source in [EXPORT, *FORMAT_1.glob("*.csv")]:
            shutil.copy(source, source.name)
        with closing(sqlite3.connect("old.db")) as copy:
            copy.executescript((FORMAT_1 / f"{name}.sql").read_text(encoding="utf-8"))
        return make_host(plugin="shop_analytics", settings={"shop_db": "old.db", "as_of": "2026-04-15"})

    return restore


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("get_sales", MARCH),
        ("get_sales_breakdown", {"by": "week", **MARCH}),
        ("get_sales_breakdown", {"by": "category", **MARCH}),
        ("rank_products", {"by": "revenue", **MARCH}),
        ("get_product_interest", {"product": "spoon", **MARCH}),
        ("get_recent_orders", YEAR),
        ("get_open_orders", {}),
        ("get_shop_order", {"order": "2103"}),
    ],
)
def test_a_copy_of_the_first_format_answers_as_a_new_one_does(first_format, ask, tool, arguments):
    assert first_format("shopify").dispatch(tool, arguments).value == ask(tool, **arguments)


def test_a_flat_copy_of_the_first_format_has_all_its_figures(first_format):
    sales = first_format("flat").dispatch("get_sales", MARCH).value
    assert [sales["accounts"][line] for line in ("gross", "discounts", "refunds", "net")] == [45, 2, 10, 33]
    assert sales["best"] == {"category": "Jars", "revenue": 25, "orders": 2}
    assert "left out 1 row(s)" in sales["note"]
    assert "1 unpaid order(s), worth 10.00" in sales["note"]


def test_a_copy_of_the_first_format_is_refreshed(first_format, command):
    first_format("shopify")
    assert "299.20 USD" in command("refresh", "old.db")


@pytest.mark.parametrize(
    ("name", "options", "revenue"),
    [("flat", "--sales 'State=Gift wrapped'", "33.00"), ("sums", "--map gross=Sum", "18.00")],
)
def test_a_refresh_that_must_ask_says_what_to_add_to_which_command(first_format, command, name, options, revenue):
    first_format(name)
    with pytest.raises(ConfigError, match=options) as refusal:
        command("refresh", "old.db")
    printed = command(*shlex.split(f"{str(refusal.value).splitlines()[-1]} {options}")[2:])
    assert f"revenue  {revenue}" in printed


def test_changed_statuses_hold_without_a_refresh(imported):
    assert imported(EXPORT, void_statuses=["paid"])("get_sales", **YEAR)["revenue"] == 247.84


@pytest.mark.parametrize("source", ["postgres//me:hunter2@db/shop", "//me:hunter2@db/shop"])
def test_a_mistyped_address_shows_no_password(command, source):
    with pytest.raises(ConfigError, match="write a server's address as") as refusal:
        command("import", source, "--out", "copy.db")
    assert "hunter2" not in str(refusal.value)


def test_the_copy_of_shop_db_dates_its_orders_as_shop_db_did(shop, imported):
    host = shop(timezone="Asia/Tokyo")
    path = host.files["shop_db"]
    Path("toolhost.toml").write_text(f"[plugins.shop_analytics]\nshop_db = '{path}'\ntimezone = 'Asia/Tokyo'", "utf-8")
    in_place = host.dispatch("get_shop_order", {"order": "1"}).value
    assert imported(path)("get_shop_order", order="1")["paid_at"] == in_place["paid_at"]
