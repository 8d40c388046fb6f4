"""From settings to a database."""

import hashlib
import os
from collections.abc import Callable
from importlib.util import find_spec
from pathlib import Path
from weakref import WeakValueDictionary

from toolhost import Settings
from toolhost.plumbing import install_command
from toolhost_store.database import Database
from toolhost_store.sqlite import SQLite

_FILE_NAME = "toolhost.db"
NOTES_FOLDER = ".toolhost"
_IN_USE: WeakValueDictionary[str, Database] = WeakValueDictionary()


def check_store(settings: Settings) -> None:
    """Check the `store` key of a plugin's own table, if it has one, or raise `ConfigError`. Nothing is opened."""
    named_database(settings, "store")


def named_database(settings: Settings, key: str) -> Database | None:
    """Give the database that a key names, if it is set."""
    if settings.get(key) is None:
        return None
    place = settings.expand(key, settings[key]).strip() if isinstance(settings[key], str) else ""
    if place.startswith(("postgresql://", "postgres://")):
        return _postgres(place, settings, key)
    # Taken for a path, another kind of address would put its password in a file's name, and split the replicas.
    if not place or any(sign in place for sign in ("://", "password=", "host=", "dbname=", "${", ":memory:")):
        raise settings.error(f"{key} must be a file's path, or a URL that starts with postgresql://")
    if place.startswith("$"):
        raise settings.error(f"in {key}, write a variable as ${{NAME}}")
    return _sqlite(settings.path(place))


def default_database(home: Path) -> Database:
    """Give the file that is used when no key names another."""
    return _sqlite(home / _FILE_NAME)


def home_of(project: Path) -> Path:
    """Give the folder for a project's files: its own or, if it can't be written, one in the user's state folder.

    The one that is in use stays so, whatever becomes of the permissions.
    """
    import platformdirs

    if os.path.lexists(project / _FILE_NAME):
        return project
    elsewhere = platformdirs.user_state_path("toolhost") / "projects" / digest(str(project.resolve()))
    return project if os.access(project, os.W_OK) and not os.path.isdir(elsewhere) else elsewhere


def digest(text: str) -> str:
    """Make a file's name from any text."""
    return hashlib.sha256(os.fsencode(text)).hexdigest()[:16]


def _sqlite(path: Path) -> Database:
    path = Path(os.path.realpath(path.parent), path.name)
    return _shared(str(path), lambda: SQLite(path))


def _postgres(url: str, settings: Settings, key: str) -> Database:
    if not (find_spec("psycopg") and find_spec("psycopg_pool")):
        command = install_command("store[postgres]")
        raise settings.error(f"a PostgreSQL store needs a driver and a pool; run: {command}")
    from toolhost_store.postgres import Postgres
    from toolhost_store.postgres_url import read_url

    options = read_url(url, settings, key)
    return _shared(url, lambda: Postgres(options))


def _shared(place: str, make: Callable[[], Database]) -> Database:
    """Let all who use a database share its connections, which close when the last of them is dropped."""
    return _IN_USE.get(place) or _IN_USE.setdefault(place, make())
