"""Revenue, profit, refunds and categories, beside the period before."""

from decimal import Decimal

from toolhost_shop_analytics import domain
from toolhost_shop_analytics.answers import Accounts, Category, Previous, Refunds, Sales
from toolhost_shop_analytics.database import ShopDB
from toolhost_shop_analytics.database.shop import NO_CATEGORY
from toolhost_shop_analytics.notes import Notes
from toolhost_shop_analytics.periods import Window
from toolhost_shop_analytics.reports.caveats import note_previous_caveats
from toolhost_shop_analytics.reports.coverage import Extent, day_of, note_coverage, note_gaps, range_of
from toolhost_shop_analytics.totals import summarise
from toolhost_shop_analytics.totals.figures import Summary, Totals
from toolhost_shop_analytics.totals.selection import orders_since


def sales(db: ShopDB, window: Window) -> Sales:
    """Answer `get_sales`."""
    db.require("orders", "order_items", "products")
    notes = Notes(db)
    with orders_since(db, window.previous.start):
        extent = note_coverage(db, notes, window)
        summary = summarise(db, notes, window.span, categories="best and worst", charges=True)
        previous = _previous(db, notes, window, extent, summary.whole)
    totals, has_payments = summary.whole, db.has("payments")
    _explain(db, notes, totals, has_payments)
    best, worst = _categories(db, summary) or (None, None)
    return Sales(
        **range_of(db, window),
        currency=db.currency,
        revenue=domain.money(totals.revenue),
        profit=domain.money_or_none(totals.profit),
        orders=db.order_count(totals.orders),
        avg_check=domain.money_or_none(_avg_check(db, totals)),
        refunds=Refunds(
            count=totals.refunds,
            amount=domain.money(totals.refunded),
            rate_pct=domain.refund_rate(totals.refunded, totals.revenue),
        ),
        tax=domain.money(totals.tax) if totals.taxed else None,
        accounts=None if db.lacks("prices") and not totals.charged_goods else _accounts(db, totals),
        previous=previous,
        best=best,
        worst=worst,
        skipped_items=totals.skipped_items,
        orders_without_payment=totals.orders - totals.orders_with_payment if has_payments else None,
        orders_with_several_payments=totals.orders_with_several_payments if has_payments else None,
        note=notes.text(),
    )


def _avg_check(db: ShopDB, totals: Totals) -> Decimal | None:
    return None if db.lacks("order numbers") else totals.avg_check


def _accounts(db: ShopDB, totals: Totals) -> Accounts:
    from_lines = domain.order_total(totals.charged_goods, totals.charged_discount, totals.charged_delivery)
    beyond_lines = totals.revenue + totals.refunded - from_lines
    # If the totals hold nothing beyond their lines, the tax is within the prices, and comes out of gross.
    is_tax_in_prices = abs(beyond_lines) <= Decimal("0.01") * totals.orders < totals.charged_tax
    other = domain.money(beyond_lines if is_tax_in_prices else beyond_lines - totals.charged_tax)
    discounts, shipping = domain.money(totals.charged_discount), domain.money(totals.charged_delivery)
    tax, refunds, net = domain.money(totals.charged_tax), domain.money(totals.refunded), domain.money(totals.revenue)
    return Accounts(
        gross=round(net + refunds - other - tax - shipping + discounts, 2) or 0.0,  # so that rounded lines add up
        discounts=None if db.lacks("discounts") and not discounts else discounts,
        shipping=None if db.lacks("delivery charges") and not shipping else shipping,
        tax_charged=tax if tax or totals.taxed else None,
        other=other,
        refunds=refunds,
        net=net,
    )


def _previous(db: ShopDB, notes: Notes, window: Window, extent: Extent | None, now: Totals) -> Previous:
    start, end = window.previous
    own_notes = Notes(db)
    has_data = extent is not None and extent.first < end
    before = summarise(db, own_notes, window.previous).whole if has_data else Totals()
    if extent and start < end and day_of(db, extent.first) > day_of(db, start):
        notes.say(f"The data covers {'only part' if has_data else 'none'} of the previous period.")
    note_gaps(db, notes, window.previous, "the previous period")
    note_previous_caveats(db, notes, window.previous)
    if set(own_notes.oddities()) - set(notes.oddities()):
        notes.say("The previous period has faulty rows; run: toolhost shop check")
    # In a shop with no costs, a 0 for a period with no sales would look like a known profit.
    profit = None if now.profit is None and not before.costed_items else before.profit
    return Previous(
        date_from=db.local(start),
        date_to=db.local(end),
        revenue=domain.money(before.revenue),
        profit=domain.money_or_none(profit),
        orders=db.order_count(before.orders),
        avg_check=domain.money_or_none(_avg_check(db, before)),
        revenue_change_pct=domain.change_pct(now.revenue, before.revenue),
        profit_change_pct=domain.change_pct(now.profit, before.profit),
        orders_change_pct=domain.change_pct(db.order_count(now.orders), before.orders),
        avg_check_change_pct=domain.change_pct(_avg_check(db, now), before.avg_check),
    )


def _explain(db: ShopDB, notes: Notes, totals: Totals, has_payments: bool) -> None:
    if not totals.orders:
        notes.say("No paid orders in this period.")
    elif not db.origin and not totals.costed_items + totals.skipped_items:
        notes.say("No item of these orders could be read, so revenue has no goods in it; run: toolhost shop check")
    if totals.free_orders:
        notes.say(f"{totals.free_orders} of the orders have a total of 0.")
    if totals.taxed and totals.untaxed_refunds:
        notes.say(f"The tax in {totals.untaxed_refunds} partial refund(s) is unknown, and is not taken off.")
    if totals.profit is None:
        notes.say("Profit is unknown: no item has a cost.")
    else:
        notes.say("Profit is before real delivery expenses.")
    if totals.profit is not None and totals.skipped_items:
        notes.say(f"{totals.skipped_items} item(s) have no cost and add nothing to profit.")
    if has_payments and totals.orders and not totals.orders_with_payment:
        notes.say("No payment of these orders has the status succeeded, so no fee is counted.")
    elif not has_payments and not db.origin:
        notes.say("There is no payments table, so payment fees are not counted.")
    elif not has_payments and totals.costed_items:
        notes.say("The source has no payment fees, so they are not counted.")


def _categories(db: ShopDB, summary: Summary) -> list[Category]:
    figures = {name: totals for name, totals in summary.by_category.items() if totals.orders}
    if db.origin and (set(figures) == {NO_CATEGORY} or db.lacks("prices")):
        return []
    names = domain.best_and_worst({name: totals.amount for name, totals in figures.items()})
    return [
        Category(category=name, revenue=domain.money(figures[name].amount), orders=db.order_count(figures[name].orders))
        for name in names
    ]
