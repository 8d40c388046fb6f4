"""No tool makes a provider refuse a request, and what it can't be told in a schema is said in words."""

import json
import re
from functools import cache
from typing import Annotated, Any

import jsonschema
import pytest
from pydantic import BaseModel, Field, SecretStr

from toolhost import Tool, ToolRegistry, tool
from toolhost.formats import FORMATS
from toolhost.schema import walk
from toolhost.testing import audit_lines

STRICT_FORMATS = ["openai", "openai-responses", "deepseek", "anthropic"]
TEXT, NUMBER, NULL = {"type": "string"}, {"type": "integer"}, {"type": "null"}
every_format = pytest.mark.parametrize("format", FORMATS)
both_modes = pytest.mark.parametrize("strict", [False, True])


def taking(hint):
    def f(v): ...

    f.__annotations__ = {"v": hint}
    return tool(f, read_only=True)


def closed(**fields):
    return {"type": "object", "properties": fields, "required": list(fields), "additionalProperties": False}


@both_modes
@every_format
def test_every_array_has_items(parameters, written, format, strict):
    arrays = [
        {"type": "array"},
        {"type": ["array", "null"], "items": True},
        {"type": "array", "prefixItems": [TEXT], "items": False},
        {"type": "object", "additionalProperties": {"anyOf": [{"type": "array"}, TEXT]}},
    ]
    tools = [taking(hint) for hint in (tuple[int, int], list[tuple[int, str]] | None, tuple[()], list)]
    for made in tools + [written(properties={"v": array}) for array in arrays]:
        for node in walk(parameters(made, format, strict)):
            if "array" in node.get("type", ""):
                assert isinstance(node["items"], dict)


@every_format
def test_a_tuples_items_keep_their_type(parameters, format):
    assert parameters(taking(tuple[int, int]), format)["properties"]["v"]["items"] == NUMBER


def test_a_closed_tuple_stays_closed(parameters, written):
    schema = parameters(written(properties={"v": {"type": "array", "prefixItems": [TEXT], "items": False}}), "mcp")
    assert jsonschema.Draft202012Validator(schema).is_valid({"v": ["a"]})
    assert not jsonschema.Draft202012Validator(schema).is_valid({"v": ["a", "b"]})


@both_modes
def test_odd_names_get_aliases_that_are_mapped_back(make_host, reply_in, parameters, written, strict):
    names = ["город", "улица", "filter[id]", "filter(id)", "filter_id", "$top", "", "x" * 70, "x" * 71]
    made = written(**closed(**dict.fromkeys(names, TEXT)))
    schema = parameters(made, "anthropic", strict)
    assert schema["required"] == list(schema["properties"])
    assert [alias for alias in schema["required"] if not re.fullmatch("[a-zA-Z0-9_.-]{1,64}", alias)] == []
    assert schema["properties"][schema["required"][0]]["description"] == 'Stands for "город".'
    call = ("1", "t", dict(zip(schema["required"], names, strict=True)))
    [result] = make_host([made], repair=False).respond(reply_in("anthropic", [call]), "anthropic")[1]["content"]
    assert json.loads(result["content"]) == {name: name for name in names}
    assert list(parameters(made, "openai", strict)["properties"]) == names


def test_aliases_are_mapped_back_at_any_depth_but_not_among_free_keys(make_host, parameters):
    class Place(BaseModel):
        город: str
        near: "list[Place]" = []

    @tool(read_only=True)
    def visit(places: dict[str, Place], город: str = ""):
        return places

    schema = parameters(visit, "anthropic")
    [alias] = schema["$defs"]["Place"]["required"]
    given = {"places": {alias: {alias: "Пермь", "near": [{alias: "Уфа"}]}}}
    jsonschema.validate(given, schema)
    expected = {alias: {"город": "Пермь", "near": [{"город": "Уфа", "near": []}]}}
    assert make_host([visit]).dispatch("visit", given).value == expected
    assert ToolRegistry([visit]).call("visit", given)[alias].город == "Пермь"
    twice = make_host([visit]).dispatch("visit", {"places": {}, alias: "a", "город": "b"})
    assert "are the same field" in twice.error.message


