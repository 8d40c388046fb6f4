import pytest

from toolhost import Host
from toolhost_store import Store, Tables

FIRST = ["CREATE TABLE toolhost_notes (text TEXT NOT NULL)"]


class Notes(Store):
    """A plugin's use of the store. Each one stands for a process that has just started."""

    def __init__(self, host=None, *migrations, plugin="notes"):
        super().__init__(host or Host.from_plugins(), Tables(plugin, migrations or [FIRST]))

    def add(self, text):
        with self.writing("all") as transaction:
            transaction.execute("INSERT INTO toolhost_notes (text) VALUES (?)", [text])

    def all(self):
        with self.reading() as transaction:
            return [text for (text,) in transaction.execute("SELECT text FROM toolhost_notes ORDER BY text")]


@pytest.fixture
def notes():
    return Notes


@pytest.fixture(params=["sqlite", "postgres"])
def url(request, write):
    url = request.getfixturevalue("postgres") if request.param == "postgres" else "data/own.db"
    write("toolhost.toml", f"[plugins.store]\nurl = '{url}'")
    return url
