"""A tool that is not listed takes the gate for a front end, and no model comes by it."""

import pytest

from toolhost import Call, Host, Inject, Tool, ToolDefinitionError, hookimpl, tool


@tool(read_only=True, name="notes/read", listed=False)
def read(call: Inject[Call]) -> str:
    """Read."""
    return call.masked_text("a secret")


def test_only_dispatch_reaches_it(make_host):
    host = make_host([read, Tool.forwarder("run", "Run a tool.")])
    assert (list(host.tools), list(host.unlisted_tools), host.withheld_tools) == (["run"], ["notes/read"], [])
    assert host.dispatch("notes/read").ok
    assert host.dispatch("run", {"name": "notes/read"}).error.code == "not_allowed"
    assert "notes/read" not in host.dispatch("notes/red").error.message
    assert host.respond({"name": "notes/read"}, "mcp")[0]["isError"]


def test_all_tools_has_it_beside_the_listed_ones(make_host):
    host = make_host([read, Tool.forwarder("run", "Run a tool.")])
    assert list(host.all_tools) == ["run", "notes/read"]
    assert list(host.scoped(allow="*").all_tools) == ["run"]


def test_a_view_that_keeps_it_out_has_no_info_on_it(make_host):
    host = make_host([read])
    assert host.tool_info("notes/read").tool is read
    with pytest.raises(KeyError):
        host.scoped(allow="*").tool_info("notes/read")


def test_a_models_guess_does_not_keep_it_from_the_replys_other_tools(make_host):
    @tool(read_only=True)
    def summary(host: Inject[Host]) -> bool:
        """Read on the model's behalf."""
        return host.dispatch("notes/read").ok

    names, results = ["notes/read", "summary"], {}
    reply = {"role": "assistant", "content": [{"type": "tool_use", "id": n, "name": n, "input": {}} for n in names]}
    make_host([read, summary]).respond(reply, "anthropic", on_result=lambda call, got: results.update({call.name: got}))
    assert (results["notes/read"].error.code, results["summary"].value) == ("not_allowed", True)


@pytest.mark.parametrize(("allow", "opens"), [("*", False), ("notes*", False), ("*/*", True), ("notes/read", True)])
def test_only_a_pattern_with_a_slash_opens_it(make_host, allow, opens):
    assert make_host([read], allow=allow).dispatch("notes/read").ok == opens
    assert make_host([read]).scoped(allow=allow).dispatch("notes/read").ok == opens


def test_any_pattern_denies_it(make_host):
    assert make_host([read], deny="notes*").dispatch("notes/read").error.code == "not_allowed"


@pytest.mark.parametrize("change", [{"name": "read"}, {"listed": True}])
def test_a_slash_in_a_name_is_for_it_alone(change):
    with pytest.raises(ToolDefinitionError, match="its name"):
        Host([read.replace(**change)])


def test_a_tool_can_have_a_text_masked_by_the_hooks(make_host):
    class Masks:
        @hookimpl
        def toolhost_mask_text(self, text):
            return text.replace("secret", "***")

    assert make_host([read], plugins=[Masks()]).dispatch("notes/read").value == "a ***"
