"""Tool definitions in each provider's format."""

import datetime as dt
import gc
import json
import weakref
from typing import Annotated, Literal

import jsonschema
import pytest
from pydantic import BaseModel, Field, TypeAdapter

from toolhost import Tool, tool
from toolhost.formats import FORMATS, definitions


class Box(BaseModel):
    kg: float = Field(gt=0, description="Weight")
    label: str = "none"


class Tree(BaseModel):
    children: "list[Tree]" = []


@tool(read_only=True)
def post(
    title: str,
    type: Literal["a"],
    box: Box,
    limit: Annotated[int, Field(ge=1, le=5, description="How many")] = 3,
    on: dt.date | None = None,
    code: Annotated[str, Field(max_length=4, pattern="^(?:a|b)")] = "a",
    pair: tuple[int, str] = (1, "a"),
) -> int:
    """Post it."""
    return limit


@tool(read_only=True)
def grow(tree: Tree):
    """Grow it."""


@pytest.mark.parametrize("strict", [False, True])
@pytest.mark.parametrize("format", FORMATS)
def test_definitions_are_small_valid_and_keep_every_name(parameters, format, strict):
    schema = parameters(post, format, strict)
    jsonschema.Draft202012Validator.check_schema(schema)
    assert list(schema["properties"]) == ["title", "type", "box", "limit", "on", "code", "pair"]
    assert json.dumps(schema).count('"title":') == 1
    assert "$ref" not in json.dumps(schema)
    schema["properties"].clear()
    assert parameters(post, format, strict)["properties"]


@pytest.mark.parametrize("strict", [False, True])
def test_definitions_fit_the_sdks_own_types(samples, strict):
    anthropic, mcp, openai = map(pytest.importorskip, ["anthropic", "mcp", "openai"])

    chat = openai.types.chat.ChatCompletionFunctionToolParam
    kinds = {"openai": chat, "deepseek": chat, "ollama": chat, "anthropic": anthropic.types.ToolParam}
    tools = [post, *samples]
    for format, kind in {**kinds, "openai-responses": openai.types.responses.FunctionToolParam}.items():
        for definition in definitions(tools, format, strict):
            assert TypeAdapter(kind).validate_python(definition).keys() == definition.keys()
    assert [mcp.types.Tool.model_validate(d).name for d in definitions(tools, "mcp")] == [t.name for t in tools]


@pytest.mark.parametrize(("format", "strict"), [("ollama", False), ("gemini", False), ("openai", True)])
def test_an_example_is_never_put_in_words(format, strict):
    schema = {"type": "object", "properties": {"city": {"type": "string", "examples": ["Lisbon"]}}}
    weather = Tool(name="weather", description="Get the weather.", schema=schema, func=lambda city="": city)
    assert "Lisbon" not in str(definitions([weather], format, strict))


def test_ollama_is_told_in_words_what_it_would_drop(parameters, written):
    fields = parameters(post, "ollama")["properties"]
    assert fields["limit"] == {"type": "integer", "description": "How many. Must be from 1 to 5. Default: 3."}
    assert fields["type"] == {"type": "string", "enum": ["a"]}
    assert "YYYY-MM-DD" in fields["on"]["description"]
    assert fields["box"]["properties"]["kg"]["description"] == "Weight. Must be greater than 0."
    assert "In order: an integer; a string." in fields["pair"]["description"]
    odd = written(properties={"any": True, "counts": {"type": "object", "additionalProperties": {"type": "integer"}}})
    assert parameters(odd, "ollama")["properties"] == {
        "any": {},
        "counts": {"type": "object", "description": "Any keys; each value is an integer."},
    }
    assert "exclusiveMinimum" not in json.dumps(parameters(post, "gemini"))


def test_strict_mode_follows_each_provider(parameters):
    openai, deepseek, anthropic = (parameters(post, name, True) for name in ("openai", "deepseek", "anthropic"))
    for schema in (openai, deepseek):
        for node in (schema, schema["properties"]["box"]):
            assert node["required"] == list(node["properties"])
            assert node["additionalProperties"] is False
        assert schema["properties"]["limit"]["anyOf"] == [
            {"type": "integer", "minimum": 1, "maximum": 5},
            {"type": "null"},
        ]
        assert '"default"' not in json.dumps(schema)
    assert "maxLength" in json.dumps(openai)
    assert "maxLength" not in json.dumps([deepseek, anthropic])
    assert '"format"' in json.dumps(openai)
    assert '"format"' in json.dumps(anthropic)
    assert '"format"' not in json.dumps(deepseek)
    assert anthropic["required"] == ["title", "type", "box"]
    assert anthropic["properties"]["limit"] == {
        "type": "integer",
        "description": "How many. Must be from 1 to 5.",
        "default": 3,
    }
    assert definitions([post], "openai-responses")[0]["strict"] is False


@pytest.mark.parametrize("repair", [True, False])
def test_a_strict_null_means_the_default(parameters, make_host, repair):
    arguments = {"title": "", "type": "a", "box": {"kg": 1, "label": None}} | dict.fromkeys(
        ["limit", "on", "code", "pair"]
    )
    jsonschema.validate(arguments, parameters(post, "openai", True))
    message = {"tool_calls": [{"function": {"name": "post", "arguments": json.dumps(arguments)}}]}
    assert make_host([post], repair=repair).respond(message, "openai")[1]["content"] == "3"


def test_anthropics_strict_budget_is_kept(caplog):
    exported = definitions([post.replace(name=f"t{n}") for n in range(6)], "anthropic", True)
    assert ["strict" in definition for definition in exported] == [True] * 4 + [False] * 2  # 5 optional fields each
    assert "t4, t5" in caplog.text