def test_a_secret_under_an_alias_is_masked(make_host, parameters):
    @tool(read_only=True)
    def sign_in(пароль: SecretStr): ...

    host = make_host([sign_in])
    assert host.dispatch("sign_in", dict.fromkeys(parameters(sign_in, "anthropic")["required"], "hunter22")).ok
    assert audit_lines(host)[0]["arguments"] == {"пароль": "***"}


@pytest.mark.parametrize(
    ("node", "cause"),
    [
        ({"type": "object", "additionalProperties": NUMBER}, "v takes any keys"),
        ({"type": "object", "properties": {}}, "v takes any keys"),
        ({**closed(a=TEXT), "additionalProperties": True}, "v takes further keys"),
        ({"description": "Any JSON value"}, "v has no type"),
        ({"anyOf": [True, TEXT]}, "v has no type"),
        ({"type": "array"}, "v is a list of untyped items"),
        ({"type": "object", "oneOf": [closed(id=NUMBER, value={}), closed(name=TEXT)]}, "v.value has no type"),
        ({**closed(a=TEXT), "required": ["a", "b"]}, "v.b has no type"),
        ({"enum": [[1], [2]]}, "v chooses among lists"),
    ],
)
@pytest.mark.parametrize("format", STRICT_FORMATS)
def test_a_tool_that_strict_mode_cannot_express_goes_without_it(exported, written, caplog, format, node, cause):
    odd = written(**closed(v=node))
    loose, tight = exported([odd, taking(int)], format, True)
    assert [loose] == exported([odd], format)
    assert tight["strict"] is True
    assert f"t goes without strict for {format}: {cause}" in caplog.text
    assert ("every tool strict or none" in caplog.text) == (format == "deepseek")


def test_strict_mode_does_not_force_a_null_that_means_something(exported, written):
    update = written(properties={"due": {"anyOf": [TEXT, NULL]}})
    assert "strict" not in exported([update], "openai", True)[0]
    assert exported([update], "anthropic", True)[0]["strict"]
    for node in ({"type": ["string", "null"]}, {"enum": ["a", None]}):
        assert exported([written(properties={"due": {**node, "default": None}})], "openai", True)[0]["strict"]


def test_openais_bounds_on_a_strict_schema_are_kept(exported, written):
    deep = TEXT
    for _ in range(11):
        deep = closed(inner=deep)
    assert "strict" not in exported([written(**deep)], "openai", True)[0]
    assert exported([written(**deep["properties"]["inner"])], "openai", True)[0]["strict"]
    assert "strict" not in exported([written(**closed(v={"enum": list(range(1001))}))], "openai", True)[0]


def test_a_tool_without_strict_takes_nothing_from_anthropics_budget(exported):
    tools = [taking(Any).replace(name=f"t{n}") for n in range(20)]
    assert exported([*tools, taking(int)], "anthropic", True)[-1]["strict"]


def test_a_tool_that_cannot_be_written_is_left_out_alone(exported, written, caplog):
    levels = {f"d{n}": closed(a={"$ref": f"#/$defs/d{n + 1}"}, b={"$ref": f"#/$defs/d{n + 1}"}) for n in range(14)}
    huge = written(**closed(v={"$ref": "#/$defs/d0"}), **{"$defs": {**levels, "d14": TEXT}})
    assert [definition["name"] for definition in exported([huge, taking(int)], "openai", True)] == ["f"]
    assert "t is left out for openai: its schema has more than 5000 parts" in caplog.text


@pytest.mark.parametrize(
    ("node", "good"),
    [
        ({"type": ["string", "number", "boolean"]}, 1.5),
        ({"anyOf": [{"type": "string", "minLength": 1}, NULL]}, None),
        ({"type": "array", "items": {"type": "object", "oneOf": [closed(id=NUMBER), closed(key=TEXT)]}}, [{"id": 1}]),
        ({"type": "array", "items": {"oneOf": [TEXT, {"type": "object", "properties": {"a": TEXT}}]}}, [{"a": ""}, ""]),
        ({"type": "string", "maxLength": 65536}, "a"),
    ],
)
@pytest.mark.parametrize("format", STRICT_FORMATS)
def test_shapes_that_servers_write_stay_strict(make_host, exported, parameters, written, format, node, good):
    made = written(**closed(v=node))
    assert exported([made], format, True)[0]["strict"]
    for part in walk(parameters(made, format, True)):
        assert "oneOf" not in part
        assert not {"anyOf", "type"} <= part.keys()
    jsonschema.validate({"v": good}, parameters(made, format, True))
    assert make_host([made]).check("t", {"v": good}).ok


