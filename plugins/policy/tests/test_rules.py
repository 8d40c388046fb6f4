import asyncio
import subprocess
import sys
from decimal import Decimal
from enum import Enum
from pathlib import Path
from typing import Annotated, Literal
from uuid import UUID

import pytest
from hypothesis import given
from hypothesis import strategies as st
from pydantic import AfterValidator, BaseModel, Field, HttpUrl, StringConstraints

from toolhost import Approved, ConfigError, Host, Tool, tool
from toolhost.testing import audit_lines, check_plugin
from toolhost_policy.expressions.shapes import Shape
from toolhost_policy.expressions.values import for_cel


def rule(when, then="deny", tools=("refund",), **more):
    return {"tools": list(tools), "when": when, "then": then, "reason": "it fired", **more}


def fires(host, name, arguments):
    result = host.dispatch(name, arguments)
    assert result.ok or result.error.message == "it fired", result.text
    return not result.ok


def test_a_rule_asks_even_about_an_auto_approved_tool(guarded):
    asked = []
    host = guarded(rules=[rule("arguments.amount > 100", "ask")], approver=lambda call: asked.append(call) or True)
    assert host.dispatch("refund", {"amount": 100}).ok
    assert host.dispatch("refund", {"amount": 101}).ok
    assert [call.approval_reason for call in asked] == ["it fired"]
    assert [line.get("asked_by_rule") for line in audit_lines(host)] == [None, "rule 1"]


def test_an_async_caller_is_held_to_the_rules(guarded):
    result = asyncio.run(guarded(rules=[rule("true")]).adispatch("refund", {"amount": 1}))
    assert result.error.code == "denied"


def test_deny_beats_ask_and_the_log_names_the_rule(guarded):
    host = guarded(rules=[rule("true", "ask"), rule("true", name="no refunds")], approver=lambda call: True)
    assert host.dispatch("refund", {"amount": 1}).error.code == "denied"
    [line] = audit_lines(host)
    assert line["denied_by_rule"] == "no refunds"
    assert "asked_by_rule" not in line


def test_every_rule_that_asks_is_named(guarded):
    host = guarded(rules=[rule("true", "ask"), rule("false", "ask"), {"tools": ["re*"], "then": "ask"}])
    assert host.dispatch("refund", {"amount": 1}).error.code == "not_approved"
    [line] = audit_lines(host)
    assert line["asked_by_rule"] == "rule 1, rule 3"
    assert line["approval_reason"] == "it fired; the policy asks about this call (rule 3)"


def test_an_approvers_edit_is_held_to_the_rules(guarded):
    rules = [rule("arguments.amount > 100", "ask"), rule("arguments.amount > 1000")]
    host = guarded(rules=rules, approver=lambda call: Approved(arguments={"amount": 5000}))
    assert host.dispatch("refund", {"amount": 101}).error.code == "denied"
    [line] = audit_lines(host)
    assert line["asked_by_rule"] == "rule 1"
    assert line["denied_by_rule"] == "rule 2"


@pytest.mark.parametrize(
    ("amount", "over"),
    [
        *((amount, True) for amount in (101, 100.01, "149.90", "1e3", " 101 ", "+101.", 10**30, "1e999")),
        ("100.00000000000000000000001", True),
        *((amount, False) for amount in (100, 100.0, "100.00", "99", "-500", "99.999999999999999999999")),
    ],
)
def test_an_amount_is_a_number_however_it_is_written(guarded, amount, over):
    assert fires(guarded(rules=[rule("arguments.amount > 100")]), "refund", {"amount": amount}) is over


def test_comparisons_agree_with_decimal(guarded):
    host = guarded(rules=[rule("arguments.amount >= 149.9")])

    @given(st.integers(-999, 999), st.integers(0, 24))
    def check(step, places):
        amount = Decimal("149.9") + Decimal(step).scaleb(-places)
        assert fires(host, "refund", {"amount": str(amount)}) is (amount >= Decimal("149.9"))

    check()


