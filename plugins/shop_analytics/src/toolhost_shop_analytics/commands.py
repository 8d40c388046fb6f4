"""`toolhost shop`. Each command loads what it needs when it runs, since `toolhost --help` imports this."""

import os
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import click

from toolhost import CommandContext, ConfigError, Now, safe_text
from toolhost_shop_analytics import demo
from toolhost_shop_analytics.database import open_shop
from toolhost_shop_analytics.settings import ShopSettings, read_settings
from toolhost_shop_analytics.tools import get_open_orders, get_recent_orders, get_sales

_PLUGIN = "shop_analytics"
_ROWS = "COLUMN=VALUE"


@click.group()
def shop() -> None:
    """Import a shop's orders, check its data, or make a demo shop."""


@shop.command("import")
@click.argument("sources", nargs=-1, required=True, metavar="SOURCE...")
@click.option("--out", type=click.Path(dir_okay=False, path_type=Path), required=True, help="The copy to make.")
@click.option("--preset", type=click.Choice(["shopify", "woocommerce"]), help="The kind of source.")
@click.option("--map", "columns", multiple=True, metavar="FIELD=COLUMN", help="Where a flat sheet has a field.")
@click.option("--mapping", metavar="FILE", help="A TOML file of such options, or the name of a shipped one.")
@click.option("--only", multiple=True, metavar=_ROWS, help="Keep only these rows.")
@click.option("--skip", multiple=True, metavar=_ROWS, help="Leave these rows out.")
@click.option("--sales", multiple=True, metavar=_ROWS, help="These rows are sales.")
@click.option("--refunds", multiple=True, metavar=_ROWS, help="These rows are money given back, whatever their sign.")
@click.option("--returned", multiple=True, metavar=_ROWS, help="These rows are sales that were refunded in full.")
@click.option("--ignore", multiple=True, metavar="COLUMN", help="Don't read this column.")
@click.option("--per-order", multiple=True, metavar="COLUMN", help="This figure is the order's, and counts once.")
@click.option("--per-line", multiple=True, metavar="COLUMN", help="This figure is each line's own.")
@click.option("--timezone", metavar="ZONE", help="The shop's zone, such as Europe/Berlin.")
@click.option("--data-timezone", metavar="ZONE", help="The zone of times with none, if it is not the shop's.")
@click.option("--currency", metavar="CODE", help="The currency. Of several, the one to import.")
@click.option("--date-order", type=click.Choice(["dmy", "mdy", "ymd"]), help="How to read 01/02/2026.")
@click.option("--decimal", type=click.Choice(["point", "comma"]), help="The decimal mark, to read 1,234.")
@click.option("--encoding", metavar="NAME", help="A CSV file's encoding, if it is not UTF-8.")
@click.option("--sheet", metavar="NAME", help="The sheet of a workbook that has several with orders.")
@click.option("--queries", type=click.Path(dir_okay=False), help="Your SELECTs for a database, as a views file.")
@click.option("--table-prefix", metavar="PREFIX", help="Which WooCommerce shop of several in a database, such as wp_.")
@click.pass_obj
def import_command(context: CommandContext, /, out: Path, **options: Any) -> None:
    """Make an SQLite copy of a shop's orders, with nothing about its customers.

    SOURCE is a CSV or Excel file, or several; an SQLite file; a postgresql:// or mysql:// URL; or env:VARIABLE, which
    holds one.
    """
    from toolhost_shop_analytics import importing

    settings = read_settings(context.settings(_PLUGIN))
    options["timezone"] = options["timezone"] or settings.timezone
    # The copy of a file that is read in place must date its orders as the tools have done.
    is_shop_db = settings.shop_db and os.path.realpath(options["sources"][0]) == os.path.realpath(settings.shop_db)
    if is_shop_db:
        options["timezone"] = options["timezone"] or "UTC"
    if is_shop_db or "data_timezone" in settings.model_fields_set:
        options["data_timezone"] = options["data_timezone"] or settings.data_timezone
    recipe = importing.Recipe.from_options(**options)
    _print(importing.make_copy(recipe, out, settings))


@shop.command("refresh")
@click.argument("file", type=click.Path(dir_okay=False, path_type=Path), required=False)
@click.pass_obj
def refresh_command(context: CommandContext, file: Path | None) -> None:
    """Import again, from the same source and with the same options. FILE is the copy; shop_db by default."""
    from toolhost_shop_analytics import importing

    table = context.settings(_PLUGIN)
    settings = read_settings(table)
    copy = file or settings.shop_db
    if copy is None:
        raise ConfigError("shop_db is not set; name the copy, as in: toolhost shop refresh shop.db")
    was_named = bool(file or table.explicit or os.environ.get("SHOP_DB_PATH"))
    _print(importing.refresh(copy, settings, was_named=was_named))


@shop.command("check")
@click.pass_context
def check_command(ctx: click.Context) -> None:
    """Report what is missing or odd in the configured database. The exit status is 1 if answers would suffer."""
    from toolhost_shop_analytics.check import check

    context: CommandContext = ctx.obj
    with open_shop(read_settings(context.settings(_PLUGIN))) as db:
        report = check(db, datetime.now(UTC))
        click.echo(safe_text(f"{db.settings.shop_db}{' (demo data)' if db.is_demo else ''}\n", multiline=True))
    _print(
        {
            "Contents": report.facts,
            "Statuses": report.statuses,
            "Indexes that would help": report.advice,
            "Problems": report.problems,
        }
    )
    if not report.problems:
        click.echo("\nNo problems.")
    ctx.exit(1 if report.problems else 0)


@shop.command("make-demo")
@click.option("--seed", type=int, default=demo.DEFAULT_SEED, show_default=True, help="The same seed, the same data.")
@click.option("--out", type=click.Path(file_okay=False, path_type=Path), default=".", metavar="DIR", help="Where to.")
@click.option("--force", is_flag=True, help="Overwrite files that are there.")
def make_demo(seed: int, out: Path, force: bool) -> None:
    """Write demo_shop.db and demo_analytics.db."""
    files = [out / name for name in demo.FILES]
    if not force and (taken := [file for file in files if os.path.lexists(file)]):
        raise ConfigError(f"{taken[0]} already exists; choose another --out, or pass --force to overwrite it")
    demo.write_demo(out, seed)
    with open_shop(ShopSettings(shop_db=files[0].absolute())) as db:
        now = Now(demo.CLOCK)
        month = get_sales("month", db, now)
        click.echo(safe_text(f"Wrote {files[0]} and {files[1]}, for the 30 days to {demo.CLOCK.isoformat()}."))
        click.echo(f"orders       {get_recent_orders('month', 1, db=db, now=now).total_count}")
        click.echo(f"open orders  {get_open_orders(db, now).total_count}")
        click.echo(f"revenue      {month.revenue:.2f} {month.currency}")
        click.echo(f"profit       {month.profit:.2f} {month.currency}")


def _print(sections: dict[str, list[str]]) -> None:
    paragraphs = ("\n  ".join(map(safe_text, [title, *lines])) for title, lines in sections.items() if lines)
    click.echo("\n\n".join(paragraphs))
