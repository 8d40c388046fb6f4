"""Importing large shops, and `get_sales` on them beside an earlier release. The argument is that release's Python.

git worktree add ../released aa76094 && uv sync --directory ../released
uv run python benchmarks/shop.py ../released/.venv/bin/python

The shops are generated, with 200 products, 60 days of orders and 1 to 4 items in each. Each import runs once. Each call
has a process of its own, its time is the median of three rounds, and all must give the same answer.
"""

import csv
import json
import os
import random
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import zipfile
from contextlib import closing
from datetime import UTC, datetime, timedelta
from functools import partial
from pathlib import Path

from measure import Row, interleaved

NOW = datetime(2026, 12, 1, 0, 7, tzinfo=UTC)  # off the five-minute grid, so that stored totals alone won't do
SIZES, DAYS, ROUNDS = (100_000, 1_000_000), 60, 3
SCHEMA = """
CREATE TABLE products(id INTEGER PRIMARY KEY, sku, name, category, unit, is_active);
CREATE TABLE orders(id INTEGER PRIMARY KEY, status, created_at, paid_at, discount REAL, delivery_cost REAL);
CREATE TABLE order_items(order_id INTEGER, product_id INTEGER, quantity INTEGER, unit_price REAL, unit_cost REAL);
CREATE TABLE payments(order_id INTEGER, status, fee REAL);
CREATE INDEX items ON order_items(order_id);
CREATE INDEX paid ON payments(order_id);
"""
# Each call has a process of its own. A call on the demo and a check keep start-up out of the time.
CALL = """
import json, sys, time
from toolhost import Host
with Host.from_plugins("demo.toml") as demo, Host.from_plugins(sys.argv[1]) as host:
    assert demo.dispatch("get_sales", {"period": "day"}).ok
    host.check("get_sales", {"period": "day"})
    started = time.process_time()
    sales = host.dispatch("get_sales", {"period": sys.argv[2]}).value
    print(json.dumps([time.process_time() - started, [sales[key] for key in ("revenue", "profit", "orders", "best")]]))
"""


def build(path, orders):
    """Write a shop of 200 products, with 1 to 4 items an order, over 60 days."""
    pick = random.Random(1)
    products = [(n, f"S{n}", f"P{n}", f"C{n % 10}", "pcs" if n % 4 else "g", 1) for n in range(200)]
    prices = [pick.randint(100, 3000) for _ in products]

    def order(n):
        paid = f"{NOW - timedelta(days=DAYS) * (1 - n / orders):%Y-%m-%d %H:%M:%S}"
        status = "delivered" if n % 20 else "refunded"
        return n, status, paid, paid, pick.choice([None, 50, 99.9]), pick.choice([0, 300])

    def items(n):
        for product in pick.sample(range(200), pick.randint(1, 4)):
            quantity = pick.randint(1, 5) * (1 if product % 4 else 50)
            yield n, product, quantity, prices[product] - pick.choice([0, 0, 10.5]), prices[product] / 2

    with closing(sqlite3.connect(path)) as db, db:
        db.executescript(SCHEMA)
        db.executemany("INSERT INTO products VALUES (?,?,?,?,?,?)", products)
        db.executemany("INSERT INTO orders VALUES (?,?,?,?,?,?)", map(order, range(orders)))
        db.executemany("INSERT INTO order_items VALUES (?,?,?,?,?)", (i for n in range(orders) for i in items(n)))
        fees = ((n, pick.randint(100, 9000) / 100) for n in range(orders))
        db.executemany("INSERT INTO payments VALUES (?,'succeeded',?)", fees)


def export(shop, path):
    """Write a shop's orders as Shopify would, with only the columns that are read."""
    with closing(sqlite3.connect(shop)) as db, open(path, "w", newline="") as file:
        rows = db.execute(
            """SELECT '#' || id AS Name, created_at || ' +0000' AS "Created at", 'P' || product_id AS "Lineitem name",
                quantity AS "Lineitem quantity", unit_price AS "Lineitem price", 'paid' AS "Financial Status",
                paid_at || ' +0000' AS "Paid at", 'USD' AS Currency,
                (SELECT total(quantity * unit_price) FROM order_items WHERE order_id = id) AS Total
            FROM orders JOIN order_items ON order_id = id ORDER BY id DESC"""
        )
        writer, last = csv.writer(file), None
        writer.writerow(column[0] for column in rows.description)
        for row in rows:
            writer.writerow(row if row[0] != last else [*row[:5], "", "", "", ""])
            last = row[0]