@pytest.mark.parametrize(
    "when",
    [
        "arguments.lines[0].price == 149.9",
        "arguments.lines.exists(line, line.price * line.quantity > 100)",
        "arguments.lines[0].sku == '007' && arguments.code == '007'",
        "arguments.weight / 2 == 1.5 && arguments.weight + 1 == 4 && 4 - arguments.weight == 1",
        "arguments.count > 2.5 && arguments.count % 2 == 1 && arguments.count in [3.0]",
        "double(arguments.lines[0].sku) > 6 && size(arguments.lines) < 1.5 && double(arguments.count) == 3",
        "arguments['count'] == 3 && 'count' in arguments && size(arguments) == 4",
        "{'a': arguments.count}.a == 3 && [arguments.weight][0] == 3",
        "tool.matches('^q') && matches(tool, tool)",
        "tool == 'quote' && source == 'app' && caller.upperAscii() == 'ANN' && attributes.limit < 2.5",
        "now > timestamp('2020-01-01T00:00:00Z') && now.getHours() < 24 // a comment",
    ],
)
def test_what_a_condition_sees(guarded, when):
    host = guarded(rules=[rule(when, tools=["quote"]), rule("false", tools=["quote"])])
    view = host.scoped(caller="ann", attributes={"limit": 2}, source="app")
    assert fires(
        view,
        "quote",
        {"lines": [{"sku": "007", "price": "149.90", "quantity": 1}], "weight": 3, "count": 3.0, "code": "007"},
    )


def test_defaults_are_seen_and_a_caller_with_no_name_is_null(guarded):
    assert fires(guarded(rules=[rule("arguments.order == 'A-1' && caller == null")]), "refund", {"amount": 1})


@pytest.mark.parametrize(
    ("when", "arguments", "cause"),
    [
        ("attributes.role == 'intern'", {}, 'Key not found in map : "role"'),
        ("arguments.note.startsWith('a')", {}, "No matching overloads"),
        ("arguments.order", {}, "neither true nor false"),
        ("arguments.amount / 0 > 1", {}, "division by zero"),
        ("!arguments.order.endsWith('-1')", {"order": "A-1\0B-2"}, "arguments.order holds a NUL character"),
        ("size(arguments) > 9", {"note": "\0"}, "arguments.note holds a NUL character"),
    ],
)
def test_a_rule_that_cannot_be_evaluated_refuses_the_call(guarded, when, arguments, cause):
    host = guarded(rules=[rule("true", "ask"), rule(when, "ask")], approver=lambda call: True)
    result = host.dispatch("refund", {"amount": 1, **arguments})
    assert result.error.code == "denied"
    assert cause in result.error.message
    assert audit_lines(host)[0]["denied_by_rule"] == "rule 2"


def test_a_nul_in_the_callers_name_is_no_way_to_be_someone_else(guarded):
    host = guarded(rules=[rule("caller != 'ann'")])
    assert "NUL" in host.scoped(caller="ann\0x").dispatch("refund", {"amount": 1}).error.message


def test_an_argument_that_no_rule_reads_does_not_matter(guarded):
    assert not fires(guarded(rules=[rule("arguments.amount > 100")]), "refund", {"amount": 1, "note": "\0"})


def test_too_long_a_loop_refuses_the_call(guarded):
    host = guarded(rules=[rule("arguments.value.exists(a, arguments.value.exists(b, a + b < 0))", tools=["echo"])])
    assert "budget" in host.dispatch("echo", {"value": list(range(200))}).error.message


def test_rules_too_long_to_be_evaluated_together_still_hold(guarded):
    rules = [rule(f"arguments.order == '{letter * 60_000}'") for letter in "ab"]
    assert fires(guarded(rules=rules), "refund", {"amount": 1, "order": "b" * 60_000})


def test_a_hand_written_schema_is_followed_through_its_references(guarded):
    money = {"type": "string", "format": "decimal"}
    schema = {"type": "object", "$defs": {"a/b": money}, "additionalProperties": {"$ref": "#/$defs/a~1b"}}
    pay = Tool("pay", "Pay.", lambda **amounts: None, schema)
    assert fires(guarded(tools=[pay], rules=[rule("arguments.eur > 100", tools=["pay"])]), "pay", {"eur": "149.90"})


