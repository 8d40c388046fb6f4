"""The money of a flat sheet's row, and whether its columns agree."""

from collections.abc import Sequence
from dataclasses import dataclass
from decimal import Decimal

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.importing.records import ZERO
from toolhost_shop_analytics.importing.sheets.sheet import SheetRow

# A column of these fields may be meant in several ways. The evidence tells which, unless it is mapped to a form.
FORMS = {
    "discount": ("discount_amount", "discount_rate", "discount_percent"),
    "shipping": ("shipping_added", "shipping_included"),
    "tax": ("tax_added", "tax_included"),
}
FIGURES = ("gross", "amount", "refunded", "shipping_discount", *FORMS)
_CENT = Decimal("0.01")


@dataclass(slots=True)
class Money:
    """A row's figures, negative for a refund. `goods` is before the discount, and has no shipping or tax in it."""

    quantity: Decimal
    price: Decimal | None
    goods: Decimal
    discount: Decimal
    shipping: Decimal
    tax: Decimal
    figures: dict[str, Decimal]  # its cells of money, by field
    proven: tuple[str, ...] = ()  # the fields that another column bears out
    clash: str = ""  # how its columns disagree, if they do
    is_net: bool | None = None  # whether its amount is seen to be after its discount

    @property
    def total(self) -> Decimal:
        """What the buyer paid."""
        return self.goods - self.discount + self.shipping + self.tax

    def is_unproven(self, field: str) -> bool:
        """Say whether it has a figure that no other column bears out."""
        return bool(self.figures.get(field)) and field not in self.proven

    def negate(self) -> None:
        """Turn a sale's figures into a refund's."""
        self.quantity, self.goods, self.discount = -self.quantity, -self.goods, -self.discount
        self.shipping, self.tax = -self.shipping, -self.tax


def read_money(row: SheetRow, figures: dict[str, Decimal]) -> Money:
    """Work out a row from its figures that are not empty. Its amount shows how its discount and charges are meant."""
    price, goods, amount = row.number("price"), figures.get("gross"), figures.get("amount")
    if lacks_quantity(row) and (goods or amount or 0) < 0 and row.text("type"):
        quantity, price = ZERO, None  # a refund of money may have none, but any other such row may be a total
    else:
        quantity = row.needed_number("quantity") if row.has("quantity") else Decimal(1)
    is_negative = min(quantity, price or 0, goods or 0, amount or 0) < 0
    if goods is None and price is not None and row.has("quantity"):
        goods = domain.item_amount("pcs", quantity, price)
    if (stated := amount if goods is None else goods) is None:
        raise row.fault(next(field for field in ("gross", "amount", "price") if row.has(field)))
    shipping, tax = (abs(figures.get(f, ZERO)) if is_negative else figures.get(f, ZERO) for f in ("shipping", "tax"))
    if "shipping_discount" in figures:
        shipping = max(shipping - abs(figures["shipping_discount"]), ZERO)
    money = Money(abs(quantity), price and abs(price), abs(stated), ZERO, shipping, tax, figures)
    within = shipping * row.has("shipping_included") + tax * row.has("tax_included")
    if figures.get("discount"):
        _take_discount(row, money, is_net=goods is None)
    if goods is not None and amount is not None:
        within = _go_by_amount(row, money, amount) or within
    elif goods is None and is_negative and (row.has("gross") or (row.has("price") and row.has("quantity"))):
        money.clash = f"{amount} with no price"
    money.goods -= within
    if is_negative:
        money.negate()
    return money


def lacks_quantity(row: SheetRow) -> bool:
    """Say whether a row's quantity is empty, in a sheet that has them."""
    return row.has("quantity") and not row.text("quantity")


def discount_forms(number: Decimal, quantity: Decimal, goods: Decimal) -> list[Decimal]:
    """Give what a bare number may take off a line: as money, as money for each unit, in percent, or as a rate."""
    return [number, number * quantity, goods * number / 100, goods * number] if number else []


def reconcile(
    goods: Decimal, amount: Decimal, quantity: Decimal, discounts: Sequence[Decimal], charges: Sequence[Decimal]
) -> tuple[Decimal, Decimal] | None:
    """Find the discount that an amount is after, and the charges that are within it. None if nothing adds up."""
    ways = [(discount, within) for within in (ZERO, *charges, sum(charges, ZERO)) for discount in (*discounts, ZERO)]
    discount, within = min(ways, key=lambda way: abs(goods - way[0] + way[1] - amount))
    rounding = _CENT + quantity * _CENT / 2  # a price may itself be rounded
    return (discount, within) if abs(goods - discount + within - amount) <= rounding else None


def _take_discount(row: SheetRow, money: Money, *, is_net: bool) -> None:
    money.discount = abs(money.figures["discount"])
    is_percent = row.has("discount_percent") or "%" in row.text("discount")
    if is_percent or row.has("discount_rate"):
        del money.figures["discount"]  # a share is the same, whether it is the order's or the line's
        share = money.discount / 100 if is_percent else money.discount
        if share > 1:
            raise row.fault("discount")
        money.discount = round(money.goods * share / (1 - share), 2) if is_net and share < 1 else money.goods * share
    if is_net:
        money.goods += money.discount


def _go_by_amount(row: SheetRow, money: Money, amount: Decimal) -> Decimal:
    """Take the discount that the amount shows, and give the charges that it holds."""
    discounts = [money.discount] if money.discount else []
    if "discount" in money.figures and not row.has("discount_amount"):
        discounts = discount_forms(money.discount, money.quantity, money.goods)
    found = reconcile(money.goods, abs(amount), money.quantity, discounts, [money.shipping, money.tax])
    if found is None:
        money.clash = f"{amount} against {money.goods - money.discount:.2f}"
    elif money.discount:
        money.is_net = bool(found[0])
    discount, within = found or (money.discount, ZERO)
    money.goods, money.discount = abs(amount) + discount, discount or money.discount
    money.proven = "amount", "gross", *(["discount"] if discount else []), *(["shipping", "tax"] if within else [])
    return within
