"""A flat sheet: a row for each line sold or given back."""

from collections import defaultdict
from contextlib import suppress
from datetime import date
from decimal import Decimal
from typing import NamedTuple

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.records import Item, Order
from toolhost_shop_analytics.importing.rules import ANY, Verdict
from toolhost_shop_analytics.importing.sheets.amounts import FORMS, Amounts, Money
from toolhost_shop_analytics.importing.sheets.rows import Row, Rows, Unreadable
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import SETTLED, plain, sounds_like, sounds_like_a_fee
from toolhost_shop_analytics.values import as_datetime, fold

_ZERO = Decimal(0)
_SOLD, _CREDIT_NOTE = "sold", "credit note"
_RETURN = "возврат"  # it names both an order that came back, and the document that undoes a sale
_Charged = defaultdict[date | None, set[tuple[object, ...]]]


class _Line(NamedTuple):
    row: Row
    time: int
    day: date
    verdict: Verdict
    item: Item
    money: Money

    @property
    def goods(self) -> tuple[str, Decimal, Decimal]:
        """What two exports of the line agree on, though its status may have moved on."""
        return self.item.product_id, self.item.quantity, self.money.goods

    @property
    def is_refund(self) -> bool:
        """A whole order's discount may be more than the line that it stands on, which is still a sale."""
        return self.money.total < 0 and self.money.discount <= 0


