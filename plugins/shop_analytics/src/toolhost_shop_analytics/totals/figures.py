"""The figures that can be added together, from which every answer about money is worked out."""

from collections import defaultdict
from dataclasses import dataclass, field
from decimal import Decimal

from toolhost_shop_analytics import domain

SLOT = 5 * 60 * 1000  # totals are kept by slots this long; every zone's hours and days start where one does


@dataclass
class Totals:
    """The shop's figures. `revenue` is after refunds, and `orders` leaves out those that were refunded in full."""

    orders: int = 0
    revenue: Decimal = Decimal(0)
    free_orders: int = 0
    refunds: int = 0
    refunded: Decimal = Decimal(0)
    tax: Decimal = Decimal(0)
    taxed: int = 0  # orders and refunds whose tax is known
    untaxed_refunds: int = 0
    margin: Decimal = Decimal(0)
    discount: Decimal = Decimal(0)
    fees: Decimal = Decimal(0)
    costed_items: int = 0
    skipped_items: int = 0
    orders_with_payment: int = 0
    orders_with_several_payments: int = 0
    # What was charged, before any refund. Orders that were later refunded in full are in these.
    charged_goods: Decimal = Decimal(0)
    charged_discount: Decimal = Decimal(0)
    charged_delivery: Decimal = Decimal(0)
    charged_tax: Decimal = Decimal(0)

    @property
    def profit(self) -> Decimal | None:
        """None if something was sold or refunded, and no item of it has a cost."""
        if (self.orders or self.revenue) and not self.costed_items:
            return None
        return domain.order_profit(self.margin, self.discount, self.fees)

    @property
    def avg_check(self) -> Decimal | None:
        """None with no orders."""
        return self.revenue / self.orders if self.orders else None


@dataclass
class CategoryTotals:
    """A category's items' amounts, and the orders that have one."""

    amount: Decimal = Decimal(0)
    orders: int = 0


@dataclass
class ProductTotals:
    """A product's figures, less the lines of refunds."""

    units: Decimal = Decimal(0)
    amount: Decimal = Decimal(0)
    margin: Decimal = Decimal(0)
    costed_items: int = 0
    skipped_items: int = 0
    orders: int = 0


@dataclass
class Summary:
    """Figures by the start of their slot. If slots were not asked for, all are under 0."""

    totals: defaultdict[int, Totals] = field(default_factory=lambda: defaultdict(Totals))
    categories: defaultdict[tuple[int, str], CategoryTotals] = field(
        default_factory=lambda: defaultdict(CategoryTotals)
    )

    @property
    def whole(self) -> Totals:
        """The shop's figures, of a summary that is not by slot."""
        return self.totals[0]

    @property
    def by_category(self) -> dict[str, CategoryTotals]:
        """The categories' figures, of a summary that is not by slot."""
        return {name: figures for (_, name), figures in self.categories.items()}
