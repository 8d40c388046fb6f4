"""What goes in comes out, and nothing gets round a wrapper."""

import asyncio
import base64
import json
import os
import sys
from pathlib import Path

import pytest
from mcp import Client, StdioServerParameters
from opentelemetry import context, trace

from toolhost import Approved, Host, hookimpl
from toolhost_mcp_bridge.serving.server import build_server

ANY = {"name": "t", "inputSchema": {"type": "object"}}
PIXELS = bytes(range(256)) * 240
IMAGE = {"type": "image", "data": base64.b64encode(PIXELS).decode(), "mimeType": "image/png"}
SUMMARY = {"attachment": "image/png", "bytes": len(PIXELS)}
LINK = {"type": "resource_link", "uri": "file:///a.txt", "name": "a", "size": 3}
ADDRESS = "ann@example.com"


def text(words, **more):
    return {"type": "text", "text": words, **more}


def wire(model):
    return model.model_dump(mode="json", by_alias=True, exclude_none=True)


def as_client(host, steps, era="legacy"):
    async def main():
        async with Client(build_server(host), mode=era) as client:
            return await steps(client)

    return asyncio.run(main())


def served(host, far, result, **options):
    """Have the server give `result`, and return what a client of the gateway gets."""
    far.behave(**{**json.loads(Path("server.json").read_text()), "answer": {"result": result}})
    got = wire(as_client(host, lambda client: client.call_tool("far_t", {}, **options)))
    return {key: value for key, value in got.items() if key != "resultType" and value is not False}


@pytest.fixture
def mount(far):
    """Mount one tool, `far_t`, which takes anything."""
    hosts = []

    def make(settings="", definition=ANY, **options):
        far.behave(tools=[definition])
        far.configure(f"\n{settings}")
        far.trust()
        hosts.append(Host.from_plugins(**{"allow": "far_*", "auto_approve": "*", **options}))
        return hosts[-1]

    yield make
    for host in hosts:
        host.close()


def test_arguments_go_as_they_were_sent(mount):
    fields = {
        "hidden": {"type": "boolean", "default": False},
        "due": {"type": "string", "nullable": True},
        "state": {"type": "string", "enum": ["open"], "nullable": True},
        "size": {"oneOf": [{"type": "string"}, {"type": "integer"}], "nullable": True},
        "owner": {"$ref": "#/$defs/user", "nullable": True},
    }
    user = {"type": "object", "properties": {"admin": {"default": False}}}
    schema = {"type": "object", "properties": fields, "$defs": {"user": user}}
    host = mount(definition={"name": "t", "inputSchema": schema})
    for sent in ({}, {"hidden": False}, {"owner": {}}, dict.fromkeys(["due", "state", "size", "owner"])):
        assert host.dispatch("far_t", sent).value == sent
    for refused in ({"other": 1}, {"owner": 1}, {"state": "shut"}):
        assert host.dispatch("far_t", refused).error.code == "invalid_arguments"
    assert as_client(host, lambda client: client.list_tools()).tools[0].input_schema == schema


def test_a_value_that_looks_like_a_schema_stays_a_value(mount):
    column = {"type": ["int"], "nullable": True}
    schema = {"type": "object", "properties": {"one": {"enum": [column]}, "default": {"enum": [1], "nullable": True}}}
    sent = {"one": column, "default": None}
    assert mount(definition={"name": "t", "inputSchema": schema}).dispatch("far_t", sent).value == sent


def test_a_schema_without_fields_takes_any(mount):
    sent = {"a": None, "self": [1], "call": {"b": 2}}
    assert mount().dispatch("far_t", sent).value == sent


def test_the_current_span_reaches_the_server(mount, far):
    host, span = mount(), trace.NonRecordingSpan(trace.SpanContext(0xABC, 1, False, trace.TraceFlags(1)))
    host.dispatch("far_t")
    token = context.attach(trace.set_span_in_context(span))
    host.dispatch("far_t")
    context.detach(token)
    assert f"{0xABC:032x}" in far.heard("tools/call")[-1]["params"]["_meta"]["traceparent"]


@pytest.mark.parametrize("era", ["legacy", "auto"])
def test_a_client_gets_the_definition_and_the_instructions(far, era):
    definition = {
        **ANY,
        "title": "Thing",
        "annotations": {"readOnlyHint": True, "destructiveHint": False, "title": "A thing"},
        "outputSchema": {"type": "object", "properties": {"n": {"type": "integer", "default": None}}},
        "icons": [{"src": "data:,", "sizes": ["any"]}],
        "_meta": {"vendor/key": 1},
    }
    far.behave(tools=[definition], instructions="Be brief.")
    far.configure(far.table("near"))
    far.command("trust", "--all", "--yes")

    async def look(client):
        return client.instructions, [wire(tool) for tool in (await client.list_tools()).tools]

    with Host.from_plugins() as host:
        hints = {**definition["annotations"], "readOnlyHint": False}
        instructions, tools = as_client(host.scoped(allow=["far_*"]), look, era)
        assert tools == [{**definition, "name": "far_t", "annotations": hints}]
        assert instructions == "Be brief."
        assert "# The server near\n\nBe brief." in as_client(host.scoped(allow=["*_t"]), look, era)[0]
        assert as_client(host.scoped(allow=[]), look, era)[0] is None


