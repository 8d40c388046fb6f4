"""The console's first pages on a large queue and a large log, beside small ones. Linux only.

Give `queue` or `log` to run one part.

A time is the console's CPU time on SQLite, as the median of the rounds. 400 requests of 50 callers go through the gate,
and the rest are copies of their rows. The log is one generated megabyte of calls to 200 tools, with a torn line,
repeated over four weeks and read from the page cache. Each first page has a new filter, so that it is not cached.
"""

import json
import os
import random
import re
import sqlite3
import statistics
import subprocess
import sys
import tempfile
import threading
import time
from contextlib import closing, contextmanager
from datetime import UTC, datetime, timedelta
from itertools import count
from pathlib import Path

import httpx2
from measure import Row, cpu_of, interleaved

from toolhost import Host
from toolhost_approvals import Approvals

MEGABYTE = 1 << 20
STAMP = "2000-01-01T00:00:00.000000+00:00"
CONFIG = """
require = ["approvals", "policy"]
approver = "approvals"
auto_approve = ["send_email"]

[[plugins.policy.rules]]
name = "offers"
tools = ["send_email"]
when = "arguments.subject == 'Offer'"
then = "ask"
approvers = ["group:sales"]

[[plugins.policy.rules]]
name = "outside"
tools = ["send_email"]
when = "true"
then = "ask"
"""


def block():
    """Make a megabyte of calls to 200 tools, with a torn line at its end."""
    chance, text = random.Random(1), ""
    while len(text) < MEGABYTE:
        failed = chance.random() < 0.1
        line = {"v": 1, "timestamp": STAMP, "event": "tool_call"}
        line |= {"call_id": chance.randbytes(8).hex(), "tool": f"tool_{chance.randrange(200)}", "plugin": "shop"}
        line |= {"source": "mcp", "caller": "agent", "arguments": {"order": chance.randrange(10**6), "note": "x" * 80}}
        line |= {"status": "invalid_arguments" if failed else "ok", "duration_ms": round(chance.expovariate(0.01), 3)}
        line |= {"error": f"order must be a string; got {chance.randrange(10**6)}"} if failed else {"result_chars": 90}
        text += f"{json.dumps(line, separators=(',', ':'))}\n"
    return f"{text[:-40]}\n".encode()


def fill_log(folder, data, repeats):
    """Write the megabyte again and again, forty minutes apart."""
    with (folder / "tool_calls.log").open("wb") as log:
        for left in reversed(range(repeats)):
            written = datetime.now(UTC) - left * timedelta(minutes=40)
            log.write(data.replace(STAMP.encode(), written.isoformat().encode()))


