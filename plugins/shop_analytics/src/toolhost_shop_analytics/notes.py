"""The `note` of an answer: what its reader should know, and what could not be read."""

from collections import Counter, defaultdict
from typing import Any

from toolhost_shop_analytics.database import ShopDB, key
from toolhost_shop_analytics.domain import UNITS

_MAX_EXAMPLES = 3


class Tally:
    """Counts oddities by kind, with a few examples of each."""

    def __init__(self) -> None:
        self._counts: Counter[str] = Counter()
        self._examples: defaultdict[str, dict[str, None]] = defaultdict(dict)

    def count(self, kind: str, example: Any, times: int = 1) -> None:
        """Count an oddity, such as "item(s) without a product"."""
        if not times:
            return
        self._counts[kind] += times
        if len(self._examples[kind]) < _MAX_EXAMPLES:
            self._examples[kind][str(example)[:60]] = None

    def oddities(self) -> list[str]:
        """Word each kind of oddity."""
        return [f"{count} {kind} ({'; '.join(self._examples[kind])})." for kind, count in self._counts.items()]


class Notes(Tally):
    """Collects an answer's sentences, and its oddities."""

    def __init__(self, db: ShopDB) -> None:
        super().__init__()
        self._db = db
        self._sentences = ["Demo data, not a real shop."] if db.is_demo else []
        if db.origin and db.origin.left_out:
            self.say(f"The import left out {db.origin.left_out} row(s), which `toolhost shop check` names.")

    def say(self, sentence: str) -> None:
        """Add a sentence."""
        self._sentences.append(sentence)

    def count_rows(self, kind: str, label: str, sql: str, *parameters: Any) -> None:
        """Count a query's rows as oddities. Each row is an id, and optionally the value at fault."""
        for id, *value in self._db.execute(sql, *parameters):
            self.count(kind, f"{label} {id}" + "".join(f": {cell!r}" for cell in value))

    def unit_of(self, product_id: Any, items: int = 1) -> str:
        """Give the unit to price a product's items in, noting a missing product or an unknown unit."""
        id = key(product_id)
        product = self._db.products.get(id)
        if product is None:
            self.count("item(s) without their product, taken as quantity times price", f"product {product_id}", items)
        elif product.unit not in UNITS and (product.unit or not self._db.origin):  # a sheet names no units
            example = f"{product.sku or product.name}: {product.unit!r}"
            self.count("item(s) in an unknown unit, taken as quantity times price", example, items)
        if id in self._db.repeated_products:
            self.count("item(s) whose id several products have, taken as the last one", f"product {product_id}", items)
        return product.unit if product else "pcs"

    def text(self) -> str | None:
        """Give the whole note."""
        return " ".join([*self._sentences, *self.oddities()]) or None
