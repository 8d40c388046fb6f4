"""One plugin's way into the store."""

from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from pathlib import Path

from toolhost import ConfigError, Host, Settings
from toolhost_store.database import Database, Listener, Transaction
from toolhost_store.errors import MissingTable, StoreError
from toolhost_store.lease import Lease, take
from toolhost_store.location import NOTES_FOLDER, default_database, digest, home_of, named_database
from toolhost_store.note import Note
from toolhost_store.sqlite import scratch_database
from toolhost_store.tables import Tables, has_tables_of, is_up_to_date, migrate, store_id, version_table


class Store:
    """A plugin's tables in a host's store. Keep it, since connections stay open only as long as one is kept.

    The store is what the `store` key of the plugin's own `settings` names, else `[plugins.store] url`, else the
    project's `toolhost.db`. Nothing is opened until it is used. It may be used from any thread, and after a fork. Its
    methods block, so an event loop calls them through a thread; each raises `StoreError` if the store can't be used.
    A fork waits for the transactions that are open, so make and use no other store inside one. It can't wait for a
    thread that uses `sqlite3` directly, which may leave the child unable to open any SQLite file.

    Attributes:
        name: The file's path, or "on PostgreSQL", for messages.
    """

    def __init__(self, host: Host, tables: Tables, settings: Settings | None = None) -> None:
        own = host.settings(tables.plugin) if settings is None else settings
        common = host.settings("store")
        if own.file and not common.file:  # Its table is then out of sight, and replicas would each use a file.
            raise ConfigError(f"{tables.plugin} needs the store plugin; run: toolhost plugins enable store")
        home = home_of(common.project)
        self._database = named_database(own, "store") or named_database(common, "url") or default_database(home)
        self._note = _note_of(self._database, home)
        self._tables = tables
        self._identifying = f"SELECT id, version FROM toolhost_store, {version_table(tables)}"
        self._id: str | None = None
        self.name = self._database.name

    @property
    def id(self) -> str:
        """What tells this store from every other. Asking for it makes the store, if there is none yet."""
        return self._id or self._open()

    def reading(self) -> AbstractContextManager[Transaction]:
        """Look, waiting for no writer. A file that is not there yet reads as empty, and is not made."""
        if self._id is None and not self._note.read() and not self._database.exists():
            return self._as_if_empty()
        return self._transaction([])

    def writing(self, lock: str, *more: str, synced: bool = True) -> AbstractContextManager[Transaction]:
        """Read and write. Transactions that share a lock take turns, in every process, so keep them short.

        `synced=False` spares a file the wait for the disk. The change outlives the process, but perhaps no power cut.
        """
        return self._transaction([f"{self._tables.plugin} {each}" for each in (lock, *more)], synced=synced)

    def lease(self, name: str) -> Lease | None:
        """Take a name for work that is too long for a transaction, or give None if another holder has it."""
        return take(self, f"{self._tables.plugin} {name}")

    def listen(self, channel: str) -> Listener:
        """Listen for `Transaction.notify`. Close the listener when done."""
        return self._database.listen(channel)

    @contextmanager
    def _as_if_empty(self) -> Iterator[Transaction]:
        with scratch_database() as transaction:
            migrate(transaction, self._tables)
            yield transaction

    @contextmanager
    def _transaction(self, locks: Sequence[str], *, synced: bool = True) -> Iterator[Transaction]:
        """Each one checks the store anew, since it may have been emptied, replaced or migrated under this process."""
        if self._id is not None and self._database.exists():
            is_unchanged = False
            try:
                with self._database.transaction(locks, synced=synced) as transaction:
                    is_unchanged = transaction.execute(self._identifying) == [(self._id, len(self._tables.migrations))]
                    if is_unchanged:
                        yield transaction
                        return
            except MissingTable:
                if is_unchanged:  # It is the caller's own statement that failed.
                    raise
        self._open()
        with self._database.transaction(locks) as transaction:
            yield transaction

    def _open(self) -> str:
        """Make sure that the store is the known one, bring its tables up to date, and give its id."""
        plugin, noted = self._tables.plugin, self._note.read()
        known = noted | ({plugin: self._id} if self._id else {})
        _refuse_if_vanished(self._database, self._note, known)
        with self._database.transaction([]) as transaction:
            id, is_ready = store_id(transaction), is_up_to_date(transaction, self._tables)
        if not is_ready or id is None:
            with self._database.transaction(["tables"], slow=True) as transaction:
                migrate(transaction, self._tables)
                [(id,)] = transaction.execute("SELECT id FROM toolhost_store")
        if plugin not in noted:
            self._note.add(plugin, id)
        self._id = id
        return id


def store_problems(settings: Settings, key: str = "store") -> list[str]:
    """For `toolhost_diagnose`: say if the store that a key names, or else the default one, was used and is gone."""
    home = home_of(settings.project)
    database = named_database(settings, key) or default_database(home)
    note = _note_of(database, home)
    try:
        _refuse_if_vanished(database, note, note.read())
    except StoreError as error:
        return [str(error)]
    return []


def _note_of(database: Database, home: Path) -> Note:
    return Note(home / NOTES_FOLDER / digest(database.address))


def _refuse_if_vanished(database: Database, note: Note, known: dict[str, str]) -> None:
    """`known` has the store's id as each plugin saw it."""
    if not known:
        return
    if database.exists():
        with database.transaction([]) as transaction:
            has_tables = all(has_tables_of(transaction, plugin) for plugin in known)
            if has_tables and set(known.values()) == {store_id(transaction)}:
                return
    raise StoreError(
        f"the store {database.name} has vanished, or was emptied or replaced, so calls that have run could run again. "
        f"Restore it; or, to go on without what it held, delete {note.path} and restart"
    )
