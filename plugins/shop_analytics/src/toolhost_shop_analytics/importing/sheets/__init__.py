"""Reading CSV and Excel files: Shopify's orders export, or a flat sheet with a row for each line sold."""

from pathlib import Path

from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import FOR_FLAT_SHEETS, SHIPPED_MAPPINGS
from toolhost_shop_analytics.importing.sheets import flat, mapping, mapping_files, shopify
from toolhost_shop_analytics.importing.sheets.sheet import Sheet
from toolhost_shop_analytics.importing.sheets.tables import open_table


def read(paths: list[Path], draft: Draft) -> None:
    """Put the orders of some files in a draft. The first file shows how all are laid out."""
    recipe, sheet = draft.recipe, Sheet(draft)
    recipe.refuse("a CSV or Excel file", "queries", "table-prefix", "preset woocommerce")
    is_shopify, is_open = bool(recipe.preset), not (recipe.mapping or recipe.preset or "date" in recipe.columns)
    files = {name: mapping_files.load(name) for name in (SHIPPED_MAPPINGS if is_open else [recipe.mapping]) if name}
    wanted = [name for file in files.values() for names in file.columns.values() for name in names]
    wanted += [*recipe.columns.values(), *(shopify.REQUIRED if is_open or is_shopify else ())]
    for path in paths:
        with open_table(path, recipe, wanted) as table:
            if is_open and not sheet.tables:
                is_shopify = sum(not table.has(name) for name in shopify.REQUIRED) <= 1
            sheet.add(table, [*shopify.COLUMNS.values(), *draft.rules.columns] if is_shopify else table.header)
    if is_shopify:
        recipe.refuse("Shopify's export; to read it as a flat sheet, map its date, with no --preset", *FOR_FLAT_SHEETS)
        return shopify.read(sheet, draft)
    first = sheet.tables[0]
    first.require([*recipe.ignore, *recipe.per_order, *recipe.per_line])
    name = recipe.mapping or next((name for name, file in files.items() if file.fits(first)), None)
    if name:
        draft.follow(files[name].apply(recipe, first))
    if name in SHIPPED_MAPPINGS:
        draft.origin.remarks.append(f"Read as {name}, a mapping made from column names and not a live account.")
    if survey := mapping.map_fields(sheet, draft, is_unknown=is_open and not name):
        flat.FlatSheet(sheet, survey, draft).read()
