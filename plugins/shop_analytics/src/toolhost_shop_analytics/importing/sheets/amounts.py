"""The money of a flat sheet's row, and whether its columns agree."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from decimal import Decimal

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import Options, Recipe, column_key
from toolhost_shop_analytics.importing.sheets.rows import Row
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.words import says

# The first field of each leaves it to the evidence how the column is meant, and the others say so.
FORMS = {
    "discount": ("discount", "discount_amount", "discount_rate", "discount_percent"),
    "shipping": ("shipping", "shipping_added", "shipping_included"),
    "tax": ("tax", "tax_added", "tax_included"),
}
_ZERO, _CENT, _HUNDRED = Decimal(0), Decimal("0.01"), Decimal(100)
_MAX_SKIPPED_VALUES = 12


@dataclass(slots=True)
class Money:
    """A row's figures, negative for a refund. `goods` is before the discount, and has no shipping or tax in it."""

    quantity: Decimal
    price: Decimal | None
    goods: Decimal
    discount: Decimal
    shipping: Decimal
    tax: Decimal
    cells: dict[str, Decimal]  # by field
    proven: tuple[str, ...] = ()  # the fields that another column bears out
    within: Decimal = _ZERO  # the shipping and tax that the row's amount held
    clash: str = ""  # how its columns disagree, if they do

    @property
    def total(self) -> Decimal:
        """What the buyer paid."""
        return self.goods - self.discount + self.shipping + self.tax

    @property
    def unproven(self) -> dict[str, Decimal]:
        """The cells that no other column bears out."""
        return {field: value for field, value in self.cells.items() if value and field not in self.proven}

    def negate(self) -> None:
        """Turn a sale's figures into a refund's."""
        self.quantity, self.goods, self.discount = -self.quantity, -self.goods, -self.discount
        self.shipping, self.tax = -self.shipping, -self.tax


def discount_forms(number: Decimal, quantity: Decimal, price: Decimal) -> list[Decimal]:
    """Give what a bare number may take off a line: as money, as money for each unit, in percent, or as a rate."""
    goods = quantity * price
    return [number, number * quantity, goods * number / 100, goods * number] if number else []


def reconcile(
    goods: Decimal, amount: Decimal, quantity: Decimal, discounts: Sequence[Decimal], charges: Sequence[Decimal]
) -> tuple[Decimal, Decimal] | None:
    """Find the discount that an amount is after, and the charges that are within it. None if nothing adds up."""
    if goods == amount and not discounts:
        return _ZERO, _ZERO
    ways = [(discount, within) for within in (_ZERO, *charges, sum(charges, _ZERO)) for discount in (*discounts, _ZERO)]
    discount, within = min(ways, key=lambda way: abs(goods - way[0] + way[1] - amount))
    rounding = _CENT + quantity * _CENT / 2  # a price may itself be rounded
    return (discount, within) if abs(goods - discount + within - amount) <= rounding else None


