"""`toolhost shop`."""

import os
from pathlib import Path

import click

from toolhost import CommandContext, ConfigError, safe_text
from toolhost_shop_analytics import demo
from toolhost_shop_analytics.check import check
from toolhost_shop_analytics.database import open_shop
from toolhost_shop_analytics.reports.orders import open_orders, recent_orders
from toolhost_shop_analytics.reports.sales import sales
from toolhost_shop_analytics.settings import ShopSettings, read_settings


@click.group()
def shop() -> None:
    """Make a demo shop, or check your own database."""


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
    with open_shop(ShopSettings(shop_db=files[0])) as db:
        month = sales(db, "month", demo.CLOCK)
        click.echo(safe_text(f"Wrote {files[0]} and {files[1]}, for the 30 days to {demo.CLOCK.isoformat()}."))
        click.echo(f"orders       {recent_orders(db, 'month', 1, demo.CLOCK).total_count}")
        click.echo(f"open orders  {open_orders(db, demo.CLOCK).total_count}")
        click.echo(f"revenue      {month.revenue:.2f} {month.currency}")
        click.echo(f"profit       {month.profit:.2f} {month.currency}")


@shop.command("check")
@click.pass_context
def check_command(ctx: click.Context) -> None:
    """Report what is missing or odd in the configured database. The exit status is 1 if answers would suffer."""
    context: CommandContext = ctx.obj
    with open_shop(read_settings(context.settings("shop_analytics"))) as db:
        report = check(db)
        click.echo(safe_text(f"{db.settings.shop_db}{' (demo data)' if db.is_demo else ''}"))
    sections = {"Contents": report.facts, "Indexes that would help": report.advice, "Problems": report.problems}
    for title, lines in sections.items():
        if lines:
            click.echo("\n  ".join([f"\n{title}", *map(safe_text, lines)]))
    if not report.problems:
        click.echo("\nNo problems.")
    ctx.exit(1 if report.problems else 0)
