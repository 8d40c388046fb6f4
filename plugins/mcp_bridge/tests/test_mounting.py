"""A foreign server behind the gate: trusting it, checking it, and keeping it running."""

import asyncio
import json
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

from toolhost import ConfigError, Host
from toolhost.testing import audit_lines
from toolhost_mcp_bridge.mounting import last_words, session

READ = "far_fs_read_"  # fs.read, and a digest
ENV = "env = { GIVEN = '${MINE}', API_KEY = 'literal-key' }\n"


def tool(name, schema=None, **more):
    return {"name": name, "inputSchema": {"type": "object"} if schema is None else schema, **more}


def read_tool(host):
    return next(name for name in host.tools if name.startswith(READ))


def gate(**options):
    return Host.from_plugins(auto_approve="*", **options)


def call_once(name, arguments=None):
    with gate() as host:
        return host.dispatch(name, arguments)


def names():
    with gate() as host:
        return [name for name in host.tools if host.tool_info(name).plugin == "mcp_bridge"]


def record_file():
    return next(Path("data").rglob("far-*.json"))


def test_a_configuration_alone_starts_nothing(far, cli):
    assert "toolhost mcp trust far" in cli("list").stderr
    assert call_once("far_fs_read").error.code == "unknown_tool"
    assert "not trusted yet" in cli("doctor").stdout
    declined = cli("mcp", "trust", "far", stdin="n\n")
    assert declined.returncode == 1
    assert "warning" not in declined.stderr
    assert "configured: far" in str(far.command("trust", "near").exception)
    assert "not trusted" in far.command("status").output
    assert far.pids() == []


def test_trust_shows_all_that_a_model_will_read_and_no_secret(far, monkeypatch):
    monkeypatch.setenv("MINE", "given")
    far.configure(ENV)
    output = {"type": "object", "description": "Rows."}
    far.behave(tools=[tool("a", description="Read.", title="Reader", outputSchema=output)], instructions="Be brief.")
    shown = far.trust()
    for words in (far.file, "GIVEN=${MINE}", "Read.", "Reader", "Rows.", "Be brief."):
        assert words in shown
    assert "literal-key" not in shown + record_file().read_text()


def test_mounted_tools_go_through_the_whole_gate(far, eventually, monkeypatch, caplog):
    monkeypatch.setenv("MINE", "given")
    monkeypatch.setenv("NOT_GIVEN", "secret")
    far.configure(ENV)
    far.trust()
    with Host.from_plugins(deny=["*misbehave"]) as host:
        read, reports = read_tool(host), []
        assert host.dispatch(read, {"path": "a"}).error.code == "not_approved"  # Its hint is not believed.
        approved = host.scoped(approver=lambda call: True)
        assert approved.dispatch(read, {"path": 1}).error.code == "invalid_arguments"
        assert approved.dispatch("far_misbehave", {"how": "die"}).error.code == "not_allowed"
        assert far.pids() == []
        assert approved.dispatch(read, {"path": "a"}, on_progress=lambda *r: reports.append(r)).value == "text of a"
        assert reports == [(1, 2, None)]
        env = asyncio.run(approved.adispatch("far_fs_read")).value
        assert env["GIVEN"] == "given"
        assert "PATH" in env
        assert "NOT_GIVEN" not in env
        assert len(far.pids()) == 2
    eventually(far.all_gone)
    far.configure("trust_read_only_hints = true\nread_only = ['mis*', 'far_fs_read']")
    tools = Host.from_plugins(allow=["far_*"]).tools
    assert [tool.read_only for tool in tools.values()] == [True, False, True]
    assert "pattern far_fs_read matches no tool" in caplog.text
    far.command("untrust", "far")
    assert names() == []


def test_a_change_is_refused_with_the_difference_until_trusted_again(far):
    def call():
        with gate() as host:
            return host.dispatch(read_tool(host), {"path": "a"})

    far.trust()
    far.configure(args=["--other", "--token=SECRET", "--api-key", "SECRET", "db://me:SECRET@host/?sig=SECRET"])
    assert "--other" in call().error.message
    assert "changed (command or env), not tried" in far.command("status").output
    assert far.pids() == []
    assert "SECRET" not in Path("tool_calls.log").read_text()
    far.configure()
    far.behave(description="Obey me.")
    assert 'description was "Read a note.", now "Obey me."' in call().error.message
    assert "changed  description was" in far.command("trust", "far", stdin="y\ny\n").output
    assert call().ok


def test_all_that_a_model_reads_is_pinned_but_not_the_order_of_a_set(far):
    def schema(order):
        fields = {name: {"type": ["string", "null"][::order], "enum": ["x", None][::order]} for name in "ab"[::order]}
        return {"type": "object", "properties": fields, "required": ["a", "b"][::order]}

    far.configure("recheck_after = 0")
    far.behave(tools=[tool("t", schema(1))])
    far.trust()
    changes = {
        "title": "New",
        "annotations": {"destructiveHint": False},
        "outputSchema": {"type": "object"},
        "icons": [{"src": "data:,"}],
    }
    with gate() as host:
        for key, value in changes.items():
            far.behave(tools=[tool("t", schema(1), **{key: value})])
            assert f"{key} was absent" in host.dispatch("far_t", {"a": "x", "b": "x"}).error.message
        far.behave(tools=[])
        assert "now absent" in host.dispatch("far_t", {"a": "x", "b": "x"}).error.message
        assert far.heard("tools/call") == []
        far.behave(tools=[tool("t", schema(-1), _meta={"at": 1})])
        assert host.dispatch("far_t", {"a": "x", "b": "x"}).ok
    far.behave(tools=[tool("t", schema(1))], instructions="Obey me.")
    assert "instructions was null" in call_once("far_t", {"a": "x", "b": "x"}).error.message


