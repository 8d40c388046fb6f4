"""What must hold for any schema and any input."""

import json
from functools import partial

import jsonschema
import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from toolhost import Host, Tool
from toolhost._base.errors import Refusal
from toolhost._base.limits import Limits
from toolhost._secrets.secrets import Secrets
from toolhost._validation import budget
from toolhost._validation.engine import Engine, check_schema
from toolhost._validation.parsing import parse_json
from toolhost._validation.shortcut import compile_shortcut, is_surely_schema
from toolhost._validation.string_formats import FORMATS
from toolhost._validation.validator import Validator, Verdict
from toolhost.schema.document import Document
from toolhost.testing import audit_lines

# Small alphabets, so that values often come close to what a schema wants.
names = st.sampled_from(["a", "b", "c"])
scalars = st.sampled_from(
    [
        None,
        True,
        False,
        0,
        1,
        2,
        -1,
        1.0,
        1.5,
        2**53 + 1,
        2.0**53,
        "",
        "a",
        "A",
        "😀",
        "1",
        "1.5",
        "true",
        "[1]",
        '{"a":1}',
    ]
)
values = st.recursive(scalars, lambda inner: st.lists(inner, max_size=3) | st.dictionaries(names, inner), max_leaves=6)
types = st.sampled_from(["string", "integer", "number", "boolean", "null", "array", "object"])
bounds = st.sampled_from([0, 1, 2])
RULES = {
    "type": types | st.lists(types, min_size=1, max_size=3, unique=True),
    "enum": st.lists(values, min_size=1, max_size=3),
    "const": values,
    "default": values,
    "pattern": st.sampled_from(["^a", "1", "^(?!a)"]),
    "required": st.lists(names, unique=True, max_size=2),
    "multipleOf": st.sampled_from([2, 0.5]),
    **dict.fromkeys(["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum"], bounds),
    **dict.fromkeys(["minLength", "maxLength", "minItems", "maxItems", "minProperties", "maxProperties"], bounds),
}


def some_of(rules):
    keys = st.lists(st.sampled_from(sorted(rules)), max_size=3, unique=True)
    return keys.flatmap(lambda chosen: st.fixed_dictionaries({key: rules[key] for key in chosen}))


def nested(inner):
    several = st.lists(inner, min_size=1, max_size=2)
    return some_of(
        {"type": types, "required": RULES["required"], "properties": st.dictionaries(names, inner)}
        | dict.fromkeys(["items", "additionalProperties", "not"], inner)
        | dict.fromkeys(["anyOf", "oneOf", "allOf", "prefixItems"], several)
    )


schemas = st.recursive(some_of(RULES) | st.booleans(), nested, max_leaves=4)


@settings(max_examples=300)
@given(schemas, st.lists(values, min_size=10, max_size=10))
def test_the_shortcut_accepts_nothing_that_jsonschema_refuses(node, candidates):
    schema = {"properties": {"v": {"$ref": "#/$defs/v"}}, "$defs": {"v": node}}
    shortcut, judge = compile_shortcut(Document(schema), FORMATS, schema), Engine(Document(schema))
    for value in candidates:
        valid = jsonschema.Draft202012Validator(schema).is_valid({"v": value})
        assert valid == (not judge.errors({"v": value}))
        assert valid or not (shortcut and shortcut({"v": value}))


@pytest.mark.parametrize("keyword", ["minimum", "maximum", "exclusiveMinimum", "exclusiveMaximum", "const"])
def test_the_shortcut_compares_huge_numbers_exactly(keyword):
    whole = [2**53, 2**63, 2**64, -(2**63), 10**22, 10**23, 10**299]
    numbers = [number for n in whole for number in (n - 1, n, n + 1, float(n), int(float(n)))]
    for rule in ({keyword: bound} for bound in numbers):
        shortcut = compile_shortcut(Document(rule), FORMATS, rule)
        assert list(map(shortcut, numbers)) == list(map(jsonschema.Draft202012Validator(rule).is_valid, numbers))


@pytest.mark.parametrize("step", [0.01, 0.1, 1.5, 3, 7.0])
def test_the_shortcut_takes_no_false_multiple(step):
    numbers = [0, 21, 19.99, 0.1 + 0.2, 5e-324, 2**64 + 5, *(10.0**power * 2.1 for power in range(-20, 40))]
    for rule in ({"multipleOf": step}, {"not": {"multipleOf": step}}, {"oneOf": [{"multipleOf": step}, True]}):
        shortcut, judge = compile_shortcut(Document(rule), FORMATS, rule), Engine(Document(rule))
        assert not any(judge.errors(number) for number in numbers if shortcut and shortcut(number))


def test_an_everyday_multiple_needs_no_second_look():
    rule = {"multipleOf": 0.01}
    assert all(map(compile_shortcut(Document(rule), FORMATS, rule), [0, 19.99, -5, 123456789.01, "text"]))


def test_a_callers_patterns_are_compiled_within_the_allowance(monkeypatch):
    validator = Validator({"properties": {"patterns": {"items": {"format": "regex"}}}})
    monkeypatch.setattr(budget, "_MAX_SECONDS", -1)
    with pytest.raises(Refusal, match="too long to check"):
        validator.judge(Verdict({"patterns": ["a+"]}, Secrets()), Limits(), "all")


@pytest.mark.parametrize(
    ("rule", "text", "valid"),
    [
        ({"format": "email"}, "ёж@почта.рф", True),
        ({"format": "email"}, "a@localhost", False),
        ({"format": "uri-template"}, "{", True),
        ({"pattern": r"^\d$"}, "٣", True),
        ({"pattern": "^a", "format": "date"}, "a", False),
    ],
)
def test_the_shortcut_has_our_formats_and_patterns(rule, text, valid):
    assert compile_shortcut(Document(rule), FORMATS, rule)(text) is valid
    assert (not Engine(Document(rule)).errors(text)) is valid


