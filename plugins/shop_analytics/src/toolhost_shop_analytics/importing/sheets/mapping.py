"""Which column of a flat sheet holds each field: by `--map`, by a mapping file, and by the sheet's own evidence."""

import re
from datetime import UTC
from itertools import chain

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import Options, Recipe, column_key
from toolhost_shop_analytics.importing.sheets import guess
from toolhost_shop_analytics.importing.sheets.amounts import FORMS, charge_choices, discount_choices
from toolhost_shop_analytics.importing.sheets.rows import Layout
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.words import says
from toolhost_shop_analytics.statuses import names_a_sale

_MONEY = ("price", "amount", "gross", "cost", "refunded", "shipping_discount", *chain(*FORMS.values()))
_FIELDS = ("order", "date", "product", "sku", "category", "status", "payment_status", "type", "currency", "quantity")
# These are read even unasked, since each can only show that a plain sum of the rows would be wrong.
_READ_UNASKED = ("status", "payment_status", "type", "currency", "refunded")
_IN_UTC = re.compile(r"(?<![a-z])(utc|gmt)(?![a-z]| ?[+-])", re.IGNORECASE)


def suggestion(survey: Survey, draft: Draft) -> Options:
    """Give the options that the evidence justifies, beyond those that were given."""
    fields = guess.text_fields(survey, draft.statuses)
    money, _ = guess.money_fields(survey, fields)
    fields |= money
    price, amount, discounts = fields.get("price"), fields.get("amount"), survey.figures("discount")
    if amount and not price and "gross" not in fields and len(discounts) == 1 and _tells_of_discounts(amount):
        fields[_discount_field(survey, discounts[0])] = discounts[0]
    for role in ("shipping", "tax"):
        names = survey.figures(role)
        is_goods = price or (amount and says(amount, "only goods"))
        if len(names) == 1 and is_goods and says(names[0], f"{role} charged") and min(survey.numbers[names[0]]) >= 0:
            fields[role] = names[0]
    for cost in survey.figures("cost")[:1] if price else ():
        if all(abs(a) <= abs(b) for a, b in zip(survey.numbers[cost], survey.numbers[price or ""], strict=True)):
            fields["cost"] = cost  # the cost of one, and not of the line
    taken = {*draft.recipe.columns, *map(column_key, draft.recipe.columns.values())}
    return [("map", f"{field}={name}") for field, name in fields.items() if not {field, column_key(name)} & taken]


def layout(recipe: Recipe, survey: Survey, draft: Draft) -> Layout | None:
    """Complete the given fields, and ask about columns that may change the revenue. None if a needed one is open."""
    columns = _given(recipe, survey)
    texts = guess.text_fields(survey, draft.statuses)
    money, rivals = guess.money_fields(survey, texts)
    required = tuple(columns.values())
    has_base = "gross" in columns or {"price", "quantity"} <= set(columns)
    unasked = {field: texts[field] for field in _READ_UNASKED if field in texts}
    if "status" in columns and texts.get("status", columns["status"]) != columns["status"]:
        unasked.setdefault("payment_status", texts["status"])
    if has_base and "amount" in money:
        unasked["amount"] = money["amount"]
    columns |= {field: name for field, name in unasked.items() if field not in columns and name not in columns.values()}
    rivals = [name for name in rivals if name not in columns.values()]
    rivals = [name for name in rivals if survey.roles[name] == "amount" or not has_base]
    if rivals and "amount" not in {*columns, *recipe.columns}:
        _ask_for_amount(draft, survey, rivals, columns)
        if not has_base:
            return None
    if "date" not in columns or not (has_base or "amount" in columns):
        needed = ["date", *(("quantity", "price") if {"quantity", "price"} & set(columns) else ["amount"])]
        field = next(field for field in needed if field not in columns)
        draft.ask(f"A sheet needs a date, and an amount or else a quantity and a price; add --map {field}=COLUMN.", {})
        return None
    unread = [name for name in survey.roles if name not in columns.values()]
    marks = {name: values for name in unread if (values := guess.marks(survey, name, draft.statuses))}
    _ask_about_unread(draft, survey, columns, [name for name in unread if name not in marks], has_base)
    if _IN_UTC.search(columns["date"]) and not draft.knows_data_zone:
        draft.data_zone, draft.knows_data_zone = UTC, True
    return Layout(
        columns={field: columns[field] for field in (*_FIELDS, *_MONEY) if field in columns},
        required=required,
        dates=("date",),
        money=_MONEY,
        numbers=("quantity",),
        marks=marks,
    )


