"""Mounted servers that have a credential, or one connection for each caller."""

import asyncio
import json
import logging
import os
import sys
from pathlib import Path

import httpx2
import pytest
from click.testing import CliRunner
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.streamable_http import streamable_http_client

from toolhost import CommandContext, ConfigError, Settings
from toolhost_identity import Tokens
from toolhost_mcp_bridge.commands import mcp
from toolhost_mcp_bridge.serving.access import Access
from toolhost_mcp_bridge.serving.endpoint import McpEndpoint
from toolhost_mcp_bridge.serving.http import build_app
from toolhost_mcp_bridge.serving.server import build_server

ARGS = json.dumps(["-IS", str(Path(__file__).with_name("stdio_server.py"))])
PROGRAM = f"[plugins.mcp_bridge.servers.far]\ncommand = '{sys.executable}'\nargs = {ARGS}\nread_only = ['*']\n"
WITH_TOKEN = 'credential = "notes"\ncredential_env = "NOTES_TOKEN"\n'


def command(*words):
    done = CliRunner().invoke(mcp, words, obj=CommandContext())
    return done.output + str(done.exception or "")


@pytest.fixture
def mount(start, world, write, monkeypatch):
    def mount(config):
        write("toolhost.toml", config)
        monkeypatch.setenv("MINE", world.issue("admin"))
        options = ["--token-env", "MINE"] * ("credential =" in config)
        assert "Trusted far" in command("trust", "far", "--yes", *options)
        return start()

    return mount


def given(host, who, token):
    return host.scoped(caller=who, services={Tokens: Tokens(who, given={"notes": token})})


def is_running(pid):
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    return True


def test_a_server_is_trusted_and_called_with_the_services_token(start, world, write, later):
    write("toolhost.toml", world.table("client_credentials") + world.server_table())
    assert "credential  notes" in command("trust", "far", "--yes")
    assert "trusted, reachable" in command("status")
    host = start()
    for _ in range(2):
        assert host.dispatch("far_me").value == {"who": "service", "echo": "***"}
        world.access.clear()
        later(600)


def test_trusting_a_server_that_callers_reach_as_themselves_asks_for_a_token(world, write, mount):
    config = world.table("login") + world.server_table()
    write("toolhost.toml", config)
    assert "give yours with --token-env" in command("trust", "far", "--yes")
    assert "a variable that is set" in command("trust", "far", "--yes", "--token-env", "UNSET")
    mount(config)
    assert "trusted, not tried" in command("status")


def test_another_credential_needs_new_trust(world, mount, start):
    config = world.table("given") + world.table("client_credentials", "other") + world.server_table()
    mount(config)
    edited = start(config.replace('credential = "notes"', 'credential = "other"'))
    assert "changed since it was trusted" in edited.dispatch("far_me").error.message


def test_a_token_that_the_server_refuses_is_replaced(world, mount):
    host = mount(world.table("client_credentials") + world.server_table())
    for _ in range(2):  # The first refusal meets an open connection, and the second a new one.
        assert host.dispatch("far_me").ok
        world.access.clear()
        assert "the next call gets a new one" in host.dispatch("far_me").error.message
    assert host.dispatch("far_me").ok


def test_each_caller_keeps_a_process_of_their_own(mount):
    host = mount(PROGRAM + 'per = "caller"')
    views = [host.scoped(caller="ann"), host.scoped(caller="bob"), host.scoped(caller="ann", attributes={"iss": "x"})]
    pids = [view.dispatch("far_me").value["pid"] for view in views * 2]
    assert (len(set(pids)), pids[:3]) == (3, pids[3:])
    assert "the caller has no name" in host.dispatch("far_me").error.message
    host.close()
    assert not any(map(is_running, pids))


def test_an_idle_callers_process_ends(mount, eventually):
    ann = mount(PROGRAM + 'per = "caller"\nidle_after = 0.05').scoped(caller="ann")
    pid = ann.dispatch("far_me").value["pid"]
    eventually(lambda: not is_running(pid))
    assert ann.dispatch("far_me").value["pid"] != pid


def test_past_the_limit_an_idle_caller_gives_way_but_a_busy_one_does_not(mount, eventually):
    host = mount(PROGRAM + 'per = "caller"\nmax_callers = 1')

    async def main():
        anns = asyncio.create_task(host.scoped(caller="ann").adispatch("far_me", {"wait_for": "go"}))
        await asyncio.sleep(0.05)
        refused = await host.scoped(caller="bob").adispatch("far_me")
        Path("go").touch()
        return (await anns).value["pid"], refused

    pid, refused = asyncio.run(main())
    assert "busy with 1 other callers" in refused.error.message
    assert host.scoped(caller="bob").dispatch("far_me").ok
    eventually(lambda: not is_running(pid))


def test_a_program_is_started_with_its_callers_latest_token(world, mount):
    host = mount(world.table("given") + PROGRAM + WITH_TOKEN)
    calls = [("ann", "ann-111111"), ("bob", "bob-111111"), ("ann", "ann-111111"), ("ann", "ann-222222")]
    values = [given(host, *call).dispatch("far_me", {"echo": True}).value for call in calls]
    assert [(value["who"], value["echo"]) for value in values] == [(who, "***") for who, _ in calls]
    assert [value["pid"] == values[0]["pid"] for value in values] == [True, False, True, False]