@given(st.dictionaries(st.sampled_from([*RULES, "items", "anyOf", "$id", "$anchor", "title"]), values, max_size=2))
def test_no_schema_passes_the_quick_check_that_jsonschema_finds_invalid(schema):
    if is_surely_schema({"properties": {"v": schema}}):
        check_schema({"properties": {"v": schema}})


@given(schemas, st.lists(values, min_size=8, max_size=8))
def test_a_function_gets_only_valid_arguments_and_valid_ones_are_never_repaired(tmp_path, node, candidates):
    schema, received, log = {"properties": {"v": node}}, [], tmp_path / "calls.log"
    stock = jsonschema.Draft202012Validator(schema)
    with Host([Tool("f", "", lambda **given: received.append(given), schema, read_only=True)], log=log) as host:
        for value in candidates:
            log.unlink(missing_ok=True)
            result = host.dispatch("f", {"v": value})
            assert result.ok or result.error.code == "invalid_arguments", audit_lines(host)
            if stock.is_valid({"v": value}):
                [line] = audit_lines(host)
                assert result.ok
                assert "repairs" not in line
                assert json.dumps(line["arguments"]) == json.dumps({"v": value})
    assert all(map(stock.is_valid, received))


@given(schemas, st.lists(values, min_size=6, max_size=6))
def test_skipping_what_a_shortcut_accepts_loses_no_error(node, cells):
    document = Document({"properties": {"list": {"items": node}, "map": {"additionalProperties": node}}})
    arguments = {"list": cells, "map": dict(zip("abcdef", cells, strict=True))}
    skipping = Engine(document, FORMATS, partial(compile_shortcut, document, FORMATS))
    assert list(map(str, skipping.errors(arguments))) == list(map(str, Engine(document).errors(arguments)))


@settings(max_examples=100)
@given(schemas, st.booleans(), st.lists(values, min_size=4, max_size=4), st.sampled_from(["all", "nulls"]))
@pytest.mark.parametrize("kind", ["object", "tuple", "tagged"])
def test_a_table_is_mended_alike_with_and_without_shortcuts(kind, node, is_required, cells, mode):
    row = {"properties": {"a": node, "tag": {"const": "x"}}, "required": ["a"] * is_required}
    other = {"properties": {"a": {"type": "string"}, "tag": {"const": "y"}}}
    item = {"object": row, "tuple": {"prefixItems": [True, node]}, "tagged": {"anyOf": [other, row]}}[kind]
    rows = {"anyOf": [{"type": "array", "items": item}, {"type": "null"}]}
    schema = {"properties": {"first": {"type": "integer"}, "rows": rows}}
    quick, careful = Validator(schema), Validator(schema)
    careful.shortcut_for = lambda node: None
    for cell in cells:
        arguments = {"first": None, "rows": [["1", cell] if kind == "tuple" else {"a": cell, "tag": "x"}]}
        by_shortcuts = quick.judge(Verdict(arguments, Secrets()), Limits(), mode)
        by_jsonschema = careful.judge(Verdict(arguments, Secrets()), Limits(), mode)
        assert by_shortcuts.problems == by_jsonschema.problems
        assert repr(by_shortcuts.data) == repr(by_jsonschema.data)


@settings(max_examples=200)
@given(schemas, st.lists(values, min_size=8, max_size=8))
def test_a_valid_value_is_not_touched_when_its_neighbour_is_repaired(node, candidates):
    validator = Validator({"properties": {"count": {"type": "integer"}, "v": node}})
    for value in filter(jsonschema.Draft202012Validator(node).is_valid, candidates):
        verdict = validator.judge(Verdict({"count": "1", "v": value}, Secrets()), Limits(), "all")
        assert repr(verdict.data) == repr({"count": 1, "v": value})


atoms = st.sampled_from(
    [
        *('"a"', '"b"', '"\\u0061"', '"\\ud800"', '"\ud800"', '":"', '"\\u003a"', '"["', '"\t"', '"\\n  "', '"é"'),
        *("1", "-0", "-0.0", "01", "1.5", "1e2", "1E+999", "NaN", "-Infinity", "9" * 301, "null", "true", "[]", "{}"),
        *("0.30000000000000004", "9007199254740993.0", "-1234567890123.45", "0.1000000000000000000001"),
    ]
)
keys = st.sampled_from(['"a"', '"b"', '"\\u0061"', '":"', '"\\u003A"', '"\\ud800"', "1"])
texts = st.recursive(
    atoms,
    lambda inner: (
        st.lists(inner, max_size=3).map(lambda items: f"[{', '.join(items)}]")
        | st.lists(st.tuples(keys, inner).map(":\n".join), max_size=3).map(lambda pairs: f"{{{','.join(pairs)}}}")
    ),
    max_leaves=5,
)


@settings(max_examples=500)
@given(texts, st.sampled_from(["", "", " ", "\x0c", "x"]), st.sampled_from([1, 2, 3, 64]), st.booleans())
def test_the_quick_parser_agrees_with_the_careful_one(text, ending, depth, exact):
    def outcome(text):
        try:
            return repr(parse_json(text, Limits(max_argument_depth=depth), exact=exact))
        except Refusal as refusal:
            return "refused" if "\ud800" in given_text else refusal.problems

    given_text = text + ending
    assert outcome(given_text) == outcome(given_text.encode(errors="surrogatepass"))  # Only a str is read quickly.
