"""How an order's status counts, and what the words that sources use for a row mean."""

import re
import unicodedata
from collections.abc import Iterable, Mapping
from functools import lru_cache
from typing import Any, Literal

from toolhost_shop_analytics.values import fold

Standing = Literal["refunded", "void", "closed", "shipped", "open"]
# A "refund" is a row of money given back. A "returned" row is the sale itself, which was later refunded in full.
Meaning = Literal["skip", "void", "unknown", "new", "unpaid", "refund", "returned", "sale"]

REFUNDED = ("refunded", "returned", "возврат", "возвращён", "возвращено")
VOID = (
    *("cancelled", "voided", "void", "failed", "expired", "trash", "declined", "rejected"),
    *("отменён", "отменена", "отменено", "отмена", "аннулирован"),
)
CLOSED = ("delivered", "completed", "cancelled", "refunded", "fulfilled", "доставлен", "выполнен", "завершён")
SHIPPED = (
    *("shipped", "sent", "dispatched", "in transit", "delivered"),
    *("отправлен", "отгружен", "в пути", "доставляется"),
)

# An import gives orders these statuses, so they count the same whatever the settings say.
GIFT_CARD, RETURNED, KEPT, SETTLED = "gift card", "refunded in full", "cancelled after payment", "sold and settled"
_OWN: dict[str, Standing] = {GIFT_CARD: "void", RETURNED: "refunded", KEPT: "closed", SETTLED: "closed"}

# The rest are spelt as `plain` gives them.
_PAID = ("paid", "partially refunded", "оплачен", "оплачено")
_SALE_ROWS = (
    *("sale", "sales", "order", "invoice", "income", "verkauf", "einnahme", "vente", "venta"),
    *("продажа", "продажи", "выручка", "реализация", "приход", "доход"),
)
_IN_PROGRESS = (
    *("sold", "complete", "processing", "packing", "packed", "unshipped", "unfulfilled"),
    *("в обработке", "собран", "ожидает сборки", "ожидает отгрузки"),
)
_UNPAID = (
    *("pending", "pending payment", "awaiting payment", "unpaid", "on hold", "authorized", "partially paid"),
    *("not paid", "не оплачен", "не оплачено", "ожидает оплаты"),
)
_REFUND_ROWS = ("refund", "return", "credit note", "credit memo", "возврат выручки", "возврат прихода")
_MEANINGS: dict[str, Meaning] = {
    **dict.fromkeys((*_PAID, *_SALE_ROWS, *_IN_PROGRESS), "sale"),
    **dict.fromkeys(_UNPAID, "unpaid"),
    **dict.fromkeys(_REFUND_ROWS, "refund"),
    **dict.fromkeys(("new", "open", "created", "confirmed", "новый", "подтвержден"), "new"),
}
_SOUNDS_RETURNED = re.compile(
    r"(?<!not )(?<!no )(?<!без )(return|refund|возвр)|chargeback|credit note|не ?выкуп"
    r"|retour|erstatt|rückzahl|gutschrift|rembours|nota d[ei] cr|\bavoir\b|devolu|devuel|reembols"
)
_SOUNDS_FEE = re.compile(
    r"\bfees?\b|commission|logistic|payout|withdrawal|\bexpenses?\b|\bprovision\b|gebühr|\bausgaben?\b|abbuchung|comisi"
    r"|комисси|логисти|эквайринг|вознагражд|\bрасход\b"
)
_CANCELLED = r"cancel|reject|void|отмен|отказ|аннул|storn|\bann?ul"
_SOUNDS_UNDONE = re.compile(f"{_CANCELLED}|{_SOUNDS_RETURNED.pattern}")
_SOUNDS_UNSOLD = re.compile(f"{_CANCELLED}|lost|damag|fail|pending|утер")


class Statuses:
    """The lists of statuses in the settings. A status that is in several has the standing of the first."""

    def __init__(self, lists: Mapping[Standing, Iterable[str]]) -> None:
        self._standings = dict(_OWN)
        for standing, names in lists.items():
            for name in names:
                self._standings.setdefault(plain(name), standing)

    def standing(self, status: Any) -> Standing:
        """Say how a status counts."""
        return self._standings.get(plain(status), "open")

    def meaning(self, status: Any) -> Meaning:
        """Say what a status, or the name of a kind of row, tells of the row's money."""
        standing = self.standing(status)
        if standing == "open":
            return _MEANINGS.get(plain(status), "unknown")
        if standing == "refunded":
            return "returned"
        return "void" if standing == "void" else "sale"

    def is_open_to_doubt(self, status: Any) -> bool:
        """Say whether an order that has a time of payment may yet be no sale, by its status."""
        return bool(plain(status)) and self.meaning(status) in ("unknown", "refund")

    def rules_out_sale(self, status: Any) -> bool:
        """Say whether a status is in no list, and yet its words say that the order was cancelled or went back."""
        return self.is_open_to_doubt(status) and bool(_SOUNDS_UNDONE.search(plain(status)))

    def implies_payment(self, status: Any) -> bool:
        """Say whether an order with this status should have a time of payment."""
        return plain(status) in _PAID or self.standing(status) in ("closed", "shipped")


def names_a_sale(text: Any) -> bool:
    """Say whether a word names a kind of row, as "Sale" does, and not the state of an order."""
    return plain(text) in _SALE_ROWS


def sounds_like(status: Any) -> Meaning:
    """Guess at an unknown status by its words. That is only ever offered to the owner, and never acted on."""
    if sounds_like_a_fee(plain(status)):
        return "skip"
    if _SOUNDS_RETURNED.search(plain(status)):
        return "returned"
    return "skip" if _SOUNDS_UNSOLD.search(plain(status)) else "sale"


def sounds_like_a_fee(text: str) -> bool:
    """Say whether some words suggest that a row is a marketplace's charge."""
    return bool(_SOUNDS_FEE.search(text.casefold()))


def shown(status: Any) -> str:
    """Give a status as answers show it."""
    return fold(status)[:40] or "(no status)"


@lru_cache(maxsize=1024, typed=True)
def plain(status: Any) -> str:
    """Drop case, WooCommerce's prefix, a last full stop, the dots of ё, and the choice of a space, - or _."""
    text = unicodedata.normalize("NFKC", fold(status)).removeprefix("wc-").removesuffix(".")
    return " ".join(re.sub("[_-]", " ", fold(text).replace("ё", "е")).split())
