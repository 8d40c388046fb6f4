"""Reading CSV and Excel files: Shopify's orders export, or a flat sheet with a row for each line sold."""

import sqlite3
from collections.abc import Generator, Iterable
from contextlib import closing
from dataclasses import replace
from itertools import chain
from pathlib import Path

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import SHIPPED_MAPPINGS, Recipe
from toolhost_shop_analytics.importing.sheets import flat, mapping, mapping_files, shopify
from toolhost_shop_analytics.importing.sheets.rows import Layout, Rows
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.sheets.tables import Table, open_table
from toolhost_shop_analytics.importing.spill import Kept, batches, scratch_database


def read(paths: list[Path], draft: Draft) -> None:
    """Put the orders of some files in a draft. The first file shows how all are laid out."""
    recipe = draft.recipe
    is_open = not (recipe.mapping or recipe.preset or "date" in recipe.columns)
    files = {name: mapping_files.load(name) for name in (SHIPPED_MAPPINGS if is_open else [recipe.mapping]) if name}
    wanted = [name for file in files.values() for names in file.columns.values() for name in names]
    wanted += [*recipe.columns.values(), *(shopify.LAYOUT.required if is_open or recipe.preset else ())]
    with closing(_opened(paths, recipe, wanted)) as opened, closing(scratch_database()) as scratch:
        first = next(opened)
        first.require([*recipe.columns.values(), *recipe.ignore, *recipe.per_order, *recipe.per_line])
        if _is_shopify(recipe, first, is_open):
            return _read_rows(chain([first], opened), shopify.LAYOUT, None, draft)
        tables = [_kept(table, scratch, draft) for table in chain([first], opened)]
        survey = _survey(tables, files, draft, is_open)
        if layout := mapping.layout(draft.recipe, survey, draft):
            _read_rows(tables, layout, survey, draft)


def _opened(paths: list[Path], recipe: Recipe, wanted: list[str]) -> Generator[Table, None, None]:
    for path in paths:
        with open_table(path, recipe, wanted) as table:
            yield table


def _kept(table: Table, scratch: sqlite3.Connection, draft: Draft) -> Table:
    parts = draft.counted(f"Rows found in {table.name}", batches(table.rows), len)
    return replace(table, rows=Kept(parts, scratch))


def _read_rows(tables: Iterable[Table], layout: Layout, survey: Survey | None, draft: Draft) -> None:
    with closing(Rows(layout, draft)) as rows:
        for table in tables:
            rows.add(table)
        rows.settle_zone(are_local=survey is None)
        reader = flat.FlatSheet(draft, rows, survey) if survey else shopify.Export(draft, rows.files)
        for group in draft.counted("Rows read", rows.by_order(), len):
            reader.add(group)
        reader.finish()


def _is_shopify(recipe: Recipe, table: Table, is_open: bool) -> bool:
    if not (recipe.preset or (is_open and sum(not table.has(name) for name in shopify.LAYOUT.required) <= 1)):
        return False
    if unused := recipe.first_given("columns", "ignore", "per_order", "per_line", "refunds"):
        raise ConfigError(f"{unused} is not for Shopify's export; to read it as a flat sheet, map its date too")
    return True


def _survey(tables: list[Table], files: dict[str, mapping_files.MappingFile], draft: Draft, is_open: bool) -> Survey:
    """Look at a flat sheet, and complete the draft's recipe from a mapping file, or else with a suggestion."""
    table = tables[0]
    name = draft.recipe.mapping or next((name for name, file in files.items() if file.fits(table)), None)
    if name:
        draft.follow(files[name].apply(draft.recipe, table))
        table.require(draft.recipe.columns.values())
    if name in SHIPPED_MAPPINGS:
        draft.origin.remarks.append(f"Read as {name}, a mapping made from column names and not a live account.")
    survey = Survey(tables, draft.recipe)
    if not survey.lines:
        raise ConfigError(f"{table.name} has no orders under its header; {table.listing()}")
    if is_open and not name:
        draft.suggest(f"{table.name} is no export that is known; {table.listing()}.", mapping.suggestion(survey, draft))
    return survey
