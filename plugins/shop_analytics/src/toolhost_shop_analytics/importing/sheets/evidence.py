"""What a flat sheet's rows show against reading them as they are mapped. Each finding stops the import."""

from collections import Counter, defaultdict
from decimal import Decimal
from itertools import pairwise
from typing import NamedTuple

from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import Choices, column_key
from toolhost_shop_analytics.importing.records import ZERO, Item
from toolhost_shop_analytics.importing.rules import ANY, Verdict, series_of, spellings_of
from toolhost_shop_analytics.importing.sheets.amounts import Money, lacks_quantity
from toolhost_shop_analytics.importing.sheets.mapping import form_choices, is_vague
from toolhost_shop_analytics.importing.sheets.marks import marks_in, names_no_sale, subtotals
from toolhost_shop_analytics.importing.sheets.sheet import SheetRow
from toolhost_shop_analytics.importing.sheets.survey import Column, Survey
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import sounds_like, sounds_like_a_fee


class Line(NamedTuple):
    """A row that was read."""

    row: SheetRow
    time: int
    verdict: Verdict
    item: Item
    money: Money

    @property
    def goods(self) -> tuple[str, Decimal, Decimal]:
        """What two exports of the line agree on, though its status may have moved on."""
        return self.item.product_id, self.money.quantity, self.money.goods

    @property
    def is_refund(self) -> bool:
        """A whole order's discount may be more than the line that it stands on, which is still a sale."""
        return self.money.total < 0 and self.money.discount <= 0


