"""Repair, refusals and their wording, and limits on input."""

import json
import subprocess
import sys
from decimal import Decimal
from typing import Annotated, Literal

import pytest
from pydantic import BaseModel, Field

from toolhost import Host, Tool, tool
from toolhost.testing import audit_lines


class Box(BaseModel):
    kg: int
    tags: list[str] = []


class Cat(BaseModel):
    kind: Literal["cat"]
    x: int


class Dog(BaseModel):
    kind: Literal["dog"]
    x: str
    age: int


@tool(read_only=True)
def f(
    n: int = 0,
    ratio: float = 0,
    flag: bool = False,
    box: Box | None = None,
    size: int = 20,
    maybe: int | None = 7,
    period: Literal["day", "week"] = "day",
    case: Literal["aa", "AA"] = "aa",
    city: str = "",
    limit: Annotated[int, Field(ge=1, le=20)] = 10,
    ids: list[int] | None = None,
    counts: dict[str, int] | None = None,
    pet: Cat | Dog | None = None,
):
    return locals()


@pytest.fixture
def host(make_host):
    return make_host([f])


@pytest.fixture
def judge(make_host):
    def judge(node, value, **root):
        schema = {"properties": {"v": node}, "required": ["v"], **root}
        return make_host([Tool("t", "", lambda **given: "ran", schema, read_only=True)]).dispatch("t", {"v": value})

    return judge


@pytest.mark.parametrize(
    ("key", "sent", "received"),
    [
        ("n", "10", 10),
        ("n", "1e3", 1000),
        ("ratio", "0.1", 0.1),
        ("flag", "true", True),
        ("box", '{"kg":2}', {"kg": 2, "tags": []}),
        ("box", '{"kg":"2"}', {"kg": 2, "tags": []}),
        ("box", {"kg": 2, "tags": None}, {"kg": 2, "tags": []}),
        ("size", None, 20),
        ("period", "Week", "week"),
        ("ids", ["1", 2], [1, 2]),
        ("ids", "[1]", [1]),
        ("maybe", "5", 5),
        ("pet", {"kind": "dog", "x": "1", "age": "2"}, {"kind": "dog", "x": "1", "age": 2}),
    ],
)
def test_lossless_repairs_are_made_and_logged(host, make_host, key, sent, received):
    arguments = {key: sent}
    before = json.dumps(arguments)
    assert host.dispatch("f", arguments).value[key] == received
    assert audit_lines(host)[0]["repairs"][0].startswith(key)
    assert json.dumps(arguments) == before
    assert make_host([f], repair=False).dispatch("f", arguments).error.code == "invalid_arguments"


def test_what_the_schema_accepts_is_left_alone(host):
    value = host.dispatch("f", {"maybe": None, "city": '{"a":1}', "n": "1"}).value
    assert value["maybe"] is None
    assert value["city"] == '{"a":1}'
    assert audit_lines(host)[0]["repairs"] == ["n: string read as integer"]


