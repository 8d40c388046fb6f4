"""Making an SQLite copy of a shop.

`sheets` or `databases` puts a source's rows on a `Stage`, takes them back order by order, and adds them to a `Draft`.
What the source leaves open is a question, which stops the import. Each answer is priced by reading again with it.
"""

import shlex
import sqlite3
from collections.abc import Iterator
from contextlib import closing, suppress
from pathlib import Path

from toolhost import ConfigError, ToolError, safe_text
from toolhost_shop_analytics.database import files
from toolhost_shop_analytics.database.copy import format_of, read_origin
from toolhost_shop_analytics.importing import databases, output, sheets
from toolhost_shop_analytics.importing.draft import Draft
from toolhost_shop_analytics.importing.recipe import Options, Recipe
from toolhost_shop_analytics.importing.sources import lasting_name, locate, starts_with
from toolhost_shop_analytics.settings import ADDRESS, ShopSettings, is_address

__all__ = ["Recipe", "make_copy", "refresh"]
_MAX_ASKED = 3  # each choice reads the source again


def make_copy(recipe: Recipe, out: Path, settings: ShopSettings) -> dict[str, list[str]]:
    """Import, and give the report to print, by section. `out` changes only if all goes well."""
    output.check_target(out, recipe.sources)
    try:
        with closing(Draft(recipe, settings)) as draft:
            _read(draft)
            if draft.suggestion or draft.open_questions():
                raise ConfigError("\n".join(map(safe_text, _refusal(draft, recipe.plus(draft.suggestion), out))))
            report = output.summary(draft.finish(), out, draft.unread())
            output.save(draft.connection, out)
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
        raise ConfigError(f"to connect to {recipe.sources[0]}, name the copy: toolhost shop refresh {copy}")
    command, fields = _command(recipe, copy), recipe.columns
    if version == 1 and "amount" in fields and "price" not in fields and any("discount" in each for each in fields):
        gross = _as_typed([("map", f"gross={fields['amount']}")])
        raise ConfigError(
            "this copy took its discounts off its amounts, and an amount now counts as after its discount. "
            f"If they are before it, add {gross} to this command; if after, run it as it is:\n  {command}"
        )
    try:
        return make_copy(recipe, copy, settings)
    except ConfigError as error:
        raise ConfigError(f"{error}\nThe copy is as it was. Add any options to its command:\n  {command}") from None


def _read(draft: Draft) -> None:
    sources = list(map(locate, draft.recipe.sources))
    paths = [source for source in sources if isinstance(source, Path) and not starts_with(source, b"SQLite format")]
    if paths == sources:
        sheets.read(paths, draft)
    elif len(sources) == 1:
        databases.read(sources[0], draft)
    else:
        raise ConfigError("only CSV and Excel files can be imported together; give a database alone")


def _refusal(draft: Draft, recipe: Recipe, out: Path) -> Iterator[str]:
    questions = draft.open_questions()
    yield f"nothing was written: {draft.obstacle}."
    yield from draft.unread()
    for doubt, choices in list(questions.items())[:_MAX_ASKED]:
        yield f"{doubt} Add one of these:" if choices else doubt
        prices = {meaning: _price(recipe.plus(options), draft.settings) for meaning, options in choices.items()}
        for meaning in [meaning for meaning in choices if prices[meaning]] or choices:
            yield f"  {meaning}{prices[meaning]}:"
            yield f"    {_as_typed(choices[meaning])}"
    if len(questions) > 1:
        yield f"There are {len(questions)} questions, and each revenue answers only its own."
    if draft.suggestion:
        step = "Add your answers to this" if questions else f"For a revenue of {draft.revenue:.2f}, run this"
        if not questions and draft.is_mostly_unreadable:
            step = "Most rows can't be read with them, so mend those rows, and then run this"
        yield f"These columns fit by their names and values; check them. {step}, with any --timezone and --currency:"
        yield f"  {_command(recipe, out)}"


def _price(recipe: Recipe, settings: ShopSettings) -> str:
    """Word the revenue that a recipe gives, unless some rows are still in doubt; nothing if it imports nothing."""
    with suppress(ConfigError), closing(Draft(recipe, settings)) as trial:
        _read(trial)
        if trial.rules.questions():
            return ", and then say which rows count"
        return f", for a revenue of {trial.revenue:.2f}" if trial.orders else ""
    return ""


def _command(recipe: Recipe, out: Path) -> str:
    sources = " ".join(_quoted(lasting_name(source)) for source in recipe.sources)
    return f"toolhost shop import {sources} {_as_typed([('out', str(out)), *recipe.options()])}"


def _as_typed(options: Options) -> str:
    return " ".join(f"--{name} {_quoted(value)}" for name, value in options)


def _quoted(text: str) -> str:
    """Spell text for a shell. A character that is not safe to print goes as an escape, which bash and zsh read."""
    escaped = safe_text(text.replace("\\", "\\\\").replace("'", "\\'"))
    return shlex.quote(text) if safe_text(text) == text else f"$'{escaped}'"
