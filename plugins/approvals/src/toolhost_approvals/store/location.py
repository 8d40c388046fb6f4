"""From the `store` setting to a store."""

from importlib.util import find_spec

from toolhost import Host, Settings, install_command
from toolhost_approvals.store.queries import Store
from toolhost_approvals.store.sqlite import SQLite

_FILE_NAME = "approvals.db"


def configured_store(settings: Settings, store: str | None) -> Store | None:
    """Check the setting, and give the store that it names, if any. Nothing is opened yet."""
    if store is None:
        return None
    place = settings.expand("store", store).strip()
    if place.startswith(("postgresql://", "postgres://")):
        if find_spec("psycopg") is None:
            command = install_command("psycopg[binary]")
            raise settings.error(f"a PostgreSQL store needs a driver; install it with: {command}")
        from toolhost_approvals.store.postgres import Postgres

        return Store(Postgres(place, settings))
    # Taken for a path, another kind of address would put its password in a file's name, and split the replicas.
    if not place or any(sign in place for sign in ("://", "password=", "host=", "dbname=", "${", ":memory:")):
        raise settings.error("store must be a file's path, or a URL that starts with postgresql://")
    if place.startswith("$"):
        raise settings.error("in store, write a variable as ${NAME}")
    return Store(SQLite(settings.path(place)))


def default_store(settings: Settings, host: Host) -> Store:
    """Give the file beside the log or, if the log is no file, beside the configuration."""
    log = host.log_path
    if log is None or log.is_relative_to("/dev") or log.is_relative_to("/proc"):
        return Store(SQLite(settings.path(_FILE_NAME)))
    return Store(SQLite(log.with_name(_FILE_NAME)))