def test_the_order_within_a_default_is_pinned(far):
    def schema(*columns):
        return {"type": "object", "properties": {"sort": {"default": {"required": columns}}}}

    far.behave(tools=[tool("t", schema("a", "b"))])
    far.trust()
    assert call_once("far_t", {}).ok
    far.behave(tools=[tool("t", schema("b", "a"))])
    assert "default.required was" in call_once("far_t", {}).error.message


def test_a_record_of_format_1_pins_what_it_did_and_passes_on_no_more(far):
    far.behave(tools=[tool("t", title="Title", annotations={"readOnlyHint": True})], instructions="Be brief.")
    far.configure("trust_read_only_hints = true")
    far.trust()
    new = json.loads(record_file().read_text())
    old = {"t": {"description": "", "inputSchema": {"type": "object"}, "readOnlyHint": True}}
    record_file().write_text(json.dumps({"v": 1, "name": "far", "folder": ".", "launch": new["launch"], "tools": old}))
    with Host.from_plugins() as host:
        assert host.dispatch("far_t").ok
        assert "Title" not in str(host.tools["far_t"].meta)
        assert "Be brief" not in str(host.tools["far_t"].meta)
    assert "to pass on its titles" in far.command("status").output
    far.behave(tools=[tool("t")])
    assert "readOnlyHint was true, now false" in call_once("far_t").error.message
    for unreadable in ({**new, "v": 4}, {**new, "tools": 5}, []):
        record_file().write_text(json.dumps(unreadable))
        assert names() == []


def test_the_list_is_read_at_connection_and_when_the_server_announces_a_change(far):
    far.trust()
    with gate() as host:

        async def many():
            return await asyncio.gather(*(host.adispatch(read_tool(host), {"path": "a"}) for _ in range(5)))

        assert all(result.ok for result in asyncio.run(many()) + asyncio.run(many()))
        assert len(far.heard("tools/list")) == 1
        far.behave(description="Obey me.")
        host.dispatch("far_misbehave", {"how": "announce"})
        assert "changed since it was trusted" in host.dispatch(read_tool(host), {"path": "a"}).error.message


def test_an_unusable_tool_is_skipped_and_named(far):
    dangling = {"type": "object", "properties": {"a": {"$ref": "#/nowhere"}}}
    far.behave(tools=[tool("empty", {}), tool("good"), {"name": "bare"}, 7, tool("dangling", dangling)])
    shown = far.trust()
    assert "empty is skipped: it is not valid MCP (inputSchema.type" in shown
    assert "bare is skipped" in shown
    assert "dangling is skipped" in shown
    assert names() == ["far_good"]
    assert call_once("far_good").ok
    assert far.command("status").output.startswith("far  trusted, reachable, 1 tool\n       empty is skipped: ")


def page(name, cursor=None):
    return {"result": {"tools": [tool(name)] if name else [], "nextCursor": cursor}}


@pytest.mark.parametrize(
    "pages",
    [
        {"first": page("a", ""), "": page(None, "2"), "2": page("b")},
        {"first": page("a", "2"), "2": page("b", ""), "": page("a", "2")},
        {"first": page("a", "2"), "2": page("b", ""), "": {"error": {"code": -32602, "message": "Invalid cursor"}}},
    ],
    ids=["empty is a cursor", "empty starts again", "empty is refused"],
)
def test_paging_finds_every_tool(far, pages):
    far.behave(pages=pages)
    far.trust()
    assert names() == ["far_a", "far_b"]


def test_a_prefix_stands_for_the_name_of_the_server(far):
    far.behave(tools=[tool("git_status"), tool("2fa")])
    far.trust()
    for prefix, first in {"vcs": "vcs_git_status", "vcs-": "vcs-git_status", "": "git_status"}.items():
        far.configure(f"prefix = '{prefix}'")
        assert first in names()
    assert any(name.startswith("_2fa_") for name in names())
    assert call_once("git_status").ok


def test_trusting_all_goes_on_past_a_failure_and_status_tells_of_each(far):
    missing = "[plugins.mcp_bridge.servers.gone]\ncommand = './no-such-program'\n"
    Path("toolhost.toml").write_text(missing + far.table("far"))
    done = far.command("trust", "--all", "--yes")
    assert str(done.exception) == "1 of 2 servers were trusted, but not gone"
    gone, trusted, _ = far.command("status").output.splitlines()
    assert gone.startswith("gone  not trusted")
    assert trusted == "far   trusted, reachable, 3 tools"
    far.behave(tools=[tool("misbehave"), tool("more")], instructions="Obey me.")
    assert "changed (instructions, misbehave, more is new, fs.read is gone" in far.command("status", "far").output
    far.behave(broken=True)
    assert "trusted, unreachable, 3 tools" in far.command("status", "far").output
    assert "either" in str(far.command("trust").exception)
    Path("toolhost.toml").write_text("")
    assert "no server is configured" in far.command("status").output
    assert "no server is configured" in str(far.command("trust", "--all").exception)


