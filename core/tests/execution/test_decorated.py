"""Async tools behind plain functions."""

import asyncio
import contextvars
import functools
import sqlite3

import pytest

from toolhost import Inject, Service, Tool, ToolRegistry, tool


def passing(func):
    @functools.wraps(func)
    def wrapper(*args, **kwargs):
        return func(*args, **kwargs)

    return wrapper


def undeclared(func):
    return lambda: func()


@pytest.mark.parametrize("decorate", [passing, undeclared])
def test_it_runs_on_its_callers_loop(make_host, decorate):
    async def loop():
        return id(asyncio.get_running_loop())

    async def main():
        assert (await host.adispatch("f")).value == await loop()

    host = make_host([Tool("f", "", decorate(loop), read_only=True)])
    asyncio.run(main())


@pytest.mark.parametrize("decorate", [passing, undeclared])
def test_it_is_cancelled_at_its_deadline(make_host, send, eventually, decorate):
    begun, ended = [], []

    async def wait():
        begun.append(True)
        try:
            await asyncio.sleep(600)
        finally:
            ended.append(True)

    host = make_host([Tool("f", "", decorate(wait), read_only=True, timeout=0.2)])
    assert send(host, "f").error.code == "timeout"
    if not begun:  # On a machine that stalls, the deadline may pass before it begins.
        assert send(host, "f").error.code == "timeout"
    eventually(lambda: ended)


def test_its_services_open_where_it_runs(make_host, send):
    @tool(read_only=True)
    @passing
    async def one(db: Inject[sqlite3.Connection]):
        return db.execute("SELECT 1").fetchone()[0]

    services = {sqlite3.Connection: Service(sqlite3.Connection, lambda: sqlite3.connect(":memory:"))}
    assert send(make_host([one], services=services), "one").value == 1
    assert ToolRegistry([one], services=services).call("one") == 1


def test_a_decorator_may_run_the_coroutine_itself(make_host, send):
    async def double(n: int):
        return 2 * n

    blocking = functools.wraps(double)(lambda **arguments: asyncio.run(double(**arguments)))
    assert send(make_host([tool(blocking, read_only=True)]), "double", {"n": 2}).value == 4


def test_a_context_variable_that_the_decorator_sets_reaches_it(make_host, send):
    tenant = contextvars.ContextVar("tenant")

    async def read():
        return tenant.get()

    decorated = functools.wraps(read)(lambda: tenant.set("north") and read())
    assert send(make_host([tool(decorated, read_only=True)]), "read").value == "north"
