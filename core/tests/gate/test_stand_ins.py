"""Tools that stand for others in the definitions, and forwarders."""

import json
import threading
from decimal import Decimal

import pytest
from pydantic import SecretStr

from toolhost import Attachment, Call, Inject, Pending, Tool, ToolDefinitionError, ToolError, hookimpl, tool
from toolhost.formats import FORMATS
from toolhost.testing import audit_lines


@tool(read_only=True)
def shop_count(shelf: int) -> int:
    """Count what is on a shelf."""
    return shelf * 2


@tool(timeout=500, idempotent=True)
def shop_pay(amount: Decimal, card: SecretStr, call: Inject[Call]) -> dict:
    """Pay."""
    call.progress(1, 2)
    if amount < 0:
        raise ToolError(f"{card.get_secret_value()} can't be credited")
    return {"key": call.idempotency_key, "seconds": call.remaining()}


@tool(read_only=True, private=True)
def shop_photo() -> Attachment:
    """Take a photo."""
    return Attachment(b"png", "image/png")


@tool(read_only=True)
def greet() -> str:
    """Greet."""
    return "hello"


@tool(read_only=True, stands_for="shop_*")
def menu() -> str:
    """List the shop's tools."""
    return "shop_count"


RUN = Tool.forwarder("run", "Run one of the shop's tools.", stands_for=["shop_*"])
TOOLS = [shop_count, shop_pay, shop_photo, greet, menu, RUN]
CARD = "4000-1234"
PAYMENT = {"amount": "5", "card": CARD}


def reply(*calls):
    functions = [{"name": name, "arguments": json.dumps(arguments)} for name, arguments in calls]
    return {"tool_calls": [{"id": str(number), "function": function} for number, function in enumerate(functions)]}


@pytest.mark.parametrize(
    ("options", "scope", "offered"),
    [
        ({}, {}, ["greet", "menu", "run"]),
        ({"allow": ["shop_*"]}, {}, ["menu", "run"]),
        ({}, {"allow": ["shop_count"]}, ["menu", "run"]),
        ({}, {"allow": ["shop_coun[t]", "gree?"]}, ["greet", "menu", "run"]),
        ({"allow": ["greet"]}, {}, ["greet"]),
        ({}, {"allow": ["greet", "menu", "run"]}, ["greet"]),
        ({"allow": ["shop_photo"]}, {"private": False}, []),
        ({"deny": ["run"]}, {}, ["shop_count", "shop_pay", "shop_photo", "greet"]),
    ],
)
def test_stand_ins_are_offered_where_they_have_something_to_stand_for(make_host, options, scope, offered):
    view = make_host(TOOLS, **options).scoped(**scope)
    assert list(view.offered_tools) == offered
    assert [definition["name"] for definition in view.tool_definitions("mcp")] == offered


def test_a_stand_in_is_allowed_only_with_a_tool_that_it_stands_for(make_host):
    host = make_host(TOOLS)
    assert host.scoped(allow=["shop_count"]).dispatch("menu").ok
    assert host.scoped(allow=["greet"]).dispatch("menu").error.code == "not_allowed"


def test_a_replaced_tool_can_still_be_called(make_host):
    assert make_host(TOOLS).dispatch("shop_count", {"shelf": 1}).value == 2


@pytest.mark.parametrize("unfit", [menu.replace(read_only=False), RUN.replace(read_only=True)])
def test_a_stand_in_neither_writes_nor_falsely_claims_to_read(make_host, unfit):
    with pytest.raises(ToolDefinitionError, match="either read-only or a forwarder"):
        make_host([unfit])


@pytest.mark.parametrize("repair", [True, False])
@pytest.mark.parametrize("spell", [dict, json.dumps])
@pytest.mark.parametrize(
    ("name", "arguments"),
    [
        ("shop_count", {"shelf": 2}),
        ("shop_count", {"shelf": "2"}),
        ("shop_count", {"shelve": 2}),
        ("shop_photo", {}),
        ("shop_pay", {**PAYMENT, "amount": "-1"}),
        ("shop_pai", PAYMENT),
        ("greet", {}),
    ],
)
def test_a_forwarded_call_ends_as_a_direct_one_does(make_host, name, arguments, spell, repair):
    host = make_host(TOOLS, approver=lambda call: True, deny=["greet"], repair=repair)
    direct = host.dispatch(name, arguments)
    forwarded = host.dispatch("run", {"name": name, "arguments": spell(arguments)})
    assert forwarded.text == direct.text
    assert forwarded.error == direct.error
    assert [part.data for part in forwarded.attachments] == [part.data for part in direct.attachments]
    varying = dict.fromkeys(["call_id", "timestamp", "duration_ms"])
    first, second = [line | varying for line in audit_lines(host)]
    assert second == first | {"forwarded_by": "run"}
    assert CARD not in host.log_path.read_text()


