"""A flat sheet: a row for each line sold or given back."""

from collections import defaultdict
from contextlib import suppress
from datetime import date
from decimal import Decimal

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import column_key
from toolhost_shop_analytics.importing.records import ZERO, Item, Order
from toolhost_shop_analytics.importing.rows import Unreadable
from toolhost_shop_analytics.importing.rules import Verdict
from toolhost_shop_analytics.importing.sheets.amounts import FIGURES, lacks_quantity, read_money
from toolhost_shop_analytics.importing.sheets.evidence import Evidence, Line
from toolhost_shop_analytics.importing.sheets.mapping import is_vague
from toolhost_shop_analytics.importing.sheets.sheet import Sheet, SheetRow
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import SETTLED, plain
from toolhost_shop_analytics.values import as_datetime, fold

_RETURN = "возврат"  # it names both an order that came back, and the document that undoes a sale


class FlatSheet:
    """Turns the rows of each order number into a sale, and a refund for each day that has negative lines."""

    def __init__(self, sheet: Sheet, survey: Survey, draft: Draft) -> None:
        self._sheet, self._survey, self._fields, self._draft = sheet, survey, survey.fields, draft
        self._evidence = Evidence(survey, draft)
        self._figures = [field for field in FIGURES if field in self._fields]
        once = set(map(column_key, draft.recipe.per_order))
        # For each figure of a whole order, where it was last counted and what it was.
        self._counted: dict[str, object] = {f: None for f in self._figures if column_key(self._fields[f].name) in once}
        # A column that never names a sale only marks what went wrong, so it may be empty.
        statuses = {f: self._fields[f].values for f in ("status", "payment_status", "type") if f in self._fields}
        self._names_sales = {f: "sale" in map(draft.statuses.meaning, values) for f, values in statuses.items()}
        self._returned: defaultdict[Verdict, Decimal] = defaultdict(Decimal)
        self._may_be_refunds = False

    def read(self) -> None:
        """Add the orders, record what the sheet doesn't have, and ask what it leaves open."""
        draft, fields = self._draft, self._fields
        columns = {field: fields[field].name for field in ("order", "date", *fields) if field in fields}
        columns |= {f"column {name}": name for name in self._evidence.marks}
        self._sheet.choose(columns, ["date"], [f for f in ("quantity", "price", "cost", *FIGURES) if f in fields])
        self._sheet.settle_zone(["date"], are_local=False)
        for rows in self._sheet.groups():
            self._add(sorted(rows, key=lambda row: row.text("receipt")))
        statuses = draft.origin.statuses
        tells_shipping = any(statuses[each] in ("closed", "shipped") for each in statuses if each != SETTLED)
        draft.lack("shipping", not tells_shipping or "unknown" in map(draft.statuses.meaning, statuses))
        draft.lack("order numbers", "order" not in fields)
        draft.lack("quantities", "quantity" not in fields)
        draft.lack("prices", "amount" in self._counted or "gross" in self._counted)
        draft.lack("discounts", "discount" not in fields)
        draft.lack("delivery charges", "shipping" not in fields)
        self._evidence.ask()
        for verdict, amount in self._returned.items():
            is_document = plain(verdict.value) == _RETURN and not tells_shipping
            if self._may_be_refunds or is_document or verdict.column == columns.get("type"):
                draft.rules.doubt(verdict.column, verdict.value, amount, "returned")

    def _add(self, rows: list[SheetRow]) -> None:
        """Add what the rows of one number describe or, with no numbers, the rows of one time."""
        by_day: defaultdict[date, list[Line]] = defaultdict(list)
        dated = rows[0]
        for n, row in enumerate(rows):
            if row.text("date") or row.line != rows[n - 1].line + 1:  # an order's later lines may have no date
                dated = row
            if line := self._line(row, rows[0], dated):
                by_day[self._day(line.time)].append(line)
        parts = [part for lines in by_day.values() for part in self._parts(self._once(self._unjoined(lines)))]
        orders = list(map(self._order, parts))
        if len(by_day) > 1 and len({order.created_at for order in orders if not order.is_refund}) > 1:
            self._draft.remarks.count("number(s) with sales on several days, each taken as an order", orders[0].number)
        self._match_refunds(parts, orders)
        for order in orders:
            self._draft.add_order(order)

    def _line(self, row: SheetRow, first: SheetRow, dated: SheetRow) -> Line | None:
        draft, when, sku, name = self._draft, row.text("date"), row.text("sku"), row.text("product")
        if not any(map(str.isdigit, when)) and all(says(text, "a total") for text in (when, name or sku) if text):
            if not (when or name or sku or says(row.text("order"), "a total")) and (worth := self._worth(row)):
                draft.caveat("row(s) with no date or name, taken for totals", None, worth, is_left_out=True)
            draft.remarks.count("row(s) passed over as no order, such as a total", row.place)
            return None
        verdict, time = self._judge(row, first), None
        try:
            time = dated.time("date")
            figures = self._figures_of(row)
            if verdict.meaning != "skip":
                self._count_once(row, time, figures)
            money = read_money(row, figures)
            if row.has("order") and not row.text("order"):
                raise Unreadable("having no order number")
        except Unreadable as fault:
            amount = self._worth(row)
            if draft.admits(verdict, set(), time, amount) and verdict.meaning != "void":  # that often has no figures
                draft.leave_out(fault, row.place, time, amount)
            return None
        if verdict.meaning == "refund" and money.total >= 0 and money.quantity >= 0:
            money.negate()
        cost, category = row.spare_number("cost"), row.text("category")
        if not draft.admits(verdict, row.currencies(), time, money.total):
            return None
        product_id = draft.products.of_line(sku, name, category, unit="")
        item = Item(product_id, money.quantity, money.price, cost and abs(cost), money.goods, category)
        line = Line(row, time, verdict, item, money)
        if money.total >= 0:
            draft.cover(row.file, time)
        if verdict.meaning != "void":
            self._evidence.watch(line)
            if lacks_quantity(row):
                draft.caveat("row(s) by their amounts, with no quantity", time, money.total)
        return line

    def _judge(self, row: SheetRow, first: SheetRow) -> Verdict:
        texts = {f: row.text(f) or (first.text(f) if row.has("order") else "") for f in self._names_sales}
        statuses = [(row.column(field), text) for field, text in texts.items() if text or self._names_sales[field]]
        verdict = self._draft.rules.judge(statuses, row.ruled())
        if verdict.column != self._sheet.columns.get("type"):
            return verdict
        if verdict.meaning == "returned" and not verdict.is_ruled and plain(verdict.value) == _RETURN:
            return Verdict("refund")
        return verdict._replace(status="") if verdict.meaning in ("sale", "refund") else verdict

    def _figures_of(self, row: SheetRow) -> dict[str, Decimal]:
        return {field: figure for field in self._figures if (figure := row.number(field)) is not None}

    def _worth(self, row: SheetRow) -> Decimal | None:
        """Give what can be told of the money of a row that has a fault."""
        with suppress(Unreadable):
            return read_money(row, self._figures_of(row)).total
        with suppress(Unreadable):
            return row.number("amount" if row.text("amount") else "gross")
        return None

    def _count_once(self, row: SheetRow, time: int, figures: dict[str, Decimal]) -> None:
        """Make a figure of the whole order 0, if an earlier line has counted it. A till's numbers start again daily."""
        for field, last in self._counted.items():
            order = row.file, self._day(time), row.text("section"), row.text("order"), row.text("receipt")
            if (order, figures.setdefault(field, ZERO)) == last:
                figures[field] = ZERO
            elif figures[field]:
                self._counted[field] = order, figures[field]

    def _day(self, time: int) -> date:
        return as_datetime(time).astimezone(self._draft.zone).date()

    def _unjoined(self, lines: list[Line]) -> list[Line]:
        """Of a line that comes again under a repeated header, keep the later. Its file is two overlapping ones.

        With no order numbers it can't be told from a second such sale, so it counts, and two files may not share it.
        """
        is_numbered, kept = "order" in self._fields, []
        last = {(is_numbered and line.row.file, line.goods): line.row for line in lines}
        for line in lines:
            row, again = line.row, last[is_numbered and line.row.file, line.goods]
            if again.file != row.file:
                fix = "if the files overlap, export each day once, and if they don't, join them into one file"
                raise ConfigError(f"{row.place} and {again.place} are alike, and have no order number; {fix}")
            if comes_again := again.cells["section"] != row.cells["section"]:
                self._draft.caveat("row(s) that repeat under a second header", line.time, line.money.total, is_numbered)
            if not (comes_again and is_numbered):
                kept.append(line)
        return kept

    def _once(self, lines: list[Line]) -> list[Line]:
        """Of overlapping files, take the one that has the most of an order's lines, or else the last one given."""
        if lines[0].row.file == lines[-1].row.file or "order" not in self._fields:
            return lines
        kind = "order(s) that are in several files, and count once, as the fullest or else the last file has them"
        self._draft.remarks.count(kind, lines[0].row.text("order"))
        kept: list[Line] = []
        for is_refund in (False, True):  # returns may come in a file of their own
            alike = [line for line in lines if line.is_refund == is_refund]
            by_file = [[line for line in alike if line.row.file == file] for file in range(len(self._sheet.tables))]
            kept.extend(sorted(by_file, key=len)[-1])
        known, cause = {line.goods for line in kept}, "not being in another file's order of that number"
        for line in lines:
            if line.goods not in known:
                self._draft.leave_out(cause, line.row.place, line.time, line.money.total)
        return kept

    def _parts(self, lines: list[Line]) -> list[list[Line]]:
        """Part a day's lines into those that count differently: sold, given back, cancelled and so on."""
        if "order" not in self._fields:
            self._evidence.compare_neighbours(lines)
            return [[line] for line in lines]
        has_refund = any(line.is_refund for line in lines)
        parts: defaultdict[tuple[bool, str], list[Line]] = defaultdict(list)
        for line in lines:
            is_refund = line.is_refund or (has_refund and line.money.quantity < 0)
            parts[is_refund, "sale" if line.verdict.meaning == "refund" else line.verdict.meaning].append(line)
        return list(parts.values())

    def _order(self, lines: list[Line]) -> Order:
        draft, first, time = self._draft, lines[0].row, min(line.time for line in lines)
        open_ones = (line.verdict for line in lines if draft.statuses.standing(line.verdict.status) == "open")
        verdict = next(open_ones, lines[0].verdict)
        order = Order(first.text("order") or first.place, fold(verdict.status) or "sold", time, time, ZERO)
        order.is_refund = any(line.is_refund for line in lines)
        order.tax = sum((line.money.tax for line in lines), ZERO) if "tax" in self._fields else None
        for *_, item, money in lines:
            order.items.append(item)
            order.total += money.total
            order.discount += money.discount
            order.delivery += money.shipping
            order.refunded += ZERO if order.is_refund else abs(money.figures.get("refunded", ZERO))
        if verdict.meaning == "unpaid":
            order.paid_at = None
        elif order.is_refund and verdict.meaning != "void":
            order.status = "credit note"
        elif verdict.meaning == "sale":
            if order.discount and not self._survey.base:
                draft.caveat("order(s) whose amounts were taken as after their discounts", time, order.total)
            if is_vague("tax", self._fields) and any(line.money.is_unproven("tax") for line in lines):
                draft.caveat("order(s) with tax taken as on top of their prices", time, order.total)
        self._evidence.compare(lines)
        return order

    def _match_refunds(self, parts: list[list[Line]], orders: list[Order]) -> None:
        """Negative lines tell how much went back, and when. A status of refunded must not take it off again."""
        refunds = [order for order in orders if order.is_refund and "order" in self._fields]
        for (first, *_), order in zip(parts, orders, strict=True):
            if first.verdict.meaning != "returned" or order.is_refund:
                self._may_be_refunds |= order.is_refund and len(refunds) in (0, len(orders))
            elif refunds:
                order.status = SETTLED
            elif not first.verdict.is_ruled:
                self._returned[first.verdict] += order.total
                self._may_be_refunds |= any(other.created_at < order.created_at for other in orders)
        sold = {line.item.product_id: line.money for lines in parts for line in lines if line.money.discount > 0}
        for refund in refunds:
            for n, item in enumerate(refund.items):
                # A product's revenue is before discounts, so a return at the discounted price takes its discount too.
                sale = sold.get(item.product_id)
                if (
                    sale
                    and sale.quantity
                    and item.worth == (sale.goods - sale.discount) / sale.quantity * item.quantity
                ):
                    refund.items[n] = item._replace(amount=sale.goods / sale.quantity * item.quantity)
                    refund.discount += sale.discount / sale.quantity * item.quantity