class Amounts:
    """Reads rows, and gathers the evidence of those that count."""

    def __init__(self, columns: Mapping[str, str], recipe: Recipe) -> None:
        self._columns = columns
        self._discount, self._shipping, self._tax = (
            next((field for field in forms if field in columns), forms[0]) for forms in FORMS.values()
        )
        figures = "gross", "amount", "refunded", "shipping_discount", self._discount, self._shipping, self._tax
        self._fields = [field for field in figures if field in columns]
        self._base = "gross" if "gross" in columns else "price" if {"price", "quantity"} <= set(columns) else None
        once, each = (set(map(column_key, names)) for names in (recipe.per_order, recipe.per_line))
        self.per_order = {field for field, column in columns.items() if column_key(column) in once}
        self._settled = self.per_order | {field for field, column in columns.items() if column_key(column) in each}
        self._repeats: Counter[str] = Counter()  # by field, the orders that repeat it less those that don't
        self._largest: dict[str, Decimal] = {}
        self._clashes: dict[int, str] = {}
        self._clash_count = 0
        self._is_after_discount: set[bool] = set()

    @property
    def takes_amounts_as_net(self) -> bool:
        """Whether nothing shows if an amount is before or after its discount."""
        return self._base is None

    def read(self, row: Row, charged: set[tuple[object, ...]]) -> Money:
        """Read a row. `charged` holds the figures of the whole order that its earlier rows have counted."""
        cells = self._cells(row, charged)
        quantity = row.needed_number("quantity") if "quantity" in self._columns else Decimal(1)
        price, goods, amount = row.number("price"), cells.get("gross"), cells.get("amount")
        is_negative = min(quantity, price or 0, goods or 0, amount or 0) < 0
        if goods is None and price is not None and "quantity" in self._columns:
            goods = domain.item_amount("pcs", quantity, price)
        if goods is None and amount is None:
            raise row.fault("an empty", self._base or "amount")
        shipping, tax = cells.get(self._shipping, _ZERO), cells.get(self._tax, _ZERO)
        if is_negative:
            shipping, tax = abs(shipping), abs(tax)
        if "shipping_discount" in cells:
            shipping = max(shipping - abs(cells["shipping_discount"]), _ZERO)

        stated = amount if goods is None else goods
        money = Money(abs(quantity), price and abs(price), abs(stated or _ZERO), _ZERO, shipping, tax, cells)
        if self._shipping == "shipping_included":
            money.within += shipping
        if self._tax == "tax_included":
            money.within += tax
        if cells.get(self._discount):
            self._take_discount(row, money, is_net=goods is None)
        if goods is not None and amount is not None:
            self._reconcile(money, abs(goods), amount)
        elif goods is None and self._base and is_negative:
            money.clash = f"{amount} with no price"
        money.goods -= money.within
        if is_negative:
            money.negate()
        return money

    def has_gap(self, money: Money, row: Row) -> bool:
        """Say whether a row's total takes an empty cell as 0, and no other column bears that out."""
        empty = {field for field in self._fields if not row.text(field)} - {"amount", "gross"}
        return bool(empty - {self._discount} if money.proven or not self._base else empty)

    def count(self, row: Row, money: Money) -> None:
        """Take a row that counts as evidence."""
        if money.clash:
            self._clash_count += 1
            if len(self._clashes) < 1000:
                self._clashes[row.line] = f"{row.place} has {money.clash}"
        for field, value in money.unproven.items():
            self._largest[field] = max(abs(value), self._largest.get(field, _ZERO))

    def compare(self, lines: Sequence[Money]) -> None:
        """Take the lines of an order as evidence of what is the order's, and what the line's."""
        # A gross and an amount may bear each other out, and both be the whole order's.
        for field, value in (lines[0].unproven if self._base == "price" else lines[0].cells).items():
            if value and field not in self._settled:
                self._repeats[field] += 1 if all(line.cells.get(field) == value for line in lines) else -1

    def ask(self, draft: Draft, survey: Survey) -> None:
        """Ask what the rows have left open."""
        columns = self._columns
        if self._clashes and self._base:
            amount, base = columns["amount"], columns[self._base]
            choices = _only_sales(survey, set(self._clashes))
            choices[f"Trust {amount}, and take negative rows as refunds"] = [
                ("map", f"amount={amount}"),
                ("ignore", base),
            ]
            choices[f"Trust {base}"] = [("ignore", amount)]
            first = self._clashes[min(self._clashes)]
            draft.ask(
                f"{amount} does not reconcile with {base} on {self._clash_count} row(s): {first}. "
                "If they are fees, keep only the sales with --only or --skip COLUMN=VALUE.",
                choices,
            )
        if names := [columns[field] for field, lead in self._repeats.items() if lead > 0]:
            scopes = {"Count once for each order": "per-order", "Count on each line": "per-line"}
            choices = {meaning: [(option, name) for name in names] for meaning, option in scopes.items()}
            draft.ask(f"The lines of an order mostly have the same {', '.join(names)}.", choices)
        if (largest := self._largest.get("discount")) and (largest < 1 or "%" in columns["discount"]):
            draft.ask(f"{columns['discount']} may not be money.", discount_choices(columns["discount"], largest))
        for field in ("shipping", "tax"):
            if self._largest.get(field) and not self._base and not says(columns["amount"], "only goods"):
                draft.ask(f"{columns['amount']} may hold {columns[field]}.", charge_choices(field, columns[field]))

    def _cells(self, row: Row, charged: set[tuple[object, ...]]) -> dict[str, Decimal]:
        cells = {}
        for field in self._fields:
            value = row.number(field, percent_of=_HUNDRED if field == self._discount else None)
            if field in self.per_order:
                cell = row.file.index, row.section, field, value
                value = _ZERO if value is None or cell in charged else value
                charged.add(cell)
            if value is not None:
                cells[field] = value
        return cells

    def _take_discount(self, row: Row, money: Money, *, is_net: bool) -> None:
        stated = money.discount = abs(money.cells[self._discount])
        is_percent = self._discount == "discount_percent" or "%" in row.text(self._discount)
        if is_percent or self._discount == "discount_rate":
            del money.cells[self._discount]  # a share is the same, whether it is the order's or the line's
            share = stated / 100 if is_percent else stated
            if share > 1:
                raise row.fault("a discount of over 100% in", self._discount)
            money.discount = (
                round(money.goods * share / (1 - share), 2) if is_net and share < 1 else money.goods * share
            )
        if is_net:
            money.goods += money.discount

    def _reconcile(self, money: Money, goods: Decimal, amount: Decimal) -> None:
        """Go by the row's own amount, which shows how its discount and its charges are meant."""
        discounts = [money.discount] if money.discount else []
        if money.cells.get("discount") and money.quantity:
            discounts = discount_forms(money.discount, money.quantity, goods / money.quantity)
        found = reconcile(goods, abs(amount), money.quantity, discounts, [money.shipping, money.tax])
        if found is None:
            money.clash = f"{amount} against {goods - money.discount:.2f}"
        elif money.discount:
            self._is_after_discount.add(bool(found[0]))
            if len(self._is_after_discount) > 1:
                money.clash = f"{amount}, and only some amounts are after their discounts"
        discount, within = found or (money.discount, _ZERO)
        money.goods, money.within = abs(amount) + discount, within or money.within
        money.proven = "amount", "gross"
        if discount:
            money.discount = discount
            money.proven += (self._discount,)
        if within:
            money.proven += self._shipping, self._tax