@pytest.mark.parametrize(
    ("when", "problem"),
    [
        ("arguments.amount >", "rule 1: `when` doesn't compile: at line 1, column 19"),
        ("arguments.amount > 1 and true", "CEL has ==, &&"),
        ("amount > 100", "undeclared reference to 'amount'; the variables are tool, arguments"),
        ("arguments.order.matches('(')", "invalid regular expression"),
        ("tool", "must be true or false"),
        ("__import__('os')", "undeclared reference"),
        ("arguments.amuont > 1", "rule 1 reads arguments.amuont, which none of its tools has; did you mean amount?"),
        ("has(arguments.zzz)", "they have: amount, note, order, password"),
        ("arguments.order == 1042", "compares arguments.order with a number, which it never is"),
        ("0 != arguments.order", "compares arguments.order with a number"),
        ("arguments.amount in [1, '5']", "compares arguments.amount with a string, which it never is; remove"),
        ("arguments['zzz'] > 1", "arguments.zzz"),
        ("[1].exists(n, n == arguments.zzz)", "arguments.zzz"),
    ],
)
def test_a_wrong_rule_is_an_error_at_start(guarded, when, problem):
    with pytest.raises(ConfigError) as error:
        guarded(rules=[rule(when)])
    assert problem in str(error.value)


class Speed(Enum):
    SLOW = "slow"
    EXPRESS = "express"


class Parcel(BaseModel):
    size: Literal["small", "large"]


@tool
def ship(
    speed: Speed = Speed.SLOW,
    wrap: Literal["paper", "box"] | None = None,
    floor: Literal[1, 2] = 1,
    count: int | Literal["all"] = 1,
    parcels: list[Parcel] = [],  # noqa: B006
    flags: list[Literal["fragile", "cold"]] = [],  # noqa: B006
    sizes: dict[str, Literal["small"]] = {},  # noqa: B006
    note: Literal["none"] | str = "",
    way: Literal["air", "sea"] = "any",
    either: Parcel | dict[str, str] | None = None,
): ...


@pytest.mark.parametrize(
    ("when", "problem"),
    [
        ("arguments.speed == 'expres'", 'arguments.speed with "expres", which it never is; did you mean "express"?'),
        ("'SLOW' != arguments.speed", 'with "SLOW", which it never is'),
        ("arguments.wrap in ['box', 'crate']", 'with "crate", which it never is; it may be: "paper", "box"'),
        ("arguments.floor == 3", "it may be: 1, 2"),
        ("arguments.count == 'al'", 'did you mean "all"'),
        ("arguments.parcels.exists(p, p.size == 'larg')", "arguments.parcels[].size"),
        ("arguments.parcels[0].size == 'larg'", "arguments.parcels[].size"),
        ("'fragil' in arguments.flags", 'did you mean "fragile"'),
    ],
)
def test_a_value_that_an_enum_lacks_is_an_error_at_start(guarded, when, problem):
    with pytest.raises(ConfigError) as error:
        guarded(tools=[ship], rules=[rule(when, tools=["ship"])])
    assert problem in str(error.value)


@pytest.mark.parametrize(
    "policy",
    [
        {"rules": [rule("history.exists(c, c.arguments.wrap == 'bx')", tools=["ship"], remember=["ship"])]},
        {"limits": [{"tools": ["ship"], "rate": "1/day", "cost": "arguments.wrap == 'bx' ? 1 : 0"}]},
    ],
)
def test_enums_are_checked_in_every_kind_of_expression(guarded, policy):
    with pytest.raises(ConfigError, match='did you mean "box"'):
        guarded(tools=[ship], **policy)


@pytest.mark.parametrize(
    ("when", "arguments"),
    [
        ("arguments.speed == 'express'", {"speed": "express"}),
        ("arguments.floor == 2.0", {"floor": 2}),
        ("arguments.count == 7", {"count": 7}),
        ("arguments.note == 'other'", {"note": "other"}),
        ("arguments.way == 'any'", {}),
        ("'top' in arguments.sizes", {"sizes": {"top": "small"}}),
        ("arguments.either.size == 'huge'", {"either": {"size": "huge"}}),
    ],
)
def test_a_value_that_can_come_is_no_error(guarded, when, arguments):
    assert fires(guarded(tools=[ship], rules=[rule(when, tools=["ship"])]), "ship", arguments)


def test_a_value_need_be_in_only_one_tools_enum(guarded):
    @tool
    def post(wrap: Literal["envelope"]): ...

    host = guarded(tools=[ship, post], rules=[rule("arguments.wrap == 'envelope'", tools=["*"])])
    assert fires(host, "post", {"wrap": "envelope"})


BAG = {"properties": {"wrap": {"const": "bag"}}}


