"""What in a column may mark a row as no sale: its words, an empty cell, or a sum of the rows above."""

from decimal import Decimal

from toolhost_shop_analytics.importing.rules import ANY
from toolhost_shop_analytics.importing.sheets.survey import Column
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import Statuses, sounds_like


def marks_in(column: Column, statuses: Statuses) -> set[str]:
    """Give the values by which a column, such as "Returned" or "Cancelled at", may say that a row is no sale."""
    if column.says("whether paid"):
        return {value for value in column.values if says(value, "no")}
    if column.has_dates and not column.numbers and column.says("when paid"):
        return {""}
    if column.role == "other" or (column.numbers and not column.is_flag):
        return set()
    if column.says("undoing") and "" in column.cells:
        return {ANY} if column.has_dates or not column.has_few else {v for v in column.values if not says(v, "no")}
    if column.says("undoing"):
        return {value for value in column.values if says(value, "yes") or sounds_like(value) != "sale"}
    if column.role == "status":
        return {value for value in no_sales(column, statuses) if statuses.meaning(value) != "unpaid"}
    return set(filter(names_no_sale, {*column.values, *column.cells}))


def names_no_sale(text: str) -> bool:
    """Say whether a row's words may be those of a total or a balance."""
    return says(text, "maybe a total") or says(text, "no income")


def subtotals(amount: Column) -> list[int]:
    """Give the places in the sample of the rows that sum the rows above, if the sample is made of such runs."""
    places: list[int] = []
    run: list[Decimal] = []
    for place, number in enumerate(amount.numbers):
        if len(run) > 1 and number and number == sum(run):
            places.append(place)
            run.clear()
        else:
            run.append(number)
    return places if len(places) > 1 and len(run) <= places[0] * 2 else []


def no_sales(column: Column, statuses: Statuses) -> list[str]:
    """List a column's words that are, or sound like, those for a row that is no plain sale."""
    odd = "void", "unpaid", "returned", "refund"
    return [value for value in column.values if statuses.meaning(value) in odd or sounds_like(value) != "sale"]