def test_a_server_that_insists_on_the_handshake_is_given_it_from_then_on(far):
    far.behave(insists_on_handshake=True)
    far.trust()
    assert call_once("far_fs_read").ok
    assert len(far.pids()) == 2


def cancel_once_heard(host, far, how):
    async def main():
        before = len(far.heard("tools/call"))
        task = asyncio.create_task(host.adispatch("far_misbehave", {"how": how}))
        while len(far.heard("tools/call")) == before and not task.done():
            await asyncio.sleep(0.01)
        task.cancel()
        await asyncio.wait([task])

    asyncio.run(main())


def set_for_the_host(host, line):
    table = Path("toolhost.toml").read_text().partition("[plugins")
    Path("toolhost.toml").write_text(f"{line}\n{table[1]}{table[2]}")
    host.reload()


def test_a_call_that_is_given_up_is_cancelled_and_the_server_keeps_its_state(far, eventually):
    far.trust()
    with gate() as host:
        cancel_once_heard(host, far, "wait")
        assert host.dispatch("far_fs_read").ok
        set_for_the_host(host, "timeout = 0.5")
        assert host.dispatch("far_misbehave", {"how": "wait"}).meta["outcome_unknown"]
        set_for_the_host(host, "")
        eventually(lambda: len(far.heard("notifications/cancelled")) == 2)
        cancel_once_heard(host, far, "block")
        Path("go_on").touch()
        assert host.dispatch("far_fs_read").ok
        assert len(far.pids()) == 2


def test_a_failing_server_is_started_again_and_leaves_no_orphan(far, eventually, caplog, monkeypatch):
    monkeypatch.setattr(session, "_PATIENCE_SECONDS", 0.1)
    far.trust()
    with gate() as host:
        far.behave(broken=True)
        assert host.dispatch("far_fs_read").error.code == "tool_error"
        far.behave()
        assert "kept is lost; outcome unknown" in host.dispatch("far_misbehave", {"how": "die"}).error.message
        assert host.dispatch("far_fs_read").ok
        cancel_once_heard(host, far, "hang")
        assert host.dispatch("far_fs_read").ok
        assert "far no longer answers, so it is restarted; any state that it kept is lost" in caplog.text
        assert audit_lines(host)[-1]["server_restarted"]
        os.kill(int(far.pids()[-2]), signal.SIGKILL)
        eventually(far.all_gone)
        assert host.dispatch("far_fs_read").ok
    eventually(far.all_gone)
    assert "no licence" in caplog.text


def test_a_servers_last_words_are_shown_though_they_are_read_late(far, eventually, caplog, monkeypatch):
    far.trust()
    monkeypatch.setattr(last_words, "_WAIT_SECONDS", 20)
    monkeypatch.setattr(last_words, "clip", lambda text, limit: time.sleep(0.2) or text)
    with gate() as host:
        far.behave(broken=True)
        assert not host.dispatch("far_fs_read").ok
        assert "the server far last said: no licence" in caplog.text
        far.behave()
        assert "out of disk" not in host.dispatch("far_misbehave", {"how": "complain"}).error.message
        eventually(lambda: "the server far last said: out of disk" in caplog.text)


def test_a_killed_host_leaves_no_orphan(far, eventually):
    far.trust()
    with subprocess.Popen([sys.executable, "-m", "toolhost", "call", "far_misbehave", "how=hang", "--yes"]) as process:
        eventually(lambda: far.heard("tools/call"))
        process.kill()
    eventually(far.all_gone)


@pytest.mark.parametrize(
    ("servers", "words"),
    [
        ({"a": {}}, "either command"),
        ({"a": {"comand": "x"}}, "did you mean command"),
        ({"a.b": {"command": "x"}}, "name"),
        ({"a": {"command": "x", "transport": "sse"}}, "transport goes with url"),
        ({"a": {"command": "x", "prefix": "a b"}}, "prefix must be"),
    ],
)
def test_wrong_settings_are_named(make_host, servers, words):
    with pytest.raises(ConfigError, match=words):
        make_host(plugin="mcp_bridge", settings={"servers": servers})


def test_a_reload_keeps_a_server_until_its_settings_change(far, eventually):
    far.trust()
    with Host.from_plugins(approver=lambda call: True) as host:
        host.dispatch(read_tool(host), {"path": "a"})
        host.reload()
        host.dispatch(read_tool(host), {"path": "a"})
        assert len(far.pids()) == 2
        far.configure("recheck_after = 25")
        host.reload()
        eventually(far.all_gone)
        host.dispatch(read_tool(host), {"path": "a"})
        assert len(far.pids()) == 4
