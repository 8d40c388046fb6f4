"""A schema as the gate reads it, with no host."""

import pytest

from toolhost import Parameters, Tool, ToolDefinitionError, ToolValidationError

SCHEMA = {
    "properties": {
        "count": {"type": "integer", "maximum": 9},
        "unit": {"type": "string", "default": "kg"},
        "code": {"type": "string", "writeOnly": True, "maxLength": 4},
    },
    "required": ["count"],
}


@pytest.mark.parametrize(
    "arguments", [{"count": "3"}, {"count": 3, "unit": None}, {"count": 10, "x": 1}, {"count": {1}}]
)
def test_check_agrees_with_the_gate(make_host, arguments):
    expected = make_host([Tool("t", "", lambda **given: None, SCHEMA)]).check("t", arguments)
    try:
        assert Parameters(SCHEMA).check(arguments) == expected.value
    except ToolValidationError as error:
        assert error.errors == expected.meta["problems"]


def test_a_problem_quotes_no_secret():
    with pytest.raises(ToolValidationError, match="code must be") as raised:
        Parameters(SCHEMA).check({"count": 1, "code": "hunter22"})
    assert "hunter22" not in str(raised.value)


def test_what_the_schema_calls_secret_is_masked():
    assert Parameters(SCHEMA).masked({"count": 1, "code": "x1"}) == {"count": 1, "code": "***"}


def test_a_tool_is_read_as_it_is_offered():
    tool = Tool("t", "", lambda **given: None, SCHEMA, offered_schema={"properties": {"count": {}}})
    assert list(Parameters(tool).properties) == ["count"]


@pytest.mark.parametrize(
    "schema", [[], {"type": "array"}, {"$ref": "#/gone"}, {"properties": {"a": {"pattern": "("}}}, {"properties": 1}]
)
def test_a_schema_that_the_gate_could_not_enforce_is_refused(schema):
    with pytest.raises(ToolDefinitionError):
        Parameters(schema)