@both_modes
@every_format
def test_a_tool_without_parameters_keeps_its_own_description(exported, format, strict):
    assert exported([Tool("me", "Name the user.", lambda: 1)], format, strict)[0]["description"] == "Name the user."


@pytest.mark.parametrize(
    ("pattern", "sent"),
    [
        ("^[A-Z]{3}-[а-я]+$", "^[A-Z]{3}-[а-я]+$"),
        (r"^(?:\d{1,3}\.){3}[\d-]+$", r"^([0-9]{1,3}\.){3}[0-9-]+$"),
        (r"^a\/(b|c)\-$", "^a/(b|c)-$"),
        *((pattern, None) for pattern in (r"^\w{3}$", "[a-z]+", r"^[a\.]$", "^a$|^b$", "^a|b$", r"^a\$", "^$")),
        *((pattern, None) for pattern in ("^(?!a).$", "^a+?$", "^я+$", '^"$', r"^(a)\1$", "^(a{50}){50}$")),
    ],
)
@both_modes
@pytest.mark.parametrize("format", STRICT_FORMATS)
def test_a_pattern_is_sent_only_if_every_server_compiles_it(parameters, written, format, strict, pattern, sent):
    field = parameters(written(**closed(v={**TEXT, "pattern": pattern})), format, strict)["properties"]["v"]
    assert field.get("pattern") == sent
    assert (pattern in field.get("description", "")) == (sent is None)


def test_a_length_that_no_grammar_holds_is_said_in_words(parameters):
    field = parameters(taking(Annotated[str, Field(min_length=1, max_length=2000)]), "openai")["properties"]["v"]
    assert field == {**TEXT, "minLength": 1, "description": "Must be at most 2000 characters."}


@pytest.mark.parametrize("rule", [{"pattern": r"^\w$"}, {"format": "date"}])
@pytest.mark.parametrize("format", ["openai", "gemini"])
def test_losing_a_rule_never_refuses_a_good_value(parameters, written, format, rule):
    for node in ({"not": rule}, {"if": rule, "then": False}, {"oneOf": [{**TEXT, **rule}, {**TEXT, "minLength": 11}]}):
        schema = parameters(written(**closed(v=node)), format)
        checker = jsonschema.Draft202012Validator.FORMAT_CHECKER
        jsonschema.validate({"v": "two long words"}, schema, format_checker=checker)


def test_gemini_gets_an_integers_exclusive_bounds_as_inclusive_ones(parameters):
    field = parameters(taking(Annotated[int, Field(gt=0, lt=10)]), "gemini")["properties"]["v"]
    assert field == {**NUMBER, "minimum": 1, "maximum": 9}


def test_ollama_is_offered_the_leaves_of_a_recursive_type(parameters, written):
    itself = {"$ref": "#/$defs/v"}
    made = written(**closed(v=itself), **{"$defs": {"v": {"anyOf": [TEXT, {"type": "array", "items": itself}]}}})
    schema = parameters(made, "ollama")
    offered = jsonschema.Draft202012Validator(schema)
    assert offered.is_valid({"v": "a"})
    assert offered.is_valid({"v": ["a", "b"]})
    assert not offered.is_valid({"v": [{}]})
    assert "It can nest further" in json.dumps(schema)


def test_many_types_that_hold_each_other_stay_small_for_ollama(parameters, written):
    fields = {f"d{n}": {"$ref": f"#/$defs/d{n}"} for n in range(9)}
    kinds = {name: {"type": "object", "properties": fields} for name in fields}
    made = written(**closed(v=fields["d0"]), **{"$defs": kinds})
    assert len(list(walk(parameters(made, "ollama")))) < 1000


@cache
def registered(path):
    listed = json.loads(path.read_text(encoding="utf-8"))
    tools = [Tool(entry["name"], entry["description"], lambda **given: given, entry["inputSchema"]) for entry in listed]
    return ToolRegistry(tools).list_tools()


@both_modes
@every_format
def test_a_real_servers_tools_all_export(shared, exported, format, strict):
    assert len(exported(registered(shared / "mcp-tools/github.json"), format, strict)) == 117