@pytest.mark.parametrize("text", ["", " ", "null", '"{}"', None, b"{}"])
def test_no_arguments_in_any_spelling(host, text):
    assert host.dispatch("f", text).ok


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        ({"limit": 500}, "limit must be an integer from 1 to 20; got 500"),
        ({"n": "10.5"}, 'n must be an integer; got "10.5"'),
        ({"n": "ten"}, 'n must be an integer; got "ten"'),
        ({"n": "007"}, 'n must be an integer; got "007"'),
        ({"n": True}, "n must be an integer; got true"),
        ({"ratio": "0.12345678901234567890123"}, 'ratio must be a number; got "0.12345678901234567890123"'),
        ({"ratio": "NaN"}, 'ratio must be a number; got "NaN"'),
        ({"period": "7 days"}, 'period must be one of "day", "week"; got "7 days"'),
        ({"case": "Aa"}, 'case must be one of "aa", "AA"; got "Aa"'),
        ({"city": 123}, "city must be a string; got 123"),
        ({"limt": 5}, "limt is not accepted; did you mean limit?"),
        ({"box": {"kg": None}}, "box.kg must be an integer; got null"),
        ({"box": {"kg": 1, "tag": []}}, "box.tag is not accepted; did you mean tags?"),
        ({"box": json.dumps('{"kg":2}')}, "box must be an object with kg or null; got"),
        ({"counts": {"a": None}}, "counts.a must be an integer; got null"),
        ({"ids": [1, "x"]}, 'ids[1] must be an integer; got "x"'),
        ({"pet": {"kind": "dog", "x": "a"}}, "pet.age is required: an integer"),
        ({"n": "x", "city": 1}, 'n must be an integer; got "x". city must be a string; got 1'),
        ('{"n":1}{"n":2}', "arguments are not valid JSON: there is more than one value"),
        ('{"n":1,"n":2}', "n is given twice"),
        ('{"ratio":NaN}', "NaN is not a JSON number"),
        ('{"ratio":1e999}', "ratio must be a finite number"),
        ({"ratio": float("nan")}, "ratio must be a finite number"),
        ('{"n":', "arguments are not valid JSON: the text ends early"),
        ("{n:1}", "arguments are not valid JSON: expecting property name"),
        ("[1]", "arguments must be a JSON object; got a JSON array"),
        (b"\xff", "arguments must be UTF-8"),
        ('{"city":"\\ud800"}', "city holds a broken character"),
        ({"city": object()}, "city must be JSON data; got a Python object"),
        ({1: 2}, "field names must be strings"),
    ],
)
def test_a_refusal_names_the_field_the_rule_and_the_value(host, arguments, message):
    result = host.dispatch("f", arguments)
    assert result.error.code == "invalid_arguments"
    assert result.error.message.startswith(message)
    assert json.loads(result.text)["error"]["message"] == result.error.message


@pytest.mark.parametrize(
    ("node", "value", "words"),
    [
        ({"type": "array", "minItems": 1, "uniqueItems": True}, [1, 1.0], "a list of at least 1 item, with no repeats"),
        ({"type": "number", "exclusiveMinimum": 0, "multipleOf": 5}, 3, "a number greater than 0, divisible by 5"),
        ({"type": "string", "maxLength": 2, "pattern": "^a"}, "b", "of at most 2 characters, matching /^a/"),
        ({"not": {"const": 1}}, 1, "v must not be 1"),
        ({"contains": {"type": "string"}}, [1], "at least 1 of: a string"),
        ({"oneOf": [{"minimum": 0}, {"maximum": 9}]}, 1, "must fit exactly one"),
        ({"anyOf": [{"required": ["a"]}, {"required": ["b", "c"]}]}, {}, "v must include a, or b and c"),
        ({"dependentRequired": {"a": ["b"]}}, {"a": 1}, "v.b is required with a"),
        ({"propertyNames": {"maxLength": 1}}, {"ab": 1}, "each field name in v must be"),
        ({"prefixItems": [{}], "items": False}, [1, 2], "has more in it than is accepted"),
    ],
)
def test_every_kind_of_rule_has_plain_words(judge, node, value, words):
    assert words in judge(node, value).error.message


def test_oversized_input_is_refused_under_a_memory_cap(write):
    program = write(
        "big.py",
        """
        import os, resource
        from toolhost import Host, Tool
        resource.setrlimit(resource.RLIMIT_DATA, (400 << 20,) * 2)
        def f(v: list[int] | None = None): ...
        host = Host([Tool("f", "", f, read_only=True)])
        cycle = {}; cycle["a"] = cycle["b"] = cycle
        bomb = [0]
        for _ in range(50): bomb = [bomb, bomb]
        for given in [
            '{"v":"' + "x" * 1_100_000 + '"}', {"v": "я" * 600_000}, '{"v":' + "[" * 64 + "]" * 64 + "}", "[" * 500_000,
            cycle, {"v": bomb}, '{"v":[' + "9" * 4000 + "]}", {"v": [10**100_000]}, {"v": [""] * 300_000},
            {str(n): 1 for n in range(90_000)}, {"k" * 900_000: 1},
        ]:
            result = host.dispatch("f", given)
            print(result.error.code, len(result.text) < 3500)
        print(max(map(len, open("tool_calls.log", "rb"))) < 8000)
        """,
    )
    lines = subprocess.run([sys.executable, program], capture_output=True, text=True, check=True).stdout.splitlines()
    assert lines == ["too_large True"] * 8 + ["invalid_arguments True"] * 3 + ["True"]