def _given(recipe: Recipe, survey: Survey) -> dict[str, str]:
    """Check the given fields, spell their columns as the sheet does, and go by what the sheet says of them."""
    if unknown := [field for field in recipe.columns if field not in _FIELDS + _MONEY]:
        raise ConfigError(f"there is no field {unknown[0]}; the fields are {', '.join(_FIELDS + _MONEY)}")
    spelt, ignored = {column_key(name): name for name in survey.cells}, set(map(column_key, recipe.ignore))
    columns = {field: spelt.get(column_key(name), name) for field, name in recipe.columns.items()}
    columns = {field: name for field, name in columns.items() if column_key(name) not in ignored}
    for vague, *precise in FORMS.values():
        if columns.get(vague, "") in map(columns.get, precise):
            del columns[vague]
        if sum(field in columns for field in (vague, *precise)) > 1:
            raise ConfigError(f"--map takes only one of {vague}, {', '.join(precise)}")
    if columns.get("amount", "") == columns.get("gross"):
        del columns["amount"]
    if says(columns.get("amount", ""), "before discounts") and not {"price", "gross"} & set(columns):
        columns["gross"] = columns.pop("amount")
    status = columns.get("status", "")
    names_kinds = says(status, "a kind of row") or any(map(names_a_sale, survey.values.get(status, ())))
    if names_kinds and "type" not in columns:
        columns["type"] = columns.pop("status")
    return columns


def _tells_of_discounts(amount: str) -> bool:
    return says(amount, "before discounts") or says(amount, "after discounts")


def _discount_field(survey: Survey, name: str) -> str:
    if max(map(abs, survey.numbers[name])) < 1 and not any("%" in cell for cell in survey.cells[name]):
        return "discount_rate"
    return "discount_percent" if says(name, "in percent") else "discount"


def _ask_for_amount(draft: Draft, survey: Survey, rivals: list[str], columns: dict[str, str]) -> None:
    price = [("ignore", columns[field]) for field in ("price", "gross") if field in columns]
    choices = {}
    for name in rivals:
        counts = [columns["quantity"]] if "quantity" in columns else survey.figures("")[:3]
        if survey.roles[name] != "price" or "quantity" not in columns:
            choices[f"It is {name}"] = [("map", f"amount={name}"), *price]
        for count in counts if survey.roles[name] != "amount" and not price else ():
            if count != name:
                choices[f"It is {name} times {count}"] = [("map", f"price={name}"), ("map", f"quantity={count}")]
    if price:
        choices["It is none of them"] = [("ignore", name) for name in rivals]
    draft.ask("Nothing shows which column is what the buyer paid for a line.", choices)


def _ask_about_unread(draft: Draft, survey: Survey, columns: dict[str, str], unread: list[str], has_base: bool) -> None:
    amount, ruled = columns.get("amount", ""), set(map(column_key, draft.rules.columns))
    is_taken_off = columns.get("price") in survey.numbers and guess.list_price_discount(survey, columns["price"])
    settled = {role for role, forms in FORMS.items() if set(forms) & set(columns)} | ({"refunded"} & set(columns))
    if is_taken_off or (not has_base and _tells_of_discounts(amount)):
        settled.add("discount")
    if not has_base and says(amount, "all that was paid") and not says(amount, "only goods"):
        settled |= {"shipping", "tax"}
    if has_base or not says(amount, "after fees"):
        settled.add("fee")
    for name in survey.figures(*FORMS, "refunded", "fee"):
        role = survey.roles[name]
        if role in settled or name not in unread or column_key(name) in ruled:
            continue
        if role == "fee":
            doubt = f"{amount} may be less {name}, and revenue is before fees; if so, map what buyers paid as amount."
            draft.ask(doubt, {f"Take {amount} as the revenue": [("ignore", name)]})
            continue
        if role == "refunded":
            choices = {"It is money given back": [("map", f"refunded={name}")]}
        elif role != "discount":
            choices = charge_choices(role, name)
        elif has_base:
            choices = discount_choices(name, max(map(abs, survey.numbers[name])))
        else:
            after = [("map", f"{_discount_field(survey, name)}={name}")]
            choices = {f"{amount} is after it": after, "It is before": [*after, ("map", f"gross={amount}")]}
        choices["It changes nothing"] = [("ignore", name)]
        draft.ask(f"{name} is not mapped, and may change the revenue.", choices)
    if is_taken_off and (discount := next(filter(None, map(columns.get, FORMS["discount"])), None)):
        others = [("ignore", name) for name in survey.figures("price") if name != columns["price"]]
        choices = {"Take it off once": [("ignore", discount)], "Take it off again": others}
        draft.ask(f"{columns['price']} is already after {discount}, as another price shows.", choices)
