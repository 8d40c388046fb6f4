"""One SQLite or PostgreSQL database for every plugin that keeps something."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

from toolhost import Settings, hookimpl

if TYPE_CHECKING:
    from toolhost_store.callers import telling_attributes, whose
    from toolhost_store.database import Listener, Transaction
    from toolhost_store.errors import StoreError, StoreUnavailable
    from toolhost_store.keys import user_key
    from toolhost_store.lease import Lease
    from toolhost_store.location import check_store
    from toolhost_store.processes import has_ended, this_process
    from toolhost_store.rows import row_key
    from toolhost_store.store import Store, store_problems
    from toolhost_store.tables import Tables

__all__ = [
    "Lease",
    "Listener",
    "Store",
    "StoreError",
    "StoreUnavailable",
    "Tables",
    "Transaction",
    "check_store",
    "has_ended",
    "row_key",
    "store_problems",
    "telling_attributes",
    "this_process",
    "user_key",
    "whose",
]
_MODULES = {
    "Lease": "lease",
    "Listener": "database",
    "Store": "store",
    "StoreError": "errors",
    "StoreUnavailable": "errors",
    "Tables": "tables",
    "Transaction": "database",
    "check_store": "location",
    "has_ended": "processes",
    "row_key": "rows",
    "store_problems": "store",
    "telling_attributes": "callers",
    "this_process": "processes",
    "user_key": "keys",
    "whose": "callers",
}


def __getattr__(name: str) -> Any:
    """Import the public names on first use, since every `toolhost` command imports this module."""
    if name not in _MODULES:
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    return getattr(import_module(f"{__name__}.{_MODULES[name]}"), name)


@hookimpl
def toolhost_configure(settings: Settings) -> None:
    """Check the settings, so that a wrong address stops the host as it starts. Nothing is opened."""
    if settings:
        from toolhost_store.location import named_database
        from toolhost_store.settings import StoreSettings

        settings.parse(StoreSettings)
        named_database(settings, "url")


@hookimpl
def toolhost_diagnose(settings: Settings) -> list[str]:
    """Report a common store that has vanished."""
    from toolhost_store.store import store_problems

    return store_problems(settings, "url")
