"""A plugin's tables, and bringing them up to date."""

import os
import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass

from toolhost import ConfigError
from toolhost_store.database import Transaction
from toolhost_store.errors import StoreError

Step = str | Callable[[Transaction], object]


@dataclass(frozen=True)
class Tables:
    """What one plugin keeps.

    Attributes:
        plugin: The plugin's name. The names of its tables should start with `toolhost_PLUGIN`.
        migrations: For each version from 1, the steps that make it of the one before. A step is a statement, or a
            function that takes the `Transaction`. Add versions at the end, and never change a released one.
    """

    plugin: str
    migrations: Sequence[Sequence[Step]]

    def __post_init__(self) -> None:
        if not re.fullmatch("[a-z][a-z0-9_]{0,39}", self.plugin):
            raise ConfigError(f"tables need a name of up to 40 of a-z, 0-9 and _, such as my_plugin; got {self.plugin}")


_OWN_TABLES = Tables(
    "store",
    [
        [
            "CREATE TABLE toolhost_store (id TEXT NOT NULL)",
            lambda transaction: transaction.execute("INSERT INTO toolhost_store VALUES (?)", [os.urandom(8).hex()]),
            """CREATE TABLE toolhost_store_leases (
                name TEXT PRIMARY KEY,
                holder TEXT NOT NULL,
                machine TEXT NOT NULL,
                pid INTEGER NOT NULL,
                held_until DOUBLE PRECISION NOT NULL
            )""",
        ]
    ],
)


def version_table(tables: Tables) -> str:
    """Name the table that has the version of a plugin's others."""
    return f"toolhost_{tables.plugin}_format"


def store_id(transaction: Transaction) -> str | None:
    """Give the id that a store got when it was made; None if it has yet to be."""
    if not transaction.has_table("toolhost_store"):
        return None
    return next((id for (id,) in transaction.execute("SELECT id FROM toolhost_store")), None)


def has_tables_of(transaction: Transaction, plugin: str) -> bool:
    """Say whether a plugin has tables in the store, of whatever version."""
    table = version_table(Tables(plugin, []))
    return transaction.has_table(table) and bool(transaction.execute(f"SELECT 1 FROM {table}"))


def stored_version(transaction: Transaction, tables: Tables) -> int:
    """Give the version of a plugin's tables, or 0 if they are not there. A later release's are refused."""
    if not transaction.has_table(version_table(tables)):
        return 0
    [(version,)] = transaction.execute(f"SELECT coalesce(max(version), 0) FROM {version_table(tables)}")
    if version > len(tables.migrations):
        raise StoreError(
            f"the store's {tables.plugin} tables have format {version}, and this release reads up to "
            f"{len(tables.migrations)}; upgrade toolhost"
        )
    return int(version)


def is_up_to_date(transaction: Transaction, tables: Tables) -> bool:
    """Say whether `migrate` would do nothing."""
    return all(stored_version(transaction, each) == len(each.migrations) for each in (_OWN_TABLES, tables))


def migrate(transaction: Transaction, tables: Tables) -> None:
    """Take the steps that the store's own tables and a plugin's still lack."""
    for each in (_OWN_TABLES, tables):
        for migration in each.migrations[stored_version(transaction, each) :]:
            for step in migration:
                if isinstance(step, str):
                    transaction.execute(step)
                else:
                    step(transaction)
        transaction.execute(f"CREATE TABLE IF NOT EXISTS {version_table(each)} (version INTEGER NOT NULL)")
        transaction.execute(f"DELETE FROM {version_table(each)}")
        transaction.execute(f"INSERT INTO {version_table(each)} VALUES (?)", [len(each.migrations)])