@pytest.mark.parametrize(
    "rules",
    [
        {"required": ["wrap"]},
        {"if": {"required": ["to"]}, "then": BAG},
        {"dependentSchemas": {"to": BAG}},
        {"properties": {"to": {}, "wrap": {"anyOf": [{"const": "tube"}], "allOf": [{"default": "bag"}]}}},
    ],
)
def test_a_value_may_come_by_another_tools_further_rules(guarded, rules):
    post = Tool("post", "Post.", lambda **sent: None, {"type": "object", "properties": {"to": {}}} | rules)
    host = guarded(tools=[ship, post], rules=[rule("arguments.wrap == 'bag'", tools=["*"])])
    assert not fires(host, "ship", {"wrap": "box"})


def test_a_value_may_come_inside_a_default(guarded):
    @tool
    def pack(flags: list[Literal["cold"]] = ["plain"]): ...  # noqa: B006

    assert fires(guarded(tools=[pack], rules=[rule("'plain' in arguments.flags", tools=["pack"])]), "pack", {})


def test_an_argument_need_be_in_only_one_tool_even_a_withheld_one(guarded):
    when = "has(arguments.amount) && tool != 'arguments.zzz'"
    assert not fires(guarded(rules=[rule(when, tools=["*"])], deny=["refund"]), "echo", {})


def test_a_rule_that_matches_no_tool_is_a_warning(guarded, caplog):
    guarded(rules=[rule("arguments.zzz > 1", tools=["refnud"])])
    assert caplog.messages == ["plugin policy: rule 1: the pattern refnud matches no tool; did you mean refund?"]


def test_two_entries_cannot_share_a_name(guarded):
    with pytest.raises(ConfigError, match="2 entries are named rule 2"):
        guarded(rules=[rule("true", name="rule 2"), rule("true")])


@pytest.mark.parametrize(
    "policy",
    [
        {"rules": [rule("true")]},
        {"limits": [{"tools": ["*"], "rate": "1/day"}]},
        {"redact": [{"tools": ["*"], "keys": ["a"]}]},
    ],
)
def test_a_policy_must_be_required(guarded, policy):
    with pytest.raises(ConfigError, match=r'add require = \["policy"\]'):
        guarded(**policy, require=[])


def test_a_reload_checks_the_rules_against_the_new_tools(write):
    code = "from toolhost import tool\n@tool(read_only=True)\ndef pay({}): ..."
    write("pay.py", code.format("amount: str"))
    write(
        "toolhost.toml",
        'require = ["policy"]\n[[plugins.policy.rules]]\ntools = ["pay"]\nwhen = "arguments.amount > 1"\nthen = "deny"',
    )
    with Host.from_plugins(load=["pay.py"]) as host:
        assert "could not check" in host.dispatch("pay", {"amount": "1"}).error.message
        write("pay.py", "from decimal import Decimal\n" + code.format("amount: Decimal"))
        host.reload()
        assert host.dispatch("pay", {"amount": "1"}).ok
        write("pay.py", code.format("total: int"))
        with pytest.raises(ConfigError, match="none of its tools has"):
            host.reload()


def test_a_missing_evaluator_is_an_error(guarded, monkeypatch):
    monkeypatch.setitem(sys.modules, "cel_expr_python", None)
    with pytest.raises(ConfigError, match="rules need cel-expr-python"):
        guarded(rules=[rule("true")])


def test_with_no_settings_nothing_more_is_imported():
    check_plugin("policy")
    code = "import sys, toolhost; toolhost.Host.from_plugins().dispatch('none'); print(*sys.modules)"
    loaded = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True).stdout.split()
    assert [name for name in loaded if name.startswith("toolhost_policy")] == ["toolhost_policy"]


def test_each_place_of_a_tuple_has_its_own_type():
    schema = {"prefixItems": [{"type": "string"}, {"type": ["number", "string"]}]}
    assert for_cel(["42", "1.50", "7"], Shape.of(schema)) == ["42", 1.5, "7"]


Folded = Annotated[str, StringConstraints(strip_whitespace=True, to_lower=True)]


class Share(BaseModel):
    folder: Folded
    copies: int = 1


