"""The fields of a flat sheet's columns, as far as both their names and their values justify."""

import re
from collections import defaultdict
from decimal import Decimal
from itertools import pairwise, product
from typing import NamedTuple

from toolhost_shop_analytics.importing.sheets.amounts import discount_forms, reconcile
from toolhost_shop_analytics.importing.sheets.marks import no_sales
from toolhost_shop_analytics.importing.sheets.survey import Column, Survey
from toolhost_shop_analytics.statuses import Statuses, names_a_sale, sounds_like, sounds_like_a_fee

Fields = dict[str, Column]
_Series = dict[Decimal, Decimal]  # one product's figures, by quantity
_MAX_TAX = Decimal("0.3")
_MAX_KINDS = 5  # a type with more values is one of goods


class _Fit(NamedTuple):
    """How many sampled rows a sum holds for, and how many of those need its discount, and the charges."""

    rows: int
    discounted: int
    charged: int


class _Sum(NamedTuple):
    """A way in which columns may add up: quantity times price, less a discount, plus any charges, make an amount."""

    quantity: Column | None
    price: Column
    discount: Column | None
    amount: Column

    def fit(self, charges: list[Column]) -> _Fit:
        """Try it on the sample."""
        rows = discounted = charged = 0
        for n, amount in enumerate(self.amount.numbers):
            count = abs(self.quantity.numbers[n]) if self.quantity else Decimal(1)
            goods = count * abs(self.price.numbers[n])
            discounts = discount_forms(abs(self.discount.numbers[n]), count, goods) if self.discount else []
            found = reconcile(goods, abs(amount), count, discounts, [abs(each.numbers[n]) for each in charges])
            if amount and found:
                rows, discounted, charged = rows + 1, discounted + bool(found[0]), charged + bool(found[1])
        return _Fit(rows, discounted, charged)

    def is_shown_by(self, fit: _Fit) -> bool:
        """A sum that holds only since a quantity is 1, or two columns are equal, says nothing of unnamed columns."""
        if self.quantity and self.quantity.role and self.price.role:
            return fit.rows * 10 > len(self.amount.numbers)
        is_telling = self.quantity.largest > 1 if self.quantity else fit.discounted + fit.charged > 0
        return is_telling and fit.rows * 2 > len(self.amount.numbers)


def text_fields(survey: Survey, statuses: Statuses) -> Fields:
    """Find the fields that are not money."""
    dates = [each for each in survey.named("date", "") if each.has_dates and (each.role or not each.numbers)]
    orders = [each for each in survey.named("order") if _holds_order_numbers(each)]
    products = [each for each in survey.named("product") if not each.numbers]
    worded = [each for each in survey.named("status", "type", "") if each.has_few and not each.numbers]
    kinds = [each for each in worded if each.role != "status" and _tells_kinds(survey, each)]
    states = [each for each in survey.named("status") if each.says("a status")]
    states.sort(key=lambda each: not each.says("the main status"))
    states += [each for each in worded if each not in states + kinds and no_sales(each, statuses)]
    found = {
        "order": sorted(orders, key=lambda each: (each.says("of a line"), not each.says("a number"))),
        "date": sorted(dates, key=lambda each: each.says("after the sale")),
        "product": sorted(products, key=lambda each: not each.says("a name")),
        "sku": survey.named("sku"),
        "category": survey.named("category"),
        "status": states,
        "payment_status": [each for each in states[1:] if each.says("of payment")],
        "type": kinds,
        "currency": [each for each in survey.named("currency") if not each.numbers],
        "refunded": [each for each in survey.figures("refunded") if each.says("money refunded") and not each.is_flag],
    }
    return {field: columns[0] for field, columns in found.items() if columns}


def money_fields(survey: Survey, texts: Fields) -> tuple[Fields, list[Column]]:
    """Find the fields of money. The list has the columns that may each be what was paid, if nothing tells which."""
    quantities, unnamed = survey.figures("quantity")[:2], survey.figures("")[:4]
    prices, amounts = survey.figures("price")[:4], survey.figures("amount")[:5]
    if quantities and prices and "order" in texts:
        amounts = [each for each in amounts if not _is_order_total(each, texts["order"], quantities[0], prices[0])]
    both, goods = prices + amounts, texts.get("sku") or texts.get("product")
    is_unit_in_doubt = False
    if quantities and len(both) == 1:
        series = _by_quantity(both[0], quantities[0], goods) if goods else []
        if lean := _follows_quantity(series):
            prices, amounts = ([], both) if lean > 0 else (both, [])
        elif prices and quantities[0].largest > 1 and not prices[0].says("of one"):
            is_unit_in_doubt = prices[0].says("of a line") or _rises(series)

    charges = {role: found[0] for role in ("shipping", "tax") if len(found := survey.figures(role)) == 1}
    whole = [each for each in unnamed if all(number % 1 == 0 for number in each.numbers)]
    factors = [*product(quantities or whole, prices or unnamed), *product([None], amounts)]
    fits = {}
    for pair, discount, amount in product(factors, [None, *survey.figures("discount")[:2]], amounts + unnamed):
        guess = _Sum(*pair, discount, amount)
        if len({*pair, amount}) == 3 and guess.is_shown_by(fit := guess.fit(list(charges.values()))):
            fits[guess] = fit
    if not fits and is_unit_in_doubt:
        return {"quantity": quantities[0]}, prices
    if not fits:
        fields, rivals = _by_name_alone(quantities, prices, amounts, unnamed)
        if "amount" in fields and (larger := _with_a_charge(fields["amount"], survey)):
            rivals = [fields.pop("amount"), *larger]
        return fields, rivals

    best = max(fits, key=fits.__getitem__)
    fields = {"quantity": quantities[0]} if quantities else {}
    if best.quantity:
        fields = {"quantity": best.quantity, "price": best.price}
    explained = [each.amount for each in fits if each[:2] == best[:2] and fits[each].rows == fits[best].rows]
    larger = _with_a_charge(best.amount, survey)
    if larger or any(each not in (*explained, best.price) for each in amounts):
        return fields, list(dict.fromkeys([best.amount, *amounts, *larger]))
    if not best.quantity:
        fields["gross"] = best.price
    if best.discount and fits[best].discounted:
        fields["discount"] = best.discount
    return fields | {"amount": best.amount} | (charges if fits[best].charged else {}), []