def as_workbook(source, path):
    """Write a CSV file as an xlsx workbook, with every cell in its shared text."""
    relations = (
        '<Relationship Id="a" Type="x/worksheet" Target="sheet.xml"/>'
        '<Relationship Id="b" Type="x/sharedStrings" Target="text.xml"/>'
    )
    texts = {}
    with zipfile.ZipFile(path, "w") as book, open(source, newline="") as file:
        book.writestr("xl/workbook.xml", '<workbook><sheets><sheet name="Orders" id="a"/></sheets></workbook>')
        book.writestr("xl/_rels/workbook.xml.rels", f"<Relationships>{relations}</Relationships>")
        with book.open("xl/sheet.xml", "w") as sheet:
            sheet.write(b"<worksheet><sheetData>")
            for row in csv.reader(file):
                cells = "".join(f'<c t="s"><v>{texts.setdefault(cell, len(texts))}</v></c>' for cell in row)
                sheet.write(f"<row>{cells}</row>".encode())
            sheet.write(b"</sheetData></worksheet>")
        book.writestr("xl/text.xml", f"<sst>{''.join(f'<si><t>{text}</t></si>' for text in texts)}</sst>")


def import_cost(source, out):
    """Give the CPU seconds and peak megabytes of `toolhost shop import`."""
    command = [sys.executable, "-m", "toolhost", "shop", "import", source, "--out", out, "--timezone", "UTC"]
    with subprocess.Popen(command, stdout=subprocess.DEVNULL) as process:
        _, status, usage = os.wait4(process.pid, 0)
    assert status == 0
    return usage.ru_utime + usage.ru_stime, usage.ru_maxrss / 1024


def call_cost(python, shop, period, answers):
    """Give the CPU seconds of one `get_sales` through the gate. Every contender must give the same answer."""
    Path("shop.toml").write_text(f"timeout = 300\n[plugins.shop_analytics]\nshop_db = '{shop}'\nas_of = '{NOW}'\n")
    seconds, answer = json.loads(subprocess.check_output([python, "-c", CALL, "shop.toml", period]))
    assert answers.setdefault(period, answer) == answer, (answers, answer)
    return seconds


def main(released):
    """Print a table of imports, and one of answers."""
    Path("demo.toml").touch()
    print("| Source | Orders | Import | Peak memory | For each order |\n|---|---|---|---|---|")
    for orders in SIZES:
        build(f"{orders}.db", orders)
        export(f"{orders}.db", f"{orders}.csv")
    as_workbook(f"{SIZES[0]}.csv", f"{SIZES[0]}.xlsx")  # a sheet can't hold the larger shop
    sources = [("Shopify xlsx", "xlsx", SIZES[:1]), ("Shopify CSV", "csv", SIZES), ("SQLite", "db", SIZES)]
    for kind, suffix, sizes in sources:
        for orders in sizes:
            seconds, peak = import_cost(f"{orders}.{suffix}", "copy.db")
            print(f"| {kind} | {orders:,} | {seconds:.0f} s | {peak:.0f} MB | {seconds / orders * 1e6:.0f} µs |")

    print("\n| `get_sales` | Time | Release | Ratio |\n|---|---|---|---|")
    own = f"{SIZES[-1]}.db"
    shops = {"copy": (sys.executable, "copy.db"), "own": (sys.executable, own), "released": (released, own)}
    for period in ("month", "day"):
        answers = {}
        times = interleaved({name: partial(call_cost, *shop, period, answers) for name, shop in shops.items()}, ROUNDS)
        for name, label in (("copy", "of the copy"), ("own", "read in place")):
            ratio = Row(period, times[name], "", times["released"]).ratio
            ours, theirs = (f"{statistics.median(times[each]) * 1e3:.0f} ms" for each in (name, "released"))
            print(f"| A {period}, {label} | {ours} | {theirs} | {ratio:.3f} |")


if __name__ == "__main__":
    if len(sys.argv) != 2:
        sys.exit(__doc__)
    python = os.path.abspath(sys.argv[1])
    with tempfile.TemporaryDirectory() as folder:
        os.chdir(folder)
        main(python)
