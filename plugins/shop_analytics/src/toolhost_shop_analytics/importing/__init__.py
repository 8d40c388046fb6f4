"""Making an SQLite copy of a shop. `sheets` and `databases` read a source's orders into a `Draft`."""

import sqlite3
from collections.abc import Iterator
from contextlib import closing, contextmanager
from decimal import Decimal
from pathlib import Path

from toolhost import ConfigError, ToolError, safe_text
from toolhost_shop_analytics.database import files
from toolhost_shop_analytics.database.copy import format_of, read_origin
from toolhost_shop_analytics.importing import databases, questions, sheets
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import Options, Recipe
from toolhost_shop_analytics.importing.saving import check_target, save
from toolhost_shop_analytics.importing.sources import is_sheet, lasting_name, locate
from toolhost_shop_analytics.importing.spill import scratch_database
from toolhost_shop_analytics.importing.summary import summary
from toolhost_shop_analytics.settings import ADDRESS, ShopSettings, is_address

__all__ = ["Recipe", "make_copy", "refresh"]


def make_copy(recipe: Recipe, out: Path, settings: ShopSettings) -> dict[str, list[str]]:
    """Import, and give the report to print, by section. `out` changes only if all goes well."""
    check_target(out, list(map(locate, recipe.sources)))
    try:
        with _read(recipe, settings) as (draft, connection):
            if draft.suggestion or draft.open_questions():
                raise ConfigError(_refusal(draft, recipe, out, settings))
            report = summary(draft.finish(), out, draft.unread())
            save(connection, out)
    except sqlite3.Error as error:
        raise ToolError(f"can't build the copy: {error}; it needs room beside {out}, and in TMPDIR") from None
    return report


def refresh(copy: Path, settings: ShopSettings, *, was_named: bool) -> dict[str, list[str]]:
    """Import a copy again. One that only a stray toolhost.toml names may be a stranger's, so it reaches no server."""
    if copy == ADDRESS or is_address(str(copy)):
        raise ConfigError("refresh takes a copy, not a server's address; make one with: toolhost shop import")
    if not copy.is_file():
        raise ConfigError(f"there is no file {copy}; make it with: toolhost shop import")
    with files.read_only(copy) as connection:
        origin, version = read_origin(connection), format_of(connection)
    if origin is None:
        raise ConfigError(f"{copy} was not made by toolhost shop import, so it has no source to refresh from")
    recipe = Recipe.from_stored(origin.recipe)
    if not was_named and any(source.startswith("env:") or is_address(source) for source in recipe.sources):
        raise ConfigError(
            f"{copy.name} comes from {recipe.sources[0]}; to connect, name the copy: toolhost shop refresh {copy}"
        )
    command, fields = _command(recipe, copy), set(recipe.columns)
    if version == 1 and "amount" in fields and "price" not in fields and any("discount" in each for each in fields):
        gross = questions.as_typed([("map", f"gross={recipe.columns['amount']}")])
        raise ConfigError(
            "this copy took its discounts off its amounts, and an amount now counts as after its discount. "
            f"If they are before it, add {gross} to this command; if after, run it as it is:\n  {command}"
        )
    try:
        return make_copy(recipe, copy, settings)
    except ConfigError as error:
        raise ConfigError(f"{error}\nThe copy is as it was. Add any options to its command:\n  {command}") from None


@contextmanager
def _read(recipe: Recipe, settings: ShopSettings, is_trial: bool = False) -> Iterator[tuple[Draft, sqlite3.Connection]]:
    sources = [locate(source) for source in recipe.sources]
    paths = [source for source in sources if isinstance(source, Path) and is_sheet(source)]
    if len(paths) < len(sources) > 1:
        raise ConfigError("only CSV and Excel files can be imported together; give a database alone")
    recipe.check_fits(is_sheet=bool(paths))
    with closing(scratch_database()) as connection:
        draft = Draft(connection, recipe, settings, is_trial)
        if paths:
            sheets.read(paths, draft)
        else:
            databases.read(sources[0], draft)
        yield draft, connection


def _refusal(draft: Draft, recipe: Recipe, out: Path, settings: ShopSettings) -> str:
    def revenue_with(options: Options) -> Decimal | None:
        try:
            with _read(recipe.plus(options), settings, is_trial=True) as (trial, _):
                return None if trial.is_empty else trial.revenue
        except ConfigError:
            return None

    reason, suggested = draft.suggestion or ("the source can be read in more than one way.", [])
    recipe = recipe.plus(suggested)
    asked = questions.word(draft.open_questions(), revenue_with)
    lines = [f"nothing was written: {safe_text(reason)}", *map(safe_text, draft.unread()), *asked]
    if draft.suggestion and asked:
        lines += ["The rest fits by its names and values. Add your answers to this:", f"  {_command(recipe, out)}"]
    elif draft.suggestion:
        fit = f"These columns fit by their names and values, for a revenue of {draft.revenue:.2f}."
        lines += [f"{fit} Check them, and run this, with any --timezone and --currency:", f"  {_command(recipe, out)}"]
    return "\n".join(lines)


def _command(recipe: Recipe, out: Path) -> str:
    sources = " ".join(questions.quoted(lasting_name(source)) for source in recipe.sources)
    return f"toolhost shop import {sources} {questions.as_typed([('out', str(out)), *recipe.options()])}"