class FlatSheet:
    """Turns the rows of each order number into a sale, and a refund for each day that has negative lines."""

    def __init__(self, draft: Draft, rows: Rows, survey: Survey) -> None:
        self._draft, self._files, self._survey = draft, rows.files, survey
        self._columns, self._marks = rows.layout.columns, rows.layout.marks
        self._amounts = Amounts(self._columns, draft.recipe)
        self._status_fields = [field for field in ("status", "payment_status", "type") if field in self._columns]
        # A column that only marks what went wrong is empty for a plain sale.
        self._names_sales = {
            field
            for field in self._status_fields
            if "sale" in map(draft.statuses.meaning, survey.values.get(self._columns[field], ()))
        }
        self._returned: defaultdict[Verdict, Decimal] = defaultdict(Decimal)
        self._negative: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)  # by a product's id and name
        self._sold: set[str] = set()
        self._tells_shipping = self._has_unknown_shipping = self._may_be_refunds = False
        self._has_tax = any(field in self._columns for field in FORMS["tax"])

    def add(self, rows: list[Row]) -> None:
        """Add what the rows of one number describe or, with no numbers, the rows of one time."""
        by_day: defaultdict[date, list[_Line]] = defaultdict(list)
        charged: _Charged = defaultdict(set)  # a till starts again each day
        dated = rows[0]
        for n, row in enumerate(rows):
            if row.text("date") or row.line != rows[n - 1].line + 1:  # an order's later lines may have no date
                dated = row
            if line := self._line(row, rows[0], dated, charged):
                by_day[line.day].append(line)
        if "order" in self._columns:
            parts = [part for lines in by_day.values() for part in self._parts(self._once(self._unjoined(lines)))]
        else:
            parts = [[line] for lines in by_day.values() for line in self._unjoined(lines)]
        orders = list(map(self._order, parts))
        if len(by_day) > 1 and len({order.created_at for order in orders if not order.is_refund}) > 1:
            self._draft.remarks.count("number(s) with sales on several days, each taken as an order", orders[0].number)
        self._match_refunds(parts, orders if "order" in self._columns else [])
        for lines, order in zip(parts, orders, strict=True):
            refunded = sum((abs(line.money.cells.get("refunded", _ZERO)) for line in lines), _ZERO)
            self._draft.add_refunded(order, _ZERO if order.is_refund else refunded)

    def finish(self) -> None:
        """Record what the sheet doesn't have, and ask what it leaves open."""
        draft, fields = self._draft, set(self._columns)
        draft.lack("order numbers", "order" not in fields)
        draft.lack("quantities", "quantity" not in fields)
        draft.lack("prices", bool({"amount", "gross"} & self._amounts.per_order))
        draft.lack("discounts", fields.isdisjoint(FORMS["discount"]))
        draft.lack("delivery charges", fields.isdisjoint(FORMS["shipping"]))
        draft.lack("shipping", self._has_unknown_shipping or not self._tells_shipping)
        self._amounts.ask(draft, self._survey)
        is_noun = any(plain(verdict.value) == _RETURN for verdict in self._returned)
        if self._returned and (self._may_be_refunds or (is_noun and not self._tells_shipping)):
            for verdict, amount in self._returned.items():
                draft.rules.doubt(verdict.column, verdict.value, amount, "returned")
        for (product_id, name), amount in self._negative.items():
            if self._sold and product_id not in self._sold:
                draft.rules.doubt(self._columns["product"], name, amount)

    def _line(self, row: Row, first: Row, dated: Row, charged: _Charged) -> _Line | None:
        draft, when, sku, name = self._draft, row.text("date"), row.text("sku"), row.text("product")
        if not any(map(str.isdigit, when)) and all(says(text, "a total") for text in (when, name or sku) if text):
            draft.remarks.count("row(s) passed over as no order, such as a total", row.place)
            return None
        verdict = self._judge(row, first if row.text("order") else row)
        time = day = money = fault = None
        try:
            time = dated.time("date")
            day = as_datetime(time).astimezone(draft.zone).date()
        except Unreadable as error:
            fault = error
        try:
            money = self._amounts.read(row, charged[day] if verdict.meaning != "skip" else set())
        except Unreadable as error:
            fault = fault or error
        if money and verdict.meaning == "refund" and money.total >= 0 and money.quantity >= 0:
            money.negate()
        if verdict.meaning in ("skip", "unknown", "new") or not (time and day and money):
            self._leave_out(row, verdict, time, money, fault)
            return None
        if "order" in self._columns and not row.text("order"):
            draft.leave_out("having no order number", row.place, time, money.total)
            return None
        cost = row.spare_number("cost")
        if not draft.is_in_currency(row.currencies(), time, money.total):
            return None
        if verdict.meaning != "void":
            self._amounts.count(row, money)
        category = row.text("category")
        product_id = draft.products.of_line(sku, name, category, unit="")
        if money.total >= 0:
            draft.cover(row.file.index, time)
            self._sold.add(product_id)
        if verdict.meaning == "sale":
            self._look_for_other_kinds(row, money, product_id)
            if row.file.hides_errors and self._amounts.has_gap(money, row):
                draft.caveat("row(s) whose empty cells may be errors; save the workbook as xlsx", time, money.total)
        item = Item(product_id, money.quantity, money.price, cost and abs(cost), money.goods, category)
        return _Line(row, time, day, verdict, item, money)

    def _look_for_other_kinds(self, row: Row, money: Money, product_id: str) -> None:
        """Doubt a row that its status lets pass, if its name or a mark suggests a total, a fee or a return."""
        doubt, name, total = self._draft.rules.doubt, row.text("product"), money.total
        if says(name, "a total") or (total < 0 and sounds_like_a_fee(name)):
            doubt(self._columns["product"], name, total, "skip")
        elif total > 0 and says(name, "a refund"):
            doubt(self._columns["product"], name, total, "returned")
        elif total < 0 and name and "type" not in self._columns and not _is_plainly_no_cost(row, money):
            self._negative[product_id, name] += total  # it may be a cost, unless another row sells it
        if not self._marks or total <= 0 or money.cells.get("refunded"):
            return
        for column, value in row.cells(self._marks):
            mark = value if value in self._marks[column] else ANY
            if value and mark in self._marks[column]:
                guess = sounds_like(f"{column} {value}")
                doubt(column, mark, total, "skip" if guess == "sale" else guess)

    def _judge(self, row: Row, first: Row) -> Verdict:
        texts = ((field, row.text(field) or first.text(field)) for field in self._status_fields)
        statuses = [(self._columns[field], text) for field, text in texts if text or field in self._names_sales]
        verdict = self._draft.rules.judge(statuses, row.cells(self._draft.rules.columns))
        if verdict.column != self._columns.get("type"):
            return verdict
        if verdict.meaning == "returned" and not verdict.is_ruled and plain(verdict.value) == _RETURN:
            return Verdict("refund")
        return verdict._replace(status="") if verdict.meaning in ("sale", "refund") else verdict

    def _leave_out(
        self, row: Row, verdict: Verdict, time: int | None, money: Money | None, fault: Unreadable | None
    ) -> None:
        amount = money.total if money else None
        with suppress(Unreadable):
            amount = row.number("amount") if amount is None else amount
        if verdict.meaning == "skip":
            self._draft.filter_out(time, amount)
        elif verdict.meaning in ("unknown", "new"):
            self._draft.rules.doubt(verdict.column, verdict.value, amount)
        elif verdict.meaning != "void":  # a cancelled row often has no figures
            self._draft.leave_out(str(fault), row.place, time, amount)

    def _unjoined(self, lines: list[_Line]) -> list[_Line]:
        """Of a line that comes again under a repeated header, keep the later. Its file is two overlapping ones.

        With no order numbers it can't be told from a second such sale, so it counts, and two files may not share it.
        """
        if len(self._files) == 1 and not self._files[0].headers_again:
            return lines
        is_numbered, kept = "order" in self._columns, []
        keys = [(line.row.file.index if is_numbered else None, line.goods) for line in lines]
        last = {key: line.row for key, line in zip(keys, lines, strict=True)}
        for key, line in zip(keys, lines, strict=True):
            if last[key].file is not line.row.file:
                raise ConfigError(
                    f"{line.row.place} and {last[key].place} are alike, and have no order number; "
                    "if the files overlap, export each day once, and if they don't, join them into one file"
                )
            if comes_again := last[key].section != line.row.section:
                kind = "row(s) that come again under a repeated header"
                self._draft.caveat(kind, line.time, line.money.total, is_left_out=is_numbered)
            if not (comes_again and is_numbered):
                kept.append(line)
        return kept

    def _once(self, lines: list[_Line]) -> list[_Line]:
        """Of overlapping files, take the one that has the most of an order's lines, or else the last one given."""
        if lines[0].row.file is lines[-1].row.file:
            return lines
        kind = "order(s) that are in several files, and count once, as the fullest or else the last file has them"
        self._draft.remarks.count(kind, lines[0].row.text("order"))
        kept: list[_Line] = []
        for is_refund in (False, True):  # returns may come in a file of their own
            alike = [line for line in lines if line.is_refund == is_refund]
            by_file = [[line for line in alike if line.row.file is file] for file in self._files]
            fullest = max(reversed(by_file), key=len)
            kept += fullest
            known = {line.goods for line in fullest}
            for line in alike:
                if line.goods not in known:
                    cause = "not being in another file's order of that number"
                    self._draft.leave_out(cause, line.row.place, line.time, line.money.total)
        return kept

    def _parts(self, lines: list[_Line]) -> list[list[_Line]]:
        """Part a day's lines into those that count differently: sold, given back, cancelled and so on."""
        has_refund = any(line.is_refund for line in lines)
        parts: defaultdict[tuple[bool, str], list[_Line]] = defaultdict(list)
        for line in lines:
            is_refund = line.is_refund or (has_refund and line.item.quantity < 0)
            meaning = line.verdict.meaning
            parts[is_refund, "sale" if meaning == "refund" else meaning].append(line)
        return list(parts.values())

    def _order(self, lines: list[_Line]) -> Order:
        statuses, time = self._draft.statuses, min(line.time for line in lines)
        verdict = next((x.verdict for x in lines if statuses.standing(x.verdict.status) == "open"), lines[0].verdict)
        order = Order(
            lines[0].row.text("order") or lines[0].row.place, fold(verdict.status) or _SOLD, time, time, _ZERO
        )
        order.is_refund = any(line.is_refund for line in lines)
        order.tax = sum((line.money.tax for line in lines), _ZERO) if self._has_tax else None
        for line in lines:
            order.items.append(line.item)
            order.total += line.money.total
            order.discount += line.money.discount
            order.delivery += line.money.shipping
        if verdict.meaning == "unpaid":
            order.paid_at = None
        elif order.is_refund and verdict.meaning != "void":
            order.status = _CREDIT_NOTE
        elif verdict.meaning == "sale":
            self._tells_shipping |= statuses.standing(order.status) in ("closed", "shipped")
            self._has_unknown_shipping |= statuses.meaning(order.status) == "unknown"
            if order.discount and self._amounts.takes_amounts_as_net:
                self._draft.caveat("order(s) whose amounts were taken as after their discounts", time, order.total)
            if self._has_tax and any("tax" in line.money.unproven for line in lines):
                self._draft.caveat("order(s) with tax taken as on top of their prices", time, order.total)
        if len(lines) > 1 and (len({line.goods[:2] for line in lines}) > 1 or "product" not in self._columns):
            self._amounts.compare([line.money for line in lines])
        return order

    def _match_refunds(self, parts: list[list[_Line]], orders: list[Order]) -> None:
        """Negative lines tell how much went back, and when. A status of refunded must not take it off again."""
        refunds = [order for order in orders if order.is_refund]
        for n, (first, *_) in enumerate(parts):
            if first.verdict.meaning != "returned" or first.is_refund:
                self._may_be_refunds |= first.is_refund and len(refunds) == len(orders)
            elif refunds:
                orders[n].status = SETTLED
            elif not first.verdict.is_ruled:
                self._returned[first.verdict] += orders[n].total if orders else first.money.total
                is_later = any(order.created_at < first.time for order in orders)
                self._may_be_refunds |= is_later or first.verdict.column == self._columns.get("type")
        sold = {line.item.product_id: line.money for lines in parts for line in lines if line.money.discount > 0}
        for refund in refunds if sold else ():
            for n, item in enumerate(refund.items):
                # A product's revenue is before discounts, so a return at the discounted price takes its discount too.
                sale, back = sold.get(item.product_id), item.amount or _ZERO
                if sale and sale.quantity and back == (sale.goods - sale.discount) / sale.quantity * item.quantity:
                    refund.items[n] = item._replace(amount=sale.goods / sale.quantity * item.quantity)
                    refund.discount += sale.discount / sale.quantity * item.quantity


def _is_plainly_no_cost(row: Row, money: Money) -> bool:
    """Say whether a discount, a negative quantity or its name explains why a row is negative."""
    return money.discount > 0 or (row.number("quantity") or 0) < 0 or sounds_like(row.text("product")) == "returned"
