"""What every source is read into. There is no place here for anything about a customer."""

from dataclasses import dataclass, field
from decimal import Decimal
from typing import NamedTuple

from toolhost_shop_analytics.values import read_time

# Programs write 1899, 1970 or 9999 for "no date".
_FIRST_TIME, _LAST_TIME = read_time("1970-01-03") or 0, read_time("2200-01-01") or 0


class Item(NamedTuple):
    """A line. `amount` is its own, before discounts, if the source has one. A refund's are negative."""

    product_id: str
    quantity: Decimal
    price: Decimal | None
    cost: Decimal | None = None
    amount: Decimal | None = None
    category: str = ""


@dataclass(slots=True)
class Order:
    """An order or, with a negative total, a refund. Times are Unix milliseconds."""

    number: str
    status: str
    created_at: int
    paid_at: int | None
    total: Decimal
    items: list[Item] = field(default_factory=list)
    discount: Decimal = Decimal(0)
    delivery: Decimal = Decimal(0)
    tax: Decimal | None = None
    is_refund: bool = False
    is_shipped: bool | None = None
    payments: list[tuple[str, Decimal]] = field(default_factory=list)


def plausible(time: int | None) -> int | None:
    """Keep a time only if an order could have it."""
    return time if time is not None and _FIRST_TIME <= time < _LAST_TIME else None
