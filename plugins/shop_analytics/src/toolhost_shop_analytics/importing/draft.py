"""A copy in the making: its rows, and what was found on the way."""

import sqlite3
from collections import defaultdict
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from toolhost import ConfigError, safe_text
from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import ShopDB, copy
from toolhost_shop_analytics.importing.recipe import Choices, Options, Recipe
from toolhost_shop_analytics.importing.records import ZERO, Order, Products
from toolhost_shop_analytics.importing.rules import Rules, Verdict
from toolhost_shop_analytics.importing.sources import lasting_name
from toolhost_shop_analytics.importing.words import currency_of, may_be
from toolhost_shop_analytics.notes import Tally
from toolhost_shop_analytics.periods import zone_named
from toolhost_shop_analytics.settings import ShopSettings, statuses_of
from toolhost_shop_analytics.totals import stored
from toolhost_shop_analytics.values import bare_number, milliseconds

DAY = 86_400_000
_MAX_TEXT = 200


class Draft:
    """Takes products and orders. `problems` make answers wrong or partial, and `remarks` only deserve a look.

    Both are kept in the copy, so they name a row by its place and never quote a cell, which might be a customer's.
    `quotes` are only printed. Any of `questions`, or a `suggestion` of options, stops the import once all is read.
    """

    def __init__(self, recipe: Recipe, settings: ShopSettings) -> None:
        kept = recipe.model_dump(exclude_defaults=True) | {"sources": list(map(lasting_name, recipe.sources))}
        self.origin = copy.Origin(kept, milliseconds(datetime.now(UTC)), recipe.timezone)
        try:
            self.zone = zone_named(recipe.timezone or "UTC")
            self.data_zone = zone_named(recipe.data_timezone) if recipe.data_timezone else None
        except ValueError as error:
            raise ConfigError(str(error)) from None
        self.settings, self.statuses = settings, statuses_of(settings)
        self.follow(recipe)
        self.problems, self.remarks = Tally(), Tally()
        self.quotes: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.questions: dict[str, Choices] = {}
        self.suggestion: Options = []
        self.obstacle = "the source can be read in more than one way"
        self.products = Products()
        self.revenue = ZERO
        self.has_zoneless_times = self.needs_zone = False
        self.orders = self._items = self._unreadable = self._last_time = 0
        self._currencies: set[str] = set()
        self._reaches: dict[int, tuple[int, int]] = {}
        # It has no name, so nothing is left of it even if the process is killed.
        self.connection = sqlite3.connect("", isolation_level=None)
        self.connection.executescript(f"PRAGMA temp_store = FILE; PRAGMA cache_size = -16000; {copy.SCHEMA} BEGIN")

    def close(self) -> None:
        """Throw the draft away."""
        self.connection.close()

    def follow(self, recipe: Recipe) -> None:
        """Read by a recipe. The copy keeps the one that was typed."""
        self.recipe, self.rules = recipe, Rules(recipe, self.statuses)

    def open_questions(self) -> dict[str, Choices]:
        """Give each doubt with its choices. Other figures mean little until it is known which rows count."""
        if self._currencies and not self._currency():
            found = sorted(self._currencies)[:10]
            choices = {f"Import {code}": [("currency", code)] for code in found if len(code) == 3 and code.isalpha()}
            return {f"The source has several currencies: {', '.join(found)}; choose one with --currency CODE.": choices}
        return self.rules.questions() or self.questions

    @property
    def is_mostly_unreadable(self) -> bool:
        """Whether more rows were left out for faults than were read."""
        return self._unreadable > self._items

    def add_row(self, table: str, *cells: Any) -> None:
        """Write a row."""
        plain = [float(cell) if type(cell) is Decimal else cell for cell in cells]
        self.connection.execute(f"INSERT INTO {table} VALUES (?{', ?' * (len(cells) - 1)})", plain)

    def admits(
        self, verdict: Verdict, currencies: set[str], time: int | None, amount: Decimal | None, rows: int = 1
    ) -> bool:
        """Say whether a row or an order belongs in the copy. One that does not is counted, or asked about."""
        if verdict.meaning == "skip":  # negative rows are named apart, so that fees hide no income
            kind = "negative row(s) by its filter" if amount and amount < 0 else "row(s) by its filter"
            self.add_row("caveats", time, True, kind, rows, amount)
            return False
        if verdict.meaning in ("unknown", "new"):
            self.rules.doubt(verdict.column, verdict.value, amount)
            return False
        self._currencies |= currencies
        if self.recipe.currency and not all(may_be(each, self.recipe.currency) for each in currencies):
            code = currency_of(max(currencies))
            self.caveat(copy.FOREIGN + (code or "another currency"), time, amount if code else None, is_left_out=True)
            return False
        return True

    def add_order(self, order: Order) -> None:
        """Add an order or a refund. What was refunded with no date goes on the day of the payment."""
        standing, is_partial = self.statuses.standing(order.status), 0 < order.refunded < order.total
        number, status = order.number[:_MAX_TEXT], order.status[:_MAX_TEXT]
        if is_partial and standing == "refunded":
            status = "partially_refunded"
        elif order.refunded and not is_partial and standing != "void":
            status = "refunded"
        counts = self.origin.statuses.setdefault(status, self.statuses.standing(status)) not in ("void", "refunded")
        if counts and order.paid_at is not None:
            self.revenue += order.total
        if counts and order.is_refund and not order.items:
            self.lack("refunded items")
            order.discount = order.delivery + (order.tax or 0) - order.total  # so that it comes off profit too
        self.orders += 1
        self._items += len(order.items) or 1
        self._last_time = max(self._last_time, order.created_at, order.paid_at or 0)
        usual = self.orders, status, order.created_at, order.paid_at, order.discount, order.delivery
        own = number, bare_number(number), order.total, order.tax, order.is_refund, order.is_shipped
        self.add_row("orders", *usual, *own)
        for *figures, category, _ in order.items:
            self.add_row("order_items", self.orders, *figures, category[:_MAX_TEXT] or None)
        for payment_status, fee in order.payments:
            self.add_row("payments", self.orders, payment_status[:_MAX_TEXT], fee)
        if is_partial:
            self.add_order(Order(number, status, order.created_at, order.paid_at, -order.refunded, is_refund=True))

    def cover(self, file: int, placed_at: int) -> None:
        """Record that a file has a sale placed at a time. A later payment or refund says nothing of other orders."""
        first, last = self._reaches.get(file, (placed_at, placed_at))
        self._reaches[file] = min(first, placed_at), max(last, placed_at)

    def reconcile(self, order: Order) -> None:
        """Report an order whose own total is not what its lines come to."""
        if not domain.reconciles(order.total, order.total_of_lines, order.tax):
            kind = "order(s) whose total does not reconcile with their lines; the total counts"
            self.remarks.count(kind, f"{order.number}: {order.total:.2f} against {order.total_of_lines:.2f}")

    def caveat(self, kind: str, time: int | None, amount: Decimal | None, is_left_out: bool = False) -> None:
        """Have every answer about a time name some money that was left out, or counted on an assumption."""
        self.add_row("caveats", time, is_left_out, kind, 1, amount)

    def leave_out(
        self, cause: object, place: str, time: int | None = None, amount: Decimal | None = None, rows: int = 1
    ) -> None:
        """Count rows that could not be read."""
        self._unreadable += rows
        self.add_row("caveats", time, True, "row(s), which `toolhost shop check` names", rows, amount)
        self.problems.count(f"row(s) left out for {cause}", place, rows)

    def unread(self) -> list[str]:
        """Word what could not be read, for the terminal."""
        return self.problems.oddities() + [f"{name} has {', '.join(cells)}." for name, cells in self.quotes.items()]

    def lack(self, what: copy.Lack, is_lacking: bool = True) -> None:
        """Record that the source does not have something."""
        if is_lacking and what not in self.origin.lacks:
            self.origin.lacks.append(what)

    def finish(self) -> ShopDB:
        """Complete the copy, and open it. Refuse one that would be mostly gaps."""
        self.origin.currency = self._currency()
        if not self.orders or self.is_mostly_unreadable:
            fault = "most of the source can't be read" if self._unreadable else "the source has no orders"
            raise ConfigError("\n  ".join([f"{fault}, so nothing was written", *map(safe_text, self.unread())]))
        if self.has_zoneless_times and not self.data_zone:
            self.origin.remarks.append(f"Times with no zone were taken as {self.zone}; see --data-timezone.")
            self.lack("zone", self.origin.timezone is None)
        self.origin.problems = self.problems.oddities()
        self.origin.remarks += self.remarks.oddities()
        self._find_gaps()
        self._write_products()
        for (table,) in self.connection.execute("SELECT name FROM sqlite_master").fetchall():
            for column in copy.INDEXES.get(table, ()):
                self.connection.execute(f"CREATE INDEX {table}_{column} ON {table}({column})")
        copy.write_origin(self.connection, self.origin)
        own = {"timezone": None, "data_timezone": "UTC", "analytics_db": None}
        db = ShopDB(self.connection, self.settings.model_copy(update=own))
        stored.write(db)
        self.connection.commit()
        return db

    def _currency(self) -> str | None:
        """Give the copy's currency; None if the source has none, or several."""
        chosen, seen = self.recipe.currency, sorted(self._currencies)
        if chosen and seen and not any(may_be(each, chosen) for each in seen):
            raise ConfigError(f"--currency is {chosen}, but the source has {', '.join(seen[:10])}; none is converted")
        return chosen or next((code for code in seen if all(may_be(each, code) for each in seen)), None)

    def _write_products(self) -> None:
        if merged := self.products.merge_namesakes():  # shops add SKUs to products that they have long been selling
            self.connection.create_function("new_id", 1, merged.get)
            self.connection.execute("UPDATE order_items SET product_id = coalesce(new_id(product_id), product_id)")
        for id, sku, name, category, unit, is_active in self.products.values():
            texts = sku, name or sku or "(no name)", category, unit
            self.add_row("products", id, *(text[:_MAX_TEXT] for text in texts), is_active)

    def _find_gaps(self) -> None:
        reaches = sorted([*self._reaches.values(), (self._last_time, self._last_time)])
        covered = reaches[0][1]
        for first, last in reaches:
            if first - covered > DAY:
                self.origin.gaps.append([covered, first])
            covered = max(covered, last)