def fill_queue(folder, waiting, decided):
    """Make up to 200 requests of each kind through the gate, from 50 callers, and copy their rows for the rest."""
    (folder / "toolhost.toml").write_text(CONFIG, encoding="utf-8")
    real = min(waiting, 200)
    with Host.from_plugins(folder / "toolhost.toml") as host:
        queue = Approvals(host)
        for number in range(2 * real):
            mail = {"to": f"c{number}@example.com", "subject": "Your order" if number % 7 else "Offer", "body": "Hi"}
            ticket = host.scoped(caller=f"agent-{number % 50}").dispatch("send_email", mail).meta["approval"]
            if number < real and number % 3:
                queue.run(queue.approve(ticket, by="mia", groups=["sales"]).id)
            elif number < real:
                queue.deny(ticket, by="mia", groups=["sales"], reason="No")
    with closing(sqlite3.connect(folder / "toolhost.db", isolation_level=None)) as db:
        db.executescript("PRAGMA synchronous = OFF; PRAGMA cache_size = -500000")
        indexes = db.execute("SELECT name, sql FROM sqlite_master WHERE tbl_name = 'toolhost_approvals'").fetchall()
        indexes = [(name, sql) for name, sql in indexes if sql and sql.startswith("CREATE INDEX")]
        db.executescript("".join(f"DROP INDEX {name};" for name, _ in indexes))
        db.execute("CREATE TEMP TABLE originals AS SELECT * FROM toolhost_approvals")
        copied = {"id": "id || :copy", "record": "replace(record, id, id || :copy)"}
        copied |= {name: f"{name} || :copy" for name in ("call_digest", "ran_as")}
        copied |= {name: f"{name} - :copy" for name in ("requested_at", "closed_at")}
        columns = ", ".join(copied.get(row[1], row[1]) for row in db.execute("PRAGMA table_info(originals)"))
        for which, size in [("status <> 'pending'", decided), ("status = 'pending'", waiting)]:
            statement = f"INSERT INTO toolhost_approvals SELECT {columns} FROM originals WHERE {which}"
            db.executemany(statement, ({"copy": copy} for copy in range(1, size // real)))
        db.executescript("".join(f"{sql};" for _, sql in indexes) + "PRAGMA wal_checkpoint(TRUNCATE)")


@contextmanager
def console(fill, *sizes):
    """Start a console in a temporary folder that `fill` has filled, and give its pid and a client that is signed in."""
    with tempfile.TemporaryDirectory() as folder:
        fill(Path(folder), *sizes)
        command = [sys.executable, "-m", "toolhost", "console", "--port", "0"]
        env = {name: value for name, value in os.environ.items() if not name.startswith("TOOLHOST_")}
        with subprocess.Popen(command, cwd=folder, env=env, stdout=subprocess.PIPE, text=True) as process:
            try:
                process.stdout.readline()
                link = process.stdout.readline().strip()
                with httpx2.Client(base_url=link.partition("/sign-in")[0], timeout=60, trust_env=False) as client:
                    client.get(link)
                    yield process.pid, client
            finally:
                process.terminate()


def first_page(pid, client):
    """Give a contender. Each request has a new filter that keeps every call, so that no earlier search answers it."""
    years = count(3000)

    def fetch():
        began = cpu_of(pid)
        page = client.get("/calls", params={"until": f"{next(years)}-01-01"}).text
        assert page.count('href="/calls/') == 50
        return cpu_of(pid) - began

    return fetch


def scan(client, url):
    """Fetch a page again until its scan is done, as its script does but with no pause."""
    while "<progress" in client.get(url).raise_for_status().text:
        pass


def waits(client, going_on):
    """Time the Approvals page by the clock, five times a second."""
    seconds = []
    while going_on(len(seconds)):
        seconds.append(client.get("/approvals").elapsed.total_seconds())
        time.sleep(0.2)
    return f"median {statistics.median(seconds) * 1000:.0f} ms, longest {max(seconds) * 1000:.0f} ms"


def list_page(url, pid, client):
    """Give a contender."""

    def fetch():
        began = cpu_of(pid)
        client.get(url).raise_for_status()
        return cpu_of(pid) - began

    return fetch


def measure_queue():
    """Print the figures of the two lists of requests."""
    filters = ["", "?caller=agent-3", "?tool=send_email", "?rule=outside", "?mine=1", "?q=example"]
    urls = [f"{path}{query}" for path in ("/approvals", "/approvals/history") for query in filters]
    with console(fill_queue, 10, 10) as small, console(fill_queue, 10_000, 1_000_000) as big:
        assert "10,000 waiting" in big[1].get("/approvals").text
        for url in [*urls, "/approvals/history?rule=none", "/approvals/history?q=nowhere"]:
            rounds = 30 if url in urls else 1
            samples = interleaved({"big": list_page(url, *big), "small": list_page(url, *small)}, rounds)
            print(Row(f"`{url}`", samples["big"], "with ten:", samples["small"]))


def measure_log():
    """Print the figures of the log's pages."""
    data = block()
    with console(fill_log, data, 1) as small, console(fill_log, data, 1024) as (pid, client):
        samples = interleaved({"big": first_page(pid, client), "small": first_page(*small)}, 40)
        print(Row("The first page of calls, on 1 GB", samples["big"], "on 1 MB", samples["small"]))
        print("Approvals, with no scan:", waits(client, lambda done: done < 25))
        for url in ("/calls?caller=nobody", "/overview?period=all"):
            began, thread = cpu_of(pid), threading.Thread(target=scan, args=[client, url])
            thread.start()
            meanwhile = waits(client, lambda done, thread=thread: thread.is_alive())
            print(f"{url}: {cpu_of(pid) - began:.1f} s of CPU; Approvals meanwhile: {meanwhile}")
        began = cpu_of(pid)
        scan(client, "/overview?period=30d")
        print(f"Another period of the Overview: {cpu_of(pid) - began:.1f} s of CPU")
        client.get("/tools").raise_for_status()
        peak = re.search(r"VmHWM:\s*(\d+)", Path(f"/proc/{pid}/status").read_text(encoding="ascii"))[1]
        print(f"Peak memory: {int(peak) / 1024:.0f} MB")


if __name__ == "__main__":
    for part in sys.argv[1:] or ["queue", "log"]:
        {"queue": measure_queue, "log": measure_log}[part]()
