"""Reading PostgreSQL, MySQL or SQLite: by WooCommerce's queries, by the owner's, or from tables of the usual names."""

from pathlib import Path

from toolhost import ConfigError
from toolhost_shop_analytics.importing.databases import queries, woocommerce
from toolhost_shop_analytics.importing.databases.connections import connect
from toolhost_shop_analytics.importing.databases.tables import read_tables
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.sources import Server


def read(source: Path | Server, draft: Draft) -> None:
    """Put a database's orders in a draft."""
    recipe = draft.recipe
    if recipe.table_prefix and not recipe.preset:
        raise ConfigError("--table-prefix goes with --preset woocommerce")
    if recipe.preset and not (isinstance(source, Server) and source.kind == "mysql"):
        raise ConfigError("--preset woocommerce reads MySQL or MariaDB; give a mysql:// address")
    own = queries.read_file(Path(recipe.queries)) if recipe.queries else {}
    with connect(source) as database:
        if recipe.preset:
            plan = queries.plan(database, woocommerce.selects(database, recipe.table_prefix, draft), [])
        else:
            plan = queries.plan(database, own, database.tables())
        read_tables(database, plan, draft)