def test_a_megabyte_in_which_every_row_needs_repair_is_repaired(make_host):
    row = {"properties": {"n": {"type": "integer"}, "size": {"enum": ["small"]}, "note": {"type": "string"}}}
    schema = {"properties": {"rows": {"items": row}}, "required": ["rows"]}
    host = make_host([Tool("f", "", lambda rows: rows[-1], schema, read_only=True)])
    rows = [{"n": str(n), "size": "SMALL", "note": None, "name": "x" * 45} for n in range(9800)]
    assert len(json.dumps(rows)) > 950_000
    assert host.dispatch("f", {"rows": rows}).value == {"n": 9799, "size": "small", "name": "x" * 45}


REFUND = {"properties": {"kind": {"const": "refund"}, "n": {"type": "integer"}}}
NOTE = {"properties": {"kind": {"const": "note"}, "n": {"type": "string"}}}


@pytest.mark.parametrize(
    ("row", "sent", "mended"),
    [
        ({"prefixItems": [{"type": "string"}, {"type": "integer"}]}, [["1", "2"]], [["1", 2]]),
        ({"type": "number", "multipleOf": 0.01}, ["19.99"], [19.99]),
        (
            {"oneOf": [NOTE, REFUND]},
            [{"kind": "refund", "n": "2"}, {"kind": "note", "n": "2"}],
            [{"kind": "refund", "n": 2}, {"kind": "note", "n": "2"}],
        ),
    ],
    ids=["tuple", "multiple", "tagged"],
)
def test_more_rows_are_repaired_than_jsonschema_reports(make_host, monkeypatch, row, sent, mended):
    monkeypatch.setattr("toolhost._validation.engine.MAX_ERRORS", 100)
    schema = {"properties": {"rows": {"items": row}}, "required": ["rows"]}
    host = make_host([Tool("f", "", lambda rows: rows, schema, read_only=True)])
    assert host.dispatch("f", {"rows": sent * 600}).value == mended * 600


def either(*kinds):
    return {"anyOf": [{"properties": fields, "required": list(fields)} for fields in kinds]}


INTEGER = {"type": "integer"}


@pytest.mark.parametrize(
    ("node", "sent", "mended"),
    [
        (either({"a": INTEGER}, {"b": INTEGER}), {"b": "1"}, {"b": 1}),
        (either({"a": INTEGER}, {"a": {"type": "number"}}), {"a": "1"}, {"a": 1}),
        ({"oneOf": [NOTE, REFUND]}, {"kind": "Refund", "n": "2"}, {"kind": "refund", "n": 2}),
        ({"patternProperties": {"^n": INTEGER}}, {"n1": "1", "s": "1"}, {"n1": 1, "s": "1"}),
        ({"if": {"required": ["a"]}, "then": {"properties": {"a": INTEGER}}}, {"a": "1"}, {"a": 1}),
        ({"dependentSchemas": {"a": {"properties": {"b": INTEGER}}}}, {"a": 0, "b": "1"}, {"a": 0, "b": 1}),
        ({"properties": {"a": True}, "unevaluatedProperties": INTEGER}, {"a": "1", "b": "1"}, {"a": "1", "b": 1}),
        ({"allOf": [{"additionalProperties": True}], "unevaluatedProperties": INTEGER}, {"a": "1"}, {"a": "1"}),
    ],
    ids=range(8),
)
def test_repair_follows_the_rules_that_apply(make_host, node, sent, mended):
    schema = {"properties": {"v": node, "count": INTEGER}, "required": ["v", "count"]}
    host = make_host([Tool("f", "", lambda v, count: v, schema, read_only=True)])
    assert host.dispatch("f", {"v": sent, "count": "1"}).value == mended


