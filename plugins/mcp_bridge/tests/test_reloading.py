"""`toolhost serve --reload`."""

import asyncio
import os
import sys
from contextlib import AsyncExitStack
from pathlib import Path

import httpx2
import pytest
from mcp import Client, StdioServerParameters, stdio_client, types
from mcp.client.streamable_http import streamable_http_client

from toolhost import ConfigError, Host, Settings
from toolhost_mcp_bridge.serving.access import Access

ERAS = ["legacy", "2026-07-28"]


def write_tools(*names):
    lines = [f"{name} = tool(lambda: 1, name='{name}', read_only=True)" for name in names]
    Path("mine.py").write_text("\n".join(["from toolhost import tool", *lines]))


@pytest.fixture
def toolhost(start_in_forks):
    write_tools("one")
    return [sys.executable, "-m", "toolhost", "--load", "mine.py"]


async def follow(stack, transport, era):
    """Connect. Give a function that waits for the news of a change, and then lists the tools."""
    news = asyncio.Queue()

    async def hear(message):
        if isinstance(message, types.ToolListChangedNotification):
            news.put_nowait(message)

    client = await stack.enter_async_context(
        Client(transport, mode="auto" if era != "legacy" else era, message_handler=hear)
    )
    assert client.server_capabilities.tools.list_changed is True
    wait = news.get
    if era != "legacy":
        wait = aiter(await stack.enter_async_context(client.listen(tools_list_changed=True))).__anext__

    async def names(*, changed=True):
        if changed:
            await asyncio.wait_for(wait(), 60)
        return [tool.name for tool in (await client.list_tools()).tools]

    return names


@pytest.mark.parametrize("era", ERAS)
def test_stdio_follows_edits_and_outlives_a_broken_one(toolhost, era, eventually):
    errors = Path("errors")

    async def main():
        server = StdioServerParameters(
            command=toolhost[0], args=[*toolhost[1:], "serve", "--reload"], env={**os.environ}
        )
        async with AsyncExitStack() as stack:
            names = await follow(stack, stdio_client(server, stack.enter_context(errors.open("w"))), era)
            Path("toolhost.toml").write_text('allow = ["mine:*"]')
            assert await names() == ["one"]
            Path("mine.py").write_text("def (")
            eventually(lambda: "Not reloaded" in errors.read_text())
            assert await names(changed=False) == ["one"]
            write_tools("one", "two")
            assert await names() == ["one", "two"]

    asyncio.run(main())
    assert "SyntaxError" in errors.read_text()


def test_http_follows_its_own_rules_too_and_stops_despite_listeners(serve_http, monkeypatch, eventually):
    monkeypatch.setenv("TOOLHOST_TOKEN_CI", "c" * 16)
    write_tools("one", "two")
    server, errors = serve_http("--reload"), Path("server0.err")

    async def main():
        async with AsyncExitStack() as stack:
            http = httpx2.AsyncClient(headers={"Authorization": "Bearer " + "c" * 16}, timeout=60)
            await stack.enter_async_context(http)
            clients = [await follow(stack, streamable_http_client(server.url, http_client=http), era) for era in ERAS]
            Path("toolhost.toml").write_text('[plugins.mcp_bridge.tokens.ci]\nallow = ["two"]')
            assert [await names() for names in clients] == [["two"], ["two"]]
            Path("toolhost.toml").write_text('deny = ["two"]\n[plugins.mcp_bridge.tokens.unset]')
            eventually(lambda: "set TOOLHOST_TOKEN_UNSET" in errors.read_text())
            assert await clients[0](changed=False) == ["two"]
            server.terminate()
            assert server.wait(30) == 0

    asyncio.run(main())
    assert "ERROR" not in errors.read_text()


def test_a_server_keeps_running_until_its_own_start_or_record_changes(far, eventually):
    def server_after_reload():
        host.reload()
        assert host.dispatch("far_fs_read").ok
        return far.pids()[-2]

    far.trust()
    with Host.from_plugins(approver=lambda call: True) as host:
        first = server_after_reload()
        far.configure(f"read_only = ['*']\ntimeout = 25\n{far.table('other')}")
        assert server_after_reload() == first
        far.behave(instructions="This is version two.")
        assert far.command("trust", "far", "--yes").exit_code == 0
        assert server_after_reload() != first
        far.command("untrust", "far")
        host.reload()
        eventually(far.all_gone)


def test_the_files_that_load_lists_are_followed_as_the_list_changes(start_in_forks, eventually):
    errors, config = Path("errors"), Path("toolhost.toml")
    config.write_text('allow = ["mine:*"]')

    async def main():
        arguments = ["-m", "toolhost", "--config", str(config), "serve", "--reload"]
        server = StdioServerParameters(command=sys.executable, args=arguments, env={**os.environ})
        async with AsyncExitStack() as stack:
            names = await follow(stack, stdio_client(server, stack.enter_context(errors.open("w"))), "legacy")
            config.write_text('allow = ["mine:*"]\nload = ["mine.py"]')
            eventually(lambda: "Not reloaded" in errors.read_text())
            write_tools("one")
            assert await names() == ["one"]
            write_tools("one", "two")
            assert await names() == ["one", "two"]

    asyncio.run(main())


AUTH = {"issuer": "http://127.0.0.1:1", "audience": "toolhost"}


@pytest.mark.parametrize(
    ("whole", "cut", "words"),
    [
        ({"tokens": {"ci": {"allow": ["one"]}}}, {}, "allow list of the token ci"),
        ({"tokens": {"ci": {"allow": []}}}, {"tokens": {"ci": {}}}, "allow list of the token ci"),
        ({"auth": AUTH | {"scopes": {"read": ["one"]}}}, {"auth": AUTH}, "scopes has gone"),
    ],
)
def test_a_file_that_is_cut_short_widens_nobodys_access(monkeypatch, whole, cut, words):
    monkeypatch.setenv("TOOLHOST_TOKEN_CI", "c" * 16)
    with pytest.raises(ConfigError, match=words):
        Access(Settings(whole)).reloaded(Settings(cut))
