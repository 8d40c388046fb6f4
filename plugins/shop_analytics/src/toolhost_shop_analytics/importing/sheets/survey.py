"""A first look at a flat sheet: what each column is called, and what it holds."""

import re
from collections.abc import Sequence
from decimal import Decimal
from itertools import zip_longest
from typing import Any

from toolhost_shop_analytics.importing.recipe import Recipe, column_key
from toolhost_shop_analytics.importing.sheets.notation import read_amount, read_moment
from toolhost_shop_analytics.importing.sheets.rows import cell_text
from toolhost_shop_analytics.importing.sheets.tables import Table
from toolhost_shop_analytics.importing.spill import batches

# A column has the first role whose words are in its name. "other" is never suggested, and "plain" is a
# price or an amount whose name only mentions a discount or a tax.
_ROLES = [
    ("other", r"customer|client|buyer|клиент|покупат|заказчик|kunde|e ?mail|phone|address|city|country|birth|marital"),
    ("date", r"\bdate|\btime|\bday\b|created|дата|время|datum|fecha"),
    ("status", r"status|статус|\bstate$|состояние"),
    ("currency", r"currency|валют|währung"),
    ("other", r"profit|margin|income|прибыл|balance|остаток|stock$|weight|\bвес\b|commission|комисс|\btips?\b"),
    ("other", r"(ship|tax|vat).*(rate|disc|method|mode)|\bставка|(tax|vat|ндс)\W*%|(coupon|promo|discount) (code|id)"),
    ("plain", r"(after|incl?|excl?\w*|with|without|before|pre) (disc|tax|vat)|\b(со?|до|после|без|уч.том) (скид|ндс)"),
    ("plain", r"discounted"),
    ("refunded", r"refund|return|cancel|void|возврат|отмен"),
    ("discount", r"\bdisc|promo|coupon|rebate|markdown|\boff\b|скидк|rabatt|remise|descuento"),
    ("shipping", r"shipping|delivery|postage|freight|доставк|versand"),
    ("tax", r"\btax(es)?\b|\bvat\b|gst\b|ндс|налог|mwst"),
    ("cost", r"cost|cogs|себест|закуп"),
    ("other", r"\bfees?\b"),
    ("quantity", r"quantity|qty|\bunits\b|\bcount\b|\bpcs\b|колич|кол во|menge|anzahl|cantidad"),
    ("amount", r"total|итог|gesamt"),
    ("price", r"price|\brate\b|\beach\b|цена|preis|prix|precio"),
    (
        "amount",
        r"amount|\bamt\b|\bsum\b|revenue|sales$|\bnet\b|gross|value|money|сумма|выручка|стоимость|betrag|umsatz",
    ),
    ("sku", r"sku|stock ?code|(item|product) ?(code|id|no\b|number)|артикул|код товара"),
    ("category", r"categ|катег|kateg|product (line|type|group)"),
    ("type", r"^transaction$|\btype\b|\bkind\b|operation|\bтип|\bвид\b|операци"),
    ("order", r"\b(order|invoice|receipt|transaction|заказа?|чека?|bestell\w*|rechnung\w*)(id|no|number)?\b"),
    ("product", r"product|item|descr|title|товар|наимен|назван|номенклат|artikel|produ[kc]t"),
    ("order", r"^(no|номер|number)$"),
]
_SAMPLE, _FEW_VALUES = 200, 60


class Survey:
    """`cells` and `numbers` hold each column's first rows, on `lines`. `values` has all of them, if they are few."""

    def __init__(self, tables: Sequence[Table], recipe: Recipe) -> None:
        ignored = {"", *map(column_key, recipe.ignore)}
        names = {column_key(name): name for table in reversed(tables) for name in table.header}
        seen: dict[str, set[Any]] = {name: set() for key, name in names.items() if key not in ignored}
        self.lines: list[int] = []
        self.cells: dict[str, list[str]] = {}
        for table in tables:
            header = [names[column_key(name)] for name in table.header]
            for batch in batches(row for row in table.rows if any(row[1])):
                columns = dict(zip(header, zip_longest(*(cells for _, cells in batch), fillvalue=""), strict=False))
                if not self.lines:
                    self.lines = [line for line, _ in batch[:_SAMPLE]]
                    blank = [""] * len(self.lines)
                    self.cells = {name: list(map(cell_text, columns.get(name, blank)[:_SAMPLE])) for name in seen}
                for name, found in seen.items():
                    found.update(columns.get(name, ()) if len(found) <= _FEW_VALUES else ())
        few = {name: found for name, found in seen.items() if len(found) <= _FEW_VALUES and self.lines}
        self.values = {name: set(map(cell_text, found)) - {name, ""} for name, found in few.items()}
        self.roles = {name: _role(name) for name in self.cells}
        self.numbers: dict[str, list[Decimal]] = {}
        for name, cells in self.cells.items():
            readings = [read_amount(cell).readings for cell in cells]
            mark = recipe.decimal or ("comma" if any(list(each) == ["comma"] for each in readings) else "point")
            filled = [cell for cell in cells if cell] or [cell for cell in map(cell_text, seen[name]) if cell]
            if _mostly([bool(read_amount(cell).readings) and not re.match(r"\w*[^\W\d]\d", cell) for cell in filled]):
                self.numbers[name] = [each.get(mark, Decimal(0)) for each in readings]

    def named(self, *roles: str) -> list[str]:
        """List the columns that have one of these roles by their names, and are not empty."""
        return [name for name, role in self.roles.items() if role in roles and self.values.get(name, True)]

    def figures(self, *roles: str) -> list[str]:
        """List those of them that hold numbers, and not only 0."""
        numeric = [name for name in self.named(*roles) if name in self.numbers]
        return [name for name in numeric if any(re.search("[1-9]", value) for value in self.values.get(name, "1"))]

    def has_dates(self, name: str) -> bool:
        """Say whether a column holds dates."""
        return _mostly([bool(read_moment(cell).readings) for cell in self.cells[name] if cell])


def says(name: str, words: str) -> bool:
    """Say whether a column's name has some words, however they are joined: OrderID, order_id or "Order ID"."""
    parted = re.sub(r"(?<=[a-zа-я])(?=[A-ZА-Я])|[_.-]", " ", re.sub(r"\((\W|[A-Z]{3})\)", "", name))
    return bool(re.search(words, " ".join(parted.casefold().split())))


def _role(name: str) -> str:
    role = next((role for role, words in _ROLES if says(name, words)), "")
    if role == "plain":
        return "price" if says(name, "price|цена") and not says(name, "total") else "amount"
    return role


def _mostly(facts: list[bool]) -> bool:
    return sum(facts) * 2 > len(facts)
