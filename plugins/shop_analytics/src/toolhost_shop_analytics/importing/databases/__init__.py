"""Reading PostgreSQL, MySQL or SQLite: by WooCommerce's SELECTs, by the owner's, or from tables of the usual names."""

import re
from pathlib import Path

from toolhost import ConfigError, read_text
from toolhost_shop_analytics.database import COLUMNS
from toolhost_shop_analytics.database.views import statements
from toolhost_shop_analytics.importing.databases import orders, woocommerce
from toolhost_shop_analytics.importing.databases.connections import Database, Query, connect
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import FOR_FLAT_SHEETS
from toolhost_shop_analytics.importing.sources import Server

# These are taken only from a SELECT. In an owner's table, a column of such a name may mean anything.
_OPTIONAL_COLUMNS = {"orders": ("number", "total", "tax", "refunded", "currency"), "order_items": ("amount",)}
_COMMENTS = r"(?:\s|--[^\n]*+|/\*.*?\*/)*+"
_VIEW = re.compile(rf"{_COMMENTS}CREATE\s+(?:TEMP\w*\s+)?VIEW\s+(\w+)\s+AS\b(.+?);?\s*", re.IGNORECASE | re.DOTALL)


def read(source: Path | Server, draft: Draft) -> None:
    """Put a database's orders in a draft. Only columns that a copy has are ever fetched."""
    recipe = draft.recipe
    recipe.refuse("a database", *FOR_FLAT_SHEETS, "date-order", "decimal", "encoding", "sheet", "preset shopify")
    if recipe.preset:
        recipe.refuse("--preset woocommerce", "queries")
    else:
        recipe.refuse("a database, unless with --preset woocommerce", "table-prefix")
    if recipe.preset and not (isinstance(source, Server) and source.kind == "mysql"):
        raise ConfigError("--preset woocommerce reads MySQL or MariaDB; give a mysql:// address")
    if any(column.casefold() != "status" for column in draft.rules.columns):
        raise ConfigError("of a database, rules can name only status, as in --skip status=draft; or use --queries")
    own = _selects_in(Path(recipe.queries)) if recipe.queries else {}
    with connect(source) as database:
        selects = woocommerce.selects(database, draft) if recipe.preset else own
        tables = {} if recipe.preset else {name.lower(): name for name in database.tables()}
        queries = {}
        for table, columns in COLUMNS.items():
            if table in selects:
                queries[table] = _query(database, table, selects[table], _OPTIONAL_COLUMNS.get(table, ()))
            elif table in tables:
                queries[table] = _query(database, table, f"SELECT * FROM {database.quoted(tables[table])}", ())
            elif table not in ("payments", "product_stats"):
                fix = "give its SELECT in --queries FILE, or use --preset woocommerce"
                raise ConfigError(f"the database has no table {table}({', '.join(columns)}); {fix}")
        orders.read(queries, draft)


def _selects_in(path: Path) -> dict[str, str]:
    """Take the SELECTs out of a views file. The views themselves are never created."""
    selects = {}
    for line, statement in statements(read_text(path)):
        if (view := _VIEW.fullmatch(statement)) and view[1].lower() in COLUMNS:
            selects[view[1].lower()] = view[2]
        elif not re.fullmatch(f"{_COMMENTS};?", statement, re.DOTALL):
            form = f"CREATE TEMP VIEW NAME AS SELECT ..., where NAME is one of {', '.join(COLUMNS)}"
            raise ConfigError(f"{path.name}, in the statement at line {line}: write {form}")
    return selects


def _query(database: Database, table: str, select: str, optional: tuple[str, ...]) -> Query:
    try:
        found = database.columns(select)
    except database.error as error:
        raise ConfigError(f"the SELECT for {table} fails: {error}") from None
    if missing := [column for column in COLUMNS[table] if column not in found]:
        raise ConfigError(f"{table} has no column {', '.join(missing)}; give it in --queries FILE, if only as NULL")
    columns = [column for column in (*COLUMNS[table], *optional) if column in found]
    return columns, database.rows(f"SELECT {', '.join(found[name] for name in columns)} FROM ({select}\n) AS source")