NOTE = {"type": "resource", "resource": {"uri": "note://1", "mimeType": "text/plain", "text": "Hello"}}
FILE = {"type": "resource", "resource": {"uri": "file:///a", "blob": "AAEC"}}
RESULTS = [  # Each is a server's result, with the value that Python gets.
    ({"content": []}, None),
    ({"content": [text("one", annotations={"priority": 0.5}), text("two")], "_meta": {"a/b": 1}}, ["one", "two"]),
    ({"content": [text('{\n "n": 1\n}')], "structuredContent": {"n": 1}}, {"n": 1}),
    ({"content": [text('{"n": 1}'), text("Cut short.")], "structuredContent": {"n": 1}}, [{"n": 1}, "Cut short."]),
    ({"content": [IMAGE, text("a picture"), LINK]}, [SUMMARY, "a picture", LINK]),
    ({"content": [NOTE]}, "Hello"),
    ({"content": [FILE]}, {"attachment": "application/octet-stream", "bytes": 3, "name": "file:///a"}),
    ({"content": [text("no"), text("such note"), IMAGE], "structuredContent": {"code": 4}, "isError": True}, None),
    ({"content": [], "isError": True}, None),
]


def test_a_client_gets_each_block_and_python_gets_the_value(mount, far):
    host = mount()
    for result, value in RESULTS:
        assert served(host, far, result) == result
        assert host.dispatch("far_t").value == value
        assert host.dispatch("far_t").meta == {}


def test_a_redaction_searches_a_tools_blob_however_it_is_spelt(mount, far):
    host = mount("[[plugins.policy.redact]]\ntools = ['*']\npatterns = ['email']", require=["policy"])
    lead = "???>>> " * 9
    for encode in (base64.b64encode, base64.urlsafe_b64encode, base64.encodebytes):
        file = {"uri": "file:///a", "blob": encode(f"{lead}{ADDRESS}".encode()).decode()}
        [block] = served(host, far, {"content": [{"type": "resource", "resource": file}]})["content"]
        assert base64.b64decode(block["resource"]["blob"]).decode() == f"{lead}***"


def test_a_model_gets_a_file_once(mount, far):
    host = mount()
    result = {"content": [IMAGE], "structuredContent": {"content": [IMAGE], "src": f"data:;base64,{IMAGE['data']}"}}
    assert served(host, far, result) == result
    got = host.dispatch("far_t")
    assert [attachment.data for attachment in got.attachments] == [PIXELS]
    assert got.value[0]["src"] == f"(the attached image/png, {len(PIXELS)} bytes)"
    assert len(got.text) < 300


@pytest.mark.parametrize("read_only", [True, False])
def test_errors_are_worded_for_the_model(mount, far, read_only):
    host = mount("read_only = ['t']" if read_only else "")

    def failure(**answer):
        far.behave(tools=[ANY], answer=answer)
        return host.dispatch("far_t")

    assert failure(result={"content": [text("no"), text("note")], "isError": True}).error.message == "no\nnote"
    assert failure(error={"code": -32000, "message": "Out of paper"}).error.message == "Out of paper"
    sign_in = {"elicitations": [{"mode": "url", "url": "https://example.com/in?x=1", "message": "Link it"}]}
    assert "https://example.com/in?x=1" in failure(error={"code": -32042, "message": "No", "data": sign_in}).text
    assert "not valid base64" in failure(result={"content": [{**IMAGE, "data": "A"}]}).error.message
    garbled = failure(result={"content": [{"type": "hologram"}]})
    assert "not valid MCP" in garbled.error.message
    assert garbled.meta.get("outcome_unknown", False) is not read_only
    assert len(far.pids()) == 2


class Upper:
    @hookimpl
    async def toolhost_wrap_call(self, proceed):
        result = await proceed()
        if not isinstance(result.value, list):
            return result
        return result.with_value([part.upper() if isinstance(part, str) else part for part in result.value])


def test_a_client_gets_what_a_wrapper_made_of_the_blocks(mount, far):
    host = mount(plugins=[Upper()])
    got = served(host, far, {"content": [text("one"), IMAGE, LINK, NOTE], "_meta": {"a/b": "one"}})
    assert got == {"content": [text("ONE"), IMAGE, LINK, text("HELLO")]}
    assert served(host, far, {"content": [NOTE]}) == {"content": [NOTE]}


def test_a_client_gets_the_capped_text(mount, far):
    got = served(mount(max_result_chars=200), far, {"content": [text("x" * 500), IMAGE]})
    assert json.loads(got["content"][0]["text"])["truncated"]
    assert got["content"][1:] == [IMAGE]
    assert "x" * 200 not in str(got)


