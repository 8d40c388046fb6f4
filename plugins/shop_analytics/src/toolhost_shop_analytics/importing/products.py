"""The products of a copy in the making. They are few, so they are kept in memory."""

import unicodedata
from collections import defaultdict

from toolhost_shop_analytics.database import Product

MAX_TEXT = 200


class Products:
    """A source's products, by id."""

    def __init__(self) -> None:
        self._by_id: dict[str, Product] = {}

    def __contains__(self, id: str) -> bool:
        return id in self._by_id

    def add(self, id: str, sku: str, name: str, category: str, unit: str = "pcs", active: bool = True) -> None:
        """Add a product, or replace the one with this id."""
        self._by_id[id] = Product(id, sku[:MAX_TEXT], name[:MAX_TEXT], category[:MAX_TEXT], unit[:MAX_TEXT], active)

    def of_line(self, sku: str, name: str, category: str = "", unit: str = "pcs") -> str:
        """Give the id of a sheet's product: its SKU or else its name, in any case. Its first name and category stay."""
        id = _line_id(sku, name)
        known = self._by_id.get(id)
        category = category if sku or name else ""  # nameless lines have nothing in common
        if known is None:
            self.add(id, sku, name, category, unit)
        elif (name and not known.name) or (category and not known.category):
            self.add(id, known.sku, known.name or name, known.category or category, unit)
        return id

    def unit(self, id: str) -> str:
        """Give what a product is counted in."""
        return self._by_id[id].unit if id in self._by_id else "pcs"

    def merge_namesakes(self) -> dict[str, str]:
        """Merge a sheet's product that has no SKU into the only one of its name that has. Give the new ids by the old.

        Shops add SKUs to products that they have long been selling.
        """
        with_sku = defaultdict(list)
        for id, product in self._by_id.items():
            if product.sku and product.name:
                with_sku[_line_id("", product.name)].append(id)
        merged = {id: others[0] for id, others in with_sku.items() if id in self._by_id and len(others) == 1}
        for old, new in merged.items():
            category = self._by_id.pop(old).category
            self._by_id[new] = self._by_id[new]._replace(category=self._by_id[new].category or category)
        return merged

    def rows(self) -> list[Product]:
        """Give the rows of the table `products`."""
        return [each._replace(name=each.name or each.sku or "(no name)") for each in self._by_id.values()]


def _line_id(sku: str, name: str) -> str:
    return unicodedata.normalize("NFKC", f"sku {sku}" if sku else f"name {name}").casefold().rstrip(".")
