"""`get_sales` on large shops, beside fetching the joined rows and grouping them in Python."""

import itertools
import json
import random
import resource
import shutil
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import time
from collections import defaultdict
from contextlib import closing
from datetime import UTC, datetime, timedelta
from decimal import Decimal
from pathlib import Path

from toolhost import Host
from toolhost_shop_analytics import ShopSettings, domain, open_shop
from toolhost_shop_analytics.values import milliseconds, read_number, time_sql

NOW = datetime(2026, 12, 1, tzinfo=UTC)
SIZES, DAYS, ROUNDS = (100_000, 1_000_000), 60, 7
SCHEMA = """
CREATE TABLE products(id INTEGER PRIMARY KEY, sku, name, category, unit, is_active);
CREATE TABLE orders(id INTEGER PRIMARY KEY, status, created_at, paid_at, discount REAL, delivery_cost REAL);
CREATE TABLE order_items(order_id INTEGER, product_id INTEGER, quantity INTEGER, unit_price REAL, unit_cost REAL);
CREATE TABLE payments(order_id INTEGER, status, fee REAL);
"""
INDEXES = "CREATE INDEX items ON order_items(order_id); CREATE INDEX paid ON payments(order_id);"


def build(path, orders):
    """Write a shop of 200 products, with 1 to 4 items an order, over 60 days."""
    pick = random.Random(1)
    products = [(n, f"S{n}", f"P{n}", f"C{n % 10}", "pcs" if n % 4 else "g", 1) for n in range(200)]
    prices = [pick.randint(100, 3000) for _ in products]

    def order(n):
        paid = f"{NOW - timedelta(days=DAYS) * (1 - n / orders):%Y-%m-%d %H:%M:%S}"
        return (
            n,
            "delivered" if n % 20 else "refunded",
            paid,
            paid,
            pick.choice([None, 50, 99.9]),
            pick.choice([0, 300]),
        )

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


def in_python(path):
    """Get the same figures from joined rows, with the same date reading and rules."""
    start, end = map(milliseconds, domain.period_bounds("month", NOW))
    orders, by_category, buyers = {}, defaultdict(Decimal), defaultdict(set)
    margin = Decimal(0)
    with open_shop(ShopSettings(shop_db=path)) as db:
        sold = f"{time_sql('o.paid_at')} BETWEEN ? AND ? AND lower(o.status) NOT IN ('cancelled', 'refunded')"
        rows = db.execute(
            f"""SELECT o.id, discount, delivery_cost, category, unit, quantity, unit_price, unit_cost FROM orders o
                JOIN order_items i ON i.order_id = o.id JOIN products p ON p.id = i.product_id WHERE {sold}""",
            *(start, end - 1),
        )
        for id, discount, delivery, category, unit, *numbers in rows:
            quantity, price, cost = map(read_number, numbers)
            orders[id] = discount, delivery
            by_category[category] += domain.item_amount(unit, quantity, price)
            margin += domain.item_margin(unit, quantity, price, cost)
            buyers[category].add(id)
        sql = f"SELECT fee FROM orders o JOIN payments p ON p.order_id = o.id WHERE p.status = 'succeeded' AND {sold}"
        fees = sum(read_number(fee) for (fee,) in db.execute(sql, start, end - 1))
    discount, delivery = (sum(read_number(order[n]) or 0 for order in orders.values()) for n in (0, 1))
    revenue = domain.order_total(sum(by_category.values()), discount, delivery)
    best = domain.best_and_worst(by_category)[0]
    return [domain.money(revenue), domain.money(domain.order_profit(margin, discount, fees)), len(buyers[best])]


def with_toolhost(path):
    """Call the tool through the gate."""
    config = Path(path).with_name("toolhost.toml")
    config.write_text(f"timeout = 300\n[plugins.shop_analytics]\nshop_db = '{path}'\nas_of = '{NOW}'\n")
    with Host.from_plugins(config) as host:
        host.check("get_sales", {"period": "month"}), host.dispatch("warm_up")  # imports are no part of it
        started = time.process_time()
        sales = host.dispatch("get_sales", {"period": "month"}).value
        return time.process_time() - started, [sales["revenue"], sales["profit"], sales["best"]["orders"]]


def once(contender, path):
    """Print one run's CPU seconds, peak megabytes and answer. Each run has a process of its own."""
    started = time.process_time()
    seconds, answer = with_toolhost(path) if contender == "toolhost" else (None, in_python(path))
    peak = resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 1024
    print(json.dumps([seconds or time.process_time() - started, peak, answer]))


def main():
    """Print a table row for each size, without and with indexes. All of them take turns, so that ratios hold."""
    with tempfile.TemporaryDirectory() as folder:
        paths = {
            (orders, indexed): Path(folder, f"{orders}{indexed}.db") for orders in SIZES for indexed in ("no", "yes")
        }
        for orders in SIZES:
            build(paths[orders, "no"], orders)
            with closing(sqlite3.connect(shutil.copy(paths[orders, "no"], paths[orders, "yes"]))) as db:
                db.executescript(INDEXES)
        runs = defaultdict(list)
        for _, shop, contender in itertools.product(range(ROUNDS), paths, ("toolhost", "python")):
            output = subprocess.check_output([sys.executable, __file__, contender, paths[shop]])
            runs[shop, contender].append(json.loads(output))
    print("| Orders | Indexes | `get_sales` | Peak memory | In Python | Peak memory | Times as fast | Growth |")
    print("|---|---|---|---|---|---|---|---|")
    for orders, indexed in paths:
        ours, theirs = runs[(orders, indexed), "toolhost"], runs[(orders, indexed), "python"]
        assert ours[0][2] == theirs[0][2], (ours, theirs)
        medians = ([statistics.median(run[n] for run in each) for n in (0, 1)] for each in (ours, theirs))
        figures = " | ".join(f"{seconds:.2f} s | {peak:.0f} MB" for seconds, peak in medians)
        growth = ratio(ours, runs[(SIZES[0], indexed), "toolhost"])
        print(f"| {orders:,} | {indexed} | {figures} | {ratio(theirs, ours):.1f} | {growth:.1f} |")


def ratio(slow, quick):
    """Give the median of each round's ratio of seconds."""
    return statistics.median(a[0] / b[0] for a, b in zip(slow, quick, strict=True))


if __name__ == "__main__":
    once(*sys.argv[1:]) if sys.argv[1:] else main()