def discount_choices(column: str, largest: Decimal) -> dict[str, Options]:
    """Give the ways in which a column of discounts, none above `largest`, may be meant."""
    choices = {"It is money off the line": [("map", f"discount_amount={column}")]}
    if largest <= 100:
        choices["It is in percent, so 10 is 10% off"] = [("map", f"discount_percent={column}")]
    if largest <= 1:
        choices["It is a rate, so 0.1 is 10% off"] = [("map", f"discount_rate={column}")]
    return choices


def charge_choices(field: str, column: str) -> dict[str, Options]:
    """Give the ways in which a column of shipping or tax may be meant."""
    return {
        "The buyer paid it on top": [("map", f"{field}_added={column}")],
        "It is within the amounts": [("map", f"{field}_included={column}")],
    }


def _only_sales(survey: Survey, odd_lines: set[int]) -> dict[str, Options]:
    """Find a column whose words tell the rows that don't reconcile from the rest."""
    for name in survey.named("type", "", "order", "category", "product"):
        cells = list(zip(survey.lines, survey.cells[name], strict=True))
        odd = {cell for line, cell in cells if line in odd_lines}
        others = {cell for line, cell in cells if line not in odd_lines}
        if name not in survey.numbers and others and 0 < len(odd) <= _MAX_SKIPPED_VALUES and not odd & others:
            return {"Keep only the sales": [("skip", f"{name}={value}") for value in sorted(odd)]}
    return {}