def test_the_named_tool_is_asked_about_once_and_keeps_its_ticket(make_host):
    asked = []
    host = make_host(TOOLS, approver=lambda call: asked.append(call.tool) or Pending("T1"), auto_approve=["run"])
    assert host.dispatch("run", {"name": "shop_pay", "arguments": PAYMENT}).meta == {"approval": "T1"}
    assert asked == ["shop_pay"]


def test_the_named_tool_keeps_its_deadline_key_and_progress(make_host):
    host, reports = make_host(TOOLS, auto_approve=["shop_pay"], timeout=5), []
    sent = {"name": "shop_pay", "arguments": PAYMENT}
    value = host.dispatch("run", sent, idempotency_key="k", on_progress=lambda *report: reports.append(report)).value
    assert value["seconds"] > 400
    assert value["key"] == "k"
    assert reports == [(1, 2, None)]


def test_a_reply_derives_the_same_key_either_way(make_host):
    host = make_host(TOOLS, auto_approve=["shop_pay"])
    replies = [reply(("shop_pay", PAYMENT)), reply(("run", {"name": "shop_pay", "arguments": json.dumps(PAYMENT)}))]
    keys = {json.loads(host.respond(one, "openai", idempotency_key="k")[-1]["content"])["key"] for one in replies}
    assert len(keys) == 1


def test_hooks_see_only_the_named_tool(make_host):
    class Guard:
        @hookimpl
        def toolhost_before_call(self, call):
            return f"no {call.tool}"

    result = make_host(TOOLS, plugins=[Guard()]).dispatch("run", {"name": "greet"})
    assert "no greet" in result.error.message


@pytest.mark.parametrize("scope", [{"allow": ["shop_count"]}, {"private": False}])
def test_a_forwarder_reaches_nothing_outside_the_view(make_host, scope):
    assert make_host(TOOLS).scoped(**scope).dispatch("run", {"name": "shop_photo"}).error.code == "not_allowed"


def test_forwarded_reads_run_side_by_side(make_host):
    barrier = threading.Barrier(2, timeout=20)
    host = make_host([Tool("shop_meet", "Meet.", lambda: barrier.wait(), read_only=True), RUN])
    messages = host.respond(reply(*[("run", {"name": "shop_meet"})] * 2), "openai")
    assert {message["content"] for message in messages[1:]} == {"0", "1"}


def test_a_number_that_would_lose_digits_is_refused_as_in_a_direct_call(make_host):
    sent = '{"name": "shop_pay", "arguments": {"amount": 0.12345678901234567891, "card": "x"}}'
    assert "more digits" in make_host(TOOLS).dispatch("run", sent).error.message


@pytest.mark.parametrize(
    ("name", "sent", "options", "words"),
    [
        ("run", {"name": "shop_pay", **PAYMENT}, {}, "put what shop_pay takes inside arguments"),
        ("run", {"arguments": PAYMENT}, {}, "name must be the name"),
        ("run", {"name": "run", "arguments": {"name": "shop_pay", "arguments": PAYMENT}}, {}, "only passes a call on"),
        ("run", {"name": "shop_pay", "arguments": json.dumps(PAYMENT)[:-1]}, {}, "not valid JSON"),
        ("run", {"name": "shop_pay", "arguments": [PAYMENT]}, {}, "must be a JSON object"),
        ("run", {"name": "shop_pay", "arguments": PAYMENT}, {"deny": ["run"]}, "run is not allowed"),
        ("runn", {"name": "shop_pay", "arguments": PAYMENT}, {}, "no tool named runn"),
    ],
)
def test_a_call_that_cannot_be_forwarded_is_logged_without_its_secrets(make_host, name, sent, options, words):
    host = make_host(TOOLS, **options)
    assert words in host.dispatch(name, sent).error.message
    assert len(audit_lines(host)) == 1
    assert CARD not in host.log_path.read_text()


@pytest.mark.parametrize("format", FORMATS)
def test_a_forwarder_fits_every_strict_format(make_host, format, caplog):
    written = json.dumps(make_host(TOOLS).tool_definitions(format, strict=True))
    assert ("written as text" in written) == (format not in ("mcp", "ollama"))
    assert not caplog.records


def test_a_forwarder_does_nothing_without_a_host():
    with pytest.raises(ToolError, match="give the call to a host"):
        RUN(name="greet")
