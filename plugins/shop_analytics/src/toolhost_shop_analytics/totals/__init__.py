"""Adding up a stretch of time. `live` does all the adding; `stored` keeps what it gave for a copy's slots."""

from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Span
from toolhost_shop_analytics.totals import live, stored
from toolhost_shop_analytics.totals.figures import SLOT, Summary


def summarise(
    db: ShopDB,
    notes: Notes,
    span: Span,
    *,
    by_slot: bool = False,
    categories: live.Categories = None,
    charges: bool = False,
) -> Summary:
    """Add up the sales and refunds of a span. Of a copy, only the ragged ends are added up afresh.

    `charges` asks for what was charged too, which the first format of a copy did not store.
    """
    whole = Span(-(-span.start // SLOT) * SLOT, span.end // SLOT * SLOT)
    if whole.start < whole.end and stored.is_usable(db) and not (charges and db.is_first_format):
        summary = stored.read(db, whole, by_slot=by_slot, categories=bool(categories))
        rest = [Span(span.start, whole.start), Span(whole.end, span.end)]
    else:
        summary, rest = Summary(), [span]
    for part in rest:
        if part.start < part.end:
            live.add_to(summary, db, notes, part, by_slot=by_slot, categories=categories)
    return summary