def test_two_tokens_of_one_caller_do_not_cross_at_a_server(world, mount):
    host = mount(world.table("given") + world.server_table())
    views = {account: given(host, "ann", world.issue(account)) for account in ("home", "work")}
    accounts = ["home", "work"] * 4

    async def call_at_once():
        return await asyncio.gather(*(views[account].adispatch("far_me") for account in accounts))

    assert [result.value["who"] for result in asyncio.run(call_at_once())] == accounts


def test_the_sdks_log_holds_no_token_that_a_server_echoes(world, mount, caplog):
    host = mount(world.table("given") + world.server_table())
    caplog.set_level(logging.DEBUG, "mcp.client")
    assert given(host, "ann", world.issue("ann")).dispatch("far_me").ok
    assert "ann-" not in caplog.text


def test_a_trace_holds_no_token_that_a_server_quotes(world, mount, monkeypatch):
    from mcp.shared import _otel
    from opentelemetry.sdk.trace import TracerProvider, export
    from opentelemetry.sdk.trace.export.in_memory_span_exporter import InMemorySpanExporter

    host, spans, provider = mount(world.table("given") + PROGRAM + WITH_TOKEN), InMemorySpanExporter(), TracerProvider()
    provider.add_span_processor(export.SimpleSpanProcessor(spans))
    monkeypatch.setattr(_otel, "_tracer", provider.get_tracer("test"))
    with _otel._tracer.start_as_current_span("outer"):
        given(host, "ann", "ann-123456789abcdef").dispatch("far_me", {"refuse": True})
    assert "*** may not" in [span.status.description for span in spans.get_finished_spans()]


def test_a_programs_last_words_hold_no_token(world, mount, caplog):
    host = mount(world.table("given") + PROGRAM + WITH_TOKEN)
    assert not given(host, "ann", "ann-123456789abcdef").dispatch("far_me", {"die": True}).ok
    assert "ann-1" not in caplog.text


@pytest.mark.parametrize(
    ("more", "problem"),
    [
        ('credential = "notes"', "credential_env"),
        (WITH_TOKEN + 'env.NOTES_TOKEN = "shared"', "remove the other"),
        ("max_callers = 3", 'go with per = "caller"'),
    ],
)
def test_settings_that_would_have_no_effect_are_refused(start, world, more, problem):
    with pytest.raises(ConfigError, match=problem):
        start(world.table("given") + PROGRAM + more)


@pytest.fixture
def served(world, listen):
    """Call a tool through `serve`, as ann."""

    def call(host, name, era, **options):
        access = Access(Settings({"auth": {"issuer": world.url, "audience": "tools"}}))
        url = listen(lambda url: build_app(McpEndpoint(host, build_server(host), access, stateless=False)))

        async def main():
            async with (
                httpx2.AsyncClient(headers={"Authorization": f"Bearer {world.sign(sub='ann')}"}, timeout=60) as http,
                Client(streamable_http_client(f"{url}/mcp", http_client=http), mode=era, **options) as client,
            ):
                try:
                    return await client.call_tool(name)
                except MCPError as error:
                    return error

        return asyncio.run(main())

    return call


def test_a_reply_that_is_passed_on_holds_no_token(world, mount, served):
    result = served(mount(world.table("token_exchange") + PROGRAM + WITH_TOKEN), "far_me", "2026-07-28")
    assert result.structured_content["who"] == "ann"
    assert "ann-" not in result.model_dump_json()


def test_a_client_that_cannot_open_links_reads_it_in_the_error(world, start, served):
    result = served(start(world.table("login") + world.api_table()), "api_me", "legacy")
    assert "open http://127.0.0.1:8770/connections/notes/for/" in result.content[0].text


def test_a_handshake_client_is_sent_to_the_link_by_url_elicitation(world, start, served):
    error = served(start(world.table("login") + world.api_table()), "api_me", "legacy", elicitation_callback=print)
    assert error.code == types.URL_ELICITATION_REQUIRED
    assert "/connections/notes/for/" in error.data["elicitations"][0]["url"]


@pytest.mark.parametrize("connects", [True, False])
def test_a_newer_client_is_asked_once_to_open_the_link(world, start, served, connect, connects):
    host, asked = start(world.table("login") + world.api_table()), []

    async def open_link(context, params):
        asked.append(params.mode)
        if connects:
            await asyncio.to_thread(connect, host, "ann", {"iss": world.url})
        return types.ElicitResult(action="accept")

    result = served(host, "api_me", "2026-07-28", elicitation_callback=open_link)
    assert (asked, result.is_error) == (["url"], not connects)


def test_the_caller_on_stdio_has_their_own_connection(world, start, connect, start_in_forks):
    connect(start(world.table("login") + world.api_table()), "ann")
    words = ["-m", "toolhost", "serve", "--caller", "ann"]

    async def main():
        async with Client(StdioServerParameters(command=sys.executable, args=words, env=dict(os.environ))) as client:
            return await client.call_tool("api_me")

    assert '"who":"ann"' in asyncio.run(main()).content[0].text