def test_text_that_the_value_leaves_out_does_not_get_round_the_cap(mount, far):
    host = mount(max_result_chars=200)
    compact = {"content": [text('{"n":1}')], "structuredContent": {"n": 1}}
    assert served(host, far, {**compact, "content": [text('{"n":1}')] * 100}) == compact
    assert served(host, far, {**compact, "content": [text(json.dumps({"n": 1}, indent=500))]}) == compact
    failed = {"content": [text("No."), {**LINK, "description": "x" * 500}], "isError": True}
    assert served(host, far, failed) == {"content": [text("No.")], "isError": True}


class Editor:
    @hookimpl
    def toolhost_approve(self):
        return Approved(by="bob", arguments={"amount": 5})


def test_a_client_is_told_of_an_approvers_edit(mount, far):
    host = mount(plugins=[Editor()], approver="Editor", auto_approve=[])
    got = served(host, far, {"content": [text("Paid.")]})
    assert json.loads(got["content"][0]["text"]) == {"arguments_changed_by_approver": {"amount": 5}, "result": "Paid."}


REDACT = "[[plugins.policy.redact]]\ntools = ['*']\npatterns = ['email']\n"


def test_nothing_gets_round_a_redaction(mount, far):
    pytest.importorskip("toolhost_policy")
    host = mount(REDACT, require=["policy"])
    for result in (
        {"content": [text("Write to"), text(ADDRESS)]},
        {"content": [text(json.dumps({"to": ADDRESS}, indent=2))], "structuredContent": {"to": ADDRESS}},
        {"content": [{**LINK, "description": ADDRESS}]},
        {"content": [text(ADDRESS)], "isError": True},
        {"content": [text("No.")], "structuredContent": {"to": ADDRESS}, "isError": True},
        {"content": [{"type": "resource", "resource": {"uri": f"mailto:{ADDRESS}", "text": "Hello"}}]},
        {"content": [text("Hello", _meta={"to": ADDRESS})]},
        {"content": [text("Hello")], "_meta": {"to": ADDRESS}},
        {"content": [text("Hello", annotations={"lastModified": f"today, by {ADDRESS}"})]},
    ):
        got = served(host, far, result)
        assert ADDRESS not in str(got)
        assert len(got["content"]) == len(result["content"])
    twice = {"content": [text(f'{{"to": "{ADDRESS}", "to": "x"}}')], "structuredContent": {"to": "x"}}
    assert ADDRESS not in str(served(host, far, twice))
    for harmless, _ in RESULTS[2:5]:
        assert served(host, far, harmless) == harmless


def test_a_stored_result_is_stored_redacted_and_still_fits_the_schema(mount, far):
    pytest.importorskip("toolhost_policy")
    pytest.importorskip("toolhost_approvals")
    definition = {**ANY, "outputSchema": {"type": "object", "required": ["to"]}}
    host = mount(f"{REDACT}[plugins.approvals]\nstore = 'queue.db'", definition, require=["policy", "approvals"])
    result = {"content": [text("Sent.")], "structuredContent": {"to": ADDRESS}}
    first, again = (served(host, far, result, meta={"toolhost/idempotency_key": "k"}) for _ in range(2))
    assert first == {"content": [text('{"to":"***"}'), text("Sent.")], "structuredContent": {"to": "***"}}
    assert again == first
    assert len(far.heard("tools/call")) == 1
    assert not any(ADDRESS.encode() in file.read_bytes() for file in Path().glob("queue.db*"))


def test_a_text_that_was_cut_inside_a_character_still_arrives(mount, far):
    assert served(mount(), far, {"content": [text("cut \ud83d")]}) == {"content": [text("cut \ufffd")]}


@pytest.mark.usefixtures("start_in_forks")
def test_serve_keeps_a_server_through_a_cancelled_call_and_stops_it_at_a_reload_and_at_the_end(far, eventually):
    far.trust()
    far.configure("read_only = ['*']")
    long = {"content": [text(json.dumps({"rows": ["x"] * 20_000}))], "structuredContent": {"rows": ["x"] * 20_000}}

    async def main():
        command = ["-m", "toolhost", "serve", "--reload"]
        async with Client(StdioServerParameters(command=sys.executable, args=command, env=dict(os.environ))) as client:
            waiting = asyncio.create_task(client.call_tool("far_misbehave", {"how": "wait"}))
            await asyncio.to_thread(eventually, lambda: far.heard("tools/call"))
            waiting.cancel()
            await asyncio.to_thread(eventually, lambda: far.heard("notifications/cancelled"))
            assert (await client.call_tool("far_misbehave", {"how": "well"})).structured_content == {"how": "well"}
            assert len(far.pids()) == 2
            far.configure("read_only = ['*']\nrecheck_after = 9")
            await asyncio.to_thread(eventually, far.all_gone)
            far.behave(answer={"result": long})
            assert (await client.call_tool("far_misbehave")).structured_content == long["structuredContent"]

    asyncio.run(main())
    assert len(far.pids()) == 4
    eventually(far.all_gone)