class Evidence:
    """Watches the lines that count. `marks` has, for each unread column, the values that may undo a sale."""

    def __init__(self, survey: Survey, draft: Draft) -> None:
        self._survey, self._fields, self._draft, self._doubt = survey, survey.fields, draft, draft.rules.doubt
        unread = [column for column in survey.columns.values() if column not in survey.fields.values()]
        self.marks = {column.name: values for column in unread if (values := marks_in(column, draft.statuses))}
        self._mark_subtotals()
        self._clashes: dict[tuple[int, int], str] = {}  # by file and line
        self._are_net: set[bool | None] = set()
        self._has_plain_numbers = False
        self._repeats: Counter[str] = Counter()  # by field, the orders that repeat it less those that don't
        self._last_sold: dict[str, object] = {}  # by product
        self._sold: set[str] = set()
        self._net = ZERO
        self._largest_discount = ZERO  # of those that nothing bears out
        self._negative: defaultdict[tuple[str, str], Decimal] = defaultdict(Decimal)  # by a product's id and name
        self._credit_notes: defaultdict[str, Decimal] = defaultdict(Decimal)  # by their series

    def watch(self, line: Line) -> None:
        """Take a line that is not cancelled."""
        row, _, verdict, item, money = line
        self._are_net.add(money.is_net)
        is_mixed = money.is_net is not None and self._are_net >= {True, False}
        if (money.clash or is_mixed) and len(self._clashes) < 1000:
            self._clashes[row.file, row.line] = f"{row.place} has {money.clash or 'a discount unlike the others'}"
        if money.is_unproven("discount"):
            self._largest_discount = max(self._largest_discount, abs(money.figures["discount"]))
        if money.total >= 0:
            self._sold.add(item.product_id)
        if verdict.meaning == "sale" or lacks_quantity(row):
            self._look_at_name(row, money, item)
        if verdict.meaning == "sale":
            self._net += money.total
            if money.total > 0 and not money.figures.get("refunded"):
                self._look_for_marks(row, money.total)

    def compare(self, lines: list[Line], weight: int = 1) -> None:
        """Take some lines of one order as evidence of what is the order's, and what the line's."""
        row, money = lines[0].row, lines[0].money
        is_numbered = row.has("order") or row.has("receipt")
        if len({line.goods[:2] for line in lines}) > 1 or (len(lines) > 1 and is_numbered and not row.has("product")):
            for field in money.figures if is_numbered else ("amount", "gross"):
                figure = money.figures.get(field)
                # A gross and an amount may bear each other out, and both be the whole order's.
                if money.is_unproven(field) or (figure and row.has("gross")):
                    repeats = all(line.money.figures.get(field) == figure for line in lines)
                    self._repeats[field] += weight if repeats else -1

    def compare_neighbours(self, lines: list[Line]) -> None:
        """With no order mapped, take neighbours as lines of one order, unless a column of numbers parts them."""
        for above, line in pairwise(line for line in lines if not line.is_refund):
            if not line.row.has("receipt"):  # most may be of two orders, and a product's usual price is no total
                self.compare([above, line], weight=-1 if self._last_sold.get(line.item.product_id) == line.goods else 2)
                self._last_sold[line.item.product_id] = line.goods
            elif above.row.text("receipt") == line.row.text("receipt"):
                self.compare([above, line])

    def ask(self) -> None:
        """Ask what the lines have left open."""
        fields, recipe, base = self._fields, self._draft.recipe, self._survey.base
        if self._clashes and base:
            self._ask_about_clashes(fields["amount"].name, base.name)
        settled = set(map(column_key, recipe.per_order + recipe.per_line))
        repeated = [fields[field].name for field, lead in self._repeats.items() if lead > 0]
        if names := [name for name in repeated if column_key(name) not in settled]:
            scopes = {"Count once for each order": "per-order", "Count on each line": "per-line"}
            choices = {meaning: [(option, name) for name in names] for meaning, option in scopes.items()}
            self._draft.questions[f"The lines of an order often have the same {', '.join(names)}."] = choices
        if "discount" in fields:
            self._ask_about_discount(fields["discount"])
        rule = f"{(base or fields['amount']).name}={ANY}"
        if self._net < 0 and rule not in recipe.sales:
            doubt = "The rows come to less than 0. If sales are written as negative, change the signs in the sheet."
            self._draft.questions[doubt] = {"The negative rows are refunds": [("sales", rule)]}
        for series, amount in self._credit_notes.items():
            if self._has_plain_numbers:
                self._doubt((fields.get("order") or fields["receipt"]).name, series, amount, "returned")
        for (product_id, name), amount in self._negative.items():
            if self._sold and product_id not in self._sold:
                self._doubt(fields["product"].name, name, amount)

    def _mark_subtotals(self) -> None:
        """Mark rows that add up the rows above them, by a column whose words set them apart."""
        amount = self._fields.get("amount") or self._fields.get("gross")
        if not (amount and (places := subtotals(amount))):
            return
        for column in self._survey.named("product", "", "category"):
            names = list(map(series_of, column.cells))
            marks = {names[place] for place in places} - {"", ANY}
            if sum(name in marks for name in names) == len(places):
                self.marks.setdefault(column.name, set()).update(marks)
                return

    def _look_at_name(self, row: SheetRow, money: Money, item: Item) -> None:
        """Doubt a row whose name or category suggests a total, a fee or a return."""
        name, total = row.text("product"), money.total
        if sounds_like_a_fee(item.category):  # a cash book has its expenses there
            self._doubt(row.column("category"), item.category, total, "skip")
        if (
            says(name, "a total")
            or (names_no_sale(name) and not money.price)
            or (total < 0 and sounds_like_a_fee(name))
        ):
            self._doubt(row.column("product"), name, total, "skip")
        elif total > 0 and says(name, "a refund"):
            self._doubt(row.column("product"), name, total, "returned")
        elif total < 0 and name and not row.has("type"):
            is_explained = money.discount > 0 or (row.number("quantity") or 0) < 0 or sounds_like(name) == "returned"
            if not is_explained:
                self._negative[item.product_id, name] += total  # it may be a cost, unless another row sells it

    def _look_for_marks(self, row: SheetRow, total: Decimal) -> None:
        """Doubt a row that its number, or an unread column, marks as no sale."""
        if says(series := series_of(row.text("order") or row.text("receipt")), "credit notes"):
            self._credit_notes[series] += total
        else:
            self._has_plain_numbers = True
        for column, marks in self.marks.items():
            value = row.text(f"column {column}")
            if (mark := next((each for each in spellings_of(value) if each in marks), None)) is not None:
                is_return = sounds_like(f"{column} {value}") == "returned"
                self._doubt(column, mark, total, "returned" if is_return else "skip")
            elif names_no_sale(value):  # the sample has only the first such rows
                self._doubt(column, value, total, "skip")

    def _ask_about_discount(self, column: Column) -> None:
        fields, questions, largest = self._fields, self._draft.questions, self._largest_discount
        if largest and is_vague("discount", fields) and (largest < 1 or column.says("in percent")):
            questions[f"{column.name} may not be money."] = form_choices("discount", column.name, largest)
        other_prices = [("ignore", each.name) for each in self._survey.figures("price") if each not in fields.values()]
        if other_prices and "price" in fields and column.largest and True not in self._are_net:
            choices = {"It is after it": [("ignore", column.name)], "It is before": other_prices}
            questions[f"There are several prices, and {fields['price'].name} may be after {column.name}."] = choices

    def _ask_about_clashes(self, amount: str, base: str) -> None:
        choices: Choices = {}
        for column in self._survey.named("type", "", "order", "category", "product"):
            cells = list(zip(self._survey.rows, column.cells, strict=True))
            odd = {cell for row, cell in cells if row in self._clashes}
            others = {cell for row, cell in cells if row not in self._clashes}
            if not column.numbers and others and 0 < len(odd) <= 12 and odd.isdisjoint(others):
                choices.setdefault("Keep only the sales", [("skip", f"{column.name}={cell}") for cell in sorted(odd)])
        choices[f"Trust {amount}, and take negative rows as refunds"] = [("map", f"amount={amount}"), ("ignore", base)]
        choices[f"Trust {base}"] = [("ignore", amount)]
        doubt = f"{amount} does not reconcile with {base}: {self._clashes[min(self._clashes)]}."
        self._draft.questions[f"{doubt} If such rows are fees, keep only the sales with --only or --skip."] = choices
