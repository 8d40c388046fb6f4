"""Reading CSV and Excel files: Shopify's orders export, or a flat sheet with a row for each line sold."""

from contextlib import closing
from pathlib import Path

from toolhost import ConfigError
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import SHIPPED_MAPPINGS
from toolhost_shop_analytics.importing.sheets import flat, mapping, mapping_files, shopify
from toolhost_shop_analytics.importing.sheets.rows import Rows
from toolhost_shop_analytics.importing.sheets.survey import Survey
from toolhost_shop_analytics.importing.sheets.tables import open_table


def read(paths: list[Path], draft: Draft) -> None:
    """Put the orders of some files in a draft."""
    survey = _recognise(paths[0], draft)
    layout = mapping.layout(draft.recipe, survey, draft) if survey else shopify.LAYOUT
    if layout is None:
        return
    with closing(Rows(layout, draft)) as rows:
        for path in paths:
            with open_table(path, draft.recipe, layout.columns.values()) as table:
                table.require([*layout.required, *draft.rules.columns])
                rows.add(table)
        rows.settle_zone(are_local=survey is None)
        reader = flat.FlatSheet(draft, rows, survey) if survey else shopify.Export(draft, rows.files)
        with draft.progress("Orders read") as progress:
            for group in rows.by_order():
                reader.add(group)
                progress.advance()
        reader.finish()


def _recognise(path: Path, draft: Draft) -> Survey | None:
    """Complete the draft's recipe from a mapping file, or else with a suggestion. None for Shopify's export."""
    recipe = draft.recipe
    is_open = not (recipe.mapping or recipe.preset or "date" in recipe.columns)
    files = {name: mapping_files.load(name) for name in (SHIPPED_MAPPINGS if is_open else [recipe.mapping]) if name}
    wanted = [name for file in files.values() for names in file.columns.values() for name in names]
    wanted += [*recipe.columns.values(), *(shopify.LAYOUT.required if is_open or recipe.preset else ())]
    with open_table(path, recipe, wanted) as table:
        table.require([*recipe.columns.values(), *recipe.ignore, *recipe.per_order, *recipe.per_line])
        if recipe.preset or (is_open and sum(not table.has(name) for name in shopify.LAYOUT.required) <= 1):
            if unused := recipe.first_given("columns", "ignore", "per_order", "per_line", "refunds"):
                raise ConfigError(f"{unused} is not for Shopify's export; to read it as a flat sheet, map its date too")
            return None
        name = recipe.mapping or next((name for name, file in files.items() if file.fits(table)), None)
        if name:
            draft.follow(files[name].apply(recipe, table))
            table.require(draft.recipe.columns.values())
        if name in SHIPPED_MAPPINGS:
            draft.origin.remarks.append(f"Read as {name}, a mapping made from column names and not a live account.")
        survey = Survey(table, draft.recipe)
    if not survey.lines:
        raise ConfigError(f"{table.name} has no orders under its header; {table.listing()}")
    if is_open and not name:
        draft.suggest(f"{table.name} is no export that is known; {table.listing()}.", mapping.suggestion(survey, draft))
    return survey
