"""A copy in the making: its rows, and what was found on the way."""

import sqlite3
from collections import defaultdict
from collections.abc import Callable, Collection, Iterable
from datetime import UTC, datetime
from decimal import Decimal
from typing import Any

from toolhost import ConfigError, safe_text
from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import ShopDB, copy
from toolhost_shop_analytics.importing.currencies import Currencies, mark_of
from toolhost_shop_analytics.importing.products import MAX_TEXT, Products
from toolhost_shop_analytics.importing.progress import Step, counted
from toolhost_shop_analytics.importing.questions import Question
from toolhost_shop_analytics.importing.recipe import Options, Recipe
from toolhost_shop_analytics.importing.records import Item, Order
from toolhost_shop_analytics.importing.rules import Rules
from toolhost_shop_analytics.notes import Tally
from toolhost_shop_analytics.settings import ShopSettings, statuses_of
from toolhost_shop_analytics.totals import stored
from toolhost_shop_analytics.values import bare_number, is_blank, milliseconds

_MAX_QUOTES = 3
_DAY = 86_400_000


class Draft:
    """Takes products and orders. `problems` make answers wrong or partial, and `remarks` only deserve a look.

    Both are kept in the copy, so they name a row by its place and never quote a cell, which might be a customer's.
    `quotes` are only printed. A trial writes no rows, and only adds up `revenue`.
    """

    def __init__(self, connection: sqlite3.Connection, recipe: Recipe, settings: ShopSettings, is_trial: bool) -> None:
        self.origin = copy.Origin(recipe.stored(), milliseconds(datetime.now(UTC)), recipe.timezone)
        self.zone, self.data_zone = recipe.zones()
        self.statuses = statuses_of(settings)
        self.problems, self.remarks = Tally(), Tally()
        self.quotes: defaultdict[str, dict[str, None]] = defaultdict(dict)
        self.questions: list[Question] = []
        self.suggestion: tuple[str, Options] | None = None
        self.revenue = Decimal(0)
        self.products = Products()
        self.follow(recipe)
        self.has_zoneless_times = self.needs_zone = False
        self.knows_data_zone = recipe.data_timezone is not None
        self._connection, self._settings, self._is_trial = connection, settings, is_trial
        self._currencies = Currencies(recipe.currency)
        self._orders = self._items = self._unreadable = self._last_time = 0
        self._reaches: dict[int, tuple[int, int]] = {}
        connection.executescript(f"{copy.SCHEMA} BEGIN")

    @property
    def is_empty(self) -> bool:
        """Whether no order has been added."""
        return not self._orders

    def follow(self, recipe: Recipe) -> None:
        """Read by a recipe. The copy keeps the one that was typed."""
        self.recipe, self.rules = recipe, Rules(recipe, self.statuses)

    def suggest(self, reason: str, options: Options) -> None:
        """Go on with guessed options, only to show the owner what they would give."""
        self.suggestion, self._is_trial = (reason, options), True
        self.follow(self.recipe.plus(options))

    def ask(self, doubt: str, choices: dict[str, Options]) -> None:
        """Stop the import once the source is read, since it can be taken in several ways."""
        self.questions.append(Question(doubt, choices))

    def open_questions(self) -> list[Question]:
        """Give what stops the import. Other figures mean little until it is known which rows count."""
        if marks := self._currencies.rivals():
            choices = {f"Import {mark}": [("currency", mark)] for mark in marks if len(mark) == 3 and mark.isalpha()}
            doubt = f"The source has several currencies: {', '.join(marks)}; choose one with --currency CODE."
            return [Question(doubt, choices)]
        return self.rules.questions() or self.questions

    def set_zone(self, name: str) -> None:
        """Take the zone that the source tells."""
        self.zone, self.origin.timezone = copy.zone_of(name), name
        self.origin.remarks.append(f"Days are those of {name}, as the source has it; --timezone names another.")
        if not self.knows_data_zone:
            self.data_zone = self.zone

    def counted(self, stage: str, steps: Iterable[Step], size: Callable[[Step], int]) -> Iterable[Step]:
        """Show the progress of a stage, unless this is a trial."""
        return steps if self._is_trial else counted(stage, steps, size)

    def add_table(self, schema: str) -> None:
        """Add one of the optional tables."""
        self._connection.execute(schema)

    def add_row(self, table: str, *cells: Any) -> None:
        """Write a row."""
        if not self._is_trial:
            self._connection.execute(f"INSERT INTO {table} VALUES (?{', ?' * (len(cells) - 1)})", cells)

    def goods(self, items: list[Item]) -> Decimal:
        """Add up lines, before discounts."""
        return sum((self._amount(item) for item in items), Decimal(0))

    def add_order(self, order: Order) -> None:
        """Add an order or a refund."""
        self._orders += 1
        id, number, status = self._orders, order.number[:MAX_TEXT], order.status[:MAX_TEXT]
        if status not in self.origin.statuses:
            self.origin.statuses[status] = self.statuses.standing(status)
        counts = self.origin.statuses[status] not in ("void", "refunded")
        if counts and order.paid_at is not None:
            self.revenue += order.total
        if counts and order.is_refund and not order.items:
            self.lack("refunded items")
            order.discount = order.delivery + (order.tax or 0) - order.total  # so that it comes off profit too
        times = order.created_at, order.paid_at
        self._last_time = max(self._last_time, order.created_at, order.paid_at or 0)
        charges = float(order.discount), float(order.delivery)
        own = float(order.total), _real(order.tax), order.is_refund, order.is_shipped
        self.add_row("orders", id, status, *times, *charges, number, bare_number(number), *own)
        for product_id, quantity, price, cost, amount, category in order.items:
            figures = float(quantity), _real(price), _real(cost), _real(amount)
            self.add_row("order_items", id, product_id, *figures, category[:MAX_TEXT] or None)
        for payment_status, fee in order.payments:
            self.add_row("payments", id, payment_status[:MAX_TEXT], float(fee))
        self._items += len(order.items) or 1

    def add_refunded(self, order: Order, refunded: Decimal) -> None:
        """Add an order whose refunds are one sum with no date. They go on the day of its payment."""
        is_partial = 0 < refunded < order.total
        if self.statuses.standing(order.status) == "refunded" and is_partial:
            order.status = "partially_refunded"
        elif refunded and not is_partial and self.statuses.standing(order.status) != "void":
            order.status = "refunded"
        self.add_order(order)
        if is_partial:
            self.add_order(
                Order(order.number, order.status, order.created_at, order.paid_at, -refunded, is_refund=True)
            )

    def cover(self, file: int, placed_at: int) -> None:
        """Record that a file has a sale placed at a time. A later payment or refund says nothing of other orders."""
        first, last = self._reaches.get(file, (placed_at, placed_at))
        self._reaches[file] = min(first, placed_at), max(last, placed_at)

    def reconcile(self, order: Order) -> None:
        """Report an order whose own total is not what its lines come to."""
        from_lines = domain.order_total(self.goods(order.items), order.discount, order.delivery)
        if not domain.reconciles(order.total, from_lines, order.tax):
            kind = "order(s) whose total does not reconcile with their lines; the total counts"
            self.remarks.count(kind, f"{order.number}: {order.total:.2f} against {from_lines:.2f}")

    def caveat(
        self, kind: str, time: int | None, amount: Decimal | None, *, is_left_out: bool = False, rows: int = 1
    ) -> None:
        """Have every answer about a time name some money that was left out, or counted on an assumption."""
        self.add_row("caveats", time, is_left_out, kind, rows, _real(amount))

    def filter_out(self, time: int | None, amount: Decimal | None, rows: int = 1) -> None:
        """Count rows that a rule leaves out. Negative ones are named apart, so that fees hide no income."""
        kind = "negative row(s) by its filter" if amount and amount < 0 else "row(s) by its filter"
        self.caveat(kind, time, amount, is_left_out=True, rows=rows)

    def is_in_currency(self, marks: Collection[str], time: int, amount: Decimal) -> bool:
        """Say whether a row is in the copy's currency. One that is not is counted as left out."""
        if self._currencies.accepts(marks):
            return True
        code = mark_of(max(marks))
        self.caveat(copy.FOREIGN + (code or "another currency"), time, amount if code else None, is_left_out=True)
        return False

    def leave_out(
        self, cause: str, place: str, time: int | None = None, amount: Decimal | None = None, rows: int = 1
    ) -> None:
        """Count rows that could not be read."""
        self._unreadable += rows
        self.caveat("row(s), which `toolhost shop check` names", time, amount, is_left_out=True, rows=rows)
        self.problems.count(f"row(s) left out for {cause}", place, rows)

    def quote(self, column: str, value: Any) -> None:
        """Have the import print a value that it could not read."""
        if not is_blank(value) and len(self.quotes[column]) < _MAX_QUOTES:
            self.quotes[column][f'"{str(value)[:60]}"'] = None

    def unread(self) -> list[str]:
        """Word what could not be read, for the terminal."""
        quoted = [f"{column} has {', '.join(values)}." for column, values in self.quotes.items()]
        return self.problems.oddities() + quoted

    def lack(self, what: copy.Lack, is_lacking: bool = True) -> None:
        """Record that the source does not have something."""
        if is_lacking and what not in self.origin.lacks:
            self.origin.lacks.append(what)

    def finish(self) -> ShopDB:
        """Complete the copy, and open it. Refuse one that would be mostly gaps."""
        self.origin.currency = self._currencies.label()
        self.origin.problems = self.problems.oddities()
        if self.is_empty or self._unreadable > self._items:
            fault = "most of the source can't be read" if self._unreadable else "the source has no orders"
            raise ConfigError("\n  ".join([f"{fault}, so nothing was written", *map(safe_text, self.unread())]))
        self._note_zone()
        self._find_gaps()
        self.origin.remarks += self.remarks.oddities()
        self._write_products()
        self._index()
        copy.write_origin(self._connection, self.origin)
        own = {"timezone": None, "data_timezone": "UTC", "analytics_db": None}
        db = ShopDB(self._connection, self._settings.model_copy(update=own))
        list(counted("Orders added up", stored.write(db), int))
        self._connection.commit()
        return db

    def _amount(self, item: Item) -> Decimal:
        if item.amount is not None:
            return item.amount
        return domain.item_amount(self.products.unit(item.product_id), item.quantity, item.price or Decimal(0))

    def _note_zone(self) -> None:
        is_assumed = self.has_zoneless_times and not self.knows_data_zone
        if is_assumed:
            self.origin.remarks.append(f"Times with no zone were taken as {self.data_zone}; see --data-timezone.")
        self.lack("zone", is_assumed and self.origin.timezone is None)

    def _write_products(self) -> None:
        if merged := self.products.merge_namesakes():
            self._connection.create_function("new_id", 1, merged.get)
            self._connection.execute("UPDATE order_items SET product_id = coalesce(new_id(product_id), product_id)")
        for row in self.products.rows():
            self.add_row("products", *row)

    def _find_gaps(self) -> None:
        reaches = sorted(self._reaches.values())
        covered = reaches[0][1] if reaches else self._last_time
        for first, last in [*reaches, (self._last_time, self._last_time)]:
            if first - covered > _DAY:
                self.origin.gaps.append([covered, first])
            covered = max(covered, last)

    def _index(self) -> None:
        tables = {name for (name,) in self._connection.execute("SELECT name FROM sqlite_master")}
        for table in filter(tables.__contains__, copy.INDEXES):
            for column in copy.INDEXES[table]:
                self._connection.execute(f"CREATE INDEX {table}_{column} ON {table}({column})")


def _real(number: Decimal | None) -> float | None:
    return None if number is None else float(number)