def _by_name_alone(
    quantities: list[Column], prices: list[Column], amounts: list[Column], unnamed: list[Column]
) -> tuple[Fields, list[Column]]:
    """With no sum that holds, a column is taken only if it has no rival."""
    fields = {"quantity": quantities[0]} if quantities else {}
    if quantities and len(prices) == 1:
        fields["price"] = prices[0]
    rivals = amounts if quantities and (amounts or "price" in fields) else amounts + prices
    may_have_quantity = prices and unnamed and not quantities
    if len(rivals) == 1 and not may_have_quantity:
        return fields | {"amount": rivals[0]}, []
    return fields, rivals if rivals or "price" in fields else unnamed


def _is_order_total(total: Column, order: Column, quantity: Column, price: Column) -> bool:
    """Say whether a column only repeats what each order's lines come to."""
    gaps: dict[str, Decimal] = {}
    for n, number in enumerate(order.cells):
        gaps[number] = gaps.get(number, total.numbers[n]) - quantity.numbers[n] * price.numbers[n]
    if _Sum(quantity, price, None, total).fit([]).rows * 10 > len(order.cells) * 9:
        return False  # it is each line's own
    *whole_orders, last = gaps.values()  # the sample may end within the last
    return len(gaps) < len(order.cells) and not any(whole_orders) and (not last or len(whole_orders) > 20)


def _with_a_charge(amount: Column, survey: Survey) -> list[Column]:
    """List the unnamed columns that are an amount plus another of them, which may be a tax in any language."""
    unnamed = survey.figures("")[:8]
    pairs = [list(zip(amount.numbers, charge.numbers, strict=True)) for charge in unnamed]
    sums = [[a + b for a, b in rows] for rows in pairs if all(abs(b) <= abs(a) * _MAX_TAX for a, b in rows)]
    return [each for each in unnamed if each.numbers in sums and each.numbers != amount.numbers]


def _by_quantity(figure: Column, quantity: Column, goods: Column) -> list[_Series]:
    """Give a figure's series for each product that was sold in several quantities."""
    figures: defaultdict[str, _Series] = defaultdict(dict)
    for item, count, number in zip(goods.cells, quantity.numbers, figure.numbers, strict=True):
        if count > 0 and number > 0:
            figures[item][count] = number
    return [each for each in figures.values() if len(each) > 1]


def _follows_quantity(series: list[_Series]) -> int:
    """Give more than 0 if products' figures grow just as their quantities do, and less if they stay the same."""
    growing = sum(len({round(number / count, 2) for count, number in each.items()}) == 1 for each in series)
    return growing - sum(len(set(each.values())) == 1 for each in series)


def _rises(series: list[_Series]) -> bool:
    """Say whether a larger quantity mostly has a larger figure, as lines' totals do even while prices change."""
    steps = [after > before for each in series for (_, before), (_, after) in pairwise(sorted(each.items()))]
    return sum(steps) * 3 > len(steps) * 2


def _holds_order_numbers(column: Column) -> bool:
    numbered = [cell for cell in column.cells if re.search(r"\d", cell) and not re.search(r"[.,]\d?[1-9]0?$", cell)]
    return len(numbered) * 2 > len(column.cells)


def _tells_kinds(survey: Survey, column: Column) -> bool:
    """Say whether a column tells sales from other rows: by its name, by its words, or by the signs that go with it."""
    values = column.values
    if column.says("a kind of row") or (column.says("a type") and "returned" in map(sounds_like, values)):
        return True
    if column.says("only a type") and 1 < len(values) <= _MAX_KINDS:
        return True
    if (len(values) > 1 and any(map(names_a_sale, values))) or any(map(sounds_like_a_fee, values)):
        return True
    for figure in survey.figures("amount", "") if len(values) * 2 <= len(column.cells) or column.role else ():
        rows = list(zip(column.cells, figure.numbers, strict=True))
        negative, positive = {cell for cell, n in rows if n < 0}, {cell for cell, n in rows if n > 0}
        if negative and positive and negative.isdisjoint(positive):
            return True
    return False
