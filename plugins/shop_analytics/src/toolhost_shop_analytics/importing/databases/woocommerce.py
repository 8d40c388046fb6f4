"""The SELECTs for WooCommerce's order tables (HPOS). They touch no table or column that is about a customer."""

import re
from contextlib import suppress
from datetime import UTC, timedelta, timezone

from toolhost import ConfigError
from toolhost_shop_analytics.importing.databases.connections import Database
from toolhost_shop_analytics.importing.databases.orders import TEST_ORDER
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.zones import set_zone

_NEEDED = ("wc_orders", "wc_order_operational_data", "wc_order_product_lookup", "posts")
_TERMS = ("term_relationships", "term_taxonomy", "terms")
_USES_TABLES = "woocommerce_custom_orders_table_enabled"
_SYNCS_TABLES = "woocommerce_custom_orders_table_data_sync_enabled"
_TURN_ON = "turn on High-performance order storage under WooCommerce > Settings > Advanced > Features, or use --queries"

# A refund is a row of its own with a negative total. It always says wc-completed, so it takes its order's status.
# Cash on delivery is wc-processing with no time of payment, which it gets on completion.
_WITH_ORDER = """{p}wc_orders AS o
    JOIN {p}wc_orders AS sale ON sale.id = IF(o.type = 'shop_order_refund', o.parent_order_id, o.id)
        AND sale.type = 'shop_order' AND sale.status NOT IN ('trash', 'auto-draft', 'draft', 'wc-checkout-draft')
        AND (o.id = sale.id OR o.total_amount < 0)"""
_ORDERS = f"""
SELECT o.id, sale.id AS number, {{status}} AS status, sale.currency, o.date_created_gmt AS created_at,
    CASE WHEN payment.date_paid_gmt IS NULL AND sale.status <> 'wc-completed' THEN NULL
        WHEN o.id = sale.id THEN coalesce(payment.date_paid_gmt, o.date_created_gmt)
        ELSE o.date_created_gmt END AS paid_at,
    own.discount_total_amount AS discount, own.shipping_total_amount AS delivery_cost,
    o.total_amount AS total, o.tax_amount + {{shipping_tax}} AS tax
FROM {_WITH_ORDER}
LEFT JOIN {{p}}wc_order_operational_data AS own ON own.order_id = o.id
LEFT JOIN {{p}}wc_order_operational_data AS payment ON payment.order_id = sale.id"""
_STATUS = f"""IF(EXISTS (SELECT 1 FROM {{p}}wc_orders_meta AS meta
    WHERE meta.order_id = sale.id AND meta.meta_key = '_wcpay_mode' AND meta.meta_value = 'test'),
    '{TEST_ORDER}', sale.status)"""
# A line's amount is before its coupon. A refund's line has no coupon, so it takes the share that its sale's had.
_ITEMS = f"""
SELECT i.order_id, i.product_id, i.product_qty AS quantity, NULL AS unit_price, NULL AS unit_cost,
    i.product_net_revenue + IF(o.id = sale.id OR i.coupon_amount <> 0, i.coupon_amount, coalesce((
        SELECT i.product_net_revenue * sum(sold.coupon_amount) / nullif(sum(sold.product_net_revenue), 0)
        FROM {{p}}wc_order_product_lookup AS sold
        WHERE sold.order_id = sale.id AND sold.product_id = i.product_id {{same_variation}}), 0)) AS amount
FROM {_WITH_ORDER} JOIN {{p}}wc_order_product_lookup AS i ON i.order_id = o.id"""
_OPTIONS = f"""SELECT option_name, option_value FROM {{p}}options
    WHERE option_name IN ('timezone_string', 'gmt_offset', '{_USES_TABLES}', '{_SYNCS_TABLES}')"""
_PRODUCTS = """
SELECT ids.id, {sku} AS sku, coalesce(post.post_title, concat('deleted product ', ids.id)) AS name,
    {category} AS category, 'pcs' AS unit, coalesce(post.post_status IN ('publish', 'private'), 0) AS is_active
FROM (SELECT ID AS id FROM {p}posts WHERE post_type = 'product' AND post_status <> 'auto-draft'
    UNION SELECT product_id FROM {p}wc_order_product_lookup) AS ids
LEFT JOIN {p}posts AS post ON post.ID = ids.id AND post.post_type = 'product'"""
_SKU = "(SELECT sku FROM {p}wc_product_meta_lookup WHERE product_id = ids.id)"
_CATEGORY = """(SELECT min(replace(term.name, '&amp;', '&')) FROM {p}term_relationships AS link
    JOIN {p}term_taxonomy AS kind ON kind.term_taxonomy_id = link.term_taxonomy_id AND kind.taxonomy = 'product_cat'
    JOIN {p}terms AS term ON term.term_id = kind.term_id WHERE link.object_id = ids.id)"""


def selects(database: Database, draft: Draft) -> dict[str, str]:
    """Give the SELECTs for one shop, and tell the draft the zones."""
    all_tables = database.tables()
    p = _prefix(all_tables, draft.recipe.table_prefix)
    tables = {name.removeprefix(p) for name in all_tables if name.startswith(p)}
    if missing := [p + name for name in _NEEDED if name not in tables]:
        raise ConfigError(f"the database has no table {', '.join(missing)}; {_TURN_ON}")
    options = dict(database.rows(_OPTIONS.format(p=p))) if "options" in tables else {}
    if options.get(_USES_TABLES) == "no" and options.get(_SYNCS_TABLES) != "yes":
        raise ConfigError(f"this shop keeps its orders as posts, so {p}wc_orders is out of date; {_TURN_ON}")
    draft.data_zone = UTC
    if not draft.origin.timezone:
        with suppress(KeyError, ValueError, OverflowError):  # WordPress has a zone's name, or else its offset in hours
            name = options.get("timezone_string") or str(timezone(timedelta(hours=float(options["gmt_offset"]))))
            set_zone(draft, name)

    taxes_shipping = "shipping_tax_amount" in database.columns(f"SELECT * FROM {p}wc_order_operational_data")
    sku = _SKU.format(p=p) if "wc_product_meta_lookup" in tables else "NULL"
    category = _CATEGORY.format(p=p) if tables.issuperset(_TERMS) else "NULL"
    shipping_tax = "coalesce(own.shipping_tax_amount, 0)" if taxes_shipping else 0
    status = _STATUS.format(p=p) if "wc_orders_meta" in tables else "sale.status"
    has_variations = "variation_id" in database.columns(f"SELECT * FROM {p}wc_order_product_lookup")
    same_variation = "AND sold.variation_id = i.variation_id" if has_variations else ""
    return {
        "orders": _ORDERS.format(p=p, shipping_tax=shipping_tax, status=status),
        "order_items": _ITEMS.format(p=p, same_variation=same_variation),
        "products": _PRODUCTS.format(p=p, sku=sku, category=category),
    }


def _prefix(tables: list[str], given: str | None) -> str:
    found = [match[1] for name in tables if (match := re.fullmatch(r"(\w*)wc_orders", name))]
    if not found:
        raise ConfigError(f"the database has no table such as wp_wc_orders; check its name, or {_TURN_ON}")
    if given is not None and given in found:
        return given
    if given or len(found) > 1:
        raise ConfigError(f"choose a shop with --table-prefix; the database has {', '.join(found)}")
    return found[0]
