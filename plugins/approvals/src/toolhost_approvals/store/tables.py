"""The queue's tables, version by version."""

from toolhost_store import StoreError, Tables, Transaction


def _refuse_a_moved_file(transaction: Transaction) -> None:
    if transaction.has_table("toolhost_approvals_moved"):
        [(place,)] = transaction.execute("SELECT place FROM toolhost_approvals_moved")
        raise StoreError(f"the requests of this approvals.db have moved to the store {place}; name that store instead")


# A record is JSON, which can hold any text. The other columns only find it.
_VERSION_1 = [
    """CREATE TABLE toolhost_approvals (
        id TEXT PRIMARY KEY,
        status TEXT NOT NULL,
        caller_digest TEXT NOT NULL,
        call_digest TEXT NOT NULL,
        requested_at DOUBLE PRECISION NOT NULL,
        open_until DOUBLE PRECISION NOT NULL,
        record TEXT NOT NULL,
        result TEXT
    )""",
    "CREATE INDEX toolhost_approvals_caller ON toolhost_approvals (caller_digest, open_until)",
    "CREATE INDEX toolhost_approvals_call ON toolhost_approvals (call_digest, open_until)",
    "CREATE INDEX toolhost_approvals_requested ON toolhost_approvals (requested_at)",
    "CREATE INDEX toolhost_approvals_open ON toolhost_approvals (open_until)",
    """CREATE TABLE toolhost_approvals_keys (
        key_digest TEXT NOT NULL,
        id TEXT NOT NULL REFERENCES toolhost_approvals ON DELETE CASCADE,
        PRIMARY KEY (key_digest, id)
    )""",
    "CREATE INDEX toolhost_approvals_keys_id ON toolhost_approvals_keys (id)",
]

TABLES = Tables("approvals", [[_refuse_a_moved_file, *_VERSION_1]])