@pytest.mark.parametrize(
    ("kind", "when", "forbidden", "harmless"),
    [
        (Path, "arguments.value != null && arguments.value.lowerAscii().endsWith('.env')", ".env/", ".env.example"),
        (Path, "arguments.value == 'keys/id'", "./keys//id", "keys/id.pub"),
        (UUID, f"arguments.value == '{UUID(int=0xABC)}'", str(UUID(int=0xABC)).upper(), str(UUID(int=1))),
        (HttpUrl, "arguments.value.startsWith('https://admin.')", "https://Admin.example.com", "https://example.com"),
        (Folded, "arguments.value == 'salaries'", "Salaries ", "Sales "),
        (list[Share], "arguments.value.exists(s, s.folder == 'hr' && s.copies == 1)", [{"folder": " HR"}], []),
        (Annotated[int, AfterValidator(lambda euros: euros * 100)], "arguments.value > 500", 6, 5),
    ],
)
def test_a_rule_judges_what_the_function_gets(guarded, kind, when, forbidden, harmless):
    received = []

    @tool
    def use(value: kind):
        received.append(value)

    host = guarded(tools=[use], rules=[rule(when, tools=["use"])])
    assert fires(host, "use", {"value": forbidden})
    assert not received
    assert not fires(host, "use", {"value": harmless})


def test_a_rule_sees_a_default_from_a_factory(guarded):
    @tool
    def post(channels: Annotated[list[str], Field(default_factory=lambda: ["all"])]): ...

    assert fires(guarded(tools=[post], rules=[rule("'all' in arguments.channels", tools=["post"])]), "post", {})


def test_a_rule_reads_an_argument_by_its_name_in_the_schema(guarded):
    @tool
    def send(sender: Annotated[Folded, Field(alias="from")]): ...

    host = guarded(tools=[send], rules=[rule("arguments['from'] == 'ceo'", tools=["send"])])
    assert fires(host, "send", {"from": "CEO"})


@pytest.mark.parametrize(
    "when",
    [
        "arguments.amount * 3 > 0.3",
        "arguments.amount * 3.0 != 0.3",
        "arguments.amount + 0.2 > 0.3",
        "100.1 - 100.0 < arguments.amount",
        "arguments.amount / 0.01 != 10 || 0.3 / arguments.amount < 3",
        "[3.0].exists(n, -(arguments.amount * n) < -0.3)",
        "100.0 / 3 * 3 > 100",
    ],
)
def test_money_compares_rightly_at_the_boundary(guarded, when):
    assert not fires(guarded(rules=[rule(when)]), "refund", {"amount": "0.10"})


def test_arithmetic_agrees_with_decimal(guarded):
    when = "arguments.lines[0].price * arguments.count - arguments.lines[1].price != arguments.lines[2].price"
    host = guarded(rules=[rule(when, tools=["quote"])])

    @given(*[st.decimals(-(10**7), 10**7, places=2)] * 2, st.integers(0, 1000))
    def check(price, discount, count):
        lines = [{"sku": "", "price": str(each)} for each in (price, discount, price * count - discount)]
        assert not fires(host, "quote", {"lines": lines, "count": count})

    check()


@pytest.mark.parametrize("sent", [1, "1"])
@pytest.mark.parametrize(
    "when", ["{} == 1", "'1' == {}", "{} in [5, 1]", "!({} != 1)", "[{0}].size() == 1 && {0} == 1"]
)
def test_a_number_equals_its_text(guarded, when, sent):
    rules = [
        rule(when.format("arguments.code"), tools=["quote"]),
        rule(when.format("arguments.value.id"), tools=["echo"]),
    ]
    host = guarded(rules=rules)
    assert fires(host, "quote", {"lines": [], "code": sent})
    assert fires(host, "echo", {"value": {"id": sent}})
    assert not fires(host, "quote", {"lines": [], "code": "01"})


def test_a_number_equals_its_text_inside_a_list(guarded):
    for when in ("1 in arguments.value", "arguments.value.exists(id, id == 1)"):
        assert fires(guarded(rules=[rule(when, tools=["echo"])]), "echo", {"value": [3, "1"]})


def test_a_listing_says_that_a_rule_may_ask(cli, write):
    config = 'require = ["policy"]\nauto_approve = ["send_email"]\n[[plugins.policy.rules]]\ntools = ["send_email"]\n'
    for then, access in (("ask", "may need approval"), ("log", "auto-approved")):
        write("toolhost.toml", f'{config}then = "{then}"')
        [row] = [line for line in cli("list").stdout.splitlines() if line.startswith("send_email")]
        assert [words for words in ("may need approval", "auto-approved") if words in row] == [access]
