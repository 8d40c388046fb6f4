"""The quick way to a schema gives just what the careful one does."""

import json
from inspect import Parameter
from typing import Any, Literal, Union

from hypothesis import given, settings
from hypothesis import strategies as st

from toolhost import tool
from toolhost._tools.plain_schema import plain_schema
from toolhost._tools.signature import Signature
from toolhost._tools.tool import binding_of
from toolhost.schema.generate import parameters_adapter, schema_of

hints = st.recursive(
    st.sampled_from([str, int, float, bool, type(None), Any, Literal["a"], Literal["a", "b"], Literal["b", "a"]]),
    lambda inner: st.one_of(
        inner.map(lambda hint: list[hint]),
        inner.map(lambda hint: dict[str, hint]),
        st.tuples(inner, inner).map(lambda pair: Union[pair]),  # noqa: UP007
    ),
    max_leaves=4,
)
DEFAULTS = [None, True, 0, -(10**30), 1.0, float("inf"), float("nan"), "", "é", "\ud800", "Zq9X7rT2mK4p"]
defaults = st.sampled_from([Parameter.empty] * 5 + DEFAULTS)
names = st.sampled_from(["a", "_b", "title", "default", "properties", "model_config", "api_key"])


@settings(max_examples=200)
@given(st.dictionaries(names, st.tuples(hints, defaults), max_size=3))
def test_a_plain_schema_is_the_generated_one_to_the_letter(fields):
    parameters = {
        name: Parameter(name, Parameter.KEYWORD_ONLY, annotation=hint, default=default)
        for name, (hint, default) in fields.items()
    }
    if schema := plain_schema(Signature({}, Any, parameters)):
        assert json.dumps(schema) == json.dumps(schema_of(parameters_adapter(parameters, declares_schema=True)))


def test_a_plain_tool_is_described_without_building_its_types():
    @tool
    def find(text: str, tags: list[str] | None = None): ...

    assert find.schema["required"] == ["text"]
    assert "_adapter" not in vars(binding_of(find))
    assert binding_of(find)._adapter is vars(binding_of(find))["_adapter"]  # That is where they would be kept.


def test_two_tools_share_no_part_of_their_schemas():
    def find(tags: list[str]): ...

    tool(find).schema["properties"]["tags"]["items"]["type"] = "integer"
    assert tool(find).schema["properties"]["tags"]["items"] == {"type": "string"}
