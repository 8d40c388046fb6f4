"""Taking over the `approvals.db` that release aa76094 kept beside the log."""

import os
import sqlite3
from contextlib import closing
from pathlib import Path

from toolhost import Host, Settings
from toolhost_approvals.store.format_1 import read_format_1
from toolhost_approvals.store.queries import Queries
from toolhost_store import Store, StoreError

_FILE_NAME = "approvals.db"
_ROWS_AT_ONCE = 500
_WAIT_SECONDS = 8


def old_place(host: Host, settings: Settings) -> Path:
    """Give the place beside the log or, if the log is no file, beside the configuration."""
    log = host.log_path
    if log is None or log.is_relative_to("/dev") or log.is_relative_to("/proc"):
        return settings.path(_FILE_NAME)
    return log.with_name(_FILE_NAME)


def take_over(path: Path, store: Store) -> None:
    """Copy the file's requests, if there is one, and then mark it so that no release uses it again.

    The file is locked meanwhile. A copy that was cut short is made again, and adds only what is missing.
    """
    if not os.path.isfile(path):
        return
    store_id = store.id  # If the file is the store itself, this migrates it, and nothing is left to copy.
    try:
        with closing(sqlite3.connect(path, timeout=_WAIT_SECONDS, isolation_level=None)) as old:
            if _has_requests_to_move(old):
                old.execute("BEGIN IMMEDIATE")
                if _has_requests_to_move(old):  # Another process may have been quicker.
                    _copy(old, store)
                    old.execute("UPDATE toolhost_approvals_format SET version = 0")
                    old.execute("CREATE TABLE toolhost_approvals_moved (store_id TEXT, place TEXT)")
                    old.execute("INSERT INTO toolhost_approvals_moved VALUES (?, ?)", [store_id, store.name])
                old.execute("COMMIT")
            _refuse_if_moved_elsewhere(old, path, store_id)
    except (sqlite3.Error, ValueError, TypeError) as error:
        raise StoreError(f"can't move the requests of {path} to the store {store.name}: {error}") from None


def _has_requests_to_move(old: sqlite3.Connection) -> bool:
    if not _has_table(old, "toolhost_approvals_format") or _has_table(old, "toolhost_store"):
        return False
    return old.execute("SELECT version FROM toolhost_approvals_format").fetchall() == [(1,)]


def _copy(old: sqlite3.Connection, store: Store) -> None:
    requests = old.execute("SELECT record, result FROM toolhost_approvals")
    while rows := requests.fetchmany(_ROWS_AT_ONCE):
        with store.writing("moving") as transaction:
            queries = Queries(transaction)
            for text, result in rows:
                record = read_format_1(text)
                queries.add_if_missing(record, result)
                for (key,) in old.execute("SELECT key_digest FROM toolhost_approvals_keys WHERE id = ?", [record.id]):
                    queries.bind(key, record.id)


def _refuse_if_moved_elsewhere(old: sqlite3.Connection, path: Path, store_id: str) -> None:
    """Two projects that shared a log shared its queue too. The second must not begin again with an empty one."""
    if _has_table(old, "toolhost_approvals_moved"):
        for (place,) in old.execute("SELECT place FROM toolhost_approvals_moved WHERE store_id <> ?", [store_id]):
            raise StoreError(
                f"the requests of {path} have moved to another store, {place}. To share that, name it as url under "
                f"[plugins.store]; to go on without them, delete {path}"
            )


def _has_table(old: sqlite3.Connection, name: str) -> bool:
    return bool(old.execute("SELECT 1 FROM sqlite_master WHERE name = ?", [name]).fetchall())
