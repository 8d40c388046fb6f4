"""The fields of a flat sheet's columns, as far as both their names and their values justify."""

import re
from collections import defaultdict
from decimal import Decimal
from itertools import product
from typing import NamedTuple

from toolhost_shop_analytics.importing.rules import ANY
from toolhost_shop_analytics.importing.sheets.amounts import discount_forms, reconcile
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import Statuses, names_a_sale, sounds_like, sounds_like_a_fee

_MAX_KINDS = 5  # a type with more values is one of goods


class Sum(NamedTuple):
    """A way in which columns may add up: `factors` multiplied, less `discount`, plus any `charges`, make `amount`."""

    factors: tuple[str, ...]
    discount: str | None
    charges: tuple[str, ...]
    amount: str


class Fit(NamedTuple):
    """How many sampled rows a sum holds for, and how many of those need its discount, and its charges."""

    rows: int
    discounted: int
    charged: int


def fit(survey: Survey, guess: Sum) -> Fit:
    """Try a sum on the sample."""
    rows = discounted = charged = 0
    for n, amount in enumerate(survey.numbers[guess.amount]):
        *quantity, price = (abs(survey.numbers[name][n]) for name in guess.factors)
        count = quantity[0] if quantity else Decimal(1)
        discounts = discount_forms(abs(survey.numbers[guess.discount][n]), count, price) if guess.discount else []
        charges = [abs(survey.numbers[name][n]) for name in guess.charges]
        if amount and (found := reconcile(count * price, abs(amount), count, discounts, charges)):
            rows, discounted, charged = rows + 1, discounted + bool(found[0]), charged + bool(found[1])
    return Fit(rows, discounted, charged)


def text_fields(survey: Survey, statuses: Statuses) -> dict[str, str]:
    """Find the fields that are not money."""
    dates = [name for name in survey.named("date") if survey.has_dates(name)]
    dates += [name for name in survey.named("") if survey.has_dates(name) and name not in survey.numbers]
    orders = [name for name in survey.named("order") if _holds_order_numbers(survey, name)]
    orders.sort(key=lambda name: (says(name, "of a line"), not says(name, "a number")))
    products = [name for name in survey.named("product") if name not in survey.numbers]
    words = {name: values for name, values in survey.values.items() if name not in survey.numbers and values}
    kinds = [name for name in survey.named("type", "") if name in words and _tells_kinds(survey, name)]
    states = [name for name in survey.named("status") if says(name, "a status")]
    states.sort(key=lambda name: not says(name, "the main status"))
    for name in survey.named("status", "type", ""):
        is_telling = any(_tells_no_sale(statuses, value) for value in words.get(name, ()))
        if is_telling and name not in states + kinds:
            states.append(name)
    refunds = [name for name in survey.figures("refunded") if says(name, "money refunded")]
    found = {
        "order": orders,
        "date": sorted(dates, key=lambda name: says(name, "after the sale")),
        "product": sorted(products, key=lambda name: not says(name, "a name")),
        "sku": survey.named("sku"),
        "category": survey.named("category"),
        "status": states,
        "payment_status": [name for name in states[1:] if says(name, "of payment")],
        "type": kinds,
        "currency": [name for name in survey.named("currency") if name not in survey.numbers],
        "refunded": [name for name in refunds if not survey.is_flag(name)],
    }
    return {field: names[0] for field, names in found.items() if names}


def money_fields(survey: Survey, texts: dict[str, str]) -> tuple[dict[str, str], list[str]]:
    """Find the fields of money. The list has the columns that may each be what was paid, if nothing tells which."""
    quantities, unnamed = survey.figures("quantity")[:2], survey.figures("")[:4]
    prices, amounts = _prices_and_amounts(survey, texts, quantities)
    discounts = [None, *survey.figures("discount")[:2]]
    charges = {role: names[0] for role in ("shipping", "tax") if len(names := survey.figures(role)) == 1}
    whole = [name for name in unnamed if all(number % 1 == 0 for number in survey.numbers[name])]
    factors: list[tuple[str, ...]] = [*product(quantities or whole, prices or unnamed), *((name,) for name in amounts)]
    sums = [
        Sum(each, discount, tuple(charges.values()), amount)
        for each, discount, amount in product(factors, discounts, amounts + unnamed)
        if len({*each, amount}) > len(each)
    ]
    fits = {each: found for each in sums if _is_evidence(survey, each, found := fit(survey, each))}
    fields = {"quantity": quantities[0]} if quantities else {}
    if not fits:
        by_name, rivals = _by_name_alone(quantities, prices, amounts, unnamed)
        return fields | by_name, rivals
    best = max(fits, key=fits.__getitem__)
    fields |= zip(("quantity", "price") if len(best.factors) > 1 else ("gross",), best.factors, strict=True)
    explained = {each.amount for each in fits if each.factors == best.factors and fits[each].rows >= fits[best].rows}
    if rivals := [name for name in amounts if name not in (*explained, *best.factors)]:
        return {field: name for field, name in fields.items() if field != "gross"}, [best.amount, *rivals]
    fields["amount"] = best.amount
    if best.discount and fits[best].discounted:
        fields["discount"] = best.discount
    return fields | (charges if fits[best].charged else {}), []


def list_price_discount(survey: Survey, price: str, *, is_list: bool = False) -> str | None:
    """Find a discount that a price is already after, as another price shows. With `is_list`, it is that other one."""
    for other, discount in product(survey.figures("price"), survey.figures("discount")):
        before, after = (price, other) if is_list else (other, price)
        found = fit(survey, Sum((before,), discount, (), after))
        if found.discounted * 2 > sum(map(bool, survey.numbers[discount])):
            return discount
    return None