def test_recursion_is_kept_or_explained(parameters):
    for strict in (False, True):
        validator = jsonschema.Draft202012Validator(parameters(grow, "openai", strict))
        assert validator.is_valid({"tree": {"children": [{"children": []}]}})
        assert not validator.is_valid({"tree": {"children": [{"children": 1}]}})
    assert "$ref" not in json.dumps(parameters(grow, "ollama"))
    assert parameters(Tool("t", "", lambda tree: 1, args=Tree), "openai")["type"] == "object"
    assert "strict" not in definitions([grow], "anthropic", True)[0]


def test_a_union_at_the_root_is_left_out_and_still_enforced(written, make_host):
    either = written(anyOf=[{"properties": {name: {"type": "string"}}, "required": [name]} for name in ("id", "sku")])
    [definition] = definitions([either], "anthropic")
    assert definition["description"] == "Do it. Give id, or sku."
    assert definition["input_schema"] == {
        "type": "object",
        "properties": {"id": {"type": "string"}, "sku": {"type": "string"}},
    }
    assert make_host([either]).dispatch("t", {"sku": "a"}).ok
    assert not make_host([either]).dispatch("t", {}).ok


def test_mcp_keeps_a_hand_written_schema_and_declares_the_output(parameters, written):
    schema = {
        "$schema": "http://json-schema.org/draft-07/schema#",
        "type": "object",
        "title": "T",
        "properties": {"a": {"allOf": [{"$ref": "#/definitions/a"}], "description": "A"}},
        "definitions": {"a": {"type": "array", "items": [{"type": "integer"}]}},
    }
    assert parameters(written(**schema), "mcp") == schema
    assert parameters(written(**schema), "openai")["properties"]["a"] == {
        "type": "array",
        "description": "A",
        "prefixItems": [{"type": "integer"}],
        "items": {},
    }
    [definition] = definitions([post], "mcp")
    assert definition["annotations"] == {"readOnlyHint": True}
    assert definition["outputSchema"]["required"] == ["result"]


@pytest.mark.parametrize("read_only", [True, False])
def test_mcp_calls_only_an_idempotent_tool_idempotent(read_only):
    plain = Tool("t", "", lambda: None, read_only=read_only)
    assert definitions([plain], "mcp")[0]["annotations"] == {"readOnlyHint": read_only}
    [definition] = definitions([plain.replace(idempotent=True)], "mcp")
    assert definition["annotations"] == {"readOnlyHint": read_only, "idempotentHint": True}


def test_strict_nulls_do_not_hide_a_unions_branch(written, make_host):
    wide = {"properties": {name: {"type": "integer"} for name in "axyz"}, "required": ["a"]}
    host = make_host([written(properties={"v": {"anyOf": [wide, {"required": ["b"]}]}})])
    assert host.dispatch("t", {"v": {"a": 1, "x": None, "y": None, "z": None}}).value == {"v": {"a": 1}}


def test_strict_nulls_reach_their_branch_inside_a_nested_union(make_host, written):
    cat = {"properties": {"kind": {"const": "cat"}, "lives": {"type": "integer"}}, "required": ["kind"]}
    inner = {"oneOf": [cat, {"required": ["tricks"]}]}
    host = make_host([written(properties={"v": {"anyOf": [inner, {"additionalProperties": False}]}})])
    assert host.dispatch("t", {"v": {"kind": "cat", "lives": None}}).value == {"v": {"kind": "cat"}}


def test_export_does_not_make_one_condition_of_two(parameters, written):
    parts = [{"if": {"maximum": 0}}, {"then": {"minimum": -10}}]
    jsonschema.validate({"v": -100}, parameters(written(properties={"v": {"allOf": parts}}), "openai"))


def test_export_joins_all_of_and_writes_only_json(parameters, written):
    parts = [{"properties": {"n": {"description": "N"}}}, {"properties": {"n": {"type": "integer", "maximum": 5}}}]
    assert parameters(written(allOf=parts), "openai")["properties"]["n"] == {
        "type": "integer",
        "description": "N",
        "maximum": 5,
    }

    def f(most: float = float("inf")): ...

    assert parameters(tool(f), "openai")["properties"] == {"most": {"type": "number"}}


def test_an_array_in_an_output_schema_has_items_too(make_host):
    def corner() -> tuple[int, int]: ...

    [definition] = make_host([tool(corner)]).tool_definitions("mcp")
    assert definition["outputSchema"]["properties"]["result"]["items"] == {"type": "integer"}


@pytest.mark.parametrize("format", FORMATS)
def test_a_field_named_none_needs_no_title(format):
    schema = {"type": "object", "properties": {"none": {"type": "integer"}}}
    assert '"none": {' in json.dumps(definitions([Tool("pick", "Pick.", lambda none=0: none, schema)], format))


@pytest.mark.parametrize("format", FORMATS)
@pytest.mark.parametrize("strict", [False, True])
def test_a_definition_that_a_program_edits_is_not_the_next_one(parameters, format, strict):
    own = post.replace()
    first = json.dumps(parameters(own, format, strict))
    for _ in range(2):
        parameters(own, format, strict)["properties"].clear()
    assert json.dumps(parameters(own, format, strict)) == first


def test_a_definition_follows_its_tools_description():
    own = post.replace()
    definitions([own], "anthropic")
    own.description = "Post anew."
    assert definitions([own], "anthropic")[0]["description"] == "Post anew."


def test_a_tool_that_was_exported_can_be_dropped():
    own = post.replace()
    definitions([own], "openai")
    gone = weakref.ref(own)
    del own
    gc.collect()
    assert gone() is None
