"""Which column of a flat sheet holds each field: by `--map`, by a mapping file, and by the sheet's own evidence."""

import re
from datetime import UTC
from decimal import Decimal

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import Choices, Options, column_key
from toolhost_shop_analytics.importing.sheets import guess
from toolhost_shop_analytics.importing.sheets.amounts import FIGURES, FORMS
from toolhost_shop_analytics.importing.sheets.marks import marks_in
from toolhost_shop_analytics.importing.sheets.sheet import Sheet
from toolhost_shop_analytics.importing.sheets.survey import Column, Survey
from toolhost_shop_analytics.statuses import names_a_sale

_READ_UNASKED = ("status", "payment_status", "type", "currency", "refunded")
_FIELDS = ("order", "date", "product", "sku", "category", "quantity", "price", "cost", *_READ_UNASKED, *FIGURES)
_FIELD_OF = {field: field for field in _FIELDS} | {form: field for field, forms in FORMS.items() for form in forms}
_IN_UTC = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z]| ?[+-])", re.IGNORECASE)


def map_fields(sheet: Sheet, draft: Draft, *, is_unknown: bool) -> Survey | None:
    """Give a survey with its fields, and ask about columns that may change the revenue. None if a field is missing."""
    survey, first = Survey(sheet, draft.recipe.ignore, draft.recipe.decimal), sheet.tables[0]
    texts = guess.text_fields(survey, draft.statuses)
    money, rivals = guess.money_fields(survey, texts)
    if is_unknown:
        draft.obstacle = f"{first.name} is no export that is known; {first.listing}"
        draft.suggestion = _suggestion(survey, texts | money, draft.recipe.columns)
        draft.follow(draft.recipe.plus(draft.suggestion))
    sheet.require(draft.recipe.columns.values())
    if not survey.rows:
        raise ConfigError(f"{first.name} has no orders under its header; {first.listing}")
    fields = survey.fields = _given(survey, draft.recipe.columns)
    _add_unasked(survey, texts | money)
    if survey.base and "price" not in money:  # what was mapped is better than a guess that found no price
        rivals = [each for each in rivals if each.role == "amount"]
    rivals = [each for each in rivals if each not in fields.values()]
    has_rivals = bool(rivals) and "amount" not in {*fields, *draft.recipe.columns}
    if has_rivals:
        draft.questions["Nothing shows which column is what was paid for a line."] = _amount_choices(survey, rivals)
    if "date" in fields and (survey.base or "amount" in fields):
        _ask_about_money(survey, draft)
        draft.data_zone = draft.data_zone or (UTC if _IN_UTC.search(fields["date"].name) else None)
        return survey
    if not has_rivals:
        needed = ["date", *(("quantity", "price") if {"quantity", "price"} & set(fields) else ["amount"])]
        fix = f"add --map {next(field for field in needed if field not in fields)}=COLUMN"
        draft.questions[f"A sheet needs a date, and an amount or else a quantity and a price; {fix}."] = {}
    return None


def is_vague(field: str, fields: guess.Fields) -> bool:
    """Say whether a field is mapped, but not to one of its forms."""
    return field in fields and fields.keys().isdisjoint(FORMS[field])


def form_choices(field: str, column: str, largest: Decimal) -> Choices:
    """Give the ways in which a column of discounts, shipping, tax or refunds may be meant."""
    forms = {"The buyer paid it on top": f"{field}_added", "It is within the amounts": f"{field}_included"}
    if field == "refunded":
        forms = {"It is money given back": field}
    elif field == "discount":
        forms = {"It is money off the line": "discount_amount"}
        forms |= {"It is in percent, so 10 is 10% off": "discount_percent"} if largest <= 100 else {}
        forms |= {"It is a rate, so 0.1 is 10% off": "discount_rate"} if largest <= 1 else {}
    return {meaning: [("map", f"{form}={column}")] for meaning, form in forms.items()}


def _suggestion(survey: Survey, fields: guess.Fields, given: dict[str, str]) -> Options:
    """Add to the guessed fields those that their names justify, and give the options that were not given."""
    price, amount, discounts = fields.get("price"), fields.get("amount"), survey.figures("discount")
    if amount and not price and "gross" not in fields and len(discounts) == 1 and amount.says("of discounts"):
        fields[_discount_form(discounts[0])] = discounts[0]
    is_goods = price or (amount and amount.says("only goods"))
    for role in ("shipping", "tax"):
        found = survey.figures(role)
        if is_goods and len(found) == 1 and found[0].says(f"{role} charged") and min(found[0].numbers) >= 0:
            fields[role] = found[0]
    for cost in survey.figures("cost")[:1]:
        if price and all(abs(a) <= abs(b) for a, b in zip(cost.numbers, price.numbers, strict=True)):
            fields["cost"] = cost  # the cost of one, and not of the line
    taken = {*given, *map(column_key, given.values())}
    return [("map", f"{f}={column.name}") for f, column in fields.items() if not {f, column_key(column.name)} & taken]