def _prices_and_amounts(survey: Survey, texts: dict[str, str], quantities: list[str]) -> tuple[list[str], list[str]]:
    """List the columns that may be the price of one, and those that may be a line's amount."""
    prices = [name for name in survey.figures("price")[:4] if not list_price_discount(survey, name, is_list=True)]
    amounts = survey.figures("amount")[:5]
    if quantities and prices and "order" in texts:
        factors = quantities[0], prices[0]
        amounts = [name for name in amounts if not _is_order_total(survey, name, texts["order"], factors)]
    both, goods = prices + amounts, texts.get("sku") or texts.get("product")
    if quantities and goods and len(both) == 1 and (lean := _follows_quantity(survey, both[0], quantities[0], goods)):
        return ([], both) if lean > 0 else (both, [])
    return prices, amounts


def _by_name_alone(
    quantities: list[str], prices: list[str], amounts: list[str], unnamed: list[str]
) -> tuple[dict[str, str], list[str]]:
    """With no sum that holds, a column is taken only if it has no rival."""
    fields = {"price": prices[0]} if quantities and len(prices) == 1 else {}
    rivals = amounts + prices
    if quantities and (amounts or fields):
        rivals = amounts
    may_have_quantity = prices and unnamed and not quantities
    if len(rivals) == 1 and not may_have_quantity:
        return {**fields, "amount": rivals[0]}, []
    return fields, rivals if rivals or fields else unnamed


def _is_evidence(survey: Survey, guess: Sum, found: Fit) -> bool:
    """A sum that holds only since a quantity is 1, or two columns are equal, says nothing of unnamed columns."""
    if len(guess.factors) == 1:
        return found.discounted + found.charged > 0 and found.rows * 2 > len(survey.lines)
    if all(survey.roles[name] for name in guess.factors):
        return found.rows * 10 > len(survey.lines)
    return found.rows * 2 > len(survey.lines) and max(survey.numbers[guess.factors[0]]) > 1


def _is_order_total(survey: Survey, name: str, order: str, factors: tuple[str, str]) -> bool:
    """Say whether a column only repeats what each order's lines come to."""
    gaps: dict[str, Decimal] = {}
    for n, number in enumerate(survey.cells[order]):
        line = survey.numbers[factors[0]][n] * survey.numbers[factors[1]][n]
        gaps[number] = gaps.get(number, survey.numbers[name][n]) - line
    is_lines_own = fit(survey, Sum(factors, None, (), name)).rows * 10 > len(survey.lines) * 9
    has_repeats = len(gaps) < len(survey.lines)
    *whole_orders, last = gaps.values()  # the sample may end within the last
    return has_repeats and not is_lines_own and not any(whole_orders) and (not last or len(whole_orders) > 20)


def _follows_quantity(survey: Survey, name: str, quantity: str, goods: str) -> int:
    """Give more than 0 if a product's figure grows with its quantity, and less if it stays the same."""
    figures: defaultdict[str, dict[Decimal, Decimal]] = defaultdict(dict)
    for item, count, figure in zip(survey.cells[goods], survey.numbers[quantity], survey.numbers[name], strict=True):
        if count > 0 and figure > 0:
            figures[item][count] = figure
    several = [each for each in figures.values() if len(each) > 1]
    growing = sum(len({round(figure / count, 2) for count, figure in each.items()}) == 1 for each in several)
    return growing - sum(len(set(each.values())) == 1 for each in several)


def marks(survey: Survey, name: str, statuses: Statuses) -> set[str]:
    """Give the values by which a column, such as "Returned" or "Cancelled at", may say that a row is no sale."""
    values = survey.values.get(name, {ANY})
    if says(name, "whether paid"):
        return {value for value in values if says(value, "no")}
    if survey.roles[name] == "other" or (name in survey.numbers and not survey.is_flag(name)):
        return set()
    if says(name, "undoing") and "" in survey.cells[name]:
        return {ANY} if survey.has_dates(name) else {value for value in values if not says(value, "no")}
    if says(name, "undoing"):
        return {value for value in values if says(value, "yes") or sounds_like(value) != "sale"}
    if survey.roles[name] == "status":
        return {value for value in values if _tells_no_sale(statuses, value) and statuses.meaning(value) != "unpaid"}
    return set()


def _holds_order_numbers(survey: Survey, name: str) -> bool:
    numbered = [
        cell for cell in survey.cells[name] if re.search(r"\d", cell) and not re.search(r"[.,]\d?[1-9]0?$", cell)
    ]
    return len(numbered) * 2 > len(survey.lines)


def _tells_no_sale(statuses: Statuses, value: str) -> bool:
    """Say whether a word is, or sounds like, one for a row that is no plain sale."""
    return statuses.meaning(value) in ("void", "unpaid", "returned", "refund") or sounds_like(value) != "sale"


def _tells_kinds(survey: Survey, name: str) -> bool:
    """Say whether a column tells sales from other rows: by its name, by its words, or by the signs that go with it."""
    values = survey.values[name]
    if says(name, "a kind of row") or (says(name, "a type") and "returned" in map(sounds_like, values)):
        return True
    if says(name, "only a type") and 1 < len(values) <= _MAX_KINDS:
        return True
    if (len(values) > 1 and any(map(names_a_sale, values))) or any(map(sounds_like_a_fee, values)):
        return True
    for figure in survey.figures("amount", "") if len(values) * 2 <= len(survey.lines) or survey.roles[name] else ():
        rows = list(zip(survey.cells[name], survey.numbers[figure], strict=True))
        negative, positive = {cell for cell, n in rows if n < 0}, {cell for cell, n in rows if n > 0}
        if negative and positive and negative.isdisjoint(positive):
            return True
    return False
