"""Where the store is, and what happens when it is no longer there."""

import os
import re
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from toolhost import ConfigError, Host, Settings
from toolhost_store import Store, StoreError, Tables, location


def test_the_default_is_a_private_file_in_the_project(notes, write):
    host = Host.from_plugins(write("project/toolhost.toml", "log = '../logs/calls.log'"))
    notes(host).add("a")
    files = list(Path("project").glob("toolhost.db*"))
    assert {file.stat().st_mode & 0o777 for file in files} == {0o600}


def test_a_host_with_no_configuration_has_the_working_folders(notes):
    notes(Host([], log="logs/calls.log")).add("a")
    assert notes().all() == ["a"]


def test_a_repository_with_no_configuration_has_one_store(notes, write, monkeypatch):
    write(".git/HEAD", "")
    notes(Host([])).add("a")
    monkeypatch.chdir(write("sub/file", "").parent)
    assert notes(Host([])).all() == notes(Host.from_plugins()).all() == ["a"]


def test_looking_makes_no_file(notes):
    assert notes().all() == []
    assert os.listdir() == [".jj"]


def test_unused_it_imports_nothing():
    code = (
        "import sys, toolhost; toolhost.Host.from_plugins(); print(*(m for m in sys.modules if 'toolhost_store' in m))"
    )
    assert subprocess.check_output([sys.executable, "-c", code], text=True).split() == ["toolhost_store"]


def test_a_project_that_cannot_be_written_keeps_one_store_in_the_state_folder(notes, monkeypatch):
    with monkeypatch.context() as patch:
        patch.setattr(os, "access", lambda *_: False)
        notes().add("a")
    assert notes().all() == ["a"]
    assert notes().name.startswith(os.environ["XDG_STATE_HOME"])


def test_a_plugins_own_key_wins(write):
    write("toolhost.toml", "[plugins.store]\nurl = 'common.db'")
    host, tables = Host.from_plugins(), Tables("notes", [[]])
    assert Path(Store(host, tables).name).name == "common.db"
    assert Path(Store(host, tables, Settings({"store": "own.db"})).name).name == "own.db"


def test_a_disabled_store_is_not_replaced_by_the_default(write):
    file = write("toolhost.toml", "disable = ['store']\n[plugins.store]\nurl = 'common.db'")
    with pytest.raises(ConfigError, match="plugins enable store"):
        Store(Host.from_plugins(), Tables("notes", [[]]), Settings(file=file))


@pytest.mark.parametrize("again", [1, 2])
def test_the_hosts_of_one_test_have_a_store_of_their_own(notes, make_host, again):
    notes(make_host()).add("a")
    host = make_host()
    host.reload()
    assert notes(host).all() == ["a"]
    assert os.listdir() == [".jj"]


def lose(url, how):
    if url.startswith("postgresql"):
        import psycopg

        with psycopg.connect(url, autocommit=True) as db:
            pattern = "toolhost_notes%" if how == "emptied" else "%"
            query = "SELECT tablename FROM pg_tables WHERE schemaname = current_schema() AND tablename LIKE %s"
            db.execute(f"DROP TABLE {', '.join(name for (name,) in db.execute(query, [pattern]))}")
    elif how == "emptied":
        os.truncate(url, 0)
    else:
        shutil.rmtree("data")


@pytest.mark.parametrize("how", ["deleted", "emptied"])
def test_a_store_that_has_vanished_is_an_error(notes, url, how):
    running = notes()
    running.add("a")
    lose(url, how)
    for use in (running.all, lambda: running.add("b"), notes().all, lambda: notes().add("b")):
        with pytest.raises(StoreError, match="has vanished"):
            use()


def test_a_store_that_another_replica_made_anew_is_an_error(notes, url, write):
    running = notes()
    running.add("a")
    lose(url, "deleted")
    place = url if "://" in url else f"../{url}"
    notes(Host.from_plugins(write("other/toolhost.toml", f"[plugins.store]\nurl = '{place}'"))).add("b")
    for store in (running, notes()):
        with pytest.raises(StoreError, match="has vanished"):
            store.all()


def test_the_errors_advice_gives_an_empty_store(notes, url):
    notes().add("a")
    lose(url, "deleted")
    with pytest.raises(StoreError) as raised:
        notes().all()
    os.remove(re.search(r"delete (\S+)", str(raised.value))[1])
    notes().add("b")
    assert notes().all() == ["b"]


# These only build a host, which connects to nothing.
@pytest.mark.parametrize(
    ("line", "problem"),
    [
        ('url = "${MISSING_URL}"', "MISSING_URL"),
        ('url = "mysql://app:s3cr3t@localhost/db"', "must be a file's path"),
        ('url = "postgresql://app:x@s3cr3t@localhost/db"', "write @ as %40"),
        ('url = "postgresql://app:s3cr3t@db.invalid/db"', "only found"),
        ("url = 5", "url"),
        ('ulr = "a.db"', "ulr"),
    ],
)
def test_a_wrong_setting_names_its_cause(write, line, problem):
    write("toolhost.toml", f"[plugins.store]\n{line}")
    with pytest.raises(ConfigError, match=problem) as raised:
        Host.from_plugins()
    assert "s3cr3t" not in str(raised.value)


def test_a_missing_driver_gives_the_command(make_host, monkeypatch):
    monkeypatch.setattr(location, "find_spec", lambda name: None)
    with pytest.raises(ConfigError, match=r"plugins install 'store\[postgres\]'"):
        make_host(plugin="store", settings={"url": "postgresql://localhost/db"})