def _given(survey: Survey, given: dict[str, str]) -> guess.Fields:
    """Find the given columns, and go by what the sheet says of them. One that has a form has its field as well."""
    fields: guess.Fields = {}
    for form, name in given.items():
        if not (field := _FIELD_OF.get(form)):
            raise ConfigError(f"there is no field {form}; the fields are {', '.join(_FIELD_OF)}")
        if column := survey.columns.get(column_key(name)):
            if fields.setdefault(field, column) is not column or (form != field and not is_vague(field, fields)):
                raise ConfigError(f"--map takes only one of {field}, {', '.join(FORMS[field])}")
            fields[form] = column
    amount, status = fields.get("amount"), fields.get("status")
    is_gross = amount and amount.says("before discounts") and not {"price", "gross"} & set(fields)
    if amount and (is_gross or amount is fields.get("gross")):
        fields["gross"] = fields.pop("amount")
    if status and "type" not in fields and (status.says("a kind of row") or any(map(names_a_sale, status.values))):
        fields["type"] = fields.pop("status")
    return fields


def _add_unasked(survey: Survey, guessed: guess.Fields) -> None:
    """Read some guessed fields in any case, since each can only show that a plain sum of the rows would be wrong."""
    fields, unasked = survey.fields, {field: guessed.get(field) for field in _READ_UNASKED}
    if "status" in fields and not unasked["payment_status"]:
        unasked["payment_status"] = guessed.get("status")
    if survey.base:
        unasked["amount"] = guessed.get("amount")
    if "order" not in fields:
        unasked["receipt"] = guessed.get("order")  # it only tells which lines may share a figure
    for field, column in unasked.items():
        if column and column not in fields.values():
            fields.setdefault(field, column)


def _discount_form(column: Column) -> str:
    if column.largest < 1 and "%" not in "".join(column.cells):
        return "discount_rate"
    return "discount_percent" if column.says("in percent") else "discount"


def _amount_choices(survey: Survey, rivals: list[Column]) -> Choices:
    """Give the ways in which some columns may tell what was paid."""
    fields, choices = survey.fields, {}
    replaced = [("ignore", fields[field].name) for field in ("price", "gross") if field in fields]
    counts = [fields["quantity"]] if "quantity" in fields else survey.figures("")[:3]
    for rival in rivals:
        choices[f"It is {rival.name}"] = [("map", f"amount={rival.name}"), *replaced]
        for count in counts:
            if count is not rival and rival.role != "amount" and not replaced:
                options = [("map", f"price={rival.name}"), ("map", f"quantity={count.name}")]
                choices[f"It is {rival.name} times {count.name}"] = options
    return choices | ({"It is none of them": [("ignore", rival.name) for rival in rivals]} if replaced else {})


def _ask_about_money(survey: Survey, draft: Draft) -> None:
    """Ask about the columns of money that are not read, or may be within the ones that are."""
    fields, questions = survey.fields, draft.questions
    amount = None if survey.base else fields["amount"]  # with nothing to reconcile it with, only its name tells
    is_settled = {
        "discount": amount and amount.says("of discounts"),
        "fee": not (amount and amount.says("after fees")),
        **dict.fromkeys(("shipping", "tax"), amount and amount.says("all that was paid")),
    }
    ruled = [survey.columns.get(column_key(name)) for name in draft.rules.columns]
    is_proven = survey.base and "amount" in fields
    shares = [each for each in survey.figures("") if "%" in "".join(each.values) and not is_proven]  # maybe discounts
    for column in survey.figures(*FORMS, "refunded", "fee") + shares:
        name, role = column.name, column.role or "discount"
        is_read = role in fields or column in (*fields.values(), *ruled)
        if is_read or is_settled.get(role) or marks_in(column, draft.statuses):
            continue
        doubt, choices = f"{name} is not mapped, and may change the revenue.", form_choices(role, name, column.largest)
        if amount and role == "fee":
            doubt, choices = f"{amount.name} may be less {name}; if so, map what buyers paid as amount.", {}
        elif amount and role == "discount":
            after = [("map", f"{_discount_form(column)}={name}")]
            choices = {f"{amount.name} is after it": after, "It is before": [*after, ("map", f"gross={amount.name}")]}
        questions[doubt] = choices | {"It changes nothing": [("ignore", name)]}
    for field in ("shipping", "tax"):
        if amount and is_vague(field, fields) and not amount.says("only goods") and (largest := fields[field].largest):
            name = fields[field].name
            questions[f"{amount.name} may hold {name}."] = form_choices(field, name, largest)
