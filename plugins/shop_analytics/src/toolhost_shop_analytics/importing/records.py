"""What every source is read into. There is no place here for anything about a customer."""

import unicodedata
from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.database import Product

ZERO = Decimal(0)


class Item(NamedTuple):
    """A line. `amount` is its own, before discounts, if the source has one. A refund's are negative."""

    product_id: str
    quantity: Decimal
    price: Decimal | None
    cost: Decimal | None = None
    amount: Decimal | None = None
    category: str = ""
    unit: str = "pcs"

    @property
    def worth(self) -> Decimal:
        """What it comes to, before discounts."""
        return domain.item_amount(self.unit, self.quantity, self.price or ZERO) if self.amount is None else self.amount


@dataclass(slots=True)
class Order:
    """An order or, with a negative total, a refund. Times are Unix milliseconds."""

    number: str
    status: str
    created_at: int
    paid_at: int | None
    total: Decimal
    items: list[Item] = field(default_factory=list)
    discount: Decimal = ZERO
    delivery: Decimal = ZERO
    tax: Decimal | None = None
    refunded: Decimal = ZERO  # a sum with no date or line
    is_refund: bool = False
    is_shipped: bool | None = None
    payments: list[tuple[str, Decimal]] = field(default_factory=list)

    @property
    def total_of_lines(self) -> Decimal:
        """What its lines, discount and delivery come to."""
        return domain.order_total(sum((item.worth for item in self.items), ZERO), self.discount, self.delivery)


class Products(dict[str, Product]):
    """A source's products, by id. They are few, so they are kept in memory."""

    def of_line(self, sku: str, name: str, category: str = "", unit: str = "pcs") -> str:
        """Give the id of a sheet's product: its SKU or else its name, in any case. Its first name and category stay."""
        id = _line_id(sku, name)
        category = category if sku or name else ""  # nameless lines have nothing in common
        known = self.setdefault(id, Product(id, sku, name, category, unit, True))
        if (name and not known.name) or (category and not known.category):
            self[id] = known._replace(name=known.name or name, category=known.category or category)
        return id

    def merge_namesakes(self) -> dict[str, str]:
        """Merge a product with no SKU into the only one of its name that has one. Give the new ids by the old."""
        with_sku = defaultdict(list)
        for id, product in self.items():
            if product.sku and product.name:
                with_sku[_line_id("", product.name)].append(id)
        merged = {id: others[0] for id, others in with_sku.items() if id in self and len(others) == 1}
        for old, new in merged.items():
            self.of_line(self[new].sku, "", self.pop(old).category)
        return merged


def _line_id(sku: str, name: str) -> str:
    return unicodedata.normalize("NFKC", f"sku {sku}" if sku else f"name {name}").casefold().rstrip(".")