def test_repair_does_not_guess_between_branches(make_host):
    schema = {"properties": {"v": either({"a": INTEGER}, {"b": INTEGER})}, "required": ["v"]}
    host = make_host([Tool("f", "", lambda v: v, schema, read_only=True)])
    assert host.dispatch("f", {"v": {"a": "1", "b": "2"}}).error.code == "invalid_arguments"


def test_the_limits_are_settings(make_host):
    host = make_host([f], max_argument_bytes=30, max_argument_depth=2)
    assert host.dispatch("f", {"ids": [1]}).ok
    assert host.dispatch("f", {"city": "x" * 30}).error.code == "too_large"
    assert host.dispatch("f", {"box": {"tags": []}}).error.code == "too_large"


EVIL, BAIT = "^(a+)+$", "a" * 60 + "!"


@pytest.mark.parametrize(
    ("node", "value"),
    [
        ({"pattern": EVIL}, BAIT),
        ({"pattern": "^(?=a)(a|aa)+$"}, BAIT),
        ({"$schema": "http://json-schema.org/draft-07/schema#", "pattern": EVIL}, BAIT),
        ({"patternProperties": {EVIL: {}}, "additionalProperties": False}, {BAIT: 1}),
        ({"allOf": [{"patternProperties": {EVIL: {}}}], "unevaluatedProperties": False}, {BAIT: 1}),
        ({"uniqueItems": True}, [{"a": n} for n in [*range(50_000), 0]]),
        ({"pattern": "^a$"}, "a\n"),
        ({"pattern": "^(?!b)a$"}, "a\n"),
    ],
    ids=range(8),
)
def test_no_schema_stalls_the_host(judge, node, value):
    assert judge(node, value).error.code == "invalid_arguments"


def test_references_that_multiply_are_cut_short(judge):
    definitions = {f"d{n}": {"allOf": [{"$ref": f"#/$defs/d{n + 1}"}] * 2} for n in range(40)}
    result = judge({"$ref": "#/$defs/d0"}, 1, **{"$defs": {**definitions, "d40": {}}})
    assert result.error.code == "too_large"


def test_look_around_works(judge):
    node = {"pattern": r"^(?=.*\d)(?!.*\s)[$\w]{4,}$"}
    assert [judge(node, value).ok for value in ("ab1$", "abcd", "ab 1")] == [True, False, False]


def test_slow_patterns_share_one_allowance(make_host):
    made = Tool("t", "", lambda **given: 1, {"patternProperties": {"^(?!_)(a|aa)+$": {}}}, read_only=True)
    result = make_host([made]).dispatch("t", {"a" * 22 + f"!{n}": 1 for n in range(20_000)})
    assert result.error.code == "too_large"


def test_no_digit_is_lost_where_it_would_count(make_host, host):
    def pay(amount: Decimal):
        return amount

    exact = make_host([Tool("pay", "", pay, read_only=True)])
    assert "more digits" in exact.dispatch("pay", '{"amount": 1.123456789012345678}').error.message
    assert exact.dispatch("pay", '{"amount": "1.123456789012345678"}').value == "1.123456789012345678"
    assert "more digits" in host.dispatch("f", '{"n": 9007199254740993.0}').error.message
    assert host.dispatch("f", '{"ratio": 3.14159265358979323846}').value["ratio"] == 3.141592653589793


def test_a_decimal_with_a_comma_is_refused_in_words(make_host):
    def pay(amount: Decimal): ...

    message = make_host([Tool("pay", "", pay, read_only=True)]).dispatch("pay", {"amount": "1,5"}).error.message
    assert message == 'amount must be a number or a string of digits, with a point before any decimals; got "1,5"'


def test_a_one_value_enum_tells_which_alternative_was_meant():
    def pet(kind, field):
        properties = {"kind": {"enum": [kind]}, field: {"type": "integer"}}
        return {"type": "object", "properties": properties, "required": ["kind"], "additionalProperties": False}

    schema = {"type": "object", "properties": {"pet": {"anyOf": [pet("cat", "lives"), pet("dog", "tricks")]}}}
    with Host([Tool("adopt", "Adopt a pet.", lambda pet=None: pet, schema)]) as host:
        message = host.check("adopt", {"pet": {"kind": "dog", "lives": 9}}).error.message
    assert "lives is not accepted" in message
